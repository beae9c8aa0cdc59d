import type { Lsn } from './lsn.ts';
import type { Table } from './structure.ts';

/** A table as it was when some queued change was made. */
export interface RelationMessage {
  oid: number;
  schema: string;
  name: string;
  /** `key` marks the replica identity. Empty for a TRUNCATE that gives only the table's name. */
  columns: { name: string; key: boolean }[];
  /** The table had REPLICA IDENTITY FULL. */
  wholeRows?: true;
  /** Whether any change needs the subscriber to find an existing row. */
  findsRows: boolean;
  /** The subscriber's table of this name, which is where apply puts the changes. */
  target: Table | undefined;
}

/** Rows of the subscriber that queued changes collide with. */
export interface Conflict {
  /** The OID of the subscriber's table. */
  target: number;
  constraint: string;
  /** The keys of the subscriber's rows that are in the way. The first is the one that apply meets first. */
  keys: Record<string, string>[];
  /** The same for the transactions that come next, as far as they were read. */
  laterKeys: Record<string, string>[];
  /** Each `xmin` that occurs in the rows of `keys`, and of `laterKeys`. There are none if the role may not read that. */
  versions: { keys: string[]; laterKeys: string[] };
  /** Set if they collide on something else than that key: the columns that the index reads, and the first value that is taken. */
  otherIndex?: { columns: string[]; firstEntry: Record<string, string> } | undefined;
  /** The source's rows that collide with the first few of `keys`. */
  sourceRows?: Record<string, string | null>[];
}

/** What the subscriber said to a change that was made as apply would make it, and rolled back. */
export interface Refusal {
  /** The change's place in `relations`. */
  relation: number;
  operation: string;
  key: Record<string, string>;
  sqlState: string;
  message: string;
  constraint?: string | undefined;
  column?: string | undefined;
  /** The names of the functions that the error came from within. */
  functions?: string[] | undefined;
}

/** Queued transactions up to `endLsn`, and the tables that they change. */
export interface QueuedChanges {
  endLsn: Lsn;
  /** `target` is the OID of the subscriber's table of that name. A DELETE, a TRUNCATE and a change of key remove a row. */
  tables: { oid: number; target: number | undefined; removesRows: boolean }[];
}

/** The first transaction that the subscriber cannot get past. */
export interface StalledTransaction extends QueuedChanges {
  /** Its commit record: the position that logs print as "finished at". */
  lsn: Lsn;
  xid: number;
  /** Whether apply first goes again through transactions that change nothing there. */
  followsIdle: boolean;
  /** In the order of first use, those idle transactions included. A table that was altered meanwhile shows more than once. */
  relations: RelationMessage[];
  conflicts: Conflict[];
  /** On the indexes where only the transactions that come next collide. */
  laterConflicts?: Conflict[];
  /** Only its first changes could be searched for conflicts. */
  isPartlySearched?: boolean | undefined;
  /** Undefined if the subscriber took the transaction, or it could not be tried. */
  refusal: Refusal | undefined;
  /** It and those behind it, as far as they were read. */
  queue: QueuedChanges;
}
