import type { Catalog } from '../model/catalog.ts';
import { isAppliedThrough, type Observation } from '../model/context.ts';
import type { PublishedTable } from '../model/snapshot.ts';
import { type Column, columnNamed, primaryKey, type Table } from '../model/structure.ts';
import { type Grounds, NAMES_REUSED, routineCheck, suspectColumn, suspectRows, unexplained } from '../model/suspicion.ts';
import { formatTableName } from '../model/table-name.ts';
import type { Outline, TableState } from '../model/table-state.ts';
import { supports } from '../model/versions.ts';
import type { SchemaDiff, TableDiff } from '../schema/diff.ts';

// A catalog row that is written gets a new xmin, also when the change is undone later in the same transaction. So every
// change shows here, and those that are not on the short list of harmless and followed ones make the table suspect.

const NEW_FILE = 'it was truncated or rewritten';
export const REATTACHED = 'a partition was detached and attached again';
const REWRITTEN = 'a migration rewrote the table, and a rewrite is not replicated';

type Difference = TableDiff<Outline>;

/** The table first, with the given columns, and then its partitions, whose columns change only with their root's. */
export function outlinesOf(catalog: Catalog, table: Table, columns: readonly Column[]): Outline[] {
  return catalog.withPartitions(table).map((each) => ({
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
}

/** A release that kept less has left some fields out, and nothing is known about those. */
function moved({ before, after }: Difference, field: keyof Outline): boolean {
  return before[field] !== undefined && before[field] !== after[field];
}

export function isRewritten({ kept }: SchemaDiff<Outline>): boolean {
  return kept.some((table) => moved(table, 'relfilenode'));
}

export function isUnchanged({ added, dropped, kept }: SchemaDiff<Outline>): boolean {
  const isAltered = (table: Difference): boolean =>
    (['name', 'xmin', 'relfilenode', 'rowTypeXmin', 'inheritsXmin', 'parents', 'key'] as const).some((field) =>
      moved(table, field),
    ) ||
    [table.columns, table.constraints].some((part) => part.added.length + part.dropped.length > 0) ||
    table.columns.kept.some(({ before, after }) => before.xmin !== after.xmin);
  return added.length + dropped.length === 0 && !kept.some(isAltered);
}

/** Changes to one side's table, or to one of its partitions, that end as they began or that leave only a new file. */
function undone({ dialect }: Observation, table: Difference, now: Table | undefined): string | undefined {
  const { constraints } = table;
  // A table's row type is renamed, moved and given away with it, and no GRANT touches it.
  if (moved(table, 'rowTypeXmin') && !moved(table, 'name') && !moved(table, 'owner')) return 'it had another name for a while';
  if (moved(table, 'inheritsXmin')) return REATTACHED;
  if (constraints.dropped.some(({ definition }) => constraints.added.some((each) => each.definition === definition)))
    return 'a key was dropped and made again';
  // A GRANT that is repeated also writes the row and changes nothing. Elsewhere, a lack of identity cannot lose a change.
  const needsIdentity = dialect.traits.needsKey || (now?.identity === 'full' && now.partitionOf !== null);
  const isIdle = !(['settings', 'name', 'relfilenode'] as const).some((field) => moved(table, field));
  return needsIdentity && moved(table, 'xmin') && isIdle ? 'its replica identity may have changed for a while' : undefined;
}

/** The columns that another's values may have reached. Apply goes by name, so that takes a name that was given up. */
function exposedColumns(observation: Observation, stored: TableState, table: Difference, now: Table): number[] {
  const { added, dropped, renamed, retyped, kept } = table.columns;
  const written = kept.filter(({ before, after }) => before.xmin !== after.xmin);
  const isUndone = ({ before, after }: (typeof kept)[number]): boolean =>
    before.name === after.name && before.type === after.type && (before.settings ?? after.settings) === after.settings;
  const freed = dropped.length + renamed.length + Number(cameAndWent(table, now));
  const isQueued = !isAppliedThrough(observation, stored.nameFreed);
  const isMuddled =
    written.some(isUndone) ||
    (renamed.length + retyped.length > 0 && written.length > 1) ||
    (added.length > 0 && (freed > 0 || isQueued)) ||
    (renamed.length > 0 && (freed > 1 || isQueued));
  if (!isMuddled) return [];
  const queued = stored.columns.filter((column) => !isAppliedThrough(observation, column.added?.position));
  return [...new Set([...added, ...written.map(({ after }) => after), ...queued].map(({ attnum }) => attnum))];
}

export function cameAndWent({ before }: Difference, now: Table): boolean {
  return now.relnatts - before.relnatts > now.columns.filter(({ attnum }) => attnum > before.relnatts).length;
}

/** The partitions that were attached and may have brought rows. One that came with its parent is covered by that. */
function attachedWithRows({ added }: SchemaDiff<Outline>, catalog: Catalog): Table[] {
  const attached = new Set(added.flatMap(({ oid }) => catalog.table(oid) ?? []).filter((each) => each.partitionOf?.attached));
  return [...attached]
    .filter((each) => !catalog.ancestors(each).some((ancestor) => attached.has(ancestor)))
    .filter((each) => !catalog.leaves(each).every((leaf) => leaf.partitionOf?.empty));
}

/** What the source's changes to a table, since it was last seen, may have done to the subscriber's rows. */
export function sourceGrounds(
  observation: Observation,
  stored: TableState,
  changes: SchemaDiff<Outline>,
  { table, catalog, published }: { table: Table; catalog: Catalog; published: PublishedTable | undefined },
): Grounds[] {
  const { oid } = table;
  const [own] = changes.kept;
  if (!own) return [];
  // A merge sends no TRUNCATE, for the sake of the other sources' rows, and this one's then stay behind.
  const isHeldBack = observation.spec.merge && observation.snapshot.source?.publication?.omits.includes('truncate');
  // On 13 VACUUM FULL leaves an empty table just as TRUNCATE does, and a guess is no ground for deleting rows.
  const tellsTruncate = supports(observation.snapshot.source, 'unknownRowCount');
  const grounds = changes.kept.flatMap((each) => {
    const now = catalog.table(each.after.oid);
    const reason = undone(observation, each, now);
    const isReplaced = moved(each, 'relfilenode') && (!published?.sendsTruncate || isHeldBack);
    // A move to another tablespace keeps the count of rows, which a table that was never analyzed lacks too.
    const wasTruncated = tellsTruncate && now?.truncated && !moved(each, 'settings');
    return [
      ...(reason ? [unexplained(oid, reason)] : []),
      ...(isReplaced ? [wasTruncated ? unexplained(oid, NEW_FILE, 'deleted') : routineCheck(oid, NEW_FILE)] : []),
    ];
  });
  if (moved(own, 'key')) grounds.push(unexplained(oid, 'the key changed', 'deleted'));

  // ALTER TYPE ... USING changes every row and publishes none. VACUUM FULL also makes a new file, but leaves the columns be.
  const converted = own.columns.kept.filter(({ before, after }) => isRewritten(changes) && before.xmin !== after.xmin);
  for (const { after } of converted) grounds.push(...suspectColumn(table, after.attnum, REWRITTEN));
  for (const attnum of exposedColumns(observation, stored, own, table)) {
    const isNew = stored.columns.find((column) => column.attnum === attnum)?.subscriberAttnum === undefined;
    if (!isNew && converted.some(({ after }) => after.attnum === attnum)) continue;
    grounds.push(...suspectColumn(table, attnum, NAMES_REUSED, { level: 'additive', precaution: 'unexplained' }));
  }

  for (const partition of attachedWithRows(changes, catalog)) {
    const reason = `the partition ${formatTableName(partition)} was attached, and any rows that it brought are not replicated`;
    // Its rows may all have come after the ATTACH, and so by the stream. No catalog tells.
    grounds.push(suspectRows(oid, reason, { partition: partition.oid, precaution: 'copy' }));
  }
  if (changes.dropped.length > 0) grounds.push(unexplained(oid, 'a partition was detached or dropped'));
  return grounds;
}

/** The same for the subscriber's own table, where nothing explains a new file or a column that was altered to no effect. */
export function subscriberGrounds(
  observation: Observation,
  { partitions }: TableState,
  changes: SchemaDiff<Outline>,
  { oid, catalog }: { oid: number; catalog: Catalog },
): Grounds[] {
  const reasons = changes.kept.flatMap((each) => {
    const { renamed, retyped, kept } = each.columns;
    const written = kept.filter(({ before, after }) => before.xmin !== after.xmin && before.settings === after.settings);
    const isExplained = written.length <= 1 && written.length === renamed.length + retyped.length;
    const now = catalog.table(each.after.oid);
    return [
      moved(each, 'relfilenode') && NEW_FILE,
      (!isExplained || moved(each, 'key')) && 'its columns or its key were altered',
      undone(observation, each, now),
    ];
  });
  if (changes.dropped.length > 0) reasons.push('a partition was detached or dropped');
  const sourceOids = new Map(Object.entries(partitions).map(([sourceOid, subscriberOid]) => [subscriberOid, Number(sourceOid)]));
  const attached = attachedWithRows(changes, catalog).map((partition) => ({
    ...routineCheck(oid, `on the subscriber, the partition ${formatTableName(partition)} was attached`),
    partition: sourceOids.get(partition.oid),
  }));
  return [...reasons.flatMap((reason) => (reason ? [routineCheck(oid, `on the subscriber, ${reason}`)] : [])), ...attached];
}
