import { afterAll, beforeAll, expect, test } from 'vitest';
import { copyUnloggedTables } from '../../src/postgres/move/unlogged-tables.ts';
import { PASSWORD, startServer } from '../support/servers.ts';
import { until } from '../support/until.ts';

let server;
let ends;
const onSource = (...statements) => server.run('old', 'postgres', statements);
const onTarget = (...statements) => server.run('new', 'postgres', statements);
const onBoth = (...statements) => Promise.all([onSource(...statements), onTarget(...statements)]);

beforeAll(async () => {
  server = await startServer();
  await server.run('postgres', 'postgres', [server.createDatabase('old'), server.createDatabase('new')]);
  ends = { source: server.endpoint('old'), target: server.endpoint('new') };
});
afterAll(() => server?.destroy());

test("the target gets the source's rows in place of its own, whatever their values and the order of the columns", async () => {
  const columns = [
    'id int generated always as identity',
    '"a, b" text',
    'doc json',
    'raw bytea',
    'ratio float8',
    'twice int generated always as (id * 2) stored',
  ];
  await onSource(
    `create unlogged table "Odd one" (${columns}); create unlogged table child () inherits ("Odd one")`,
    String.raw`insert into "Odd one" ("a, b", doc, raw, ratio)
      values (E'\t\n\\N é', 'null', '\x00ff', 0.1::float8 + 0.2), (null, null, null, null), ('\.', '{"a":  1}', '', 'NaN')`,
    'insert into child (id) values (9)',
  );
  await onTarget(`create unlogged table "Odd one" (${columns.toReversed()})`, 'insert into "Odd one" default values');
  await onBoth('create unlogged table bare ()');
  await onSource('insert into bare default values');

  await copyUnloggedTables(ends, ['public."Odd one"', 'public.bare']);
  const rows = 'select id, "a, b", doc::text, raw, ratio, twice from only "Odd one" order by id';
  expect(await onTarget(rows)).toEqual(await onSource(rows));
  expect([(await onTarget(rows)).length, await onTarget('table bare')]).toEqual([3, [{}]]);
});

test('a table is copied whose index calls a function that names no schema', async () => {
  await onBoth(
    "create function inner_key(text) returns text immutable language sql as 'select lower($1)'",
    "create function outer_key(text) returns text immutable language sql as 'select inner_key($1)'",
    'create unlogged table words (word text); create index on words (outer_key(word))',
  );
  await onSource("insert into words values ('A')");
  await copyUnloggedTables(ends, ['public.words']);
  expect(await onTarget('table words')).toEqual([{ word: 'A' }]);
});

test.for([
  ['refuses an early row', 'early', 'n int check (n <> 2), filler text', /violates check constraint/],
  ['refuses the last row', 'late', 'n int check (n <> 100000), filler text', /violates check constraint/],
  ['lacks a column', 'narrow', 'n int', /column "filler" of relation "narrow" does not exist/],
])('when the target %s, the copy ends with that error and changes nothing', async ([, table, columns, error]) => {
  await onSource(`create unlogged table ${table} as select n, repeat('x', 200) as filler from generate_series(1, 100000) n`);
  await onTarget(`create unlogged table ${table} (${columns}); insert into ${table} values (0)`);
  await expect(copyUnloggedTables(ends, [`public.${table}`])).rejects.toThrow(error);
  expect(await onTarget(`select n from ${table}`)).toEqual([{ n: 0 }]);
});

test.for([
  ['old', 'pg_terminate_backend'],
  ['old', 'pg_cancel_backend'],
  ['new', 'pg_terminate_backend'],
])('when the copy is ended on %s by %s, it fails and the target keeps its rows', async ([database, end]) => {
  const table = `${database}_${end}`;
  await onSource(`create unlogged table ${table} as select n, repeat('x', 200) as filler from generate_series(1, 200000) n`);
  // The check waits for a lock that the test holds, so the copy stays under way on both sides.
  await onTarget(
    `create unlogged table ${table} (n int check (n <> 1 or pg_advisory_xact_lock(1) is not null), filler text)`,
    `insert into ${table} values (0)`,
  );
  const holder = await server.connect('new');
  await holder.query('select pg_advisory_lock(1)');
  const outcome = copyUnloggedTables(ends, [`public.${table}`]).then(() => 'copied', String);
  const copies = `from pg_stat_activity where state = 'active' and query like 'copy%${table}%'`;
  await until('both sides to copy', async () => (await onSource(`select ${copies}`)).length === 2);
  await onSource(`select ${end}(pid) ${copies} and datname = '${database}'`);
  await holder.end();
  expect(await outcome).toMatch(/terminat|cancel|ECONNRESET|EPIPE/i);
  expect(await onTarget(`select n from ${table}`)).toEqual([{ n: 0 }]);
});

test('a table whose rows a policy hides from the role is refused, and not copied in part', async () => {
  await onBoth('create unlogged table guarded as select 1 as n');
  await onSource(
    `create role reader login password '${PASSWORD}'`,
    'grant select on guarded to reader; alter table guarded enable row level security',
  );
  const asReader = { ...ends, source: server.endpoint('old', 'reader') };
  await expect(copyUnloggedTables(asReader, ['public.guarded'])).rejects.toThrow(/row-level security/);
  expect(await onTarget('table guarded')).toEqual([{ n: 1 }]);
});
