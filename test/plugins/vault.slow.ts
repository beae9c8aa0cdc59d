import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { freePort } from '../../src/local/postgres/throwaway-server.ts';
import { vaultFromEnvironment } from '../../src/plugins/vault/from-environment.ts';
import { Credentials } from '../../src/supervisor/credentials.ts';
import { startDaemon } from '../infra/support/daemon.ts';
import { forward, startStub } from '../infra/support/http-stub.ts';
import { findProgram } from '../infra/support/programs.ts';
import { until } from '../support/until.ts';

const program = await findProgram('vault');
const ROOT_TOKEN = 'root-of-the-test';
const LOGIN = { username: 'repl', password: 'Hu5hword' };
const DOWN = { kind: 'upstream', code: 'store-failed' };

describe.skipIf(!program)('on a real Vault server', () => {
  const folder = mkdtempSync(join(tmpdir(), 'replorch-vault-'));
  let vault, plainUrl, approle;
  const open = (env) => new Credentials(vaultFromEnvironment({ VAULT_ADDR: plainUrl, ...env }));
  const asRoot = (env = {}) => open({ VAULT_TOKEN: ROOT_TOKEN, ...env });

  async function admin(method, path, body = undefined) {
    const headers = { 'x-vault-token': ROOT_TOKEN };
    const response = await fetch(`${plainUrl}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return response.status === 204 ? undefined : response.json();
  }

  beforeAll(async () => {
    // The development listener has TLS, and a second one has none.
    const tlsPort = await freePort();
    const argsFor = (port) => {
      writeFileSync(join(folder, 'plain.hcl'), `listener "tcp" {\n address = "127.0.0.1:${port}"\n tls_disable = true\n}`);
      const dev = [`-dev-listen-address=127.0.0.1:${tlsPort}`, `-dev-root-token-id=${ROOT_TOKEN}`, `-dev-tls-cert-dir=${folder}`];
      return ['server', '-dev-tls', '-dev-no-store-token', `-config=${join(folder, 'plain.hcl')}`, ...dev];
    };
    vault = {
      ...(await startDaemon(program, argsFor, '/v1/sys/health', { HOME: folder })),
      tlsUrl: `https://127.0.0.1:${tlsPort}`,
    };
    plainUrl = vault.url;
    await until('the secret mount', () => admin('POST', 'secret/data/db/orders', { data: LOGIN }).catch(() => false));
    await admin('POST', 'sys/mounts/team/kv', { type: 'kv', options: { version: '2' } });
    await admin('POST', 'sys/mounts/old', { type: 'kv' });
    await admin('PUT', 'sys/policies/acl/reader', { policy: 'path "secret/data/db/*" { capabilities = ["read"] }' });
    await admin('POST', 'sys/auth/approle', { type: 'approle' });
    await admin('POST', 'auth/approle/role/replorch', { token_policies: ['reader'] });
    approle = {
      VAULT_ROLE_ID: (await admin('GET', 'auth/approle/role/replorch/role-id')).data.role_id,
      VAULT_SECRET_ID: (await admin('POST', 'auth/approle/role/replorch/secret-id')).data.secret_id,
    };
  });

  afterAll(async () => {
    await vault?.stop();
    rmSync(folder, { recursive: true, force: true });
  });

  test('a secret is stored, rotated and deleted, under a mount with a slash in its name', async () => {
    const [credentials, id] = [asRoot(), 'vault:team/kv/eu/data/a#b?'];
    await until('the new mount', () =>
      credentials.put(id, LOGIN).then(
        () => true,
        () => false,
      ),
    );
    expect((await admin('GET', 'team/kv/data/eu/data/a%23b%3F')).data.data).toEqual(LOGIN);
    const { version } = await credentials.read(id);
    await credentials.put(id, LOGIN);
    expect((await credentials.read(id)).version).toBe(version);
    await credentials.put(id, { ...LOGIN, password: 'next' });
    expect((await credentials.read(id)).version).not.toBe(version);
    await credentials.delete(id);
    expect([await credentials.exists(id), await credentials.exists('vault:team/kv/never')]).toEqual([false, false]);

    await admin('DELETE', 'team/kv/metadata/eu/data/a%23b%3F');
    await credentials.put(id, { ...LOGIN, password: 'anew' });
    expect((await credentials.read(id)).version).not.toBe(version);
  });

  test("storing keeps another program's fields, and works where cas is required, also after a delete", async () => {
    const [credentials, id] = [asRoot(), 'vault:secret/strict'];
    const stored = async () => (await admin('GET', 'secret/data/strict')).data.data;
    await admin('POST', 'secret/metadata/strict', { cas_required: true });
    await credentials.put(id, LOGIN);
    await admin('POST', 'secret/data/strict', { data: { ...LOGIN, host: 'old', owner: 'team' }, options: { cas: 1 } });
    await credentials.put(id, { ...LOGIN, password: 'next' });
    expect(await stored()).toEqual({ ...LOGIN, password: 'next', owner: 'team' });
    await credentials.delete(id);
    await credentials.put(id, LOGIN);
    expect(await stored()).toEqual(LOGIN);
  });

  test('an AppRole needs only the right to read, and logs in again when its token is revoked', async () => {
    const credentials = open(approle);
    expect((await credentials.read('vault:secret/db/orders')).secret).toEqual(LOGIN);
    await admin('PUT', 'sys/leases/revoke-prefix/auth/approle/login', { sync: true });
    expect(await credentials.exists('vault:secret/db/orders')).toBe(true);
    await expect(credentials.exists('vault:secret/payroll')).rejects.toThrow('its policy lacks this path');
    await expect(credentials.put('vault:secret/db/new', LOGIN)).rejects.toMatchObject(DOWN);
  });

  test('a token file is read again when its token is refused', async () => {
    const file = join(folder, 'token');
    writeFileSync(file, 'expired');
    const credentials = open({ VAULT_TOKEN_FILE: file });
    await expect(credentials.exists('vault:secret/db/orders')).rejects.toMatchObject(DOWN);
    writeFileSync(file, `\uFEFF${ROOT_TOKEN}\r\n`);
    expect(await credentials.exists('vault:secret/db/orders')).toBe(true);
  });

  test('a private certificate authority is trusted only when given', async () => {
    const exists = (env) => asRoot({ VAULT_ADDR: `${vault.tlsUrl}/`, ...env }).exists('vault:secret/db/orders');
    await expect(exists({})).rejects.toThrow('certificate');
    expect(await exists({ VAULT_CACERT: join(folder, 'vault-ca.pem') })).toBe(true);
  });

  // Only Vault Enterprise has namespaces, so this shows no more than that each request names one.
  test("a standby's 412 is tried again, and its redirect is followed unless it leads to another path", async ({
    onTestFinished,
  }) => {
    let [behind, detour] = [2, ''];
    const standby = await startStub(({ url }) =>
      behind-- > 0
        ? { status: 412, body: { errors: [] } }
        : { status: 307, headers: { location: plainUrl + detour + url }, body: '' },
    );
    onTestFinished(standby.stop);
    expect((await open({ ...approle, VAULT_ADDR: standby.url }).read('vault:secret/db/orders')).secret).toMatchObject(LOGIN);
    detour = '/elsewhere';
    await expect(asRoot({ VAULT_ADDR: standby.url }).read('vault:secret/db/orders')).rejects.toThrow('redirects to another path');
  });

  test('the namespace goes with every request, the login too', async () => {
    const proxy = await startStub(({ headers: { 'x-vault-namespace': _, ...headers }, ...rest }) =>
      forward({ ...rest, headers }, plainUrl),
    );
    const exists = await open({ ...approle, VAULT_ADDR: proxy.url, VAULT_NAMESPACE: 'admin/team' }).exists(
      'vault:secret/db/orders',
    );
    await proxy.stop();
    expect([exists, ...proxy.requests.map(({ headers }) => headers['x-vault-namespace'])]).toEqual([
      true,
      ...Array(3).fill('admin/team'),
    ]);
  });

  test.each([
    ['vault:orders', {}, 'is not a mount and a path'],
    ['vault:secret/../sys/mounts', {}, 'is not a mount and a path'],
    ['vault:old/orders', {}, 'old/ is not a KV version 2 mount'],
    ['vault:typo/orders', {}, 'no such mount'],
    ['vault:secret/db/orders', { VAULT_TOKEN: '' }, 'Set VAULT_TOKEN'],
    ['vault:secret/db/orders', { VAULT_ROLE_ID: 'wrong', VAULT_SECRET_ID: 'wrong too' }, 'the AppRole login failed'],
  ])('%s with %j says: %s', (id, env, message) => expect(asRoot(env).exists(id)).rejects.toThrow(message));

  test('a mount that is gone, a sealed Vault and a stopped one are failures, never a missing secret', async () => {
    const credentials = asRoot();
    expect(await credentials.exists('vault:team/kv/never')).toBe(false);
    await admin('DELETE', 'sys/mounts/team/kv');
    await expect(credentials.exists('vault:team/kv/never')).rejects.toMatchObject(DOWN);
    await admin('PUT', 'sys/seal');
    await expect(credentials.exists('vault:secret/db/orders')).rejects.toThrow('sealed');
    await vault.stop();
    await expect(credentials.exists('vault:secret/db/orders')).rejects.toMatchObject(DOWN);
  });
});

test("a proxy's own 404 is a failure", async () => {
  const proxy = await startStub(() => ({ status: 404, body: '<html>Not Found</html>' }));
  const stores = vaultFromEnvironment({ VAULT_ADDR: proxy.url, VAULT_TOKEN: 'any' });
  const failure = await new Credentials(stores).exists('vault:secret/orders').catch((error) => error);
  await proxy.stop();
  expect(failure).toMatchObject(DOWN);
});

test('without an address there is no store, and a bad one says what to set', () => {
  expect(vaultFromEnvironment({})).toEqual([]);
  expect(() => vaultFromEnvironment({ VAULT_ADDR: 'localhost:8200' })).toThrow('Set VAULT_ADDR to one such as');
});
