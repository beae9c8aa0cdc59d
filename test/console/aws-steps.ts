import { describe, expect, onTestFinished, test } from 'vitest';
import { start } from '../cli/support/program.ts';
import { startStub } from '../infra/support/http-stub.ts';
import { account, aws, onSource, onSubscriber, scheduleUntil, servers } from '../infra/support/installation.ts';
import { REGION } from '../infra/support/template.ts';
import { PASSWORD } from '../support/servers.ts';
import { button, confirm, fill, loginFields, region, told, typeLogin, useBrowser } from './support/browser.ts';

/** `replorch console` in front of the deployed functions. The gateway only checks that a call is signed for it. */
async function startConsole() {
  const gateway = await startStub(({ method, url, headers, body }) =>
    /^AWS4-HMAC-SHA256 Credential=admin\/.*\/execute-api\//.test(headers.authorization)
      ? account.call(method, url.replace('/api/v1', ''), body ? JSON.parse(body) : undefined)
      : { status: 403, body: { message: 'Forbidden' } },
  );
  const keys = { AWS_ACCESS_KEY_ID: 'admin', AWS_SECRET_ACCESS_KEY: 'testing', AWS_ENDPOINT_URL: gateway.url };
  const program = start(['console', '--url', gateway.url, '--auth', 'aws', '--region', REGION], keys);
  onTestFinished(() => program.stop().then(gateway.stop));
  const [address] = await program.printed(/http:\S+#token=\S+/);
  return address;
}

/** A step of the deployed stack's test, which it shares the emulated account with. */
export function consoleSteps() {
  describe('the console', () => {
    const open = useBrowser();

    test('stores logins in Secrets Manager, and creates, heals and deletes a link, through replorch console', async () => {
      const table = 'create table consoled (id int primary key)';
      await Promise.all([onSource(table), onSubscriber(table)]);
      const page = await open(await startConsole());
      await page.getByRole('link', { name: 'New link' }).click();
      await page.getByText('How the servers reach each other').click();
      await fill(page, {
        Name: 'consoled',
        Tables: 'public.consoled',
        'Source host, from the subscriber': servers.source.hostFromPeers,
      });
      for (const side of ['source', 'subscriber']) {
        await typeLogin(page, side, loginFields(servers[side].endpoint('postgres')));
        await confirm(page, 'Store');
        await told(page, `Stored secretsmanager:replorch/consoled-${side}.`);
      }
      await button(page, 'Run preflight').click();
      await button(page, 'Create the link').click();
      await told(page, 'Created consoled.');
      await scheduleUntil('consoled', 'healthy');

      await onSource('alter table consoled add note text', "insert into consoled values (1, 'new')");
      await button(page, 'Approve 1 action').click();
      await page.getByRole('dialog').getByText(`Writes go to the source 127.0.0.1:${servers.source.port}/postgres`).waitFor();
      await confirm(page, 'Apply');
      await told(page, 'Applied 1 action.');
      await scheduleUntil('consoled', 'healthy');
      await expect.poll(() => onSubscriber('table consoled'), { timeout: 60_000 }).toEqual([{ id: 1, note: 'new' }]);
      await region(page, 'Timeline')
        .getByText(/by .*alex/)
        .first()
        .waitFor();

      await page.getByRole('link', { name: 'Settings' }).click();
      const dialog = await typeLogin(page, 'source', { Password: 'wrong' });
      await confirm(page, 'Test and replace');
      await dialog.getByRole('alert').getByText('does not work for consoled').waitFor();
      await confirm(page, 'Cancel');
      const { SecretString } = await aws.secrets.getSecretValue({ SecretId: 'replorch/consoled-source' });
      expect(JSON.parse(SecretString).password).toBe(PASSWORD);

      await button(page, 'Delete the link').click();
      await confirm(page, 'Delete');
      await told(page, 'Deleted consoled.');
    });
  });
}
