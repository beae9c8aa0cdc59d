import type { Context } from '../model/context.ts';
import { isSame } from '../model/same.ts';
import { columnAt } from '../model/structure.ts';
import { type NewSuspicion, suspectColumn, suspectRows } from '../model/suspicion.ts';
import {
  type ColumnPair,
  isMapped,
  type MappedColumn,
  type MappedTable,
  missingValues,
  type TablePair,
} from '../model/table-pair.ts';
import type { TableState } from '../model/table-state.ts';

// The stream brings a column's values only for rows that are written after it is there on both sides.

/** What has happened to the table's columns between its state `before` and its present one. */
export function suspicionsOfColumns(context: Context, before: TableState | undefined, pair: TablePair): NewSuspicion[] {
  return pair.columns.flatMap((column) => {
    const { attnum, added, subscriberAttnum } = column.stored;
    const earlier = before?.columns.find((each) => each.attnum === attnum);
    const found = added && !isSame(added, earlier?.added) ? ofNewColumn(context, pair, column) : [];
    // A table that has just been mapped has the values of its first copy, or is suspect as a whole.
    const isSameTable = before !== undefined && before.subscriberOid === pair.stored.subscriberOid;
    const { subscriber } = column;
    if (!isSameTable || !isMapped(pair) || !subscriber || subscriberAttnum === earlier?.subscriberAttnum) return found;
    const hadAnother = columnAt(pair.subscriber, earlier?.subscriberAttnum) !== undefined;
    return [...found, ...ofNewCounterpart(context, before, pair, { ...column, subscriber }, hadAnother)];
  });
}

function ofNewColumn({ jobs }: Context, { source }: TablePair, { stored: { attnum, added } }: ColumnPair): NewSuspicion[] {
  if (!added?.missing) return suspectColumn(source, attnum, 'unknown-history');
  // A repair that began earlier inserts rows without the column, and its proof does not cover that.
  const isRepaired = jobs.some(
    ({ kind, tables }) =>
      (kind === 'repair' || kind === 'resync') && tables.some(({ oid, rootOid = oid }) => rootOid === source.oid),
  );
  return isRepaired ? [suspectRows(source.oid, 'added-during-repair', { attnum })] : [];
}

/** For a column that the subscriber has just been found to have. `hadAnother` says that another of its columns had the values. */
function ofNewCounterpart(
  context: Context,
  before: TableState,
  pair: MappedTable,
  column: MappedColumn,
  hadAnother: boolean,
): NewSuspicion[] {
  const { attnum, added } = column.stored;
  const wasReplicated = [...before.columns, ...before.droppedColumns].some(
    ({ subscriberAttnum }) => subscriberAttnum === column.subscriber.attnum,
  );
  const isOwners = !wasReplicated && column.subscriber.attnum <= (pair.stored.subscriberRelnatts ?? 0);
  // Where the older rows' value is unknown, the column has been suspect since that was found out.
  const lacksValue = added?.missing && (wasReplicated || isOwners || !givesMissingValue(context, pair, column));
  // Filling a column that the subscriber's owner made would overwrite their data.
  if (isOwners && (hadAnother || lacksValue)) return suspectColumn(pair.source, attnum, 'other-column', { level: 'manual' });
  if (hadAnother) return suspectColumn(pair.source, attnum, 'other-column');
  if (lacksValue) return suspectColumn(pair.source, attnum, 'unknown-history');
  // Of several new columns, an earlier one may have been written under this one's name.
  const isOneOfSeveral = !added?.ours && pair.columns.filter(({ stored }) => stored.added).length > 1;
  return isOneOfSeveral ? suspectColumn(pair.source, attnum, 'reused-name') : [];
}

/** Whether a column that was just added to the subscriber, by us or by a person, gives older rows the source's value. */
function givesMissingValue({ catalogs }: Context, pair: MappedTable, { source, subscriber, stored }: MappedColumn): boolean {
  const { missing, ours = false } = stored.added ?? {};
  const values = [...missingValues(catalogs.subscriber, pair.subscriber, subscriber.name)];
  if (subscriber.identity || values.some((value) => value !== missing?.value)) return false;
  // Rows that arrive before the stream reaches the new column take the subscriber's default.
  if (missing?.value === null) return subscriber.expression === null || ours;
  return subscriber.expression !== null && (ours || subscriber.expression === source.expression);
}
