import { expect, test } from 'vitest';
import { movable } from '../integration/cutover/support.ts';
import { advanceSlot, leavePublication, withoutDeletes } from '../integration/follow/tampering.ts';
import { mirrored, shareRoles } from '../integration/mirror/support.ts';
import { codesOf, eventsOf, firstValue, needs } from '../integration/probes.ts';
import { until } from '../support/until.ts';
import { readCase } from './case-file.ts';
import { does, ends, outcomeText, readiness, says } from './outcome.ts';
import { expectPureReconcile } from './purity.ts';

const MOST_RUNS = 4;

/** What a line of a migration may begin with, after a backslash. */
const COMMANDS = {
  subscriber: (t, sql) => t.subscriber(sql),
  await: (t, sql) => until(sql, () => firstValue(t.subscriber(sql))),
  'advance-slot': advanceSlot,
  'without-deletes': (t, sql) => t.sourceRoot(withoutDeletes(t, sql)),
  'without-t': (t, sql) => t.sourceRoot(leavePublication(t, 't', sql)),
};

const jobsOf = async (t) => (await t.ok('GET', '/jobs')).jobs;
const usesCommands = ({ migrations }) => migrations.flat().some((line) => line.startsWith('\\'));

/** Declares a test for each of these cases. REPLORCH_EVERY_CASE adds one that is paused if the case is not, and the reverse. */
export function testCases(shared, names) {
  test.concurrent.for(names)('%s', async (name, context) => {
    const story = readCase(name);
    const outcome = await undisturbedOutcome(shared, context, story);
    if (outcome) await context.expect(`${story.given}\n\n${outcome}`).toMatchFileSnapshot(story.path);
  });

  const reversible = process.env.REPLORCH_EVERY_CASE ? names.filter((name) => !usesCommands(readCase(name))) : [];
  test.concurrent.for(reversible)('the other way: %s', async (name, context) => {
    const story = readCase(name);
    await runOnServers(shared, context, { ...story, isPaused: !story.isPaused });
  });
}

/**
 * On a busy machine an action can fail, on a lock or in a race with apply, and the link then rightly takes another way. Such a
 * run has passed every assertion, but its text is not the case's, so the case is run again.
 */
async function undisturbedOutcome(shared, context, story) {
  for (let run = 1; ; run++) {
    const { t, sections } = await runOnServers(shared, context, story);
    const outcome = sections && outcomeText(sections, t.name, story.expected);
    if (!outcome || outcome === story.expected || run === MOST_RUNS) return outcome;
    if (!(await eventsOf(t)).some(({ action }) => action?.error)) return outcome;
  }
}

async function runOnServers(shared, context, story) {
  if (story.link.tables?.some((table) => table.columns)) needs(context, shared.servers, 15);
  const t = await shared.scenario(context);
  context.skip(story.checks[t.engine]?.skip === true, 'the engine has no such thing');
  return { t, sections: await runCase(t, story) };
}

/**
 * Puts a link through a case, and asserts what must hold on every engine and version. Returns the sections of its outcome where
 * the case's text is that of this engine and these versions.
 */
export async function runCase(t, story) {
  const { compare, proof, approvals, approvalsFrom13 = approvals } = story.checks;
  const { refused, reports } = story.checks[t.engine] ?? {};
  const hasText = t.engine === 'native' && [t.from, t.to].every(({ server }) => server.major === 15);
  if (refused) {
    await createTables(t, story);
    return void expect(codesOf((await t.request(story.link)).body)).toContain(refused);
  }
  await link(t, story);
  await t.ticksUntil('no job to be at work', async () =>
    (await jobsOf(t)).every(({ state }) => !['queued', 'running'].includes(state)),
  );
  const eventsBefore = (await eventsOf(t)).length;

  if (story.isPaused) await t.ok('POST', '/pause');
  for (const [place, migration] of story.migrations.entries()) {
    if (place > 0 && !story.isPaused) await t.converges(compare);
    for (const line of migration) await runLine(t, line.replaceAll('LINK', t.name));
  }
  // Only there does an error stop the subscription, so that a stall shows at once.
  const showsStalls = t.engine === 'native' && t.to.server.major >= 15;
  const said = showsStalls && (await firstLook(t, compare, story.isPaused));
  if (story.isPaused) await t.ok('POST', '/resume');
  if (reports) return void expect(await t.finds(reports)).toMatchObject({ severity: 'critical' });

  const mostApprovals = t.from.server.major === 13 ? approvalsFrom13 : approvals;
  if (mostApprovals === 0) await t.converges(compare);
  else expect((await t.recovers(compare, undefined, levelsThatAsk(story.link))).length).toBeLessThanOrEqual(mostApprovals);
  if (story.link.mirror) expect(await mirrored(t, compare)).toEqual([]);
  if (proof) expect(await firstValue(t.subscriber(`select ${proof}`))).toBe(true);
  if (!hasText) return undefined;

  const ended = await t.ticksUntil('the link to be at rest', async () => {
    const [health, plan] = [await wholeHealth(t), await t.plan()];
    const isAtRest = health.status === 'healthy' && !plan.incomplete && plan.actions.every(({ level }) => level === 'manual');
    return isAtRest && ends(health, plan);
  });
  return {
    says: said,
    does: does((await eventsOf(t)).slice(eventsBefore), (await jobsOf(t)).toReversed()),
    ends: ended,
    ...(story.cutover && { readiness: readiness(await t.ok('POST', '/cutover?dryRun=true', story.cutover)) }),
  };
}

async function createTables(t, { schema, rows, link }) {
  await (link.createTables ? Promise.all([shareRoles(t), t.source(...schema)]) : t.both(...schema));
  await t.source(...rows);
}

async function link(t, story) {
  // A scenario's link has autoHeal unless it says otherwise, and a case's has the product's default.
  const fields = { autoHeal: undefined, ...story.link };
  if (story.cutover && !fields.mirror) return movable(t, story.schema.join(';'), { healPolicy: undefined, ...fields });
  await createTables(t, story);
  await t.link(fields, story.checks.compareBefore);
  if (fields.mirror) await mirrored(t);
}

function runLine(t, line) {
  const [, command, sql] = line.match(/^\\(\S+) ?(.*)$/s) ?? [];
  if (!command) return t.source(line);
  if (!COMMANDS[command]) throw new Error(`a case has no command \\${command}: use one of ${Object.keys(COMMANDS).join(', ')}`);
  return COMMANDS[command](t, sql);
}

function levelsThatAsk({ autoHeal, healPolicy }) {
  if (!autoHeal) return ['additive', 'follow', 'manual'];
  return healPolicy === 'follow' ? ['manual'] : ['follow', 'manual'];
}

/** What the link says before any check has acted, once apply has got as far as it can. That moment is the same in every run. */
async function firstLook(t, compare, isPaused) {
  const hasFailed = `select not subenabled and apply_error_count > 0 from pg_subscription s
    join pg_stat_subscription_stats e on e.subid = s.oid where s.subname = '${t.name}'`;
  if (!isPaused)
    await until('apply to catch up or fail', async () => (await firstValue(t.subscriber(hasFailed))) || t.isCaughtUp(300));
  const rowsAreEqual = await t.rowsAreEqual(compare);
  const health = await wholeHealth(t);
  if (health.status === 'healthy' && !rowsAreEqual) throw new Error(`${t.name} is healthy, and its rows differ`);
  await expectPureReconcile(t);
  return says(health, rowsAreEqual);
}

/** A role that another test creates on the same server, in the midst of a reading, leaves part of the catalogs unread. */
function wholeHealth(t) {
  const isUnread = ({ code, message }) =>
    code === 'structure-unreadable' || message.startsWith('The definitions could not be read');
  return until('a health for which all was read', async () => {
    const health = await t.health();
    return !health.findings.some(isUnread) && health;
  });
}
