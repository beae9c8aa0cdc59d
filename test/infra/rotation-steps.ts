import { beforeAll, expect, test } from 'vitest';
import { labelUpdated, rdsEvent, rotationEvent, trailCall } from '../aws/event-shapes.ts';
import { PASSWORD } from '../support/servers.ts';
import { until } from '../support/until.ts';
import {
  account,
  aws,
  eventsOf,
  expectRowsToFlow,
  linksIn,
  managedArn,
  onSource,
  onSubscriber,
  scheduleUntil,
  sourceSecret,
  summaryOf,
} from './support/installation.ts';

let sourceArn;

/** The worker logs in again with what the subscription holds. No check runs meanwhile, so nothing can mend that. */
async function reconnect(name) {
  const workers = `select from pg_stat_subscription where subname = '${name}' and pid is not null`;
  await onSubscriber(`alter subscription ${name} disable`);
  await until('the worker to stop', async () => (await onSubscriber(workers)).length === 0);
  await onSubscriber(`alter subscription ${name} enable`);
}

async function rotate(username, password) {
  const { host, port, sslmode } = sourceSecret();
  const secret = { engine: 'postgres', host, port: String(port), dbname: 'postgres', sslmode, username, password };
  await aws.secrets.putSecretValue({ SecretId: sourceArn, SecretString: JSON.stringify(secret) });
}

/** They run in order, on the links `orders` and `users` that the steps before have made. */
export function rotationSteps() {
  beforeAll(async () => {
    sourceArn = (await aws.secrets.describeSecret({ SecretId: 'replorch/source' })).ARN;
  });

  test('after a single-user rotation only its link is refreshed, and rows flow after a reconnect', async () => {
    await onSource(`alter role repl password '${PASSWORD}=%#&?$ 2'`);
    await rotate('repl', `${PASSWORD}=%#&?$ 2`);
    expect(await account.emit(labelUpdated(sourceArn))).toEqual(['rotation']);
    expect((await account.drain('Checks')).messages).toMatchObject([{ links: ['orders'], reason: 'rotation' }]);
    await reconnect('orders');
    await expectRowsToFlow('orders');
  });

  test('an alternating-user rotation works, and repeated or late events change nothing', async () => {
    const refreshes = async () => (await eventsOf('orders')).filter(({ action }) => action?.kind === 'refresh-connection').length;
    const before = await refreshes();
    await onSource(`create role repl_clone login replication password '${PASSWORD}3' in role repl`);
    await rotate('repl_clone', `${PASSWORD}3`);
    const succeeded = rotationEvent('RotationSucceeded', { additionalEventData: { SecretId: sourceArn } });
    for (const event of [succeeded, labelUpdated(sourceArn), succeeded]) await account.emit(event);
    expect(linksIn(await account.drain('Checks'))).toEqual(['orders', 'orders', 'orders']);
    expect(await refreshes()).toBe(before + 1);
    await onSource('alter role repl nologin');
    await reconnect('orders');
    await expectRowsToFlow('orders');
  });

  test('a rotation with no event is caught by a scheduled check', async () => {
    await onSource(`alter role repl_clone password '${PASSWORD}4'`);
    await rotate('repl_clone', `${PASSWORD}4`);
    await account.minute();
    await reconnect('orders');
    await expectRowsToFlow('orders');
  });

  test('a rotated secret that cannot replicate leaves the old one in place, and is no dead letter', async () => {
    await rotate('repl_clone', `${PASSWORD}-wrong`);
    await account.emit(labelUpdated(sourceArn));
    expect((await account.drain('Checks')).failed).toEqual([]);
    expect((await summaryOf('orders')).findingCodes).toContain('credential-rejected');
    await reconnect('orders');
    await expectRowsToFlow('orders');
    await rotate('repl_clone', `${PASSWORD}4`);
    await scheduleUntil('orders', 'healthy');
  });

  test('a paused link is not refreshed until it is resumed', async () => {
    const conninfo = async () =>
      (await onSubscriber("select subconninfo from pg_subscription where subname = 'orders'"))[0].subconninfo;
    await account.call('POST', '/replications/orders/pause');
    await onSource(`alter role repl_clone password '${PASSWORD}6'`);
    await rotate('repl_clone', `${PASSWORD}6`);
    await account.emit(labelUpdated(sourceArn));
    expect(linksIn(await account.drain('Checks'))).toEqual(['orders']);
    expect(await conninfo()).toContain(`${PASSWORD}4`);
    await account.call('POST', '/replications/orders/resume');
    await scheduleUntil('orders', 'healthy');
    expect(await conninfo()).toContain(`${PASSWORD}6`);
  });

  test('the rules match the documented events, and no others', async () => {
    const second = (await aws.secrets.describeSecret({ SecretId: 'replorch/source-2' })).ARN;
    const cases = [
      [labelUpdated(managedArn), ['rotation'], ['orders', 'users']],
      [trailCall('PutSecretValue', { secretId: 'rds!db-0a1b2c3d' }), ['rotation'], ['orders', 'users']],
      [trailCall('UpdateSecret', { secretId: 'replorch/source-2' }, { aRN: second }), ['rotation'], ['users']],
      [trailCall('UpdateSecretVersionStage', { secretId: second, versionStage: 'AWSCURRENT' }), ['rotation'], ['users']],
      [trailCall('PutSecretValue', { secretId: second, versionStages: ['AWSPENDING'] }), ['rotation'], []],
      [labelUpdated(second.replace('source-2', 'source-3')), ['rotation'], []],
      [labelUpdated(second, 'MYLABEL'), [], []],
      [trailCall('GetSecretValue', { secretId: second }), [], []],
      [rotationEvent('RotationStarted', { additionalEventData: { SecretId: second } }), [], []],
      [rdsEvent('Instance', 'reports', 'RDS-EVENT-0049', 'failover'), ['detector'], ['orders', 'users']],
      [rdsEvent('Cluster', 'shop', 'RDS-EVENT-0071', 'failover'), ['detector'], ['orders', 'users']],
      [rdsEvent('Instance', 'shop-writer', 'RDS-EVENT-0006', 'availability'), ['detector'], ['orders', 'users']],
      [rdsEvent('Cluster', 'another', 'RDS-EVENT-0071', 'failover'), ['detector'], []],
      [rdsEvent('Instance', 'reports', 'RDS-EVENT-0002', 'backup'), [], []],
    ];
    for (const [event, functions, links] of cases) {
      const called = await account.emit(event);
      expect([called, linksIn(await account.drain('Checks'))], JSON.stringify(event)).toEqual([functions, links]);
    }
  });
}
