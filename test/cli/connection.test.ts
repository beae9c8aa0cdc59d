import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import { gatherSettings } from '../../src/cli/connection/gather.ts';
import { KEYWORDS } from '../../src/cli/connection/keywords.ts';
import { findInPgpass } from '../../src/cli/connection/pgpass.ts';
import { firstListening, placesOf } from '../../src/cli/connection/places.ts';
import { findService } from '../../src/cli/connection/service-file.ts';
import { parseSettings } from '../../src/cli/connection/settings.ts';
import { CommandError } from '../../src/cli/exit.ts';
import { decodeText } from '../../src/cli/saved-text.ts';
import { conninfo } from '../../src/core/sql/conninfo.ts';
import { freePort } from '../../src/local/postgres/throwaway-server.ts';
import { PASSWORD } from '../support/servers.ts';
import { run, startOnTerminal } from './support/program.ts';
import { scriptedApi } from './support/scripted-api.ts';

const SEEDED = { seed: 7, numRuns: 300 };
const awkward = fc.string({ unit: fc.constantFrom(...' :\\\'"@/?#%&=*+aZ9é😀'), minLength: 1 });
const parse = (text) => Object.fromEntries(parseSettings(text, 'The URL'));

describe('connection strings', () => {
  it.each([
    ['postgresql://u@[::1]:6543/d?sslmode=disable', { user: 'u', host: '::1', port: '6543', dbname: 'd', sslmode: 'disable' }],
    [' postgres://h \r\n', { host: 'h' }],
    ['postgres://u:p@s#s@h/d', { user: 'u', password: 'p@s#s', host: 'h', dbname: 'd' }],
    ['postgres:///d?host=h&user=a%40b', { host: 'h', dbname: 'd', user: 'a@b' }],
    ['postgresql+psycopg2://h/d?ssl=true', { host: 'h', dbname: 'd', sslmode: 'require' }],
    ['postgres://a:1,[::1],c:3/d', { host: 'a,::1,c', port: '1,,3', dbname: 'd' }],
    ['postgres://h/d?user=me@server&%70ort=7', { host: 'h', dbname: 'd', user: 'me@server', port: '7' }],
    ['jdbc:postgresql://h/d?user=u', { host: 'h', dbname: 'd', user: 'u' }],
    ["host = h dbname='a b'  user=u", { host: 'h', dbname: 'a b', user: 'u' }],
  ])('reads %j', (text, settings) => expect(parse(text)).toEqual(settings));

  it('gives back whatever was encoded, in either form', () => {
    fc.assert(
      fc.property(fc.record({ user: awkward, password: awkward, dbname: awkward }), (settings) => {
        const [user, password, dbname] = [settings.user, settings.password, settings.dbname].map(encodeURIComponent);
        expect(parse(`postgres://${user}:${password}@h/${dbname}`)).toEqual({ ...settings, host: 'h' });
        expect(parse(conninfo(settings))).toEqual({ ...settings });
      }),
      SEEDED,
    );
  });

  it('never lets a password that was not encoded pass for another part, or into an error', () => {
    fc.assert(
      fc.property(awkward, awkward, (before, after) => {
        try {
          const { password: _, ...shown } = parse(`postgres://u:${before}SECRET${after}@h/d`);
          expect(shown).toEqual({ user: 'u', host: 'h', dbname: 'd' });
        } catch (error) {
          if (!(error instanceof CommandError)) throw error;
          expect(error.message).not.toContain('SECRET');
        }
      }),
      SEEDED,
    );
  });

  it.each(['', 'db1', 'mysql://h/d', "host='h"])('refuses %j with an example', (text) =>
    expect(() => parse(text)).toThrow(/must look like postgres:/),
  );
});

describe('what a connection string leads to', () => {
  const places = async (text, env = {}) =>
    placesOf(await gatherSettings(text, 'It', { HOME: '/nonexistent', PGSYSCONFDIR: '/nonexistent', ...env }), 'It');

  it.each([
    ['postgres://u@h/d?sslmode=REQUIRE&gssencmode=disable', {}, [{ sslmode: 'require' }]],
    ['hostaddr=10.0.0.1 host=h user=u', {}, [{ host: '10.0.0.1', hostName: 'h', database: 'u' }]],
    [
      'postgres://u@a,b:7/d',
      { PGPORT: '9' },
      [
        { host: 'a', port: 5432 },
        { host: 'b', port: 7 },
      ],
    ],
    ['host=a,b', { PGPORT: '9\r', PGREQUIRESSL: '1' }, [{ port: 9, sslmode: 'require' }, { port: 9 }]],
    ["host=h port='' options=''", { PGPORT: '9', PGOPTIONS: '-c a=b', PGSSLCERT: '' }, [{ port: 5432 }]],
  ])('%j with %j', async (text, env, expected) => expect(await places(text, env)).toMatchObject(expected));

  it.each([
    ['host=h database=shop user=u', {}, '"database". Did you mean "dbname"?'],
    ['postgres://h?sslmod=verify-full', {}, '"sslmod". Did you mean "sslmode"?'],
    ['postgres://u:p@h/d?pgbouncer=true', {}, '"pgbouncer". Remove it'],
    ['postgres://h?channel_binding=yes', {}, 'channel_binding, which is supported only as disable or prefer or require'],
    ['postgres://ep-a-1-pooler.us-east-2.aws.neon.tech/d', {}, 'Use the host ep-a-1.us-east-2.aws.neon.tech.'],
    ['postgres://postgres.ref@aws-0-eu-west-1.pooler.supabase.com:5432/postgres', {}, 'db.PROJECT.supabase.co'],
    ['postgres://db.ref.supabase.co:6543/postgres', {}, 'Use port 5432'],
    ['host=shop.postgres.database.azure.com port=6432', {}, 'Use port 5432'],
    ['host=h target_session_attrs=read-write', {}, 'target_session_attrs'],
    ['host=h', { PGSSLCRL: 'revoked.crl' }, 'PGSSLCRL'],
    ['host=h', { PGTZ: 'UTC' }, 'PGTZ'],
    ['host=h', { PGSERVICE: 'shop' }, 'The service shop is not defined'],
    ['service=shop', { PGSERVICEFILE: '/nonexistent/file' }, 'Cannot read /nonexistent/file'],
    ['Host=h;Port=5432;Database=shop', {}, 'semicolons'],
    ['postgres://h?sslmode', {}, 'without an ='],
    ['host=/tmp', {}, 'socket'],
    ['host=a,b port=1,2,3', {}, 'different numbers'],
    ['hostaddr=db1', {}, 'no IP address'],
    ['host=h hostaddr=10.0.0.1 sslmode=verify-full', {}, 'hostaddr'],
    ['host=h sslrootcert=system sslmode=require', {}, 'needs sslmode=verify-full'],
  ])('%j with %j is refused by name', (text, env, cause) => expect(places(text, env)).rejects.toThrow(cause));

  it.each([
    'password=a SECRET=b SECRET2=c',
    'postgres://h?password=a&SECRET=b',
    'user= password=SECRET',
    'user=u;password=SECRET',
  ])('%j is refused without its password', async (text) => {
    const { message, details } = await places(text).catch((error) => error);
    expect([message, ...details].join()).not.toContain('SECRET');
  });

  it('drops no keyword and no variable', async () => {
    const read = ['host', 'hostaddr', 'port', 'dbname', 'user', 'password', 'passfile', 'service', 'sslmode', 'sslrootcert'];
    for (const [keyword, { variable }] of KEYWORDS) {
      if ([...read, 'sslcert', 'sslkey', 'sslpassword', 'options', 'fallback_application_name'].includes(keyword)) continue;
      await expect(places(`${keyword}=odd`)).rejects.toThrow(keyword);
      if (variable) await expect(places('host=h', { [variable]: 'odd' })).rejects.toThrow(variable);
    }
  });

  it('ranks the string, the service and the variables as libpq does', async () => {
    const folder = await mkdtemp(join(tmpdir(), 'replorch-home-'));
    onTestFinished(() => rm(folder, { recursive: true }));
    await writeFile(
      join(folder, '.pg_service.conf'),
      '[shop]\nhost=own\nport=1\nport=2\nuser=a\n[odd]\nsslcrl=x\n[shop]\ndbname=late',
    );
    await writeFile(join(folder, 'pg_service.conf'), '[shop]\nhost=hidden\n[other]\nhost=system');
    const env = { HOME: folder, PGSYSCONFDIR: folder, PGSERVICE: 'shop', PGHOST: 'variable', PGDATABASE: 'd' };
    expect(await places('user=u', env)).toMatchObject([{ host: 'own', port: 1, username: 'u', database: 'd' }]);
    expect(await places('service=other', env)).toMatchObject([{ host: 'system' }]);
    await expect(places('service=odd', env)).rejects.toThrow(/odd in .*pg_service.conf sets sslcrl/);
  });

  it('is the first of several hosts that listens, and none for a stored credential', async () => {
    const api = await scriptedApi(() => ({}));
    const [closed, open] = [await freePort(), Number(new URL(api.url).port)];
    const text = `host=127.0.0.1,127.0.0.1,127.0.0.1 port=${closed},${open},${closed}`;
    expect(await firstListening(await places(text))).toMatchObject({ port: open });
    expect(await run(['credentials', 'set', 'local:a', text], api.env)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('3 hosts'),
    });
  });
});

describe('pg_service.conf', () => {
  it('gives back what was written, however the file was saved', () => {
    const values = fc.dictionary(
      fc.constantFrom('dbname', 'user', 'password'),
      awkward.map((text) => `${text}.`),
    );
    fc.assert(
      fc.property(
        values,
        fc.constantFrom('\n', '\r\n', ' \n\t'),
        fc.constantFrom('utf8', 'utf16le'),
        (settings, end, encoding) => {
          const lines = [
            '\ufeff# ours',
            '[shop2]',
            'broken',
            '[shop]',
            ...Object.entries(settings).map((pair) => pair.join('=')),
            '[z]',
            'port=1',
          ];
          const text = decodeText(Buffer.from(lines.join(end), encoding), 'f');
          expect(Object.fromEntries(findService(text, 'shop', 'f'))).toEqual({ ...settings });
        },
      ),
      SEEDED,
    );
  });

  it.each(['SECRET', 'service=other', 'port="1"', 'port=1 # ours'])('names the line of %j, and does not quote it', (line) =>
    expect(() => findService(`[a]\nhost = h\n${line}`, 'a', 'f')).toThrow(/^f:3: (?!.*SECRET)/),
  );
});

describe('.pgpass', () => {
  const login = { host: 'h', port: 5432, database: 'd', username: 'u' };

  it('takes the first line that matches, and skips comments and short lines', () => {
    const lines = ['#h:*:*:*:comment', 'h:*:*:u', 'h:1:*:*:port', '\\*:*:*:*:star', '*:5432:d:*:right:extra', '*:*:*:*:late'];
    expect(findInPgpass(lines.join('\n'), login)).toBe('right');
    expect(findInPgpass(lines.slice(0, 4).join('\n'), login)).toBeUndefined();
  });

  it('gives back whatever was escaped', () => {
    const escaped = (field) => field.replace(/[\\:*]/g, '\\$&');
    fc.assert(
      fc.property(awkward, awkward, awkward, (database, username, password) => {
        const line = `h:5432:${[database, username, password].map(escaped).join(':')}`;
        expect(findInPgpass(line, { ...login, database, username })).toBe(password);
        expect(findInPgpass(line, { ...login, database, username: `${username}x` })).toBeUndefined();
      }),
      SEEDED,
    );
  });
});

describe('the password of `credentials set`', () => {
  const args = ['credentials', 'set', 'local:a', 'postgres://u@h:6543/d'];
  const stored = { id: 'local:a', host: 'h', port: 6543, database: 'd', username: 'u', password: PASSWORD };
  const service = () => scriptedApi(() => [201, { credentialId: 'local:a' }]);
  const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');

  async function pgpass(content, mode) {
    const folder = await mkdtemp(join(tmpdir(), 'replorch-home-'));
    onTestFinished(() => rm(folder, { recursive: true }));
    await writeFile(join(folder, '.pgpass'), content, { mode });
    return folder;
  }

  it('comes from standard input, PGPASSWORD or a .pgpass saved on Windows', async () => {
    const api = await service();
    await run([...args, '--password-stdin'], { ...api.env, PGPASSWORD: 'other' }, utf16(`${PASSWORD}\r\n`));
    await run(args, { ...api.env, PGPASSWORD: PASSWORD });
    await run(args, { ...api.env, HOME: await pgpass(`\ufeffh:6543:d:u:${PASSWORD}\r\n`, 0o600) });
    expect(api.calls.map(({ body }) => JSON.parse(body))).toEqual([stored, stored, stored]);
  });

  it('is asked for on a terminal, and not shown', async () => {
    const api = await service();
    const session = startOnTerminal(args, api.env);
    await session.printed(/Password for u at h:6543\/d:/);
    session.child.stdin.write(`${PASSWORD}\r`);
    expect((await session.ended).code).toBe(0);
    expect(JSON.parse(api.calls[0].body)).toEqual(stored);
  });

  it('is not taken from a file that others may read, and the error lists the other ways', async () => {
    const api = await service();
    const { code, stderr } = await run(args, { ...api.env, HOME: await pgpass(`*:*:*:*:${PASSWORD}`, 0o644) });
    expect(stderr).toMatch(/chmod 600[\s\S]*PGPASSWORD.*--password-stdin/);
    expect([code, api.calls]).toEqual([2, []]);
  });

  it('is hidden when a URL is given where something else belongs', async () => {
    const { code, stderr } = await run(['health', `postgres://u:${PASSWORD}@h/d`]);
    expect([code, stderr]).toEqual([2, expect.stringContaining('postgres://u:[redacted]@h/d')]);
  });
});
