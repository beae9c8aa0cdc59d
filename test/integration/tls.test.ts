import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { resolveLogins } from '../../src/cli/connection/login.ts';
import { withSession } from '../../src/postgres/session.ts';
import { useScenarios } from '../support/scenario.ts';
import { PASSWORD, startServer, VERSIONS } from '../support/servers.ts';
import { firstValue, TABLE } from './probes.ts';

/** The role `encrypted` may log in only with TLS, and `clear` only without. */
const HBA = `local all all trust
hostnossl all encrypted all reject
hostssl all clear all reject
host all asked all password
host all trusted all trust
host all all all scram-sha-256
`;

const certificates = {};

/** A certificate that signs itself, and so is its own root. */
async function makeCertificate(names) {
  const cwd = await mkdtemp(join(tmpdir(), 'replorch-tls-'));
  const request = 'req -x509 -newkey rsa:2048 -nodes -days 2 -keyout key -out certificate -subj /CN=database -addext'.split(' ');
  try {
    await promisify(execFile)('openssl', [...request, `subjectAltName=${names}`], { cwd });
    return { key: await readFile(join(cwd, 'key'), 'utf8'), pem: await readFile(join(cwd, 'certificate'), 'utf8') };
  } finally {
    await rm(cwd, { recursive: true });
  }
}

// The source offers TLS with a certificate for 127.0.0.1, and not for localhost. The subscriber offers none.
const shared = useScenarios(async () => {
  // Before 15, libpq looks for an address only among the DNS names.
  const names = 'IP:127.0.0.1,DNS:127.0.0.1,DNS:host.testcontainers.internal';
  const [own, foreign] = await Promise.all([makeCertificate(names), makeCertificate(names)]);
  Object.assign(certificates, { own: own.pem, foreign: foreign.pem });
  const files = { 'server.crt': own.pem, 'server.key': own.key, 'pg_hba.conf': HBA };
  const [source, subscriber] = await Promise.all([
    startServer({ version: VERSIONS.source, settings: { ssl: 'on' }, files }),
    startServer({ version: VERSIONS.subscriber, files: { 'source.crt': own.pem } }),
  ]);
  const roles = ['encrypted', 'clear', 'asked', 'trusted'].map((role) => `create role ${role} login password '${PASSWORD}'`);
  await source.run('postgres', 'postgres', roles);
  return { source, subscriber, destroy: () => Promise.all([source.destroy(), subscriber.destroy()]) };
});

describe('each sslmode means what it does in libpq', () => {
  test.for([
    ['disable', {}, 'clear'],
    ['disable', { username: 'encrypted' }, 'refused'],
    ['allow', {}, 'clear'],
    ['allow', { username: 'encrypted' }, 'encrypted'],
    ['prefer', {}, 'encrypted'],
    ['prefer', { username: 'clear' }, 'clear'],
    ['prefer', { side: 'subscriber' }, 'clear'],
    ['require', {}, 'encrypted'],
    ['require', { side: 'subscriber' }, 'refused'],
    ['require', { root: 'foreign' }, 'refused'],
    ['verify-ca', { root: 'own', host: 'localhost' }, 'encrypted'],
    ['verify-ca', { root: 'foreign' }, 'refused'],
    ['verify-ca', {}, 'refused'],
    ['verify-full', { root: 'own' }, 'encrypted'],
    ['verify-full', { root: 'own', host: 'localhost' }, 'refused'],
    ['verify-full', { root: 'foreign' }, 'refused'],
  ])('%s with %j is %s', async ([sslmode, { side = 'source', root, ...others }, expected]) => {
    const endpoint = { ...shared.servers[side].endpoint('postgres'), sslmode, sslrootcert: certificates[root], ...others };
    const outcome = await withSession(endpoint, {}, (session) =>
      session.value(
        z.string(),
        "select case when ssl then 'encrypted' else 'clear' end from pg_stat_ssl where pid = pg_backend_pid()",
      ),
    ).catch(({ message }) => (/certificate|SSL|pg_hba/.test(message) ? 'refused' : message));
    expect(outcome).toBe(expected);
  });
});

describe('channel_binding=require', () => {
  const logIn = (side, others) =>
    withSession(
      { ...shared.servers[side].endpoint('postgres'), sslmode: 'prefer', channel_binding: 'require', ...others },
      {},
      (session) => session.value(z.string(), "select current_setting('work_mem')"),
    );

  test('logs in by SCRAM over TLS, and passes the options on', async () => {
    expect(await logIn('source', { pgoptions: '-c work_mem=5MB' })).toBe('5MB');
  });

  test.for(['asked', 'trusted'])('refuses a server on which the role is %s', async (username) => {
    await expect(logIn('source', { username })).rejects.toThrow('channel_binding is require, and the server did not use it');
  });

  test('refuses a server without TLS', async () => {
    await expect(logIn('subscriber', {})).rejects.toThrow('SSL');
  });

  test("is kept from a provider's string to the subscription", async (context) => {
    const t = await shared.scenario(context);
    await t.both(TABLE);
    const url = `postgresql://${t.replicator}:${PASSWORD}@127.0.0.1:${t.from.server.port}/${t.from.database}`;
    const { source } = await resolveLogins(
      { source: `psql '${url}?sslmode=require&channel_binding=require&options=-c%20work_mem%3D5MB'` },
      {},
    );
    await t.link({ sourceCredentialId: await t.credential('bound', t.from, t.replicator, source) });
    const stored = await firstValue(t.subscriber(`select subconninfo from pg_subscription where subname = '${t.name}'`));
    expect(stored).toContain("channel_binding='require' options='-c work_mem=5MB -c row_security=off");
  });
});

describe.concurrent('a link', () => {
  const STREAM_IS_ENCRYPTED = `select bool_and(ssl) from pg_stat_ssl join pg_replication_slots on active_pid = pid
    where database = current_database()`;

  test('whose secret names no sslmode requires TLS, of the stream too', async (context) => {
    const t = await shared.scenario(context);
    await t.both(TABLE);
    const unsaid = { sslmode: undefined };
    const refused = await t.request({ subscriberCredentialId: await t.credential('unsaid', t.to, 'postgres', unsaid) });
    expect(refused.body.findings).toMatchObject([{ code: 'cannot-connect', message: expect.stringContaining('SSL') }]);
    await t.link({ sourceCredentialId: await t.credential('tls', t.from, t.replicator, unsaid) });
    expect(await firstValue(t.sourceRoot(STREAM_IS_ENCRYPTED))).toBe(true);
  });

  test("with verify-full needs the root certificate on the subscriber's server as well", async (context) => {
    const t = await shared.scenario(context);
    await t.both(TABLE);
    const secret = { sslmode: 'verify-full', sslrootcert: certificates.own };
    const sourceCredentialId = await t.credential('tls', t.from, t.replicator, secret);
    const refused = await t.request({ sourceCredentialId });
    expect(refused.body.findings).toMatchObject([
      { code: 'cannot-connect', remedy: expect.stringContaining('sslrootcertFromSubscriber') },
    ]);
    const source = { hostFromSubscriber: t.from.server.hostFromPeers, sslrootcertFromSubscriber: 'source.crt' };
    await t.link({ sourceCredentialId, source });
    expect(await firstValue(t.sourceRoot(STREAM_IS_ENCRYPTED))).toBe(true);
  });
});
