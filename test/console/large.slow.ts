import { expect, it } from 'vitest';
import { summarizeJobs } from '../../src/core/model/job-summary.ts';
import { action, health, job } from '../cli/support/scripted-api.ts';
import { button, confirm, expectPresentable, press, region, tabTo, told, useBrowser } from './support/browser.ts';
import { openScriptedLink } from './support/scripted-console.ts';

const open = useBrowser();

const NAMES = Array.from({ length: 3000 }, (_, n) => `public.t${n}`);
const TABLES = NAMES.map((table) => ({ table, state: 'ready', data: 'trusted' }));
const OFFERS = NAMES.map((table) => action(table, 'manual', { kind: 'set-default', table, optional: true }));
const heightOf = (page) => page.evaluate(() => document.documentElement.scrollHeight);

it('folds 3,000 offers, which can be searched, ticked as a whole and declined by keyboard', async () => {
  const { page, changes } = await openScriptedLink(open, {
    health: health('healthy', { tables: TABLES }),
    plan: { planId: 'offers', actions: OFFERS },
    declined: { actions: [] },
  });
  const plan = region(page, 'Plan');
  await plan.getByText('There is nothing to heal.').waitFor();
  expect(await heightOf(page)).toBeLessThan(2000);
  await press(page, plan.getByText('3,000 offers, which the link does not need'));
  await tabTo(page, plan.getByRole('searchbox'));
  await page.keyboard.type('t299');
  await tabTo(page, plan.getByLabel('All 11'));
  await page.keyboard.press('Space');
  await button(plan, 'Approve 11 offers').waitFor();
  await expectPresentable(page, 'offers');
  await plan.getByRole('searchbox').fill('');
  await plan.getByLabel('All 3,000').check();
  await button(plan, 'Decline 3,000 offers').click();
  await confirm(page, 'Decline');
  await told(page, 'Declined 3,000 offers.');
  expect(changes).toEqual([`POST declined ${JSON.stringify({ actions: NAMES })}`]);
});

it.for(['light', 'phone'])('holds the jobs still while 3,000 tables turn out to differ, on the %s screen', async (screen) => {
  const { page, answers } = await openScriptedLink(open, { health: health('healthy', { tables: TABLES }), verify: {} }, screen);
  await region(page, 'Timeline').getByText('Nothing has happened').waitFor();
  await press(page, button(page, 'Verify'));
  await told(page, 'Started a verify job.');
  const place = async () => Math.round((await region(page, 'Jobs').boundingBox()).y);
  const before = await place();

  const counts = { rows: 9, missing: 1, extra: 1, changed: 0, repaired: 0, progress: 1 };
  const samples = { sampleKeys: [{ id: '1' }, { id: '2' }], sampleKinds: ['missing', 'extra'] };
  const differs = (table) => ({
    code: 'data-differs',
    severity: 'critical',
    table,
    message: `The subscriber's ${table} had 1 missing, 1 extra and 0 changed rows.`,
    remedy: `To make them equal, which deletes the extra ones, run: replorch repair orders --table ${table}`,
  });
  const lone = { code: 'wal-retained', severity: 'warning', message: 'The slot keeps 6 GiB.', remedy: 'Heal the link.' };
  Object.assign(answers, {
    'job-summary': summarizeJobs([job('succeeded', 1, { tables: NAMES.map((table) => ({ table, ...counts, ...samples })) })]),
    health: health('degraded', {
      tables: TABLES.map((each) => ({ ...each, data: 'differs' })),
      findings: [...NAMES.map(differs), lone],
    }),
    plan: { planId: 'repairs', actions: NAMES.map((table) => action(table, 'manual', { kind: 'repair-table', table })) },
  });
  await region(page, 'Plan').getByLabel('All 3,000').waitFor();
  await region(page, 'Jobs').getByText('extra (id=2)').first().waitFor();
  await expect.poll(async () => Math.abs((await place()) - before)).toBeLessThanOrEqual(2);
  if (screen === 'phone') return;

  await page.evaluate(() => scrollTo(0, 0));
  expect(await heightOf(page)).toBeLessThan(3000);
  for (const needed of [page.getByText('The slot keeps 6 GiB.'), button(page, 'Tick what to approve')])
    expect((await needed.boundingBox()).y).toBeLessThan(page.viewportSize().height);
  await expectPresentable(page, 'large');
});
