import * as z from 'zod';
import type { FleetEvent, LinkEvent } from '../core/model/event.ts';
import type { Link, LinkSummary } from '../core/model/link.ts';
import {
  type BriefLink,
  type EventsRequest,
  type Lease,
  LeaseLost,
  Outrun,
  type Page,
  type PageRequest,
  type Registry,
} from '../supervisor/ports/registry.ts';
import type { Condition, Key, RegistryTable } from '../supervisor/ports/registry-table.ts';
import { cursorAt, positionOf } from './cursors.ts';
import { DocumentReplaced, type Documents } from './documents.ts';
import { EventLog } from './events.ts';
import { LINKS, partitionOf } from './items.ts';
import { heldBy, type LeaseAttributes, type LeaseTerms, unchangedOrHeldBy } from './lease-terms.ts';
import { type Head, headSchema, LinkDocuments, type Opened, type Stored } from './link-documents.ts';
import { unpackSummary } from './summaries.ts';
import { shardsOf } from './table-states.ts';

const READ_TRIES = 4;
/** Removing a link must fit in a call. Events and jobs that are left beyond this expire by themselves. */
const MOST_ITEMS_PURGED = 5000;

const holderSchema = z.object({ leaseHolder: z.string().optional(), leaseUntil: z.number() });

const keyOf = (name: string): Key => ({ pk: LINKS, sk: name });

export class TableRegistry implements Registry {
  readonly #table: RegistryTable;
  readonly #documents: LinkDocuments;
  readonly #events: EventLog;
  readonly #terms: LeaseTerms;

  constructor(table: RegistryTable, documents: Documents, terms: LeaseTerms) {
    this.#table = table;
    this.#documents = new LinkDocuments(documents);
    this.#events = new EventLog(table, documents);
    this.#terms = terms;
  }

  async create(link: Link): Promise<boolean> {
    const { head } = await this.#documents.pack(link);
    const isNew: Condition = [{ pk: { exists: false } }, { id: { is: link.id } }];
    const created = await this.#table.put({ ...keyOf(link.spec.name), ...head, leaseUntil: 0 }, isNew);
    if (!created) await this.#purge(link);
    return created;
  }

  get(name: string): Promise<Link | undefined> {
    return this.#read(name, async (head) => (await this.#documents.unpack(head)).link);
  }

  getBrief(name: string): Promise<BriefLink | undefined> {
    return this.#read(name, (head) => this.#documents.unpackBrief(head));
  }

  async #read<Value>(name: string, unpack: (head: Head) => Promise<Value>): Promise<Value | undefined> {
    for (let tries = 1; ; tries++) {
      const item = await this.#table.get(keyOf(name));
      try {
        return item && (await unpack(headSchema.parse(item)));
      } catch (error) {
        if (!(error instanceof DocumentReplaced) || tries === READ_TRIES) throw error;
      }
    }
  }

  async list({ limit, cursor }: PageRequest): Promise<Page<LinkSummary>> {
    const found = await this.#table.query(LINKS, { after: positionOf(cursor), limit: limit + 1 });
    const last = found.length > limit ? found[limit - 1] : undefined;
    return { items: found.slice(0, limit).map(({ summary }) => unpackSummary(summary)), nextCursor: last && cursorAt(last.sk) };
  }

  async acquire(name: string, until: number, { lazily = false } = {}): Promise<Lease | 'busy' | 'missing'> {
    const offer = this.#terms.offer(until);
    if (lazily) return this.#acquireLazily(name, offer);
    const item = await this.#table.update(keyOf(name), { ...offer }, this.#terms.free(offer));
    if (!item) return (await this.#table.get(keyOf(name))) ? 'busy' : 'missing';
    try {
      return this.#lease(await this.#documents.unpack(headSchema.parse(item)), offer);
    } catch (error) {
      await this.#release(name, offer);
      throw error;
    }
  }

  record(link: Link, event: LinkEvent, key?: string): Promise<void> {
    return this.#events.record(link.id, event, key);
  }

  async events({ id }: Pick<Link, 'id'>, page: EventsRequest): Promise<Page<LinkEvent>> {
    const { items, nextCursor } = await this.#events.read([id], page);
    return { items: items.map(({ event }) => event), nextCursor };
  }

  async fleetEvents(page: EventsRequest): Promise<Page<FleetEvent>> {
    const names = new Map((await this.#table.query(LINKS)).map(({ id, sk }) => [z.string().parse(id), sk]));
    const { items, nextCursor } = await this.#events.read([...names.keys()], page);
    return { items: items.map(({ linkId, event }) => ({ replication: names.get(linkId) ?? linkId, ...event })), nextCursor };
  }

  async #acquireLazily(name: string, offer: LeaseAttributes): Promise<Lease | 'busy' | 'missing'> {
    const item = await this.#table.get(keyOf(name));
    if (!item) return 'missing';
    const [head, holder] = [headSchema.parse(item), holderSchema.parse(item)];
    if (!this.#terms.isFree(holder)) return 'busy';
    try {
      return this.#lease(await this.#documents.unpack(head), offer, unchangedOrHeldBy({ ...head, ...holder }, offer));
    } catch (error) {
      if (error instanceof DocumentReplaced) return 'busy';
      throw error;
    }
  }

  /** `claim` is given for a lease that is not held yet. */
  #lease({ link, ...first }: Opened, offer: LeaseAttributes, claim?: Condition): Lease {
    const { name } = link.spec;
    const condition = claim ?? heldBy(offer);
    let stored: Stored = first;
    let tidied: Promise<unknown> = Promise.resolve();
    const lost = (): LeaseLost => (claim && stored === first ? new Outrun(name) : new LeaseLost(name));
    const store = async (lease: LeaseAttributes): Promise<void> => {
      const previous = stored;
      const isQuietCheck = claim !== undefined && previous === first && lease.leaseUntil === 0;
      const packed = await this.#documents.pack(link, previous, isQuietCheck).catch((error: unknown) => {
        // Only another's save removes a document that the link's item named when it was read.
        throw error instanceof DocumentReplaced ? lost() : error;
      });
      if (!(await this.#table.put({ ...keyOf(name), ...packed.head, ...lease }, condition))) throw lost();
      stored = packed;
      // Only the lease's end waits for this.
      tidied = Promise.all([tidied, this.#documents.commit(packed, previous)]);
    };
    return {
      link,
      save: (until) => store(until === undefined ? offer : { ...offer, leaseUntil: this.#terms.offer(until).leaseUntil }),
      // The holder's name stays, so that the write still succeeds if the SDK repeats it.
      saveAndRelease: async () => {
        await store({ ...offer, leaseUntil: 0 });
        await tidied;
      },
      release: () => tidied.then(() => this.#release(name, offer)),
      remove: async () => {
        if (!(await this.#table.delete(keyOf(name), condition))) throw lost();
        await this.#purge(link);
      },
    };
  }

  #release(name: string, offer: LeaseAttributes): Promise<void> {
    return this.#terms.letGo(offer, () =>
      this.#table.update(keyOf(name), { leaseUntil: 0, leaseHolder: undefined }, heldBy(offer)),
    );
  }

  async #purge(link: Link): Promise<void> {
    this.#documents.forget(partitionOf(link.id));
    for (const pk of shardsOf(partitionOf(link.id)))
      await this.#table.deleteAll(await this.#table.query(pk, { limit: MOST_ITEMS_PURGED }));
  }
}
