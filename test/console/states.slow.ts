import { describe, expect, it } from 'vitest';
import { action, health, job, summary } from '../cli/support/scripted-api.ts';
import { button, expectPresentable, press, region, told, useBrowser } from './support/browser.ts';
import { scriptedConsole } from './support/scripted-console.ts';

const open = useBrowser();

describe('in states that are hard to bring about', () => {
  const DOWN = [502, { error: 'The registry did not answer. Try again.', code: 'store-failed' }];

  async function openLink(answers, screen = undefined, path = '') {
    const site = await scriptedConsole(answers);
    const page = await open(site.url, screen);
    await page.getByRole('heading', { name: 'No links yet' }).waitFor();
    await page.evaluate((address) => location.assign(address), `#/links/orders${path}`);
    return { page, ...site };
  }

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
    answers.plan = { planId: 'newer', actions: [action('n3', 'manual')] };
    await button(page, 'Apply').click();
    await page.getByText('The plan is no longer the one').waitFor();
    await region(page, 'Plan').getByText("SELECT 'n3';").waitFor();
    expect(changes).toEqual(['POST heal {"planId":"read","actions":["m2"]}']);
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
    const { page, changes } = await openLink({
      health: health('copying', { tables, ...figures }),
      samples: { samples },
      structure: DOWN,
      jobs: { jobs: [job('running', 0.4)] },
      j1: job('cancelled', 0.4),
    });
    await page.getByRole('progressbar', { name: '1 of 3 tables copied' }).waitFor();
    await page.getByRole('img', { name: 'WAL retained over the last 2 h: from 0 B to 960 MiB' }).hover();
    await page.getByText("8 h until the slot's limit").waitFor();
    await region(page, 'Jobs').getByText('40%, about 2 min left').waitFor();
    await region(page, 'Structure').getByRole('alert').waitFor();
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
    await page.getByText('Resumed.').waitFor();
    await button(page, 'Resync').click();
    answers.health = [404, { error: 'There is no link.', code: 'not-found' }];
    await button(page.getByRole('dialog'), 'Resync').click();
    await page.getByRole('heading', { name: 'There is no link named orders' }).waitFor();
    await expect.poll(() => changes).toEqual(['POST resume', 'POST resync']);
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

    await page.route('**/api/**', (route) => route.abort());
    await expect.poll(notices, patiently).toEqual([expect.stringContaining('Cannot reach the service')]);
    await expect.poll(() => page.locator('.stale .stale').count(), patiently).toBeGreaterThan(2);
    expect(await notices()).toHaveLength(1);
    await expectPresentable(page, 'silent');
  });

  const AN_OPERATORS = ['Pause', 'Approve 1 action', 'Skip', 'Verify', 'Repair', 'Cancel'];
  const AN_ADMINS = ['Pause', 'Settings', ...AN_OPERATORS.slice(1), 'Check readiness'];

  it.each([
    ['viewer', []],
    ['operator', AN_OPERATORS],
    ['admin', AN_ADMINS],
    [null, AN_ADMINS],
  ])('offers the role %s only what it may do', async (role, controls) => {
    const findings = [{ code: 'row-conflict', severity: 'critical', message: 'It collides.', remedy: 'Skip.', lsn: '0/1' }];
    const tables = [{ ...job('running', 0.5).tables[0], extra: 1, sampleKeys: [{ id: '77' }] }];
    const { page } = await openLink({
      me: { name: 'token', role },
      health: health('stalled', { findings }),
      plan: { planId: 'one', actions: [action('a', 'manual')] },
      jobs: { jobs: [job('running', 0.5, { tables })] },
      conflicts: { conflicts: [] },
    });
    await region(page, 'Plan').getByText("SELECT 'a';").waitFor();
    await page.getByText('What differed').click();
    expect(await page.locator('main :is(button, a)').allInnerTexts()).toEqual(controls);
    expect(await page.getByText('(id=77)').isVisible()).toBe(role !== 'viewer');
    await page.evaluate(() => location.assign('#/new'));
    await page.getByRole('heading', { name: controls.includes('Settings') ? 'New link' : 'This page is for admins' }).waitFor();
  });

  it("keeps a table's column list, asks before it replaces a credential, and lists what a forced delete leaves", async () => {
    const filtered = { table: 'public.orders', columns: ['id'], where: 'id > 0' };
    const leftovers = [{ side: 'source', kind: 'slot', name: 'orders', sql: "SELECT pg_drop_replication_slot('orders');" }];
    const link = { sourceCredentialId: 'local:shop', subscriberCredentialId: 'local:reports', locations: {}, leftovers };
    const { page, changes } = await openLink(
      { orders: { ...link, tables: [filtered, 'public.old'] }, stores: { schemes: ['local'] }, shop: { exists: true } },
      'light',
      '/settings',
    );
    await button(page, 'Store a login as the source credential').click();
    for (const label of ['Host', 'Database', 'User', 'Password']) await page.getByLabel(label, { exact: true }).fill('x');
    await button(page, 'Store').click();
    await button(page.getByRole('dialog', { name: 'Replace local:shop?' }), 'Cancel').click();

    const tables = page.getByLabel('Tables', { exact: true });
    await tables.fill('public.orders, public.old');
    expect(await tables.evaluate((field) => field.validationMessage)).toContain('Put one on each line');
    await tables.fill('public."orders"');
    await expectPresentable(page, 'settings');
    await button(page, 'Save').click();
    expect(await page.getByRole('dialog', { name: 'Change orders?' }).getByRole('listitem').innerText()).toBe('public.old');
    await button(page, 'Change').click();
    await told(page, 'Changed tables.');
    expect(changes).toEqual([`PATCH orders ${JSON.stringify({ tables: [filtered] })}`]);

    await page.getByRole('link', { name: 'Settings' }).click();
    await button(page, 'Delete the link').click();
    await page.getByLabel('Forget the link even if').check();
    const [call] = await Promise.all([page.waitForRequest((each) => each.method() === 'DELETE'), button(page, 'Delete').click()]);
    expect(call.url()).toContain('force=true');
    await told(page, leftovers[0].sql);
  });

  it.each([
    [undefined, '', '0', 0],
    [0, '0', '', null],
  ])('with verifyEverySeconds %s shows %j, and for %j saves %s', async (verifyEverySeconds, shown, typed, saved) => {
    const link = { sourceCredentialId: 'local:shop', subscriberCredentialId: 'local:reports', locations: {} };
    const orders = { ...link, tables: ['public.orders'], verifyEverySeconds };
    const { page, changes } = await openLink({ orders }, 'light', '/settings');
    const hours = page.getByLabel('Hours between verifies');
    expect(await hours.inputValue()).toBe(shown);
    await hours.fill(typed);
    await button(page, 'Save').click();
    await told(page, 'Changed verifyEverySeconds.');
    expect(changes).toEqual([`PATCH orders ${JSON.stringify({ verifyEverySeconds: saved })}`]);
  });

  it('keeps a badge its own size beside a long name on a phone', async () => {
    const replications = [summary('a-very-long-name-'.repeat(3), 'healthy'), summary('short', 'healthy')];
    const page = await open((await scriptedConsole({ replications: { replications } })).url, 'phone');
    const badges = region(page, 'Links').locator('.badge');
    expect((await badges.first().boundingBox()).height).toBe((await badges.last().boundingBox()).height);
  });
});
