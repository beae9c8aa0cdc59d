import { describe, expect, test } from 'vitest';
import { useScenarios } from '../support/scenario.ts';
import { appliedActions, eventsOf, firstValue, linked, needs, proposes, TABLE, tickSeveralTimes } from './probes.ts';

const shared = useScenarios();

/** More than the reader keeps. */
const BULK = "insert into t select n, 'bulk ' || n from generate_series(2, 24000) n";
const kindsOf = (plans) => plans.map((actions) => [...new Set(actions.map(({ kind }) => kind))]);
const conflictsOf = async (t) =>
  (await t.ticksUntil('the rows', async () => (await t.ok('POST', '/conflicts')).conflicts[0])).rows;

async function indexed(context, ...definitions) {
  const t = await shared.scenario(context);
  await t.both(TABLE, ...definitions);
  await t.link({ autoHeal: false });
  return t;
}

describe.concurrent('a conflict deep in a large transaction', () => {
  test('is named, keeps the link stalled, and takes one approval for 1,500 rows', async (context) => {
    const t = await linked(await shared.scenario(context), { autoHeal: false });
    await t.subscriber("insert into t select n, 'only here' from generate_series(22001, 23500) n");
    await t.source(BULK);
    expect(await t.finds('row-conflict')).toMatchObject({ key: { id: '22001' }, message: expect.stringContaining('1499 more') });
    expect((await conflictsOf(t))[0]).toEqual({
      subscriber: { id: '22001', v: 'only here' },
      source: { id: '22001', v: 'bulk 22001' },
    });
    const statuses = (await eventsOf(t)).flatMap(({ to }) => to ?? []);
    expect(statuses.slice(statuses.indexOf('stalled'))).toEqual(['stalled']);
    expect(kindsOf(await t.recovers())).toEqual([['remove-conflicting-rows']]);
  });

  test("is named on a partition's exclusion constraint over a generated column", async (context) => {
    const t = await shared.scenario(context);
    await t.both(
      'create table t (id int primary key, v text, g text generated always as (upper(v)) stored) partition by range (id)',
      'create table t0 partition of t for values from (minvalue) to (100); create table t1 partition of t default',
      'alter table t1 add exclude using hash (g with =)',
    );
    await t.link({ autoHeal: false });
    await t.subscriber("insert into t values (-1, 'Bulk 23000'), (30000, 'Bulk 23000'), (30001, 'Bulk 50')");
    await t.source(BULK);
    await t.finds('row-conflict');
    expect((await proposes(t, 'remove-conflicting-rows')).sql).toContain(`in (('30000'));`);
  });

  test('is not a row that the transaction has deleted long before', async (context) => {
    const t = await linked(await shared.scenario(context), { autoHeal: false });
    await t.subscriber("insert into t values (0, 'only here')");
    await t.source(`delete from t where id = 1; ${BULK}; insert into t values (1, 'again'), (0, 'new')`);
    expect((await proposes(t, 'remove-conflicting-rows')).sql).toContain(`in (('0'));`);
  });

  test("is not overwritten by a mirror's repair after a skip", async (context) => {
    const t = await linked(await shared.scenario(context), { mirror: 'all', healPolicy: 'follow' });
    await t.subscriber("insert into t values (23000, 'only here')");
    await t.source(BULK);
    const { lsn } = await t.finds('row-conflict');
    await t.ticksUntil('the skip', async () => (await t.call('POST', '/skip', { lsn })).status === 200);
    await t.finds('data-differs');
    await tickSeveralTimes(t);
    expect(await proposes(t, 'repair-table')).toMatchObject({ level: 'manual' });
    expect(await firstValue(t.subscriber('select v from t where id = 23000'))).toBe('only here');
  });
});

describe.concurrent('a conflict on another index than the key', () => {
  test.for([
    ['an expression', 'create unique index other on t (lower(v))', "(7, 'Secret'), (8, 'x')", "(1, 'SECRET')"],
    [
      'a part of the table',
      'create unique index other on t (v) where id < 8',
      "(7, 'secret'), (8, 'x')",
      "(2, 'x'), (1, 'secret')",
    ],
    [
      'an exclusion constraint',
      'alter table t add exclude using gist (int4range(id, id + 7) with &&) where (id < 8)',
      "(7, 'secret'), (8, 'x')",
      "(1, 'y')",
    ],
    [
      'a generated column',
      'alter table t add g numeric(4,1) generated always as (length(v) / 100.0) stored unique',
      "(7, 'secret'), (8, 'x')",
      "(1, 'a bit longer')",
    ],
    [
      'NULLs that are not distinct',
      'create unique index other on t (v) nulls not distinct',
      "(7, null), (8, 'x')",
      '(1, null)',
      15,
    ],
  ])("over %s is named by the row's key, and only that row is removed", async ([, index, held, sent, major = 13], context) => {
    needs(context, shared.servers, major);
    const t = await indexed(context, index);
    await t.subscriber(`insert into t values ${held}`);
    await t.source(`insert into t values ${sent}`);
    expect((await t.finds('row-conflict')).key).toEqual({ id: '7' });
    expect(await conflictsOf(t)).toMatchObject([{ subscriber: { id: '7' }, source: { id: '1' } }]);
    await t.approve();
    await t.ticksUntil('the row', async () => (await t.subscriber('select from t where id = 1')).length > 0);
    expect(await t.subscriber('select id from t where id > 2')).toEqual([{ id: 8 }]);
    const kept = [await shared.world.services.registry.get(t.name), await eventsOf(t), shared.world.log];
    expect(JSON.stringify(kept)).not.toMatch(/'secret'|\(secret\)|"secret"/i);
  });

  test("goes by the equality of an extension's type", async (context) => {
    const t = await shared.scenario(context);
    await Promise.all([t.sourceRoot('create extension citext'), t.subscriber('create extension citext')]);
    await t.both('create table t (id int primary key, v citext unique)');
    await t.link({ autoHeal: false });
    await t.subscriber("insert into t values (7, 'Ann')");
    await t.source("insert into t values (1, 'ANN')");
    expect((await t.finds('row-conflict')).key).toEqual({ id: '7' });
  });

  test('is removed from a table that has no key', async (context) => {
    const t = await shared.scenario(context);
    await t.both('create table t (v text)', 'alter table t replica identity full', 'create unique index on t (lower(v))');
    await t.link({ autoHeal: false });
    await t.subscriber("insert into t values ('Ann')");
    await t.source("insert into t values ('ANN')");
    expect((await t.finds('row-conflict')).key).toHaveProperty('ctid');
    expect(kindsOf(await t.recovers())[0]).toEqual(['remove-conflicting-rows']);
  });

  test('takes one approval for 25 transactions and two indexes', async (context) => {
    const t = await indexed(context, 'alter table t add unique (v)');
    await t.subscriber("insert into t select 100 + n, 'v' || n from generate_series(1, 24) n union all select 25, 'other'");
    await t.behind(() => t.source(...Array.from({ length: 25 }, (_, n) => `insert into t values (${n + 1}, 'v${n + 1}')`)));
    await t.finds('row-conflict');
    await t.approve();
    await t.ticksUntil('equal rows', () => t.rowsAreEqual());
    expect((await appliedActions(t)).filter(({ kind }) => kind === 'remove-conflicting-rows')).toHaveLength(3);
  });
});

describe.concurrent('a conflict on an exclusion constraint', () => {
  test('names every row that is overlapped, but not the one that is updated', async (context) => {
    const t = await shared.scenario(context);
    await t.both('create table t (id int primary key, during int4range, exclude using gist (during with &&))');
    await t.source("insert into t values (1, '[0,5)')");
    await t.link({ autoHeal: false });
    await t.subscriber("insert into t values (7, '[5,6)'), (8, '[6,7)'), (9, '[9,10)')");
    await t.source("update t set during = '[0,9)'");
    await t.finds('row-conflict');
    expect((await proposes(t, 'remove-conflicting-rows')).sql).toContain(`in (('7'), ('8'));`);
  });

  test('is found in a table that has no key, on a type that has no order', async (context) => {
    const t = await shared.scenario(context);
    await t.both('create table t (x int, exclude using gist (circle(point(x, 0), 1) with &&))');
    await t.source('alter table t replica identity full');
    await t.link({ autoHeal: false });
    await t.subscriber('insert into t values (0), (9)');
    await t.source('insert into t values (1)');
    expect(await conflictsOf(t)).toEqual([{ subscriber: { x: '0' }, source: { x: '1' } }]);
  });
});

describe.concurrent("a conflict on one partition's own index", () => {
  async function partitioned(context, root, [first, second], index) {
    const t = await shared.scenario(context);
    await t.both(root, `create table t0 partition of t ${first}; create table t1 partition of t ${second}`, index);
    await t.link({ autoHeal: false, setReplicaIdentity: true });
    return t;
  }

  test.for([
    ['range', ['default', 'for values from (3) to (12)']],
    ['hash', ['for values with (modulus 2, remainder 0)', 'for values with (modulus 2, remainder 1)']],
  ])(
    'names no row of another partition, nor one that a row for another partition equals: %s',
    async ([method, bounds], context) => {
      // Either way 1, 2 and 12 belong in t0, and 3 and 4 in t1.
      const t = await partitioned(context, `${TABLE} partition by ${method} (id)`, bounds, 'create unique index own on t0 (v)');
      await t.subscriber("insert into t0 values (2, 'a'), (12, 'b'); insert into t1 values (3, 'a')");
      await t.source("insert into t values (4, 'b'), (1, 'a')");
      expect((await t.finds('row-conflict')).key).toEqual({ id: '2' });
      expect((await proposes(t, 'remove-conflicting-rows')).sql).toContain(`in (('2'));`);
    },
  );

  test('is named with the partition key where the table has no key of its own', async (context) => {
    const t = await partitioned(
      context,
      'create table t (id int not null, day int not null) partition by list ((day % 2))',
      ['for values in (0)', 'for values in (1)'],
      'alter table t0 add primary key (id); alter table t1 add primary key (id)',
    );
    await t.subscriber('insert into t values (1, 2), (1, 3)');
    await t.source('insert into t values (1, 5)');
    expect((await t.finds('row-conflict')).key).toEqual({ id: '1', day: '3' });
    await t.approve();
    await t.ticksUntil('the row', async () => (await t.subscriber('select from t where day = 5')).length > 0);
    expect(await t.subscriber('select day from t order by day')).toEqual([{ day: 2 }, { day: 5 }]);
  });
});

test('a row that is met only after a trigger has changed the new one outlives the approved way past it', async (context) => {
  const t = await indexed(context, 'alter table t add unique (v)');
  await t.subscriber(
    "create function lowered() returns trigger language plpgsql as 'begin new.v := lower(new.v); return new; end'",
    'create trigger lowered before insert on t for each row execute function lowered(); alter table t enable replica trigger lowered',
    "insert into t values (7, 'a')",
  );
  await t.source("insert into t values (1, 'A')");
  await proposes(t, 'detach-tables');
  await t.approve();
  await t.ticksUntil('the offer of a repair', async () =>
    (await t.plan()).actions.some(({ kind, level, waitingFor }) => kind === 'repair-table' && level === 'manual' && !waitingFor),
  );
  expect(await t.subscriber('select id from t')).toEqual([{ id: 7 }]);
});
