import { expect, it } from 'vitest';
import { health } from '../../cli/support/scripted-api.ts';
import { button, expectPresentable, fill, region, told, useBrowser } from '../support/browser.ts';
import { link, openScriptedLink } from '../support/scripted-console.ts';

const open = useBrowser();
const openLink = (...given) => openScriptedLink(open, ...given);

it("keeps a table's column list, and lists what a forced delete leaves", async () => {
  const filtered = { table: 'public.orders', columns: ['id'], where: 'id > 0' };
  const leftovers = [{ side: 'source', kind: 'slot', name: 'orders', sql: "SELECT pg_drop_replication_slot('orders');" }];
  const orders = link({ tables: [filtered, 'public.old'], leftovers });
  const { page, changes } = await openLink({ orders }, 'light', '/settings');
  const tables = page.getByLabel('Tables', { exact: true });
  await tables.fill('public.orders, public.old');
  expect(await tables.evaluate((field) => field.validationMessage)).toContain('Put one on each line');
  await tables.fill('public."orders"');
  await expectPresentable(page, 'settings');
  await button(page, 'Save').click();
  expect(await page.getByRole('dialog', { name: 'Change orders?' }).getByRole('listitem').last().innerText()).toBe('public.old');
  await button(page, 'Change').click();
  await told(page, 'Saved the settings of orders.');
  expect(changes).toEqual([`PATCH orders ${JSON.stringify({ tables: [filtered] })}`]);

  await page.getByRole('link', { name: 'Settings' }).click();
  await button(page, 'Delete the link').click();
  await page.getByRole('dialog').waitFor();
  const error = 'The source cannot be reached. Try again, unless you forget the link: replorch delete orders --force';
  await page.route('**/*force=false*', (route) => route.fulfill({ status: 502, json: { error, code: 'source-unreachable' } }));
  await button(page, 'Delete').click();
  await page
    .getByRole('dialog')
    .getByText(/unless you forget the link\.$/)
    .waitFor();
  await page.getByLabel('Forget the link even if').check();
  const [call] = await Promise.all([page.waitForRequest((each) => each.method() === 'DELETE'), button(page, 'Delete').click()]);
  expect(call.url()).toContain('force=true');
  await told(page, leftovers[0].sql);
  await told(page, 'On db1.internal:5432/shop');
});

it.each([
  [undefined, '', '0', 0],
  [0, '0', '', null],
])('with verifyEverySeconds %s shows %j, and for %j saves %s', async (verifyEverySeconds, shown, typed, saved) => {
  const orders = link({ verifyEverySeconds });
  const { page, changes } = await openLink({ orders }, 'light', '/settings');
  const hours = page.getByLabel('Hours between verifies');
  expect(await hours.inputValue()).toBe(shown);
  await hours.fill(typed);
  await button(page, 'Save').click();
  await told(page, 'Saved the settings of orders.');
  expect(changes).toEqual([`PATCH orders ${JSON.stringify({ verifyEverySeconds: saved })}`]);
});

it('makes the edit that a remedy names, and saves it with a row filter and the fields that few need', async () => {
  const remedy = `Add it to the link's tables. Or say that it is to stay out. On the command line, that is: --exclude 'public."it'\\''s"'`;
  const findings = [{ code: 'left-out', severity: 'info', message: 'It is not listed.', remedy }];
  const { page, changes } = await openLink({ health: health('healthy', { findings }) });
  expect(await region(page, 'Findings').innerText()).not.toContain('command line');
  await button(page, `Add public."it's" to “Tables to leave out”`).click();
  for (const title of ['Column lists and row filters', 'How the servers reach each other']) await page.getByText(title).click();
  await fill(page, {
    'Limit a table': 'public.orders',
    'Row filter of public.orders': 'id > 0',
    'Retained WAL that releases the link, in GiB': 20,
    'Subscriber host, from the source': 'db2.private',
  });
  await page.goBack();
  await page.getByRole('link', { name: 'Settings' }).click();
  await page.getByText('Not saved yet').waitFor();
  await button(page, 'Save').click();
  await told(page, 'Saved the settings of orders.');
  expect(JSON.parse(changes[0].replace('PATCH orders ', ''))).toEqual({
    tables: [{ table: 'public.orders', where: 'id > 0' }],
    exclude: [`public."it's"`],
    releaseAtBytes: 20 * 2 ** 30,
    subscriberFromSource: { host: 'db2.private' },
  });
});
