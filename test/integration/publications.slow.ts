import { describe, expect, test } from 'vitest';
import { useScenarios } from '../support/scenario.ts';
import {
  appliedActions,
  codesOf,
  columnsOf,
  firstValue,
  linked,
  needs,
  proposes,
  refusal,
  replicationObjects,
  subscribeByHand,
  TABLE,
  tickSeveralTimes,
} from './probes.ts';

const shared = useScenarios();
const OTHER = 'create table u (id int primary key)';
const idsIn = (t, table) => firstValue(t.subscriber(`select array(select id from ${table} order by id)`));
const published = (t) => firstValue(t.sourceRoot('select array(select tablename::text from pg_publication_tables order by 1)'));

describe.concurrent('a publication that exists', () => {
  test('is used with no administrator, and is never dropped', async (context) => {
    const t = await shared.scenario(context);
    await t.both(TABLE);
    await t.source("insert into t values (1, 'a')", `create publication ${t.name} for table t`);
    await t.link({ sourceAdminCredentialId: undefined });
    expect(await t.ok('DELETE', '')).toMatchObject({ leftovers: [] });
    expect(await replicationObjects(t)).toEqual([`publication ${t.name}`]);
  });

  test('is refused unless it covers the spec', async (context) => {
    const t = await shared.scenario(context);
    await t.both(TABLE, OTHER);
    const isModern = t.from.server.major >= 15 && t.to.server.major >= 15;
    const filtered = { tables: [{ table: 'public.t', where: 'id > 5' }] };
    const cases = [
      ['for table u', {}, 'does not have public.t'],
      ["for table t with (publish = 'insert, update')", {}, 'leaves out delete, truncate'],
      ['for table t (id)', {}, 'other columns'],
      ['for table t where (id > 5)', {}, 'another row filter'],
      ['for table t where (id > 6)', filtered, 'id > 6'],
    ];
    for (const [definition, fields, fault] of isModern ? cases : cases.slice(0, 2)) {
      await t.source(`drop publication if exists ${t.name}`, `create publication ${t.name} ${definition}`);
      expect(await refusal(t, fields)).toMatchObject([{ code: 'name-taken', message: expect.stringContaining(fault) }]);
    }
  });

  test('outlives the link that made it while a later link reads it', async (context) => {
    const first = await linked(await shared.scenario(context));
    const second = await shared.scenario(context, { from: first.from });
    await first.source(`grant select on t to ${second.replicator}`);
    await second.subscriber(TABLE);
    await second.link({ publicationName: first.name });
    await first.ok('DELETE', '');
    await first.source("insert into t values (2, 'b')");
    await second.converges();
  });
});

describe.concurrent('an adopted link', () => {
  test('FOR ALL TABLES gets a new table and its rows', async (context) => {
    const t = await shared.scenario(context);
    await t.both(TABLE);
    await t.sourceRoot(`create publication ${t.name} for all tables`);
    await subscribeByHand(t);
    await t.link({ adopt: true, healPolicy: 'follow' });
    await t.source(OTHER, 'insert into u values (1), (2)', "insert into t values (1, 'a')");
    await t.converges();
    await t.source('create table keyless (id int)');
    expect((await t.finds('no-replica-identity')).message).toContain('fail on the source');
  });

  test('that publishes partitions one by one gets a new partition and a new column', async (context) => {
    const t = await shared.scenario(context);
    await t.both(`${TABLE} partition by range (id)`, 'create table t1 partition of t for values from (0) to (10)');
    await t.source("insert into t values (1, 'a')", `create publication ${t.name} for table t`);
    await subscribeByHand(t);
    await t.link({ adopt: true, healPolicy: 'follow' });
    await t.source('create table t2 partition of t for values from (10) to (20)', "insert into t values (11, 'b')");
    await t.converges();
    await t.source('alter table t add c int default 7', "insert into t values (2, 'c', 2), (12, 'd', 12)");
    await t.converges();
  });

  test('that has been discarding a table is not healthy until its rows have arrived', async (context) => {
    const t = await shared.scenario(context);
    await t.both(TABLE, OTHER);
    await t.source(`create publication ${t.name} for table t`);
    await subscribeByHand(t);
    await t.source(`alter publication ${t.name} add table u`, 'insert into u values (1)');
    expect((await t.request({ adopt: true })).status).toBe(201);
    expect(await t.finds('table-not-subscribed')).toMatchObject({ table: 'public.u', severity: 'critical' });
    await t.approve();
    await t.converges();
  });

  test('must exist', async (context) => {
    const t = await shared.scenario(context);
    expect(codesOf({ findings: await refusal(t, { adopt: true }) })).toEqual(['subscription-lost']);
  });
});

describe.concurrent('PATCH, with autoHeal off,', () => {
  test('adds a table, removes it with its rows kept, and brings it back up to date', async (context) => {
    const t = await linked(await shared.scenario(context), { autoHeal: false });
    await t.both(OTHER);
    await t.source('insert into u values (1), (2)');
    await t.ok('PATCH', '', { tables: ['public.t', 'public.u'] });
    await t.converges();

    await t.ok('PATCH', '', { tables: ['public.t'] });
    await t.source('delete from u where id = 1', 'insert into u values (3)', "insert into t values (2, 'b')");
    await t.converges(['select * from t']);
    expect(await published(t)).toEqual(['t']);
    expect(await idsIn(t, 'u')).toEqual([1, 2]);

    // Row 1 cannot be told from one that was written there meanwhile, so deleting it takes an approval.
    await t.ok('PATCH', '', { tables: ['public.t', 'public.u'] });
    await t.ticksUntil('the missing row', async () => (await idsIn(t, 'u')).includes(3));
    expect(await idsIn(t, 'u')).toEqual([1, 2, 3]);
    expect((await t.recovers()).flat()).toMatchObject([{ kind: 'repair-table', table: 'public.u' }]);
  });

  test('refuses a table that fails preflight, and changes nothing', async (context) => {
    const t = await linked(await shared.scenario(context), { autoHeal: false });
    await t.both('create table keyless (id int)', OTHER, 'insert into u values (1)');
    const { status, body } = await t.call('PATCH', '', {
      tables: ['public.t', 'public.keyless', 'public.u', 'public.nowhere'],
      autoHeal: true,
    });
    expect(status).toBe(422);
    expect(codesOf(body).toSorted()).toEqual(['no-replica-identity', 'table-missing-on-source', 'target-not-empty']);
    await tickSeveralTimes(t);
    expect(await t.ok('GET', '')).toMatchObject({ tables: ['public.t'], autoHeal: false, status: 'healthy' });
    expect(await published(t)).toEqual(['t']);
  });

  test('of a row filter leaves the link suspect until the rows match the new one', async (context) => {
    needs(context, shared.servers, 15);
    const t = await shared.scenario(context);
    const compare = (where) => [[`select * from t where ${where}`, 'select * from t']];
    await t.both(TABLE);
    await t.source("insert into t select n, 'a' from generate_series(1, 9) n");
    await t.link({ autoHeal: false, tables: [{ table: 'public.t', where: 'id < 6' }] }, compare('id < 6'));
    await t.ok('PATCH', '', { tables: [{ table: 'public.t', where: 'id > 3' }] });
    await t.finds('data-suspect');
    expect(await idsIn(t, 't')).toEqual([1, 2, 3, 4, 5]);
    await t.approve();
    await t.converges(compare('id > 3'));
  });

  test('of a column list never sends what the list leaves out, and fills in what it gains', async (context) => {
    needs(context, shared.servers, 15);
    const t = await shared.scenario(context);
    const listing = (...columns) => ({ tables: [{ table: 'public.t', columns }] });
    await t.subscriber('create table t (id int primary key)');
    await t.source('create table t (id int primary key, v text, private text)', "insert into t values (1, 'a', 'x')");
    await t.link({ autoHeal: false, ...listing('id') }, ['select id from t']);
    expect(await t.call('PATCH', '', listing('id', 'v'))).toMatchObject({
      status: 422,
      body: { findings: [{ column: 'v' }, { code: 'caution' }] },
    });

    await t.subscriber('alter table t add v text');
    await t.ok('PATCH', '', listing('id', 'v'));
    await t.finds('data-suspect');
    await t.ok('POST', '/heal');
    await t.converges(['select id, v from t']);
    expect(await columnsOf(t)).toEqual(['id', 'v']);
  });
});

describe.concurrent('schemas', () => {
  test("leave out a migration tool's history unless it is named", async (context) => {
    const t = await shared.scenario(context);
    await t.source(
      TABLE,
      'create table schema_migrations (version text primary key)',
      'create table migrations (id int primary key, species text)',
    );
    await t.link({ schemas: ['public'], createTables: true, healPolicy: 'follow' }, ['select * from t']);
    await t.source('create table "_prisma_migrations" (id text primary key)');
    await tickSeveralTimes(t);
    expect(await published(t)).toEqual(['migrations', 't']);
    await t.ok('PATCH', '', { tables: ['public.schema_migrations'] });
    await t.converges(['select * from schema_migrations']);
    expect(await published(t)).toEqual(['migrations', 'schema_migrations', 't']);
  });

  test('hold back a new table that the source role cannot read, and the others go on', async (context) => {
    const t = await linked(await shared.scenario(context), { schemas: ['public'], healPolicy: 'follow' });
    await t.source(`${OTHER}; revoke select on u from ${t.replicator}; insert into u values (1)`);
    expect(await t.finds('missing-privilege')).toMatchObject({ table: 'public.u' });
    await t.source("insert into t values (2, 'b')");
    await t.ticksUntil('the other table to go on', () => t.rowsAreEqual(['select * from t']));
    expect(await published(t)).toEqual(['t']);
    await t.source(`grant select on u to ${t.replicator}`);
    await t.converges();
  });

  test('under the additive policy, only propose a new table', async (context) => {
    const t = await linked(await shared.scenario(context), { schemas: ['public'] });
    await t.source(OTHER, 'insert into u values (1)');
    expect(await proposes(t, 'create-table')).toMatchObject({ level: 'follow', table: 'public.u' });
    await tickSeveralTimes(t);
    expect((await appliedActions(t)).map(({ kind }) => kind)).not.toContain('create-table');
    await t.approve();
    await t.converges();
  });
});
