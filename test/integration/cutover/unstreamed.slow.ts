import { describe, expect, test } from 'vitest';
import { writtenSinceSwitch } from '../../../src/postgres/cutover/late-writes.ts';
import { useScenarios } from '../../support/scenario.ts';
import { PASSWORD } from '../../support/servers.ts';
import { firstValue, whileHolding } from '../probes.ts';
import { cutOver, intercepted, movable, NOTES, obstacles, outcomeOf, reaches, WRITE } from './support.ts';

const shared = useScenarios();

const CACHES = `create unlogged table sessions (id int primary key, v text); insert into sessions select generate_series(1, 500), 'old';
  create unlogged table hits (page json); insert into hits values ('1'), ('1');
  create unlogged table still (n int); insert into still values (1)`;
const LARGE_OBJECTS = `select oid, md5(lo_get(oid)), lomowner::regrole::text, obj_description(oid, 'pg_largeobject')
  from pg_largeobject_metadata order by 1`;

const endpointOf = ({ server, database }) => ({
  ...{ host: '127.0.0.1', port: server.port, database },
  ...{ username: 'postgres', password: PASSWORD, sslmode: 'disable' },
});

/** A link under `mirror: all`, whose mirror has made what `more` adds on the source. */
async function mirrored(context, more) {
  const t = await shared.scenario(context);
  await t.subscriber(`create role ${t.replicator}`);
  await movable(t, NOTES, { createTables: true, mirror: 'all' });
  await t.source(more);
  await isReady(t);
  return t;
}

async function isReady(t, body) {
  await t.converges(['table t']);
  expect(await obstacles(t, body)).toEqual([]);
}

/** Takes a cutover through its pause, and calls `at` before each of the pause's messages. */
async function pauseWith(t, at) {
  const { jobId } = await t.ok('POST', '/cutover', { hold: true });
  await reaches(t, jobId, 'ready');
  const services = intercepted(shared.world, async (moment, work) => {
    await at(moment);
    return work();
  });
  await shared.world.call('POST', `/replications/${t.name}/jobs/${jobId}/proceed`, undefined, services);
  return reaches(t, jobId, 'done');
}

describe.concurrent('a cutover under a mirror of everything', () => {
  test('brings the last writes that no stream carries, and names those after the switch before it goes back', async (context) => {
    const t = await mirrored(
      context,
      `${CACHES}; create materialized view totals as select count(*)::int from sessions;
      select lo_from_bytea(70001, convert_to(repeat('x', 5e6::int), 'utf8')), lo_from_bytea(70002, 'gone'), lo_from_bytea(70003, 'kept');
      comment on large object 70003 is 'a scan'`,
    );
    const late = `update sessions set v = 'new' where id = 7; delete from sessions where id = 8; insert into hits values ('1');
      select lo_put(70001, 4500000, 'y'), lo_unlink(70002), lo_from_bytea(70004, 'late')`;
    let fetched;
    const job = await pauseWith(t, async (moment) => {
      if (moment === 'close') await t.source(late);
      if (moment === 'disable') fetched = await firstValue(t.source("select nextval('t_id_seq')::int"));
    });
    expect(job).toMatchObject({ state: 'succeeded', cutover: { findings: [] } });
    expect(await t.rowsAreEqual()).toBe(true);
    expect(await t.subscriber(LARGE_OBJECTS)).toEqual(await t.sourceRoot(LARGE_OBJECTS));
    expect(await firstValue(t.subscriber('table totals'))).toBe(500);
    expect(await outcomeOf(t.source('delete from hits'))).toBe('25006');
    expect(await firstValue(t.source("select nextval('t_id_seq')::int"))).toBeGreaterThan(1e9);
    expect(await firstValue(t.target(`${WRITE} returning id`))).toBe(fetched + 1);

    await t.target("insert into sessions values (0, 'on the new primary')", "select lo_put(70003, 0, 'K')");
    await t.ticksUntil('the way back to be ready', async () => (await obstacles(t)).length === 0);
    await t.sourceRoot('set session_replication_role = replica', 'delete from still', "select lo_put(70004, 0, 'L')");
    await t.sourceRoot('create table stray as select 1', 'alter table t disable trigger all', 'alter table t enable trigger all');
    const named = await writtenSinceSwitch(endpointOf(t.from));
    expect(named.map(({ object }) => object)).toEqual(['public.still', 'public.stray', 'public.t', 'large-objects']);
    await t.sourceRoot('drop table stray');
    const found = await obstacles(t);
    expect(found.map(({ object }) => object).toSorted()).toEqual(['large-objects', 'public.still']);
    expect(await cutOver(t, { ignore: found.map(({ remedy }) => remedy.split(' ').at(-1)) })).toMatchObject({
      state: 'succeeded',
    });
    expect(await t.rowsAreEqual()).toBe(true);
    expect(await t.sourceRoot(LARGE_OBJECTS)).toEqual(await t.subscriber(LARGE_OBJECTS));
    expect(await firstValue(t.source(`${WRITE} returning id`))).toBe(fetched + 2);
  });

  test("brings the rows and the sequence that an extension's filter lets through", async (context) => {
    const t = await mirrored(context, 'select');
    const extension = `create extension tsm_system_rows; create table rules (id serial primary key, v text);
      alter extension tsm_system_rows add table rules; alter extension tsm_system_rows add sequence rules_id_seq;
      update pg_extension set extconfig = array['rules'::regclass, 'rules_id_seq'::regclass], extcondition = '{WHERE id > 0,""}'
      where extname = 'tsm_system_rows'`;
    await t.subscriber(extension, "insert into rules values (0, 'shipped with the new version')");
    await t.sourceRoot(extension, "insert into rules values (0, 'shipped'), (default, 'early')");
    const job = await pauseWith(t, (moment) => moment === 'close' && t.sourceRoot("insert into rules (v) values ('late')"));
    expect(job.state).toBe('succeeded');
    expect(await outcomeOf(t.sourceRoot('delete from rules'))).toBe('25006');
    expect(await t.subscriber("insert into rules (v) values ('new')", 'select v from rules order by id')).toEqual(
      ['shipped with the new version', 'early', 'late', 'new'].map((v) => ({ v })),
    );
  });

  test("does not overwrite the subscriber's own rows, lose a slot or trust a role that passes the fence unasked", async (context) => {
    const t = await mirrored(context, CACHES);
    await t.subscriber('insert into still values (2)', "select lo_from_bytea(0, 'mine')");
    await t.sourceRoot(
      `select pg_create_logical_replication_slot('${t.name}_other', 'pgoutput')`,
      `alter role ${t.owner} in database ${t.from.database} set session_replication_role = replica`,
    );
    const ignore = (await obstacles(t)).map(({ remedy }) => remedy.split(' ').at(-1));
    expect(ignore.toSorted()).toEqual([
      'data-differs:large-objects',
      'data-differs:public.still',
      `left-behind:role:${t.owner}`,
      `left-behind:slot:${t.name}_other`,
    ]);
    expect(await obstacles(t, { ignore: ignore.slice(1) })).toHaveLength(1);
    await t.sourceRoot(`select pg_drop_replication_slot('${t.name}_other')`);
  });

  test('is not held up by an event trigger that logs DDL, which works on the new primary', async (context) => {
    const t = await mirrored(context, 'create table ddl_log (id serial primary key, tag text)');
    await t.sourceRoot(
      `create function audit() returns event_trigger language plpgsql security definer
        as 'begin insert into public.ddl_log (tag) values (tg_tag); end'`,
      'create event trigger audit on ddl_command_end execute function audit()',
    );
    await isReady(t, { wholeDatabase: true });
    expect(await cutOver(t, { wholeDatabase: true })).toMatchObject({ state: 'succeeded', cutover: { findings: [] } });
    await t.target('create table u (id int primary key)');
    expect(await t.subscriber("select from ddl_log where tag = 'CREATE TABLE'")).not.toEqual([]);
    await t.ticksUntil('the old primary to have the same log', () => t.rowsAreEqual());
  });

  test.for([
    ['a schema', (t) => t.source('create schema late')],
    ['a table', (t) => t.source('create table late as select 1 as id')],
  ])('gives up if %s is made just before it is decided', async ([, make], context) => {
    const t = await mirrored(context, 'select');
    const job = await pauseWith(t, (moment) => moment === 'decide' && make(t));
    expect(job).toMatchObject({ state: 'failed', error: expect.stringContaining('was made') });
    await t.source(WRITE);
  });

  test('gives up for a table that an open transaction is making, but not for a temporary one', async (context) => {
    const t = await mirrored(context, 'select');
    const session = await t.from.server.connect(t.from.database, t.owner);
    context.onTestFinished(() => session.end());
    const making = (table) => pauseWith(t, (moment) => moment === 'decide' && session.query(`begin; create ${table} (id int)`));
    expect(await making('table late')).toMatchObject({ state: 'failed', error: expect.stringContaining('making a table') });
    await session.query('rollback');
    expect(await making('temporary table late')).toMatchObject({ state: 'succeeded' });
  });
});

test('the fence does not ask for the lock of a table that a transaction holds', async (context) => {
  const t = await movable(await shared.scenario(context));
  const { jobId } = await t.ok('POST', '/cutover', {});
  await whileHolding(t.from, WRITE, async () => {
    const job = await t.ticksUntil('the fence to be held up', async () => {
      const found = await t.ok('GET', `/jobs/${jobId}`);
      return found.waitingFor?.includes('still open holds a lock on') && found;
    });
    expect(job.cutover.queuedMs).toBeLessThan(100);
  });
  expect(await reaches(t, jobId, 'done')).toMatchObject({ state: 'succeeded' });
});

test('a replica identity waits for a reader without making others queue', async (context) => {
  const t = await shared.scenario(context);
  await t.both('create table log (v text)');
  await whileHolding(t.from, 'table log', async () => {
    await t.request({ schemas: ['public'], setReplicaIdentity: true });
    await t.ticksUntil('the identity to be held up', ({ findings }) =>
      findings.some(({ message }) => message.includes('still open holds a lock on public.log')),
    );
  });
  await t.converges();
});
