// DDL that runs only when there are rows, of which a scratch server has none.
import { chmod, rm } from 'node:fs/promises';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { temporaryServerFolder } from '../../src/local/postgres/throwaway-server.ts';
import { findPglogical } from '../support/pglogical-package.ts';
import { projectIn, verdictsOf } from './support/rehearsal.ts';

const TABLE = 'create table t (id serial primary key, v text);';
const INDEX = 'create index on t (v);';
const KEYLESS = "execute format('CREATE\n TABLE IF NOT EXISTS log_%s (line text)', new.id)";
const KEYED = "execute format('create table keyed_%s (id int primary key)', new.id)";

const body = (name, statement) =>
  `create or replace function ${name}() returns trigger language plpgsql as $$ begin ${statement}; return null; end $$;\n`;
const on = (name, when = 'insert on t') => `create trigger ${name} after ${when} for each row execute function ${name}();\n`;
const trigger = (name, statement, when) => body(name, statement) + on(name, when);

function links(more) {
  const ids = { sourceCredentialId: 'local:a', subscriberCredentialId: 'local:b' };
  const policy = { autoHeal: true, healPolicy: 'follow', createTables: true };
  return JSON.stringify({ links: [{ name: 'l', ...ids, schemas: ['public'], ...policy, ...more }] });
}

let folder;
beforeAll(async () => {
  folder = await temporaryServerFolder();
  await chmod(folder, 0o755);
});
afterAll(() => rm(folder, { recursive: true }));

async function rehearsal(files, ...words) {
  const { rehearse } = await projectIn(folder, files);
  const policy = words.includes('-f') ? [] : ['--heal-policy', 'follow'];
  return rehearse('--schema-file', 'schema.sql', ...policy, ...words);
}

describe.concurrent('a trigger that runs DDL', () => {
  // The table for the sequence's first value is there already, as in any real schema.
  const older = {
    'schema.sql': `${TABLE} create table log_1 (id int primary key); ${trigger('logs', KEYLESS)}`,
    'up.sql': INDEX,
  };

  it('counts although it is older than the migration, until it is accepted', async ({ expect }) => {
    const report = await rehearsal(older, 'up.sql');
    expect(report, report.text).toMatchObject({ code: 3, verdict: 'needs-approval' });
    expect(report.changes.at(-1)).toMatchObject({
      table: 'public.log_2000000000',
      reason: expect.stringMatching(/^The trigger logs on public.t runs DDL on INSERT.*--ignore-trigger logs /),
      sql: expect.stringContaining('replica identity full'),
    });
    expect(await rehearsal(older, '--ignore-trigger', 'logs', '--ignore-trigger', 'typo', 'up.sql')).toMatchObject({
      code: 0,
      verdict: 'unaffected',
      notes: [expect.stringContaining('No trigger named typo')],
    });
  });

  it('does not count once the link follows it by itself', async ({ expect }) => {
    const report = await rehearsal({ ...older, 'links.json': links({ setReplicaIdentity: true }) }, '-f', 'links.json', 'up.sql');
    expect(report, report.text).toMatchObject({ code: 0, verdict: 'unaffected' });
  });

  it('is judged by what it does, in the file that made or changed it or a function that it calls', async ({ expect }) => {
    const helper = (columns) =>
      `create or replace function helper(n int) returns void language plpgsql as $$ begin execute format('create table made_%s (${columns})', n); end $$;`;
    const report = await rehearsal(
      {
        'schema.sql': [
          TABLE,
          helper('id int primary key'),
          trigger('calls', 'perform helper(new.id)'),
          trigger('same', KEYLESS),
        ].join(''),
        'm/1_plain.sql': trigger('plain', 'create temp table scratch (n int); drop table scratch'),
        'm/2_same.sql': `drop trigger same on t; ${on('same')}`,
        'm/3_keyed.sql': `select 1;\n${trigger('keyed', KEYED, 'update of v on t')}`,
        'm/4_helper.sql': helper('id int'),
        'm/5_key.sql': trigger('unkeys', 'alter table keyed_2000000000 drop id', 'delete on t'),
      },
      ...['--ignore-trigger', 'calls', '--ignore-trigger', 'same', 'm'],
    );
    expect(verdictsOf(report), report.text).toEqual([
      'm/4_helper.sql:1 public.made_2000000000 needs-approval',
      'm/3_keyed.sql:2 public.keyed_2000000000 unattended',
      'm/5_key.sql:1 public.keyed_2000000000 breaks-source',
    ]);
  });

  it('is fired in a table of many types, whatever it refers to', async ({ expect }) => {
    const schema = `${TABLE} create type mood as enum ('calm'); create domain count as int not null;
      create table "Wide one" (id bigint generated always as identity primary key, t int not null references t, m mood not null,
        c count, s smallint not null, u uuid not null, j jsonb not null, b bytea not null, d date not null, h time not null,
        i interval not null, a text[] not null, r int4range not null, n inet not null, f boolean not null, x varchar(2) not null,
        twice int generated always as (s * 2) stored, p point, state text not null default 'new' check (state = 'new'));
      ${trigger('refuses', "raise 'not this one'", 'insert on "Wide one"')}`;
    const report = await rehearsal({ 'schema.sql': schema, 'up.sql': trigger('keyed', KEYED, 'update on "Wide one"') }, 'up.sql');
    expect(verdictsOf(report), report.text).toEqual([expect.stringMatching(/^up.sql:1 public.keyed_\d+ unattended/)]);
  });

  it('is not called safe where a made-up row shows nothing', async ({ expect }) => {
    const report = await rehearsal(
      {
        'schema.sql': `${TABLE} create table picky (id int primary key check (id = 7));`,
        'up.sql': [
          trigger('fails', KEYED, 'insert on picky'),
          trigger('rarely', `create temp table aside (); if new.v = 'big' then ${KEYED}; end if`),
          trigger('writes_out', `execute format('copy t to %L', '/dev/null'); ${KEYED}`),
        ].join(''),
      },
      'up.sql',
    );
    expect(
      report.changes.map(({ verdict, reason }) => `${verdict} ${reason}`),
      report.text,
    ).toEqual([
      expect.stringMatching(/^needs-approval The trigger fails .*violates check constraint/),
      expect.stringMatching(/^needs-approval The trigger rarely .*did not lead to any/),
      expect.stringMatching(/^needs-approval The trigger writes_out .*was not fired/),
    ]);
  });

  it.runIf(findPglogical())('cannot drop a table that pglogical replicates', async ({ expect }) => {
    const drops = trigger('drops', "execute format('drop table keyed_%s', old.id)", 'delete on t');
    const files = {
      'schema.sql': TABLE + trigger('keyed', KEYED),
      'links.json': links({ engine: 'pglogical' }),
      'up.sql': drops,
    };
    const { rehearse } = await projectIn(folder, files, { REPLORCH_PG_BIN: findPglogical() });
    const report = await rehearse('--schema-file', 'schema.sql', '-f', 'links.json', 'up.sql');
    expect(report.changes, report.text).toMatchObject([
      { verdict: 'needs-approval', file: 'up.sql', reason: expect.stringContaining('cannot drop table keyed_2000000000') },
    ]);
  });

  it('is not fired in a database that can reach other servers', async ({ expect }) => {
    const schema = `${TABLE} create foreign data wrapper elsewhere;`;
    const report = await rehearsal({ 'schema.sql': schema, 'up.sql': trigger('keyed', KEYED) }, 'up.sql');
    expect(report.changes, report.text).toMatchObject([{ table: 'public.t', reason: expect.stringContaining('was not fired') }]);
  });
});

describe.concurrent('DDL for each row of a table', () => {
  const schema = `${TABLE} create table tenants (name text primary key);
    create function widen(name text) returns void language plpgsql as $$ begin execute format('alter table %I add c int', name); end $$;`;
  const loop = `select 1;
    do $$ declare each text; begin for each in select name from tenants loop
      execute format('alter table %I drop constraint %I', each, each || '_pkey'); end loop; end $$;
    create index concurrently on t (v);`;

  it('is not called safe while the table is empty, and is judged once it has a row', async ({ expect }) => {
    const files = { 'schema.sql': schema, 'row.sql': "insert into tenants values ('t');", 'up.sql': loop };
    const empty = await rehearsal(files, 'up.sql');
    expect(
      verdictsOf(empty).filter((line) => !line.endsWith('unaffected')),
      empty.text,
    ).toEqual(['up.sql:2 public.tenants needs-approval']);
    const filled = await rehearsal(files, 'row.sql', 'up.sql');
    expect(filled.verdict, filled.text).toBe('breaks-source');
    expect(filled.changes.map(({ table }) => table)).not.toContain('public.tenants');
  });

  it("is seen in a tool's prepared statement", async ({ expect }) => {
    const tool = `import pg from 'pg'; const client = new pg.Client(); await client.connect();
      await client.query('select widen(name) from tenants where name <> $1', ['x']); await client.end();`;
    const report = await rehearsal({ 'schema.sql': schema, 'tool.mjs': tool }, '--', process.execPath, 'tool.mjs');
    expect(report.changes, report.text).toMatchObject([{ table: 'public.tenants', verdict: 'needs-approval' }]);
  });
});
