import { beforeAll, expect, test } from 'vitest';
import { until } from '../support/until.ts';
import { account, jobUntil, linksIn, onSource, onSubscriber, scheduleUntil, servers, synth } from './support/installation.ts';
import { LinkStack } from './support/link-stack.ts';
import { withAwsSilentInPause } from './support/silent-aws.ts';
import { resourceOf } from './support/template.ts';

const PATH = '/replications/catalog';
const ANOTHER_FAILED = 'Another resource failed.';
const BOTH_TABLES = { tables: ['public.products', 'public.prices'] };

const inShop = (...sql) => servers.source.run('shop', 'postgres', sql);
const inReports = (...sql) => servers.subscriber.run('reports', 'postgres', sql);
const stored = async () => (await account.call('GET', PATH)).body;
const slots = () => onSource("select from pg_replication_slots where slot_name = 'catalog'");

let lastId = 0;
async function expectRowsToFlow(table) {
  const id = ++lastId;
  await inShop(`insert into ${table} values (${id})`);
  await until(`row ${id} of ${table}`, async () => (await inReports(`select from ${table} where id = ${id}`)).length === 1);
}

/** They run in order, each on the stack that the one before has left. */
export function linkSteps() {
  const stack = new LinkStack();
  let createdAt;
  const expectSameLink = async () => {
    expect((await stored()).createdAt).toBe(createdAt);
    await expectRowsToFlow('products');
  };

  beforeAll(async () => {
    await Promise.all([onSource('create database shop'), onSubscriber('create database reports')]);
    await inShop('create table products (id int primary key)', 'create table prices (id int primary key)');
  });

  test('a refusal by preflight fails the deployment with every finding, and leaves nothing', async () => {
    const reason = await stack.deploy({ A: { tables: ['public.products', 'public.prodcuts', 'public.pirces'] } });
    expect(reason).toMatch(/^Preflight refused the link.*\(1\) table-missing-on-source: .*\(2\) table-missing-on-source: /);
    expect(reason).toMatch(/prodcuts.*pirces|pirces.*prodcuts/);
    expect([(await stored()).code, await slots()]).toEqual(['not-found', []]);
  });

  test('a reason too long for CloudFormation is cut, and logged whole', async () => {
    const reason = await stack.deploy({ A: { tables: Array.from({ length: 60 }, (_, index) => `public."größe ${index}"`) } });
    expect(Buffer.byteLength(JSON.stringify(reason))).toBeLessThan(3200);
    expect(reason).toMatch(/The rest is in the log group logs\.$/);
    await until('the whole reason', () => account.functions.link.output.includes('(60) table-missing-on-source'));
  });

  test('a rollback takes away the link that its own deployment made', async () => {
    expect(await stack.deploy({ A: {} }, { thenFail: true })).toBe(ANOTHER_FAILED);
    expect([(await stored()).code, await slots()]).toEqual(['not-found', []]);
    await inReports('drop table if exists products');
  });

  test('a Create that fails after it has made the link takes that away again', async () => {
    const usual = account.afterApiCall;
    let hasCreated = false;
    account.afterApiCall = (method, answer) => {
      const fails = hasCreated;
      hasCreated = method === 'POST';
      return fails ? { status: 400, body: { error: 'It broke.', code: 'malformed' } } : answer;
    };
    const reason = await stack.deploy({ A: {} }).finally(() => {
      account.afterApiCall = usual;
    });
    expect([reason, (await stored()).code, await slots()]).toEqual(['It broke.', 'not-found', []]);
    await inReports('drop table if exists products');
  });

  test('the link is created with only the rights that addLink gave, though the first answer is lost', async () => {
    const usual = account.afterApiCall;
    account.afterApiCall = (method, answer) => (method === 'POST' ? { status: 503, body: { message: 'Unavailable' } } : answer);
    const reason = await stack.deploy({ A: {} }).finally(() => {
      account.afterApiCall = usual;
    });
    expect(reason).toBeUndefined();
    await scheduleUntil('catalog', 'healthy');
    ({ createdAt } = await stored());
    await expectRowsToFlow('products');
  });

  test('without perLinkMetrics, only the link whose metric the app asked for has its own', async () => {
    const { check } = account.functions;
    check.reconfigure({ REPLORCH_PER_LINK_METRICS: 'false' });
    const before = check.printed().length;
    expect(linksIn(await account.minute())).toEqual(['catalog', 'orders']);
    const measured = check
      .printed()
      .slice(before)
      .filter(({ _aws }) => _aws);
    expect(measured).toMatchObject([{ link: 'catalog', service: 'ReplOrchestrator', Stalled: 0 }]);
  });

  test('an update changes what the template changed, and leaves what a person has set', async () => {
    await account.call('PATCH', PATH, { maxRetainedBytes: 2 ** 40 });
    expect(await stack.deploy({ A: BOTH_TABLES })).toBeUndefined();
    await scheduleUntil('catalog', 'healthy');
    await expectRowsToFlow('prices');
    expect(await stored()).toMatchObject({ ...BOTH_TABLES, maxRetainedBytes: 2 ** 40 });
    await account.call('PATCH', PATH, { maxRetainedBytes: 5 * 2 ** 30 });
  });

  test('an update turns the routine verify off, and another brings it back', async () => {
    expect(await stack.deploy({ A: { ...BOTH_TABLES, verifyEverySeconds: 0 } })).toBeUndefined();
    expect(await stored()).toMatchObject({ verifyEverySeconds: 0 });
    expect(await stack.deploy({ A: BOTH_TABLES })).toBeUndefined();
    expect(await stored()).not.toHaveProperty('verifyEverySeconds');
  });

  test.for([
    ['a table that is missing', { tables: ['public.nothing'] }, /^Preflight refused.*public\.nothing/],
    ['a fixed field', { slotName: 'other' }, /^Fixed once catalog exists: slotName\./],
    ['another name', { name: 'other' }, /cannot be renamed/],
    ['a value that is wrong once it is filled in', { tables: ['nothing'] }, /^Spec\.tables\.0: must be schema\.table/],
    ['a good change', { healPolicy: 'follow' }, ANOTHER_FAILED],
  ])('an update with %s is rolled back', async ([, change, reason]) => {
    expect(await stack.deploy({ A: { ...BOTH_TABLES, ...change } }, { thenFail: true })).toMatch(reason);
    expect(await stored()).toMatchObject({ ...BOTH_TABLES, createdAt, slotName: 'catalog', healPolicy: 'additive' });
  });

  test.for([false, true])('a renamed construct keeps the link, also if it is rolled back (DESTROY: %s)', async (destroy) => {
    const link = { ...BOTH_TABLES, destroy };
    expect(await stack.deploy({ A: link })).toBeUndefined();
    expect(await stack.deploy({ B: link }, { thenFail: true })).toBe(ANOTHER_FAILED);
    await expectSameLink();
    expect(await stack.deploy({ B: { ...link, autoHeal: false } })).toMatch(/differs from the construct in: autoHeal\./);
    expect(await stack.deploy({ B: link })).toBeUndefined();
    expect(await stack.deploy({ A: link })).toBeUndefined();
    await expectSameLink();
  });

  test('with DESTROY, removing the renamed construct deletes the link and keeps the rows', async () => {
    expect(await stack.deploy({})).toBeUndefined();
    expect([(await stored()).code, await slots()]).toEqual(['not-found', []]);
    expect(await inReports('select from products')).not.toEqual([]);
    await inReports('truncate products, prices');
  });

  test('a link of the same name that a person made is neither changed, deleted nor taken over', async () => {
    const link = { ...BOTH_TABLES, destroy: true };
    expect(await stack.deploy({ A: link })).toBeUndefined();
    await account.call('DELETE', PATH);
    expect(await stack.deploy({ A: { ...link, autoHeal: false } })).toMatch(/was deleted\. To create it again/);
    await inReports('truncate products, prices');
    const spec = JSON.parse(account.filledIn(resourceOf(synth.template, 'Custom::ReplorchLink').Properties.Spec));
    expect((await account.call('POST', '/replications', { ...spec, ...BOTH_TABLES })).status).toBe(201);
    await scheduleUntil('catalog', 'healthy');
    ({ createdAt } = await stored());

    expect(await stack.deploy({ A: { ...link, autoHeal: false } })).toMatch(/was deleted\. To take the new one/);
    expect(await stack.deploy({ B: link })).toMatch(/this stack did not create it/);
    expect(await stack.deploy({})).toBeUndefined();
    expect((await stored()).autoHeal).toBe(true);
    await expectSameLink();
  });

  test('takeOver takes it, and neither a rollback nor the default policy deletes it', async () => {
    const link = { ...BOTH_TABLES, takeOver: true };
    expect(await stack.deploy({ A: { ...link, destroy: true } })).toMatch(/set DESTROY in the next deployment/);
    expect(await stack.deploy({ A: link }, { thenFail: true })).toBe(ANOTHER_FAILED);
    expect(await stack.deploy({ A: link })).toBeUndefined();
    expect(await stack.deploy({})).toBeUndefined();
    expect(await stack.deploy({ C: BOTH_TABLES })).toBeUndefined();
    await expectSameLink();
  });

  test('a cutover that nobody holds pauses within one check, and the next deployment leaves the link turned round', async () => {
    await scheduleUntil('catalog', 'healthy');
    const writable = await withAwsSilentInPause({ source: 'shop', subscriber: 'reports' }, 'products', async () => {
      const started = await account.call('POST', `${PATH}/cutover`, {});
      expect(started.status, JSON.stringify(started.body)).toBe(202);
      await jobUntil('catalog', started.body.jobId, ({ cutover }) => cutover.step === 'done');
    });
    expect(writable).toEqual(['source and subscriber', 'source', 'subscriber']);
    expect(account.functions.check.output).toContain('Writes are about to stand still');

    expect(await stack.deploy({ C: { ...BOTH_TABLES, healPolicy: 'follow' } })).toBeUndefined();
    expect(await stored()).toMatchObject({ direction: 'reversed', healPolicy: 'follow' });
    await inReports('insert into products values (-1)');
    await until('the row to come back', async () => (await inShop('select from products where id = -1')).length === 1);
  });
}
