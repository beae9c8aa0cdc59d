import { expect, it } from 'vitest';
import { summary } from '../../cli/support/scripted-api.ts';
import { expectPresentable, region, useBrowser } from '../support/browser.ts';
import { DOWN, scriptedConsole } from '../support/scripted-console.ts';

const open = useBrowser();

it('shows loading, an error with a way on, and the fleet sickest first with its topology', async () => {
  let release;
  const held = new Promise((resolve) => {
    release = resolve;
  });
  const site = await scriptedConsole({ replications: held });
  const page = await open(site.url);
  try {
    await page.getByRole('status').getByText('Loading').waitFor();
    await expectPresentable(page, 'loading');
  } finally {
    release(DOWN);
  }
  await page.getByRole('alert').getByText('The registry did not answer').waitFor();
  await expectPresentable(page, 'error');

  const orders = summary('orders', 'stalled', {
    findingCodes: ['column-missing'],
    lagBytes: 48e6,
    slotRetainedBytes: 61e6,
    tableCount: 12,
  });
  const billing = { host: 'billing.internal', port: 5432, database: 'billing' };
  const replications = [
    summary('archive', 'copying', { source: orders.subscriber, lagBytes: 3e5, slotRetainedBytes: 9e6, tableCount: 4 }),
    summary('catalog', 'healthy', { slotRetainedBytes: 1400, tableCount: 31 }),
    summary('invoices', 'degraded', {
      source: billing,
      findingCodes: ['wal-retained'],
      lagBytes: 5.8e9,
      slotRetainedBytes: 6e9,
    }),
    orders,
  ];
  site.answers.replications = { replications };
  await page.getByRole('heading', { name: '2 links need attention' }).waitFor();
  expect(await page.getByRole('rowheader').allInnerTexts()).toEqual(['orders', 'invoices', 'archive', 'catalog']);
  expect(await region(page, 'Topology').innerText()).toMatch(/shop[\s\S]*feeds archive[\s\S]*catalog[\s\S]*fed by orders/);
  await expectPresentable(page, 'fleet');

  site.answers.replications = DOWN;
  await page.getByText('What follows is from the last answer.').waitFor();
  await page.getByRole('heading', { name: 'How the links are now is not known' }).waitFor();
  await expectPresentable(page, 'stale');
  site.answers.replications = { replications: Array.from({ length: 150 }, (_, n) => summary(`link${n}`, 'healthy')) };
  await page.getByText('the first 100 of 150').waitFor();
  await page.getByRole('searchbox').fill('link99');
  await expect.poll(() => page.getByRole('rowheader').allInnerTexts()).toEqual(['link99']);
  await page.getByRole('link', { name: 'New link' }).click();
  await page.getByRole('heading', { name: 'New link' }).waitFor();
  await page.goBack();
  expect(await page.getByRole('searchbox').inputValue()).toBe('link99');
});

it('keeps a badge its own size beside a long name on a phone', async () => {
  const replications = [summary('a-very-long-name-'.repeat(3), 'healthy'), summary('short', 'healthy')];
  const page = await open((await scriptedConsole({ replications: { replications } })).url, 'phone');
  const badges = region(page, 'Links').locator('.badge');
  expect((await badges.first().boundingBox()).height).toBe((await badges.last().boundingBox()).height);
});
