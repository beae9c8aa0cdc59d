import type { Catalog } from '../../core/model/catalog.ts';
import type { Observation } from '../../core/model/context.ts';
import type { PublishedTable, SourceState } from '../../core/model/snapshot.ts';
import { sameNames, type Table } from '../../core/model/structure.ts';
import { joinPartitions } from '../published-partitions.ts';

/** The set's tables as the link sees them: a partitioned table is one, although only its partitions can be in a set. */
export function asLinkTables(observation: Observation, source: SourceState, catalog: Catalog): PublishedTable[] {
  if (!source.publication) return [];
  const members = new Map(source.published.map((table) => [table.oid, table]));
  return catalog.structure.tables
    .filter((table) => catalog.ancestors(table).length === 0)
    .flatMap((table) => {
      const published = table.partitioning
        ? joinPartitions(observation, table, catalog.leaves(table), members)
        : members.get(table.oid);
      return published ? withIntendedColumns(observation, table, published) : [];
    });
}

/** A column list is kept by name, so a rename silently takes a column out of it, and may put another in. */
function withIntendedColumns({ state }: Observation, table: Table, published: PublishedTable): PublishedTable {
  const stored = state.tables[table.oid];
  if (!published.hasColumnList || stored?.published?.membership !== published.membership) return published;
  const columns = table.columns
    .filter(({ attnum }) => stored.columns.some((column) => column.attnum === attnum))
    .map(({ name }) => name);
  return sameNames(columns, published.columns)
    ? published
    : { ...published, columns, incomplete: 'its column list goes by name, and a column had changed its name' };
}
