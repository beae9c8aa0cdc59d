import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import type { FleetEvent, LinkEvent } from '../core/model/event.ts';
import { type Link, type LinkSummary, locationsSchema } from '../core/model/link.ts';
import { isSame } from '../core/model/same.ts';
import { linkSpecSchema } from '../core/model/spec.ts';
import { type WorkingState, workingStateSchema } from '../core/model/state.ts';
import { reportSchema } from '../core/model/status.ts';
import { type SchemaState, schemaStateSchema } from '../core/model/table-state.ts';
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
import { deltaOrDocumentSchema, documentBehind, readDelta, writeDelta } from './deltas.ts';
import { bytesSchema, DocumentReplaced, type Documents, documentSchema, type StoredDocument } from './documents.ts';
import { EventLog } from './events.ts';
import * as format1 from './format-1.ts';
import { frozen } from './frozen.ts';
import { LINKS, partitionOf, shortId } from './items.ts';
import { heldBy, type LeaseAttributes, type LeaseTerms, unchangedOrHeldBy } from './lease-terms.ts';
import { packSummary, unpackSummary } from './summaries.ts';
import { documentsOf, pageDocumentSchema, type StoredTables, shardsOf, TableStates } from './table-states.ts';

const READ_TRIES = 4;
/** Removing a link must fit in a call. Events and jobs that are left beyond this expire by themselves. */
const MOST_ITEMS_PURGED = 5000;

const WRITE_UNIT_BYTES = 1024;
/** What a link's item takes besides its name, its summary and the delta of its state. */
const FIXED_BYTES = 450;
/** No delta stays below this for long. */
const LEAST_ROOM_BYTES = 200;

const MOST_BASELINES_CACHED = 2000;

const stateSchema = z.object({ working: workingStateSchema, report: reportSchema, locations: locationsSchema });

/** What the link knows of its schema. Formats 1 and 2 had the tables' states here, and not their pages. */
const baselineSchema = schemaStateSchema.extend({ tables: z.array(pageDocumentSchema) });

type Baseline = z.infer<typeof baselineSchema>;

/** Every tick writes this item, and each started kilobyte of it is billed. */
const headSchema = z.object({
  /** Set by the table, on every item that it writes. */
  formatVersion: z.number().optional(),
  id: z.string(),
  createdAt: z.string(),
  /** New with every write. */
  revision: z.string(),
  summary: bytesSchema,
  spec: documentSchema,
  baseline: documentSchema,
  state: deltaOrDocumentSchema,
  /** The tables that a cutover's way back starts from. They are as many as the link's own, and change at no save. */
  wayBack: z.array(pageDocumentSchema).optional(),
});
type Head = z.infer<typeof headSchema>;

const documentsIn = ({ spec, baseline, state }: Head): StoredDocument[] => [spec, baseline, documentBehind(state)];

/** How large the delta of the state may be before the link's item takes one more write unit. */
function roomBeside(name: string, summary: Uint8Array): number {
  const taken = FIXED_BYTES + name.length + summary.length;
  return Math.ceil((taken + LEAST_ROOM_BYTES) / WRITE_UNIT_BYTES) * WRITE_UNIT_BYTES - taken;
}

/** A link as it is stored. `tables` is missing until it has been saved in the present format. */
interface Stored {
  head: Head;
  tables?: StoredTables;
  wayBack?: StoredTables | undefined;
}

/** The state with these as the tables of its way back, if it has one. */
function withWayBackTables<State extends WorkingState>(state: State, tables: SchemaState['tables']): State {
  const { cutover } = state;
  if (!cutover?.wayBack?.state) return state;
  return { ...state, cutover: { ...cutover, wayBack: { ...cutover.wayBack, state: { ...cutover.wayBack.state, tables } } } };
}

type Opened = Stored & { link: Link };

const holderSchema = z.object({ leaseHolder: z.string().optional(), leaseUntil: z.number() });

const keyOf = (name: string): Key => ({ pk: LINKS, sk: name });

export class TableRegistry implements Registry {
  readonly #table: RegistryTable;
  readonly #documents: Documents;
  readonly #tableStates: TableStates;
  readonly #wayBackStates: TableStates;
  readonly #events: EventLog;
  readonly #terms: LeaseTerms;
  /** By partition. A mirror's has an entry for every definition, too many to parse and write out at each check. */
  readonly #baselines = new LRUCache<string, { hash: string; value: Baseline }>({ max: MOST_BASELINES_CACHED });

  constructor(table: RegistryTable, documents: Documents, terms: LeaseTerms) {
    this.#table = table;
    this.#documents = documents;
    this.#tableStates = new TableStates(documents);
    this.#wayBackStates = new TableStates(documents);
    this.#events = new EventLog(table, documents);
    this.#terms = terms;
  }

  async create(link: Link): Promise<boolean> {
    const { head } = await this.#pack(link);
    const isNew: Condition = [{ pk: { exists: false } }, { id: { is: link.id } }];
    const created = await this.#table.put({ ...keyOf(link.spec.name), ...head, leaseUntil: 0 }, isNew);
    if (!created) await this.#purge(link);
    return created;
  }

  get(name: string): Promise<Link | undefined> {
    return this.#read(name, async (head) => (await this.#unpack(head)).link);
  }

  getBrief(name: string): Promise<BriefLink | undefined> {
    return this.#read<BriefLink>(name, async (head) => {
      if (head.formatVersion === 1) return (await this.#unpack(head)).link;
      const { working, locations } = await readDelta(this.#documents, partitionOf(head.id), head.state, stateSchema);
      return { id: head.id, locations, state: working };
    });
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
      return this.#lease(await this.#unpack(headSchema.parse(item)), offer);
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
      return this.#lease(await this.#unpack(head), offer, unchangedOrHeldBy({ ...head, ...holder }, offer));
    } catch (error) {
      if (error instanceof DocumentReplaced) return 'busy';
      throw error;
    }
  }

  /** `claim` is given for a lease that is not held yet. */
  #lease({ link, ...first }: Opened, offer: LeaseAttributes, claim?: Condition): Lease {
    const { name } = link.spec;
    const pk = partitionOf(link.id);
    const condition = claim ?? heldBy(offer);
    let stored: Stored = first;
    let tidied: Promise<unknown> = Promise.resolve();
    const lost = (): LeaseLost => (claim && stored === first ? new Outrun(name) : new LeaseLost(name));
    const store = async (lease: LeaseAttributes): Promise<void> => {
      const previous = stored;
      const isQuietCheck = claim !== undefined && previous === first && lease.leaseUntil === 0;
      const { head, tables, wayBack } = await this.#pack(link, previous, isQuietCheck).catch((error: unknown) => {
        // Only another's save removes a document that the link's item named when it was read.
        throw error instanceof DocumentReplaced ? lost() : error;
      });
      if (!(await this.#table.put({ ...keyOf(name), ...head, ...lease }, condition))) throw lost();
      stored = { head, tables, wayBack };
      const replaced = documentsIn(previous.head).filter((document) => !documentsIn(head).includes(document));
      // Only the lease's end waits for this. An item that stays behind does no harm, and goes with the link.
      tidied = Promise.allSettled([
        tidied,
        this.#documents.discard(pk, replaced),
        this.#tableStates.commit(pk, tables, previous.tables),
        this.#wayBackStates.commit(pk, wayBack, previous.wayBack),
      ]);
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
    this.#tableStates.forget(partitionOf(link.id));
    this.#wayBackStates.forget(partitionOf(link.id));
    for (const pk of shardsOf(partitionOf(link.id)))
      await this.#table.deleteAll(await this.#table.query(pk, { limit: MOST_ITEMS_PURGED }));
  }

  async #pack(link: Link, previous?: Stored, isAtRest = false): Promise<Stored & { tables: StoredTables }> {
    const { id, createdAt, report, locations } = link;
    const pk = partitionOf(id);
    const baseline = Object.fromEntries(schemaStateSchema.keyof().options.map((key) => [key, link.state[key]]));
    const working = Object.fromEntries(Object.entries(withWayBackTables(link.state, {})).filter(([key]) => !(key in baseline)));
    const write = (part: 'spec' | 'baseline', value: unknown): Promise<StoredDocument> =>
      this.#documents.write(pk, value, { previous: previous?.head[part], apart: true });
    const tables = await this.#tableStates.write(pk, link.state.tables, previous?.tables);
    const ofWayBack = link.state.cutover?.wayBack?.state?.tables;
    const wayBack = ofWayBack && (await this.#wayBackStates.write(pk, ofWayBack, previous?.wayBack));
    const newBaseline = { ...baseline, tables: documentsOf(tables) };
    const isAsRead = previous && isSame(this.#cachedBaseline(previous.head), newBaseline);
    const summary = packSummary(link);
    const roomBytes = isAtRest ? roomBeside(link.spec.name, summary) : undefined;
    const head = {
      id,
      createdAt,
      revision: shortId(),
      summary,
      spec: await write('spec', link.spec),
      baseline: isAsRead ? previous.head.baseline : await write('baseline', newBaseline),
      state: await writeDelta(this.#documents, pk, { working, report, locations }, { previous: previous?.head.state, roomBytes }),
      ...(wayBack && { wayBack: documentsOf(wayBack) }),
    };
    return { head, tables, wayBack };
  }

  /** A link in an earlier format moves to the present one when it is next stored, in the one write that replaces its item. */
  async #unpack(head: Head): Promise<Opened> {
    const { id, createdAt, formatVersion } = head;
    const pk = partitionOf(id);
    const read = <Value>(part: 'spec' | 'baseline' | 'state', schema: z.ZodType<Value>): Promise<Value> =>
      readDelta(this.#documents, pk, head[part], schema);
    const spec = await read('spec', linkSpecSchema);
    if (formatVersion === 1) {
      const { memory, ...rest } = await read('state', format1.stateSchema);
      const state = format1.migrate(memory, await read('baseline', format1.baselineSchema));
      return { head, link: { id, createdAt, spec, state, ...rest } };
    }
    const { working, ...rest } = await read('state', stateSchema);
    const linkWith = (schema: SchemaState): Link => ({ id, createdAt, spec, state: { ...working, ...schema }, ...rest });
    if (formatVersion === 2) return { head, link: linkWith(await read('baseline', schemaStateSchema)) };
    const baseline = this.#cachedBaseline(head) ?? frozen(await read('baseline', baselineSchema));
    this.#baselines.set(pk, { hash: head.baseline.hash, value: baseline });
    const tables = await this.#tableStates.read(pk, baseline.tables);
    const link = linkWith({ ...baseline, tables: tables.states });
    const wayBack = head.wayBack && (await this.#wayBackStates.read(pk, head.wayBack));
    return { head, tables, wayBack, link: wayBack ? { ...link, state: withWayBackTables(link.state, wayBack.states) } : link };
  }

  #cachedBaseline({ id, baseline }: Head): Baseline | undefined {
    const cached = this.#baselines.get(partitionOf(id));
    return cached?.hash === baseline.hash ? cached.value : undefined;
  }
}
