import { describe, expect, test } from 'vitest';
import { useScenarios } from '../../support/scenario.ts';
import { messagesOf, mirrored, shareRoles, WHOLE } from '../mirror/support.ts';

const shared = useScenarios();

const PLAIN = 'create table t (id int primary key, v text)';
const ROWS = "insert into t values (1, 'é'), (2, 'b')";
const PARTITIONED = `${PLAIN} partition by range (id); create table t1 partition of t default`;

/** From 17 on an index is built under a safe search_path, so the function gets its bare name afterwards. */
const wrapper = (body) => `create or replace function plain(text) returns text language sql immutable as $$ select ${body} $$`;
const indexed = (index) => [wrapper('public.unaccent($1)'), `create index on t ${index}`, wrapper('unaccent($1)')];

async function mirrorOf(context, ...schema) {
  const t = await shared.scenario(context);
  await shareRoles(t);
  await t.source(...schema);
  await t.link(WHOLE);
  return t;
}

const errorsOfApply = async (t) => {
  const { events } = await t.ok('GET', '/events');
  return events.filter(({ to }) => to === 'stalled');
};

describe.concurrent("an index of the source's whose function needs the search_path", () => {
  test.for([
    ['on an expression', PLAIN, '(plain(v))'],
    ['with a predicate', PLAIN, "(id) where plain(v) = 'e'"],
    ['on a partitioned table', PARTITIONED, '(plain(v))'],
  ])('%s stops neither the link, nor a verify, nor a repair', async ([, table, index], context) => {
    const t = await shared.scenario(context);
    await t.sourceRoot('create extension unaccent');
    await t.both(table);
    await t.source(ROWS, ...indexed(index));
    await t.link();
    await t.subscriber("update t set v = 'wrong' where id = 1");
    expect((await t.job('verify')).tables).toMatchObject([{ changed: 1 }]);
    expect((await t.job('repair')).state).toBe('succeeded');
    await t.converges();
  });

  test("is found in the owner's own search_path, where no overload is taken for a function of ours", async (context) => {
    const t = await shared.scenario(context);
    await t.both(PLAIN);
    await t.source(
      "create schema helpers; create function helpers.unaccent(text) returns text language sql immutable as 'select $1'",
      `alter role ${t.owner} set search_path = public, helpers; set search_path = public, helpers`,
      ROWS,
      wrapper('helpers.unaccent($1)'),
      'create index on t (plain(v))',
      wrapper('unaccent($1)'),
      ...['format(text, regclass)', 'unnest(int2[])', 'count(text)'].map(
        (signature) => `create function public.${signature} returns text language plpgsql as $$ begin raise 'taken'; end $$`,
      ),
    );
    await t.link({}, ['select 1']);
    expect((await t.job('verify')).tables).toMatchObject([{ rows: 2, changed: 0 }]);
  });
});

describe.concurrent('what apply could not evaluate', () => {
  const KINDS = "create table kinds (name text primary key); insert into kinds values ('a')";
  const isKind = (table, language = 'sql') => {
    const found = `exists(select from ${table} where name = $1)`;
    const body = language === 'sql' ? `select ${found}` : `begin return ${found}; end`;
    return `create or replace function is_kind(text) returns bool language ${language} immutable strict as $$ ${body} $$`;
  };
  const PINNED = 'alter function is_kind set search_path = public';

  test.for([
    ['a check', 'sql', `${PLAIN}; alter table t add check (is_kind(v))`],
    ['a check in PL/pgSQL', 'plpgsql', `${PLAIN}; alter table t add check (is_kind(v))`],
    ['an index', 'plpgsql', `${PLAIN}; create index on t (is_kind(v))`],
    ['a generated column', 'plpgsql', `${PLAIN}; alter table t add known bool generated always as (is_kind(v)) stored`],
    [
      "a domain's check",
      'plpgsql',
      'create domain kind as text check (is_kind(value)); create table t (id int primary key, v kind)',
    ],
  ])('%s on an empty table is left out, until its function has a search_path', async ([, language, table], context) => {
    const t = await mirrorOf(context, KINDS, isKind('kinds', language), table);
    expect(await mirrored(t)).not.toEqual([]);
    expect(await messagesOf(t, 'not-mirrored')).toEqual([expect.stringContaining('relation "kinds" does not exist')]);
    await t.source("insert into t (id, v) values (1, 'a')");
    await t.converges();
    expect(await errorsOfApply(t)).toEqual([]);

    const { remedy } = (await t.health()).findings.find(({ code }) => code === 'not-mirrored');
    await t.source(remedy.slice(remedy.indexOf('ALTER')));
    expect(await mirrored(t)).toEqual([]);
  });

  test('a function that names its schemas is no obstacle, even if its table is made later', async (context) => {
    const generated = `${PLAIN}; alter table t add known bool generated always as (is_kind(v)) stored`;
    const t = await mirrorOf(
      context,
      isKind('public.kinds', 'plpgsql'),
      generated,
      KINDS,
      'alter table t add check (is_kind(v))',
    );
    await t.source("insert into t values (1, 'a')");
    expect(await mirrored(t)).toEqual([]);
  });

  test('a check goes before its function gets a body that apply could not run', async (context) => {
    const t = await mirrorOf(context, KINDS, isKind('public.kinds'), `${PLAIN}; alter table t add check (is_kind(v))`);
    expect(await mirrored(t)).toEqual([]);
    await t.source(isKind('kinds'));
    expect(await mirrored(t)).toEqual([expect.stringMatching(/^- .*CHECK/)]);
    await t.source("insert into t values (1, 'a')");
    await t.converges();
    expect(await errorsOfApply(t)).toEqual([]);
  });

  const BRANCHING = `create function is_kind(text) returns bool language plpgsql immutable as $$ begin
    if $1 <> 'rare' then return true; end if; return exists(select from kinds); end $$`;

  test('a check is taken back when a row is the first to reach the bad branch, and no row is skipped', async (context) => {
    const t = await mirrorOf(context, KINDS, BRANCHING, `${PLAIN}; alter table t add check (is_kind(v))`);
    expect(await mirrored(t)).toEqual([]);
    await t.source("insert into t values (1, 'rare')");
    expect(await mirrored(t)).toEqual([expect.stringMatching(/^- .*CHECK/)]);
    expect((await t.ok('GET', '/jobs')).jobs).toEqual([]);
    await t.source(PINNED);
    expect(await mirrored(t)).toEqual([]);
  });

  test('and so is a generated column that the first copy fails on', async (context) => {
    const table = `${PLAIN}; alter table t add known bool generated always as (is_kind(v)) stored`;
    const t = await mirrorOf(context, KINDS, BRANCHING, table, "insert into t values (1, 'rare')");
    expect(await mirrored(t)).toEqual([expect.stringMatching(/^- .*known/)]);
  });
});

describe.concurrent('a comparison that cannot name the schema of its operator', () => {
  const ON_CITEXT = `create table t (id int primary key, a citext, b citext, same bool generated always as (nullif(a, b) is null) stored,
      check (id > 0 or a is distinct from b));
    create unique index on t (id) where a is distinct from b;
    create view differing as select id from t where a is distinct from b;
    insert into t values (1, 'x', 'X')`;

  async function withExtension(context, extension) {
    const t = await shared.scenario(context);
    await shareRoles(t);
    await t.sourceRoot(`create extension ${extension}`);
    return t;
  }

  test('means the same on citext', async (context) => {
    const t = await withExtension(context, 'citext');
    await t.source(ON_CITEXT);
    await t.link(WHOLE);
    expect(await mirrored(t)).toEqual([]);
    expect(await t.subscriber('select same, (select count(*)::int from differing) as differing from t')).toEqual([
      { same: true, differing: 0 },
    ]);
  });

  test('can be made on ltree', async (context) => {
    const t = await withExtension(context, 'ltree');
    await t.source(
      'create table t (id int primary key, path ltree)',
      'create function moved() returns trigger language plpgsql as $$ begin return new; end $$',
      'create trigger moved before update on t for each row when (old.path is distinct from new.path) execute function moved()',
      "create view twins as select path, case path when 'a' then 1 end from t join t other using (path)",
    );
    await t.link(WHOLE);
    expect(await mirrored(t)).toEqual([]);
  });

  test("is not made where someone's overload would be taken for a built-in function", async (context) => {
    const t = await withExtension(context, 'citext');
    await t.subscriber("create function public.cardinality(int[]) returns int language sql as 'select -1'");
    await t.source(
      'create table t (id int primary key, a citext, b citext)',
      'create view w as select cardinality(array[id]) from t where a is distinct from b',
    );
    await t.link(WHOLE);
    expect((await t.finds('action-failed')).message).toContain('public.cardinality(integer[])');
    expect(await t.subscriber("select to_regclass('w') as view")).toEqual([{ view: null }]);
  });
});
