import { isEstablished, mayHaveLostChanges, type Observation, sourcePosition } from '../model/context.ts';
import { applyEffect } from '../model/effect.ts';
import type { Table } from '../model/structure.ts';
import { formatTableName } from '../model/table-name.ts';
import { mappedColumns } from '../model/table-pair.ts';
import { addedNames, type TableState } from '../model/table-state.ts';
import { typeFit } from '../schema/column-types.ts';
import { type BothTables, OF_EARLIER_TABLE } from './map-columns.ts';
import { pairColumns } from './pairs.ts';

/** Notes that a subscriber table is no longer fed but still holds this link's rows, in the shape that `stored` had. */
export function noteUnpublishedTable(draft: Observation, subscriberOid: number, stored: TableState, isDropped: boolean): void {
  const table = {
    subscriberOid,
    columns: [...stored.columns, ...stored.droppedColumns].flatMap((column) => column.subscriberAttnum ?? []),
    partitions: [...Object.values(stored.partitions), ...stored.removedPartitions.map((each) => each.subscriberOid)],
    added: addedNames(stored),
    constraints: stored.sharedConstraints.map(({ name }) => name),
    dropped: isDropped ? sourcePosition(draft) : undefined,
    isOnlyCopy: Boolean(stored.wasThere || stored.ownRows) || mayHaveLostChanges(draft) || undefined,
  };
  applyEffect(draft, { on: 'unpublished', table });
}

/** Where a source table has just been mapped to one that had left the link, brings back what in that was ours. */
export function takeOverUnpublishedTable(
  draft: Observation,
  stored: TableState,
  { source, subscriber, catalog }: BothTables,
): void {
  const { state } = draft;
  const former = state.unpublishedTables.find(({ subscriberOid }) => subscriberOid === subscriber.oid);
  if (!former) {
    const isUnasked = isEstablished(draft) && !stored.created && !state.joining.includes(stored.listedAs);
    stored.wasThere = isUnasked || undefined;
    return;
  }
  // While it was out of the link, it was its users' to write to.
  if (!former.dropped || former.isOnlyCopy) stored.ownRows = 'possible';
  // Its shape came from an earlier table of the source, so bringing it up to date is following and not meddling.
  const position = sourcePosition(draft);
  state.unpublishedTables = state.unpublishedTables.filter((each) => each !== former);
  const ours = subscriber.columns.flatMap(({ name, attnum }) =>
    former.columns.includes(attnum) || former.added?.includes(name) ? attnum : [],
  );
  for (const { source: wanted, subscriber: existing, stored: column } of mappedColumns(pairColumns(stored, source, subscriber))) {
    if (!ours.includes(existing.attnum)) continue;
    // It only shares the name, so it is set aside with its data, where a cast could fail or lose them.
    if (typeFit(wanted, existing, state) === 'different')
      Object.assign(column, { subscriberAttnum: undefined, added: { position } });
    else column.wasNotNull = true;
  }
  const unused = ours.filter((attnum) => !stored.columns.some((column) => column.subscriberAttnum === attnum));
  stored.droppedColumns = unused.map((subscriberAttnum) => ({ subscriberAttnum, attnum: OF_EARLIER_TABLE, position }));
  if (source.partitioning && source.partitioning.definition === subscriber.partitioning?.definition) {
    const isOurs = (partition: Table): boolean =>
      Boolean(former.partitions?.includes(partition.oid) || former.added?.includes(formatTableName(partition)));
    // Those that match none of the new table's then count as removed.
    stored.addingPartitions = catalog.partitions(subscriber).filter(isOurs).map(formatTableName);
  }
  stored.sharedConstraints = former.constraints.map((name) => ({ name, oid: 0 }));
  Object.assign(stored, { phase: 'rejoining', keyChanged: position, changed: position, sharedParents: subscriber.parents });
}
