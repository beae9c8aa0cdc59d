// The catalog reader keeps the tables whose rows have not changed. What it then gives must be what a first reading would.
import { expect, test } from 'vitest';
import { withConnections } from '../../src/supervisor/connections.ts';
import { useScenarios } from '../support/scenario.ts';
import { FIRST_SCHEMA, Generator } from './follow/generator.ts';

const shared = useScenarios();
let readers = 0;

async function readerOf(t, schemas) {
  const link = await t.world.services.registry.get(t.name);
  const read = (name) =>
    withConnections(t.world.services, { ...link, spec: { ...link.spec, name } }, Date.now() + 60_000, ({ databases }) =>
      databases.observeSource({ names: [], oids: [], schemas }),
    );
  // These two go by statistics, and count only at the first reading after a table's change.
  const comparable = ({ structure, published }) =>
    JSON.parse(JSON.stringify({ structure, published }, (key, value) => (['truncated', 'empty'].includes(key) ? 0 : value)));
  let last = await read(t.name);
  /** Returns the names of the tables that are not the same objects as last time. */
  return async (what) => {
    const [before, now] = [last, await read(t.name)];
    last = now;
    expect(comparable(now), what).toEqual(comparable(await read(`first${++readers}`)));
    return now.structure.tables.filter((table) => !before.structure.tables.includes(table)).map(({ name }) => name);
  };
}

test('a change shows in every table that is printed with it, and the others are kept', async (context) => {
  const t = await shared.scenario(context);
  await t.both(
    `create type mood as enum ('ok'); create sequence numbers; create type pair as (x int);
     create function twice(int) returns int immutable language sql as 'select 2 * $1';
     create table shape(x int primary key);
     create table t(id int primary key, v int);
     create table refers(id int primary key default nextval('numbers'), t int references t, s shape, p pair[]);
     create table typed(id int primary key, m mood default 'ok', d int generated always as (twice(id)) stored);
     create table parent(id int primary key); create table child(primary key (id)) inherits (parent);
     create table top(id int primary key) partition by range (id);
     create table middle partition of top default partition by range (id); create table leaf partition of middle default`,
  );
  await t.link({ tables: ['public.t', 'public.top'], autoHeal: false });
  const changedTables = await readerOf(t, ['public']);
  for (const [statement, expected] of [
    ['alter table t add w int', ['t']],
    ['create index i on t(v)', ['t']],
    ['alter index i rename to j', ['t']],
    ['alter table t alter v set default 1', ['t']],
    ['alter table t add constraint k check (v > 0)', ['t']],
    ['alter table t rename constraint k to l', ['t']],
    ['alter table t rename id to key', ['t', 'refers']],
    ['alter table t rename to u', ['u', 'refers']],
    ['alter sequence numbers rename to ids', ['refers']],
    ['alter table shape rename to form', ['form', 'refers']],
    ['alter type pair rename to couple', ['refers']],
    ["alter type mood rename value 'ok' to 'fine'", ['typed']],
    ['alter function twice rename to doubled', ['typed']],
    ['alter table child rename to kid', ['parent', 'kid']],
    ['alter table kid no inherit parent', ['parent', 'kid']],
    ['alter table top rename to root', ['root', 'middle', 'leaf']],
    ['alter table root detach partition middle', ['middle', 'leaf']],
    [`revoke select on typed from ${t.replicator}`, ['typed']],
    [`grant select (id) on typed to ${t.replicator}`, ['typed']],
    ['truncate refers', ['refers']],
    [`alter publication ${t.name} drop table u`, []],
    [`alter publication ${t.name} add table leaf`, []],
    [`alter publication ${t.name} add table middle`, []],
    [`alter publication ${t.name} drop table middle`, []],
    ['create table fresh(id int)', ['fresh']],
    ['create view w as table u; drop table fresh', []],
  ]) {
    await t.source(statement);
    expect(await changedTables(statement), statement).toEqual(expected);
  }
});

test('so it is after each of a series of random migrations', async (context) => {
  const t = await shared.scenario(context);
  const generator = new Generator(1);
  await t.both(FIRST_SCHEMA);
  await t.link({ schemas: generator.schemas.slice(), autoHeal: false });
  const changedTables = await readerOf(t, ['*']);
  for (let step = 0; step < 25; step++) {
    const { statements } = generator.migration();
    await t.source(...statements);
    await changedTables(statements.join('; '));
  }
});
