import { describe, expect, test } from 'vitest';
import { type Scenario, useScenarios } from '../../support/scenario.ts';
import { messagesOf, mirrored, shareRoles, WHOLE } from './support.ts';

const shared = useScenarios();

async function linked(context, schema: string, fields: object = WHOLE): Promise<Scenario> {
  const t = await shared.scenario(context);
  await shareRoles(t);
  await t.source(schema);
  await t.link(fields);
  return t;
}

const identifiedBy = (table: string, index = `${table}_id_k_key`): string =>
  `alter table ${table} replica identity using index ${index}`;
const partitioned = (id: string): string => `create table t(id int ${id}, k int not null, v text check (v <> ''),
    constraint t_key unique (id, k)) partition by range (id);
  create index on t(v); create table t1 partition of t for values from (0) to (10); insert into t values (1, 1, 'a')`;
const BY_CONSTRAINT = `${partitioned('not null')}; ${identifiedBy('t', 't_key')}; ${identifiedBy('t1')}`;

/** A stall that a repair gets past also ends with equal rows, so the jobs tell whether apply did the work. */
async function appliesUpdates(t: Scenario): Promise<void> {
  const before = await t.ok('GET', '/jobs');
  await t.source("update t set v = v || '!'");
  await t.converges();
  expect((await t.ok('GET', '/jobs')).jobs.length).toBe(before.jobs.length);
}

describe.concurrent('partitions whose replica identity is a unique constraint', () => {
  describe.for([
    ['under a mirror', WHOLE],
    ['without one', { createTables: true, healPolicy: 'follow' }],
  ] as const)('%s', ([, fields]) => {
    test.for([
      ['are there from the start', 'select'],
      ['are created', `create table t2 partition of t for values from (10) to (20); ${identifiedBy('t2')}`],
      [
        'are attached',
        `create table t2(like t including all); ${identifiedBy('t2')}; alter table t attach partition t2 for values from (10) to (20)`,
      ],
      [
        'lie two levels down',
        `create table t2 partition of t for values from (10) to (20) partition by list (k);
         create table t2a partition of t2 default; ${identifiedBy('t2a')}`,
      ],
    ])('keep it, at the cost of no job, when they %s', async ([, migration], context) => {
      const t = await linked(context, BY_CONSTRAINT, fields);
      await t.source(migration);
      await t.converges();
      if (fields === WHOLE) expect(await mirrored(t)).toEqual([]);
      await t.source(`insert into t values (${migration === 'select' ? 2 : 11}, 1, 'b')`);
      await appliesUpdates(t);
      expect((await t.ok('GET', '/jobs')).jobs).toEqual([]);
    });

    test('go back to a primary key with their root', async (context) => {
      const t = await linked(context, BY_CONSTRAINT, fields);
      await t.source(
        'alter table t add primary key (id); alter table t replica identity default; alter table t1 replica identity default',
      );
      await t.converges();
      if (fields === WHOLE) expect(await mirrored(t)).toEqual([]);
      await appliesUpdates(t);
    });
  });

  test("do not get one that is wider than their root's, which is all that the source sends", async (context) => {
    const t = await linked(context, `${partitioned('primary key')}; ${identifiedBy('t1')}`);
    expect(await mirrored(t)).toEqual([expect.stringMatching(/^- t1 .* REPLICA IDENTITY USING INDEX t1_id_k_key/)]);
    expect(await messagesOf(t, 'not-mirrored')).toEqual([expect.stringContaining('does not send k')]);
    await appliesUpdates(t);
  });
});

const PLAIN = "create table t(id int primary key, v text); insert into t values (1, 'a')";
const GENERATED = 'alter table t add g int not null generated always as (id * 2) stored';
const AS_KEY = `${GENERATED}; alter table t drop constraint t_pkey, add primary key (g)`;
const REFUSED = 'from 18 on, the source refuses to publish a table with such a replica identity';

describe.concurrent('a generated column', () => {
  test.for([
    ['becomes the primary key', AS_KEY],
    ['joins the primary key', `${GENERATED}; alter table t drop constraint t_pkey, add primary key (id, g)`],
    ['becomes the replica identity', `${GENERATED}; create unique index by_g on t(g); ${identifiedBy('t', 'by_g')}`],
  ])('arrives when it %s', async ([, migration], context) => {
    context.skip(shared.servers.source.major >= 18, REFUSED);
    const t = await linked(context, PLAIN);
    await t.source(migration, "insert into t values (2, 'b')");
    expect(await mirrored(t)).toEqual([]);
    expect(await messagesOf(t, 'identity-mismatch')).toEqual([expect.stringContaining('generated column g')]);
    await t.source("update t set v = 'c'");
    await t.recovers();
    expect(await mirrored(t)).toEqual([]);
    const { events } = await t.ok('GET', '/events?limit=200');
    expect(events.map(({ action }) => action?.kind)).not.toContain('remove-conflicting-rows');
  });

  test('stops being the key on the subscriber once the source sends whole rows, as the remedy says', async (context) => {
    context.skip(shared.servers.source.major >= 18, REFUSED);
    const t = await linked(context, `${PLAIN}; ${AS_KEY}`);
    expect(await mirrored(t)).toEqual([]);
    await t.source('alter table t replica identity full');
    expect((await mirrored(t)).filter((line) => !line.startsWith('- t t_pkey;'))).toEqual([]);
    await appliesUpdates(t);
  });

  test('can be the primary key where another index is the replica identity', async (context) => {
    const t = await linked(context, PLAIN);
    await t.source(`${AS_KEY}; create unique index by_id on t(id); ${identifiedBy('t', 'by_id')}`);
    expect(await mirrored(t)).toEqual([]);
    await appliesUpdates(t);
  });

  test.for(['stored', 'virtual'])('arrives when it is %s and reads tableoid', async (kind, context) => {
    context.skip(kind === 'virtual' && Math.min(shared.servers.source.major, shared.servers.subscriber.major) < 18);
    const t = await linked(context, PLAIN);
    await t.source(`alter table t add g bool generated always as (tableoid <> 0) ${kind}`);
    expect(await mirrored(t)).toEqual([]);
  });
});
