import { allBut, toBeOmitted } from '../../core/link/publication-options.ts';
import type { Context } from '../../core/model/context.ts';
import type { Dialect } from '../../core/model/dialect.ts';
import { type Operation, onSubscriber } from '../../core/model/proposal.ts';
import { publicationsOf } from '../../core/model/spec.ts';
import type { Table } from '../../core/model/structure.ts';
import type { TablePair } from '../../core/model/table-pair.ts';
import { supports } from '../../core/model/versions.ts';
import { CONNECTION_PLACEHOLDER } from '../../core/sql/conninfo.ts';
import { OWN_XID, partitionTree } from '../../core/sql/portable.ts';
import { identifier, identifiers, literal, qualified } from '../../core/sql/quote.ts';
import { advanceOrigin } from '../advance-origin.ts';
import { APPLICATION_PATH } from '../index-expressions.ts';
import { createSubscription } from '../route.ts';
import { wantedShape } from '../wanted-shape.ts';
import { copySlotName, createSlot, FIRST_SLOT_TIMEOUT_MS } from './slots.ts';

const publication = ({ spec }: Context): string => `publication ${identifier(spec.publicationName)}`;
const subscription = ({ spec }: Pick<Context, 'spec'>): string => `subscription ${identifier(spec.subscriptionName)}`;

const canFailOver = ({ snapshot }: Context): boolean => supports(snapshot.source, 'failoverSlots');

/** ONLY keeps inheritance children out, which may have no key. Partitions come along regardless. */
const only = (table: Table): string => `only ${qualified(table)}`;

const isSentInParts = ({ snapshot }: Context, table: Table): boolean =>
  Boolean(table.partitioning && snapshot.source?.sendsPartitions);

/** What has to be added to the publication for this table. */
function members(context: Context, pair: TablePair): string[] {
  if (isSentInParts(context, pair.source)) {
    const sent = new Set(pair.published?.parts);
    return context.catalogs.source.leaves(pair.source).flatMap((leaf) => (sent.has(leaf.oid) ? [] : only(leaf)));
  }
  const { columns, where } = wantedShape(context, pair);
  return [`${only(pair.source)}${columns ? ` (${identifiers(columns)})` : ''}${where ? ` where (${where})` : ''}`];
}

const UNDEFINED_NAME = 'undefined_function or undefined_table or undefined_object or invalid_schema_name';

/**
 * Asked inside the transaction that publishes, under its locks: a key may have been dropped since it was observed.
 * EXPLAIN raises the very error that the application's DELETE would get, and writes nothing. Where an index's function needs
 * the application's search_path, it is asked again under that. If the table cannot be planned even then, the next check decides.
 */
const ASK_THE_SERVER = `do $$ declare part record; detail text; begin
  for part in select format('explain delete from only %s', c.oid::regclass) as probe, c.oid from pg_publication_rel r
    cross join ${partitionTree('r.prrelid')} tree
    join pg_class c on c.oid = tree.relid where r.xmin = ${OWN_XID} and c.relkind = 'r'
  loop
    begin
      begin execute part.probe;
      exception when ${UNDEFINED_NAME} then
        perform set_config('search_path', ${APPLICATION_PATH}, true) from pg_class c where c.oid = part.oid;
        execute part.probe;
        raise sqlstate 'RO001'; -- This takes the search_path back.
      end;
    exception
      when insufficient_privilege or sqlstate 'RO001' or ${UNDEFINED_NAME} then null;
      when invalid_column_reference then
        get stacked diagnostics detail = pg_exception_detail;
        raise exception using errcode = sqlstate, message = sqlerrm || ': ' || rtrim(detail, '.');
    end;
  end loop; end $$`;

function publishing({ snapshot }: Context, operations: string[]): string {
  const sent = operations.filter((operation) => operation !== 'truncate' || !snapshot.source?.sendsNoTruncate);
  return `publish = ${literal(sent.join(', '))}`;
}

/** Through the root, a new partition needs no refresh, and the subscriber may arrange its rows another way. */
const throughRoot = ({ snapshot }: Context): string[] =>
  snapshot.source?.sendsPartitions ? [] : ['publish_via_partition_root = true'];

function createPublication(context: Context, tables: string): string {
  const omitted = toBeOmitted(context);
  const sendsAll = omitted.length === 0 && !context.snapshot.source?.sendsPartitions;
  const options = [...throughRoot(context), ...(sendsAll ? [] : [publishing(context, allBut(omitted))])];
  return `create ${publication(context)}${tables && ` for table ${tables}`} with (${options.join(', ')})`;
}

function publish(context: Context, pairs: TablePair[]): Operation {
  const tables = pairs.flatMap((pair) => members(context, pair)).join(', ');
  const replaced = pairs.flatMap(({ published, source }) => (published && !isSentInParts(context, source) ? [source] : []));
  const statements = context.snapshot.source?.publication
    ? [...unpublish(context, replaced).statements, ...(tables ? [`alter ${publication(context)} add table ${tables}`] : [])]
    : [createPublication(context, tables)];
  return { role: 'sourceAdmin', statements, guard: ASK_THE_SERVER };
}

function unpublish(context: Context, tables: Table[]): Operation {
  const partsOf = (root: Table): Table[] => {
    const { parts = [] } = context.snapshot.source?.published.find(({ oid }) => oid === root.oid) ?? {};
    return parts.flatMap((oid) => context.catalogs.source.table(oid) ?? []);
  };
  const listed = tables.flatMap((table) => (isSentInParts(context, table) ? partsOf(table) : table));
  const drop = `alter ${publication(context)} drop table ${listed.map(only).join(', ')}`;
  return { role: 'sourceAdmin', statements: listed.length > 0 ? [drop] : [] };
}

export const statements: Omit<Dialect, 'traits' | 'checkSetUp' | 'checkTable'> = {
  publish,
  unpublish,
  filtersOrigin: ({ snapshot }) => snapshot.subscriber?.subscription?.filtersOrigin ?? false,
  setPublished: (context, operations) => {
    const options = [publishing(context, operations), ...(context.state.owns.publication ? throughRoot(context) : [])];
    return {
      role: 'sourceAdmin',
      statements: publicationsOf(context.spec).map((name) => `alter publication ${identifier(name)} set (${options.join(', ')})`),
    };
  },
  dropPublication: (context) => ({
    role: 'sourceAdmin',
    statements: [`drop publication if exists ${identifier(context.spec.publicationName)}`],
  }),
  // Until a standby syncs it, a failover slot is like any other. Making it one later means stopping the stream.
  createSlot: (context) => createSlot(context.spec.slotName, canFailOver(context)),
  slotPattern: ({ spec, state }) => {
    const [cluster] = state.subscriberIdentity?.split('/') ?? [];
    const copies = cluster && state.subscriptionOid && copySlotName(state.subscriptionOid, '[0-9]+', cluster);
    return `^(${spec.slotName}${copies ? `|${copies}` : ''})$`;
  },
  subscribe: (context, copy) => {
    const { spec } = context;
    // Streaming is off so that a stall is always on a committed transaction, which can be read and named.
    const modern = supports(context.snapshot.subscriber, 'disableOnError') ? ['disable_on_error = true', 'streaming = off'] : [];
    // One that replaces an adopted subscription in a ring of links must not send changes round.
    const origin = context.state.filtersOrigin ? ['origin = none'] : [];
    const options = [`slot_name = ${literal(spec.slotName)}`, `copy_data = ${copy}`, ...modern, ...origin];
    const create = (...more: string[]): Operation =>
      createSubscription(spec.subscriptionName, publicationsOf(spec), [...options, ...more]);
    if (!canFailOver(context) || !supports(context.snapshot.subscriber, 'failoverSlots')) return create();
    return { ...create('failover = true'), otherwise: [create().statements] };
  },
  // Parted from its slot, a subscription can be dropped with the source down or the slot gone.
  dropSubscription: (context) => ({
    ...onSubscriber(
      `alter ${subscription(context)} disable`,
      `alter ${subscription(context)} set (slot_name = none)`,
      `drop ${subscription(context)}`,
    ),
    outsideTransaction: true,
  }),
  dropSubscriptionAndSlot: (context) => ({
    ...onSubscriber(`drop ${subscription(context)}`),
    outsideTransaction: true,
    timeoutMs: FIRST_SLOT_TIMEOUT_MS,
  }),
  enable: (context) => onSubscriber(`alter ${subscription(context)} enable`),
  disable: (context) => onSubscriber(`alter ${subscription(context)} disable`),
  refresh: (context, copy) => ({
    ...onSubscriber(`alter ${subscription(context)} refresh publication with (copy_data = ${copy})`),
    outsideTransaction: true,
  }),
  changeConnection: (context) => ({
    ...onSubscriber(`alter ${subscription(context)} connection ${CONNECTION_PLACEHOLDER}`),
    needsConnection: true,
  }),
  sendText: (context) => onSubscriber(`alter ${subscription(context)} set (binary = false)`),
  stopReading: (context) =>
    onSubscriber(
      `alter ${subscription(context)} set publication ${identifiers(publicationsOf(context.spec))} with (refresh = false)`,
    ),
  // SKIP holds only for the first transaction that apply meets.
  skip: (context, { lsn, endLsn, followsIdle }) => {
    const advance = advanceOrigin(`pg_${context.snapshot.subscriber?.subscription?.oid}`, endLsn);
    if (!supports(context.snapshot.subscriber, 'skip') || followsIdle) return advance;
    // On 15 it takes a superuser, and RDS does not say whether rds_superuser will do.
    return {
      ...onSubscriber(`alter ${subscription(context)} skip (lsn = ${literal(lsn)})`),
      otherwise: [advance.statements, ...advance.otherwise],
    };
  },
};
