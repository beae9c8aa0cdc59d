import type { Context } from '../model/context.ts';
import { columnNamed } from '../model/structure.ts';
import { type NewSuspicion, suspectColumn, suspectRows } from '../model/suspicion.ts';
import { isStandIn, mappedColumns, type TablePair } from '../model/table-pair.ts';
import { isTooNarrow } from '../schema/change-type.ts';
import { cutsSilently } from '../schema/column-types.ts';
import { columnsThatHideRows } from '../schema/extra-columns.ts';

/** What makes the table's rows go wrong for as long as it lasts. */
export function lastingFaults(context: Context, pair: TablePair): NewSuspicion[] {
  return [...lostOnTheWay(context, pair), ...appliedWrongly(context, pair)];
}

/** Why changes do not reach the subscriber's table. */
function lostOnTheWay(
  { state, snapshot, catalogs, pairs }: Context,
  { source, subscriber, published, syncState }: TablePair,
): NewSuspicion[] {
  const { oid } = source;
  const found: NewSuspicion[] = [];
  if (!published && snapshot.source?.publication) found.push(suspectRows(oid, 'unpublished'));
  if (published?.incomplete) found.push(suspectRows(oid, 'partly-published', { name: published.incomplete }));
  if (!subscriber) return found;
  if (state.release) found.push(suspectRows(oid, 'no-stream'));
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
  // Apply goes by name here too.
  const misdirected = pair.columns.filter(({ source: { name }, subscriber }) => {
    const namesake = pair.subscriber && name !== subscriber?.name && columnNamed(pair.subscriber, name);
    return namesake && !isStandIn(pair, name);
  });
  return [
    ...misdirected.flatMap(({ source }) => suspectColumn(pair.source, source.attnum, 'other-column')),
    ...cut.flatMap(({ source }) => suspectColumn(pair.source, source.attnum, 'narrow-type')),
    ...(columnsThatHideRows(pair).length > 0 ? [suspectRows(pair.source.oid, 'hidden-rows')] : []),
  ];
}

/** It follows from any other suspicion of a column's values. */
export function mergedRows({ dialect }: Context, { source, subscriber, stored }: TablePair): NewSuspicion[] {
  const hasSuspectValues = stored.data.suspicions.some(({ attnum }) => attnum !== undefined);
  const canCollide = dialect.traits.settlesCollisions && subscriber?.constraints.some(({ kind }) => kind.startsWith('unique'));
  return hasSuspectValues && canCollide ? [suspectRows(source.oid, 'merged-rows')] : [];
}
