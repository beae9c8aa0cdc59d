import { randomUUID } from 'node:crypto';
import { eventSchema, type LinkEvent } from '../core/model/event.ts';
import type { EventsRequest, Page } from '../supervisor/ports/registry.ts';
import type { Item, RegistryTable } from '../supervisor/ports/registry-table.ts';
import { cursorAt, positionOf } from './cursors.ts';
import { type Documents, documentSchema } from './documents.ts';
import { daysFromNow, partitionOf } from './items.ts';

const PREFIX = 'event#';
const EVENT_DAYS = 90;
const LINKS_AT_ONCE = 25;

/** `position` orders the events of all links: by their keys, which begin with the time, and then by their links. */
interface Found {
  item: Item;
  linkId: string;
  position: string;
}

/** Each link's events are in its own partition. */
export class EventLog {
  readonly #table: RegistryTable;
  readonly #documents: Documents;
  #recorded = 0;

  constructor(table: RegistryTable, documents: Documents) {
    this.#table = table;
    this.#documents = documents;
  }

  async record(linkId: string, event: LinkEvent, key?: string): Promise<void> {
    const pk = partitionOf(linkId);
    // The count keeps the order of events that share a millisecond.
    const unique = key ?? `${String(this.#recorded++).padStart(9, '0')}-${randomUUID().slice(0, 8)}`;
    const document = await this.#documents.write(pk, event, { expiresAt: daysFromNow(EVENT_DAYS + 7) });
    await this.#table.put({ pk, sk: `${PREFIX}${event.at}#${unique}`, event: document, expiresAt: daysFromNow(EVENT_DAYS) });
  }

  /** The events of these links together, newest first. */
  async read(linkIds: string[], { limit, cursor, since }: EventsRequest): Promise<Page<{ linkId: string; event: LinkEvent }>> {
    const before = positionOf(cursor, PREFIX);
    const oldestWanted = since === undefined ? undefined : PREFIX + new Date(since).toISOString();
    let newest: Found[] = [];
    for (let start = 0; start < linkIds.length; start += LINKS_AT_ONCE) {
      // Once the page is full, the remaining links are asked only for what could still get onto it.
      const from = newest[limit]?.item.sk ?? oldestWanted;
      const some = linkIds.slice(start, start + LINKS_AT_ONCE);
      const found = await Promise.all(some.map((linkId) => this.#find(linkId, from, before, limit + 1)));
      newest = [...newest, ...found.flat()].sort((one, other) => (one.position < other.position ? 1 : -1)).slice(0, limit + 1);
    }
    const open = async ({ linkId, item }: Found): Promise<{ linkId: string; event: LinkEvent }> => ({
      linkId,
      event: await this.#documents.read(item.pk, documentSchema.parse(item.event), eventSchema),
    });
    const last = newest.length > limit ? newest[limit - 1] : undefined;
    return { items: await Promise.all(newest.slice(0, limit).map(open)), nextCursor: last && cursorAt(last.position) };
  }

  async #find(linkId: string, from: string | undefined, before: string | undefined, count: number): Promise<Found[]> {
    if (from && before && before < from) return [];
    // The event that the cursor stands for comes again, and is left out below.
    const range = { prefix: PREFIX, from, after: before, descending: true, limit: count + 1 };
    const items = await this.#table.query(partitionOf(linkId), range);
    const found = items.map((item) => ({ item, linkId, position: `${item.sk} ${linkId}` }));
    return found.filter(({ position }) => before === undefined || position < before);
  }
}
