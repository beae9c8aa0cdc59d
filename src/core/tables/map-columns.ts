import type { Catalog } from '../model/catalog.ts';
import { isAppliedThrough, type Observation, sourcePosition } from '../model/context.ts';
import { type Column, columnAt, columnNamed, lookupKey, type Table } from '../model/structure.ts';
import { keepSuspect, markSuspect, suspectColumn } from '../model/suspicion.ts';
import { isDropped, isStandIn, mappedColumns, missingValues } from '../model/table-pair.ts';
import type { ColumnState, TableState } from '../model/table-state.ts';
import { typeFit } from '../schema/column-types.ts';
import { agreedGeneration } from '../schema/generated-columns.ts';
import { holdsOurDefault } from '../schema/new-columns.ts';
import { pairColumns } from './pairs.ts';

/** In place of the source's attnum, for a dropped column that an earlier table of the source had. */
export const OF_EARLIER_TABLE = 0;

export interface BothTables {
  source: Table;
  subscriber: Table;
  /** The subscriber's. */
  catalog: Catalog;
}

/** Maps each replicated column to the subscriber's, by name at first and then by attnum. */
export function mapColumns(draft: Observation, stored: TableState, tables: BothTables): void {
  const { source, subscriber } = tables;
  stored.droppedColumns = stored.droppedColumns.filter(({ subscriberAttnum }) => columnAt(subscriber, subscriberAttnum));
  // A rename drops the stand-in that has the new name, and the column that then has it is no stand-in.
  stored.standIns = stored.standIns.filter(({ name }) => {
    const existing = columnNamed(subscriber, name);
    return existing && !stored.columns.some(({ subscriberAttnum }) => subscriberAttnum === existing.attnum);
  });
  claimAddedColumns(draft, stored, tables);
  for (const column of stored.columns) {
    const wanted = columnAt(source, column.attnum);
    if (wanted && columnAt(subscriber, column.subscriberAttnum)?.name !== wanted.name)
      findColumn(draft, stored, column, wanted, tables);
  }

  for (const column of mappedColumns(pairColumns(stored, source, subscriber))) {
    const { source: theirs, subscriber: ours, stored: mapping } = column;
    mapping.wasNotNull = (ours.notNull && (theirs.notNull || mapping.wasNotNull)) || undefined;
    if (ours.name === theirs.name && isAppliedThrough(draft, mapping.changed)) mapping.changed = undefined;
    if (!holdsOurDefault(column) && isAppliedThrough(draft, mapping.added?.position)) mapping.added = undefined;
  }
  stored.generation = agreedGeneration(stored, source, subscriber);
}

/** A column that we added is ours even if its name has left the source before we got to see it. */
function claimAddedColumns(draft: Observation, stored: TableState, { source, subscriber }: BothTables): void {
  for (const { name, attnum } of stored.addingColumns ?? []) {
    const subscriberAttnum = columnNamed(subscriber, name)?.attnum;
    const isClaimed = [...stored.columns, ...stored.droppedColumns].some((each) => each.subscriberAttnum === subscriberAttnum);
    if (subscriberAttnum === undefined || isClaimed || isStandIn({ stored }, name)) continue;
    const column = stored.columns.find((each) => each.attnum === attnum);
    if (!column)
      stored.droppedColumns = [...stored.droppedColumns, { subscriberAttnum, attnum, position: sourcePosition(draft) }];
    else if (columnAt(source, attnum)?.name !== name) column.subscriberAttnum ??= subscriberAttnum;
  }
  stored.addingColumns = undefined;
}

/** For a column that the subscriber lacks, or has under another name. */
function findColumn(draft: Observation, stored: TableState, column: ColumnState, wanted: Column, tables: BothTables): void {
  const { source, subscriber } = tables;
  const { attnum } = column;
  const position = sourcePosition(draft);
  const current = columnAt(subscriber, column.subscriberAttnum);
  if (!current && (column.subscriberAttnum !== undefined || !column.added)) {
    Object.assign(column, { subscriberAttnum: undefined, added: { position } });
    markSuspect(draft, ...suspectColumn(source, attnum, 'unknown-history'));
  }
  const namesake = columnNamed(subscriber, wanted.name);
  if (!namesake || isStandIn({ stored }, namesake.name)) return;

  const dropped = stored.droppedColumns.find(({ subscriberAttnum }) => subscriberAttnum === namesake.attnum);
  const isUnrelated = dropped?.attnum === OF_EARLIER_TABLE && typeFit(wanted, namesake, draft.state) === 'different';
  // A key cannot be set aside while rows are found by it, so there the name decides. So it does for a column that is back.
  const takesOver = !dropped || dropped.attnum === attnum || (lookupKey(subscriber).includes(namesake.name) && !isUnrelated);
  if (!takesOver || stored.columns.some((other) => other.subscriberAttnum === namesake.attnum)) {
    keepSuspect(draft, ...suspectColumn(source, attnum, 'other-column'));
    return;
  }
  if (current || !holdsMissingValue(stored, column, wanted, namesake, tables)) {
    // Filling a column that the subscriber's owner made would overwrite their data.
    const isOwners = !dropped && namesake.attnum <= (stored.subscriberRelnatts ?? 0);
    const code = current || isOwners ? 'other-column' : 'unknown-history';
    markSuspect(draft, ...suspectColumn(source, attnum, code, isOwners ? { level: 'manual' } : {}));
  } else if (!column.added?.ours && stored.columns.filter(({ added }) => added).length > 1) {
    // Of several new columns, an earlier one may have been written under this one's name.
    markSuspect(draft, ...suspectColumn(source, attnum, 'reused-name'));
  }
  const former = current ? [{ subscriberAttnum: current.attnum, attnum, position }] : [];
  stored.droppedColumns = [...stored.droppedColumns.filter((each) => each !== dropped), ...former];
  column.subscriberAttnum = namesake.attnum;
}

/** Whether a column that was just added to the subscriber, by us or by a person, gives older rows the source's value. */
function holdsMissingValue(stored: TableState, column: ColumnState, wanted: Column, made: Column, tables: BothTables): boolean {
  const { missing, ours } = column.added ?? {};
  // Where that value is unknown, the column has been suspect since it was found out.
  if (!missing) return true;
  if (isDropped({ stored }, made) || made.attnum <= (stored.subscriberRelnatts ?? 0) || made.identity) return false;
  const values = [...missingValues(tables.catalog, tables.subscriber, made.name)];
  if (missing.value === null) return values.every((value) => value === null) && (made.expression === null || ours === true);
  // Rows that arrive before the stream reaches the new column take the subscriber's default.
  const sameDefault = made.expression !== null && (ours || made.expression === wanted.expression);
  return sameDefault && values.every((value) => value === missing.value);
}
