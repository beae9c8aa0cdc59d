import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import PQueue from 'p-queue';
import * as z from 'zod';
import { describeError } from '../../core/model/redact.ts';
import type { StatusChange } from '../../core/model/status-change.ts';
import type { RegistryTable } from '../../supervisor/ports/registry-table.ts';
import type { Services } from '../../supervisor/services.ts';
import type { Receiver } from './receiver.ts';

const PARTITION = 'webhook-queue';
const POSTS_AT_ONCE = 4;
const FIRST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 5 * 60_000;
/** A wrong Retry-After must not silence the alerts for days. */
const LONGEST_ASKED_PAUSE_MS = 3_600_000;
/** A message that a receiver will never take must not hold up the link's later ones for ever. */
const GIVE_UP_AFTER_MS = 3 * 86_400_000;

const messageSchema = z.object({
  pk: z.string(),
  /** Its place in the queue. */
  sk: z.string(),
  id: z.string(),
  link: z.string(),
  body: z.string(),
  queuedAt: z.number(),
  /** The receivers that are done with it. It does not name those that wait, so a corrected URL gets what the wrong one missed. */
  doneFor: z.array(z.string()),
});
type Message = z.infer<typeof messageSchema>;

interface Surroundings extends Pick<Services, 'log' | 'clock'> {
  table: RegistryTable;
  /** Rejects once the signal is aborted. */
  sleep?: (ms: number, signal: AbortSignal) => Promise<void>;
}

/** Keeps each message in the registry until every receiver has taken it. A receiver gets each link's messages in order. */
export class Outbox {
  readonly #surroundings: Surroundings;
  readonly #receivers: Map<Receiver, PQueue>;
  readonly #waiting = new Set<Message>();
  /** The last delivery to be begun, by receiver and link. */
  readonly #lines = new Map<string, Promise<void>>();
  readonly #stopping = new AbortController();
  #lastPlace = 0;

  constructor(receivers: readonly Receiver[], surroundings: Surroundings) {
    this.#receivers = new Map(receivers.map((receiver) => [receiver, new PQueue({ concurrency: POSTS_AT_ONCE })]));
    this.#surroundings = surroundings;
    // Each link that waits for a receiver listens to it.
    setMaxListeners(0, this.#stopping.signal);
  }

  /** Goes on with what an earlier process left. */
  async start(): Promise<void> {
    for (const message of z.array(messageSchema).parse(await this.#surroundings.table.query(PARTITION))) {
      this.#lastPlace = Number(message.sk);
      this.#send(message);
    }
  }

  /** Returns once it is stored, and does not wait for any receiver. */
  async add(change: StatusChange): Promise<void> {
    const { table, clock } = this.#surroundings;
    const key = { pk: PARTITION, sk: String(++this.#lastPlace).padStart(16, '0') };
    const message = {
      ...key,
      id: `msg_${randomUUID()}`,
      link: change.link,
      body: JSON.stringify(change),
      queuedAt: clock(),
      doneFor: [],
    };
    await table.put(message);
    this.#send(message);
  }

  /** How many messages some receiver has yet to take. */
  get size(): number {
    return this.#waiting.size;
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.all(this.#lines.values());
  }

  #send(message: Message): void {
    this.#waiting.add(message);
    for (const [receiver, posts] of this.#receivers) {
      const line = `${receiver.id} ${message.link}`;
      const delivery = Promise.resolve(this.#lines.get(line)).then(() => this.#deliver(message, receiver, posts));
      this.#lines.set(line, delivery);
    }
  }

  async #deliver(message: Message, receiver: Receiver, posts: PQueue): Promise<void> {
    const { log, clock, sleep = (ms, signal) => setTimeout(ms, undefined, { signal }) } = this.#surroundings;
    const { signal } = this.#stopping;
    for (let pauseMs = FIRST_PAUSE_MS; !signal.aborted; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
      const refusal = message.doneFor.includes(receiver.id)
        ? undefined
        : await posts.add(() => receiver.post(message.id, message.body, signal));
      if (!refusal) return this.#finish(message, receiver);
      if (signal.aborted) return;
      const about = { link: message.link, receiver: receiver.origin, cause: refusal.cause };
      if (clock() - message.queuedAt > GIVE_UP_AFTER_MS) {
        log.error('a webhook was given up', about);
        return this.#finish(message, receiver);
      }
      const waitMs = Math.max(pauseMs, Math.min(refusal.waitMs ?? 0, LONGEST_ASKED_PAUSE_MS));
      log.error('a webhook was not taken', { ...about, nextTryInSeconds: waitMs / 1000 });
      await sleep(waitMs, signal).catch(() => undefined);
    }
  }

  async #finish(message: Message, receiver: Receiver): Promise<void> {
    const { table, log } = this.#surroundings;
    message.doneFor = [...new Set([...message.doneFor, receiver.id])];
    const isDone = [...this.#receivers.keys()].every(({ id }) => message.doneFor.includes(id));
    await (isDone ? table.deleteAll([message]) : table.put(message)).catch((error) =>
      log.error('a webhook will be sent again after a restart', { link: message.link, error: describeError(error) }),
    );
    if (isDone) this.#waiting.delete(message);
  }
}
