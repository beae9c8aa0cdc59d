import type { Context } from '../model/context.ts';
import type { LinkState } from '../model/state.ts';
import { keepSuspect, markSuspect, type NewSuspicion, suspectColumn, suspectRows } from '../model/suspicion.ts';
import { isMapped, mappedColumns, type TablePair } from '../model/table-pair.ts';
import { isTooNarrow } from '../schema/change-type.ts';
import { cutsSilently } from '../schema/column-types.ts';
import { columnsThatHideRows } from '../schema/extra-columns.ts';
import { computingFunctions } from '../schema/generated-columns.ts';
import { suspicionsOfChanges } from './changed-catalogs.ts';

/** Records in a draft, which has taken in the catalogs, what they say against each table's rows. */
export function suspectTables(draft: Context, before: LinkState): void {
  for (const pair of draft.pairs) {
    if (isMapped(pair)) pair.stored.computedBy = computingFunctions(draft, pair);
    const earlier = before.tables[pair.source.oid];
    if (earlier) markSuspect(draft, ...suspicionsOfChanges(draft, earlier, pair));
    keepSuspect(draft, ...lostOnTheWay(draft, pair), ...appliedWrongly(draft, pair));
    keepSuspect(draft, ...mergedRows(draft, pair));
  }
}

/** Why changes do not reach the subscriber's table, for as long as that lasts. */
function lostOnTheWay(
  { snapshot, catalogs, pairs }: Context,
  { source, subscriber, published, syncState }: TablePair,
): NewSuspicion[] {
  const { oid } = source;
  const found: NewSuspicion[] = [];
  if (!published && snapshot.source?.publication) found.push(suspectRows(oid, 'unpublished'));
  if (published?.incomplete) found.push(suspectRows(oid, 'partly-published', { name: published.incomplete }));
  if (!subscriber) return found;
  if (!syncState && snapshot.subscriber?.subscription) found.push(suspectRows(oid, 'unsubscribed'));
  // Apply goes by name, so after a rename on the source the rows go to whichever table has that name here.
  const namesake = catalogs.subscriber.named(source);
  if (!namesake || namesake === subscriber) return found;
  const receivers = pairs.filter((other) => other.subscriber === namesake).map((other) => other.source.oid);
  return [...found, ...[oid, ...receivers].map((each) => suspectRows(each, 'other-table'))];
}

/** Why they reach it and go wrong there, with no error. */
function appliedWrongly({ state }: Context, pair: TablePair): NewSuspicion[] {
  const cut = mappedColumns(pair).filter(
    (column) => isTooNarrow(state, column) && cutsSilently(column.source, column.subscriber),
  );
  return [
    ...cut.flatMap(({ source }) => suspectColumn(pair.source, source.attnum, 'narrow-type')),
    ...(columnsThatHideRows(pair).length > 0 ? [suspectRows(pair.source.oid, 'hidden-rows')] : []),
  ];
}

/** It follows from any other suspicion of a column's values. */
function mergedRows({ dialect }: Context, { source, subscriber, stored }: TablePair): NewSuspicion[] {
  const hasSuspectValues = stored.data.suspicions.some(({ attnum }) => attnum !== undefined);
  const canCollide = dialect.traits.settlesCollisions && subscriber?.constraints.some(({ kind }) => kind.startsWith('unique'));
  return hasSuspectValues && canCollide ? [suspectRows(source.oid, 'merged-rows')] : [];
}
