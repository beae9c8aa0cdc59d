// Short checks while something happens to the rows, the stream or the link as a whole.
import { expect, test } from 'vitest';
import { useScenarios } from '../../support/scenario.ts';
import { until } from '../../support/until.ts';
import { movable, reaches } from '../cutover/support.ts';
import { atRest, checks, comesToRest, compareWithFullChecks, QUIET, QUIET_TABLES } from './support.ts';

compareWithFullChecks();
const shared = useScenarios();

/** Ticks with the service's clock put forward. */
const tickAfter = (t, ms) => t.world.tick(t.name, { ...t.world.services, clock: () => Date.now() + ms });

const restart = (server) => server.stop().then(() => server.start());

const dataOf = async (t, name) => (await t.health()).tables.find(({ table }) => table === `public.${name}`).data;

test('a cutover that is held is watched by short checks, and its pause still sees a later migration', async (context) => {
  const t = await movable(await shared.scenario(context), QUIET_TABLES.join('; '), { copyData: false });
  const { jobId } = await t.ok('POST', '/cutover', { hold: true });
  await reaches(t, jobId, 'ready');
  await comesToRest(t);
  await t.source('create index on quiet3 (v)');
  const { cutover } = await t.ok('POST', `/jobs/${jobId}/proceed`);
  expect([cutover.step, cutover.findings.map(({ code }) => code)]).toEqual(['undoing', ['schema-differs']]);
});

test('a write on the subscriber is found', async (context) => {
  const t = await atRest(shared, context);
  await t.subscriber("insert into quiet9 values (1, 'only here')");
  let ahead = 0;
  const isFound = async () => {
    ahead += 11_000;
    await tickAfter(t, ahead);
    return (await dataOf(t, 'quiet9')) !== 'trusted';
  };
  await until('the write to be noticed', isFound);
  expect(checks.some(({ short }) => JSON.stringify(short.tables).includes('suspect'))).toBe(true);
});

test.for([
  ['scheduled', { verifyEverySeconds: 600 }],
  ['routine', {}],
])('the %s verify starts on time, and reads every table', async ([, fields], context) => {
  const t = await atRest(shared, context, fields);
  await tickAfter(t, 16 * 60_000);
  const { jobs } = await t.ok('GET', '/jobs');
  expect(jobs.map(({ kind, tables }) => [kind, tables.length])).toEqual([['verify', QUIET.length]]);
});

test("a verify's results are taken in", async (context) => {
  const t = await atRest(shared, context);
  await t.subscriber("insert into quiet9 values (1, 'only here')");
  await t.job('verify', { tables: ['public.quiet8', 'public.quiet9'] });
  await t.finds('data-differs');
  await t.job('repair', { tables: ['public.quiet9'] });
  await t.converges();
  await comesToRest(t);
});

test.for([
  [
    'the subscription is altered by hand',
    (t) => t.subscriber(`alter subscription ${t.name} disable`, `alter subscription ${t.name} enable`),
  ],
  ['the subscriber restarts', (t) => restart(t.to.server)],
])('every table is suspect when %s', async ([, event], context) => {
  const t = await atRest(shared, context);
  await event(t);
  const { tables } = await t.health();
  expect(new Set(tables.map(({ data }) => data))).toEqual(new Set(['suspect']));
  await t.converges();
  await comesToRest(t);
});

test('a pause, a new spec, a new credential and a restart of the source are followed', async (context) => {
  const t = await atRest(shared, context);
  await t.behind(() => comesToRest(t));
  await t.ok('PATCH', '', { exclude: ['public.quiet3'] });
  await t.converges();
  await comesToRest(t);
  expect((await t.health()).tables).toHaveLength(QUIET.length - 1);
  await t.credential('source', t.from, 'postgres');
  await t.ticksUntil('the new login', async () =>
    /user=.?postgres/.test(JSON.stringify(await t.subscriber('select subconninfo from pg_subscription'))),
  );
  await comesToRest(t);
  await restart(t.from.server);
  await t.converges();
  await comesToRest(t);
});
