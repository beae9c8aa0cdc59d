import type { Catalog } from '../model/catalog.ts';
import { isAppliedThrough, type Observation, sourcePosition } from '../model/context.ts';
import { type Column, columnAt, columnNamed, lookupKey, type Table } from '../model/structure.ts';
import { isStandIn, mappedColumns, type TablePair } from '../model/table-pair.ts';
import type { ColumnState, TableState } from '../model/table-state.ts';
import { typeFit } from '../schema/column-types.ts';
import { agreedGeneration } from '../schema/generated-columns.ts';
import { holdsOurDefault } from '../schema/new-columns.ts';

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
  const { subscriber } = tables;
  const { attnum } = column;
  const position = sourcePosition(draft);
  const current = columnAt(subscriber, column.subscriberAttnum);
  if (!current && (column.subscriberAttnum !== undefined || !column.added))
    Object.assign(column, { subscriberAttnum: undefined, added: { position } });
  const namesake = columnNamed(subscriber, wanted.name);
  if (!namesake || isStandIn({ stored }, namesake.name)) return;

  const dropped = stored.droppedColumns.find(({ subscriberAttnum }) => subscriberAttnum === namesake.attnum);
  const isUnrelated = dropped?.attnum === OF_EARLIER_TABLE && typeFit(wanted, namesake, draft.state) === 'different';
  // A key cannot be set aside while rows are found by it, so there the name decides. So it does for a column that is back.
  const takesOver = !dropped || dropped.attnum === attnum || (lookupKey(subscriber).includes(namesake.name) && !isUnrelated);
  if (!takesOver || stored.columns.some((other) => other.subscriberAttnum === namesake.attnum)) return;
  const former = current ? [{ subscriberAttnum: current.attnum, attnum, position }] : [];
  stored.droppedColumns = [...stored.droppedColumns.filter((each) => each !== dropped), ...former];
  column.subscriberAttnum = namesake.attnum;
}

/** Forgets the changes to a table's columns that both the stream and the subscriber have passed. */
export function settleColumns(draft: Observation, pair: TablePair): void {
  for (const column of mappedColumns(pair)) {
    const { source, subscriber, stored } = column;
    stored.wasNotNull = (subscriber.notNull && (source.notNull || stored.wasNotNull)) || undefined;
    if (subscriber.name === source.name && isAppliedThrough(draft, stored.changed)) stored.changed = undefined;
    if (!holdsOurDefault(column) && isAppliedThrough(draft, stored.added?.position)) stored.added = undefined;
  }
}
