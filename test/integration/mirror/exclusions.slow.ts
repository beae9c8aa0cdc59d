import { describe, expect, test } from 'vitest';
import { useScenarios } from '../../support/scenario.ts';
import { PASSWORD } from '../../support/servers.ts';
import { until } from '../../support/until.ts';
import { columnsOf, eventsOf, firstValue, needs, refusal, TABLE } from '../probes.ts';
import { messagesOf } from './support.ts';

const shared = useScenarios();
const FOLLOWING = { schemas: ['public'], createTables: true, healPolicy: 'follow' };
const SECRET = 'must-not-leave';
const PEOPLE = `create table t (id int primary key, v text, email text); insert into t values (1, 'a', '${SECRET}')`;
const tablesOn = (t) =>
  firstValue(t.subscriber("select array(select tablename::text from pg_tables where schemaname = 'public' order by 1)"));

async function scenarioWithLists(context) {
  needs(context, shared.servers, 15);
  return shared.scenario(context);
}

describe.concurrent('exclude', () => {
  test('leaves out a table now and later, and lets in one that is renamed out of the pattern', async (context) => {
    const t = await shared.scenario(context);
    await t.source(TABLE, 'create table audit_old (note text)');
    await t.link({ ...FOLLOWING, exclude: ['public.audit_*'] }, ['table t']);
    await t.source('create table audit_new (id int primary key); insert into audit_new values (1)');
    await t.source('create table u (id int primary key)');
    await t.converges(['table t', 'table u']);
    expect(await tablesOn(t)).toEqual(['t', 'u']);
    expect(await messagesOf(t, 'left-out')).toEqual([]);
    // It has no key, so the source would refuse this if it were published.
    await t.source('delete from audit_old');

    await t.source('alter table audit_new rename to log');
    await t.converges(['table t', 'table log']);
  });

  test('cannot take one partition out of a table', async (context) => {
    const t = await shared.scenario(context);
    await t.source('create table p (id int primary key) partition by range (id); create table p_old partition of p default');
    expect(await refusal(t, { ...FOLLOWING, exclude: ['public.*_old'] })).toMatchObject([{ code: 'not-excluded' }]);
  });
});

describe.concurrent('an excluded column', () => {
  test('stays on the source through a rename, a later table and column, a conflict, a verify and a repair', async (context) => {
    const t = await scenarioWithLists(context);
    await t.source(PEOPLE, 'create table u (id int primary key)');
    await t.link({ ...FOLLOWING, excludeColumns: ['*.*.email'] }, ['select id, v from t']);
    // A second slot keeps all that the publication would have sent.
    await t.sourceRoot(`select pg_create_logical_replication_slot('${t.name}_witness', 'pgoutput')`);
    await t.source(
      `alter table t rename email to contact; insert into t values (2, 'b', '${SECRET}')`,
      `alter table u add email text, add n int; insert into u values (1, '${SECRET}', 5)`,
      `create table later (id int primary key, email text); insert into later values (1, '${SECRET}')`,
    );
    const sent = ['select id, v from t', 'select id, n from u', 'select id from later'];
    const witness = `select string_agg(encode(data, 'escape'), '') from pg_logical_slot_get_binary_changes('${t.name}_witness',
      null, null, 'proto_version', '1', 'publication_names', '${t.name}')`;
    const stream = await firstValue(t.sourceRoot(witness));
    await t.sourceRoot(`select pg_drop_replication_slot('${t.name}_witness')`);
    await t.converges(sent);

    await t.subscriber("insert into t values (3, 'mine'); delete from t where id = 1");
    await t.source(`insert into t values (3, 'c', '${SECRET}')`);
    const conflict = await t.finds('row-conflict');
    const plan = await t.plan();
    await t.approveNeeded();
    const jobs = [await t.job('verify'), await t.job('repair')];
    await t.converges(sent);

    expect(await Promise.all(['t', 'u', 'later'].map((table) => columnsOf(t, table)))).toEqual([
      ['id', 'v'],
      ['id', 'n'],
      ['id'],
    ]);
    expect(stream).toContain('public');
    expect(JSON.stringify([stream, conflict, plan, jobs, await eventsOf(t), shared.world.log])).not.toContain(SECRET);
  });

  test('is no longer sent once the spec excludes it, and arrives whole once it no longer does', async (context) => {
    const t = await scenarioWithLists(context);
    await t.source(PEOPLE);
    await t.link(FOLLOWING);
    await t.ok('PATCH', '', { excludeColumns: ['public.t.email'] });
    await t.converges(['select id, v from t']);
    await t.source("insert into t values (2, 'b', 'later')");
    await t.converges(['select id, v from t']);
    expect(await t.subscriber('select email from t where id = 2')).toEqual([{ email: null }]);

    await t.ok('PATCH', '', { excludeColumns: null });
    await t.recovers();
    expect(await t.subscriber('select email from t where id = 2')).toEqual([{ email: 'later' }]);
  });

  test.for([
    ['is in the key', 'create table t (email text primary key, v text)', /email of public.t is excluded.*replica identity/],
    ['is under REPLICA IDENTITY FULL', `${PEOPLE}; alter table t replica identity full`, /excludeColumns.*FULL/],
  ])('that %s is refused', async ([, schema, reason], context) => {
    const t = await scenarioWithLists(context);
    await t.source(schema);
    expect(await refusal(t, { ...FOLLOWING, excludeColumns: ['public.t.email'] })).toMatchObject([
      { message: expect.stringMatching(reason) },
    ]);
  });

  test('is refused where a publication that is not ours would send it', async (context) => {
    const t = await scenarioWithLists(context);
    await t.source(PEOPLE, `create publication ${t.name} for table t`);
    const findings = await refusal(t, { createTables: true, excludeColumns: ['public.t.email'] });
    expect(findings).toContainEqual(
      expect.objectContaining({ code: 'not-excluded', remedy: expect.stringContaining('("id", "v")') }),
    );
  });
});

test.concurrent('a new table or column that a list of names leaves out is named, and the link stays healthy', async (context) => {
  const t = await scenarioWithLists(context);
  await t.source(PEOPLE, 'create table older (id int primary key)');
  await t.link({ createTables: true, tables: [{ table: 'public.t', columns: ['id', 'v'] }] }, ['select id, v from t']);
  expect(await messagesOf(t, 'left-out')).toEqual([]);
  await t.source('alter table t add phone text; create table newer (id int primary key)');
  await t.converges(['select id, v from t']);
  expect(await messagesOf(t, 'left-out')).toEqual([
    expect.stringMatching(/^public.newer is new/),
    expect.stringMatching(/^phone of public.t is new/),
  ]);
});

describe.concurrent('a subscription to several publications', () => {
  async function subscribed(context, options = '') {
    const t = await shared.scenario(context);
    await t.both(TABLE, 'create table u (id int primary key)');
    await t.source(`create publication ${t.name} for table t`, `create publication second for table u ${options}`);
    const { server, database } = t.from;
    const connection = `host=${server.hostFromPeers} port=${server.port} dbname=${database} user=${t.replicator} password=${PASSWORD}`;
    await t.subscriber(`create subscription ${t.name} connection '${connection}' publication ${t.name}, second`);
    await until(
      'the first copy',
      async () => (await t.subscriber("select from pg_subscription_rel where srsubstate <> 'r'")).length === 0,
    );
    return t;
  }

  test("is adopted, and each one's tables are healed and verified", async (context) => {
    const t = await subscribed(context);
    await t.link({ adopt: true, otherPublications: ['second'] });
    await t.source('alter table u add n int; insert into u values (1, 2)');
    await t.converges();
    await t.subscriber('delete from u');
    expect((await t.job('verify')).tables).toMatchObject([
      { table: 'public.t', missing: 0 },
      { table: 'public.u', missing: 1 },
    ]);
  });

  test('is refused if they publish different kinds of change', async (context) => {
    const t = await subscribed(context, "with (publish = 'insert')");
    expect(await refusal(t, { adopt: true, otherPublications: ['second'] })).toMatchObject([{ code: 'unsupported' }]);
  });
});
