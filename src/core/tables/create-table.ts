import { strictest } from '../model/action.ts';
import { type Context, catalogOf, isFullyObserved, selectionsOf } from '../model/context.ts';
import { type Definition, underSearchPath } from '../model/definition.ts';
import { DEFINITIONS_TO_BE_READ, graphsOf } from '../model/definition-graph.ts';
import { onColumn, onTable } from '../model/effect.ts';
import { critical, type Finding, info, warning } from '../model/finding.ts';
import { hasStandingApproval } from '../model/policy.ts';
import { onSubscriber, type Proposal } from '../model/proposal.ts';
import { approve } from '../model/remedy.ts';
import { mirrors } from '../model/spec.ts';
import { primaryKey, sameNames } from '../model/structure.ts';
import { formatTableName, splitTableName } from '../model/table-name.ts';
import { creationLevel, isMapped, type TablePair } from '../model/table-pair.ts';
import { isReplicated } from '../model/table-state.ts';
import { createSchemas, RUNS_SOURCE_SQL } from '../schema/alter-table.ts';
import { columnType } from '../schema/change-type.ts';
import { isPlainType } from '../schema/column-types.ts';
import { isInert, typeObstacle, typesOf } from '../schema/custom-types.ts';
import { keyStatements } from '../schema/keys.ts';
import { addingPartitions, missingPartitions, partitionStatements } from '../schema/partitions.ts';
import { prerequisites } from '../schema/prerequisites.ts';
import { refusalOf, trialOf } from '../schema/trials.ts';
import { identifier, identifiers, type QualifiedName, qualified } from '../sql/quote.ts';
import { isPartOfAnother } from './map-tables.ts';
import { tableObstacles } from './readiness.ts';
import { partsWithoutIdentity } from './replica-identity.ts';

/** Is everything that the spec names on the source? */
export function checkMissingOnSource(context: Context): Finding[] {
  const catalog = catalogOf(context, 'source');
  if (!catalog) return [];
  const listed = new Set(context.pairs.map(({ stored }) => stored.listedAs));
  const listedSchemas = new Set([...listed].map((name) => splitTableName(name).schema));
  const tables = [...selectionsOf(context.spec).keys()].filter((name) => !listed.has(name) && !catalog.named(name));
  const schemas = (context.spec.schemas ?? []).filter(
    (name) => !catalog.structure.schemas.includes(name) && !listedSchemas.has(name),
  );
  const remedy = `Names keep their case, and views cannot be replicated. Create it there, or take it out of the link's tables: replorch update ${context.spec.name} --help`;
  return [
    ...tables.map((table) => critical('table-missing-on-source', `The source has no table ${table}.`, remedy, { table })),
    ...schemas.map((schema) => critical('table-missing-on-source', `The source has no schema ${schema}.`, remedy)),
  ];
}

function missingTables(context: Context): TablePair[] {
  const { pairs, catalogs } = context;
  const absent = isFullyObserved(context) ? pairs.filter(({ subscriber, leaving }) => !subscriber && !leaving) : [];
  const mapped = new Set(absent.length > 0 ? pairs.map(({ subscriber }) => subscriber?.oid) : []);
  return absent.filter(({ source }) => {
    const namesake = catalogs.subscriber.named(source);
    return !namesake || !isPartOfAnother(catalogs.subscriber, namesake, mapped);
  });
}

/** Does the subscriber have every table and partition? */
export function checkMissingTables(context: Context): Finding[] {
  const tables = missingTables(context).map((pair) => {
    const isComing = creationLevel(context, pair) === 'routine';
    const message = `The subscriber has no table ${pair.name}.`;
    const subject = { table: pair.name };
    const types = pair.columns.flatMap(({ source }) => typesOf(context.catalogs.source, source.customType));
    const unapproved = types.filter((type) => !isInert(type) && context.state.types[type.oid]?.subscriberOid === undefined);
    if (isComing && unapproved.length > 0) {
      const names = [...new Set(unapproved.map(formatTableName))].join(', ');
      return warning(
        'table-missing',
        `${message} It needs the type ${names}, which is made only on approval.`,
        approve(context, 'create-type'),
        subject,
      );
    }
    if (isComing)
      return warning(
        'table-missing',
        message,
        `None, unless the plan waits for an approval: replorch plan ${context.spec.name}`,
        subject,
      );
    const remedy = pair.joining
      ? 'Create it there, or set createTables, as this flag does: --create-tables'
      : `Create it there. Or: ${approve(context, 'create-table')}`;
    return critical('table-missing', message, remedy, subject);
  });
  const partitions = context.pairs.filter(isMapped).flatMap((pair) =>
    missingPartitions(context, pair).map(({ partition, fallback }) => {
      const effect = fallback ? 'Its rows go to the default partition.' : 'Its first row stops the stream.';
      const message = `The subscriber's ${pair.name} has no partition like ${formatTableName(partition)}. ${effect}`;
      const isHarmless = fallback || creationLevel(context, pair) === 'routine';
      return (isHarmless ? info : critical)('table-missing', message, approve(context, 'create-partition'), {
        table: pair.name,
      });
    }),
  );
  return [...tables, ...partitions];
}

/** A new table gets its columns, types, NOT NULL, key and partitioning. The rest is proposed afterwards. */
export function createTables(context: Context): Proposal[] {
  return missingTables(context).map((pair) => {
    const { source, stored } = pair;
    const columns = pair.columns.map((column) => column.source);
    const parent = parentOnSubscriber(context, pair);
    const statements = parent
      ? [`create table ${qualified(source)} partition of ${qualified(parent)} ${source.partitionOf?.bound}`]
      : definition(context, pair);
    const graphs = hasStandingApproval(context.spec) ? graphsOf(context) : undefined;
    const generated = generatedColumns(context, pair);
    const needs = graphs ? prerequisites(graphs, [graphs.source.relation(source.oid) ?? [], generated].flat()) : [];
    const schemas = createSchemas(context, context.catalogs.source.withPartitions(source));
    const unfinished = parentsOf(context, pair).find((each) =>
      each.columns.some(({ source: one, subscriber: other }) => one.name !== other?.name),
    );
    const runsSourceSql =
      keepsPartitioning(pair) &&
      context.catalogs.source.withPartitions(source).some(({ partitioning }) => partitioning?.plain === false);
    const hasOddType = columns.some((column) => column.customType === null && !isPlainType(column));
    // A table that is not published yet can wait: one that never will be is better not made.
    const lacksIdentity = context.spec.setReplicaIdentity && partsWithoutIdentity(context, pair).length > 0;
    const unfit = !pair.published && (lacksIdentity || (!pair.joining && tableObstacles(context, pair).length > 0));
    return {
      kind: 'create-table',
      level: strictest(creationLevel(context, pair), runsSourceSql || hasOddType ? 'manual' : 'routine'),
      table: pair.name,
      reason: `The subscriber has no table ${pair.name}.`,
      hazards: runsSourceSql ? [RUNS_SOURCE_SQL] : [],
      work: {
        ...onSubscriber(...schemas, ...needs, ...statements),
        approvalKey: statements,
      },
      waitingFor:
        (context.catalogs.subscriber.named(source) && 'the table that has this name to be renamed') ||
        (hasStandingApproval(context.spec) && !graphs && DEFINITIONS_TO_BE_READ) ||
        (unfinished && `the subscriber to have ${unfinished.name}, with all its columns`) ||
        columns.map((column) => typeObstacle(context, column)).find(Boolean) ||
        (unfit ? "the table's findings to be dealt with" : undefined),
      trials: generated.flatMap((column) => trialOf(column, [...schemas, ...needs])),
      unblocks: pair.published !== undefined,
      before: [
        onTable(pair, { created: true, addingColumns: columns.map(({ name, attnum }) => ({ name, attnum })) }),
        ...(isReplicated(stored) ? [] : [onTable(pair, { phase: 'creating' })]),
        ...pair.columns.map((column) => onColumn(pair, column, { wasNotNull: column.source.notNull || undefined })),
        ...(keepsPartitioning(pair) ? [addingPartitions(context, pair, context.catalogs.source.partitions(source))] : []),
      ],
      ifApproved: [onTable(pair, { admitted: true })],
    };
  });
}

/** A column list may leave out the partition key. */
function keepsPartitioning({ source, columns }: TablePair): boolean {
  return source.partitioning !== null && columns.length >= source.columns.filter(({ generated }) => !generated).length;
}

/** A mirror's child is made with INHERITS, since a column that it had before it inherited is its own for ever. */
function parentsOf({ spec, pairs }: Context, { source, columnList }: TablePair): TablePair[] {
  if (!mirrors(spec) || columnList || source.parents.length === 0) return [];
  const parents = source.parents.flatMap(
    (oid) => pairs.find((each) => each.source.oid === oid && !each.columnList && !each.leaving) ?? [],
  );
  return parents.length === source.parents.length ? parents : [];
}

/** Those that a mirror's table is made with, so that they keep their places. */
function generatedColumns(context: Context, { source, columnList }: TablePair): Definition[] {
  const graph = hasStandingApproval(context.spec) && !columnList ? graphsOf(context)?.source : undefined;
  return source.columns.flatMap(({ attnum, generated }) => {
    const column = generated ? graph?.get(`pg_class/${source.oid}/${attnum}`) : undefined;
    return graph && column && !refusalOf(context, column) ? column : [];
  });
}

function definition(context: Context, pair: TablePair): string[] {
  const { source } = pair;
  const parents = parentsOf(context, pair);
  const generated = new Map(generatedColumns(context, pair).map((each) => [each.id, each]));
  const columns = source.columns.flatMap((column) => {
    const isSent = pair.columns.some((each) => each.source === column);
    const clause = isSent
      ? `${identifier(column.name)} ${columnType(context, pair, column, hasStandingApproval(context.spec))}`
      : generated.get(`pg_class/${source.oid}/${column.attnum}`)?.clause;
    return clause && (column.local || parents.length === 0) ? `${clause}${column.notNull ? ' not null' : ''}` : [];
  });
  const inherits =
    parents.length > 0 ? ` inherits (${parents.map((each) => qualified(each.subscriber ?? each.source)).join(', ')})` : '';
  const primary = primaryKey(source)?.columns ?? [];
  const hasPrimary = primary.length > 0 && primary.every((name) => pair.columns.some((column) => column.source.name === name));
  const key = hasPrimary ? [`primary key (${identifiers(primary)})`] : [];
  // From 18 on, a key in CREATE TABLE would make the child's inherited NOT NULL its own.
  const [parts, afterwards] = parents.length > 0 ? [columns, key] : [[...columns, ...key], []];
  const partitioned = keepsPartitioning(pair);
  const isKeyed = hasPrimary && source.identity !== 'full' && sameNames(primary, source.identityColumns);
  const create = `create table ${qualified(source)} (${parts.join(', ')})${inherits}${partitioned ? ` partition by ${source.partitioning?.definition}` : ''}`;
  return [
    ...underSearchPath(
      [...generated.values()].find(({ searchPath }) => searchPath),
      [create],
    ),
    ...afterwards.map((clause) => `alter table only ${qualified(source)} add ${clause}`),
    ...(partitioned
      ? context.catalogs.source.children(source).flatMap((child) => partitionStatements(context, child, source))
      : []),
    ...(isKeyed ? [] : keyStatements(source, { ...source, constraints: [], identity: 'default' })),
  ];
}

/** Where a publication sends partitions one by one, a new one goes where the subscriber keeps its siblings. */
function parentOnSubscriber({ pairs }: Context, { source }: TablePair): QualifiedName | undefined {
  if (!source.partitionOf) return undefined;
  const sibling = pairs.find(
    (other) => other.source.partitionOf?.parent === source.partitionOf?.parent && other.subscriber?.partitionOf,
  );
  return sibling?.subscriber?.partitionOf?.ancestors[0];
}
