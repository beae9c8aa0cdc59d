import { createPrivateKey } from 'node:crypto';
import { chmodSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { startLocalService } from '../../src/cli/local-service.ts';
import { ReplorchClient } from '../../src/client/client.ts';
import { withSession } from '../../src/postgres/session.ts';
import { run } from '../cli/support/program.ts';
import { makeCertificate } from '../support/client-certificates.ts';
import { useScenarios } from '../support/scenario.ts';
import { PASSWORD, STORED_PASSWORD, startServer, VERSIONS } from '../support/servers.ts';
import { startTokenChecker } from '../support/token-checker.ts';
import { until } from '../support/until.ts';
import { firstValue, TABLE } from './probes.ts';

const folder = mkdtempSync(join(tmpdir(), 'replorch-logins-'));
const authority = makeCertificate(folder, 'authority', 'authority');
const certified = makeCertificate(folder, 'certified', 'certified', 'authority');
const BY_CERTIFICATE = { ...certified, password: undefined, sslmode: 'require' };
const BY_IAM = { authentication: 'iam', password: undefined, sslmode: 'require' };

let checker;

const shared = useScenarios(async () => {
  checker = await startTokenChecker();
  const hba = [
    'local all all trust',
    'hostssl all certified all cert',
    'hostnossl all certified all reject',
    checker.hbaLine,
    'host all all all scram-sha-256',
  ];
  const files = {
    'pg_hba.conf': `${hba.join('\n')}\n`,
    'server.crt': authority.sslcert,
    'server.key': authority.sslkey,
    'stream.crt': certified.sslcert,
    'stream.key': certified.sslkey,
  };
  const start = async (side) => {
    const settings = { ssl: 'on', ssl_ca_file: 'server.crt' };
    const server = await startServer({ version: VERSIONS[side], settings, files, side });
    await server.run('postgres', 'postgres', ['create role certified login superuser', 'create role by_iam login superuser']);
    return server;
  };
  const [source, subscriber] = await Promise.all([start('source'), start('subscriber')]);
  return { source, subscriber, destroy: () => Promise.all([source.destroy(), subscriber.destroy()]) };
});

afterAll(() => {
  checker?.close();
  rmSync(folder, { recursive: true });
});

const logIn = (username, fields) =>
  withSession({ ...shared.servers.source.endpoint('postgres', username), ...fields }, {}, async (session) => {
    const { rows } = await session.query('select ssl, client_dn from pg_stat_ssl where pid = pg_backend_pid()');
    return rows[0];
  });

describe('client certificates', () => {
  test("carry a whole link, whose subscription needs files on the subscriber's server", async (context) => {
    const t = await shared.scenario(context);
    await t.both(TABLE);
    await t.source('insert into t (id) values (1)');
    const ids = {
      sourceCredentialId: await t.credential('certified', t.from, 'certified', BY_CERTIFICATE),
      subscriberCredentialId: await t.credential('certified-too', t.to, 'certified', BY_CERTIFICATE),
    };
    expect((await t.request(ids)).body.findings).toMatchObject([
      { code: 'cannot-connect', remedy: expect.stringContaining('sslcertFromSubscriber') },
    ]);
    await t.subscriber(`create role ordinary login password '${STORED_PASSWORD}'`);
    const asOrdinary = await t.request({ ...ids, subscriberCredentialId: await t.credential('ordinary', t.to, 'ordinary') });
    expect(JSON.stringify(asOrdinary.body.findings)).toContain("only a superuser's subscription may log in without one");
    const files = { sslcertFromSubscriber: 'stream.crt', sslkeyFromSubscriber: 'stream.key' };
    await t.link({ ...ids, source: { hostFromSubscriber: t.from.server.hostFromPeers, ...files } });
    expect((await t.job('verify')).state).toBe('succeeded');

    const foreign = makeCertificate(folder, 'foreign', 'someone else', 'authority');
    await t.credential('certified-too', t.to, 'certified', { ...BY_CERTIFICATE, ...foreign });
    expect((await t.finds('credential-rejected')).remedy).toContain('is made out to certified');
    const told = [shared.world.log, await t.ok('GET', '/events'), await shared.world.services.registry.get(t.name)];
    for (const { sslkey } of [certified, foreign]) expect(JSON.stringify(told)).not.toContain(sslkey.split('\n')[2]);
  });

  test('one from an unknown authority is a refused login, not a server that is down', async () => {
    const unknown = makeCertificate(folder, 'unknown', 'certified');
    await expect(logIn('certified', { ...BY_CERTIFICATE, ...unknown })).rejects.toMatchObject({ loginRejected: true });
  });

  test("a server that asks for a password is not given the service's PGPASSWORD", async ({ onTestFinished }) => {
    vi.stubEnv('PGPASSWORD', PASSWORD);
    onTestFinished(() => vi.stubEnv('PGPASSWORD', undefined));
    await expect(logIn('postgres', BY_CERTIFICATE)).rejects.toThrow('asks for a password');
  });
});

// A container cannot reach the checker.
describe.skipIf(process.env.REPLORCH_TEST_DOCKER === 'true')('IAM authentication', () => {
  test('sends a token for this server and role, and only over TLS, whatever the sslmode', async () => {
    for (const sslmode of ['disable', 'allow']) expect((await logIn('by_iam', { ...BY_IAM, sslmode })).ssl).toBe(true);
    const signed = `^127.0.0.1:${shared.servers.source.port}/\\?Action=connect&DBUser=by_iam&.*X-Amz-Signature=[0-9a-f]{64}`;
    expect(checker.tokens.at(-1)).toMatch(new RegExp(signed));
  });

  test("serves the administrator and the subscriber, and never becomes the subscription's login", async (context) => {
    const t = await shared.scenario(context);
    await t.both(TABLE);
    const onSource = await t.credential('iam', t.from, 'by_iam', BY_IAM);
    expect((await t.request({ sourceCredentialId: onSource })).body.findings).toMatchObject([
      { code: 'cannot-connect', message: expect.stringMatching(/needs a password.*expires after 15 minutes/) },
    ]);
    const subscriberCredentialId = await t.credential('iam-too', t.to, 'by_iam', BY_IAM);
    t.withoutGrants = true;
    expect((await t.request({ subscriberCredentialId, engine: 'pglogical' })).body.findings).toContainEqual(
      expect.objectContaining({ message: expect.stringContaining(`${subscriberCredentialId} needs a password`) }),
    );
    await t.link({ sourceAdminCredentialId: onSource, subscriberCredentialId });
    expect((await t.job('verify')).state).toBe('succeeded');

    await t.credential('source', t.from, 'by_iam', BY_IAM);
    expect((await t.finds('credential-rejected')).message).toContain('expires after 15 minutes');
    const stored = t.subscriber(`select subconninfo from pg_subscription where subname = '${t.name}'`);
    expect(await firstValue(stored)).toContain(`user='${t.replicator}'`);

    checker.accepts = false;
    const { findings } = await t.health();
    checker.accepts = true;
    expect(findings).toContainEqual(expect.objectContaining({ remedy: expect.stringContaining('rds-db:connect') }));
    expect(JSON.stringify([findings, shared.world.log])).not.toContain('X-Amz');
  });
});

describe('under serve', () => {
  const secrets = join(folder, 'secrets');
  const logged = [];
  let service, client, env;
  beforeAll(async () => {
    mkdirSync(secrets);
    const options = { host: '127.0.0.1', port: 0, dataDir: join(folder, 'data'), interval: 0.5 };
    const allowed = { allowHost: [shared.servers.source.hostFromPeers], allowFolder: [secrets] };
    const keep = (...entry) => logged.push(entry);
    service = await startLocalService({ ...options, ...allowed }, { info: keep, error: keep });
    client = new ReplorchClient(service);
    env = { REPLORCH_URL: service.url, REPLORCH_TOKEN: service.token };
  });
  afterAll(() => service?.stop());

  test('the CLI stores a certificate from PGSSLCERT, and a changed file reaches the subscription', async (context) => {
    const t = await shared.scenario(context);
    await t.both(TABLE);
    const key = join(folder, 'encrypted.key');
    const encryption = { type: 'pkcs8', format: 'pem', cipher: 'aes-128-cbc', passphrase: PASSWORD };
    writeFileSync(key, createPrivateKey(certified.sslkey).export(encryption), { mode: 0o644 });
    const url = `postgres://certified@127.0.0.1:${t.to.server.port}/${t.to.database}?sslpassword=${PASSWORD}`;
    const store = () =>
      run(['credentials', 'set', 'local:to', url], { ...env, PGSSLCERT: join(folder, 'certified.crt'), PGSSLKEY: key });
    expect(await store()).toMatchObject({ code: 2, stderr: expect.stringContaining('chmod 600') });
    chmodSync(key, 0o600);
    expect(await store()).toMatchObject({ code: 0, stdout: expect.stringContaining('by a client certificate') });

    const file = join(secrets, 'shop');
    const save = (role, password) => {
      writeFileSync(`${file}.new`, `\ufeffpostgres://${role}:${password}@127.0.0.1:${t.from.server.port}/${t.from.database}\r\n`);
      renameSync(`${file}.new`, file);
    };
    await t.sourceRoot(`create role rotating login superuser password '${STORED_PASSWORD}'`);
    save('rotating', PASSWORD);
    expect((await client.credentialExists(`file:${file}`)).exists).toBe(true);
    const ids = { sourceCredentialId: `file:${file}`, subscriberCredentialId: 'local:to' };
    const source = { hostFromSubscriber: t.from.server.hostFromPeers };
    await client.create({ name: 'mounted', tables: ['public.t'], source, ...ids });
    await until('a healthy link', async () => (await client.health('mounted')).status === 'healthy');

    await t.sourceRoot(`alter role rotating password '${PASSWORD}2'`);
    const [{ remedy }] = (await client.health('mounted')).findings;
    expect(remedy).toContain(`Check the password in file:${file}`);
    save('rotating', `${PASSWORD}2`);
    const conninfo = "select subconninfo from pg_subscription where subname = 'mounted'";
    await until('the new password', async () => (await firstValue(t.subscriber(conninfo))).includes(`${PASSWORD}2`));
    const endStream = 'select pg_terminate_backend(active_pid) from pg_replication_slots where database = current_database()';
    await t.sourceRoot(endStream, 'insert into t (id) values (1)');
    await until('the row', () => t.rowsAreEqual());
    expect(JSON.stringify(logged)).not.toContain(PASSWORD);
  });
});
