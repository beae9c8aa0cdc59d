import { afterAll, beforeAll, expect, it } from 'vitest';
import { ORDERS, startInstallation } from '../cli/support/installation.ts';
import { paste } from '../cli/support/pasting.ts';
import { PASSWORD } from '../support/servers.ts';
import {
  button,
  confirm,
  copied,
  expectPresentable,
  fill,
  loginFields,
  press,
  region,
  told,
  typeLogin,
  useBrowser,
} from './support/browser.ts';

const open = useBrowser();
let installation;
beforeAll(async () => {
  installation = await startInstallation();
});
afterAll(() => installation?.destroy());

async function openAt(path, screen = undefined) {
  const page = await open(`${installation.url}/#token=${installation.token}`, screen);
  await page.getByRole('link', { name: 'New link' }).waitFor();
  await page.evaluate((address) => location.assign(address), `#${path}`);
  return page;
}

const addressOf = (side, database) => `127.0.0.1:${installation.pair[side].port}/${database}`;

it("accepts a finding and cuts over, refuses a second admin's stale confirmation, and names the servers as they now are", async () => {
  const { client, pair } = installation;
  const { source, spec } = await installation.databases('turning', [...ORDERS, 'create table audit (id int primary key)']);
  const subscriberFromSource = { host: pair.subscriber.hostFromPeers };
  await client.create({ ...spec, tables: ['public.orders'], createTables: true, subscriberFromSource });
  await installation.reaches('turning', 'healthy');
  const [old, next] = [addressOf('source', 'turning'), addressOf('subscriber', 'turning')];

  const [first, second] = [await openAt('/links/turning', 'phone'), await openAt('/links/turning')];
  for (const page of [first, second]) {
    await page.getByText(`Writes go to the source ${old}`).waitFor();
    await press(page, button(page, 'Check readiness'));
    await told(page, 'Checked.');
    expect(await region(page, 'Cutover').innerText()).not.toContain('--ignore');
    await press(page, button(page, 'Accept'));
    await button(page, 'Cut over').click();
    await page
      .getByRole('dialog', { name: `Move the writes to ${next}?` })
      .getByText('left-behind:public.audit')
      .waitFor();
  }
  await expectPresentable(second, 'cutover-question');
  const emergency = await copied(second, second.getByRole('dialog').locator('pre').first());
  await press(first, button(first.getByRole('dialog'), 'Cut over'));
  await first.getByText(`Writes go to the source ${next}`).waitFor();
  await expect.poll(async () => (await client.get('turning')).cutoverStep, { timeout: 60_000 }).toBeUndefined();
  expect(paste(source, emergency)).toContain('closed');

  await confirm(second, 'Cut over');
  await told(second, 'has been cut over since you looked');
  expect((await client.get('turning')).direction).toBe('reversed');
  await expect(source.sql('insert into orders values (0, 0)')).rejects.toThrow();
  await region(second, 'Cutover').getByText(`moves the writes back to ${old}`).waitFor();

  await second.getByRole('link', { name: 'Settings' }).click();
  await region(second, 'Source').getByText(`${next}, which takes the writes`).waitFor();
  expect(await region(second, 'Source').getByLabel('Source credential', { exact: true }).inputValue()).toBe(
    spec.subscriberCredentialId,
  );
  await button(second, 'Delete the link').click();
  await second.getByRole('dialog').getByText(`The old primary, ${old}, keeps its fence`).waitFor();
  await expectPresentable(second, 'turned-deletion');
  await confirm(second, 'Cancel');
  await second.getByRole('link', { name: 'replorch' }).click();
  await second
    .getByRole('row', { name: /^turning/ })
    .getByRole('cell', { name: next })
    .waitFor();
});

it('tests a login before it replaces one in use, names its link, and loses nothing that was typed', async () => {
  const { client } = installation;
  const { spec } = await installation.link('rotating');
  const login = { id: spec.sourceCredentialId, ...installation.pair.source.endpoint('rotating'), pgoptions: '-c work_mem=8MB' };
  await client.putCredential(login);
  const version = async () => (await client.describeCredential(spec.sourceCredentialId)).version;
  const before = await version();
  const page = await openAt('/links/rotating/settings');
  const dialog = await typeLogin(page, 'source', { Password: 'wrong', sslmode: 'prefer' });
  await dialog.getByText(`This replaces ${spec.sourceCredentialId} at once, without Save, for rotating.`).waitFor();
  await confirm(page, 'Test and replace');
  await dialog
    .getByRole('alert')
    .getByText(/does not work for rotating.*password/)
    .waitFor();
  expect(await version()).toBe(before);
  await expectPresentable(page, 'refused-login');

  await confirm(page, 'Cancel');
  await typeLogin(page, 'source', { Password: PASSWORD });
  expect(await dialog.getByLabel('sslmode').inputValue()).toBe('prefer');
  await client.putCredential({ ...login, sslmode: 'allow' });
  await confirm(page, 'Test and replace');
  await dialog.getByRole('alert').getByText('has changed since you looked').waitFor();
  await confirm(page, 'Test and replace');
  await told(page, `Stored ${spec.sourceCredentialId}.`);
  expect((await client.describeCredential(spec.sourceCredentialId)).login).toMatchObject({
    sslmode: 'prefer',
    pgoptions: login.pgoptions,
  });
});

it('proposes no id that is taken, keeps a new link through Back, and makes it only with the logins that preflight tried', async () => {
  const { client, pair } = installation;
  const { subscriber, spec } = await installation.databases('vouched');
  await subscriber.sql(...ORDERS);
  await client.putCredential({ id: 'local:vouched-source', ...pair.source.endpoint('postgres') });
  const page = await openAt('/new');
  await page.getByText('How the servers reach each other').click();
  await fill(page, {
    Name: 'vouched',
    'Subscriber credential': spec.subscriberCredentialId,
    Schemas: '*',
    'Source host, from the subscriber': pair.source.hostFromPeers,
  });
  await typeLogin(page, 'source', { ...loginFields(pair.source.endpoint('vouched')), Password: 'wrong' });
  await confirm(page, 'Store');
  await told(page, 'Stored local:vouched-source-2.');
  await page.goBack();
  await page.getByRole('link', { name: 'New link' }).waitFor();
  await page.goForward();
  const preflight = async (outcome) => {
    await button(page, 'Run preflight').click();
    await region(page, 'Preflight').getByText(outcome).first().waitFor();
  };
  await preflight('password');

  await typeLogin(page, 'source', { Password: PASSWORD });
  await confirm(page, 'Store');
  await region(page, 'Preflight').waitFor({ state: 'detached' });
  await preflight("Turn off “Copy the source's rows first”");
  await page.getByLabel("Copy the source's rows first").uncheck();
  await preflight('passes');
  await expectPresentable(page, 'new-link');

  await client.putCredential({ id: spec.subscriberCredentialId, ...pair.subscriber.endpoint('vouched'), sslmode: 'prefer' });
  await button(page, 'Create the link').click();
  await told(page, 'A login has changed since preflight.');
  await preflight('passes');
  await button(page, 'Create the link').click();
  await told(page, 'Created vouched.');
  expect(await client.get('vouched')).toMatchObject({ copyData: false, schemas: ['*'] });
});

it('shows every row that an approval deletes, and deletes none that has changed since', async () => {
  const { source, subscriber } = await installation.link('colliding');
  await subscriber.sql('insert into orders select n, 1 from generate_series(101, 108) n');
  await source.sql('insert into orders select n, 2 from generate_series(101, 108) n');
  const page = await openAt('/links/colliding');
  const dialog = page.getByRole('dialog');
  const approve = async (total) => {
    await region(page, 'Conflict')
      .getByRole('row', { name: `total ${total} 2` })
      .first()
      .waitFor();
    await expect
      .poll(
        async () =>
          (await dialog.count()) ||
          button(page, 'Approve 1 action')
            .click({ timeout: 2000 })
            .catch(() => 0),
        { timeout: 60_000, interval: 500 },
      )
      .toBe(1);
    expect(await dialog.getByRole('row', { name: `total ${total} 2` }).count()).toBe(8);
  };
  await approve(1);
  await subscriber.sql('update orders set total = 3 where id > 100');
  await confirm(page, 'Apply');
  await told(page, 'The plan is no longer the one that was approved.');
  expect(await subscriber.sql('select from orders where id > 100 and total = 3')).toHaveLength(8);
  await approve(3);
  await confirm(page, 'Apply');
  await page.getByRole('heading', { name: 'colliding is healthy' }).waitFor();
});

it('lists every row that a resync would delete, before that starts', async () => {
  const { client } = installation;
  const { source, subscriber } = await installation.link('gap');
  await client.pause('gap');
  await expect
    .poll(() => source.sql("select pg_drop_replication_slot('gap')").catch(() => []), { timeout: 60_000 })
    .toHaveLength(1);
  await source.sql('delete from orders where id <= 30');
  await client.resume('gap');
  const page = await openAt('/links/gap');
  await region(page, 'Findings').getByText('slot-lost').first().waitFor();
  await button(page, 'Verify').click();
  await region(page, 'Jobs').getByText('30 extra on the subscriber').waitFor();
  await button(region(page, 'Findings'), 'Resync').first().click();
  const dialog = page.getByRole('dialog');
  await button(dialog, 'List all 30 keys').click();
  await dialog.getByText('30 keys in the whole table').waitFor();
  expect(await dialog.getByText(/^extra \(id=\d+\)$/).count()).toBe(30);
  await expectPresentable(page, 'resync');
  await confirm(page, 'Resync');
  await page.getByRole('heading', { name: 'gap is healthy' }).waitFor();
  expect(await subscriber.sql('select from orders')).toHaveLength(70);
});

it('asks before it deletes the rows of a table that is put back, and declines offers', async () => {
  const { client } = installation;
  const { subscriber, spec } = await installation.databases('back', [
    ...ORDERS,
    "create table notes (id int primary key, a text default 'x')",
  ]);
  await client.create({ ...spec, tables: ['public.orders', 'public.notes'], createTables: true, autoHeal: true });
  await installation.reaches('back', 'healthy');
  const page = await openAt('/links/back');
  await region(page, 'Plan').getByText('which the link does not need').click();
  await page.getByRole('button', { name: /^Decline/ }).click();
  await confirm(page, 'Decline');
  await told(page, 'Declined 1 offer.');
  expect((await client.plan('back')).actions.filter(({ optional }) => optional)).toEqual([]);

  const list = async (tables) => {
    await page.getByRole('link', { name: 'Settings' }).click();
    await fill(page, { Tables: tables });
    await button(page, 'Save').click();
    await confirm(page, 'Change');
    await told(page, 'Saved the settings of back.');
  };
  await list('public.notes');
  await expect.poll(async () => (await client.health('back')).tables.length, { timeout: 60_000 }).toBe(1);
  await subscriber.sql('insert into orders values (500, 5)');
  await list('public.notes\npublic.orders');
  await region(page, 'Jobs').getByText('rows that only the subscriber has were kept').waitFor();
  await button(page, 'Approve 1 action').click();
  await page.getByRole('dialog').getByText('extra (id=500)').waitFor();
  expect(await subscriber.sql('select from orders where id = 500')).toHaveLength(1);
});
