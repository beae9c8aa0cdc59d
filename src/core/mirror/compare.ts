import type { Context } from '../model/context.ts';
import { type Definition, type DefinitionKind, is, isAttribute, isIndexed } from '../model/definition.ts';
import type { DefinitionGraph, Graphs } from '../model/definition-graph.ts';
import { columnAt } from '../model/structure.ts';
import { unquote } from '../model/table-name.ts';
import { isLookupKey, isMirrored } from '../schema/dependents.ts';
import { isIdentifier } from '../sql/quote.ts';
import type { Scope } from './scope.ts';

/** One difference between the two databases' definitions. */
export type MirrorChange =
  | { action: 'create'; wanted: Definition; held?: undefined }
  | { action: 'drop'; wanted?: Definition; held: Definition }
  /** `complete` is the second step for a constraint: it takes over its index, or is validated. */
  | { action: 'rename' | 'replace' | 'complete'; wanted: Definition; held: Definition };

/** The source's definition or, if it has none, the subscriber's. */
export function subjectOf(change: MirrorChange): Definition {
  return change.action === 'drop' ? (change.wanted ?? change.held) : change.wanted;
}

/** Under `all`, the source decides these of a replicated table, whoever set the subscriber's. */
const ALWAYS_THE_SOURCES: DefinitionKind[] = ['default', 'identity', 'replica identity'];

/** The source's definition that this one of the subscriber's is the namesake of, on the same table. */
export function counterpartOf({ source, subscriber }: Graphs, held: Definition): Definition | undefined {
  const wanted = source.namesake(held);
  return wanted && source.get(wanted.parent)?.key === subscriber.get(held.parent)?.key ? wanted : undefined;
}

export function versionsOf(wanted: Definition, held: Definition): string {
  return `${wanted.version} ${held.version}`;
}

/** What turns the subscriber's definitions into those that it is to have. */
export function compare(context: Context, scope: Scope): MirrorChange[] {
  const { source, subscriber, wanted } = scope;
  const matched = new Map<Definition, Definition>();
  const spare = new Map<string, Definition[]>();
  const placeOf = (graph: DefinitionGraph, each: Definition): string => graph.get(each.parent)?.key ?? each.schema ?? '';
  for (const held of subscriber.all) {
    const counterpart = counterpartOf(scope, held);
    if (counterpart) matched.set(counterpart, held);
    else if (isOurs(context, scope, held)) {
      const others = spare.get(placeOf(subscriber, held)) ?? [];
      others.push(held);
      spare.set(placeOf(subscriber, held), others);
    }
  }

  const changes = [...wanted].flatMap((each): MirrorChange[] => {
    const held = matched.get(each);
    if (held) return difference(context, scope, each, held);
    if (each.kind === 'table' && !is(each, 'unlogged')) return [];
    const candidates = spare.get(placeOf(source, each)) ?? [];
    const former = candidates.find((other) => (is(each, 'primary') ? is(other, 'primary') : isRenamed(other, each)));
    if (!former) return is(each, 'inherited') && !isIndexed(each) ? [] : [{ action: 'create', wanted: each }];
    candidates.splice(candidates.indexOf(former), 1);
    return [{ action: former.body === each.body ? 'rename' : 'replace', wanted: each, held: former }];
  });
  const gone = [...spare.values()].flat().filter((held) => isDroppable(context, scope, held));
  const moving = new Set([
    ...gone,
    ...changes.flatMap(({ held, action }) => (action === 'rename' || action === 'drop' ? held : [])),
  ]);
  const goesWithParent = (held: Definition): boolean => moving.has(subscriber.get(held.parent) as Definition);
  return [...gone.filter((held) => !goesWithParent(held)).map((held): MirrorChange => ({ action: 'drop', held })), ...changes];
}

function isRenamed(held: Definition, wanted: Definition): boolean {
  const isLike = held.kind === wanted.kind && held.body !== undefined && held.body === wanted.body;
  return isLike && held.rename !== undefined && !(held.kind === 'index' && is(held, 'invalid'));
}

/** Besides what the source has had: what PostgreSQL or the link named by itself, when the table was made. */
export function isOurs(context: Context, { source, subscriber, pairs }: Scope, held: Definition): boolean {
  if (isMirrored(context, held) || is(held, 'inherited', 'primary')) return true;
  const table = source.namesake(subscriber.root(held));
  const pair = table?.kind === 'table' ? pairs.get(table.oid) : undefined;
  if (!pair?.subscriber) return false;
  if (held.kind === 'index')
    return (
      /_identity\d*"?$/.test(held.name ?? '') &&
      pair.stored.sharedConstraints.some(({ name }) => name === unquote(held.name ?? ''))
    );
  const described = context.catalogs.subscriber.table(subscriber.root(held).oid);
  const isOfSentColumn = held.columns.every(({ attnum }) =>
    pair.columns.some((each) => each.source.name === (described && columnAt(described, attnum)?.name)),
  );
  return context.spec.mirror === 'all' && ALWAYS_THE_SOURCES.includes(held.kind) && isOfSentColumn;
}

/** Tables hold rows, and keys find them: the link itself sees to both. */
function isDroppable({ catalogs }: Context, { source, subscriber, pairs }: Scope, held: Definition): boolean {
  if (is(held, 'inherited', 'primary') || held.drop.length === 0 || held.kind === 'other') return false;
  if (held.kind === 'table') return is(held, 'unlogged');
  const root = subscriber.root(held);
  if (root.kind !== 'table') return true;
  const table = source.namesake(root);
  // A partition that goes by another name here has nothing to be compared with.
  if (catalogs.subscriber.table(root.oid)?.partitionOf && !pairs.has(table?.oid)) return false;
  return table?.kind === 'table' || !isAttribute(held);
}

function difference(context: Context, scope: Scope, wanted: Definition, held: Definition): MirrorChange[] {
  const change = (action: MirrorChange['action']): MirrorChange[] => [{ action, wanted, held } as MirrorChange];
  if (held.kind === 'index' && is(held, 'invalid')) return change('drop');
  if (wanted.kind === 'table' && held.kind !== 'table') return change('drop');
  if (wanted.kind === 'table' && !is(wanted, 'unlogged')) return is(held, 'unlogged') ? change('replace') : [];
  // A table that holds rows is never replaced. If the source has dropped it, it goes first.
  if (held.kind === 'table' && !is(held, 'unlogged')) return wanted.kind === 'table' ? [] : [{ action: 'create', wanted }];
  if (wanted.kind === 'constraint' && held.kind === 'index' && is(held, 'unique') && wanted.using === held.using)
    return change('complete');

  const isSame = wanted.version === held.version || context.state.mirror?.agreed[wanted.key] === versionsOf(wanted, held);
  if (isSame && is(held, 'invalid') && !is(wanted, 'invalid')) return change('complete');
  if (isSame && is(held, 'invalid') === is(wanted, 'invalid'))
    return wanted.kind === 'not null' && held.rename && held.name !== wanted.name && isIdentifier(unquote(wanted.name ?? ''))
      ? change('rename')
      : [];
  if (is(held, 'inherited')) return [];
  // What takes a scan to make is dropped now and made later, without holding up apply.
  return change(['index', 'constraint'].includes(held.kind) && !isLookupKey(scope.subscriber, held) ? 'drop' : 'replace');
}
