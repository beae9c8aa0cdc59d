import { describe, expect, it } from 'vitest';
import { STORED_PASSWORD } from '../support/servers.ts';
import { critical, outcomeOf, twoClusters } from './support/clusters.ts';

const SHOP = `create table t (id int primary key, v text); insert into t values (1, 'a');
  create table child (id int primary key, t int references t on delete cascade); insert into child values (1, 1);
  create unlogged table cache (k int references t on delete cascade); insert into cache values (1);
  create function shout() returns trigger language plpgsql as 'begin new.v := upper(new.v); return new; end';
  create trigger shout before insert on t for each row execute procedure shout();
  create table secrets (id int primary key); insert into secrets values (1), (2);
  alter table secrets enable row level security, force row level security; create policy odd on secrets using (id % 2 = 1)`;

/** Each server has an administrator as a provider gives one, and the old one has the application's database. */
async function managed() {
  const clusters = await twoClusters({ login: 'admin', database: 'shop' });
  const { old, fresh } = clusters;
  for (const server of [old, fresh])
    await server.run('postgres', 'postgres', [
      `create role admin login replication createrole createdb bypassrls password '${STORED_PASSWORD}'`,
    ]);
  await fresh.run('postgres', 'postgres', ['grant pg_create_subscription to admin']);
  await old.run('postgres', 'postgres', [
    `create role app login password '${STORED_PASSWORD}' role admin`,
    'create database shop owner app',
  ]);
  return clusters;
}

const WITHOUT_PASSWORD = ['--ignore', 'grants-differ:password:app'];

describe.skipIf(process.env.REPLORCH_TEST_DOCKER === 'true')('a move without a superuser', () => {
  it('brings foreign keys, triggers, row security and unlogged tables, and each table to its owner', async () => {
    const { old, fresh, move } = await managed();
    await old.run('shop', 'app', [SHOP]);
    await old.run('shop', 'postgres', [
      'create role archivist role admin; create schema archive authorization app; grant usage on schema archive to archivist',
      'create table archive.boxes (id int primary key); alter table archive.boxes owner to archivist',
    ]);
    const moved = await move(...WITHOUT_PASSWORD);
    expect(moved.code, moved.text).toBe(0);

    const asApp = (sql) => fresh.run('shop', 'postgres', ['set role app', sql]);
    expect(await asApp("insert into t values (2, 'b') returning v, (table secrets) as seen, (table cache) as cached")).toEqual([
      { v: 'B', seen: 1, cached: 1 },
    ]);
    expect(await fresh.run('shop', 'postgres', ['select count(*)::int from secrets'])).toEqual([{ count: 2 }]);
    await asApp('delete from t where id = 1');
    expect(await asApp('select id from child union all table cache')).toEqual([]);
    const asArchivist = (sql) => outcomeOf(fresh.run('shop', 'postgres', ['set role archivist', sql]));
    expect([await asArchivist('drop table archive.boxes'), await asArchivist('create table archive.more ()')]).toEqual([
      'ok',
      '42501',
    ]);
  });

  it('names each missing right once, with its GRANT, before the copy', async () => {
    const { old, fresh, findings } = await managed();
    await old.run('shop', 'app', [SHOP]);
    await old.run('shop', 'postgres', [
      'create role other; create schema theirs authorization other; set role other',
      "create table theirs.a (id int primary key); create table theirs.b (id int primary key); select lo_from_bytea(0, 'x')",
    ]);
    await fresh.run('postgres', 'postgres', [`create role app login password '${STORED_PASSWORD}'`]);
    const remedies = critical(await findings()).map(({ remedy }) => remedy);
    expect(remedies).toEqual([
      'Leave them behind with `--exclude \'theirs.*\'`, or run on the source: GRANT "other" TO "admin";',
      expect.stringContaining('--ignore left-behind:large-objects'),
      'Run on the target: GRANT "app" TO "admin";',
    ]);
    await old.run('postgres', 'postgres', ['grant other to admin']);
    await fresh.run('postgres', 'postgres', ['grant app to admin']);
    expect(critical(await findings())).toEqual([]);
  });

  it("leaves a provider's own schemas, roles and extensions, and says so once", async () => {
    const { old, fresh, move } = await managed();
    await old.run('shop', 'app', ["create table t (id int primary key, v text); insert into t values (1, 'a')"]);
    await old.run('shop', 'postgres', [
      'create role supabase_admin superuser; create role supabase_auth_admin; create role anon; create role authenticator login in role anon',
      'grant select on t to anon, supabase_auth_admin; create schema auth authorization supabase_auth_admin',
      "set role supabase_auth_admin; create table auth.users (id int primary key); create function auth.uid() returns int language sql as 'select 1'",
      "set role supabase_admin; create function watch() returns event_trigger language plpgsql as 'begin end'",
      'create event trigger watch on sql_drop execute procedure watch(); alter default privileges grant select on tables to anon',
      "create extension tcn; update pg_extension set extname = 'pg_graphql' where extname = 'tcn'",
    ]);
    const moved = await move(...WITHOUT_PASSWORD);
    expect(moved.code, moved.text).toBe(0);
    expect(moved.text.replace(/\s+/g, ' ').match(/Supabase's own are left behind: .*?\./g)).toEqual([
      "Supabase's own are left behind: the schemas auth; the extensions pg_graphql; the roles authenticator, supabase_admin, supabase_auth_admin.",
    ]);
    const found = "select v, to_regnamespace('auth') as auth, to_regrole('supabase_admin') as role from t";
    expect(await fresh.run('shop', 'postgres', ['set role anon', found])).toEqual([{ v: 'a', auth: null, role: null }]);
  });
});
