import { chmod, readFile, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { parse } from 'yaml';
import { findPglogical } from '../support/pglogical-package.ts';
import { until } from '../support/until.ts';
import { startInstallation } from './support/installation.ts';
import { cleanEnvironment, launch, PROGRAM } from './support/program.ts';
import { projectIn, verdictsOf } from './support/rehearsal.ts';

const TABLE = 'create table t (id int primary key, v text);';
const tool = (name) => resolve('node_modules/.bin', name);

let installation;
beforeAll(async () => {
  installation = await startInstallation();
  await chmod(installation.folder, 0o755);
});
afterAll(() => installation?.destroy());

const project = (files) => projectIn(installation.folder, files, installation.env);

describe.concurrent('a rehearsal on a schema file', () => {
  it('takes a folder as people save it, and judges each transaction', async ({ expect }) => {
    const { rehearse, servers } = await project({
      'schema.sql': `${TABLE} alter table t owner to nobody; create table u (id int primary key, n int); create table w (id int primary key);`,
      'm/1_index.up.sql': '\uFEFF-- As Windows saves it\r\ncreate index concurrently on t (v);\r\n',
      'm/1_index.down.sql': 'drop table t;',
      'm/2_add.sql': Buffer.from(
        '\uFEFFgrant select on t to app;\nalter table t\n  add c int;\n-- migrate:down\ndrop table t;',
        'utf16le',
      ),
      'm/3_swap.sql': 'alter table w drop constraint w_pkey;\nalter table w add primary key (id);',
      'm/9_passing.sql': 'alter table u add tmp int; update u set tmp = n; alter table u drop tmp;',
      'm/10_gap.sql': 'begin;\nalter table w drop constraint w_pkey;\ncommit;\nalter table w add primary key (id);',
    });
    const report = await rehearse('--schema-file', 'schema.sql', 'm');
    expect(report, report.text).toMatchObject({ code: 3, verdict: 'breaks-source' });
    expect(
      verdictsOf(report)
        .filter((line) => !line.endsWith('unaffected'))
        .slice(0, 4),
    ).toEqual([
      'm/2_add.sql:3 public.t unattended',
      'm/3_swap.sql:1 public.w unattended',
      'm/9_passing.sql:1 public.u needs-approval',
      'm/10_gap.sql:2 public.w breaks-source',
    ]);
    expect(report.changes.find(({ column }) => column === 'c')).toMatchObject({ stalls: true, scansRows: false });
    expect(await servers()).toEqual([]);
  });

  it('watches node-pg-migrate after each of its transactions', async ({ expect }) => {
    const { rehearse } = await project({
      'schema.sql': TABLE,
      'migrations/1700000000001_add.mjs': "export const up = (pgm) => pgm.addColumn('t', { c: 'int' });",
      'migrations/1700000000002_rename.mjs': "export const up = (pgm) => pgm.renameColumn('t', 'c', 'd');",
    });
    const report = await rehearse('--schema-file', 'schema.sql', '--', tool('node-pg-migrate'), 'up', '--no-single-transaction');
    expect(
      report.changes.map(({ table, verdict }) => `${table} ${verdict}`),
      report.text,
    ).toEqual(['public.t unattended', 'public.t needs-approval']);
  });

  it.runIf(findPglogical())("knows pglogical's own rules", async ({ expect }) => {
    const ids = { sourceCredentialId: 'local:a', subscriberCredentialId: 'local:b' };
    const files = {
      'schema.sql': `${TABLE} create table u (id int primary key);`,
      'links.json': JSON.stringify({ links: [{ name: 'p', ...ids, engine: 'pglogical', schemas: ['public'], autoHeal: true }] }),
      'm/1.sql': 'alter table t add c int;',
      'm/2.sql': 'drop table u;',
    };
    const { rehearse } = await projectIn(installation.folder, files, { REPLORCH_PG_BIN: findPglogical() });
    const report = await rehearse('--schema-file', 'schema.sql', '-f', 'links.json', 'm');
    expect(verdictsOf({ changes: [], ...report }), report.text).toEqual([
      'm/1.sql:1 public.t unattended',
      'm/2.sql:1 public.u breaks-source',
    ]);
  });

  it('says what is wrong with the input, and what to install', async ({ expect }) => {
    const { rehearse, start } = await project({
      'schema.sql': TABLE,
      'exotic.sql': 'create extension no_such;',
      'up.sql': 'select 1;\nalter table nowhere add c int;',
    });
    const failure = async (...words) => rehearse(...words).then(({ code, error }) => `${code} ${error}`);
    expect(await failure('--schema-file', 'exotic.sql', 'up.sql')).toMatch(/^1 .*apt-get install postgresql-\d+-no-such$/);
    expect(await failure('--schema-file', 'schema.sql', '--', 'true')).toMatch(/^1 true never connected/);
    expect(await failure('--schema-file', 'schema.sql')).toMatch(/^2 Give a link/);
    expect(await failure('--schema-file', 'schema.sql', 'none.sql')).toMatch(/^2 Cannot read none.sql/);
    const { code, stdout } = await start('--schema-file', 'schema.sql', '--format', 'github', 'up.sql').ended;
    expect([code, stdout]).toEqual([1, expect.stringMatching(/^::error file=up.sql,line=2,.*"nowhere" does not exist/)]);
  });

  it('removes its server when it is interrupted or killed', async ({ expect }) => {
    const { start, servers } = await project({ 'schema.sql': TABLE });
    for (const [signal, code] of [
      ['SIGINT', 130],
      ['SIGKILL', null],
    ]) {
      const running = start('--schema-file', 'schema.sql', '--', 'sh', '-c', 'echo "at $PGHOST"; exec sleep 20 2>&- >&-');
      await running.printed(/at 127.0.0.1/);
      expect(await servers()).toHaveLength(1);
      expect((await running.stop(signal)).code).toBe(code);
      await until('the server to go', async () => (await servers()).length === 0);
    }
  });
});

describe.concurrent('a rehearsal on a real link', () => {
  it("starts Knex from its ledger, and names the rows and the subscriber's own view", async ({ expect }) => {
    const { source, subscriber } = await installation.link('knexed', [
      "create type mood as enum ('a'); create table t (id serial primary key, n int, m mood) partition by range (id)",
      'create table t1 partition of t default; insert into t (n) select generate_series(1, 500); analyze',
      "create function secret() returns text language sql as $$ select 'host=x password=Hu5hword' $$",
      'create table knex_migrations (id serial primary key, name varchar(255), batch int, migration_time timestamptz)',
      "insert into knex_migrations (name, batch) values ('1_first.cjs', 1)",
    ]);
    await subscriber.sql('create view totals as select sum(n) from t; create view ids as select id from t');
    await installation.client.update('knexed', { autoHeal: true, healPolicy: 'follow' });
    const migration = (sql) => `exports.up = (knex) => knex.raw(${JSON.stringify(sql)}); exports.down = () => {};`;
    const { rehearse } = await project({
      'migrations/1_first.cjs': migration('create table t ()'),
      'migrations/2_wider.cjs': migration('alter table t alter n type bigint'),
      'knexfile.cjs': "module.exports = { client: 'pg', connection: process.env.DATABASE_URL };",
    });
    const report = await rehearse('knexed', '--', tool('knex'), 'migrate:latest', '--knexfile', 'knexfile.cjs');
    expect(report, report.text).toMatchObject({
      notes: [],
      changes: [
        {
          table: 'public.t',
          scansRows: true,
          rows: 500,
          affects: ['the view public.totals'],
          sql: expect.stringContaining('bigint'),
        },
      ],
    });
    expect(JSON.stringify(await installation.client.dump('knexed'))).toContain('password=[redacted]');
    expect(await source.sql('select count(*)::int from knex_migrations')).toEqual([{ count: 1 }]);
  });

  it("goes by the source's search path, also for the function of a generated column", async ({ expect }) => {
    const { source } = await installation.link('pathed', [TABLE]);
    await source.sql(`create schema "it's, here"; set search_path = "it's, here", public; create type pair as (a int, b int);
      create function paired(int) returns pair immutable language sql as $$ select (1, $1)::pair $$;
      create table t (id int primary key, p pair generated always as (paired(id)) stored);
      do $$ begin execute format('alter database %I set search_path from current', current_database()); end $$`);
    const { rehearse } = await project({ 'up.sql': 'alter table t drop p, drop constraint t_pkey;' });
    const report = await rehearse('pathed', 'up.sql');
    expect(report, report.text).toMatchObject({ verdict: 'unaffected', notes: [] });
  });

  it('rehearses each link of a file, and gives a way to write the migration that works', async ({ expect, skip }) => {
    skip(installation.pair.source.major < 15, 'needs column lists');
    const { spec } = await installation.databases('listed', [TABLE]);
    const links = [
      {
        ...spec,
        tables: [{ table: 'public.t', columns: ['id', 'v'] }],
        createTables: true,
        autoHeal: true,
        healPolicy: 'follow',
      },
      {
        ...(await installation.databases('whole', [])).spec,
        sourceCredentialId: spec.sourceCredentialId,
        tables: ['public.t'],
        createTables: true,
      },
    ];
    for (const link of links) await installation.client.create(link).then(() => installation.reaches(link.name, 'healthy'));
    const retype = 'alter table t alter v type varchar(9);';
    const { rehearse, cwd } = await project({ 'links.json': JSON.stringify({ links }), 'up.sql': retype });
    const { changes, text } = await rehearse('-f', 'links.json', 'up.sql');
    expect(
      changes.map(({ link, table, verdict }) => `${link} ${table} ${verdict}`),
      text,
    ).toEqual(['listed public.t breaks-source', 'whole public.t needs-approval']);
    await writeFile(join(cwd, 'up.sql'), `${changes[0].safeWay.split('Begin with: ')[1]}\n${retype}`);
    expect((await rehearse('listed', 'up.sql')).verdict).not.toBe('breaks-source');
  });

  it('runs the commands of the example workflow', async ({ expect }) => {
    const { cwd } = await project({
      'db/schema.sql': 'create table orders (id int primary key, total numeric);',
      'db/migrations/0042_note.sql': 'alter table orders add note text;',
    });
    const { steps } = parse(await readFile('docs/examples/rehearse.yml', 'utf8')).jobs.rehearse;
    const script = `git init -q && git add db/schema.sql && git -c user.name=t -c user.email=t@example.com commit -qm base
      BASE=$(git rev-parse HEAD); git add db; git -c user.name=t -c user.email=t@example.com commit -qm next; RUNNER_TEMP=$PWD
      npx() { shift; '${process.execPath}' '${PROGRAM}' "$@"; }; ${steps.at(-1).run}`;
    const { code, text } = await launch('bash', ['-ec', script], { cwd, env: cleanEnvironment() }).ended;
    expect([code, text]).toEqual([0, expect.stringContaining('::notice file=db/migrations/0042_note.sql,line=1,')]);
  });
});
