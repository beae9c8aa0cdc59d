// Short checks of tables that are altered, made and renamed.
import { describe, expect, test } from 'vitest';
import { ENGINES } from '../../support/pglogical.ts';
import { runSequence, seeds } from '../follow/sequence.ts';
import { tickSeveralTimes } from '../probes.ts';
import { atRest, checks, comesToRest, compareWithFullChecks, QUIET, QUIET_TABLES } from './support.ts';

compareWithFullChecks();

describe.for(ENGINES)('with the $engine engine', ({ engine, use }) => {
  const shared = use();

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
    const t = await atRest(shared, context);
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
    const t = await atRest(shared, context, FOLLOW, (made) => made.both(PARTITIONED));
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
    const t = await atRest(shared, context, fields, (made) => made.both(PARTITIONED));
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
    const t = await atRest(shared, context, {}, (made) =>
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

  test('a table that came and went is forgotten, also if a reader saw that first', async (context) => {
    const t = await atRest(shared, context, { autoHeal: false });
    await t.source('create table brief(id int primary key)');
    await t.ticksUntil('the new table to be noticed', ({ findings }) => findings.some(({ table }) => table === 'public.brief'));
    await t.source('drop table brief');
    await t.health();
    await t.tick();
    expect(Object.keys((await t.world.services.registry.get(t.name)).state.tables)).toHaveLength(QUIET.length);
  });
});
