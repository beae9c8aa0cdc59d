import type { Context, Observation } from './context.ts';
import type { Finding } from './finding.ts';
import type { Operation, Proposal } from './proposal.ts';
import type { StalledTransaction } from './stalled-transaction.ts';
import type { Table } from './structure.ts';
import type { TablePair } from './table-pair.ts';

/** Where an engine departs from PostgreSQL's built-in replication, in ways that checks and actions must allow for. */
export interface Traits {
  /** It finds rows by an index only, so REPLICA IDENTITY FULL is no identity. The source's writes go on without one. */
  needsKey?: boolean;
  /** A copy that failed can look finished, and a table that joins later gets none. A job has to prove or fetch the rows. */
  copiesNeedProof?: boolean;
  /** Apply may settle a collision on a unique index by itself, and so merge two rows with no error. */
  settlesCollisions?: boolean;
  /** An adopted subscription may read several publications. */
  readsSeveral?: boolean;
  /** The subscriber logs in to itself, and so keeps its own credential as well as the source's. */
  keepsOwnCredential?: boolean;
}

/** An engine's pure half: its own rules, and its statements for each change to the link itself. */
export interface Dialect {
  traits: Traits;
  /** Completes a snapshot with what the engine's catalogs leave unsaid, before the state takes it in. It replaces parts of the draft. */
  interpret?(draft: Observation): void;

  /** Reasons of this engine's own why the link cannot be set up. */
  checkSetUp(context: Context): Finding[];
  /** Reasons of this engine's own why a table cannot be published or copied. */
  checkTable(context: Context, pair: TablePair): Finding[];
  /** Faults of a running link that only this engine has. */
  checkLink?(context: Context): Finding[];
  /** What else of this engine's stands in the way of replacing a server, once the link is released. */
  checkReleased?(context: Context): Finding[];
  /** What someone who adds these tables should know. It is said once, by preflight. */
  advise?(context: Context): Finding[];
  /** Whether the subscription takes, or will take, only the changes that were made on the source itself. */
  filtersOrigin(context: Context): boolean;
  /** Why apply must not run, where it would do harm. */
  mustStop?(context: Context): string | undefined;
  /** The actions that only this engine has. */
  upkeep?(context: Context): Proposal[];
  /** What else to take down, once the subscription, the slot and the publication are gone. */
  release?(context: Context): Proposal[];

  /** Creates the publication if it is missing. A table that is in it already has its columns and filter replaced. */
  publish(context: Context, pairs: TablePair[]): Operation;
  unpublish(context: Context, tables: Table[]): Operation;
  /** Makes the publication send these of insert, update, delete and truncate and, if it is ours, send through the root. */
  setPublished(context: Context, operations: string[]): Operation;
  dropPublication(context: Context): Operation;
  /** Absent where the subscription makes and names its own slot. Such a one starts at once; any other starts disabled. */
  createSlot?(context: Context): Operation;
  /** A regular expression for the names of the link's slot and of those made for copying its tables. */
  slotPattern(link: Pick<Context, 'spec' | 'state'>): string;
  subscribe(context: Context, copy: boolean): Operation;
  /** May leave slots on the source. */
  dropSubscription(context: Context): Operation;
  /** For an engine whose subscription can drop its slot over its own connection, and fails if that does not work. */
  dropSubscriptionAndSlot?(context: Context): Operation;
  enable(context: Context): Operation;
  disable(link: Pick<Context, 'spec'>): Operation;
  /** For an engine that leaves a failed worker down for long. */
  restart?(context: Context): Operation;
  /** Makes the subscription's tables those of the publication. Absent where they always are. */
  refresh?(context: Context, copy: boolean): Operation;
  changeConnection(context: Context): Operation;
  sendText(context: Context): Operation;
  stopReading(context: Context, publications: string[]): Operation;
  skip(context: Context, transaction: StalledTransaction): Operation;
}

export function makesOwnSlot({ dialect }: Pick<Observation, 'dialect'>): boolean {
  return dialect.createSlot === undefined;
}
