// All that differs between PostgreSQL's major versions. No other module compares a version with a number.
// Where the SQL differs, sql/versioned.ts spells it by these.

export const OLDEST_MAJOR = 10;
/** An older installation is not picked where any version will do, nor is its pg_dump. */
export const OLDEST_DEFAULT_MAJOR = 13;
const NEWEST_TESTED_MAJOR = 19;

/** The major version that brought each of the things that the service has to tell apart. */
const SINCE = {
  /** One ANALYZE takes several tables. */
  analyzeSeveral: 11,
  /** A DO block may commit. */
  commitInDo: 11,
  /** INCLUDE */
  coveringIndexes: 11,
  /** The hash functions that give 64 bits. */
  extendedHashes: 11,
  jit: 11,
  /** A column that is added with a constant default leaves that in attmissingval. Before, the table is rewritten. */
  missingValues: 11,
  /** A partitioned table can have indexes, and so keys. */
  partitionedIndexes: 11,
  procedures: 11,
  /** pg_replication_slot_advance */
  slotAdvance: 11,
  /** Before, a source does not send TRUNCATE, and a subscriber that is sent one stops. */
  truncateReplication: 11,

  /** ALTER TYPE ... ADD VALUE may run in a transaction block. */
  enumLabelsInTransactions: 12,
  generatedColumns: 12,
  nondeterministicCollations: 12,
  /** A catalog's `oid` is a column like any other, and no table is made WITH OIDS. */
  ordinaryOids: 12,
  /** A float prints with the fewest digits that tell it apart. Before, it prints with all that it has. */
  shortestFloats: 12,
  /** pg_copy_logical_replication_slot */
  slotCopies: 12,

  /** Its libpq, with which a subscription connects, has the keyword channel_binding. */
  channelBinding: 13,
  /** A partitioned table can be published, and subscribed to. Before, only its partitions can. */
  partitionedReplication: 13,
  /** The oldest version that the pglogical engine is written for. */
  pglogicalEngine: 13,
  /** max_slot_wal_keep_size */
  slotWalLimit: 13,
  statisticsTargets: 13,
  triggerParents: 13,

  /** The `binary` option of a subscription. */
  binaryTransfer: 14,
  columnCompression: 14,
  /** Before, the replication origin functions check for a superuser themselves, whatever was granted. */
  grantsOnOriginFunctions: 14,
  /** Before, only a superuser may read the `oid` of pg_subscription. */
  readableSubscriptionOid: 14,
  /** pg_stat_replication_slots */
  slotStatistics: 14,
  tidRangeScans: 14,
  /** `reltuples` is -1 until the rows have been counted. Before, it is 0, as for a table that is known to be empty. */
  unknownRowCount: 14,

  /** CREATE DATABASE ... STRATEGY */
  databaseStrategy: 15,
  disableOnError: 15,
  /** DROP DATABASE waits for every process of the server to acknowledge it. */
  dropDatabaseBarrier: 15,
  grantsOnParameters: 15,
  /** Row filters and column lists. */
  publicationFilters: 15,
  /** FOR TABLES IN SCHEMA */
  publishedSchemas: 15,
  /** A running walsender starts to send a table's changes when it is attached to a published one. */
  senderNoticesAttach: 15,
  /** ALTER SUBSCRIPTION ... SKIP */
  skip: 15,
  /** pg_stat_subscription_stats */
  subscriptionStatistics: 15,
  twoPhaseSubscriptions: 15,

  /** Apply runs as each table's owner. */
  applyAsTableOwner: 16,
  /** The role pg_create_subscription. */
  createSubscriptionRole: 16,
  /** The `origin` option of a subscription. */
  originFilter: 16,

  failoverSlots: 17,
  maintainPrivilege: 17,
  transactionTimeout: 17,

  /** NOT NULL is a constraint with a name, and can be NOT VALID. */
  notNullConstraints: 18,
  /** max_active_replication_origins */
  originLimit: 18,
  /** Stored generated columns can be published, and those of a replica identity must be. */
  publishedGeneratedColumns: 18,

  /** With `wal_level = replica`, the first logical slot raises `effective_wal_level` to `logical`. */
  effectiveWalLevel: 19,
  /** FOR ALL TABLES EXCEPT, whose tables are rows of pg_publication_rel too. */
  exceptTables: 19,
  /** pg_replication_origin_session_setup has a second parameter. */
  originSetupByPid: 19,
  /** FOR ALL SEQUENCES. Sequences are then rows of pg_subscription_rel, with a worker and an error counter of their own. */
  publishedSequences: 19,
} as const;
export type Feature = keyof typeof SINCE;

export interface Versioned {
  /** server_version_num */
  version: number;
}

export function majorVersion({ version }: Versioned): number {
  return Math.floor(version / 10000);
}

/** False of a server that could not be observed. */
export function supports(server: Versioned | undefined, feature: Feature): boolean {
  return server !== undefined && majorSupports(majorVersion(server), feature);
}

export function majorSupports(major: number, feature: Feature): boolean {
  return major >= SINCE[feature];
}

export function firstMajorWith(feature: Feature): number {
  return SINCE[feature];
}

/** As server_version_num. */
export function firstVersionWith(feature: Feature): number {
  return SINCE[feature] * 10000;
}

export function isTooOld(server: Versioned): boolean {
  return majorVersion(server) < OLDEST_MAJOR;
}

/** A sentence for a server that is newer than any tested, and undefined for any other. */
export function untestedVersion(server: Versioned): string | undefined {
  const major = majorVersion(server);
  if (major <= NEWEST_TESTED_MAJOR) return undefined;
  return `PostgreSQL ${major} is newer than ${NEWEST_TESTED_MAJOR}, the newest major version that this release was tested on.`;
}

/** The setting that limits how many replication origins a subscriber can track. */
export function originLimit(server: Versioned): string {
  return supports(server, 'originLimit') ? 'max_active_replication_origins' : 'max_replication_slots';
}

/** The signature by which the function is granted. */
export function originSetupFunction(server: Versioned): string {
  return `pg_replication_origin_session_setup(${supports(server, 'originSetupByPid') ? 'text, integer' : 'text'})`;
}

/** The columns of pg_stat_subscription_stats that count the errors which disable a subscription. */
export function errorCounters(server: Versioned): string[] {
  const ofSync = supports(server, 'publishedSequences')
    ? ['sync_table_error_count', 'sync_seq_error_count']
    : ['sync_error_count'];
  return supports(server, 'subscriptionStatistics') ? ['apply_error_count', ...ofSync] : [];
}
