import type { Context } from '../model/context.ts';
import { type Definition, is, isIndexed, isInvalidIndex } from '../model/definition.ts';
import type { DefinitionGraph, Graphs } from '../model/definition-graph.ts';
import { unquote } from '../model/table-name.ts';
import { isIdentifier } from '../sql/quote.ts';
/** One way in which the subscriber's definitions differ from the source's. `wanted` is the source's, and `existing` the subscriber's. */
export type DefinitionDifference =
  | { kind: 'missing'; wanted: Definition; existing?: undefined }
  | { kind: 'extra'; wanted?: undefined; existing: Definition }
  /** `unfinished` is an index that is invalid or has yet to become a constraint, or a constraint that has yet to be validated. */
  | { kind: 'renamed' | 'changed' | 'unfinished'; wanted: Definition; existing: Definition };

/** The source's definition that this one of the subscriber's is the namesake of, on the same table. */
export function counterpartOf({ source, subscriber }: Graphs, existing: Definition): Definition | undefined {
  const wanted = source.namesake(existing);
  return wanted && source.get(wanted.parent)?.key === subscriber.get(existing.parent)?.key ? wanted : undefined;
}

/** What `mirror.agreed` keeps of two definitions that say the same, although the two servers print them differently. */
export function versionsOf(wanted: Definition, existing: Definition): string {
  return `${wanted.version} ${existing.version}`;
}

/** Where one side's SQL is unknown, the two count as alike. Otherwise a failure of pg_dump would have the mirror rebuild things. */
export function isPrintedAlike(wanted: Definition, existing: Definition): boolean {
  return wanted.version === existing.version || is(wanted, 'unprinted') || is(existing, 'unprinted');
}

export function saysTheSame({ state }: Pick<Context, 'state'>, wanted: Definition, existing: Definition): boolean {
  return isPrintedAlike(wanted, existing) || state.mirror?.agreed[wanted.key] === versionsOf(wanted, existing);
}

/**
 * Sets the subscriber's definitions against some of the source's, by name. One that the source has no namesake of is left out
 * unless it `counts`. If it does, it is either a wanted one under another name, or extra.
 */
export function compareDefinitions(
  context: Pick<Context, 'state'>,
  graphs: Graphs,
  wanted: Iterable<Definition>,
  counts: (existing: Definition) => boolean,
): DefinitionDifference[] {
  const { source, subscriber } = graphs;
  const matched = new Map<Definition, Definition>();
  const unmatched = new Map<string, Definition[]>();
  const placeOf = (graph: DefinitionGraph, each: Definition): string => graph.get(each.parent)?.key ?? each.schema ?? '';
  for (const existing of subscriber.all) {
    const counterpart = counterpartOf(graphs, existing);
    if (counterpart) matched.set(counterpart, existing);
    else if (counts(existing)) {
      const others = unmatched.get(placeOf(subscriber, existing)) ?? [];
      others.push(existing);
      unmatched.set(placeOf(subscriber, existing), others);
    }
  }

  const differences = [...wanted].flatMap((each): DefinitionDifference[] => {
    const namesake = matched.get(each);
    if (namesake) {
      const kind = compareNamesakes(context, each, namesake);
      return kind ? [{ kind, wanted: each, existing: namesake }] : [];
    }
    const candidates = unmatched.get(placeOf(source, each)) ?? [];
    // A table has one primary key, whatever that is called and whatever its columns are.
    const former = candidates.find((other) => (is(each, 'primary') ? is(other, 'primary') : isRenamed(other, each)));
    if (!former) return comesWithParent(each) ? [] : [{ kind: 'missing', wanted: each }];
    candidates.splice(candidates.indexOf(former), 1);
    return [{ kind: former.body === each.body ? 'renamed' : 'changed', wanted: each, existing: former }];
  });
  const extra = [...unmatched.values()].flat().map((existing): DefinitionDifference => ({ kind: 'extra', existing }));
  return [...extra, ...differences];
}

/** A partition's triggers and foreign keys are its parent's. Its indexes are built one by one. */
function comesWithParent(definition: Definition): boolean {
  return is(definition, 'inherited') && !isIndexed(definition) && definition.kind !== 'table';
}

function isRenamed(existing: Definition, wanted: Definition): boolean {
  const isAlike = existing.kind === wanted.kind && existing.body !== undefined && existing.body === wanted.body;
  return isAlike && existing.rename !== undefined && !isInvalidIndex(existing);
}

function compareNamesakes(
  context: Pick<Context, 'state'>,
  wanted: Definition,
  existing: Definition,
): 'renamed' | 'changed' | 'unfinished' | undefined {
  const awaitsConstraint =
    wanted.kind === 'constraint' && existing.kind === 'index' && is(existing, 'unique') && wanted.using === existing.using;
  if (isInvalidIndex(existing) || awaitsConstraint) return 'unfinished';
  if (!saysTheSame(context, wanted, existing)) return comesWithParent(wanted) ? undefined : 'changed';
  if (is(existing, 'invalid') !== is(wanted, 'invalid')) return is(existing, 'invalid') ? 'unfinished' : 'changed';
  // A NOT NULL goes by its column. From 18 on it has a name as well.
  const hasOtherName = wanted.kind === 'not null' && existing.rename && existing.name !== wanted.name;
  return hasOtherName && isIdentifier(unquote(wanted.name ?? '')) ? 'renamed' : undefined;
}
