import { createHmac } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { critical } from '../../src/core/model/finding.ts';
import { statusChange } from '../../src/core/model/status-change.ts';
import { Notifier } from '../../src/local/webhooks/notifier.ts';
import { Outbox } from '../../src/local/webhooks/outbox.ts';
import { receiversAt, retryAfterMs } from '../../src/local/webhooks/receiver.ts';
import { startStub } from '../infra/support/http-stub.ts';
import { SEEDED } from '../unit/arbitraries.ts';
import { newTable, startReceiver, WEBHOOK_KEY, WEBHOOK_SECRET } from './support.ts';

const INTERVAL_MS = 5000;
const soon = (check) => vi.waitFor(check, { interval: 5, timeout: 60_000 });
const linkThatIs = (status, { id = 'one', findings = [], announced, releasedAtLimit } = {}) => ({
  id,
  spec: { name: 'orders' },
  state: { announced, releasedAtLimit },
  report: { status, findings, checkedAt: '2030-01-01T00:00:00.000Z' },
});

describe('what is told', () => {
  const STATUSES = { h: 'healthy', s: 'stalled', d: 'degraded', c: 'copying', p: 'provisioning', u: 'paused' };

  /** `check` takes a letter for each check's status. */
  async function watch(context) {
    const table = await newTable(context);
    const watched = { told: [], now: 0, names: ['orders'], isFull: false };
    const add = async ({ from, to, released }) => {
      if (watched.isFull) throw new Error('the disk is full');
      watched.told.push(`${from} ${to}${released ? ' released' : ''}`);
    };
    const fleet = { all: async () => watched.names.map((name) => ({ name })) };
    watched.restart = async () => {
      watched.notifier = new Notifier({ table, outbox: { add }, fleet, clock: () => watched.now, intervalMs: INTERVAL_MS });
      await watched.notifier.start();
    };
    watched.check = async (letters, { stepMs = INTERVAL_MS, ...more } = {}) => {
      for (const letter of letters) {
        watched.now += stepMs;
        await watched.notifier.checked(linkThatIs(STATUSES[letter], more));
      }
    };
    await watched.restart();
    return watched;
  }

  test.for([
    ['a stall that heals within three checks', 'hssshhhhssshhhh', []],
    ['a stall that lasts, and its end', 'hssssssssshhhh', ['healthy stalled', 'stalled healthy']],
    ['a link that is ill in changing ways', 'hsdsd', ['healthy degraded']],
    ['a link that is stalled nearly always', 'hssshsss', ['healthy stalled']],
    ['a new link that comes up at once', 'pchhhhhssss', ['healthy stalled']],
    ['a new link with a long copy', 'pcccccchhhh', ['provisioning copying', 'copying healthy']],
  ])('of %s', async ([, letters, expected], context) => {
    const { check, told } = await watch(context);
    await check(letters);
    expect(told).toEqual(expected);
  });

  test('is nothing of checks in quick succession, or of a verify that is a precaution', async (context) => {
    const { check, told } = await watch(context);
    await check('hssssssssssh', { stepMs: 100 });
    await check('cccccccc', { announced: 'healthy' });
    await check('shhhh');
    expect(told).toEqual([]);
  });

  test.for([5, 20, 100])('of a link that flaps every %d checks is little, and ends with the truth', async (period, context) => {
    const { check, told } = await watch(context);
    const flap = 's'.repeat(period) + 'h'.repeat(period);
    await check(`h${flap.repeat(3_600_000 / INTERVAL_MS / flap.length)}`);
    expect(told.length).toBeLessThanOrEqual(8);
    await check('d'.repeat((15 * 60_000) / INTERVAL_MS));
    expect(told.at(-1)).toMatch(/degraded$/);
    const statuses = told.map((change) => change.split(' '));
    expect(statuses.slice(1).map(([from]) => from)).toEqual(statuses.slice(0, -1).map(([, to]) => to));
  });

  test('survives a restart before it is due and a write that fails, and is not told again after one', async (context) => {
    const watched = await watch(context);
    await watched.notifier.statusChanged(linkThatIs('stalled'), 'healthy');
    await watched.restart();
    watched.isFull = true;
    await expect(watched.check('ssss')).rejects.toThrow('full');
    watched.isFull = false;
    await watched.check('ssss');
    await watched.restart();
    await watched.check('ssssss');
    expect(watched.told).toEqual(['healthy stalled']);
  });

  test('of a release at the limit is told at once and once, although the link was paused before', async (context) => {
    const { check, told, restart } = await watch(context);
    const released = { releasedAtLimit: { at: 1 }, findings: [critical('released-at-limit', 'Released.', 'Resync.')] };
    await check('uuuu');
    await check('u', { ...released, stepMs: 1 });
    expect(told).toEqual(['paused paused released']);
    await restart();
    await check('uuuuuu', released);
    expect(told).toHaveLength(1);
  });

  test('of a deleted link says nothing of a new one of its name', async (context) => {
    const { check, told } = await watch(context);
    await check('sssss');
    await check('phhhhh', { id: 'another' });
    expect(told).toEqual([]);
  });

  test('stays text in Slack, and fits an EventBridge event', () => {
    const long = `<!channel> & ${'😀'.repeat(10_000)}`;
    const change = statusChange(
      linkThatIs('stalled', { findings: Array(100).fill(critical('apply-error', long, long)) }),
      'healthy',
    );
    expect(change.text).toMatch(/^orders is stalled\. apply-error: &lt;!channel&gt; &amp; /);
    expect(Buffer.byteLength(JSON.stringify(change))).toBeLessThan(256_000);
  });
});

describe('delivery', () => {
  async function open(context, urls, { table, patienceMs, ...more } = {}) {
    const opened = { table: table ?? (await newTable(context)), log: [], pauses: [], now: 0 };
    const keep = (message, fields) => opened.log.push({ message, ...fields });
    opened.outbox = new Outbox(receiversAt(urls, WEBHOOK_SECRET, patienceMs), {
      table: opened.table,
      log: { info: keep, error: keep },
      clock: () => opened.now,
      sleep: async (ms) => {
        opened.pauses.push(ms);
        opened.now += ms;
      },
      ...more,
    });
    context.onTestFinished(() => opened.outbox.stop());
    await opened.outbox.start();
    opened.add = (link, to) => opened.outbox.add({ link, to });
    opened.emptied = () => soon(() => expect(opened.outbox.size).toBe(0));
    return opened;
  }
  const listed = (posts) => posts.map(({ link, to }) => `${link} ${to}`);
  const untilStopped = (_, signal) => new Promise((resolve) => signal.addEventListener('abort', resolve));

  test('is signed, backs off to five minutes, and keeps its id', async (context) => {
    const receiver = await startReceiver(context, () => (receiver.seen.length < 11 ? 503 : 200));
    const { add, emptied, pauses } = await open(context, [receiver.url]);
    await add('größe', 'stalled');
    await emptied();
    expect(pauses.map((ms) => ms / 1000)).toEqual([1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
    expect(new Set(receiver.seen.map(({ headers }) => headers['webhook-id'])).size).toBe(1);
    const [{ headers, body }] = receiver.taken;
    const signed = `${headers['webhook-id']}.${headers['webhook-timestamp']}.${body}`;
    expect(headers['webhook-signature']).toBe(`v1,${createHmac('sha256', WEBHOOK_KEY).update(signed).digest('base64')}`);
  });

  test('keeps the order of each link through a restart, and holds up no other link or receiver', async (context) => {
    const [picky, willing] = [
      await startReceiver(context, ({ link }) => (link === 'a' ? 500 : 204)),
      await startReceiver(context),
    ];
    const first = await open(context, [picky.url, willing.url], { sleep: untilStopped });
    const ofA = Array.from({ length: 11 }, (_, n) => `a ${n}`);
    for (const message of [...ofA, 'b 0']) await first.add(...message.split(' '));
    await soon(() => expect([listed(picky.taken), picky.seen.length, willing.taken.length]).toEqual([['b 0'], 2, 12]));
    await first.outbox.stop();
    expect(listed(picky.seen).toSorted()).toEqual(['a 0', 'b 0']);

    picky.answer = () => 204;
    const second = await open(context, [picky.url, willing.url], { table: first.table });
    await second.add('a', 'last');
    await second.emptied();
    expect(listed(picky.taken).filter((message) => message !== 'b 0')).toEqual([...ofA, 'a last']);
    // What was under way at the stop may come twice.
    expect(listed(willing.taken).filter((message) => message === 'a 0')).toHaveLength(1);
    expect((await open(context, [picky.url], { table: first.table })).outbox.size).toBe(0);
  });

  test('to a corrected URL brings what the wrong one missed', async (context) => {
    const receiver = await startReceiver(context, ({ path }) => (path === '/right' ? 204 : 404));
    const first = await open(context, [`${receiver.url}/wrong`], { sleep: untilStopped });
    await first.add('a', 'stalled');
    await first.outbox.stop();
    await (await open(context, [`${receiver.url}/right`], { table: first.table })).emptied();
    expect(listed(receiver.taken)).toEqual(['a stalled']);
  });

  test('is given up after three days, and the next message goes', async (context) => {
    const receiver = await startReceiver(context, ({ to }) => (to === 'stalled' ? 400 : 204));
    const opened = await open(context, [receiver.url], { sleep: async () => (opened.now += 86_400_000) });
    await opened.add('a', 'stalled');
    await opened.add('a', 'healthy');
    await opened.emptied();
    expect(listed(receiver.seen)).toEqual([...Array(5).fill('a stalled'), 'a healthy']);
    expect(opened.log.at(-1).message).toBe('a webhook was given up');
  });

  test('waits as long as Retry-After asks, up to an hour', async (context) => {
    const asked = ['90', 'soon', '999999'];
    const stub = await startStub(() => (asked.length > 0 ? { status: 429, headers: { 'retry-after': asked.shift() } } : {}));
    context.onTestFinished(stub.stop);
    const { add, emptied, pauses } = await open(context, [stub.url]);
    await add('a', 'stalled');
    await emptied();
    expect(pauses.map((ms) => ms / 1000)).toEqual([90, 2, 3600]);
  });

  test('does not call a receiver again that has answered 410', async (context) => {
    const receiver = await startReceiver(context, () => 410);
    const { add, emptied } = await open(context, [receiver.url]);
    await add('a', 'stalled');
    await add('a', 'healthy');
    await emptied();
    expect(listed(receiver.seen)).toEqual(['a stalled']);
  });

  test('waits for no silent receiver, neither to queue nor to stop', async (context) => {
    const receiver = await startReceiver(context, () => undefined);
    const { add, outbox } = await open(context, [receiver.url], { patienceMs: 3_600_000 });
    await add('a', 'stalled');
    await soon(() => expect(receiver.seen).toHaveLength(1));
    await add('a', 'healthy');
    await outbox.stop();
    expect(outbox.size).toBe(2);
  });

  test.for([
    ['a redirect', 307, undefined, 'it answered 307'],
    ['silence', undefined, 50, 'no answer in 0.05 s'],
  ])('takes %s for a failure, and logs nothing of the URL but its origin', async ([, status, patienceMs, cause], context) => {
    const receiver = await startReceiver(context, () => status);
    const url = `${receiver.url.replace('//', '//hush:hush%40@')}/hush?hush`;
    const { add, log } = await open(context, [url], { patienceMs, sleep: untilStopped });
    await add('a', 'stalled');
    await soon(() => expect(log).toMatchObject([{ receiver: receiver.url, cause }]));
    expect(JSON.stringify(log)).not.toContain('hush');
    for (const { path, headers } of receiver.seen)
      expect([path, headers.authorization]).toEqual(['/hush?hush', `Basic ${btoa('hush:hush@')}`]);
  });
});

test('any text is taken for a URL or refused, and no refusal quotes it', () => {
  const property = fc.property(fc.constantFrom('', 'https://', 'ftp://', 'http://a:%'), fc.string(), (start, rest) => {
    try {
      expect(receiversAt([`${start}${rest}/hush`], undefined)[0].origin).toMatch(/^https?:/);
    } catch (error) {
      expect(error.message).toMatch(/^--webhook or REPLORCH_WEBHOOK must be a URL that starts with https:\/\/ or http:\/\/\.$/);
    }
  });
  fc.assert(property, SEEDED);
});

test('a secret may lack its prefix or end in CRLF, and one that is short or not base64 is refused', () => {
  const sign = (secret) => () => receiversAt(['http://127.0.0.1/'], secret);
  for (const secret of [`${WEBHOOK_SECRET}\r\n`, WEBHOOK_KEY.toString('base64')]) expect(sign(secret)).not.toThrow();
  for (const secret of ['whsec_', 'whsec_c2hvcnQ=', 'not base64, though long enough to be a key'])
    expect(sign(secret)).toThrow('openssl rand');
});

test('Retry-After is read as seconds or as a date, and no text gives a negative wait', () => {
  const now = Date.UTC(2030, 0, 1);
  const property = fc.property(fc.nat(1e6), fc.string(), (seconds, text) => {
    for (const header of [String(seconds), new Date(now + 1000 * seconds).toUTCString()])
      expect(retryAfterMs(header, now)).toBe(1000 * seconds);
    expect(retryAfterMs(text, now)).toBeGreaterThanOrEqual(0);
  });
  fc.assert(property, SEEDED);
});
