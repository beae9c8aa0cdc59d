import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { ORDERS, startInstallation } from '../cli/support/installation.ts';
import { startDaemon } from '../infra/support/daemon.ts';
import { findProgram } from '../infra/support/programs.ts';
import { makeCertificate } from '../support/client-certificates.ts';
import { PASSWORD, startServer, VERSIONS } from '../support/servers.ts';
import { startTokenChecker } from '../support/token-checker.ts';
import { button, confirm, fill, loginFields, told, typeLogin, useBrowser } from './support/browser.ts';

const open = useBrowser();
const program = await findProgram('vault');
const VAULT_TOKEN = 'root-of-the-test';

// A container cannot reach the checker of IAM tokens.
describe.skipIf(!program || process.env.REPLORCH_TEST_DOCKER === 'true')('logins that are stored from the page', () => {
  const folder = mkdtempSync(join(tmpdir(), 'replorch-console-logins-'));
  const authority = makeCertificate(folder, 'authority', 'authority');
  const certified = makeCertificate(folder, 'certified', 'certified', 'authority');
  let vault, checker, subscriber, installation;

  beforeAll(async () => {
    const argsFor = (port) => [
      'server',
      '-dev',
      '-dev-no-store-token',
      `-dev-listen-address=127.0.0.1:${port}`,
      `-dev-root-token-id=${VAULT_TOKEN}`,
    ];
    [vault, checker] = await Promise.all([
      startDaemon(program, argsFor, '/v1/sys/health', { HOME: folder }),
      startTokenChecker(),
    ]);
    const hba = ['local all all trust', 'hostssl all certified all cert', checker.hbaLine, 'host all all all scram-sha-256'];
    const files = { 'pg_hba.conf': `${hba.join('\n')}\n`, 'server.crt': authority.sslcert, 'server.key': authority.sslkey };
    const settings = { ssl: 'on', ssl_ca_file: 'server.crt' };
    const aws = {
      AWS_ACCESS_KEY_ID: 'testing',
      AWS_SECRET_ACCESS_KEY: 'testing',
      AWS_REGION: 'us-east-1',
      AWS_ENDPOINT_URL: 'http://127.0.0.1:1',
    };
    [subscriber, installation] = await Promise.all([
      startServer({ version: VERSIONS.subscriber, settings, files, side: 'subscriber' }),
      startInstallation({ VAULT_ADDR: vault.url, VAULT_TOKEN, ...aws }),
    ]);
    await subscriber.run('postgres', 'postgres', [
      'create role certified login superuser',
      'create role by_iam login superuser',
      ORDERS[0],
    ]);
  });
  afterAll(async () => {
    checker?.close();
    await Promise.all([installation?.destroy(), subscriber?.destroy(), vault?.stop()]);
    rmSync(folder, { recursive: true, force: true });
  });

  it('carry a link: a password in Vault, a client certificate, and then IAM in its place', async () => {
    const { source } = await installation.databases('vaulted');
    const page = await open(`${installation.url}/#token=${installation.token}`);
    const answers = [];
    page.on('response', (response) => answers.push(response.text().catch(() => '')));
    await page.getByRole('link', { name: 'New link' }).click();
    await fill(page, { Name: 'vaulted', Tables: 'public.orders' });

    const inVault = { ...loginFields(installation.pair.source.endpoint('vaulted')), 'Credential id': 'vault:secret/shop/source' };
    await typeLogin(page, 'source', inVault);
    await confirm(page, 'Store');
    await told(page, 'Stored vault:secret/shop/source.');
    const held = await fetch(`${vault.url}/v1/secret/data/shop/source`, { headers: { 'x-vault-token': VAULT_TOKEN } });
    expect((await held.json()).data.data).toMatchObject({ database: 'vaulted', password: PASSWORD });

    const dialog = await typeLogin(page, 'subscriber', {
      ...loginFields({ ...subscriber.endpoint('postgres', 'certified'), password: '' }),
      sslmode: 'verify-ca',
      'Certificates to trust': authority.sslcert,
      'Client certificate': certified.sslcert,
      'Its private key': authority.sslkey,
    });
    await confirm(page, 'Store');
    await dialog.getByRole('alert').getByText('is not the key of the first certificate').waitFor();
    await fill(dialog, { 'Its private key': certified.sslkey });
    await confirm(page, 'Store');
    await told(page, 'Stored local:vaulted-subscriber.');
    await button(page, 'Run preflight').click();
    await button(page, 'Create the link').click();
    await page.getByRole('heading', { name: 'vaulted is healthy' }).waitFor();

    await page.getByRole('link', { name: 'Settings' }).click();
    await typeLogin(page, 'subscriber', { User: 'by_iam', 'Client certificate': '', Authentication: 'iam' });
    checker.accepts = false;
    await confirm(page, 'Test and replace');
    await dialog.getByRole('alert').getByText('does not work for vaulted').waitFor();
    checker.accepts = true;
    await confirm(page, 'Test and replace');
    await told(page, 'Stored local:vaulted-subscriber.');
    expect(checker.tokens.at(-1)).toContain('DBUser=by_iam');

    await source.sql('insert into orders values (101, 1)');
    await expect.poll(() => subscriber.probe('postgres', 'select from orders'), { timeout: 60_000 }).toHaveLength(101);
    expect((await installation.client.health('vaulted')).status).toBe('healthy');
    const received = (await Promise.all(answers)).join();
    for (const secret of [PASSWORD, certified.sslkey.split('\n')[2]]) expect(received).not.toContain(secret);
  });
});
