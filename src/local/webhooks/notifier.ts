import * as z from 'zod';
import type { Link } from '../../core/model/link.ts';
import { isReleasedAtLimit, type Status, statusSchema } from '../../core/model/status.ts';
import { statusChange } from '../../core/model/status-change.ts';
import type { Monitor } from '../../supervisor/ports/monitor.ts';
import type { RegistryTable } from '../../supervisor/ports/registry-table.ts';
import type { Services } from '../../supervisor/services.ts';
import type { Outbox } from './outbox.ts';

const PARTITION = 'webhook-links';
/** How many checks must find a new status before it is told. */
const LEAST_CHECKS = 4;
/** Each message of a link within this time, from the second on, doubles that number. */
const MEMORY_MS = 3_600_000;
const LONGEST_WAIT_MS = 15 * 60_000;

/** What the receivers know of a link. */
const toldSchema = z.object({
  pk: z.string(),
  /** The link's name. */
  sk: z.string(),
  linkId: z.string(),
  status: statusSchema,
  /** When the last release by `releaseAtBytes` happened that they were told of. */
  releasedAt: z.number().optional(),
  /** When its latest messages were queued. */
  times: z.array(z.number()),
});
type Told = z.infer<typeof toldSchema>;

interface Surroundings extends Pick<Services, 'clock' | 'fleet'> {
  table: RegistryTable;
  outbox: Pick<Outbox, 'add'>;
  intervalMs: number;
}

/**
 * Decides which changes of status are worth a message. It compares each check with what was told last, rather than react to
 * the change itself, so a change is not lost to a crash or a failed write.
 */
export class Notifier implements Monitor {
  readonly #surroundings: Surroundings;
  readonly #told = new Map<string, Told>();
  /** By name: the checks that found another status than was told, less those that did not, and when the last was counted. */
  readonly #counts = new Map<string, { checks: number; at: number }>();

  constructor(surroundings: Surroundings) {
    this.#surroundings = surroundings;
  }

  /** Reads what an earlier process told, and forgets the links that are gone. */
  async start(): Promise<void> {
    const { table, fleet } = this.#surroundings;
    const names = new Set((await fleet.all()).map(({ name }) => name));
    const stored = z.array(toldSchema).parse(await table.query(PARTITION));
    for (const told of stored) if (names.has(told.sk)) this.#told.set(told.sk, told);
    await table.deleteAll(stored.filter(({ sk }) => !names.has(sk)));
  }

  async statusChanged(link: Link, from: Status): Promise<void> {
    await this.#toldOf(link, from);
  }

  async checked(link: Link): Promise<void> {
    // Set during a verify that is only a precaution.
    const status = link.state.announced ?? link.report.status;
    const told = await this.#toldOf(link, status);
    const releasedAt = link.state.releasedAtLimit?.at;
    // A release does not heal by itself, so there is no reason to wait for further checks.
    if (releasedAt !== undefined && releasedAt !== told.releasedAt && isReleasedAtLimit(link.report)) {
      await this.#surroundings.outbox.add(statusChange(link, told.status));
      await this.#remember({ ...told, status, releasedAt });
      return;
    }
    // A new link that comes up without delay is no news.
    if (told.status === 'provisioning' && told.times.length === 0 && status === 'healthy') {
      await this.#remember({ ...told, status });
      return;
    }
    const { clock, outbox, intervalMs } = this.#surroundings;
    const now = clock();
    const last = this.#counts.get(told.sk);
    // Calls and jobs check a link too, at any pace.
    if (last && Math.abs(now - last.at) < intervalMs / 2) return;
    const isNews = status !== told.status && status === link.report.status;
    // Counting down, and not afresh, catches a link that is stalled nearly always.
    const checks = Math.max(0, (last?.checks ?? 0) + (isNews ? 1 : -1));
    const times = told.times.filter((time) => now - time < MEMORY_MS);
    const needed = Math.max(LEAST_CHECKS, Math.min(LEAST_CHECKS * 2 ** (times.length - 1), LONGEST_WAIT_MS / intervalMs));
    const isDue = isNews && checks >= needed;
    this.#counts.set(told.sk, { checks: isDue ? 0 : checks, at: now });
    if (!isDue) return;
    await outbox.add(statusChange(link, told.status));
    await this.#remember({ ...told, status, times: [...times, now] });
  }

  /** A link that is met for the first time is taken to be known as `status`. */
  async #toldOf({ id, spec: { name } }: Link, status: Status): Promise<Told> {
    const told = this.#told.get(name);
    return told?.linkId === id ? told : this.#remember({ pk: PARTITION, sk: name, linkId: id, status, times: [] });
  }

  async #remember(told: Told): Promise<Told> {
    this.#told.set(told.sk, told);
    this.#counts.delete(told.sk);
    await this.#surroundings.table.put(told);
    return told;
  }
}
