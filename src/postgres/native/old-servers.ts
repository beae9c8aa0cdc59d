import * as z from 'zod';
import { Catalog } from '../../core/model/catalog.ts';
import type { Context, Observation } from '../../core/model/context.ts';
import { critical, type Finding, warning } from '../../core/model/finding.ts';
import type { SourceState, SubscriberState, Subscription } from '../../core/model/snapshot.ts';
import { columnNamed, lookupKey, sameNames, type Table } from '../../core/model/structure.ts';
import { formatTableName } from '../../core/model/table-name.ts';
import { isMapped, type MappedTable, nameTables, type TablePair } from '../../core/model/table-pair.ts';
import { type Feature, firstMajorWith, supports } from '../../core/model/versions.ts';
import { identifier, identifiers, qualified } from '../../core/sql/quote.ts';
import { checkPartitionNames } from '../partition-names.ts';
import { joinPartitions } from '../published-partitions.ts';

// A stream carries only what both of its ends know. Where one is too old for TRUNCATE or for partitioned tables, the snapshot is
// restated here, so that the checks still see a publication of every operation, and each partitioned table as one.

const notesSchema = z.object({ oldSubscriber: z.number().optional() }).catch({});

/** The version of a subscriber that limits the stream is kept, since the publication means the same while that is down. */
function limitingSubscriber({ state, snapshot: { subscriber } }: Observation): number | undefined {
  if (!subscriber) return notesSchema.parse(state.notes).oldSubscriber;
  const version = supports(subscriber, 'partitionedReplication') ? undefined : subscriber.version;
  if (version !== notesSchema.parse(state.notes).oldSubscriber) state.notes = version ? { oldSubscriber: version } : undefined;
  return version;
}

export function interpret(draft: Observation): void {
  const version = limitingSubscriber(draft);
  const { source: seen, subscriber } = draft.snapshot;
  if (!seen) return;
  const carries = (feature: Feature): boolean => supports(seen, feature) && (!version || supports({ version }, feature));
  if (carries('partitionedReplication')) return;

  const source: SourceState = { ...seen, sendsPartitions: true, sendsNoTruncate: !carries('truncateReplication') };
  draft.snapshot = { ...draft.snapshot, source };
  const { publication, structure } = seen;
  if (!publication) return;
  // Only a merge leaves TRUNCATE out so that the subscriber keeps the rows.
  const isForced = source.sendsNoTruncate && !draft.spec.merge;
  const omits = publication.omits.filter((operation) => !(isForced && operation === 'truncate'));
  const sendsTruncate = source.sendsNoTruncate && !publication.omits.includes('truncate');
  source.publication = { ...publication, omits, sendsTruncate, viaRoot: publication.viaRoot || null };
  // In someone else's publication each partition is a table of the link by itself.
  if (!structure || !draft.state.owns.publication) return;
  source.published = withWholeTables(draft, source, Catalog.of(structure));
  if (subscriber?.structure)
    draft.snapshot.subscriber = subscribedAsWhole(draft, source, subscriber, {
      source: Catalog.of(structure),
      subscriber: Catalog.of(subscriber.structure),
    });
}

function withWholeTables(draft: Observation, { published }: SourceState, catalog: Catalog): SourceState['published'] {
  const members = new Map(published.map((table) => [table.oid, table]));
  const roots = catalog.structure.tables.filter((table) => table.partitioning && catalog.ancestors(table).length === 0);
  const wholes = roots.flatMap((root) => joinPartitions(draft, root, catalog.leaves(root), members) ?? []);
  const parts = new Set(wholes.flatMap((whole) => whole.parts ?? []));
  return [...published.filter(({ oid }) => !parts.has(oid)), ...wholes];
}

type Listing = Subscription['tables'][number];

/** A partitioned table is in the subscription once every partition that is sent is there, and ready once they all are. */
function subscribedAsWhole(
  { state }: Observation,
  source: SourceState,
  subscriber: SubscriberState,
  catalogs: Context['catalogs'],
): SubscriberState {
  const { subscription, fedByOthers } = subscriber;
  const listings = new Map<number | undefined, Listing>(subscription?.tables.map((table) => [table.oid, table]));
  const counterpart = (oid: number, mapped: number | undefined): Table | undefined => {
    const table = catalogs.source.table(oid);
    return catalogs.subscriber.table(mapped) ?? (table && catalogs.subscriber.named(table));
  };
  for (const { oid, parts } of source.published) {
    const stored = state.tables[oid];
    const root = parts && counterpart(oid, stored?.subscriberOid);
    if (!root) continue;
    const found = parts.flatMap((part) => listings.get(counterpart(part, stored?.partitions[part])?.oid) ?? []);
    for (const listing of found) listings.delete(listing.oid);
    if (found.length < parts.length) continue;
    const isReady = found.every((listing) => listing.state === 'ready');
    const xmin = isReady ? found.map((listing) => listing.xmin).join(' ') : null;
    listings.set(root.oid, { oid: root.oid, state: isReady ? 'ready' : 'copying', xmin });
  }
  const fedTables = fedByOthers.flatMap((oid) => catalogs.subscriber.table(oid) ?? []);
  return {
    ...subscriber,
    subscription: subscription && { ...subscription, tables: [...listings.values()] },
    fedByOthers: [...fedByOthers, ...fedTables.flatMap((table) => catalogs.subscriber.ancestors(table).map(({ oid }) => oid))],
  };
}

/** The partitioned tables whose partitions travel under their own names. */
export function sentInParts({ snapshot, pairs }: Context): MappedTable[] {
  return snapshot.source?.sendsPartitions ? pairs.filter(isMapped).filter(({ source }) => source.partitioning) : [];
}

export function checkOldTable(context: Context, pair: TablePair): Finding[] {
  const { name: table, source, published } = pair;
  if (source.hasOids && source.identityColumns.some((name) => !columnNamed(source, name))) {
    const message = `The replica identity of ${table} is the system column oid, which is not sent.`;
    const remedy = `Give it a key of ordinary columns, or run on the source: ALTER TABLE ${qualified(source)} REPLICA IDENTITY FULL;`;
    return [critical('no-replica-identity', message, remedy, { table })];
  }
  if (!context.snapshot.source?.sendsPartitions || !source.partitioning || !isMapped(pair)) return [];
  if (published && !published.parts) {
    const message = `The publication sends ${table} through its root, which a subscriber takes only from PostgreSQL ${firstMajorWith('partitionedReplication')} on.`;
    const remedy = `Run on the source: ALTER PUBLICATION ${identifier(context.spec.publicationName)} SET (publish_via_partition_root = false);`;
    return [critical('unsupported', message, remedy, { table })];
  }
  return [...checkPartitionNames(context, pair), ...checkPartitionKeys(context, pair)];
}

/** Each partition's changes carry its own replica identity, whatever its root has. */
export function checkPartitionKeys({ catalogs }: Context, { name: table, source }: MappedTable): Finding[] {
  return catalogs.source.leaves(source).flatMap((leaf) => {
    const existing = catalogs.subscriber.named(leaf);
    const key = leaf.identityColumns;
    if (source.identityColumns.length > 0 || !existing || key.length === 0 || sameNames(lookupKey(existing), key)) return [];
    const message = `The partition ${formatTableName(leaf)} has the key (${key.join(', ')}) on the source, and not on the subscriber.`;
    const remedy = `Run on the subscriber: ALTER TABLE ${qualified(existing)} ADD PRIMARY KEY (${identifiers(key)});`;
    return critical('identity-mismatch', message, remedy, { table });
  });
}

/** A subscriber that is too old for TRUNCATE is safe only while the publication leaves it out. */
export function checkTruncateIsWithheld({ spec, snapshot: { source } }: Context): Finding[] {
  if (!source?.publication?.sendsTruncate) return [];
  const message = `The publication ${spec.publicationName} sends TRUNCATE, which stops a subscriber before PostgreSQL ${firstMajorWith('truncateReplication')}.`;
  const remedy = `Run on the source: ALTER PUBLICATION ${identifier(spec.publicationName)} SET (publish = 'insert, update, delete');`;
  return [critical('unsupported', message, remedy)];
}

/** What the link can do only in part on these versions. */
export function advise(context: Context): Finding[] {
  const { spec, snapshot, pairs } = context;
  const findings: Finding[] = [];
  if (snapshot.source?.sendsNoTruncate && !spec.merge) {
    const message = `Before PostgreSQL ${firstMajorWith('truncateReplication')}, TRUNCATE is not replicated. The next check notices one, and the table is suspect until it is repaired.`;
    findings.push(
      warning('caution', message, 'None, unless the subscriber must follow at once. Then have the application use DELETE.'),
    );
  }
  const partitioned = snapshot.source?.sendsPartitions ? pairs.filter(({ source }) => source.partitioning) : [];
  if (partitioned.length > 0) {
    const message = `Before PostgreSQL ${firstMajorWith('partitionedReplication')}, only the partitions of ${nameTables(partitioned)} can be published. A new one is not sent until a check has added it, and its table is then compared.`;
    findings.push(warning('caution', message, 'None, as long as each partition is made before its first row is due.'));
  }
  const withOids = pairs.filter(({ source }) => source.hasOids);
  if (withOids.length > 0) {
    const message = `The rows of ${nameTables(withOids)} have OIDs, which are not replicated.`;
    const remedy = 'None, unless something reads them. Then copy them to an ordinary column on the source first.';
    findings.push(warning('caution', message, remedy));
  }
  return findings;
}
