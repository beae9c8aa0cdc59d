import type { Cause } from '../model/cause.ts';
import { type Context, isAppliedThrough } from '../model/context.ts';
import { addToTable, type Effect, onRows } from '../model/effect.ts';
import { levelOn } from '../model/gate.ts';
import { sideEffect } from '../model/hazard.ts';
import { runsUnasked } from '../model/policy.ts';
import { onSubscriber } from '../model/proposal.ts';
import { columnAt, lookupKey, type Table } from '../model/structure.ts';
import { suspectRows } from '../model/suspicion.ts';
import { formatTableName } from '../model/table-name.ts';
import { creationCause, keepsExtraRows, type MappedTable, sourceNames, type TablePair } from '../model/table-pair.ts';
import { addedNames } from '../model/table-state.ts';
import { supports } from '../model/versions.ts';
import { STREAM_TO_REACH_IT } from '../model/waits.ts';
import { columnSql, createTableSql } from '../sql/create-table.ts';
import { freeName, identifier, identifiers, type QualifiedName, qualified } from '../sql/quote.ts';
import { AS_REPLICA, BRIEF_LOCK, createSchemas, orElse, RUNS_SOURCE_SQL, SLOW_MS } from './alter-table.ts';
import type { Difference, Fix } from './difference.ts';
import { keyStatements, partitionIdentities } from './key-statements.ts';
import { fitsNoPartition, refusalOn } from './queued-changes.ts';

export interface MissingPartition {
  partition: Table;
  /** On the subscriber. */
  parent: Table;
  /** The subscriber's default partition there, which takes the rows meanwhile. */
  fallback: Table | undefined;
}

/** Only where the subscriber's partitions mirror the source's. It is free to arrange its rows another way. */
export function missingPartitions({ catalogs }: Context, pair: MappedTable): MissingPartition[] {
  const { source, subscriber, stored } = pair;
  const mapped = new Set([
    ...Object.values(stored.partitions),
    ...stored.removedPartitions.map(({ subscriberOid }) => subscriberOid),
  ]);
  return catalogs.source.partitions(source).flatMap((partition) => {
    const sourceParent = catalogs.source.table(partition.partitionOf?.parent);
    const parent = sourceParent === source ? subscriber : catalogs.subscriber.table(stored.partitions[sourceParent?.oid ?? 0]);
    if (!parent || !sourceParent || partition.oid in stored.partitions || !isDividedAlike(pair, sourceParent, parent)) return [];
    const siblings = catalogs.subscriber.children(parent);
    const mirrors = siblings.length === 0 || siblings.some(({ oid }) => mapped.has(oid));
    return mirrors ? [{ partition, parent, fallback: siblings.find(({ partitionOf }) => partitionOf?.bound === 'DEFAULT') }] : [];
  });
}

/** The rename of a column in the partition key may be queued behind the row that needs the partition. */
function isDividedAlike(pair: MappedTable, { partitioning: theirs }: Table, { partitioning: ours }: Table): boolean {
  if (!theirs || !ours) return false;
  if (theirs.definition === ours.definition) return true;
  const isTheirKey = (names: string[]): boolean => JSON.stringify(names) === JSON.stringify(theirs.columns);
  const [theirStrategy, ourStrategy] = [theirs, ours].map(({ definition }) => definition.split(' ')[0]);
  const awaitsRename = !isTheirKey(ours.columns) && isTheirKey(sourceNames(pair, ours.columns));
  return theirs.plain && ours.plain && theirStrategy === ourStrategy && awaitsRename;
}

/** If its name is taken a partition gets another: apply goes by the root's. */
function nameOnSubscriber({ catalogs }: Context, partition: Table): QualifiedName {
  if (!catalogs.subscriber.named(partition)) return partition;
  return { schema: partition.schema, name: freeName(partition.name, `_${partition.oid}`, () => false) };
}

export function addingPartitions(context: Context, pair: TablePair, partitions: readonly Table[]): Effect {
  return addToTable(pair, {
    addingPartitions: partitions.map((partition) => formatTableName(nameOnSubscriber(context, partition))),
  });
}

/** From 18 on, a partition that only inherits a NOT NULL has its parent's name for it, and a dump then differs from an older source's. */
function ownNotNulls({ spec, snapshot: { source, subscriber } }: Context, partition: Table): string[] {
  const crosses = !supports(source, 'notNullConstraints') && supports(subscriber, 'notNullConstraints');
  const required = partition.columns.filter(({ notNull, generated }) => notNull && !generated);
  return crosses && spec.mirror === 'all' ? required.map(({ name }) => `${identifier(name)} not null`) : [];
}

/**
 * A table that was attached keeps its own order of columns, which PARTITION OF cannot give. For a mirror of everything, these
 * are the columns in that order, with the checks that ATTACH asks for. Undefined if the order is the parent's.
 */
function ownColumnOrder({ spec, catalogs }: Context, partition: Table, parent: QualifiedName): string[] | undefined {
  const namesOf = (table: Table | undefined): string => JSON.stringify(table?.columns.map(({ name }) => name));
  if (spec.mirror !== 'all' || namesOf(partition) === namesOf(catalogs.source.table(partition.partitionOf?.parent)))
    return undefined;
  const columns = partition.columns
    .filter(({ generated }) => !generated)
    .map((column) => `${columnSql(column)}${column.notNull ? ' not null' : ''}`);
  const checks = (catalogs.subscriber.named(parent)?.constraints ?? []).filter(({ kind }) => kind === 'check');
  return [...columns, ...checks.map(({ name, definition }) => `constraint ${identifier(name)} ${definition}`)];
}

const NO_KEY: Pick<Table, 'constraints' | 'identity'> = { constraints: [], identity: 'default' };

/** Where partitions are sent under their own names, a root needs no key, and on 10 it can have none. */
function hasOwnIdentity({ snapshot, catalogs }: Context, partition: Table): boolean {
  if (!snapshot.source?.sendsPartitions || partition.partitioning || partition.identityColumns.length === 0) return false;
  return !catalogs.source.ancestors(partition).some((above) => lookupKey(above).length > 0);
}

/** Creates a partition like the source's, with its own partitions. */
export function partitionStatements(context: Context, partition: Table, parent: QualifiedName): string[] {
  const { source } = context.catalogs;
  const name = nameOnSubscriber(context, partition);
  const [bound, partitionBy] = [partition.partitionOf?.bound, partition.partitioning?.definition];
  const create = createTableSql(name, { partitionOf: { parent, bound }, elements: ownNotNulls(context, partition), partitionBy });
  const inOwnOrder = ownColumnOrder(context, partition, parent);
  const attach = `alter table ${qualified(parent)} attach partition ${qualified(name)} ${bound}`;
  return [
    inOwnOrder ? orElse([createTableSql(name, { elements: inOwnOrder, partitionBy }), attach], [create]) : create,
    ...(hasOwnIdentity(context, partition) ? keyStatements(partition, { ...partition, ...name, ...NO_KEY }) : []),
    ...source.children(partition).flatMap((child) => partitionStatements(context, child, name)),
  ];
}

export function findMissingPartitions(context: Context, pair: MappedTable): Difference[] {
  return missingPartitions(context, pair).map((missing) => {
    const { partition, fallback } = missing;
    const isHarmless = fallback || creationCause(context, pair) === 'requested';
    const effect = fallback ? 'Its rows go to the default partition.' : 'Its first row stops the stream.';
    return {
      kind: 'missing-partition',
      table: pair.name,
      text: `The subscriber's ${pair.name} has no partition like ${formatTableName(partition)}.`,
      harm: { code: 'table-missing', severity: isHarmless ? 'info' : 'critical', effect },
      fix: createPartition(context, pair, missing),
    };
  });
}

function createPartition(context: Context, pair: MappedTable, { partition, parent, fallback }: MissingPartition): Fix {
  const { catalogs, state, spec } = context;
  const detachesUnasked = runsUnasked(levelOn(context, pair, { cause: detachCause(context, pair), hazards: [] }), spec);
  const family = catalogs.source.withPartitions(partition);
  const runsSourceSql = family.some(({ partitioning }) => partitioning?.plain === false);
  // A table that this link filled under its own name, before the source attached it, comes along with its rows.
  const namesake = catalogs.subscriber.named(partition);
  const reused =
    namesake &&
    !namesake.partitionOf &&
    partition.partitionOf?.attached &&
    !namesake.partitioning === !partition.partitioning &&
    hasSameColumns(namesake, parent) &&
    state.unpublishedTables.some(({ subscriberOid }) => subscriberOid === namesake.oid);
  const identitiesOf = (top: QualifiedName): string[] =>
    pair.subscriber.identity === 'index' ? [partitionIdentities(pair.subscriber, top)] : [];
  const made = [...partitionStatements(context, partition, parent), ...identitiesOf(nameOnSubscriber(context, partition))];
  const attach =
    reused && `alter table ${qualified(parent)} attach partition ${qualified(namesake)} ${partition.partitionOf?.bound}`;
  // It may hold rows that lie outside the bounds, and then stays as it is.
  const statements = attach ? [orElse([attach, ...identitiesOf(namesake)], made)] : made;
  const leftovers = suspectRows(pair.source.oid, 'reused-partition', { partition: partition.oid });
  return {
    kind: 'create-partition',
    cause: creationCause(context, pair),
    hazards: [
      BRIEF_LOCK,
      ...(fallback
        ? [sideEffect("Rewrites the subscriber's default partition, to move the rows that belong in the new one.")]
        : []),
      ...(runsSourceSql ? [RUNS_SOURCE_SQL] : []),
    ],
    work: {
      ...onSubscriber(
        ...createSchemas(context, family),
        ...(fallback ? rerouting(context, parent, fallback, statements) : statements),
      ),
      timeoutMs: SLOW_MS,
      approvalKey: [partition.oid, partition.partitionOf?.bound],
    },
    // Its range may overlap one that the source has taken away.
    waitingFor: pair.stored.removedPartitions.length > 0 && detachesUnasked ? STREAM_TO_REACH_IT : undefined,
    unblocks: !fallback,
    before: [addingPartitions(context, pair, family), ...(attach ? onRows(leftovers) : [])],
  };
}

function hasSameColumns(one: Table, other: Table): boolean {
  const describe = ({ columns }: Table): string =>
    JSON.stringify(columns.map(({ name, type, notNull }) => [name, type, notNull]).toSorted());
  return describe(one) === describe(other);
}

/** PostgreSQL refuses a new partition while the default one holds rows that belong in it. */
function rerouting({ snapshot }: Context, parent: Table, fallback: Table, statements: string[]): string[] {
  const columns = identifiers(parent.columns.filter(({ generated }) => !generated).map(({ name }) => name));
  if (!snapshot.subscriber?.bypassesTriggers) return statements;
  return [
    AS_REPLICA,
    `lock table ${qualified(parent)}`,
    `create temporary table moving on commit drop as select ${columns} from ${qualified(fallback)}`,
    `delete from ${qualified(fallback)}`,
    ...statements,
    `insert into ${qualified(parent)} (${columns}) overriding system value select * from pg_temp.moving`,
  ];
}

/** An archive is meant to keep the rows that the source has let go of. */
function detachCause(context: Context, pair: MappedTable): Cause {
  return keepsExtraRows(context, pair) ? 'judgement' : 'source-changed';
}

/** Whether the source detached it, dropped it or gave it other bounds, the subscriber only detaches, and so keeps the rows. */
export function findOldPartitions(context: Context, pair: MappedTable): Difference[] {
  const { subscriber: catalog } = context.catalogs;
  const { stored } = pair;
  return stored.removedPartitions.flatMap(({ subscriberOid, position, isOnlyCopy }) => {
    const partition = catalog.table(subscriberOid);
    const parent = catalog.table(partition?.partitionOf?.parent);
    if (!partition || !parent || stored.removedPartitions.some((other) => other.subscriberOid === parent.oid)) return [];
    const needsRoom = fitsNoPartition(refusalOn(context, pair)) && missingPartitions(context, pair).length > 0;
    // Where partitions travel under their own names, one that has left goes on getting changes as a table of its own.
    const isOnItsOwn = context.snapshot.stalled?.relations.some(
      ({ oid, target }) => target?.oid === subscriberOid && oid in context.state.tables,
    );
    // It has its root's columns under attnums of its own.
    const names = [...stored.columns, ...stored.droppedColumns].map(
      (column) => columnAt(pair.subscriber, column.subscriberAttnum)?.name,
    );
    const table = {
      subscriberOid,
      columns: partition.columns.filter(({ name }) => names.includes(name)).map(({ attnum }) => attnum),
      added: addedNames(stored),
      constraints: partition.constraints.filter(({ inherited }) => inherited).map(({ name }) => name),
      dropped: position,
      isOnlyCopy,
    };
    const fix: Fix = {
      kind: 'detach-partition',
      cause: detachCause(context, pair),
      hazards: [BRIEF_LOCK, sideEffect(`Its rows leave ${pair.name} and stay in a table of their own, which is yours to drop.`)],
      work: {
        ...onSubscriber(`alter table ${qualified(parent)} detach partition ${qualified(partition)}`),
        approvalKey: subscriberOid,
      },
      waitingFor: isAppliedThrough(context, position) || needsRoom || isOnItsOwn ? undefined : STREAM_TO_REACH_IT,
      unblocks: needsRoom,
      optional: keepsExtraRows(context, pair),
      before: [{ on: 'unpublished', table }],
    };
    const text = `The source no longer has a partition like ${formatTableName(partition)}.`;
    return { kind: 'old-partition', table: pair.name, text, fix };
  });
}
