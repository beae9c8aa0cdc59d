import type { Catalogs } from '../model/catalog.ts';
import { type Observation, sourcePosition } from '../model/context.ts';
import { formatTableName } from '../model/table-name.ts';
import type { TableState } from '../model/table-state.ts';
import type { BothTables } from './map-columns.ts';

/** Partitions are mapped by their bounds: with rows published through the root, their names do not matter. */
export function mapPartitions(
  draft: Observation,
  stored: TableState,
  { source, subscriber }: BothTables,
  catalogs: Catalogs,
): void {
  if (!source.partitioning) return;
  const position = sourcePosition(draft);
  const [theirs, ours] = [catalogs.source.partitions(source), catalogs.subscriber.partitions(subscriber)];
  const present = new Set(ours.map(({ oid }) => oid));
  const wanted = new Map(theirs.map((partition) => [partition.oid, partition]));
  const removed = stored.removedPartitions.filter(({ subscriberOid }) => present.has(subscriberOid));
  const mapped: TableState['partitions'] = {};
  for (const [oid, subscriberOid] of Object.entries(stored.partitions).filter(([, each]) => present.has(each))) {
    const bound = wanted.get(Number(oid))?.partitionOf?.bound;
    if (bound === catalogs.subscriber.table(subscriberOid)?.partitionOf?.bound) mapped[oid] = subscriberOid;
    else removed.push({ subscriberOid, position, isOnlyCopy: stored.ownRows ? true : undefined });
  }

  const taken = new Set([...Object.values(mapped), ...removed.map(({ subscriberOid }) => subscriberOid)]);
  for (const partition of theirs.filter(({ oid }) => !(oid in mapped))) {
    const parentOid = partition.partitionOf?.parent ?? 0;
    const parent = parentOid === source.oid ? subscriber : catalogs.subscriber.table(mapped[parentOid]);
    const match = (parent ? catalogs.subscriber.children(parent) : []).find(
      ({ oid, partitionOf }) => !taken.has(oid) && partitionOf?.bound === partition.partitionOf?.bound,
    );
    if (!match) continue;
    mapped[partition.oid] = match.oid;
    taken.add(match.oid);
  }

  // A partition that we added and that matches none of the source's has left there before we got to see it.
  const added = new Set(stored.addingPartitions);
  const orphans = added.size > 0 ? ours.filter((each) => added.has(formatTableName(each)) && !taken.has(each.oid)) : [];
  stored.removedPartitions = [...removed, ...orphans.map(({ oid }) => ({ subscriberOid: oid, position }))];
  Object.assign(stored, { partitions: mapped, addingPartitions: undefined });
}
