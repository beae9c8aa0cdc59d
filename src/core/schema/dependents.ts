import type { Context } from '../model/context.ts';
import { DEFINITION_KINDS, type Definition, type DefinitionKind, is, isAttribute, isIndexed } from '../model/definition.ts';
import { type DefinitionGraph, graphsOf } from '../model/definition-graph.ts';
import { mirrorsUnasked } from '../model/policy.ts';
import { columnNamed, type Table } from '../model/structure.ts';
import { unquote } from '../model/table-name.ts';
import { literal, type QualifiedName } from '../sql/quote.ts';
import { isPrintedAlike } from './compare-definitions.ts';

// PostgreSQL refuses to drop or retype what something else depends on. These take the dependents away and bring them back.

/** These cost no scan to make, so the mirror's copy of one comes back in the same transaction. The others come back later. */
const REMADE_AT_ONCE: DefinitionKind[] = [
  'type',
  'function',
  'operator',
  'cast',
  'conversion',
  'text search',
  'view',
  'materialized view',
  'trigger',
  'rule',
  'policy',
  'replica identity',
  'setting',
  'owner',
  'comment',
  'revocation',
  'grant',
];
/** ALTER COLUMN ... TYPE refuses to work under these. It rebuilds indexes, constraints and defaults by itself, if they still fit. */
const BLOCK_A_CHANGE_OF_TYPE: DefinitionKind[] = [
  'function',
  'view',
  'materialized view',
  'trigger',
  'rule',
  'policy',
  'generated column',
];

/** Whether the source has had this definition of the subscriber's too. Otherwise it is the subscriber's own, and stays. */
export function isMirrored({ state }: Pick<Context, 'state'>, { id }: Definition): boolean {
  return state.mirror?.shared[id] !== undefined;
}

export function isSubscribersOwn({ state }: Pick<Context, 'state'>, { id }: Definition): boolean {
  return state.mirror?.own?.includes(id) ?? false;
}

/** Whether apply finds rows by it. */
export function isLookupKey(graph: DefinitionGraph, definition: Definition): boolean {
  return is(definition, 'primary') || graph.dependents(definition).some(({ kind }) => kind === 'replica identity');
}

export function dropAll(definitions: readonly Definition[]): string[] {
  return definitions
    .filter((each) => !isAttribute(each) && !is(each, 'inherited') && each.kind !== 'table')
    .flatMap(({ drop }) => drop);
}

/**
 * Runs `statements` with `blockers` and their dependents out of the way, and makes again all but those that are `replaced`.
 * If one of the subscriber's own cannot be made again, everything is rolled back.
 */
export function around(context: Context, blockers: Definition[], statements: string[], replaced: Definition[] = []): string[] {
  const graphs = graphsOf(context);
  if (!graphs) return statements;
  const { source, subscriber } = graphs;
  // What has no SQL to make it again stays, and the server then refuses the change.
  const dropped = subscriber.withDependents(blockers).filter((each) => each.create.length > 0 || replaced.includes(each));
  const remake = (each: Definition): string[] => {
    const parent = subscriber.get(each.parent);
    if (replaced.includes(each) || is(each, 'inherited') || each.kind === 'table') return [];
    if (!isMirrored(context, each))
      return isAttribute(each) && parent && isMirrored(context, parent) ? firstThatWorks(each) : each.create;
    // Only what the subscriber has already: the source's present text may not be approved yet.
    const current = mirrorsUnasked(context.spec) ? source.namesake(each) : undefined;
    const candidates = current?.kind === each.kind && !isPrintedAlike(current, each) ? [current, each] : [each];
    return REMADE_AT_ONCE.includes(each.kind) ? firstThatWorks(...candidates) : [];
  };
  // A materialized view is filled once its indexes are there, and a grant is made by the object's final owner.
  const late = (each: Definition): number => (isAttribute(each) ? DEFINITION_KINDS.indexOf(each.kind) : 0);
  const remade = dropped
    .toReversed()
    .toSorted((one, other) => (one.kind === 'population' || other.kind === 'population' ? 0 : late(one) - late(other)));
  return [...dropAll(dropped), ...statements, ...remade.flatMap(remake)];
}

function firstThatWorks(...candidates: Definition[]): string[] {
  const attempt = ([first, ...rest]: Definition[]): string =>
    first
      ? `begin ${first.create.map((each) => `execute ${literal(each)}; `).join('')}exception when others then ${attempt(rest)}; end`
      : 'null';
  return [`do ${literal(attempt(candidates))}`];
}

/**
 * What stands in the way of a change to a column of the subscriber's, also in the tables that inherit it. The mirror's
 * indexes and constraints may not fit another type, and it makes them again afterwards.
 */
export function columnBlockers(
  context: Context,
  table: QualifiedName,
  column: string,
  change: 'widen' | 'convert' | 'drop',
): Definition[] {
  const graph = graphsOf(context)?.subscriber;
  const catalog = context.catalogs.subscriber;
  const family = (parent: Table | undefined): Table[] =>
    parent ? [parent, ...[...catalog.children(parent), ...parent.children].flatMap(({ oid }) => family(catalog.table(oid)))] : [];
  if (!graph) return [];
  const mayNotFit = (each: Definition): boolean =>
    isIndexed(each)
      ? !isLookupKey(graph, each) && !(change === 'widen' && is(each, 'plain'))
      : each.kind === 'constraint' || each.kind === 'default' || (each.kind === 'identity' && change !== 'widen');
  return family(catalog.named(table))
    .flatMap((each) => graph.users(each.oid, columnNamed(each, column)?.attnum ?? 0))
    .filter((each) => BLOCK_A_CHANGE_OF_TYPE.includes(each.kind) || (isMirrored(context, each) && mayNotFit(each)));
}

/** The mirror's foreign keys and views that depend on a key of the subscriber's table. */
export function keyBlockers(context: Context, table: Table, name: string): Definition[] {
  const graph = graphsOf(context)?.subscriber;
  const relation = graph?.relation(table.oid);
  const key = relation && graph?.parts(relation).find((each) => isIndexed(each) && unquote(each.name ?? '') === name);
  return (key && graph?.dependents(key).filter((each) => !isAttribute(each) && isMirrored(context, each))) ?? [];
}
