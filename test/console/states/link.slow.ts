import { expect, it } from 'vitest';
import { summarizeJobs } from '../../../src/core/model/job-summary.ts';
import { action, health, job } from '../../cli/support/scripted-api.ts';
import { button, expectPresentable, region, told, useBrowser } from '../support/browser.ts';
import { DOWN, link, openScriptedLink } from '../support/scripted-console.ts';

const open = useBrowser();
const openLink = (...given) => openScriptedLink(open, ...given);

it('shows the progress of a copy and a job, charts the history, and cancels', async () => {
  const tables = ['ready', 'copying', 'waiting'].map((state) => ({ table: `public.${state}`, state, data: 'trusted' }));
  const samples = Array.from({ length: 60 }, (_, n) => ({
    at: new Date(Date.now() - (60 - n) * 120_000).toISOString(),
    lagBytes: (n % 7) * 2 ** 20,
    slotRetainedBytes: n * 2 ** 24,
  }));
  const figures = {
    lagBytes: 2 ** 21,
    slotRetainedBytes: 60 * 2 ** 24,
    walGrowthBytesPerSecond: 140_000,
    secondsUntilSlotLimit: 30_000,
  };
  const { page, answers, changes } = await openLink({
    health: health('copying', { tables, ...figures }),
    samples: { samples },
    structure: DOWN,
    'job-summary': summarizeJobs([job('running', 0.4)]),
    j1: job('cancelled', 0.4),
  });
  await page.getByRole('progressbar', { name: '1 of 3 tables copied' }).waitFor();
  await page.getByRole('img', { name: 'WAL retained over the last 2 h: from 0 B to 960 MiB' }).hover();
  await page.getByText("8 h until the slot's limit").waitFor();
  await region(page, 'Jobs').getByText('40%, about 2 min left').waitFor();
  await region(page, 'Structure').getByRole('alert').waitFor();
  const firstCopy = { bytes: 2 ** 30, totalBytes: 2 ** 32, bytesPerSecond: 2 ** 23 };
  answers.health = { ...answers.health, firstCopy };
  answers['job-summary'] = summarizeJobs([job('running', 0.25, { kind: 'resync', firstCopy })]);
  await page.getByRole('progressbar', { name: '1 GiB of 4 GiB copied, at 8 MiB/s, about 6 min left' }).waitFor();
  await region(page, 'Jobs')
    .getByRole('heading', { name: /first copy/ })
    .waitFor();
  await expectPresentable(page, 'copying');
  await button(page, 'Cancel').click();
  await told(page, 'The job is cancelled.');
  expect(changes).toEqual(['DELETE j1']);
});

it('offers resume when paused and resync when the slot is lost, and says when the link is gone', async () => {
  const findings = [{ code: 'slot-lost', severity: 'critical', message: 'The slot is gone.', remedy: 'Resync.' }];
  const { page, answers, changes } = await openLink({
    health: health('paused', { findings }),
    resume: { status: 'stalled' },
    resync: {},
  });
  await button(page, 'Resume').click();
  await page.locator('.toast .critical').getByText('Resumed. orders is stalled.').waitFor();
  await button(page, 'Resync').click();
  await page.getByRole('dialog').getByText('are deleted from db2.internal:5432/reports').waitFor();
  answers.health = [404, { error: 'There is no link.', code: 'not-found' }];
  await button(page.getByRole('dialog'), 'Resync').click();
  await page.getByRole('heading', { name: 'There is no link named orders' }).waitFor();
  await expect.poll(() => changes).toEqual(['POST resume', 'POST resync {"from":"forward"}']);
});

it('shows a policy that was changed elsewhere, and one notice when the service freezes or stops', async () => {
  const { page, answers } = await openLink({});
  await page.getByText('heals only when asked').waitFor();
  await page.clock.install();
  answers.orders = { ...answers.orders, autoHeal: true, healPolicy: 'follow' };
  await page.getByText('heals itself (follow)').waitFor({ timeout: 20_000 });

  const working = { ...answers };
  const notices = async () => {
    await page.clock.fastForward(2000);
    return page.getByRole('alert').allInnerTexts();
  };
  const patiently = { timeout: 60_000 };
  let thaw;
  const frozen = new Promise((resolve) => {
    thaw = resolve;
  });
  for (const word of Object.keys(answers)) answers[word] = frozen;
  try {
    await expect.poll(notices, patiently).toEqual([expect.stringContaining('no answer in 8 s')]);
    await page.getByRole('heading', { name: 'orders was healthy when it was last seen.' }).waitFor();
  } finally {
    Object.assign(answers, working);
    thaw(DOWN);
  }
  await expect.poll(notices, patiently).toEqual([]);

  answers.verify = {};
  await button(page, 'Verify').click();
  await told(page, 'Started a verify job.');
  await page.route('**/api/**', (route) => route.abort());
  await expect.poll(notices, patiently).toEqual([expect.stringContaining('Cannot reach the service')]);
  await expect.poll(() => page.locator('.stale .stale').count(), patiently).toBeGreaterThan(2);
  expect(await notices()).toHaveLength(1);
  expect(await page.locator('.toast').innerText()).toBe('');
  await expectPresentable(page, 'silent');
});

const AN_OPERATORS = ['Pause', 'Approve 1 action', 'Skip', 'Verify', 'Verify incrementally', 'Repair', 'Cancel'];
const AN_ADMINS = ['Pause', 'Settings', ...AN_OPERATORS.slice(1), 'Check readiness'];

it.each([
  ['viewer', []],
  ['operator', AN_OPERATORS],
  ['admin', AN_ADMINS],
  [null, AN_ADMINS],
])('offers the role %s only what it may do', async (role, controls) => {
  const findings = [{ code: 'row-conflict', severity: 'critical', message: 'It collides.', remedy: 'Skip.', lsn: '0/1' }];
  const tables = [{ ...job('succeeded', 1).tables[0], progress: 1, extra: 1, sampleKeys: [{ id: '77' }] }];
  const { page } = await openLink({
    me: { name: 'token', role },
    health: health('stalled', { findings }),
    plan: { planId: 'one', actions: [action('a', 'manual')] },
    'job-summary': summarizeJobs([job('running', 0.5, { tables })]),
    conflicts: { conflicts: [] },
  });
  await region(page, 'Plan').getByText("SELECT 'a';").waitFor();
  await page.getByText('1 extra on the subscriber').waitFor();
  expect(await page.locator('main :is(button, a)').allInnerTexts()).toEqual(controls);
  expect(await page.getByText('(id=77)').isVisible()).toBe(role !== 'viewer');
  await page.evaluate(() => location.assign('#/new'));
  await page.getByRole('heading', { name: controls.includes('Settings') ? 'New link' : 'This page is for admins' }).waitFor();
});

it.each([
  ['verifying', 'Writes go to the source db1.internal:5432/shop'],
  ['switching', 'Writes stand still on the source db1.internal:5432/shop'],
  ['finishing', 'Writes go to the subscriber db2.internal:5432/reports'],
])('says where the writes go while a cutover is %s', async (cutoverStep, words) => {
  const { page } = await openLink({ orders: link({ cutoverStep }) });
  await page.getByRole('list', { name: 'Servers' }).getByText(words).waitFor();
});

it('keeps the toast off the focused control, and Sign out on one line beside a long name, on a phone', async () => {
  const name = 'a-very-long-name-'.repeat(3);
  const error = 'The service refuses it for a reason that takes a good many words to tell. '.repeat(3);
  const { page } = await openLink({ verify: [409, { error, code: 'busy' }], [name]: link({ name }) }, 'phone');
  const verify = button(page, 'Verify');
  await region(page, 'Timeline').getByText('Nothing has happened').waitFor();
  await verify.evaluate((control) => {
    control.focus();
    scrollBy(0, control.getBoundingClientRect().bottom - innerHeight);
  });
  await page.keyboard.press('Enter');
  await told(page, 'The service refuses it');
  const [control, toast] = [await verify.boundingBox(), await page.locator('.toast').boundingBox()];
  expect(control.y + control.height).toBeLessThanOrEqual(toast.y);

  const before = await button(page, 'Sign out').boundingBox();
  await page.evaluate((address) => location.assign(address), `#/links/${name}`);
  await page.getByRole('heading', { name }).waitFor();
  expect(await button(page, 'Sign out').boundingBox()).toMatchObject({ width: before.width, height: before.height });
});
