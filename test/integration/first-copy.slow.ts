import fc from 'fast-check';
import { describe, onTestFinished, test } from 'vitest';
import { openRowWorker } from '../../src/postgres/rows/worker.ts';
import { aroundSlices } from '../support/around-slices.ts';
import { useScenarios } from '../support/scenario.ts';
import { VERSIONS } from '../support/servers.ts';
import { seeds } from './follow/sequence.ts';

const shared = useScenarios();

/** Few rows on many pages, so that the table is large enough for the loader and quick to compare. */
const large = (name, columns) => `create table ${name} (${columns}, v text) with (fillfactor = 10);
  insert into ${name} select n, repeat(md5(n::text), 12) from generate_series(1, 10000) n`;
const MIRROR = { schemas: ['public'], createTables: true, mirror: 'all', healPolicy: 'follow' };

/** Gives each slice of a load time for one range on each session, and calls `between` after it. */
function afterEachRange(between) {
  const { services } = shared.world;
  onTestFinished(() => void Object.assign(services, { openRowWorker }));
  services.openRowWorker = aroundSlices(async (runSlice, task, previous, deadline) => {
    if (task.mode !== 'load') return runSlice(task, previous, deadline);
    const progress = await runSlice(task, previous, 0);
    return (await between(progress, previous)) ?? progress;
  });
}

const resyncOf = async (t) => {
  const { jobs } = await t.ok('GET', '/jobs');
  return t.ok('GET', `/jobs/${jobs.find(({ kind }) => kind === 'resync').jobId}`);
};

const EVENTS = {
  update: (n) => [`update t set v = v || repeat('x', 900) where id % 50 = ${n}`, `update bare set v = 'x' where n % 90 = ${n}`],
  remove: (n) => [`delete from t where id % 60 = ${n}`, `delete from bare where n % 70 = ${n}`],
  'move keys': (n) => [`update t set id = -id where id % 70 = ${n}`],
  'swap unique values': (n) => [
    `update t set v = 'was ' || v where id = ${n}`,
    `insert into t select -${n} * 100000 - count(*), repeat(md5('${n}'), 12) from t on conflict do nothing`,
  ],
  rewrite: () => ['vacuum full t'],
  retype: () => ['alter table t alter id type bigint'],
  'add a column': () => ['alter table t add if not exists c int default 7'],
  'add a table': (n) => [`create table if not exists late${n} as select 1 as id`],
  truncate: () => ['truncate bare', "insert into bare values (1, 'one'), (1, 'one')"],
  die: () => [],
};

describe.runIf((VERSIONS.source ?? 15) >= 15)('a large first copy', () => {
  test('has no slot while it lasts, tells its progress in bytes, and leaves nothing to repair', async (context) => {
    const t = await shared.scenario(context);
    await t.source(
      large('t', 'id int primary key'),
      "create table odd (id int primary key, c regclass, f regconfig, m money, q tsquery); insert into odd values (1, 't', 'english', 1.5, '')",
      'create table parted (id int primary key) partition by hash (id)',
      ...[0, 1].map((n) => `create table part${n} partition of parted for values with (modulus 2, remainder ${n})`),
      'insert into parted select generate_series(1, 1000)',
    );
    const seen = [];
    afterEachRange(async () => {
      const slots = await t.sourceRoot('select from pg_replication_slots where database = current_database()');
      seen.push({ slots: slots.length, status: (await t.ok('GET', '')).status, ...(await resyncOf(t)).firstCopy });
    });
    await t.link(MIRROR);
    context.expect(seen.at(-1)).toMatchObject({ slots: 0, status: 'copying' });
    context.expect(seen.at(-1).totalBytes).toBeGreaterThan(40e6);
    context.expect(seen.at(-1).bytes).toBeGreaterThan(0);
    const { state, tables } = await resyncOf(t);
    context.expect([state, ...tables.map(({ repaired }) => repaired)]).toEqual(['succeeded', 0, 0, 0]);
  });

  test('brings only the rows and columns that are published, under the default policy', async (context) => {
    const t = await shared.scenario(context);
    await t.source(large('t', 'id int primary key'));
    const tables = [{ table: 'public.t', columns: ['id'], where: 'id % 2 = 0' }];
    await t.subscriber('create table t (id int primary key, v text)');
    await t.link({ tables, autoHeal: false }, [['select id, null from t where id % 2 = 0', 'table t']]);
    context.expect((await resyncOf(t)).tables).toMatchObject([{ rows: 5000, repaired: 0 }]);
  });

  test('copies no row twice when the process dies after each range, with a key or without', async (context) => {
    const t = await shared.scenario(context);
    await t.source(large('t', 'id int primary key'), large('bare', 'n int'), 'alter table bare replica identity full');
    const lost = new Set();
    afterEachRange(async (progress, previous) => {
      const range = JSON.stringify([progress.checkpoint.files, progress.checkpoint.page]);
      if (lost.has(range)) return progress;
      lost.add(range);
      return previous ?? { ...progress, done: false, checkpoint: undefined };
    });
    await t.link(MIRROR);
    context.expect((await resyncOf(t)).tables).toMatchObject([{ repaired: 0 }, { repaired: 0 }]);
  });

  test.for(seeds('1-2'))('ends with equal rows after random writes, migrations and deaths: seed %i', async (seed, context) => {
    const t = await shared.scenario(context);
    await t.source(large('t', 'id int primary key'), 'create unique index on t (v)', large('bare', 'n int'));
    const event = fc.tuple(fc.constantFrom(...Object.keys(EVENTS)), fc.integer({ min: 1, max: 49 }));
    const rounds = fc.sample(fc.array(event, { minLength: 2, maxLength: 4 }), { seed, numRuns: 3 });
    afterEachRange(async (progress, previous) => {
      const events = rounds.pop() ?? [];
      // An UPDATE may break the unique index, which is then as good as no event.
      for (const [name, n] of events)
        await t.source(...EVENTS[name](n)).catch((error) => context.expect(error.code).toBe('23505'));
      // A process that dies has copied its ranges, and not stored that.
      return events.some(([name]) => name === 'die')
        ? (previous ?? { ...progress, done: false, checkpoint: undefined })
        : progress;
    });
    context.expect((await t.request({ ...MIRROR, setReplicaIdentity: true })).status).toBe(201);
    await t.converges(undefined, 120_000);
    context.expect(rounds).toEqual([]);
  });
});

test('a seeded link waits for an approval, and then writes only the rows that differ', async (context) => {
  const t = await shared.scenario(context);
  await t.both('create table t (id int primary key, v text)', "insert into t select generate_series(1, 100), 'a'");
  await t.both('create table empty (id int primary key)');
  await t.source(
    "update t set v = 'b' where id = 1",
    'delete from t where id = 2',
    'insert into empty values (1)',
    'alter table t add c int default 1',
  );
  const untouched = () => t.subscriber('select xmin::text from t where id = 50');
  const before = await untouched();
  const tables = ['public.t', 'public.empty'];
  context
    .expect((await t.request({ tables })).body.findings)
    .toContainEqual(context.expect.objectContaining({ code: 'target-not-empty' }));
  context.expect((await t.request({ tables, seeded: true })).status).toBe(201);
  await t.tick();
  context.expect(await t.subscriber('select from t where id = 2')).toHaveLength(1);
  await t.approve();
  await t.converges();
  context.expect(await untouched()).toEqual(before);
});
