// Short checks that judge definitions too, for a mirror or for the offers.
import { expect, test } from 'vitest';
import { useScenarios } from '../../support/scenario.ts';
import { mirrored, shareRoles } from '../mirror/support.ts';
import { atRest, checks, comesToRest, compareWithFullChecks, QUIET, QUIET_TABLES } from './support.ts';

compareWithFullChecks();
const shared = useScenarios();

const MIRROR = { mirror: 'all', healPolicy: 'follow' };
/** Among them are tables that a view, a foreign key or a sequence ties to others. */
const tied = (t) =>
  Promise.all([
    shareRoles(t),
    t.source(
      'alter table quiet1 add parent int references quiet2, add n serial',
      'create view pairs as select one.id, other.v from quiet2 one join quiet3 other using (id)',
      'create materialized view kept as table pairs',
      "create function low(text) returns text language sql immutable as 'select lower($1)'",
      'create index on quiet4 (low(v)); create index on quiet5 (low(v))',
    ),
  ]);

test("a mirror follows one table's migration by checks of that table alone", async (context) => {
  const t = await atRest(shared, context, MIRROR, tied);
  await mirrored(t);
  await comesToRest(t);
  const from = checks.length;
  await t.source(
    "alter table quiet7 add c int not null default 1 check (c > 0); create index on quiet7 (c); comment on table quiet7 is 'c'",
  );
  expect(await mirrored(t)).toEqual([]);
  const acting = checks.slice(from).filter(({ ran }) => ran.length > 0);
  expect(acting.flatMap(({ ran }) => ran)).toEqual(
    expect.arrayContaining(['add-column', 'set-default', 'add-constraint', 'create-index', 'alter-object']),
  );
  expect(new Set(acting.flatMap(({ judged }) => judged))).toEqual(new Set(['public.quiet7', 'public.quiet0']));
});

test('a table that has yet to be analyzed is judged with the next one that is made', async (context) => {
  const t = await atRest(shared, context, MIRROR, shareRoles);
  await mirrored(t);
  await t.ok('PATCH', '', { autoHeal: false });
  await t.source('create index on quiet7 (lower(v))');
  const { planId, actions } = await t.ticksUntil('the index', () => t.plan().then((plan) => plan.actions.length > 0 && plan));
  await t.ok('POST', '/heal', { planId, actions: actions.map(({ id }) => id) });
  await t.ticksUntil(
    'only ANALYZE to be left',
    async () => String((await t.plan()).actions.map(({ kind }) => kind)) === 'analyze',
  );
  await comesToRest(t);
  const from = checks.length;
  await t.source('create table fresh(id int primary key)');
  await t.tick();
  expect(checks[from]?.judged.toSorted()).toEqual(['public.fresh', 'public.quiet0', 'public.quiet7']);
});

test.for([
  ['everything', MIRROR],
  ['everything, on approval', { mirror: 'all' }],
  ['indexes', { ...MIRROR, mirror: 'indexes' }],
])('a mirror of %s is judged as by full checks', async ([, fields], context) => {
  const t = await atRest(shared, context, MIRROR, tied);
  await mirrored(t);
  await t.ok('PATCH', '', { healPolicy: 'additive', ...fields });
  await t.subscriber('create view mine as select id from quiet6', 'create index own on quiet6 (v)');
  // Under a lesser mirror a view is the subscriber's own, and keeps its columns.
  if (fields.mirror === 'indexes') await t.subscriber('drop view pairs cascade');
  const isDone = async () => {
    await t.approve();
    return (await t.plan()).actions.length === 0;
  };
  for (const sql of [
    'create view w as table quiet1',
    'create table fresh(id serial primary key, v int references quiet15 check (v > 0)); create index on fresh (v)',
    'alter table fresh rename to stale',
    'alter table quiet2 rename id to serial_number',
    'alter table quiet6 alter id type bigint',
    'drop index quiet4_low_idx; create index on quiet8 (low(v))',
    'drop index quiet5_low_idx, quiet8_low_idx',
    'alter table quiet9 add foreign key (id) references quiet10, add unique (v)',
    'alter index quiet9_v_key rename to one_v; create index quiet9_v_key on quiet11 (v)',
    'alter table quiet3 drop v cascade',
    'alter sequence quiet1_n_seq increment 2; alter table quiet12 add n int default nextval($$quiet1_n_seq$$)',
    `grant update on quiet13 to ${t.replicator}; revoke select on quiet14 from ${t.replicator}; grant select on quiet14 to public`,
  ]) {
    await comesToRest(t);
    await t.source(sql);
    await t.tick();
    await t.ticksUntil(`the mirror to follow: ${sql}`, isDone);
  }
  await t.converges();
});

test('the offers for tables that the link has made stand while one of them is migrated', async (context) => {
  const t = await shared.scenario(context);
  await t.source(...QUIET_TABLES, ...QUIET.map((name) => `create index on ${name} (v)`));
  await t.link({ schemas: ['public'], createTables: true });
  await comesToRest(t);
  await t.source('alter table quiet7 add c int default 1', "insert into quiet7 values (1, 'a', 2)");
  await t.converges();
  const adding = checks.filter(({ ran }) => ran.includes('add-column'));
  expect(adding.map(({ judged }) => judged)).toEqual([['public.quiet7', 'public.quiet0']]);
});
