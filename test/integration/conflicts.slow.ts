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

test('a row that an exclusion constraint has met outlives the approved way past it', async (context) => {
  const t = await indexed(context, 'alter table t add exclude (v with =)');
  await t.subscriber("insert into t values (7, 'a')");
  await t.source("insert into t values (1, 'a')");
  await proposes(t, 'detach-tables');
  await t.approve();
  await t.ticksUntil('the offer of a repair', async () =>
    (await t.plan()).actions.some(({ kind, level, waitingFor }) => kind === 'repair-table' && level === 'manual' && !waitingFor),
  );
  expect(await t.subscriber('select id from t')).toEqual([{ id: 7 }]);
});
