import type { Context } from '../model/context.ts';
import { type Definition, type DefinitionKind, is, isAttribute, isInvalidIndex } from '../model/definition.ts';
import { columnAt } from '../model/structure.ts';
import { unquote } from '../model/table-name.ts';
import { compareDefinitions, type DefinitionDifference } from '../schema/compare-definitions.ts';
import { isLookupKey, isMirrored } from '../schema/dependents.ts';
import type { Scope } from './scope.ts';

/** What the mirror does about one difference between the two databases' definitions. */
export type MirrorChange =
  | { action: 'create'; wanted: Definition; existing?: undefined }
  | { action: 'drop'; wanted?: Definition; existing: Definition }
  /** `complete` is the second step for a constraint: it takes over its index, or is validated. */
  | { action: 'rename' | 'replace' | 'complete'; wanted: Definition; existing: Definition };

/** The source's definition or, if it has none, the subscriber's. */
export function subjectOf(change: MirrorChange): Definition {
  return change.action === 'drop' ? (change.wanted ?? change.existing) : change.wanted;
}

/** Under `all`, the source decides these of a replicated table, whoever set the subscriber's. */
const ALWAYS_THE_SOURCES: DefinitionKind[] = ['default', 'identity', 'replica identity'];

/** What turns the subscriber's definitions into those that it is to have. */
export function mirrorChanges(context: Context, scope: Scope): MirrorChange[] {
  const differences = compareDefinitions(context, scope, scope.wanted, (existing) => isOurs(context, scope, existing));
  const changes = differences.flatMap((difference) => changeFor(context, scope, difference) ?? []);
  const leaving = new Set(
    changes.flatMap(({ action, existing }) => (action === 'rename' || action === 'drop' ? existing.id : [])),
  );
  const goesWithParent = (change: MirrorChange): boolean =>
    change.action === 'drop' && !change.wanted && leaving.has(change.existing.parent ?? '');
  return changes.filter((change) => !goesWithParent(change));
}

function changeFor(context: Context, scope: Scope, { kind, wanted, existing }: DefinitionDifference): MirrorChange | undefined {
  if (kind === 'extra') return isDroppable(context, scope, existing) ? { action: 'drop', existing } : undefined;
  if (kind === 'missing') return isMadeByTheLink(wanted) ? undefined : { action: 'create', wanted };
  if (kind === 'renamed') return { action: 'rename', wanted, existing };
  if (kind === 'unfinished') return { action: isInvalidIndex(existing) ? 'drop' : 'complete', wanted, existing };

  if (wanted.kind === 'table' && existing.kind !== 'table') return { action: 'drop', wanted, existing };
  // A table that holds rows is never replaced. If the source has dropped it, it goes first.
  if (existing.kind === 'table' && !is(existing, 'unlogged'))
    return wanted.kind === 'table' ? undefined : { action: 'create', wanted };
  if (is(existing, 'inherited') && existing.kind !== 'table') return undefined;
  // What takes a scan to make is dropped now and made later, without holding up apply.
  const takesScan = ['index', 'constraint'].includes(existing.kind) && !isLookupKey(scope.subscriber, existing);
  return { action: takesScan ? 'drop' : 'replace', wanted, existing };
}

/** The mirror makes only the tables that are unlogged, and so have no place in the stream. */
function isMadeByTheLink(definition: Definition): boolean {
  return definition.kind === 'table' && (!is(definition, 'unlogged') || is(definition, 'inherited'));
}

/** Besides what the source has had: what PostgreSQL or the link named by itself, when the table was made. */
export function isOurs(context: Context, { source, subscriber, pairs }: Scope, existing: Definition): boolean {
  if (isMirrored(context, existing) || is(existing, 'inherited', 'primary')) return true;
  const table = source.namesake(subscriber.root(existing));
  const pair = table?.kind === 'table' ? pairs.get(table.oid) : undefined;
  if (!pair?.subscriber) return false;
  if (existing.kind === 'index')
    return (
      /_identity\d*"?$/.test(existing.name ?? '') &&
      pair.stored.sharedConstraints.some(({ name }) => name === unquote(existing.name ?? ''))
    );
  const described = context.catalogs.subscriber.table(subscriber.root(existing).oid);
  const isOfSentColumn = existing.columns.every(({ attnum }) =>
    pair.columns.some((each) => each.source.name === (described && columnAt(described, attnum)?.name)),
  );
  return context.spec.mirror === 'all' && ALWAYS_THE_SOURCES.includes(existing.kind) && isOfSentColumn;
}

/** Tables hold rows, and keys find them: the link itself sees to both. */
function isDroppable({ catalogs }: Context, { source, subscriber, pairs }: Scope, existing: Definition): boolean {
  if (is(existing, 'inherited', 'primary') || existing.drop.length === 0 || existing.kind === 'other') return false;
  if (existing.kind === 'table') return is(existing, 'unlogged');
  const root = subscriber.root(existing);
  if (root.kind !== 'table') return true;
  const table = source.namesake(root);
  // A partition that goes by another name here has nothing to be compared with.
  if (catalogs.subscriber.table(root.oid)?.partitionOf && !pairs.has(table?.oid)) return false;
  return table?.kind === 'table' || !isAttribute(existing);
}
