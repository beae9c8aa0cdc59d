import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, test } from 'vitest';
import { postgresBinaries } from '../../../src/local/postgres/binaries.ts';
import { useScenarios } from '../../support/scenario.ts';
import { PASSWORD, startServer } from '../../support/servers.ts';
import { cutOver, obstacles } from '../cutover/support.ts';
import { library } from '../mirror/library.ts';
import { mirrored, shareRoles, WHOLE } from '../mirror/support.ts';

const SECRET = 'not-to-be-shown';

/** What the mirror has no rule for. */
const remainder = (database, reader) => `
  create extension postgres_fdw; create server archive foreign data wrapper postgres_fdw options (dbname 'archive');
  grant usage on foreign server archive to ${reader}; comment on server archive is 'old books';
  create user mapping for ${reader} server archive options (password '${SECRET}');
  create foreign table old_books (title text) server archive; create view old_titles as select title from old_books;
  create aggregate running(int) (sfunc = int4pl, stype = int, msfunc = int4pl, minvfunc = int4mi, mstype = int);
  alter aggregate running(int) owner to ${reader};
  create operator class backwards for type int using btree as
    operator 1 >, operator 2 >=, operator 3 =, operator 4 <=, operator 5 <, function 1 btint4cmp(int, int);
  create index loans_backwards on loans (card backwards);
  create conversion to_latin for 'utf8' to 'latin1' from utf8_to_iso8859_1;
  create text search template plain (lexize = dsimple_lexize); create access method heap2 type table handler heap_tableam_handler;
  create publication news for table books, visits with (publish = 'insert');
  create function noticed() returns event_trigger language plpgsql as 'begin end';
  create event trigger noticed on ddl_command_end execute function noticed(); comment on event trigger noticed is 'audit';
  alter table books enable always trigger enrol; revoke execute on function similarity(text, text) from public;
  create unlogged table drafts (id serial, n int generated always as identity);
  create table secrets (id serial primary key); insert into secrets default values; alter table secrets owner to ${reader};
  alter table secrets enable row level security, force row level security;
  create materialized view visible as table secrets with no data; alter materialized view visible owner to ${reader};
  refresh materialized view visible;
  alter default privileges grant select on tables to ${reader};
  alter database ${database} set timezone = 'Asia/Tokyo'; alter role ${reader} in database ${database} set app.key = '${SECRET}';
  comment on database ${database} is 'The library'; revoke connect on database ${database} from public`;

async function run(program, { server, database }, options, input) {
  const running = promisify(execFile)(
    join(postgresBinaries(18), program),
    ['-h', '127.0.0.1', '-p', String(server.port), '-U', 'postgres', ...options, database],
    { env: { PGPASSWORD: PASSWORD } },
  );
  running.child.stdin.end(input);
  return (await running).stdout;
}

/** A dump of a restore does not always print what went in, so the new primary is set against the source's own restore. */
async function expectingDump(t) {
  const reference = { server: t.to.server, database: `${t.name}_reference` };
  const dump = async (end) =>
    (await run('pg_dump', end, ['--schema-only', '--create']))
      .replaceAll(end.database, reference.database)
      .replace(/^\\(un)?restrict.*|^.* SET \(pg_attver=\d+\);$|pg_attver=\d+, |, pg_attver=\d+/gm, '');
  await run('psql', { ...reference, database: 'postgres' }, ['-qX', '-v', 'ON_ERROR_STOP=1'], await dump(t.from));
  const withGrantsSorted = (text) =>
    text.replace(/(^GRANT .*\n)+/gm, (grants) => `${grants.trim().split('\n').toSorted().join('\n')}\n`);
  const lines = async (end) =>
    withGrantsSorted(await dump(end))
      .split('\n')
      .filter(Boolean);
  const expected = await lines(reference);
  return async (expect) => expect(await lines(t.to)).toEqual(expected);
}

describe('from 14 to 18', () => {
  const shared = useScenarios(async () => {
    const [source, subscriber] = await Promise.all([
      startServer({ version: 14, side: 'source' }),
      startServer({ version: 18, side: 'subscriber' }),
    ]);
    return { source, subscriber, destroy: () => Promise.all([source.destroy(), subscriber.destroy()]) };
  });
  const request = { wholeDatabase: true, reverse: false };

  async function linked(t) {
    const admin = await t.credential('root', t.from, 'postgres');
    await t.sourceRoot(`alter role ${t.replicator} superuser`);
    const { status, body } = await t.request({ ...WHOLE, schemas: ['*'], sourceAdminCredentialId: admin });
    if (status !== 201) throw new Error(JSON.stringify(body));
    await mirrored(t, []);
  }

  async function movesWhole(t, expect) {
    await linked(t);
    const { findings } = await t.ok('POST', '/cutover?dryRun=true', request);
    expect(findings.filter(({ severity }) => severity === 'critical')).toEqual([]);
    expect(findings.filter(({ code }) => code === 'grants-differ').map(({ message }) => message)).toEqual([]);
    expect(JSON.stringify(findings)).not.toContain(SECRET);
    expect(await cutOver(t, request)).toMatchObject({ state: 'succeeded' });
    await t.ok('DELETE', '/fence');
    await (await expectingDump(t))(expect);
  }

  test('a cutover of the whole database ends as a restore of its dump does', async (context) => {
    const t = await shared.scenario(context);
    const reader = `${t.name}_reader`;
    await t.sourceRoot(`create role ${reader}`, ...['citext', 'btree_gist', 'pg_trgm'].map((name) => `create extension ${name}`));
    await Promise.all([shareRoles(t), t.subscriber(`create role ${reader}`), t.source(...library(reader))]);
    await t.sourceRoot(remainder(t.from.database, reader));
    await movesWhole(t, context.expect);
    context.expect(await t.subscriber('table visible')).toEqual([]);
  });

  // A schema of one's own, which may name the roles app and web.
  test.runIf(process.env.REPLORCH_TEST_SCHEMA)('so does one of the schema in REPLORCH_TEST_SCHEMA', async (context) => {
    const t = await shared.scenario(context);
    const roles = 'create role app; create role web';
    await Promise.all([
      shareRoles(t),
      t.subscriber(roles),
      t.sourceRoot(roles, `grant create on database ${t.from.database} to app`),
    ]);
    await run('psql', t.from, ['-qX', '-v', 'ON_ERROR_STOP=1'], readFileSync(process.env.REPLORCH_TEST_SCHEMA));
    await movesWhole(t, context.expect);
  });

  test("what cannot be made stops it with the server's error, and can be accepted by itself", async (context) => {
    const t = await shared.scenario(context);
    await Promise.all([shareRoles(t), t.source('create table t (id int primary key, parent int references t)')]);
    await t.sourceRoot(
      `create role ${t.name}_absent; alter role ${t.name}_absent in database ${t.from.database} set app.key = '${SECRET}'`,
      'set session_replication_role = replica; insert into t values (1, 2)',
    );
    const { status } = await t.request({
      ...WHOLE,
      schemas: ['*'],
      sourceAdminCredentialId: await t.credential('root', t.from, 'postgres'),
    });
    context.expect(status).toBe(201);
    await t.ticksUntil(
      'the foreign key',
      async () => (await t.subscriber("select from pg_constraint where contype = 'f'")).length > 0,
    );
    const found = await obstacles(t, request);
    context
      .expect(found.map(({ message }) => message))
      .toEqual([
        context.expect.stringMatching(/settings of the database.*role ".*_absent" does not exist/),
        context.expect.stringMatching(/foreign key t t_parent_fkey.*violates foreign key/),
      ]);
    context.expect(JSON.stringify(found)).not.toContain(SECRET);
    const ignore = found.map(({ code, object }) => `${code}:${object}`);
    context.expect(await obstacles(t, { ...request, ignore: ignore.slice(1) })).toEqual(found.slice(0, 1));
    context.expect(await obstacles(t, { ...request, ignore })).toEqual([]);
  });
});
