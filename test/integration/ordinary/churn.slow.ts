import { describe, expect, test } from 'vitest';
import { useScenarios } from '../../support/scenario.ts';
import { mirrored, shareRoles, WHOLE } from '../mirror/support.ts';

const shared = useScenarios();

/** The services, with `statement` run on the source between every two readings of it, as the worst churn would. */
function churning(t, client, statement) {
  const { services } = shared.world;
  const open = (access) => {
    const databases = services.engines.native.open(access);
    const afterChurn =
      (name) =>
      async (...given) => {
        await client.query(statement);
        return databases[name](...given);
      };
    return { ...databases, observeSource: afterChurn('observeSource'), readDefinitions: afterChurn('readDefinitions') };
  };
  const through = { ...services, engines: { native: { ...services.engines.native, open } } };
  t.tick = () => shared.world.tick(t.name, through);
}

describe.concurrent('a new table and a wider key arrive', () => {
  test.for([
    ['a temporary view is replaced', 'create or replace temp view x as select 1'],
    ['a table of the link is truncated', 'truncate work'],
    ['a table outside it is truncated', 'truncate elsewhere.work'],
    ['a materialized view is refreshed', 'refresh materialized view elsewhere.total'],
    ['a table is made anew', 'drop table if exists elsewhere.scratch; create table elsewhere.scratch (id int primary key)'],
  ])('while %s between any two readings', async ([, statement], context) => {
    const t = await shared.scenario(context);
    await shareRoles(t);
    await t.source(
      'create table t (id int primary key); create table work (id int primary key)',
      'create schema elsewhere; create table elsewhere.work (id int primary key); create materialized view elsewhere.total as select 1',
    );
    await t.link(WHOLE, ['table t']);
    const client = await t.from.server.connect(t.from.database, t.owner);
    context.onTestFinished(() => client.end());
    churning(t, client, statement);
    await t.source('create table u (id int primary key); insert into u values (1)', 'alter table t alter id type bigint');
    await t.source('insert into t values (3e9)', 'create view big as table t');
    await t.ticksUntil('the rows and the view', () => t.rowsAreEqual(['table u', 'table big']));
    expect(await t.subscriber('table big')).toEqual([{ id: '3000000000' }]);
  });
});

test.for([
  ['outside the link', 'table elsewhere.scratch'],
  ["in the link's schema", 'unlogged table scratch'],
])('a migration is followed while a table %s is made anew as fast as the server can', async ([, table], context) => {
  const t = await shared.scenario(context);
  await shareRoles(t);
  await t.source('create table t (id int primary key); create schema elsewhere');
  await t.link(WHOLE);
  const client = await t.from.server.connect(t.from.database, t.owner);
  let going = true;
  const churn = (async () => {
    while (going) await client.query(`drop table if exists ${table.split(' ').at(-1)}; create ${table} (id int primary key)`);
    await client.end();
  })();
  try {
    await t.source('create table u (id int primary key); insert into u values (1); create view w as table u');
    await t.ticksUntil('the table and the view', () => t.rowsAreEqual(['table w']));
  } finally {
    going = false;
    await churn;
  }
  expect(await t.subscriber('table w')).toEqual([{ id: 1 }]);
});

test("what a truncate leaves unread is still read when a table's options change", async (context) => {
  const t = await shared.scenario(context);
  await shareRoles(t);
  await t.source('create table t (id int primary key, v text)');
  await t.link(WHOLE);
  for (const change of ['set (fillfactor = 50)', 'set (toast.autovacuum_enabled = off)', 'enable row level security']) {
    await t.source('truncate t', `alter table t ${change}`);
    if (change.includes('security')) await t.sourceRoot(`alter role ${t.replicator} bypassrls`);
    expect(await mirrored(t)).toEqual([]);
  }
});
