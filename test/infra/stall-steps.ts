import { expect, test } from 'vitest';
import { logDelivery } from '../aws/event-shapes.ts';
import { PASSWORD } from '../support/servers.ts';
import { until } from '../support/until.ts';
import {
  account,
  arrival,
  aws,
  linksIn,
  logLines,
  nextId,
  onSource,
  onSubscriber,
  readingOf,
  scheduleUntil,
  servers,
  summaryOf,
} from './support/installation.ts';
import { SOURCE_LOG, SUBSCRIBER_LOG } from './support/released.ts';

/** How the deployed stack notices a stall, tells of it and heals it. The links `orders` and `users` are healthy before and after. */
export function stallSteps() {
  test('a scheduled check heals a new column', async () => {
    await onSource('alter table orders add note text', `insert into orders values (${nextId()}, 'new')`);
    await until('the row', async () => {
      await account.minute();
      return (await onSubscriber(`select from orders o where to_jsonb(o) ->> 'note' = 'new'`)).length === 1;
    });
    await scheduleUntil('orders', 'healthy');
  });

  test('a real log line causes a check, one message and the drift metric', async () => {
    await account.minute();
    expect([readingOf('Drift'), readingOf('Stalled')]).toEqual([0, 0]);
    await account.notifications();
    const offset = (await servers.subscriber.log()).length;
    const id = nextId();
    await onSource('alter table users add email text', `insert into users values (${id}, 'a@example.com')`);
    const lines = await logLines(offset, /ERROR:.*"users" has (been disabled|started)/s);

    await account.functions.detector.invoke(logDelivery(SOURCE_LOG.replace('shop', 'other'), lines));
    expect((await account.drain('Checks')).messages).toEqual([]);
    await account.functions.detector.invoke(logDelivery(SUBSCRIBER_LOG, lines));
    expect(linksIn(await account.drain('Checks'))).toContain('users');
    expect((await summaryOf('users')).findingCodes).toContain('column-missing');

    await scheduleUntil('users', 'stalled');
    await account.minute();
    expect(['Drift', 'Stalled', 'RetainedWal', 'SuspectData'].map(readingOf)).toEqual([1, 1, 0, 0]);
    expect(account.functions.check.printed().findLast((line) => line._aws && line.link === 'users')).toMatchObject({
      Drifted: 1,
    });
    const { remedy } = (await account.call('GET', '/replications/users/health')).body.findings[0];
    const told = (await account.notifications()).filter(({ Subject }) => Subject.startsWith('users is stalled'));
    expect(told.map(({ Message }) => Message)).toEqual([expect.stringMatching(/^users is stalled\. column-missing: .*email/)]);
    expect(told[0].Message).toContain(remedy);
    const events = (await account.statusEvents()).filter(({ detail }) => detail.link === 'users' && detail.to === 'stalled');
    expect(events).toMatchObject([{ source: 'replorch.ReplOrchestrator', 'detail-type': 'status-changed' }]);
    expect(events[0].detail).toMatchObject({ type: 'status-changed', text: expect.stringMatching(/^users is stalled/) });
    expect(events[0].detail.findings[0]).toMatchObject({ code: 'column-missing', remedy });

    expect((await account.call('POST', '/replications/users/heal')).status).toBe(200);
    await scheduleUntil('users', 'healthy');
    await arrival('users', id);
  });

  test('a paused link is released at its limit, which raises the alarm and sends one message and one event', async () => {
    await account.call('POST', '/replications/users/pause');
    await onSource("select pg_logical_emit_message(true, 'filler', repeat('x', 2 * 1048576))");
    await Promise.all([account.minute(), account.notifications(), account.statusEvents()]);
    expect(readingOf('Released')).toBe(0);
    await account.call('PATCH', '/replications/users', { releaseAtBytes: 2 ** 20 });
    await until('the alarm', () => account.minute().then(() => readingOf('Released') === 1));
    expect(await onSource("select from pg_replication_slots where slot_name = 'users'")).toEqual([]);
    const told = (await account.notifications()).filter(({ MessageAttributes }) => MessageAttributes.released);
    expect(told).toMatchObject([{ Subject: expect.stringMatching(/^users is released/) }]);
    expect((await account.statusEvents()).filter(({ detail }) => detail.released)).toMatchObject([{ detail: { link: 'users' } }]);
    const { events } = (await account.call('GET', `/events?since=${new Date(Date.now() - 600_000).toISOString()}`)).body;
    expect(events).toContainEqual(
      expect.objectContaining({ replication: 'users', message: expect.stringContaining('releaseAtBytes was') }),
    );

    await account.call('PATCH', '/replications/users', { releaseAtBytes: null });
    expect((await account.call('POST', '/replications/users/resync')).status).toBe(202);
    await scheduleUntil('users', 'healthy');
    await account.minute();
    expect(readingOf('Released')).toBe(0);
  });

  test('the error in the exported log reaches an operator without its password, and is not stored', async () => {
    await onSubscriber(
      `create function refuse() returns trigger language plpgsql as $$ begin raise 'audit is down: password=%', '${PASSWORD}'; end $$`,
      'create trigger refuse before insert on users for each row execute function refuse()',
      'alter table users enable always trigger refuse',
    );
    const offset = (await servers.subscriber.log()).length;
    await onSource(`insert into users (id) values (${nextId()})`);
    const lines = await logLines(offset, /"users" has started.*audit is down|audit is down.*"users" has been disabled/s);
    const logEvents = lines.map((message) => ({ message, timestamp: Date.now() }));
    await aws.logs.putLogEvents({ logGroupName: SUBSCRIBER_LOG, logStreamName: 'reports.0', logEvents });
    await until('the error to be quoted', async () => {
      await account.minute();
      const { body } = await account.call('POST', '/replications/users/health');
      return JSON.stringify(body).includes('The server said: audit is down: password=[redacted]');
    });
    for (const route of ['', '/health'])
      expect(JSON.stringify(await account.call('GET', `/replications/users${route}`))).not.toContain('audit is down');
    const searched = account.calls
      .filter(({ action }) => action === 'logs:FilterLogEvents')
      .map(({ input }) => input.logGroupName);
    expect(new Set(searched)).toEqual(new Set([SUBSCRIBER_LOG, SOURCE_LOG]));
    await onSubscriber('drop trigger refuse on users');
    await account.call('POST', '/replications/users/resume');
    await scheduleUntil('users', 'healthy');
  });
}
