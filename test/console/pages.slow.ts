import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { ReplorchClient } from '../../src/client/client.ts';
import { withSession } from '../../src/postgres/session.ts';
import { startInstallation } from '../cli/support/installation.ts';
import { button, confirm, expectPresentable, press, region, told, type, useBrowser } from './support/browser.ts';

const open = useBrowser();

describe('against real databases', { timeout: 300_000 }, () => {
  let installation;
  beforeAll(async () => {
    installation = await startInstallation();
  });
  afterAll(() => installation?.destroy());

  it('asks for the token, then goes from a stall to its approval by keyboard alone', async () => {
    const page = await open(installation.url);
    await page.getByLabel('Token').fill('wrong');
    await page.keyboard.press('Enter');
    await page.getByText('The service refused that token.').waitFor();
    await expectPresentable(page, 'sign-in');
    await page.getByLabel('Token').fill(installation.token);
    await page.keyboard.press('Enter');
    await page.getByRole('heading', { name: 'No links yet' }).waitFor();
    await expectPresentable(page, 'empty');

    const { source, subscriber } = await installation.link('orders');
    await source.sql("alter table orders add currency text default 'EUR'", "insert into orders values (101, 1, 'JPY')");
    await page.getByRole('heading', { name: '1 link needs attention' }).waitFor();
    await press(page, region(page, 'Links').getByRole('link', { name: 'orders' }));
    await page.getByRole('heading', { name: 'orders is stalled' }).waitFor();
    expect(await region(page, 'Findings').innerText()).toMatch(/column-missing[\s\S]*Remedy:/);
    await region(page, 'Structure')
      .getByRole('row', { name: /currency.*missing on the subscriber/ })
      .waitFor();
    await region(page, 'Plan')
      .getByText(/add column.*"currency"/)
      .waitFor();
    await region(page, 'WAL retained').getByRole('img').waitFor();
    expect(await region(page, 'Findings').innerText()).not.toContain('replorch');
    await expectPresentable(page, 'stalled');

    await press(page, page.getByRole('button', { name: /^Approve/ }));
    await press(page, button(page, 'Apply'));
    await page.getByRole('heading', { name: 'orders is healthy' }).waitFor();
    await told(page, 'Applied 1 action.');
    // The column's default goes once the stream has passed it, and a verify after any change of the table is a full one.
    const defaults = () => subscriber.sql("select from pg_attrdef where adrelid = 'orders'::regclass");
    await expect.poll(defaults, { timeout: 60_000 }).toEqual([]);
    await button(page, 'Verify').click();
    await told(page, 'Started a verify job.');
    await region(page, 'Jobs').getByText('101 rows compared, 0 differences.').waitFor();
    expect(await subscriber.sql('select currency from orders where id in (1, 101) order by id')).toEqual([
      { currency: 'EUR' },
      { currency: 'JPY' },
    ]);
    expect(await region(page, 'Timeline').textContent()).toMatch(/add column[\s\S]*orders is stalled/);
    await button(page, 'Verify incrementally').click();
    await region(page, 'Jobs')
      .getByRole('heading', { name: /^succeeded incremental verify/ })
      .waitFor();
    await region(page, 'Jobs')
      .getByText(/earlier job/)
      .click();
    await region(page, 'Jobs')
      .getByRole('heading', { name: /^succeeded full verify/ })
      .first()
      .waitFor();
    await expectPresentable(page, 'healed');
  });

  it('shows what keeps a link from being cut over, and then the steps and the pause', async () => {
    const { source, subscriber } = await installation.link('upgrade');
    await source.sql('create index on orders (total)');
    const page = await open(`${installation.url}/#token=${installation.token}`);
    await region(page, 'Links').getByRole('link', { name: 'upgrade' }).click();
    const panel = region(page, 'Cutover');
    await panel.getByRole('checkbox').uncheck();
    await button(panel, 'Check readiness').click();
    await panel.getByText('The subscriber lacks the index').waitFor();
    expect(await button(panel, 'Cut over').count()).toBe(0);
    await expectPresentable(page, 'not-ready');

    await subscriber.sql('create index on orders (total)');
    await button(panel, 'Check readiness').click();
    await button(panel, 'Cut over').waitFor();
    await button(panel, 'Cut over').click();
    await page.getByRole('dialog').getByText('There is no way back.').waitFor();
    await confirm(page, 'Cut over for good');
    await page.getByRole('heading', { name: 'upgrade is cut-over' }).waitFor();
    await panel.getByText(/They stood still for [\d,]+ ms/).waitFor();
    await panel.getByText('Its steps').click();
    expect(await panel.getByRole('list', { name: 'Steps' }).innerText()).toMatch(/comparing the rows[\s\S]*writes stand still/);
    await page.getByText(`Writes go to the subscriber 127.0.0.1:${installation.pair.subscriber.port}/upgrade`).waitFor();
    await region(page, 'Timeline').getByText('Writes are about to stand still.', { exact: true }).waitFor();
    await expectPresentable(page, 'cut-over');
    expect(await page.getByRole('button', { name: /^(Verify|Repair|Pause)/ }).count()).toBe(0);

    const write = () => source.sql('insert into orders values (0, 0)');
    await expect(write()).rejects.toThrow();
    await button(page, 'Remove the fence').click();
    await confirm(page, 'Remove');
    await told(page, 'The fence is gone');
    await write();
    await page.getByRole('link', { name: 'Settings' }).click();
    await button(page, 'Delete the link').waitFor();
    expect(await button(page, 'Save').count()).toBe(0);
  });

  it('shows names from the catalog as text', async () => {
    const markup = '<img src=x onerror=alert(1)>';
    const { source } = await installation.link('markup', [`create table "${markup}\u202e" (id int primary key)`]);
    await source.sql(`alter table "${markup}\u202e" add "<b>bold</b>" text`);
    const page = await open(`${installation.url}/#token=${installation.token}`);
    await region(page, 'Links').getByRole('link', { name: 'markup' }).click();
    await region(page, 'Structure').getByRole('cell', { name: '<b>bold</b>' }).waitFor();
    await region(page, 'Plan')
      .locator('pre', { hasText: `U&"${markup}\\202e"` })
      .waitFor();
    expect(await page.locator('main img, main b').count()).toBe(0);
    expect(page.url()).not.toContain(installation.token);
  });

  it('creates a link with its credentials, widens it and deletes it, by keyboard on a phone', async () => {
    const { client, pair } = installation;
    const { source, subscriber } = await installation.databases('shop', [
      'create table orders (id int primary key)',
      'create table "two  spaces" (id int primary key)',
      'insert into "two  spaces" values (1)',
    ]);
    const page = await open(`${installation.url}/#token=${installation.token}`, 'phone');
    await press(page, page.getByRole('link', { name: 'New link' }));
    await type(page, { Name: 'shop' });
    await press(page, button(page, 'Store a login as the source credential'));
    const { host, port, database, username, password } = pair.source.endpoint('shop');
    await type(page, { Host: host, Port: port, Database: database, User: username });
    await page.keyboard.press('Enter');
    await page.getByRole('dialog').getByRole('alert').getByText('“Password”: is required').waitFor();
    await type(page, { Password: password });
    await expectPresentable(page, 'login');
    await page.keyboard.press('Enter');
    await told(page, 'Stored local:shop-source.');
    await type(page, {
      'Subscriber credential': 'memory:shop-subscriber',
      Tables: ' public.orders \n',
    });
    await press(page, page.getByText('How the servers reach each other'));
    await type(page, { 'Source host, from the subscriber': pair.source.hostFromPeers });
    await page.keyboard.press('Enter');
    await region(page, 'Preflight').getByText('table-missing').waitFor();
    expect(await button(page, 'Create the link').count()).toBe(0);

    await press(page, button(page, 'Turn on “Create the tables that the subscriber lacks”'));
    await region(page, 'Preflight')
      .getByText(/create publication/i)
      .waitFor();
    await expectPresentable(page, 'preflight');
    expect(await source.sql('select from pg_publication')).toEqual([]);
    await press(page, button(page, 'Create the link'));
    await page.getByRole('heading', { name: 'shop is healthy' }).waitFor();
    expect(await page.evaluate(() => JSON.stringify([location.href, sessionStorage, localStorage]))).not.toContain(password);

    await press(page, page.getByRole('link', { name: 'Settings' }));
    await type(page, { Tables: 'public.orders\n"public"."two  spaces"', 'Hours between verifies': '24' });
    await client.update('shop', { healPolicy: 'follow' });
    await press(page, button(page, 'Save'));
    const question = page.getByRole('dialog', { name: 'Change shop, and publish this?' });
    expect(await question.getByRole('listitem').last().innerText()).toBe(
      'public."two  spaces": a new table, with all its columns',
    );
    expect((await client.get('shop')).tables).toEqual(['public.orders']);
    await press(page, button(question, 'Change'));
    await told(page, 'Saved the settings of shop.');
    expect(await client.get('shop')).toMatchObject({ healPolicy: 'follow', verifyEverySeconds: 86_400 });
    await expect.poll(() => subscriber.sql('table "two  spaces"').catch(String), { timeout: 60_000 }).toEqual([{ id: 1 }]);

    await press(page, page.getByRole('link', { name: 'Settings' }));
    await press(page, button(page, 'Delete the link'));
    await press(page, button(page.getByRole('dialog'), 'Delete'));
    await told(page, 'Deleted shop.');
    expect(await source.sql('select from pg_publication')).toEqual([]);
    expect(page.url()).toMatch(/#\/$/);
  });

  it('shows both rows of a conflict, withdraws an approval that waits for a lock, skips, and shows the keys that differ', async () => {
    const { source, subscriber } = await installation.link('clash');
    await subscriber.sql('insert into orders values (101, 111.11), (102, 0)', 'delete from orders where id = 7');
    await source.sql('insert into orders values (101, 222.22)');
    const page = await open(`${installation.url}/#token=${installation.token}`);
    await region(page, 'Links').getByRole('link', { name: 'clash' }).click();
    const bothRows = { name: 'total 111.11 222.22' };
    await region(page, 'Conflict').getByRole('row', bothRows).waitFor();

    const { token } = await installation.client.createToken('onlooker', 'viewer');
    await expect(new ReplorchClient({ url: installation.url, token }).conflicts('clash')).rejects.toMatchObject({ status: 403 });

    await withSession(installation.pair.subscriber.endpoint('clash'), {}, async (session) => {
      await session.script(
        'set idle_in_transaction_session_timeout = 0; begin; select from public.orders where id = 101 for update',
      );
      await button(page, 'Approve 1 action').click();
      await page.getByRole('dialog').getByRole('row', bothRows).waitFor();
      await button(page, 'Apply').click();
      await told(page, 'Approved 1 action that could not run yet');
      await region(page, 'Plan').getByText('Waiting for a lock.').waitFor();
      await expectPresentable(page, 'conflict');
      await button(page, 'Withdraw').click();
      await told(page, 'Withdrew the approval');
    });
    await button(region(page, 'Findings'), 'Skip').click();
    await button(page.getByRole('dialog'), 'Skip').click();
    await told(page, 'Skipped the transaction');
    await region(page, 'Conflict').waitFor({ state: 'detached' });
    await button(page, 'Verify').click();
    await told(page, 'Started a verify job.');
    const jobs = region(page, 'Jobs');
    await jobs.getByText('1 missing, 1 changed, 1 extra on the subscriber').first().waitFor();
    const marked = ['changed (id=101)', 'extra (id=102)', 'missing (id=7)'];
    const keysIn = async (part) =>
      (await part.getByRole('list', { name: 'Keys that differ' }).first().innerText()).split('\n').sort();
    expect(await keysIn(jobs)).toEqual(marked);
    await region(page, 'Tables').getByRole('row', { name: 'public.orders differs never' }).waitFor();
    await expectPresentable(page, 'differences');

    await button(page, 'Repair').click();
    expect(await keysIn(page.getByRole('dialog'))).toEqual(marked);
    await button(page.getByRole('dialog'), 'Repair').click();
    await region(page, 'Tables')
      .getByRole('row', { name: /public.orders trusted \d+ s ago/ })
      .waitFor();
  });
});
