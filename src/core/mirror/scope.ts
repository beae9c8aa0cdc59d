import { type Context, isFullyObserved } from '../model/context.ts';
import { type Definition, type DefinitionKind, is, isAttribute, isIndexed, isInvalidIndex } from '../model/definition.ts';
import { type Graphs, graphsOf } from '../model/definition-graph.ts';
import { isExcludedTable } from '../model/exclusions.ts';
import { NO_REMEDY } from '../model/remedy.ts';
import { listsSchema, mirrors } from '../model/spec.ts';
import { columnAt, type Table } from '../model/structure.ts';
import type { TablePair } from '../model/table-pair.ts';
import { LEFT_OUT, type Obstacle, obstacleTo } from './obstacles.ts';

/** What of the source's database the subscriber is to have. */
export interface Scope extends Graphs {
  /** Each after what it needs. */
  wanted: Set<Definition>;
  /** What the spec asks for and cannot be copied. */
  withheld: Map<Definition, Obstacle>;
  /** The link's table, by the OID of the source's table or of a partition that the subscriber has under the same name. */
  pairs: Map<number | undefined, TablePair>;
}

const scopes = new WeakMap<TablePair[], Scope>();

/** Undefined if the link does not mirror, or the definitions are unknown. */
export function scopeOf(context: Context): Scope | undefined {
  const graphs = mirrors(context.spec) && isFullyObserved(context) ? graphsOf(context) : undefined;
  const scope = graphs && (scopes.get(context.pairs) ?? findScope(context, graphs));
  if (scope) scopes.set(context.pairs, scope);
  return scope;
}

/** Whether each side has the other's partitions, under the same names. One that we have yet to create will. */
export function hasSamePartitions({ catalogs }: Context, { source, subscriber, stored }: TablePair): boolean {
  if (!subscriber) return true;
  const [theirs, ours] = [catalogs.source.partitions(source), catalogs.subscriber.partitions(subscriber)];
  const isAlike = (partition: Table): boolean =>
    catalogs.subscriber.named(partition)?.oid === (stored.partitions[partition.oid] ?? 0);
  return !source.partitioning === !subscriber.partitioning && theirs.length === ours.length && theirs.every(isAlike);
}

function findScope(context: Context, graphs: Graphs): Scope {
  const { spec, catalogs } = context;
  const { source } = graphs;
  const pairs = new Map<number | undefined, TablePair>();
  for (const pair of context.pairs.filter(({ leaving }) => !leaving)) {
    const partitions = hasSamePartitions(context, pair) ? catalogs.source.partitions(pair.source) : [];
    for (const { oid } of [pair.source, ...partitions]) pairs.set(oid, pair);
  }
  const schemas = new Set([...pairs.keys()].map((oid) => catalogs.source.table(oid)?.schema));
  const isAskedFor = (definition: Definition): boolean => {
    const root = source.root(definition);
    if (spec.mirror === 'all') return schemas.has(root.schema) || (root.schema !== undefined && listsSchema(spec, root.schema));
    return root.kind === 'table' && pairs.has(root.oid) && (isIndexed(definition) || FOR_QUERIES.includes(definition.kind));
  };
  const obstacleOf = obstacleFinder(context, graphs, pairs);
  const asked = source.all.filter(isAskedFor);
  const withheld = new Map(asked.flatMap((each) => (obstacleOf(each) ? [[each, obstacleOf(each) ?? LEFT_OUT] as const] : [])));
  const needed = source.withNeeds(
    asked.filter((each) => !withheld.has(each)),
    (each) => !obstacleOf(each),
  );
  return { ...graphs, wanted: new Set(needed.filter((each) => !obstacleOf(each))), withheld, pairs };
}

const FOR_QUERIES: DefinitionKind[] = ['table', 'generated column', 'attachment', 'statistics'];

/** What needs something that is not copied is not copied either, unless the subscriber has that already. */
function obstacleFinder(
  context: Context,
  graphs: Graphs,
  pairs: Scope['pairs'],
): (definition: Definition) => Obstacle | undefined {
  const { source, subscriber } = graphs;
  const found = new Map<Definition, Obstacle | undefined>();
  const unsentColumn = ({ table, attnum }: Definition['columns'][number]): string | undefined => {
    const [pair, described] = [pairs.get(table), context.catalogs.source.table(table)];
    const name = described && columnAt(described, attnum)?.name;
    return pair && name !== undefined && !pair.columns.some((each) => each.source.name === name)
      ? `${name} of ${pair.name}`
      : undefined;
  };
  const find = (definition: Definition): Obstacle | undefined => {
    const root = source.root(definition);
    const pair = root.kind === 'table' ? pairs.get(root.oid) : undefined;
    if (definition.kind === 'table') return pair || isUnloggedAndAskedFor(context, definition) ? undefined : LEFT_OUT;
    const parent = source.get(definition.parent);
    if ((parent && obstacleOf(parent)) || isInvalidIndex(definition)) return LEFT_OUT;
    // A column that is left out takes its default, comment and the like with it, and those need no finding of their own.
    const isMinor = isAttribute(definition) || ['sequence', 'default', 'identity'].includes(definition.kind);
    const column = definition.columns.map(unsentColumn).find(Boolean);
    if (column) return isMinor ? LEFT_OUT : { reason: `it needs ${column}, which is not replicated`, remedy: NO_REMEDY };
    const isMadeByHand = (need: Definition): boolean => !need.parent && !isMinor && subscriber.namesake(need) !== undefined;
    const lacking = source.needs(definition).find((need) => obstacleOf(need) && !isMadeByHand(need));
    if (lacking)
      return isMinor && definition.kind !== 'default'
        ? LEFT_OUT
        : { reason: `it needs ${lacking.label}, which is not copied`, remedy: NO_REMEDY };
    return obstacleTo(context, graphs, definition, pair);
  };
  const obstacleOf = (definition: Definition): Obstacle | undefined => {
    if (found.has(definition)) return found.get(definition);
    // A domain's default can call a function that returns the domain.
    found.set(definition, undefined).set(definition, find(definition));
    return found.get(definition);
  };
  return obstacleOf;
}

function isUnloggedAndAskedFor({ spec, catalogs }: Context, definition: Definition): boolean {
  const table = spec.mirror === 'all' && is(definition, 'unlogged') ? catalogs.source.table(definition.oid) : undefined;
  return table !== undefined && !table.partitionOf && !table.partitioning && !isExcludedTable(spec, table);
}
