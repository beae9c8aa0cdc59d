import type { Context } from '../model/context.ts';
import type { Table } from '../model/structure.ts';
import type { MappedTable } from '../model/table-pair.ts';
import type { Suspicion } from '../model/table-state.ts';

// The rows that a partition brings when it is attached concern no other partition, so a job reads that one alone.
// Such a job never deletes: the two sides may divide their rows differently, and then a row that looks extra is another
// partition's. If it does not end with equal rows, the whole table becomes suspect.

interface PartitionPair {
  source: Table;
  subscriber: Table;
}

/** Undefined if the subscriber has no such partition, or if a login's rights are on the root alone. */
export function partitionPair({ catalogs }: Context, pair: MappedTable, oid: number): PartitionPair | undefined {
  const [source, subscriber] = [catalogs.source.table(oid), catalogs.subscriber.table(pair.stored.partitions[oid])];
  if (!source || !subscriber?.owned || source.rowsHidden || subscriber.rowsHidden) return undefined;
  return pair.columns.some((column) => source.unreadable.includes(column.source.name)) ? undefined : { source, subscriber };
}

/** The source's partitions that a table's suspicions are about. Undefined if it takes a job on the whole table. */
export function suspectPartitions(context: Context, pair: MappedTable, suspicions: readonly Suspicion[]): Table[] | undefined {
  if (pair.stored.data.difference) return undefined;
  const oids = [...new Set(suspicions.map(({ partition }) => partition))];
  const partitions = oids.flatMap((oid) => (oid === undefined ? [] : (partitionPair(context, pair, oid)?.source ?? [])));
  return partitions.length === oids.length ? partitions : undefined;
}
