import * as z from 'zod';
import { actionSchema } from './action.ts';
import { cutoverRecordSchema, dryRunSchema } from './cutover.ts';
import { statusSchema } from './status.ts';
import { positionSchema, type SchemaState, schemaStateSchema, type TableState } from './table-state.ts';
import { writeWatchSchema } from './write-counts.ts';

const workerSchema = z.object({ pid: z.number(), since: z.number() });
export type SeenWorker = z.infer<typeof workerSchema>;

/** Where the stream stood at one observation, and what could move it. */
const progressSchema = z.object({
  confirmedLsn: z.string().nullable(),
  originLsn: z.string().nullable(),
  decoded: z.number().nullable(),
  enabled: z.boolean(),
  slotActive: z.boolean(),
  /** Nothing of the subscription's could move the slot or the origin. */
  atRest: z.boolean(),
  workerPid: z.number().nullable(),
  xmin: z.string().nullable(),
  sourceStartedAt: z.string(),
  subscriberStartedAt: z.string(),
});
export type Progress = z.infer<typeof progressSchema>;

/** The tries of first copies that an error has ended. */
const copyFailuresSchema = z.object({
  count: z.number(),
  /** The OIDs of the subscriber's tables that were being copied at the last one. */
  tables: z.array(z.number()),
  /** The longest that one of those tries lasted. */
  lastedMs: z.number(),
  /** The present try has got further. */
  isOvercome: z.boolean().optional(),
});
export type CopyFailures = z.infer<typeof copyFailuresSchema>;

const streamStateSchema = z.object({
  /** The error count that is already accounted for, and when the subscriber last zeroed its counters. */
  errors: z.number().optional(),
  statsResetAt: z.string().optional(),
  lastSeen: z
    .object({ errors: z.number().nullable(), catalogVersion: z.string(), uncopiedTables: z.number().default(0) })
    .optional(),
  progress: progressSchema.optional(),
  /** Set before we alter the subscription or move its slot, until the next observation. */
  ownChange: z.boolean().optional(),
  worker: workerSchema.optional(),
  copyWorker: workerSchema.optional(),
  /** The source's process that has the slot. Until it is known whom it serves, `isForeign` is missing. */
  sender: workerSchema.extend({ isForeign: z.boolean().optional() }).optional(),
  /** Who disabled the subscription. It is `unknown` if a crash has wiped the evidence. */
  stop: z
    .object({ by: z.enum(['us', 'error', 'person', 'undecided', 'unknown']), at: z.number(), xmin: z.string().optional() })
    .optional(),
  /** Set from when rows were first seen not to flow until they are seen to flow again. */
  troubleSince: z.number().optional(),
  /** Tries to resume that have not got the stream beyond `lsn`. */
  resumes: z.object({ count: z.number(), at: z.number(), lsn: z.string().optional() }).optional(),
  /** The tries of apply that an error has ended while the slot stood at `lsn`, whoever started them. */
  applyFailures: z.object({ count: z.number(), lsn: z.string() }).optional(),
  /** Apply has failed on a transaction that ends at or before `endsBy`, with the origin at `originLsn`, and has not passed it. */
  failedOn: z.object({ endsBy: z.string(), originLsn: z.string().nullable() }).optional(),
  copyFailures: copyFailuresSchema.optional(),
  /** The end of a transaction that the subscriber refuses, for as long as nothing is known to have changed that. */
  refusedLsn: z.string().optional(),
  copyRefused: z.boolean().optional(),
  /** The stalled transaction is to be skipped, which shows only once the stream is resumed. */
  skipping: z.boolean().optional(),
  /** Changes were passed over without moving the origin, so a restart of the source can send them again. */
  discarded: z.object({ lsn: z.string(), tables: z.array(z.number()) }).optional(),
  /** A worker whose walsender may have missed an ATTACH PARTITION, with the newest suspicion that tells of one. */
  staleWorker: z.object({ pid: z.number(), serial: z.number() }).optional(),
  /** The same suspicion, once that worker has gone. */
  restartedFor: z.number().optional(),
  blockedSince: z.number().optional(),
  copyIdleSince: z.number().optional(),
});
export type StreamState = z.infer<typeof streamStateSchema>;

const sampleSchema = z.object({ at: z.number(), lagBytes: z.number(), retainedBytes: z.number() });
export type Sample = z.infer<typeof sampleSchema>;

const intentSchema = z.object({ action: actionSchema, by: z.string(), at: z.number(), catalogVersion: z.string().optional() });
export type Intent = z.infer<typeof intentSchema>;

const failureSchema = z.object({
  ...actionSchema.pick({ kind: true, side: true, table: true }).partial().shape,
  id: z.string(),
  unblocks: z.boolean().optional(),
  count: z.number(),
  at: z.number(),
  message: z.string(),
  transient: z.boolean(),
  sqlState: z.string().optional(),
});

const oneDirectionSchema = z.object({
  phase: z.enum(['provisioning', 'running', 'deleting', 'cut-over']),
  paused: z.boolean(),
  /** Set before each is created. Nothing else is ever dropped. */
  owns: z.object({ publication: z.boolean(), slot: z.boolean(), subscription: z.boolean() }),
  sourceIdentity: z.string().optional(),
  subscriberIdentity: z.string().optional(),
  publicationOid: z.number().optional(),
  /** The xmin of its catalog row, and the kinds of change that it left out when the link began, which is by choice. */
  publication: z.object({ xmin: z.string(), omits: z.array(z.string()) }).optional(),
  subscriptionOid: z.number().optional(),
  /** Who owns it, unless a superuser does. What is made on the subscriber is made as that role, a new subscription too. */
  subscriptionOwner: z.string().optional(),
  /** The subscription takes only changes that were made on the source itself. */
  filtersOrigin: z.boolean().optional(),
  /** The slot, the publication or a part of the source's history went missing, so the stream has a gap until a resync. */
  gap: z.enum(['slot', 'publication', 'timeline']).optional(),
  /** When the source was started, as of the last reading of its tables. */
  sourceStartedAt: z.string().optional(),
  /** The source's, and whether the only standby that could be promoted gets every change before the subscriber does. */
  timeline: z.object({ id: z.number(), isGuarded: z.boolean() }).optional(),
  /** The connection that the subscription was last given. */
  connection: z.string().optional(),
  ownConnection: z.string().optional(),
  /** A subscription that makes its own slot has yet to be seen running, so a missing slot is not a lost one. */
  awaitsSlot: z.boolean().optional(),
  /** The engine's own. */
  notes: z.record(z.string(), z.json()).optional(),
  stream: streamStateSchema,
  /** Set from the first step past a stall until all that was queued then is through. One approval covers every step. */
  recovery: z.object({ until: positionSchema, steps: z.number(), approved: z.boolean() }).optional(),
  /** The status that people were last told of, while the present one is not worth telling. */
  announced: statusSchema.optional(),
  samples: z.array(sampleSchema),
  /** Tables that someone has asked to add or remove, by name. */
  joining: z.array(z.string()),
  leaving: z.array(z.string()),
  approved: z.array(z.object({ id: z.string(), by: z.string() })),
  /** The ids of offers that someone does not want. */
  declined: z.array(z.string()),
  failures: z.array(failureSchema),
  /** The actions under way. If a tick finds any here, the tick before was cut off. */
  intents: z.array(intentSchema),
  lastSuspicion: z.number(),
  /** Jobs whose results have not been taken in yet. */
  jobs: z.array(z.string()),
  /** When a verify of every table was last started, or else when the link was made. */
  verifiedAt: z.number(),
  writeWatch: writeWatchSchema.optional(),
  /** Someone has asked for the link's objects to be taken away until a resync. */
  release: z.enum(['dropping', 'done']).optional(),
  /** It was `releaseAtBytes` that asked, and nobody has answered that yet. */
  releasedAtLimit: z.object({ at: z.number(), retainedBytes: z.number(), limitBytes: z.number() }).optional(),
  resync: z
    .object({ jobId: z.string(), stage: z.enum(['load', 'clear', 'build', 'prune']), isFirstCopy: z.boolean().optional() })
    .optional(),
});

/** The other direction, while a cutover sets it up. */
const wayBackSchema = z.object({
  publicationName: z.string(),
  subscriptionName: z.string(),
  slotName: z.string(),
  tables: z.array(z.string()),
  /** Set before the first of its objects is created, with the connection that its subscription is given. */
  isBegun: z.boolean().optional(),
  connection: z.string().optional(),
  /** What the link's state becomes. */
  state: oneDirectionSchema.extend(schemaStateSchema.shape).optional(),
});
export type WayBack = z.infer<typeof wayBackSchema>;

const cutoverSchema = cutoverRecordSchema.extend({
  jobId: z.string(),
  /** When it began. The fence knows it by this. */
  number: z.number(),
  released: z.boolean().optional(),
  /** When it was told to proceed, if the pause was then left to a check. */
  releasedAt: z.number().optional(),
  cancelled: z.boolean().optional(),
  /** Writes moved although the two sides may have differed. */
  unproved: z.boolean().optional(),
  wayBack: wayBackSchema.optional(),
});
export type Cutover = z.infer<typeof cutoverSchema>;

/** The part that changes with every check. */
export const workingStateSchema = oneDirectionSchema.extend({
  cutover: cutoverSchema.optional(),
  dryRun: dryRunSchema.optional(),
  /** A cutover has left the old primary's fence closed. */
  fenced: z.boolean().optional(),
  /** The state comes from a backup, and its tables have yet to be made suspect for that. */
  restored: z.boolean().optional(),
});
export type WorkingState = z.infer<typeof workingStateSchema>;

/** What a link has learned and intends. */
export type LinkState = WorkingState & SchemaState;

const listings = new WeakMap<LinkState['tables'], [number, TableState][]>();

/** The tables by OID. Listing an object's numeric keys sorts them, so for those that the registry has frozen it is done once. */
export function tableEntries({ tables }: LinkState): [number, TableState][] {
  const known = listings.get(tables);
  if (known) return known;
  const entries = Object.entries(tables).map(([oid, stored]): [number, TableState] => [Number(oid), stored]);
  if (Object.isFrozen(tables)) listings.set(tables, entries);
  return entries;
}

export function tableOidsOf(state: LinkState): number[] {
  return tableEntries(state).map(([oid]) => oid);
}

export function emptySchemaState(): SchemaState {
  return { tables: {}, labels: {}, types: {}, unpublishedTables: [] };
}

export function newState(now: number): LinkState {
  return {
    phase: 'provisioning',
    paused: false,
    owns: { publication: false, slot: false, subscription: false },
    stream: {},
    samples: [],
    joining: [],
    leaving: [],
    approved: [],
    declined: [],
    failures: [],
    intents: [],
    lastSuspicion: 0,
    jobs: [],
    verifiedAt: now,
    ...emptySchemaState(),
  };
}

/**
 * A copy whose own fields may be assigned to, and so may those of its stream, its awaited definitions, and the tables with these
 * OIDs and their columns. What lies deeper is shared with the original, and is only ever replaced: a deep copy of 10,000 tables
 * would cost more than the rest of a check.
 */
export function draftOf(state: LinkState, oids?: readonly number[]): LinkState {
  const tables = oids?.length === 0 ? state.tables : { ...state.tables };
  for (const oid of oids ?? Object.keys(tables)) {
    const table = state.tables[oid];
    if (table) tables[oid] = { ...table, data: { ...table.data }, columns: table.columns.map((column) => ({ ...column })) };
  }
  const mirror = state.mirror && { ...state.mirror, awaited: { ...state.mirror.awaited } };
  return { ...state, stream: { ...state.stream }, tables, ...(mirror && { mirror }) };
}
