import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { createHandler as createDispatcher } from '../../lambdas/dispatch.ts';
import { queueHandler } from '../../lambdas/wiring/queue-handler.ts';
import { checkMessageSchema } from '../../src/aws/check-messages.ts';
import { parseMessage, Queue } from '../../src/aws/queue.ts';
import { Fleet } from '../../src/supervisor/fleet.ts';
import { answerRequest } from '../../src/supervisor/triggers/answer-request.ts';
import { startStub } from '../infra/support/http-stub.ts';

let sqs;
afterEach(async () => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  await sqs?.stop();
  sqs = undefined;
});

async function startSqs(refuses = (_entry) => false) {
  sqs = await startStub(({ body }) => {
    const { Entries } = JSON.parse(body);
    const accepted = ({ Id, MessageBody }) => ({ Id, MD5OfMessageBody: createHash('md5').update(MessageBody).digest('hex') });
    const Failed = Entries.filter(refuses).map(({ Id }) => ({ Id, Code: 'InternalError' }));
    return { body: { Successful: Entries.filter((entry) => !refuses(entry)).map(accepted), Failed } };
  });
  vi.stubEnv('AWS_ENDPOINT_URL', sqs.url);
  return () => sqs.requests.map(({ body }) => JSON.parse(body).Entries);
}

test('at an interval of 5 s the dispatcher sends each link twelve delayed messages', async () => {
  const batches = await startSqs();
  const env = { NAME: 'test', ACCOUNT: '1', TABLE: 'table', CHECK_QUEUE_URL: `${sqs.url}/1/checks`, INTERVAL_SECONDS: '5' };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(`REPLORCH_${name}`, value);
  vi.stubEnv('POWERTOOLS_METRICS_DISABLED', 'true');
  const links = Array.from({ length: 30 }, (_, index) => ({
    name: `link-${index}`,
    tableCount: index === 3 ? 10_000 : 10,
    findingCodes: [],
    checkedAt: '2030-01-01',
  }));
  vi.spyOn(Fleet.prototype, 'all').mockResolvedValue(links);
  await createDispatcher()({ time: '2030-01-01T00:00:17Z' });

  expect(Math.max(...batches().map(({ length }) => length))).toBe(10);
  const messages = batches()
    .flat()
    .map(({ MessageBody, DelaySeconds }) => ({ ...JSON.parse(MessageBody), DelaySeconds }))
    .sort((one, other) => one.DelaySeconds - other.DelaySeconds);
  // The large link has a message to itself.
  expect(messages.slice(0, 4).map((message) => message.links.length)).toEqual([3, 1, 25, 1]);
  for (const { name } of links) {
    const delays = messages.filter((message) => message.links.includes(name)).map(({ DelaySeconds }) => DelaySeconds);
    expect(delays.map((delay) => delay - delays[0])).toEqual([0, 5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55]);
  }
});

test('a refused message is an error, and the others are still sent', async () => {
  const batches = await startSqs(({ Id }) => Id === '3');
  await expect(new Queue(`${sqs.url}/1/checks`).send(Array.from({ length: 200 }, (_, index) => index))).rejects.toThrow(
    'InternalError',
  );
  expect(batches().flat()).toHaveLength(200);
});

test('a message is understood or refused with what is expected, and never quoted', () => {
  expect(parseMessage(checkMessageSchema, '\uFEFF{"link": "orders"}\r\n')).toEqual({ link: 'orders', reason: 'event' });
  fc.assert(
    fc.property(fc.oneof(fc.string(), fc.json()), (body) => {
      expect(() => parseMessage(checkMessageSchema, body)).toThrow(/^The message is not one .*"NAME"}\.$/);
    }),
    { seed: 3 },
  );
});

test('a slow message holds up no other of its batch, and only a failed one is handed back', async () => {
  let finishSlow;
  const fastIsDone = new Promise((resolve) => {
    finishSlow = resolve;
  });
  const works = { slow: () => fastIsDone, broken: () => Promise.reject(new Error('no')), fast: async () => finishSlow() };
  const handler = queueHandler(
    { error: () => {} },
    async () => {},
    ({ body }) => works[body](),
  );
  const Records = Object.keys(works).map((body) => ({ messageId: body, body }));
  expect(await handler({ Records }, { getRemainingTimeInMillis: () => 60_000 })).toEqual({
    batchItemFailures: [{ itemIdentifier: 'broken' }],
  });
});

describe('a request for a check', () => {
  /** The link is busy twice and then gone, which ends a check without a database. */
  const answer = (request, checkedAt = 0) => {
    const answers = ['busy', 'busy', 'missing'];
    const registry = {
      acquire: async () => answers.shift(),
      get: async () => ({ report: { checkedAt: new Date(checkedAt).toISOString() } }),
    };
    return answerRequest({ registry }, { link: 'orders', ...request }, Date.now() + 60_000);
  };

  test('from the schedule gives way to a running tick', async () => expect(await answer({ reason: 'schedule' })).toBe('busy'));
  test('from an event waits for it', async () => expect(await answer({ reason: 'event' })).toBe('missing'));

  test('that is late is dropped only if the link has been checked since', async () => {
    const late = { reason: 'schedule', dueAt: Date.now() - 300_000 };
    expect([await answer(late, Date.now()), await answer(late, late.dueAt - 1)]).toEqual(['superseded', 'busy']);
  });
});
