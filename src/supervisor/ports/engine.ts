import type { Collision, CollisionQuery } from '../../core/model/collision.ts';
import type { Context } from '../../core/model/context.ts';
import type { Endpoint } from '../../core/model/credential.ts';
import type { Builds, Definitions } from '../../core/model/definition.ts';
import type { Dialect } from '../../core/model/dialect.ts';
import type { Finding } from '../../core/model/finding.ts';
import type { Operation, Trial } from '../../core/model/proposal.ts';
import type { Extras } from '../../core/model/rehearsal.ts';
import type { Role, Side, Snapshot, SourceAdmin, SourceState, SubscriberState, TableSizes } from '../../core/model/snapshot.ts';
import type { LinkSpec } from '../../core/model/spec.ts';
import type { StalledTransaction } from '../../core/model/stalled-transaction.ts';
import type { Structure, Table, TableScope } from '../../core/model/structure.ts';
import type { WriteCounts } from '../../core/model/write-counts.ts';
import { DatabaseFailure } from '../failure.ts';
import type { Switchover } from './switchover.ts';

export interface Access {
  linkId: string;
  spec: LinkSpec;
  /** Asked only when a connection in that role is needed. */
  endpoint(role: Role): Promise<Endpoint>;
  /** Whatever still runs then is cut off. In epoch milliseconds. */
  deadline: number;
}

/** The source's output plugin fails on the link's slot, as it then does for the subscription. */
export class UnreadableStream extends DatabaseFailure {}

/** The connections of one tick. Methods throw a Failure that holds no password. */
export interface Databases {
  observeSource(scope: TableScope): Promise<SourceState>;
  /** `scope` is awaited only once connected, so that both sides are reached at the same time. */
  observeSubscriber(scope: Promise<TableScope>): Promise<SubscriberState>;
  /** Whether that side's catalogs have changed since it was last observed. */
  hasMigrated(side: Side): Promise<boolean>;
  countWrites(side: Side, oids: number[]): Promise<WriteCounts>;
  observeAdmin(): Promise<SourceAdmin>;
  /** The OIDs of those of the subscriber's tables that hold a row. */
  nonEmpty(tables: Table[]): Promise<number[]>;
  /** Of tables of the source's. */
  readSizes(tables: Table[]): Promise<TableSizes>;
  /** The OIDs of those of the source's tables whose first copy would fail on an index of their own. */
  uncopyable(tables: Table[]): Promise<number[]>;
  /** As of the last observation of that side, or undefined if they have changed since. Only a mirror gets every kind. */
  readDefinitions(side: Side, isMirror: boolean): Promise<Definitions | undefined>;
  /** These are for a rehearsal: any of a side's tables, what else it has, and the statements that fill a migration ledger. */
  readTables(side: Side, oids: number[]): Promise<Structure>;
  readExtras(side: Side): Promise<Extras>;
  dumpLedger(side: Side, table: Table): Promise<string[]>;
  readBuilds(): Promise<Builds>;
  /** Reads the first unapplied transaction without consuming it. Undefined if there is none. */
  readStalled(context: Context): Promise<StalledTransaction | undefined>;
  /** Both rows of each collision with the stalled transaction. Their values must not be stored or logged. */
  readCollisions(query: CollisionQuery): Promise<Collision[]>;
  /** Why the subscriber refuses the first rows of a table that waits for its copy, if it does. It leaves nothing behind. */
  tryCopies(context: Context): Promise<Snapshot['copyRefusal']>;
  /** Tries what catalogs cannot tell, such as a replication handshake and row filters, and leaves nothing behind. */
  preflight(context: Context): Promise<Finding[]>;
  /** Throws unless the source credential can replicate. */
  testConnection(context: Context): Promise<void>;
  /** Takes the link's lock on the subscriber until `close`. Throws if another installation holds it. A stale holder of this one is ended, once `proveLease` has not thrown. */
  lock(proveLease: () => Promise<void>): Promise<void>;
  /** Only a background operation is ever left running. */
  execute(operation: Operation, timeoutMs: number): Promise<'done' | 'running'>;
  /** The server's error, if apply could not evaluate what the trial does. It leaves nothing behind. */
  tryOut(trial: Trial): Promise<string | undefined>;
  readonly switchover: Switchover;
  close(): Promise<void>;
}

export interface Engine {
  readonly dialect: Dialect;
  open(access: Access): Databases;
}
