import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import { type Link, locationsSchema } from '../core/model/link.ts';
import { isSame } from '../core/model/same.ts';
import { linkSpecSchema } from '../core/model/spec.ts';
import { type WorkingState, workingStateSchema } from '../core/model/state.ts';
import { reportSchema } from '../core/model/status.ts';
import { type SchemaState, schemaStateSchema } from '../core/model/table-state.ts';
import type { BriefLink } from '../supervisor/ports/registry.ts';
import { deltaOrDocumentSchema, documentBehind, readDelta, writeDelta } from './deltas.ts';
import { bytesSchema, type Documents, documentSchema, type StoredDocument } from './documents.ts';
import * as format1 from './format-1.ts';
import { frozen } from './frozen.ts';
import { partitionOf, shortId } from './items.ts';
import { SharedDefinitions } from './shared-definitions.ts';
import { packSummary } from './summaries.ts';
import { documentsOf, pageDocumentSchema, type StoredTables, TableStates } from './table-states.ts';

const WRITE_UNIT_BYTES = 1024;
/** What a link's item takes besides its name, its summary and the delta of its state. */
const FIXED_BYTES = 450;
/** No delta stays below this for long. */
const LEAST_ROOM_BYTES = 200;

const MOST_BASELINES_CACHED = 2000;

const stateSchema = z.object({ working: workingStateSchema, report: reportSchema, locations: locationsSchema });

/** What the link knows of its schema. Formats 1 and 2 had the tables' states here, and not their pages. */
const baselineSchema = schemaStateSchema.extend({
  tables: z.array(pageDocumentSchema),
  /** The mirror's `shared`. Where this is missing, the mirror's state has that itself. */
  shared: documentSchema.optional(),
});

type Baseline = z.infer<typeof baselineSchema>;

/** Every tick writes this item, and each started kilobyte of it is billed. */
export const headSchema = z.object({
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
export type Head = z.infer<typeof headSchema>;

const documentsIn = ({ spec, baseline, state }: Head): StoredDocument[] => [spec, baseline, documentBehind(state)];

/** How large the delta of the state may be before the link's item takes one more write unit. */
function roomBeside(name: string, summary: Uint8Array): number {
  const taken = FIXED_BYTES + name.length + summary.length;
  return Math.ceil((taken + LEAST_ROOM_BYTES) / WRITE_UNIT_BYTES) * WRITE_UNIT_BYTES - taken;
}

/** A link as it is stored. `tables` is missing until it has been saved in the present format. */
export interface Stored {
  head: Head;
  tables?: StoredTables;
  wayBack?: StoredTables | undefined;
  shared?: StoredDocument | undefined;
}

/** The state with these as the tables of its way back, if it has one. */
function withWayBackTables<State extends WorkingState>(state: State, tables: SchemaState['tables']): State {
  const { cutover } = state;
  if (!cutover?.wayBack?.state) return state;
  return { ...state, cutover: { ...cutover, wayBack: { ...cutover.wayBack, state: { ...cutover.wayBack.state, tables } } } };
}

type Packed = Stored & { tables: StoredTables };

export type Opened = Stored & { link: Link };

/** Turns a link into documents and the head that names them, and reads it back from any format. */
export class LinkDocuments {
  readonly #documents: Documents;
  readonly #tableStates: TableStates;
  readonly #wayBackStates: TableStates;
  readonly #sharedDefinitions: SharedDefinitions;
  /** By partition. */
  readonly #baselines = new LRUCache<string, { hash: string; value: Baseline }>({ max: MOST_BASELINES_CACHED });

  constructor(documents: Documents) {
    this.#documents = documents;
    this.#tableStates = new TableStates(documents);
    this.#wayBackStates = new TableStates(documents);
    this.#sharedDefinitions = new SharedDefinitions(documents);
  }

  async pack(link: Link, previous?: Stored, isAtRest = false): Promise<Packed> {
    const { id, createdAt, report, locations } = link;
    const pk = partitionOf(id);
    const baseline = Object.fromEntries(schemaStateSchema.keyof().options.map((key) => [key, link.state[key]]));
    const working = Object.fromEntries(Object.entries(withWayBackTables(link.state, {})).filter(([key]) => !(key in baseline)));
    const write = (part: 'spec' | 'baseline', value: unknown): Promise<StoredDocument> =>
      this.#documents.write(pk, value, { previous: previous?.head[part], apart: true });
    const tables = await this.#tableStates.write(pk, link.state.tables, previous?.tables);
    const ofWayBack = link.state.cutover?.wayBack?.state?.tables;
    const wayBack = ofWayBack && (await this.#wayBackStates.write(pk, ofWayBack, previous?.wayBack));
    const { mirror } = link.state;
    const shared = mirror && (await this.#sharedDefinitions.write(pk, mirror.shared, previous?.shared));
    const newBaseline = { ...baseline, tables: documentsOf(tables), mirror: mirror && { ...mirror, shared: {} }, shared };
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
    return { head, tables, wayBack, shared };
  }

  /** A link in an earlier format moves to the present one when it is next stored, in the one write that replaces its item. */
  async unpack(head: Head): Promise<Opened> {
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
    const { shared, ...schema } = baseline;
    if (shared && schema.mirror) schema.mirror = { ...schema.mirror, shared: await this.#sharedDefinitions.read(pk, shared) };
    const link = linkWith({ ...schema, tables: tables.states });
    const wayBack = head.wayBack && (await this.#wayBackStates.read(pk, head.wayBack));
    return {
      head,
      tables,
      wayBack,
      shared,
      link: wayBack ? { ...link, state: withWayBackTables(link.state, wayBack.states) } : link,
    };
  }

  async unpackBrief(head: Head): Promise<BriefLink> {
    if (head.formatVersion === 1) return (await this.unpack(head)).link;
    const { working, locations } = await readDelta(this.#documents, partitionOf(head.id), head.state, stateSchema);
    return { id: head.id, locations, state: working };
  }

  /** To be called once the link's item has the new head. It never fails: an item that stays behind goes with the link. */
  async commit({ head, tables, wayBack, shared }: Packed, previous: Stored): Promise<void> {
    const pk = partitionOf(head.id);
    const kept = [...documentsIn(head), shared];
    const replaced = [...documentsIn(previous.head), previous.shared ?? []].flat().filter((document) => !kept.includes(document));
    await Promise.allSettled([
      this.#documents.discard(pk, replaced),
      this.#tableStates.commit(pk, tables, previous.tables),
      this.#wayBackStates.commit(pk, wayBack, previous.wayBack),
    ]);
  }

  forget(pk: string): void {
    this.#tableStates.forget(pk);
    this.#wayBackStates.forget(pk);
    this.#sharedDefinitions.forget(pk);
  }

  #cachedBaseline({ id, baseline }: Head): Baseline | undefined {
    const cached = this.#baselines.get(partitionOf(id));
    return cached?.hash === baseline.hash ? cached.value : undefined;
  }
}
