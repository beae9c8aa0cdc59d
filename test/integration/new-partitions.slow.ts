import { describe, expect, test } from 'vitest';
import { type Scenario, useScenarios } from '../support/scenario.ts';
import { until } from '../support/until.ts';
import { mirrored, shareRoles, WHOLE } from './mirror/support.ts';

const shared = useScenarios();

const PARTITIONED = `create table t(id int primary key, v text) partition by range (id);
  create table t1 partition of t for values from (0) to (10); create table rest partition of t default`;
const like = (name: string): string => `create table ${name}(like t including all)`;
const attach = (name: string, from = 10): string =>
  `alter table t attach partition ${name} for values from (${from}) to (${from + 10})`;
const DIVIDED = `${like('t2')} partition by range (id);
  create table t2a partition of t2 for values from (10) to (15); create table t2b partition of t2 default`;

async function linked(context, fields: object, subscribersTable = PARTITIONED): Promise<Scenario> {
  const t = await shared.scenario(context);
  if (fields === WHOLE) await shareRoles(t);
  await t.source(PARTITIONED, "insert into t values (1, 'a'), (100, 'z')");
  if (fields !== WHOLE) await t.subscriber(subscribersTable);
  await t.link(fields);
  return t;
}

/** The tables that any job has read, once the rows are equal. Each job must have ended well. */
async function readByJobs(t: Scenario): Promise<string[]> {
  await t.converges();
  const { jobs } = await t.ok('GET', '/jobs');
  expect(jobs.filter(({ state }) => state !== 'succeeded')).toEqual([]);
  return [...new Set<string>(jobs.flatMap(({ tables }) => tables.map(({ table }) => table)))].toSorted();
}

const FOLLOW = { healPolicy: 'follow' };

describe.concurrent.for([
  ['without a mirror', FOLLOW],
  ['under a mirror', WHOLE],
] as const)('%s', ([, fields]) => {
  test.for([
    ['is created as one', 'create table t2 partition of t for values from (10) to (20)'],
    ['is created and then attached', `${like('t2')}; ${attach('t2')}`],
    ['has partitions of its own', `${DIVIDED}; ${attach('t2')}`],
    ['comes with others', `${like('t2')}; ${like('t3')}; ${attach('t2')}; ${attach('t3', 20)}`],
  ])('an empty partition that %s starts no job', async ([, migration], context) => {
    const t = await linked(context, fields);
    await t.source(migration);
    await t.converges();
    await t.source("insert into t values (11, 'b')");
    expect(await readByJobs(t)).toEqual([]);
    if (fields === WHOLE) expect(await mirrored(t)).toEqual([]);
  });

  const fill = "insert into t2 values (11, 'b'), (12, 'c'), (17, 'd')";
  test.for([
    ['come right after the attach', [`${like('t2')}; ${attach('t2')}`, fill]],
    ['were there before', [like('t2'), fill, attach('t2')]],
    ['were put there in the same transaction', [`${like('t2')}; ${fill}; ${attach('t2')}`]],
    ['are then deleted in part', [like('t2'), fill, attach('t2'), 'delete from t where id = 11']],
    ['are then all updated', [like('t2'), fill, attach('t2'), "update t2 set v = 'new'"]],
    ['lie in partitions of its own', [`${DIVIDED}; ${fill}; ${attach('t2')}`]],
    [
      'were moved from the default partition',
      ["insert into t values (11, 'b')", `${like('t2')}; delete from t where id = 11; ${fill}; ${attach('t2')}`],
    ],
  ] as const)('a partition whose rows %s costs a job on itself only', async ([, migration], context) => {
    const t = await linked(context, fields);
    await t.source(...migration);
    expect(await readByJobs(t)).toEqual(['public.t2']);
    await t.source("insert into t values (13, 'later')");
    await t.converges();
  });

  test('of several partitions, those with rows are read', async (context) => {
    const t = await linked(context, fields);
    await t.source(
      `${['t2', 't3', 't4'].map(like).join(';')}; ${fill}; insert into t4 values (31, 'e')`,
      `${attach('t2')}; ${attach('t3', 20)}; ${attach('t4', 30)}`,
    );
    expect(await readByJobs(t)).toEqual(['public.t2', 'public.t4']);
  });

  test.for([
    ['empty', 'select'],
    ['with rows', fill],
  ])('a table that a check has seen before it is attached, %s, starts no job on the others', async ([, rows], context) => {
    const t = await linked(context, fields);
    await t.source(like('t2'), rows);
    await t.converges(['table t']);
    await t.source(attach('t2'));
    expect(await readByJobs(t)).not.toContain('public.t');
    if (fields === WHOLE) expect(await mirrored(t)).toEqual([]);
  });
});

describe.concurrent('where the subscriber is arranged by its owner', () => {
  const filled = `${like('t2')}; insert into t2 values (11, 'b'); ${attach('t2')}`;

  test('an empty partition that is attached on both sides starts no job', async (context) => {
    const t = await linked(context, {});
    await t.both(`${like('t2')}; ${attach('t2')}`);
    expect(await readByJobs(t)).toEqual([]);
  });

  test('a row that only the subscriber attaches is found, and not deleted unasked', async (context) => {
    const t = await linked(context, FOLLOW);
    await Promise.all([t.source(`${like('t2')}; ${attach('t2')}`), t.subscriber(filled)]);
    await t.finds('data-differs');
    expect((await t.plan()).actions).toMatchObject([{ kind: 'repair-table', level: 'manual' }]);
    await t.recovers();
  });

  test('a plain table needs no job for an empty partition, and a whole one for rows', async (context) => {
    const t = await linked(context, FOLLOW, 'create table t(id int primary key, v text)');
    await t.source(`${like('t3')}; ${attach('t3', 20)}`);
    expect(await readByJobs(t)).toEqual([]);
    await t.source(filled);
    expect(await readByJobs(t)).toEqual(['public.t']);
  });
});

describe.concurrent('a partition with rows', () => {
  test('is read through its root by a role that may read only that', async (context) => {
    const t = await linked(context, FOLLOW);
    await t.source(`${like('t2')}; revoke all on t2 from ${t.replicator}; insert into t2 values (11, 'b'); ${attach('t2')}`);
    expect(await readByJobs(t)).toEqual(['public.t']);
  });

  test('that all came by the stream needs no person, and raises no alarm', async (context) => {
    const t = await linked(context, { autoHeal: false });
    await t.subscriber('create table t2 partition of t for values from (10) to (20)');
    await t.source(`${like('t2')}; ${attach('t2')}; insert into t values (11, 'b')`);
    expect(await readByJobs(t)).toEqual(['public.t2']);
    expect((await t.ok('GET', '/events')).events.filter(({ to }) => to === 'degraded')).toEqual([]);
  });

  test('is not repaired unasked where the policy does not follow', async (context) => {
    const t = await linked(context, {});
    await t.subscriber('create table t2 partition of t for values from (10) to (20)');
    await t.source(`${like('t2')}; insert into t2 values (11, 'b'); ${attach('t2')}`);
    await t.finds('data-differs');
    expect(await t.subscriber('table t2')).toEqual([]);
    await t.approve();
    await t.converges();
  });
});

test('a table that was filled, emptied and vacuumed before it is attached gets its later rows', async (context) => {
  const t = await linked(context, FOLLOW);
  await t.source(like('t2'), "insert into t2 values (11, 'b')", 'delete from t2');
  const counted = "select from pg_stat_user_tables where relname = 't2' and n_tup_del > 0";
  await until('the statistics to arrive', async () => (await t.source(counted)).length > 0);
  await t.source('vacuum t2', attach('t2'));
  await t.converges();
  await t.source("insert into t values (12, 'c')");
  expect(await readByJobs(t)).not.toContain('public.t');
});

test('an empty partition that a migration has locked does not hold up a check', async (context) => {
  const t = await linked(context, FOLLOW);
  await t.source(`${like('t2')}; ${attach('t2')}`);
  await t.converges();
  const holder = t.source('begin; lock table t2; select pg_sleep(60)').catch(() => undefined);
  const sleepers = "from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'";
  await until('the lock to be held', async () => (await t.sourceRoot(`select ${sleepers}`)).length > 0);
  await t.source('create table other()');
  const { tables } = await t.health();
  await t.sourceRoot(`select pg_cancel_backend(pid) ${sleepers}`);
  await holder;
  expect(tables).toMatchObject([{ table: 'public.t', state: 'ready' }]);
});
