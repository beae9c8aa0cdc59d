import type { Observation } from '../core/model/context.ts';
import { digest } from '../core/model/digest.ts';
import type { PublishedTable } from '../core/model/snapshot.ts';
import { sameNames, type Table } from '../core/model/structure.ts';

/** A partitioned table as one published table, where only its partitions can be. `members` are the published ones, by OID. */
export function joinPartitions(
  { state }: Observation,
  root: Table,
  leaves: Table[],
  members: Map<number, PublishedTable>,
): PublishedTable | undefined {
  const parts = leaves.flatMap(({ oid }) => members.get(oid) ?? []);
  const [first] = parts;
  const stored = state.tables[root.oid];
  // pglogical accepts a partitioned table itself into a set, and then sends none of its rows.
  const isVacuous = leaves.length === 0 && !state.leaving.includes(stored?.listedAs ?? '');
  if (!first && !isVacuous && !members.has(root.oid)) return undefined;
  const whole = {
    columns: root.columns.map(({ name }) => name),
    hasColumnList: false,
    rowFilter: null,
    filterColumns: [],
    xmin: '',
    sendsTruncate: false,
  };
  const isUneven = parts.some(({ columns, rowFilter }) => rowFilter !== first?.rowFilter || !sameNames(columns, first.columns));
  const unevenness = isUneven ? 'its partitions were sent with different columns or filters' : undefined;
  return {
    ...(first ?? whole),
    oid: root.oid,
    parts: parts.map(({ oid }) => oid),
    membership: digest(parts.map(({ oid, membership }) => [oid, membership])),
    incomplete: parts.length < leaves.length ? 'a partition was not published' : unevenness,
  };
}
