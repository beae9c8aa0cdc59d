import type { Builds, Definitions } from './definition.ts';
import type { Lsn } from './lsn.ts';
import type { Provider } from './provider.ts';
import type { ServerError } from './server-error.ts';
import type { Refusal, StalledTransaction } from './stalled-transaction.ts';
import type { Structure } from './structure.ts';
import type { WriteCounts } from './write-counts.ts';

export type Side = 'source' | 'subscriber';

/** Whose credential a connection uses. */
export type Role = Side | 'sourceAdmin';

export interface TriedLogin {
  credentialId: string;
  url: string;
  username: string;
  /** Unless by a password alone. */
  by?: 'iam' | 'certificate' | undefined;
  /** The service cannot store this credential. */
  isReadOnly?: boolean;
}

export interface Outage {
  role: Role;
  /** `failed` is an SQL error, after a login that worked. */
  kind: 'unreachable' | 'rejected' | 'unsupported' | 'forbidden' | 'failed';
  message: string;
  remedy?: string | undefined;
  /** Whom it tried to be, and where. */
  login?: TriedLogin | undefined;
  /** The role's VALID UNTIL, if that has passed. */
  expiredAt?: string | undefined;
  /** For an SQL error: its SQLSTATE, and the server's server_version_num. */
  statement?: { sqlState: string | undefined; version: number } | undefined;
}

export interface Login {
  name: string;
  superuser: boolean;
  /** CREATE on the database. */
  canCreate: boolean;
}

export interface Server {
  /** server_version_num */
  version: number;
  /** The system identifier. Physical replicas and clones share it. Where it is refused, a digest of the address stands in. */
  cluster: string;
  database: string;
  databaseOid: number;
  startedAt: string;
  inRecovery: boolean;
  encoding: string;
  login: Login;
  /** The managed service that runs it. */
  hosting?: Provider | undefined;
  /** The members of rds_iam, who cannot log in with a password. */
  iamRoles?: string[] | undefined;
}

/** Tells databases apart whatever address they are reached by. */
export function identityOf(server: Server): string {
  return `${server.cluster}/${server.databaseOid}`;
}

/** RDS keeps these names for the slots of its own replicas and deployments, and refuses them to anyone else. */
export function isRdsSlotName(name: string): boolean {
  return name.startsWith('rds');
}

/** A name for a slot of ours that RDS takes too. */
export function unreservedSlotName(name: string): string {
  return isRdsSlotName(name) ? `link_${name}`.slice(0, 63) : name;
}

export interface Slot {
  name: string;
  /** Null for a physical slot. */
  database: string | null;
  activePid: number | null;
  /** Temporary, or a standby's copy of the primary's: nobody needs to look after it. */
  managed: boolean;
  lost: boolean;
  /** From 17 on: why it was invalidated, and since when nothing has read it. */
  invalidationReason?: string | null;
  inactiveSince?: number | null;
  confirmedLsn: Lsn | null;
  retainedBytes: number;
  /** How much more WAL may be written before max_slot_wal_keep_size invalidates the slot. */
  safeBytes: number | null;
  /** How many transactions have been decoded through it, where the server counts them. */
  decoded: number | null;
}

export interface PublishedTable {
  oid: number;
  columns: string[];
  hasColumnList: boolean;
  rowFilter: string | null;
  filterColumns: string[];
  /** Changes when the table is taken out and put back, or its list or filter is replaced. */
  membership: string;
  /** Of the other catalog rows that it is published through: an ancestor's, or a schema's. */
  xmin: string;
  /** A new file can then only come from a TRUNCATE that is sent, or from a rewrite that keeps the rows. */
  sendsTruncate: boolean;
  /** Where the engine sends a partitioned table as its partitions: the OIDs of those that it sends. */
  parts?: number[];
  /** Why some of its changes are not sent, although it is in the publication. Publishing it again ends that. */
  incomplete?: string | undefined;
}

export interface Publication {
  oid: number;
  owner: string;
  /** Whether tables are in it by name, so that they can be added and removed. */
  listsTables: boolean;
  /** Of insert, update, delete and truncate, those that it leaves out. */
  omits: string[];
  /** TRUNCATE is sent, although one of the two servers is too old for it. */
  sendsTruncate?: boolean;
  /** publish_via_partition_root, where the engine has it. */
  viaRoot: boolean | null;
  /** Where a link has several, this describes them together. These are the ones that are gone, and whether their options differ. */
  missing?: string[];
  isMixed?: boolean;
  xmin: string;
}

/** Where the source stands among the servers that share its identity. */
export interface Lineage {
  /** Null on a standby, and where the server does not tell. */
  timeline: number | null;
  standbys: number;
  /** Whether a standby copies the failover slots. */
  syncsSlots: boolean;
  /** Whether a failover slot sends a change only once a standby has it. */
  waitsForStandby: boolean;
  slotFailsOver: boolean;
  /** The subscriber has confirmed a position that this server has not reached. */
  slotIsAhead: boolean;
  /** A cutover of this link has closed the source's fence for good, so the writes go to the subscriber. */
  isFenced?: boolean | undefined;
}

export interface SourceState extends Server {
  walLevel: string;
  /** synchronous_standby_names */
  synchronousStandbys: string;
  /** Read after the structure, so every change in the structure lies before it. */
  insertLsn: Lsn;
  flushLsn: Lsn;
  /** The longest that an asynchronous commit stays unflushed. */
  flushDelayMs: number;
  /** Whether max_slot_wal_keep_size is set. Null on a server too old to have it. */
  limitsSlotWal: boolean | null;
  slots: Slot[];
  freeSlots: number;
  freeSenders: number;
  /** idle_replication_slot_timeout, where the server has it. 0 is no limit. */
  idleSlotTimeoutSeconds?: number | null;
  lineage?: Lineage;
  /** One of the two servers is too old for partitioned tables, so each partition is published under its own name. */
  sendsPartitions?: boolean;
  /** One of the two is too old for TRUNCATE, so only a table's new file tells of one. */
  sendsNoTruncate?: boolean;
  publication: Publication | undefined;
  published: PublishedTable[];
  /** Undefined if the catalogs could not be read, as behind a migration's lock. */
  structure: Structure | undefined;
  /** The engine's own. */
  details?: unknown;
}

export interface Subscription {
  oid: number;
  /** Unless that is a superuser. */
  owner?: string | null | undefined;
  /** The roles whose tables apply cannot write to, since the owner may not SET ROLE to them. */
  cannotBecome?: string[] | null | undefined;
  enabled: boolean;
  slotName: string | null;
  publications: string[];
  /** Whether an error disables it. */
  disablesOnError: boolean;
  /** Errors counted so far, where the server counts them. */
  errors: number | null;
  /** The xmin of its catalog row, where the role may read that. */
  xmin: string | null;
  /** Where its origin stands, if the role may read that. */
  originLsn: Lsn | null;
  /** A SKIP is set and has yet to take effect. */
  skips: boolean;
  binary: boolean;
  twoPhase: boolean;
  /** It takes only the changes that were made on the source itself. */
  filtersOrigin: boolean;
  workerPid: number | null;
  /** The worker runs, but the source has yet to give it the slot. */
  connecting?: boolean;
  /** The position in the last keepalive that the worker took, which it does only after applying all that came before. */
  workedThrough?: Lsn | null;
  copyWorkerPid: number | null;
  /** The OIDs of tables that are copied, and are taking the changes since from a slot of their own. */
  catchingUp?: number[];
  /** For one that makes its own slot: it has not finished setting itself up, so the slot may be missing. */
  starting?: boolean;
  /** Set while a worker waits for a lock. */
  blocked: { byPids: number[]; seconds: number | null; table: string | null } | null;
  /** By the OID of the subscriber's table. */
  tables: { oid: number; state: 'waiting' | 'copying' | 'ready'; xmin?: string | null }[];
}

export interface SubscriberState extends Server {
  canSubscribe: boolean;
  /** Whether apply runs as each table's owner. */
  ownersApply?: boolean | undefined;
  /** Whether the role may set session_replication_role. */
  bypassesTriggers: boolean;
  freeWorkers: number;
  freeOrigins: number;
  /** How many tables may be copied at once. */
  copyWorkerLimit: number;
  subscription: Subscription | undefined;
  /** The OIDs of tables that another subscription writes to. */
  fedByOthers: number[];
  /** The OIDs of tables whose changes another link carries back to the source. */
  carriedBack: number[];
  /** When the statistics were last zeroed, as they are by a crash. */
  statsResetAt: string;
  /** Other subscriptions of which the catalog lists only some tables or, if `blind`, none. */
  looseFeeds?: { name: string; blind: boolean }[];
  /** The engine's own. */
  details?: unknown;
  structure: Structure | undefined;
  /** Changes with any DDL in the database. */
  catalogVersion: string;
}

export interface SourceAdmin extends Server {
  /** The roles whose rights it has. */
  actsAs: string[];
  /** When the password of each role ran out, for those whose has. */
  expired: Record<string, string>;
}

/** What was seen of both ends at one time. A side that is missing is unknown, and `outages` says why. */
export interface Snapshot extends Answers {
  source?: SourceState | undefined;
  subscriber?: SubscriberState | undefined;
  outages: Outage[];
  /** Names the connection that the subscription should have now: address, role and secret version. */
  connection?: string | undefined;
  /** The same for the subscriber's own credential, where the engine keeps that. */
  ownConnection?: string | undefined;
  /** Each side's is read before the rest of that side, so that all which it counts lies before the source's position. */
  writes?: ({ isEveryTable: boolean } & Partial<Record<Side, WriteCounts>>) | undefined;
}

/** To the questions that cost more, which are asked only when the rest of the snapshot calls for them. */
export interface Answers {
  admin?: SourceAdmin | undefined;
  /** The OIDs of subscriber tables that wait for their first copy and already hold rows. */
  nonEmpty?: number[] | undefined;
  /** Of the source's tables together, before their first copy. */
  sizes?: TableSizes | undefined;
  /** The OIDs of source tables that wait for their first copy, and that PostgreSQL could not copy. A repair fetches their rows. */
  uncopyable?: number[] | undefined;
  definitions?: Record<Side, Definitions> | undefined;
  builds?: Builds | undefined;
  stalled?: StalledTransaction | undefined;
  /** What the subscriber said to the first rows of a table whose copy fails. */
  copyRefusal?: (Pick<Refusal, 'key' | 'sqlState' | 'message' | 'constraint' | 'functions'> & { table: string }) | undefined;
  /** What this installation's other links add to `fedByOthers`. */
  fedBySiblings?: number[] | undefined;
  /** What the source said when the stream could not be read either. */
  streamError?: ServerError | undefined;
  /** The other links of this installation that read from the same server. */
  neighbours?: Neighbour[] | undefined;
}

export interface Neighbour {
  name: string;
  sourceIdentity: string;
  slotName: string;
  publicationName: string;
}

export interface TableSizes {
  bytes: number;
  /** The source's role has SELECT on each of them, and not only on columns. */
  isSelectable: boolean;
}
