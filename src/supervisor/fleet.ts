import type { LinkSummary } from '../core/model/link.ts';
import type { Registry } from './ports/registry.ts';

const PAGE_SIZE = 1000;
const RECENT_MS = 10_000;

/** The summaries of all links. */
export class Fleet {
  readonly #registry: Registry;
  #last: { at: number; summaries: Promise<LinkSummary[]> } | undefined;
  #running: Promise<unknown> = Promise.resolve();
  #next: Promise<LinkSummary[]> | undefined;

  constructor(registry: Registry) {
    this.#registry = registry;
  }

  /** Read after the call. Those who ask during one reading share the next, or many new links would each read all the others. */
  all(): Promise<LinkSummary[]> {
    this.#next ??= this.#running.then(() => {
      const summaries = this.#read();
      this.#next = undefined;
      this.#last = { at: Date.now(), summaries };
      this.#running = summaries.catch(() => this.forget());
      return summaries;
    });
    return this.#next;
  }

  /** May be a few seconds old, so that many ticks share one reading. */
  recent(maxAgeMs = RECENT_MS): Promise<LinkSummary[]> {
    return this.#last && Date.now() - this.#last.at < maxAgeMs ? this.#last.summaries : this.all();
  }

  forget(): void {
    this.#last = undefined;
  }

  async #read(): Promise<LinkSummary[]> {
    const summaries: LinkSummary[] = [];
    let cursor: string | undefined;
    do {
      const page = await this.#registry.list({ limit: PAGE_SIZE, cursor });
      summaries.push(...page.items);
      cursor = page.nextCursor;
    } while (cursor);
    return summaries;
  }
}
