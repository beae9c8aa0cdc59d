import { describe, expect, test } from 'vitest';
import { examine } from '../../src/postgres/doctor/examine.ts';
import { drivers } from '../../src/postgres/engines.ts';
import { useScenarios } from '../support/scenario.ts';
import { STORED_PASSWORD, startServer, VERSIONS } from '../support/servers.ts';
import { cutOver, objectsAt, obstacles, outcomeOf } from './cutover/support.ts';

// REPLORCH_TEST_SOURCE picks 10, 11 or 12.
const OLD = VERSIONS.source && VERSIONS.source < 13 ? VERSIONS.source : 10;

const shared = useScenarios(async () => {
  const [source, subscriber] = await Promise.all([
    startServer({ version: OLD, side: 'source' }),
    startServer({ version: VERSIONS.subscriber ?? 18, side: 'subscriber' }),
  ]);
  return { source, subscriber, destroy: () => Promise.all([source.destroy(), subscriber.destroy()]) };
});

const MIRROR = { schemas: ['public'], createTables: true, mirror: 'all', healPolicy: 'follow', setReplicaIdentity: true };

/** No root has a key, since on 10 none can. */
const partition = (name, from) =>
  `create table ${name} partition of log (primary key (id)) for values from (${from}) to (${from + 10})`;

const SCHEMA = `
  create type mood as enum ('calm');
  create type reading as (at int, value float8);
  create table t (id serial primary key, v text collate "C", m mood, f float8, p point default '(0.1,0.7)');
  create table bare (f float8, g float4, fs float8[], r reading);
  create table log (id int not null, v text) partition by range (id);
  ${partition('log0', 0)};
  create function shout() returns trigger language plpgsql as $$ begin new.v := upper(new.v); return new; end $$;
  create trigger shout before insert on t for each row execute procedure shout();
  create aggregate total(int) (sfunc = int4pl, stype = int);
  create materialized view counted as select count(*) from t;
  insert into t (v, f) values ('a', 0.1), ('b', 1 / 3.0);
  insert into bare values (0.1::float8 + 0.2, 0.1, '{0.1,NaN}', (1, 0.1)), ('infinity', null, null, null);
  insert into log values (1, 'a')`;

/** Floats are compared by their bits, since the two versions print them differently. */
const ROWS = [
  'select id, v, m, float8send(f) from t',
  'select float8send(f), float4send(g), array_send(fs) from bare',
  'table log',
];

async function linked(context) {
  const t = await shared.scenario(context);
  await t.subscriber(`create role ${t.owner} login password '${STORED_PASSWORD}'`, `create role ${t.replicator}`);
  t.target = (...sql) => t.to.server.run(t.to.database, t.owner, sql);
  await t.source(SCHEMA);
  const sourceAdminCredentialId = await t.credential('root', t.from, 'postgres');
  await t.link({ ...MIRROR, sourceAdminCredentialId }, ROWS);
  return t;
}

describe(`a server on ${OLD}`, () => {
  test('is followed through partitions, migrations and TRUNCATE, and its rows are proved and repaired', async (context) => {
    const t = await linked(context);
    await t.source(
      `${partition('log1', 10)}; insert into log values (11, 'before it is published')`,
      "update log set v = 'changed' where id = 1",
      'alter table t add c int default 7',
    );
    await t.converges([...ROWS, 'select id, c from t']);
    await t.source('alter table log1 rename to later', "update log set v = 'renamed'", 'drop table log0');
    await t.converges(ROWS);

    await t.source('truncate t restart identity', "insert into t (v) values ('takes the key of an old row')");
    await t.converges(ROWS);
    await t.source('truncate later');
    await t.converges(ROWS);

    expect((await t.job('verify')).tables.map(({ missing, extra, changed }) => missing + extra + changed)).toEqual([0, 0, 0]);
    await t.subscriber('update bare set f = 0.3 where g is not null', "update t set v = 'wrong'");
    await t.job('repair');
    expect(await t.rowsAreEqual(ROWS)).toBe(true);
  });

  test('is cut over, follows the new primary as its subscriber, and takes the writes back', async (context) => {
    const t = await linked(context);
    expect(await obstacles(t)).toEqual([]);
    expect(await cutOver(t)).toMatchObject({ state: 'succeeded' });
    expect(await outcomeOf(t.source("insert into log0 values (2, 'late')"))).toBe('25006');

    await t.target(
      "alter type mood add value 'cross'",
      "insert into t (v, m) values ('new', 'cross')",
      'create trigger again before update on t for each row execute function shout()',
      `${partition('log1', 10)}; insert into log values (12, 'new')`,
      'truncate bare',
      'insert into bare (f) values (0.1)',
    );
    const isEqual = async ({ status }) =>
      status === 'healthy' && (await t.rowsAreEqual(ROWS)) && (await t.plan()).actions.every(({ level }) => level === 'manual');
    await t.ticksUntil('the old primary to have the rows', isEqual);

    expect(await cutOver(t)).toMatchObject({ state: 'succeeded' });
    await t.source("insert into t (v) values ('home')");
    expect(await t.source("update t set v = 'soft' where id = 1 returning v")).toEqual([{ v: 'SOFT' }]);
    await t.converges(ROWS);
    expect(await objectsAt(t.from)).toEqual(['publication', 'slot']);
  });

  test('has preflight say what it cannot do, and is refused by the pglogical engine', async (context) => {
    const t = await shared.scenario(context);
    await t.source(SCHEMA, ...(OLD < 12 ? ['alter table bare set with oids'] : []));
    const { body } = await t.world.call('POST', '/replications?dryRun=true', await t.spec(MIRROR));
    const cautions = body.findings.filter(({ code }) => code === 'caution').map(({ message }) => message);
    const says = (pattern) => cautions.some((message) => pattern.test(message));
    expect([/only the partitions of public.log/, /public.bare have OIDs/, /TRUNCATE is not replicated/].map(says)).toEqual([
      true,
      OLD < 12,
      OLD < 11,
    ]);

    const { trials } = await examine(t.from.server.endpoint(t.from.database), drivers.native, ['source', 'subscriber']);
    expect(new Set(trials.map(({ result }) => result))).toEqual(new Set(['works', 'fallback']));

    const refused = await t.world.call('POST', '/replications', { ...(await t.spec()), engine: 'pglogical' });
    expect(JSON.stringify(refused.body)).toContain(
      `The source runs PostgreSQL ${OLD}, and the pglogical engine needs 13 or later.`,
    );
  });
});
