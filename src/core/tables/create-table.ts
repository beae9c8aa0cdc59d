import type { Context } from '../model/context.ts';
import { type Definition, underSearchPath } from '../model/definition.ts';
import { DEFINITIONS_TO_BE_READ, graphsOf } from '../model/definition-graph.ts';
import { onColumn, onTable } from '../model/effect.ts';
import { mirrorsUnasked } from '../model/policy.ts';
import { onSubscriber } from '../model/proposal.ts';
import { approve, withFlag } from '../model/remedy.ts';
import { mirrors } from '../model/spec.ts';
import { primaryKey, sameNames } from '../model/structure.ts';
import { formatTableName } from '../model/table-name.ts';
import { creationCause, hasSourcesColumns, type TablePair } from '../model/table-pair.ts';
import { isReplicated } from '../model/table-state.ts';
import { createSchemas, RUNS_SOURCE_SQL, UNUSUAL_TYPE } from '../schema/alter-table.ts';
import { columnType } from '../schema/change-type.ts';
import { isPlainType } from '../schema/column-types.ts';
import { isInert, typeObstacle, typesOf } from '../schema/custom-types.ts';
import type { Difference, Fix, Harm } from '../schema/difference.ts';
import { keyStatements } from '../schema/key-statements.ts';
import { addingPartitions, partitionStatements } from '../schema/partitions.ts';
import { prerequisites } from '../schema/prerequisites.ts';
import { refusalOf, trialOf } from '../schema/trials.ts';
import { createTableSql } from '../sql/create-table.ts';
import { identifier, identifiers, type QualifiedName, qualified } from '../sql/quote.ts';
import { isPartOfAnother } from './map-tables.ts';
import { tableObstacles } from './readiness.ts';
import { partsWithoutIdentity } from './replica-identity.ts';

/** Does the subscriber have every table? */
export function findMissingTables(context: Context): Difference[] {
  const { pairs, catalogs } = context;
  const absent = pairs.filter(({ subscriber, leaving }) => !subscriber && !leaving);
  const mapped = new Set(absent.length > 0 ? pairs.map(({ subscriber }) => subscriber?.oid) : []);
  const awaitsDetach = ({ source }: TablePair): boolean => {
    const namesake = catalogs.subscriber.named(source);
    return namesake !== undefined && isPartOfAnother(catalogs.subscriber, namesake, mapped);
  };
  return absent
    .filter((pair) => !awaitsDetach(pair))
    .map((pair) => ({
      kind: 'missing-table',
      table: pair.name,
      text: `The subscriber has no table ${pair.name}.`,
      harm: harmOfMissingTable(context, pair),
      fix: createTable(context, pair),
    }));
}

function harmOfMissingTable(context: Context, pair: TablePair): Harm {
  const code = 'table-missing';
  if (creationCause(context, pair) !== 'requested') {
    const remedy = pair.joining
      ? withFlag('Create it there, or turn on createTables', '--create-tables')
      : `Create it there. Or: ${approve(context, 'create-table')}`;
    return { code, severity: 'critical', remedy };
  }
  const types = pair.columns.flatMap(({ source }) => typesOf(context.catalogs.source, source.customType));
  const unapproved = types.filter((type) => !isInert(type) && context.state.types[type.oid]?.subscriberOid === undefined);
  if (unapproved.length === 0)
    return {
      code,
      severity: 'warning',
      remedy: `None, unless the plan waits for an approval: replorch plan ${context.spec.name}`,
    };
  const effect = `It needs the type ${[...new Set(unapproved.map(formatTableName))].join(', ')}, which is made only on approval.`;
  return { code, severity: 'warning', effect, remedy: approve(context, 'create-type') };
}

/** A new table gets its columns, types, NOT NULL, key and partitioning. The rest is offered afterwards. */
function createTable(context: Context, pair: TablePair): Fix {
  const { source, stored } = pair;
  const family = context.catalogs.source.withPartitions(source);
  const columns = pair.columns.map((column) => column.source);
  const parent = parentOnSubscriber(context, pair);
  const statements = parent
    ? [createTableSql(source, { partitionOf: { parent, bound: source.partitionOf?.bound } })]
    : definition(context, pair);
  const graphs = mirrorsUnasked(context.spec) ? graphsOf(context) : undefined;
  const generated = generatedColumns(context, pair);
  const needs = graphs ? prerequisites(graphs, [graphs.source.relation(source.oid) ?? [], generated].flat()) : [];
  const setUp = [...createSchemas(context, family), ...needs];
  const hasKeyExpression = keepsPartitioning(pair) && family.some(({ partitioning }) => partitioning?.plain === false);
  const hasUnusualType = columns.some((column) => column.customType === null && !isPlainType(column));

  return {
    kind: 'create-table',
    cause: creationCause(context, pair),
    hazards: [...(hasKeyExpression ? [RUNS_SOURCE_SQL] : []), ...(hasUnusualType ? [UNUSUAL_TYPE] : [])],
    work: { ...onSubscriber(...setUp, ...statements), approvalKey: statements },
    waitingFor: creationObstacle(context, pair),
    trials: generated.flatMap((column) => trialOf(column, setUp)),
    unblocks: pair.published !== undefined,
    before: [
      onTable(pair, { created: true, addingColumns: columns.map(({ name, attnum }) => ({ name, attnum })) }),
      ...(isReplicated(stored) ? [] : [onTable(pair, { phase: 'creating' })]),
      ...pair.columns.map((column) => onColumn(pair, column, { wasNotNull: column.source.notNull || undefined })),
      ...(keepsPartitioning(pair) ? [addingPartitions(context, pair, family.slice(1))] : []),
    ],
    ifApproved: [onTable(pair, { admitted: true })],
  };
}

function creationObstacle(context: Context, pair: TablePair): string | undefined {
  const { spec, catalogs } = context;
  if (catalogs.subscriber.named(pair.source)) return 'the table that has this name to be renamed';
  if (mirrorsUnasked(spec) && !graphsOf(context)) return DEFINITIONS_TO_BE_READ;
  const unfinished = parentsOf(context, pair).find((parent) => !hasSourcesColumns(parent));
  if (unfinished) return `the subscriber to have ${unfinished.name}, with all its columns`;
  const lackingType = pair.columns.map(({ source }) => typeObstacle(context, source)).find(Boolean);
  if (lackingType || pair.published) return lackingType;
  // A table that is not published yet can wait: one that never will be is better not made.
  const lacksIdentity = spec.setReplicaIdentity && partsWithoutIdentity(context, pair).length > 0;
  const isUnfit = lacksIdentity || (!pair.joining && tableObstacles(context, pair).length > 0);
  return isUnfit ? "the table's findings to be dealt with" : undefined;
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
  const graph = mirrorsUnasked(context.spec) && !columnList ? graphsOf(context)?.source : undefined;
  return source.columns.flatMap(({ attnum, generated }) => {
    const column = generated ? graph?.generatedColumn(source.oid, attnum) : undefined;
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
      ? `${identifier(column.name)} ${columnType(context, pair, column, mirrorsUnasked(context.spec))}`
      : generated.get(`pg_class/${source.oid}/${column.attnum}`)?.clause;
    return clause && (column.local || parents.length === 0) ? `${clause}${column.notNull ? ' not null' : ''}` : [];
  });
  const primary = primaryKey(source)?.columns ?? [];
  const hasPrimary = primary.length > 0 && primary.every((name) => pair.columns.some((column) => column.source.name === name));
  const key = hasPrimary ? [`primary key (${identifiers(primary)})`] : [];
  // From 18 on, a key in CREATE TABLE would make the child's inherited NOT NULL its own.
  const [parts, afterwards] = parents.length > 0 ? [columns, key] : [[...columns, ...key], []];
  const partitioned = keepsPartitioning(pair);
  const isKeyed = hasPrimary && source.identity !== 'full' && sameNames(primary, source.identityColumns);
  const needsNoIdentity = partitioned && context.snapshot.source?.sendsPartitions && source.identity === 'default' && !hasPrimary;
  const create = createTableSql(source, {
    elements: parts,
    inherits: parents.map((each) => each.subscriber ?? each.source),
    partitionBy: partitioned ? source.partitioning?.definition : undefined,
  });
  return [
    ...underSearchPath(
      [...generated.values()].find(({ searchPath }) => searchPath),
      [create],
    ),
    ...afterwards.map((clause) => `alter table only ${qualified(source)} add ${clause}`),
    ...(partitioned
      ? context.catalogs.source.children(source).flatMap((child) => partitionStatements(context, child, source))
      : []),
    ...(isKeyed || needsNoIdentity ? [] : keyStatements(source, { ...source, constraints: [], identity: 'default' })),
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
