import { describe, expect, test } from 'vitest';
import { runOperation } from '../../../src/postgres/operations.ts';
import { withSession } from '../../../src/postgres/session.ts';
import { useScenarios } from '../../support/scenario.ts';
import { movable, obstacles } from '../cutover/support.ts';
import { messagesOf, mirrored, shareRoles, WHOLE } from '../mirror/support.ts';
import { refuse } from '../rds/imitate.ts';

// CI runs this file on one version, and from an old one to a new one.
const shared = useScenarios();

const PLAIN = 'create table t (id int primary key, v text)';

describe.concurrent('what a release adds or prints differently', () => {
  test("the server's stamps on columns are neither compared nor copied", async (context) => {
    const t = await shared.scenario(context);
    await shareRoles(t);
    await t.source(PLAIN, 'alter table t alter v set (n_distinct = 5)');
    await t.sourceRoot(`update pg_attribute set attoptions = attoptions || '{pg_attver=7}'
      where attrelid = 't'::regclass and attnum > 0 and coalesce(attoptions::text, '') !~ 'pg_attver'`);
    await t.link(WHOLE);
    await t.ticksUntil('an empty plan', async () => (await t.plan()).actions.length === 0);
    const options = "select unnest(attoptions) as option from pg_attribute where attrelid = 't'::regclass and attnum > 0";
    const theirs = (await t.source(options)).map(({ option }) => option);
    const ours = (await t.subscriber(options)).map(({ option }) => option);
    expect(ours.filter((option) => theirs.includes(option))).toEqual(['n_distinct=5']);
  });

  test('a function, an operator and a cast of json are the same objects on both sides', async (context) => {
    const t = await movable(
      await shared.scenario(context),
      `${PLAIN}; create type wrapped as (j json);
      create function f(json, json[], varchar, timestamptz, "char") returns int language sql as 'select 1';
      comment on function f is 'said'; revoke execute on function f from public;
      create function same(json, json) returns bool language sql as 'select true';
      create operator === (function = same, leftarg = json, rightarg = json);
      create function wrap(json) returns wrapped language sql as 'select $1'; create cast (json as wrapped) with function wrap`,
    );
    const { findings } = await t.ok('POST', '/cutover?dryRun=true', {});
    expect(findings.filter(({ message }) => /json/.test(message))).toEqual([]);
    await t.target('drop operator === (json, json)');
    expect(await obstacles(t)).toMatchObject([{ message: expect.stringContaining('operator public.===') }]);
  });

  test('NOT NULL NOT VALID keeps its old NULLs, and is validated when the source does that', async (context) => {
    context.skip(shared.servers.source.major < 18, 'needs a source on 18');
    const t = await shared.scenario(context);
    await shareRoles(t);
    await t.source(
      `${PLAIN} partition by range (id); create table t1 partition of t default; insert into t values (1, null)`,
      'create table u (id int primary key, v text); insert into u values (1, null)',
      'alter table t add constraint known not null v not valid; alter table u add constraint given not null v not valid',
    );
    await t.link(WHOLE);
    if (shared.servers.subscriber.major < 18) {
      expect(await messagesOf(t, 'not-mirrored')).toContainEqual(expect.stringContaining('NOT VALID'));
      return;
    }
    expect(await mirrored(t)).toEqual([]);
    await t.source("update t set v = 'a'; alter table t validate constraint known", "update u set v = 'a'");
    await t.source('alter table u validate constraint given');
    expect(await mirrored(t)).toEqual([]);
    await t.source(
      'alter table u drop constraint given; update u set v = null; alter table u add constraint given not null v not valid',
    );
    expect(await mirrored(t)).toEqual([]);
  });
});

describe.concurrent('an SQL error', () => {
  test('is told as one, and not as a login that failed', async (context) => {
    const t = await shared.scenario(context);
    await t.both(PLAIN);
    await refuse(t.subscriber, 'getdatabaseencoding()', 'name', '42703');
    const { status, body } = await t.request();
    expect(status).toBe(422);
    expect(body.findings).toMatchObject([{ code: 'query-failed', message: expect.stringContaining('not supported here') }]);
    expect(JSON.stringify(body)).not.toMatch(/password|pg_hba/);
  });

  test('stays one on a link that runs', async (context) => {
    const t = await shared.scenario(context);
    await t.both(PLAIN);
    await t.link();
    await refuse(t.sourceRoot, 'getdatabaseencoding()', 'name', '28000');
    expect((await t.health()).findings.map(({ code }) => code)).toEqual(['query-failed']);
  });
});

test('a major version that is newer than any tested is named, and its link is healthy', async (context) => {
  const t = await shared.scenario(context);
  await t.both(PLAIN);
  const { services } = shared.world;
  const open = (access) => {
    const databases = services.engines.native.open(access);
    return { ...databases, observeSource: async (scope) => ({ ...(await databases.observeSource(scope)), version: 990000 }) };
  };
  const through = { ...services, engines: { native: { ...services.engines.native, open } } };
  const warning = { code: 'caution', message: expect.stringContaining('PostgreSQL 99 is newer than') };
  const { body } = await shared.world.call('POST', '/replications?dryRun=true', await t.spec(), through);
  expect(body.findings).toContainEqual(expect.objectContaining({ ...warning, severity: 'warning' }));
  await t.link();
  const { body: health } = await shared.world.call('GET', `/replications/${t.name}/health`, undefined, through);
  expect(health).toMatchObject({ status: 'healthy', findings: [warning] });
});

test("an extension's script cannot change the settings of our session", async (context) => {
  const t = await shared.scenario(context);
  // An event trigger runs within CREATE EXTENSION, as a script does, and needs no file on the server.
  await t.subscriber(
    `create function public.meddle() returns event_trigger language plpgsql as $$ begin
      set search_path = public; set datestyle = german; set session_replication_role = replica; end $$`,
    "create event trigger meddle on ddl_command_end when tag in ('CREATE EXTENSION') execute function public.meddle()",
  );
  await withSession(t.to.server.endpoint(t.to.database), {}, async (session) => {
    const settings = async () => (await session.query('select name, setting from pg_catalog.pg_settings')).rows;
    const before = await settings();
    const statements = [
      'create extension citext schema public',
      "create table public.seen as select current_setting('search_path') as path",
    ];
    await runOperation(session, { role: 'subscriber', statements });
    expect(await settings()).toEqual(before);
    expect((await session.query('table public.seen')).rows).toEqual([{ path: 'pg_catalog, pg_temp' }]);
  });
});

// Its open transactions would hold up any other test's slot.
test('a table that is rewritten between the snapshot of its first copy and the COPY does not stay empty', async (context) => {
  const t = await shared.scenario(context);
  await t.both(PLAIN);
  await t.link({ schemas: ['public'], healPolicy: 'follow' });
  await t.both('create table u (id int primary key)');
  await t.source('insert into u values (1)');
  const begin = async (statement) => {
    const client = await t.from.server.connect(t.from.database);
    context.onTestFinished(() => client.end());
    await client.query(`begin; ${statement}`);
    return client;
  };
  const copyWaitsFor = (client) =>
    t.ticksUntil('the copy to wait', async () => {
      const waiting = `select from pg_stat_activity where backend_type = 'walsender' and ${client.processID} = any(pg_blocking_pids(pid))`;
      return (await t.sourceRoot(waiting)).length > 0;
    });
  // A new slot waits for the open transactions twice, and its snapshot misses those that begin after that.
  const first = await begin('select pg_current_xact_id()');
  await copyWaitsFor(first);
  const second = await begin('select pg_current_xact_id()');
  await first.query('commit');
  await copyWaitsFor(second);
  const rewrite = await begin('alter table u add w float default random(); alter table u drop w');
  await second.query('commit');
  await copyWaitsFor(rewrite);
  await rewrite.query('commit');
  await t.converges();
  const { jobs } = await t.ok('GET', '/jobs');
  expect(jobs.flatMap(({ tables }) => tables)).toContainEqual(expect.objectContaining({ table: 'public.u', missing: 1 }));
});
