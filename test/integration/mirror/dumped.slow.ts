import { describe, expect, test } from 'vitest';
import { dumpWithoutRelations } from '../../../src/postgres/dump/pg-dump.ts';
import { useScenarios } from '../../support/scenario.ts';
import { PASSWORD } from '../../support/servers.ts';
import { firstValue, TABLE, tickSeveralTimes, whileHolding } from '../probes.ts';
import { messagesOf, mirrored, shareRoles, WHOLE } from './support.ts';

const shared = useScenarios();
const TOTAL = "create aggregate total(int) (sfunc = int4pl, stype = int, initcond = '0')";
const WORDS = `create text search dictionary plain (template = simple);
  create text search configuration words (copy = english);
  create index t_words on t using gin (to_tsvector('public.words', v))`;

/** pg_dump reads this catalog, and the service does not. */
const renameCatalog = (from, to) => ['set allow_system_table_mods = on', `alter table pg_catalog.${from} rename to ${to}`];
const BREAK_PG_DUMP = renameCatalog('pg_transform', 'pg_elsewhere');
const MEND_PG_DUMP = renameCatalog('pg_elsewhere', 'pg_transform');
const has = (t, name) => firstValue(t.subscriber(`select to_regproc('${name}') is not null`));

async function mirrorOf(context, schema = 'select') {
  const t = await shared.scenario(context);
  await Promise.all([shareRoles(t), t.source(TABLE, "insert into t values (1, 'a'), (2, 'b')", schema)]);
  await t.link(WHOLE);
  return t;
}

describe('what the server cannot print', () => {
  test('arrives as pg_dump prints it while the link streams, and follows each change', async (context) => {
    const t = await mirrorOf(context, WORDS);
    await t.sourceRoot(`
      create function turned(int, int) returns int language sql immutable as 'select btint4cmp($2, $1)';
      create operator class backwards for type int using btree as
        operator 1 >, operator 2 >=, operator 3 =, operator 4 <=, operator 5 <, function 1 turned(int, int);
      create operator === (function = int48eq, leftarg = int, rightarg = bigint);
      alter operator family backwards using btree add operator 3 === (int, bigint);
      alter operator class backwards using btree owner to ${t.owner}; comment on operator class backwards using btree is 'z to a';
      create index t_backwards on t (id backwards);
      create aggregate running(int) (sfunc = int4pl, stype = int, msfunc = int4pl, minvfunc = int4mi, mstype = int);
      create aggregate middle(float8 order by float8) (sfunc = ordered_set_transition, stype = internal,
        finalfunc = percentile_cont_float8_final);
      create conversion to_latin for 'utf8' to 'latin1' from utf8_to_iso8859_1;
      create text search template bare (lexize = dsimple_lexize); create text search dictionary bare (template = bare)`);
    expect(await mirrored(t)).toEqual([]);
    expect(await messagesOf(t, 'not-mirrored')).toEqual([]);

    await t.sourceRoot(`
      alter text search configuration words alter mapping for asciiword with plain;
      alter function turned rename to reversed; alter operator family backwards using btree drop operator 3 (int, bigint);
      create or replace aggregate running(int) (sfunc = int4larger, stype = int); drop conversion to_latin`);
    expect(await mirrored(t)).toEqual([]);
  });

  test('is not dumped again for a migration that leaves it alone', async (context) => {
    const t = await mirrorOf(context, TOTAL);
    await mirrored(t);
    await t.sourceRoot(...BREAK_PG_DUMP);
    await t.source('alter table t add w int', 'create index on t (w)');
    await t.subscriber('drop aggregate total(int)');
    await t.ticksUntil('the aggregate to be back', () => has(t, 'total'));
    expect(await t.subscriber('select total(id) from t')).toEqual([{ total: 3 }]);
  });

  test('is dumped without a lock on any table', async (context) => {
    const t = await shared.scenario(context);
    await t.source(TABLE, TOTAL, WORDS, 'create table p (n int) partition by list (n); create table p1 partition of p default');
    await t.sourceRoot('create publication few for table t');
    const { server, database } = t.from;
    const endpoint = {
      host: '127.0.0.1',
      port: server.port,
      database,
      username: 'postgres',
      password: PASSWORD,
      sslmode: 'disable',
    };
    const entries = await whileHolding(t.from, 'lock t, p', () => dumpWithoutRelations(endpoint, server.major, 20_000));
    expect(entries.map(({ type }) => type)).toEqual(expect.arrayContaining(['AGGREGATE', 'TEXT SEARCH CONFIGURATION']));
  });

  test('is named while pg_dump fails, which stops nothing else and has nothing rebuilt', async (context) => {
    const t = await mirrorOf(context, WORDS);
    await mirrored(t);
    const index = () => firstValue(t.subscriber("select 't_words'::regclass::oid"));
    const before = await index();
    await t.subscriber(...BREAK_PG_DUMP, 'create aggregate mine(int) (sfunc = int4pl, stype = int)');
    await tickSeveralTimes(t);
    await t.sourceRoot(...BREAK_PG_DUMP);
    await t.source(TOTAL, "create function one() returns int language sql as 'select 1'");
    await t.ticksUntil('the function', () => has(t, 'one'));
    expect(await messagesOf(t, 'not-mirrored')).toEqual([
      expect.stringMatching(/does not get the aggregate public.total\(integer\): pg_dump could not print it .*pg_transform/),
    ]);
    await Promise.all([t.sourceRoot(...MEND_PG_DUMP), t.subscriber(...MEND_PG_DUMP, 'drop aggregate mine(int)')]);
    await t.source('create aggregate most(int) (sfunc = int4larger, stype = int)');
    expect(await mirrored(t)).toEqual([]);
    expect(await index()).toBe(before);
  });

  test("is made again if it is the subscriber's own and in a migration's way", async (context) => {
    const step = (result) => `create function step(a int, ${result} int) returns int language sql as 'select $1 + $2'`;
    const t = await mirrorOf(context, step('b'));
    await mirrored(t);
    await t.subscriber(
      'create aggregate mine(int) (sfunc = step, stype = int, initcond = 0, msfunc = step, minvfunc = step, mstype = int)',
    );
    await tickSeveralTimes(t);
    await t.source(`drop function step; ${step('c')}`);
    expect((await mirrored(t)).filter((line) => !line.startsWith('+ mine('))).toEqual([]);
    expect(await t.subscriber('select mine(id) from t')).toEqual([{ mine: 3 }]);
  });

  test("is never dropped out of a migration's way if nothing could make it again", async (context) => {
    const step = (result) => `create function step(a int, ${result} int) returns int language sql as 'select $1 + $2'`;
    const t = await mirrorOf(context, step('b'));
    await mirrored(t);
    await t.subscriber(...BREAK_PG_DUMP, 'create aggregate mine(int) (sfunc = step, stype = int, initcond = 0)');
    await t.source(`drop function step; ${step('c')}`);
    await t.ticksUntil('a refusal', async () => (await messagesOf(t, 'action-failed')).length > 0);
    expect(await t.subscriber('select mine(id) from t')).toEqual([{ mine: 3 }]);
  });
});
