import type { Catalog } from '../model/catalog.ts';
import { isSame } from '../model/same.ts';
import { type Column, columnNamed, primaryKey, type Table } from '../model/structure.ts';
import { formatTableName } from '../model/table-name.ts';
import type { Fingerprint } from '../model/table-state.ts';
import type { SchemaDiff, TableDiff } from '../schema/diff.ts';

// A catalog row that is written gets a new xmin, also when the change is undone later in the same transaction. So every
// change to a table shows in its fingerprint.

export type TableChange = TableDiff<Fingerprint>;

/**
 * The table first, with the given columns, and then its partitions, whose columns change only with their root's. If nothing has
 * changed they are the `earlier` ones, so that a large link's successive states share them in memory.
 */
export function fingerprintsOf(
  catalog: Catalog,
  table: Table,
  columns: readonly Column[],
  earlier?: Fingerprint[],
): Fingerprint[] {
  const fingerprints = catalog.withPartitions(table).map((each) => ({
    oid: each.oid,
    name: formatTableName(each),
    relfilenode: each.relfilenode,
    relnatts: each.relnatts,
    xmin: each.xmin,
    settings: each.settings,
    rowTypeXmin: each.rowTypeXmin,
    owner: each.owner,
    inheritsXmin: each === table ? undefined : each.partitionOf?.xmin,
    parents: String(each.parents),
    key: [each.identityColumns, primaryKey(each)?.columns ?? []]
      .map((names) => names.map((name) => columnNamed(each, name)?.attnum).toSorted())
      .join(' '),
    columns:
      each === table ? columns.map(({ attnum, name, type, xmin, settings }) => ({ attnum, name, type, xmin, settings })) : [],
    constraints: each.constraints
      .filter(({ kind }) => kind === 'primary' || kind === 'unique' || kind === 'unique-index')
      .map(({ oid, indexOid = oid, columns: names }) => ({
        oid: indexOid,
        definition: String(names.map((name) => columnNamed(each, name)?.attnum)),
      })),
  }));
  return earlier && isSame(earlier, fingerprints) ? earlier : fingerprints;
}

/** A release that kept less has left some fields out, and nothing is known about those. */
export function moved({ before, after }: TableChange, field: keyof Fingerprint): boolean {
  return before[field] !== undefined && before[field] !== after[field];
}

export function isRewritten({ kept }: SchemaDiff<Fingerprint>): boolean {
  return kept.some((table) => moved(table, 'relfilenode'));
}

export function isUnchanged({ added, dropped, kept }: SchemaDiff<Fingerprint>): boolean {
  const isAltered = (table: TableChange): boolean =>
    (['name', 'xmin', 'relfilenode', 'rowTypeXmin', 'inheritsXmin', 'parents', 'key'] as const).some((field) =>
      moved(table, field),
    ) ||
    [table.columns, table.constraints].some((part) => part.added.length + part.dropped.length > 0) ||
    table.columns.kept.some(({ before, after }) => before.xmin !== after.xmin);
  return added.length + dropped.length === 0 && !kept.some(isAltered);
}

export function cameAndWent({ before }: TableChange, now: Table): boolean {
  return now.relnatts - before.relnatts > now.columns.filter(({ attnum }) => attnum > before.relnatts).length;
}
