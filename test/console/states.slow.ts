import { describe, expect, it } from 'vitest';
import { summarizeJobs } from '../../src/core/model/job-summary.ts';
import { action, health, job, summary } from '../cli/support/scripted-api.ts';
import { button, expectPresentable, fill, press, region, told, useBrowser } from './support/browser.ts';
import { link, openScriptedLink, scriptedConsole } from './support/scripted-console.ts';

const open = useBrowser();

describe('in states that are hard to bring about', () => {
  const DOWN = [502, { error: 'The registry did not answer. Try again.', code: 'store-failed' }];

  const openLink = (...given) => openScriptedLink(open, ...given);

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

  it('approves only the ticked actions of the plan that was read, and says when that has changed', async () => {
    const retype = {
      kind: 'change-type',
      sql: 'ALTER TABLE "public"."orders" ALTER "total" TYPE integer;',
      hazards: ['It rewrites the table under a lock.'],
    };
    const { page, answers, changes } = await openLink({
      health: health('stalled'),
      plan: { planId: 'read', actions: [action('a1', 'additive'), action('m2', 'manual', retype)] },
      heal: [409, { error: 'The plan is no longer the one that was approved.', code: 'plan-changed' }],
    });
    await button(page, 'Approve 1 action').waitFor();
    await page.getByRole('checkbox', { name: /change-type/ }).check();
    await button(page, 'Approve 2 actions').click();
    await page.getByRole('dialog').getByText('It rewrites the table').waitFor();
    await expectPresentable(page, 'approval');
    await page.keyboard.press('Escape');
    await page.getByRole('checkbox', { name: /add-column/ }).uncheck();
    await button(page, 'Approve 1 action').click();
    await page.getByRole('dialog').waitFor();
    answers.plan = { planId: 'newer', actions: [action('n3', 'manual')] };
    await button(page, 'Apply').click();
    await page.getByText('The plan is no longer the one').waitFor();
    await region(page, 'Plan').getByText("SELECT 'n3';").waitFor();
    expect(changes).toEqual(['POST heal {"planId":"read","actions":["m2"],"from":"forward"}']);
  });

  it('does not show a plan that is incomplete as one with nothing to heal', async () => {
    const { page } = await openLink({ health: health('healthy'), plan: { planId: 'none', actions: [], incomplete: true } });
    await region(page, 'Plan').getByText('could not be read').waitFor();
    expect(await region(page, 'Plan').innerText()).not.toContain('nothing to heal');
    await expectPresentable(page, 'incomplete-plan');
  });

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

  it('opens a long approval at its top on a phone, counts what was approved, keeps the focus and forgets the ticks', async () => {
    const actions = ['a', 'b', 'c', 'd', 'e'].map((id) => action(id, 'additive'));
    const offers = [action('repair', 'manual', { kind: 'repair-table' }), action('drop', 'manual')];
    const plan = { planId: 'one', actions: [...actions, ...offers] };
    const heal = {
      actions: [...plan.actions.slice(0, 6), action('resume', 'routine')].map((each) => ({ ...each, applied: true })),
    };
    const { page, answers } = await openLink({ plan, heal, verify: {} }, 'phone');
    const tick = page.getByRole('checkbox', { name: /repair-table/ });
    await tick.check();
    await press(page, button(page, 'Approve 6 actions'));
    const position = (dialog) => ({ top: dialog.scrollTop, scrolls: dialog.scrollHeight > dialog.clientHeight });
    expect(await page.getByRole('dialog').evaluate(position)).toEqual({ top: 0, scrolls: true });
    answers.plan = { planId: 'two', actions: [offers[1]] };
    await press(page, button(page, 'Apply'));
    await told(page, 'Applied 6 actions.');
    await tick.waitFor({ state: 'detached' });
    expect(await region(page, 'Plan').evaluate((panel) => panel.contains(document.activeElement))).toBe(true);

    answers.plan = plan;
    await button(page, 'Verify').click();
    await told(page, 'Started a verify job.');
    expect(await tick.isChecked()).toBe(false);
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
    expect(await page.getByRole('dialog', { name: 'Change orders?' }).getByRole('listitem').last().innerText()).toBe(
      'public.old',
    );
    await button(page, 'Change').click();
    await told(page, 'Saved the settings of orders.');
    expect(changes).toEqual([`PATCH orders ${JSON.stringify({ tables: [filtered] })}`]);

    await page.getByRole('link', { name: 'Settings' }).click();
    await button(page, 'Delete the link').click();
    await page.getByRole('dialog').waitFor();
    const error = 'The source cannot be reached. Try again, or add ?force=true to forget the link and be told what is left.';
    await page.route('**/*force=false*', (route) => route.fulfill({ status: 502, json: { error, code: 'source-unreachable' } }));
    await button(page, 'Delete').click();
    await page.getByRole('dialog').getByText('tick the box to forget the link').waitFor();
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

  it('keeps a badge its own size beside a long name on a phone', async () => {
    const replications = [summary('a-very-long-name-'.repeat(3), 'healthy'), summary('short', 'healthy')];
    const page = await open((await scriptedConsole({ replications: { replications } })).url, 'phone');
    const badges = region(page, 'Links').locator('.badge');
    expect((await badges.first().boundingBox()).height).toBe((await badges.last().boundingBox()).height);
  });
});
