import { describe, expect, test } from 'vitest';
import { useScenarios } from '../../support/scenario.ts';
import { PASSWORD, startPair, VERSIONS } from '../../support/servers.ts';
import { until } from '../../support/until.ts';
import { cutOver, movable, WRITE } from '../cutover/support.ts';

const PLAIN = 'create table t (id int primary key, v text)';

describe.runIf(VERSIONS.source >= 19 && VERSIONS.subscriber >= 19)('PostgreSQL 19, with wal_level = replica', () => {
  const shared = useScenarios(() => startPair({ wal_level: 'replica' }));

  const conninfo = (t) =>
    `connection 'host=127.0.0.1 port=${t.from.server.port} dbname=${t.from.database} user=${t.replicator} password=${PASSWORD}'`;

  async function adopt(t, compare, publications, connection = conninfo(t)) {
    await t.sourceRoot(...Object.entries(publications).map(([name, what]) => `create publication ${name} ${what}`));
    await t.subscriber(`create subscription ${t.name} ${connection} publication ${Object.keys(publications)}`);
    await until(
      'the first copy',
      async () => (await t.subscriber("select from pg_subscription_rel where srsubstate <> 'r'")).length === 0,
    );
    await t.link({ adopt: true, subscriptionName: t.name, healPolicy: 'follow' }, compare);
  }

  test('cuts over, and back', async (context) => {
    const t = await movable(await shared.scenario(context));
    expect((await cutOver(t)).state).toBe('succeeded');
    await t.target(WRITE);
    await t.ticksUntil('the row to go back', () => t.rowsAreEqual());
    expect((await cutOver(t)).state).toBe('succeeded');
    await t.source(WRITE);
    await t.converges();
  });

  test.for([
    ['with the tables', { everything: 'for all tables, all sequences' }],
    ['by themselves', { tables: 'for table t with (publish_via_partition_root)', sequences: 'for all sequences' }],
  ])('sequences that are published %s are taken for no tables', async ([, publications], context) => {
    const t = await shared.scenario(context);
    await t.both('create table t (id serial primary key, v text)');
    await adopt(t, undefined, publications);
    expect((await t.health()).tables).toMatchObject([{ table: 'public.t', state: 'ready' }]);
    await t.source('alter table t add w int default 3', "insert into t (v) values ('a')");
    await t.converges();
  });

  test('a table under EXCEPT is no part of the link, and one that was there for a while is repaired', async (context) => {
    const t = await shared.scenario(context);
    await t.both(PLAIN);
    await t.source('create table secret (id int)', 'insert into secret values (1)');
    await adopt(t, ['table t'], { most: 'for all tables except (table secret)' });
    expect((await t.health()).tables.map(({ table }) => table)).toEqual(['public.t']);
    await t.sourceRoot('alter publication most set all tables except (table secret, t)', "insert into t values (1, 'unsent')");
    await t.tick();
    await t.sourceRoot('alter publication most set all tables except (table secret)');
    await t.recovers(['table t']);
  });

  test('a subscription that connects through a foreign server is healed, and keeps that', async (context) => {
    const t = await shared.scenario(context);
    await t.both(PLAIN);
    await t.subscriber(
      'create extension postgres_fdw',
      `create server origin foreign data wrapper postgres_fdw options (host '127.0.0.1', port '${t.from.server.port}', dbname '${t.from.database}')`,
      `create user mapping for postgres server origin options (user '${t.replicator}', password '${PASSWORD}')`,
    );
    await adopt(t, undefined, { listed: 'for table t' }, 'server origin');
    await t.source('alter table t add w int', "insert into t values (1, 'a', 2)");
    await t.converges();
    expect(await t.subscriber(`select subconninfo from pg_subscription where subname = '${t.name}'`)).toEqual([
      { subconninfo: null },
    ]);
  });

  test('REPACK (CONCURRENTLY) loses no row', async (context) => {
    const t = await shared.scenario(context);
    await t.both(PLAIN);
    await t.source("insert into t values (1, 'a')");
    await t.link();
    await t.sourceRoot('repack (concurrently) t', "update t set v = 'b'");
    await t.converges();
    expect((await t.job('verify')).tables).toMatchObject([{ rows: 1, missing: 0, extra: 0, changed: 0 }]);
  });
});
