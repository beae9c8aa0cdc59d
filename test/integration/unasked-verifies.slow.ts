import { beforeAll, describe, expect, test } from 'vitest';
import { meaningOf } from '../../src/client/wording/condition.ts';
import { workLane } from '../../src/supervisor/jobs/lane.ts';
import { aroundSlices } from '../support/around-slices.ts';
import { type Scenario, useScenarios } from '../support/scenario.ts';
import { until } from '../support/until.ts';
import { codesOf, firstValue, linked, TABLE } from './probes.ts';

// The tests share the service's clock, which they put forward, and some restart a server. So they run one at a time.
const shared = useScenarios();
const MINUTE_MS = 60_000;
const MIRROR = { mirror: 'all', healPolicy: 'follow', schemas: ['public'] };
let aheadMs = 0;

beforeAll(() => {
  shared.world.services.clock = () => Date.now() + aheadMs;
});

async function checkAfter(t: Scenario, ms: number): Promise<void> {
  aheadMs += ms;
  await t.tick();
}

const linkOf = (t: Scenario) => shared.world.services.registry.get(t.name);
const jobsOf = async (t: Scenario) => (await t.ok('GET', '/jobs')).jobs;
const repairOf = async (t: Scenario) => (await t.plan()).actions.find(({ kind }) => kind === 'repair-table');
const counted = (run: Scenario['source']): Promise<number> =>
  firstValue(run('select sum(n_tup_ins + n_tup_upd + n_tup_del)::int from pg_stat_user_tables'));

function isWatched(t: Scenario): Promise<unknown> {
  return t.ticksUntil('every table to be watched', async () =>
    Object.values((await linkOf(t)).state.tables).every(({ writes }) => writes),
  );
}

/** Before 15 a session's counts reach the statistics a moment after it has ended. */
async function writeAndReport(run: Scenario['source'], sql: string): Promise<void> {
  const before = await counted(run);
  await run(sql);
  await until('the write to be counted', async () => (await counted(run)) > before);
}

async function checkForAMinute(t: Scenario): Promise<void> {
  for (let checks = 0; checks < 6; checks++) await checkAfter(t, 10_000);
}

/** Services whose checks start no lane, so that a job stays as it was ordered. */
const withoutLanes = () => ({ ...shared.world.services, queue: { check: async () => {}, work: async () => {} } });

describe('a write on the subscriber', () => {
  test('is found within a minute, also in a partition, and not even a mirror overwrites it unasked', async (context) => {
    const t = await shared.scenario(context);
    await t.source(`${TABLE} partition by range (id)`, 'create table t1 partition of t default', "insert into t values (1, 'a')");
    await t.link(MIRROR);
    await isWatched(t);
    await writeAndReport(t.subscriber, "update t1 set v = 'by hand'");
    await checkForAMinute(t);
    expect((await jobsOf(t))[0]).toMatchObject({ kind: 'verify', by: 'replorch' });
    expect((await t.finds('data-differs')).message).toContain('1 changed');
    expect(await repairOf(t)).toMatchObject({ level: 'manual' });
    expect(await firstValue(t.subscriber('select v from t'))).toBe('by hand');

    await t.recovers();
    await isWatched(t);
    const jobs = await jobsOf(t);
    await checkForAMinute(t);
    expect(await jobsOf(t), 'our own repair is no such write').toHaveLength(jobs.length);
  });

  test('is not suspected after a copy, traffic, a rollback, a migration that stalls or a reset of the counts', async (context) => {
    const t = await linked(await shared.scenario(context), { healPolicy: 'follow' });
    await isWatched(t);
    await t.sourceRoot('select pg_stat_reset()');
    await until('the reset to show', async () => (await counted(t.source)) === 0);
    await checkAfter(t, 10_000);
    await isWatched(t);
    await t.source('begin; insert into t values (2); rollback', 'alter table t add c int');
    await writeAndReport(t.source, 'insert into t select generate_series(2, 50)');
    await t.converges();
    // The clock is about to jump, which gives apply no time to report. Before 15 it may not do so until its next transaction.
    if (shared.servers.subscriber.major >= 15) await until('apply to report', async () => (await counted(t.subscriber)) >= 50);
    await checkForAMinute(t);
    expect(await jobsOf(t)).toEqual([]);
    expect((await t.health()).status).toBe('healthy');
  });

  test('is not suspected in a table that another source feeds', async (context) => {
    const t = await linked(await shared.scenario(context), { merge: true });
    await isWatched(t);
    const other = await shared.scenario(context, { to: t.to });
    await other.source(TABLE, 'insert into t values (2)');
    await other.link({ merge: true }, ['select id from t where id = 2']);
    await until('both copies to be counted', async () => (await counted(t.subscriber)) === 2);
    await checkForAMinute(t);
    expect(await jobsOf(t)).toEqual([]);
  });
});

describe('the routine verify', () => {
  const untilNoJob = (t: Scenario): Promise<unknown> =>
    until('the jobs to end', async () => {
      await checkAfter(t, 10_000);
      expect((await t.ok('GET', '')).status).toBe('healthy');
      return (await linkOf(t)).state.jobs.length === 0;
    });

  test('waits at first, skips tables that nobody wrote, and finds a write that a rollback hides', async (context) => {
    const t = await shared.scenario(context);
    await t.both('create table u (id int primary key)');
    await linked(t, { tables: ['public.t', 'public.u'] });
    await isWatched(t);
    await checkAfter(t, 10 * MINUTE_MS);
    expect(await jobsOf(t)).toEqual([]);
    await checkAfter(t, 6 * MINUTE_MS);
    await untilNoJob(t);
    expect(await jobsOf(t)).toMatchObject([{ routine: true, state: 'succeeded', tables: [{}, {}] }]);
    await checkAfter(t, 61 * MINUTE_MS);
    expect(await jobsOf(t)).toHaveLength(1);

    await writeAndReport(t.source, 'begin; insert into t values (2); rollback');
    await writeAndReport(t.subscriber, "update t set v = 'by hand'");
    await checkAfter(t, 61 * MINUTE_MS);
    await t.finds('data-differs');
    expect((await jobsOf(t))[0]).toMatchObject({ routine: true, tables: [{ table: 'public.t', changed: 1 }] });
  });

  test('is turned off by 0', async (context) => {
    const t = await linked(await shared.scenario(context), { verifyEverySeconds: 0 });
    await isWatched(t);
    await checkAfter(t, 120 * MINUTE_MS);
    expect(await jobsOf(t)).toEqual([]);
    await t.ok('PATCH', '', { verifyEverySeconds: null });
    await checkAfter(t, MINUTE_MS);
    expect(await jobsOf(t)).toMatchObject([{ routine: true }]);
  });

  test('rests 19 times as long as it works, and gives way to a repair and a cutover', async (context) => {
    const t = await linked(await shared.scenario(context));
    await isWatched(t);
    aheadMs += 16 * MINUTE_MS;
    await shared.world.tick(t.name, withoutLanes());
    let slices = 0;
    const openRowWorker = aroundSlices(async (runSlice, ...given) => {
      slices++;
      aheadMs += MINUTE_MS;
      return { ...(await runSlice(...given)), done: false };
    });
    const runLane = () => workLane({ ...withoutLanes(), openRowWorker }, t.name, 0, Date.now() + MINUTE_MS);
    await runLane();
    aheadMs += 18.9 * MINUTE_MS;
    await runLane();
    expect(slices).toBe(1);
    aheadMs += 5 * MINUTE_MS;
    await runLane();
    expect(slices).toBe(2);

    expect(await t.job('repair')).toMatchObject({ state: 'succeeded' });
    expect((await jobsOf(t)).at(-1)).toMatchObject({ routine: true, state: 'running' });
    expect(await t.job('cutover', { reverse: false })).toMatchObject({ state: 'succeeded' });
    expect((await jobsOf(t)).at(-1)).toMatchObject({ routine: true, state: 'cancelled' });
  });
});

test('a verify that has passed a row does not clear a difference that a later one found there', async (context) => {
  const t = await linked(await shared.scenario(context));
  const order = async () => (await shared.world.call('POST', `/replications/${t.name}/verify`, {}, withoutLanes())).body.jobId;
  const older = await order();
  const { id } = await linkOf(t);
  const { jobs, clock } = shared.world.services;
  await workLane(withoutLanes(), t.name, 0, Date.now() + MINUTE_MS);
  // Its result is held back, as that of a slow verify which has more rows to read.
  const [passed] = (await jobs.get(id, older)).work.values();
  await t.subscriber("update t set v = 'by hand'");
  await order();
  await workLane(withoutLanes(), t.name, 0, Date.now() + MINUTE_MS);
  aheadMs += 1000;
  await jobs.saveWork(id, older, { ...passed, updatedAt: clock() });
  await t.tick();
  expect(codesOf(await t.health())).toContain('data-differs');

  await t.subscriber("update t set v = 'a'");
  await t.job('verify');
  await t.converges();
});

test.for([
  ['a key', 'id int primary key'],
  ['a key that is always generated', 'id int generated always as identity primary key'],
  ['no key', 'id int'],
])('a generated column is verified when its function is replaced, and repaired, with %s', async ([, key], context) => {
  const t = await shared.scenario(context);
  const times = (rate: number): string =>
    `create or replace function gross(int) returns int language sql immutable as 'select $1 * ${rate}'`;
  await t.both(times(2), `create table t (${key}, g int generated always as (gross(id)) stored)`);
  if (!key.includes('primary')) await t.both('alter table t replica identity full');
  const rowsOnBothSides = ['select id, g from t'];
  context.skip(!key.includes('primary') && shared.servers.source.major >= 18, 'from 18 on such a table takes no writes');
  await t.link({ healPolicy: 'follow' });
  await t.source(`${times(3)}; insert into t (id) overriding system value values (1)`);
  expect((await t.finds('data-differs')).message).toContain('1 changed');
  await t.subscriber(times(3));
  await t.converges(rowsOnBothSides);
  expect(await t.subscriber('select g from t')).toEqual([{ g: 3 }]);
});

test('a generated column that reads tableoid is no difference', async (context) => {
  const t = await shared.scenario(context);
  await t.subscriber('create table earlier ()');
  await t.both('create table t (id int primary key, g oid generated always as (tableoid) stored)');
  await t.source('insert into t values (1)');
  await t.link();
  expect(await t.subscriber('select g from t')).not.toEqual(await t.source('select g from t'));
  expect(await t.job('verify')).toMatchObject({ state: 'succeeded', tables: [{ rows: 1, changed: 0 }] });
});

test('a restart of the source starts a verify, which finds what a restore would have lost', async (context) => {
  const t = await linked(await shared.scenario(context), { healPolicy: 'follow' });
  await t.subscriber("insert into t values (2, 'lost on the source')");
  await shared.servers.source.stop();
  await shared.servers.source.start();
  expect((await t.finds('data-differs')).message).toContain('1 extra');
  expect(await repairOf(t)).toMatchObject({ level: 'manual' });
});

test('a pause that is made while the subscriber is down does not say that nothing is applied', async (context) => {
  const t = await linked(await shared.scenario(context));
  await shared.servers.subscriber.stop();
  try {
    await t.ok('POST', '/pause');
    expect(meaningOf(await t.ok('GET', ''))).toContain('rows may still be applied');
  } finally {
    await shared.servers.subscriber.start();
  }
  await t.ticksUntil('the pause to take effect', (link) => meaningOf(link).includes('nothing is applied'));
});

test('a subscriber that does not answer, while its worker holds the slot, does not say that rows flow', async (context) => {
  const t = await linked(await shared.scenario(context));
  const admit = (isAllowed: boolean) =>
    t.to.server.run('postgres', 'postgres', [`alter database ${t.to.database} allow_connections ${isAllowed}`]);
  await admit(false);
  try {
    const health = await t.health();
    expect(health.status).toBe('degraded');
    expect(meaningOf(health)).toContain('rows may not be reaching the subscriber');
  } finally {
    await admit(true);
  }
});
