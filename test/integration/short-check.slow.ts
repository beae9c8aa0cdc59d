// Every short check in this file is set against a full one of the same evidence.
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { tableStatuses } from '../../src/core/diagnose.ts';
import { isPermitted } from '../../src/core/model/policy.ts';
import { needsDefinitions, needsPeek } from '../../src/core/plan.ts';
import { reconcile, takeIn } from '../../src/core/reconcile.ts';
import * as shortChecks from '../../src/core/short-check/short-check.ts';
import { ENGINES } from '../support/pglogical.ts';
import { until } from '../support/until.ts';
import { movable, reaches } from './cutover/support.ts';
import { runSequence, seeds } from './follow/sequence.ts';
import { mirrored, shareRoles } from './mirror/support.ts';
import { tickSeveralTimes } from './probes.ts';

const checks = [];

const plain = (value) => JSON.parse(JSON.stringify(value));
const sorted = (items) => items.map((item) => JSON.stringify(item)).sort();

function outcomeOf(context, { steps, report, tables }) {
  return plain({
    spec: context.spec,
    state: context.state,
    report: { ...report, findings: sorted(report.findings) },
    actions: sorted(steps.map(({ action }) => action)),
    toRun: steps.filter((step) => isPermitted(context, step)),
    tables,
  });
}

function compare({ observation, answers, jobs }, { oids }, { context, conclusion }) {
  const full = reconcile(observation, jobs, answers);
  const draft = takeIn(observation, jobs);
  checks.push({
    judged: oids.map((oid) => conclusion.state.tables[oid]?.name),
    ran: conclusion.steps.filter((step) => isPermitted(context, step)).map(({ kind }) => kind),
    short: { ...outcomeOf(context, conclusion), asked: ['stalled' in answers, 'definitions' in answers] },
    full: {
      ...outcomeOf(full.context, { ...full, tables: tableStatuses(full.context) }),
      asked: [needsPeek(draft), needsDefinitions(draft)],
    },
  });
}

beforeEach(() => {
  const { shortCheck } = shortChecks;
  const spy = vi.spyOn(shortChecks, 'shortCheck').mockImplementation((last, evidence, selection) => {
    const judgement = shortCheck(last, evidence, selection);
    if (judgement) compare(evidence, selection, judgement);
    return judgement;
  });
  return () => spy.mockRestore();
});

afterEach(() => {
  for (const { short, full } of checks.splice(0)) expect(short).toEqual(full);
});

const QUIET = Array.from({ length: 40 }, (_, n) => `quiet${n}`);
const QUIET_TABLES = QUIET.map((name) => `create table ${name}(id int primary key, v text)`);

/** Ticks until a check has judged nothing but its control, a table to which nothing has happened. */
function comesToRest(t) {
  const from = checks.length;
  return t.ticksUntil('a check of no table', () => checks.slice(from).some(({ judged }) => judged.length === 1));
}

/** Ticks with the service's clock put forward. */
const tickAfter = (t, ms) => t.world.tick(t.name, { ...t.world.services, clock: () => Date.now() + ms });

const restart = (server) => server.stop().then(() => server.start());

const dataOf = async (t, name) => (await t.health()).tables.find(({ table }) => table === `public.${name}`).data;

describe.for(ENGINES)('with the $engine engine', ({ engine, use }) => {
  const shared = use();

  async function atRest(context, fields = {}, prepare = undefined) {
    const t = await shared.scenario(context);
    await t.both(...QUIET_TABLES);
    await prepare?.(t);
    await t.link({ schemas: ['public'], copyData: false, ...fields });
    await comesToRest(t);
    return t;
  }

  test.for(seeds('1-1'))('the random history %i is judged as by full checks', async (seed, context) => {
    const t = await shared.scenario(context);
    await t.both(...QUIET_TABLES);
    const link = t.link.bind(t);
    t.link = (fields) => link(fields).then(() => comesToRest(t));
    await runSequence(t, seed);
    const from = checks.length;
    await t.ticksUntil('a short check', () => checks.length > from);
  });

  test('a new column is added by checks of that table alone, also when it has stalled the stream', async (context) => {
    const t = await atRest(context);
    await t.source('alter table quiet7 add c int', "insert into quiet7 values (1, 'a', 2)");
    await t.converges();
    const adding = checks.filter(({ ran }) => ran.includes('add-column'));
    expect(adding.map(({ judged }) => judged)).toEqual([['public.quiet7', 'public.quiet0']]);
  });

  if (engine !== 'native') return;

  const FOLLOW = { healPolicy: 'follow' };
  const PARTITIONED = 'create table parts(id int primary key) partition by range (id)';

  /** The actions that short checks have planned since `from`, and the tables that those checks judged. */
  function actedSince(from) {
    const acting = checks.slice(from).filter(({ ran }) => ran.length > 0);
    return { ran: [...new Set(acting.flatMap(({ ran }) => ran))], judged: new Set(acting.flatMap(({ judged }) => judged)) };
  }

  test.for([
    [
      'a new table',
      'create table fresh(id int primary key); insert into fresh values (1)',
      ['create-table', 'publish-tables', 'refresh-subscription'],
      'public.fresh',
    ],
    [
      'a new partition',
      'create table first partition of parts for values from (0) to (9); insert into parts values (1)',
      ['create-partition'],
      'public.parts',
    ],
    ['a new name', 'alter table quiet7 rename to loud', ['rename-table'], 'public.loud'],
  ])('%s is followed by checks of that table alone', async ([, sql, ran, table], context) => {
    const t = await atRest(context, FOLLOW, (made) => made.both(PARTITIONED));
    const from = checks.length;
    await t.source(sql);
    await t.converges();
    expect(actedSince(from)).toEqual({ ran: expect.arrayContaining(ran), judged: new Set([table, 'public.quiet0']) });
  });

  test.for([
    ['unasked', FOLLOW],
    ['on approval', {}],
    ['under a list of names', { ...FOLLOW, schemas: undefined, tables: [...QUIET, 'parts'].map((name) => `public.${name}`) }],
  ])("tables that take each other's names and places are followed %s as by full checks", async ([, fields], context) => {
    const t = await atRest(context, fields, (made) => made.both(PARTITIONED));
    for (const statements of [
      ['alter table quiet1 rename to former', 'create table fresh(id int primary key)'],
      ['create table quiet1(id int primary key)', 'alter table quiet2 rename to swapping'],
      ['alter table quiet3 rename to quiet2', 'alter table swapping rename to quiet3'],
      ['create table first partition of parts for values from (0) to (9)', 'insert into parts values (1)'],
      ['alter table parts detach partition first', 'alter table parts attach partition fresh for values from (9) to (99)'],
      ['drop table quiet4', 'create table quiet4(id int primary key)', 'create unlogged table scratch(id int primary key)'],
      ['drop table scratch'],
    ]) {
      for (const sql of statements) {
        await t.source(sql);
        await tickSeveralTimes(t);
      }
      await t.ticksUntil('nothing to be left to approve', async () => (await t.approveNeeded(['follow', 'manual'])).length === 0);
    }
    await comesToRest(t);
  });

  test('findings and actions that wait for a person stand while other tables change', async (context) => {
    const t = await atRest(context, {}, (made) =>
      made.subscriber('alter table quiet1 add own int', 'alter table quiet2 add own int'),
    );
    await t.source('alter table quiet3 drop v', 'alter table quiet4 rename v to w');
    await t.finds('renamed');
    await comesToRest(t);
    await t.source('alter table quiet5 add c int', 'alter table quiet6 drop v', 'alter table quiet1 add own int');
    await t.ticksUntil('the new column', () => t.subscriber('select c from quiet5').catch(() => false));
    await t.approve();
    await t.converges();
    await comesToRest(t);
  });

  test('a cutover that is held is watched by short checks, and its pause still sees a later migration', async (context) => {
    const t = await movable(await shared.scenario(context), QUIET_TABLES.join('; '), { copyData: false });
    const { jobId } = await t.ok('POST', '/cutover', { hold: true });
    await reaches(t, jobId, 'ready');
    await comesToRest(t);
    await t.source('create index on quiet3 (v)');
    const { cutover } = await t.ok('POST', `/jobs/${jobId}/proceed`);
    expect([cutover.step, cutover.findings.map(({ code }) => code)]).toEqual(['undoing', ['schema-differs']]);
  });

  test('a table that came and went is forgotten, also if a reader saw that first', async (context) => {
    const t = await atRest(context, { autoHeal: false });
    await t.source('create table brief(id int primary key)');
    await t.ticksUntil('the new table to be noticed', ({ findings }) => findings.some(({ table }) => table === 'public.brief'));
    await t.source('drop table brief');
    await t.health();
    await t.tick();
    expect(Object.keys((await t.world.services.registry.get(t.name)).state.tables)).toHaveLength(QUIET.length);
  });

  test('a write on the subscriber is found', async (context) => {
    const t = await atRest(context);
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
    const t = await atRest(context, fields);
    await tickAfter(t, 16 * 60_000);
    const { jobs } = await t.ok('GET', '/jobs');
    expect(jobs.map(({ kind, tables }) => [kind, tables.length])).toEqual([['verify', QUIET.length]]);
  });

  test("a verify's results are taken in", async (context) => {
    const t = await atRest(context);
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
    const t = await atRest(context);
    await event(t);
    const { tables } = await t.health();
    expect(new Set(tables.map(({ data }) => data))).toEqual(new Set(['suspect']));
    await t.converges();
    await comesToRest(t);
  });

  test('a pause, a new spec, a new credential and a restart of the source are followed', async (context) => {
    const t = await atRest(context);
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

  const MIRROR = { mirror: 'all', healPolicy: 'follow' };
  /** Among them are tables that a view, a foreign key or a sequence ties to others. */
  const tied = (t) =>
    Promise.all([
      shareRoles(t),
      t.source(
        'alter table quiet1 add parent int references quiet2, add n serial',
        'create view pairs as select one.id, other.v from quiet2 one join quiet3 other using (id)',
        'create materialized view kept as table pairs',
        "create function low(text) returns text language sql immutable as 'select lower($1)'",
        'create index on quiet4 (low(v)); create index on quiet5 (low(v))',
      ),
    ]);

  test("a mirror follows one table's migration by checks of that table alone", async (context) => {
    const t = await atRest(context, MIRROR, tied);
    await mirrored(t);
    await comesToRest(t);
    const from = checks.length;
    await t.source(
      "alter table quiet7 add c int not null default 1 check (c > 0); create index on quiet7 (c); comment on table quiet7 is 'c'",
    );
    expect(await mirrored(t)).toEqual([]);
    const acting = checks.slice(from).filter(({ ran }) => ran.length > 0);
    expect(acting.flatMap(({ ran }) => ran)).toEqual(
      expect.arrayContaining(['add-column', 'set-default', 'add-constraint', 'create-index', 'alter-object']),
    );
    expect(new Set(acting.flatMap(({ judged }) => judged))).toEqual(new Set(['public.quiet7', 'public.quiet0']));
  });

  test('a table that has yet to be analyzed is judged with the next one that is made', async (context) => {
    const t = await atRest(context, MIRROR, shareRoles);
    await mirrored(t);
    await t.ok('PATCH', '', { autoHeal: false });
    await t.source('create index on quiet7 (lower(v))');
    const { planId, actions } = await t.ticksUntil('the index', () => t.plan().then((plan) => plan.actions.length > 0 && plan));
    await t.ok('POST', '/heal', { planId, actions: actions.map(({ id }) => id) });
    await t.ticksUntil(
      'only ANALYZE to be left',
      async () => String((await t.plan()).actions.map(({ kind }) => kind)) === 'analyze',
    );
    await comesToRest(t);
    const from = checks.length;
    await t.source('create table fresh(id int primary key)');
    await t.tick();
    expect(checks[from]?.judged.toSorted()).toEqual(['public.fresh', 'public.quiet0', 'public.quiet7']);
  });

  test.for([
    ['everything', MIRROR],
    ['everything, on approval', { mirror: 'all' }],
    ['indexes', { ...MIRROR, mirror: 'indexes' }],
  ])('a mirror of %s is judged as by full checks', async ([, fields], context) => {
    const t = await atRest(context, MIRROR, tied);
    await mirrored(t);
    await t.ok('PATCH', '', { healPolicy: 'additive', ...fields });
    await t.subscriber('create view mine as select id from quiet6', 'create index own on quiet6 (v)');
    // Under a lesser mirror a view is the subscriber's own, and keeps its columns.
    if (fields.mirror === 'indexes') await t.subscriber('drop view pairs cascade');
    const isDone = async () => {
      await t.approve();
      return (await t.plan()).actions.length === 0;
    };
    for (const sql of [
      'create view w as table quiet1',
      'create table fresh(id serial primary key, v int references quiet15 check (v > 0)); create index on fresh (v)',
      'alter table fresh rename to stale',
      'alter table quiet2 rename id to serial_number',
      'alter table quiet6 alter id type bigint',
      'drop index quiet4_low_idx; create index on quiet8 (low(v))',
      'drop index quiet5_low_idx, quiet8_low_idx',
      'alter table quiet9 add foreign key (id) references quiet10, add unique (v)',
      'alter index quiet9_v_key rename to one_v; create index quiet9_v_key on quiet11 (v)',
      'alter table quiet3 drop v cascade',
      'alter sequence quiet1_n_seq increment 2; alter table quiet12 add n int default nextval($$quiet1_n_seq$$)',
      `grant update on quiet13 to ${t.replicator}; revoke select on quiet14 from ${t.replicator}; grant select on quiet14 to public`,
    ]) {
      await comesToRest(t);
      await t.source(sql);
      await t.tick();
      await t.ticksUntil(`the mirror to follow: ${sql}`, isDone);
    }
    await t.converges();
  });

  test('the offers for tables that the link has made stand while one of them is migrated', async (context) => {
    const t = await shared.scenario(context);
    await t.source(...QUIET_TABLES, ...QUIET.map((name) => `create index on ${name} (v)`));
    await t.link({ schemas: ['public'], createTables: true });
    await comesToRest(t);
    await t.source('alter table quiet7 add c int default 1', "insert into quiet7 values (1, 'a', 2)");
    await t.converges();
    const adding = checks.filter(({ ran }) => ran.includes('add-column'));
    expect(adding.map(({ judged }) => judged)).toEqual([['public.quiet7', 'public.quiet0']]);
  });
});
