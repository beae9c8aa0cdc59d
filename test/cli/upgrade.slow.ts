import { spawnSync } from 'node:child_process';
import { chmod, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { runsAsRoot } from '../../src/local/postgres/downloads.ts';
import { freePort, temporaryServerFolder } from '../../src/local/postgres/throwaway-server.ts';
import { PASSWORD } from '../support/servers.ts';
import { until } from '../support/until.ts';
import { startInstallation } from './support/installation.ts';
import { runPage } from './support/pages.ts';
import { launch, run, start } from './support/program.ts';

const PAGE = 'docs/upgrade.md';
const PGBOUNCER = '/usr/sbin/pgbouncer';
const SHOP = [
  "create table orders (id serial primary key, note text); insert into orders (note) values ('first')",
  "create table log (entry text); insert into log values ('keyless'); create table schema_migrations (version text primary key)",
  "insert into schema_migrations values ('1'); create unlogged table cache (k int[], v bytea); insert into cache values ('{1}', 'a'), (null, null)",
  'create materialized view counted as select count(*)::int from orders; create materialized view doubled as select count * 2 as n from counted',
  "insert into orders (note) values ('second'); select lo_from_bytea(4242, convert_to(repeat('x', 1500000), 'UTF8'))",
];
const ORDER = "insert into orders (note) values ('new')";
const STREAMS = `select slot_name from pg_replication_slots where database = current_database()
  union all select pubname from pg_publication`;
const refusal = (writing) => writing.catch(({ code }) => code);

let installation;
beforeAll(async () => {
  installation = await startInstallation();
});
afterAll(() => installation?.destroy());

async function ends(name, statements = SHOP) {
  const { source, subscriber, spec } = await installation.databases(name, statements);
  const env = { OLD: source.url, NEW: subscriber.url, PGPASSWORD: PASSWORD, REPLORCH_DATA_DIR: join(installation.folder, name) };
  return { source, target: subscriber, spec, env, urls: [source.url, subscriber.url] };
}

function expectSuccess(outcomes) {
  for (const outcome of outcomes) expect(outcome, outcome.text).toMatchObject({ code: 0 });
  return outcomes.map(({ text }) => text).join('');
}

// In containers, the two servers know each other by other addresses than the page gives.
describe.skipIf(process.env.REPLORCH_TEST_DOCKER === 'true')('the page on upgrading', () => {
  it('makes the database and its roles, moves all its data, goes back after migrations, and cleans up', async () => {
    const { source, target, env, urls } = await ends('moved');
    await installation.pair.subscriber.run('postgres', 'postgres', ['drop database moved']);
    await source.sql(
      `create role keeper; create role clerk login password '${PASSWORD}' in role keeper; alter database moved owner to keeper`,
      'alter role clerk set search_path = "Odd one", public; grant select on orders to keeper',
      'create table quiet (id int primary key); alter table quiet replica identity nothing',
    );
    const section = async (heading) => expectSuccess(await runPage(PAGE, installation.folder, env, heading));
    const moving = await section('With one command');
    expect(moving).toMatch(/1 large object[\s\S]*TABLE replorch.state[\s\S]*Writes have moved/);
    expect(moving).not.toMatch(/SCRAM|table-missing|replorch (health|heal|plan|update|cutover)/);
    const contents = `select (table log), (table schema_migrations), (table doubled), length(lo_get(4242)) as bytes,
      (select count(*)::int from cache where k = '{1}' and v = 'a' or k is null) as cached`;
    expect(await target.sql(contents)).toEqual([{ entry: 'keyless', version: '1', n: 4, bytes: 1500000, cached: 2 }]);
    const asClerk = "select count(*)::int, current_setting('search_path') as path from orders";
    expect(await installation.pair.subscriber.run('moved', 'clerk', [asClerk])).toEqual([
      { count: 2, path: '"Odd one", public' },
    ]);
    expect(await refusal(source.sql(ORDER))).toBe('25006');
    expect(await target.sql(STREAMS)).toEqual([]);

    await target.sql('alter table orders add n int', ORDER, "select lo_put(4242, 0, 'y')", 'drop materialized view doubled');
    await target.sql('create schema billing; create table billing.invoices as select 1 as id');
    expect((await run(['move', ...urls], env)).stdout).toContain('Writes go to the target already');
    expect(await section('Going back, and cleaning up')).toContain('DROP SCHEMA replorch');
    const returned = `id, n, encode(lo_get(4242, 0, 2), 'escape') as start, (table billing.invoices) as invoice, to_regclass('doubled') as view`;
    expect(await source.sql(`${ORDER} returning ${returned}`)).toEqual([{ id: 4, n: null, start: 'yx', invoice: 1, view: null }]);
    expect(await refusal(target.sql(ORDER))).toBe('25006');
    expect(await source.sql(STREAMS)).toEqual([]);
    const identities = `select string_agg(relname || ' ' || relreplident::text, ', ' order by relname) as kinds
      from pg_class where relname in ('invoices', 'log', 'quiet')`;
    for (const side of [source, target]) expect(await side.sql(identities)).toEqual([{ kinds: 'invoices d, log d, quiet n' }]);
    expect(await readdir(join(env.REPLORCH_DATA_DIR, 'moves'))).toEqual([]);
  });

  it('names each obstacle before the copy, and what was accepted and written on the old primary afterwards', async () => {
    const { source, target, env, urls } = await ends('hindered', [
      SHOP[0],
      'create table audit (entry text)',
      "create function total() returns int language sql as 'select 1'",
      `create role teller login password '${PASSWORD}'; grant select on orders to teller`,
    ]);
    await source.sql("select pg_create_logical_replication_slot('feed', 'pgoutput')");
    await target.sql(
      'create role teller login',
      "create function refuse() returns event_trigger language plpgsql as $$ begin raise 'not here' using errcode = '42501'; end $$",
      "create event trigger no_functions on ddl_command_start when tag in ('CREATE FUNCTION') execute function refuse()",
    );
    const move = (...flags) => run(['move', ...urls, '--yes', '--exclude', 'public.audit', ...flags], env);
    const dry = await move('--dry-run', '--json');
    const obstacles = JSON.parse(dry.stdout).findings.filter(({ severity }) => severity === 'critical');
    expect([dry.code, obstacles.map(({ object }) => object)]).toEqual([
      3,
      ['slot:feed', 'password:teller', 'function:public.total()'],
    ]);
    expect(obstacles[2].message).toContain('not here');
    expect((await move('--ignore', 'left-behind:slot:feed')).code).toBe(3);
    expect(await target.sql("select to_regclass('orders') as orders")).toEqual([{ orders: null }]);

    await target.sql('drop function refuse cascade');
    const stopped = await move('--ignore', 'left-behind:slot:feed');
    expect([stopped.code, stopped.text]).toEqual([3, expect.stringMatching(/teller[\s\S]*Writes cannot move yet/)]);
    await target.sql(`alter role teller password '${PASSWORD}'`);
    const moved = expectSuccess([await move('--ignore', 'left-behind:slot:feed')]);
    expect(moved).toMatch(/accepted.*left-behind:public.audit, left-behind:slot:feed/);
    expect(moved).not.toContain('schema equal');

    await source.sql("select pg_drop_replication_slot('feed')", 'set session_replication_role = replica', ORDER);
    const back = await move('--back');
    expect([back.code, back.text]).toEqual([3, expect.stringContaining('--ignore data-differs:public.orders')]);
    expect(await source.sql('select count(*)::int from orders')).toEqual([{ count: 2 }]);
    expect(expectSuccess([await move('--clean-up')])).toMatch(/public.orders was written on the old primary/);
  });

  it('keeps a healed replica with --stay, and ends what a kill has left streaming', async () => {
    const { source, target, env, urls } = await ends('stayed', SHOP.slice(0, 1));
    const move = ['move', ...urls, '--yes', '--schema', 'public'];
    const staying = start([...move, '--stay'], env);
    await staying.printed(/until Ctrl-C\.\n/);
    expect((await run(move, env)).text).toContain('Another move of these two databases is running');
    await target.sql('alter table orders add n int', "insert into orders (note, n) values ('healed', 7)");
    await until('the replica', async () => (await source.sql('select from orders where n = 7').catch(() => [])).length > 0);
    await staying.stop('SIGKILL');
    // As 0.1.0 left a move: streaming back, with its schemas listed, and with no file beside the link.
    const [folder] = await readdir(join(env.REPLORCH_DATA_DIR, 'moves'));
    await rm(join(env.REPLORCH_DATA_DIR, 'moves', folder, 'move.json'));
    expect(await target.sql(STREAMS)).toHaveLength(2);
    expectSuccess([await run(move.slice(0, 4), env)]);
    expect(await target.sql(STREAMS)).toEqual([]);

    await target.sql(ORDER);
    const again = start([...move.slice(0, 4), '--stay'], env);
    await again.printed(/until Ctrl-C\.\n/);
    expect(await source.sql('select count(*)::int from orders')).toEqual([{ count: 3 }]);
    expect((await again.stop('SIGINT')).code).toBe(0);
    expect(await target.sql(STREAMS)).toEqual([]);
  });

  it('goes on with a move that was interrupted, killed, and stopped by a command that failed', async () => {
    const { source, target, env, urls } = await ends('interrupted', SHOP.slice(0, 1));
    const move = ['move', ...urls, '--yes', '--no-reverse'];
    expect((await run(move.slice(0, 3), env)).code).toBe(2);
    for (const [signal, code, isTime] of [
      ['SIGINT', 130, 'select from pg_publication'],
      ['SIGKILL', null, "select from pg_namespace where nspname = 'replorch'"],
    ]) {
      // The command keeps the second run from getting to the pause.
      const running = start([...move, '--before', 'sleep 5; false'], env);
      await until('the move to get there', async () => (await source.sql(isTime)).length > 0);
      expect((await running.stop(signal)).code).toBe(code);
      await source.sql(ORDER);
    }
    const failed = await run([...move, '--before', 'false', '--after', 'echo moved', '--on-failure', 'echo stayed'], env);
    expect([failed.code, failed.stderr]).toEqual([1, expect.stringMatching(/^stayed$/m)]);
    await source.sql(ORDER);
    // The command kills the move, whose child it is, the first time that it runs.
    const after = ['--after', 'if [ -e "$MARK" ]; then echo "now $REPLORCH_NEW_PORT"; else touch "$MARK"; kill -9 $PPID; fi'];
    const marked = { ...env, MARK: join(installation.folder, 'mark') };
    expect((await run([...move, ...after], marked)).code).toBe(null);
    expect(expectSuccess([await run([...move, ...after], marked)])).toContain(`now ${installation.pair.subscriber.port}`);
    expect(await target.sql(`${ORDER} returning id`)).toEqual([{ id: 5 }]);
  });

  it("cuts a service's link over, which a links file still matches", async () => {
    const { source, target, spec } = await ends('served', SHOP.slice(0, 1));
    const file = join(installation.folder, 'shop.json');
    const link = { ...spec, name: 'shop', schemas: ['public'], mirror: 'all', autoHeal: true, healPolicy: 'follow' };
    await writeFile(file, JSON.stringify({ links: [link] }));
    expectSuccess([await installation.replorch('apply', '-f', file, '--yes')]);
    await until('the mirror', () => installation.hasEmptyPlan('shop'));
    expect(expectSuccess(await runPage(PAGE, installation.folder, installation.env, 'With the service'))).toContain(
      'Writes have moved',
    );
    await target.sql(ORDER);
    expectSuccess([await installation.replorch('apply', '-f', file, '--dry-run'), await installation.replorch('wait', 'shop')]);
    expect(await source.sql('select count(*)::int from orders')).toEqual([{ count: 2 }]);

    const more = [
      ['cutover', 'shop', '--no-reverse'],
      ['drop-fence', 'shop'],
      ['delete', 'shop'],
    ];
    for (const words of more) expectSuccess([await installation.replorch(...words, '--yes')]);
    await Promise.all([source.sql(ORDER), target.sql(ORDER)]);
  });

  const hasPgBouncer = Boolean(process.env.CI) || spawnSync(PGBOUNCER, ['--version']).status === 0;
  it.runIf(hasPgBouncer)('hides the cutover behind PgBouncer', async ({ onTestFinished }) => {
    const { source, target, spec } = await ends('pooled', SHOP.slice(0, 1));
    await installation.client.create({
      ...spec,
      name: 'shop',
      schemas: ['public'],
      mirror: 'all',
      autoHeal: true,
      healPolicy: 'follow',
    });
    const [folder, port] = [await temporaryServerFolder(), await freePort()];
    const settings = {
      listen_addr: '127.0.0.1',
      listen_port: port,
      unix_socket_dir: '',
      pool_mode: 'transaction',
      admin_users: 'postgres',
    };
    const lines = Object.entries({ ...settings, auth_type: 'scram-sha-256', auth_file: 'users' }).map((each) => each.join(' = '));
    const old = `shop = host=127.0.0.1 port=${installation.pair.source.port} dbname=pooled`;
    await writeFile(join(folder, 'pgbouncer.ini'), ['[databases]', old, '[pgbouncer]', ...lines, ''].join('\n'));
    await writeFile(join(folder, 'users'), `"postgres" "${PASSWORD}"\n`);
    await chmod(folder, 0o755);
    const pooler = launch(PGBOUNCER, ['pgbouncer.ini'], { cwd: folder, ...(runsAsRoot && { uid: 65534, gid: 65534 }) });
    onTestFinished(() => pooler.stop('SIGKILL').then(() => rm(folder, { recursive: true })));
    await pooler.printed(/process up/);
    await installation.reaches('shop', 'healthy');
    await until('the mirror', () => installation.hasEmptyPlan('shop'));

    const ids = [];
    let going = true;
    const writing = Promise.all(
      [1, 2].map(async () => {
        const client = new pg.Client({ host: '127.0.0.1', port, database: 'shop', user: 'postgres', password: PASSWORD });
        await client.connect();
        while (going) ids.push((await client.query(`select pg_sleep(0.01); ${ORDER} returning id`))[1].rows[0].id);
        await client.end();
      }),
    );
    const env = { ...installation.env, PGPASSWORD: PASSWORD, PGBOUNCER: `postgres://postgres@127.0.0.1:${port}/pgbouncer` };
    expectSuccess(await runPage(PAGE, folder, env, 'Clients'));
    const count = ids.length;
    await until('writes to go on', () => ids.length > count + 5);
    going = false;
    await writing;
    expect(await target.sql(`select count(*)::int from orders where id in (${ids})`)).toEqual([{ count: ids.length }]);
    expect(await refusal(source.sql(ORDER))).toBe('25006');
  });
});
