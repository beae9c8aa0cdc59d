import type { Catalog } from '../model/catalog.ts';
import { isAppliedThrough, type Observation } from '../model/context.ts';
import { isSame } from '../model/same.ts';
import type { PublishedTable } from '../model/snapshot.ts';
import { type Column, columnNamed, primaryKey, type Table } from '../model/structure.ts';
import { type NewSuspicion, suspectColumn, suspectRows } from '../model/suspicion.ts';
import { formatTableName } from '../model/table-name.ts';
import type { Fingerprint, TableState } from '../model/table-state.ts';
import { supports } from '../model/versions.ts';
import type { SchemaDiff, TableDiff } from '../schema/diff.ts';

// A catalog row that is written gets a new xmin, also when the change is undone later in the same transaction. So every
// change shows here, and those that are not on the short list of harmless and followed ones make the table suspect.

type TableChange = TableDiff<Fingerprint>;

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
function moved({ before, after }: TableChange, field: keyof Fingerprint): boolean {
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

/** Whether a table or a partition, on either side, went through a change that ended as it began. */
function changedAndBack({ dialect }: Observation, table: TableChange, now: Table | undefined): boolean {
  const { added, dropped } = table.constraints;
  // A table's row type is renamed, moved and given away with it, and no GRANT touches it.
  const hadOtherName = moved(table, 'rowTypeXmin') && !moved(table, 'name') && !moved(table, 'owner');
  const hasRemadeKey = dropped.some(({ definition }) => added.some((each) => each.definition === definition));
  // A repeated GRANT also writes the row and changes nothing. So that counts only where a lack of identity loses changes silently.
  const needsIdentity = dialect.traits.needsKey || (now?.identity === 'full' && now.partitionOf !== null);
  const isOnlyWritten =
    moved(table, 'xmin') && !(['settings', 'name', 'relfilenode'] as const).some((field) => moved(table, field));
  return hadOtherName || hasRemadeKey || (needsIdentity && isOnlyWritten);
}

/** The columns that another's values may have reached. Apply goes by name, so that takes a name that was given up. */
function exposedColumns(observation: Observation, stored: TableState, table: TableChange, now: Table): number[] {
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

export function cameAndWent({ before }: TableChange, now: Table): boolean {
  return now.relnatts - before.relnatts > now.columns.filter(({ attnum }) => attnum > before.relnatts).length;
}

/** The partitions that were attached and may have brought rows. One that came with its parent is covered by that. */
function attachedWithRows({ added }: SchemaDiff<Fingerprint>, catalog: Catalog): Table[] {
  const attached = new Set(added.flatMap(({ oid }) => catalog.table(oid) ?? []).filter((each) => each.partitionOf?.attached));
  return [...attached]
    .filter((each) => !catalog.ancestors(each).some((ancestor) => attached.has(ancestor)))
    .filter((each) => !catalog.leaves(each).every((leaf) => leaf.partitionOf?.empty));
}

/** What the source's changes to a table, since it was last seen, may have done to the subscriber's rows. */
export function sourceSuspicions(
  observation: Observation,
  stored: TableState,
  changes: SchemaDiff<Fingerprint>,
  { table, catalog, published }: { table: Table; catalog: Catalog; published: PublishedTable | undefined },
): NewSuspicion[] {
  const { oid } = table;
  const [own] = changes.kept;
  if (!own) return [];
  // A merge sends no TRUNCATE, for the sake of the other sources' rows, and this one's then stay behind.
  const isHeldBack = observation.spec.merge && observation.snapshot.source?.publication?.omits.includes('truncate');
  const isTooOld = observation.snapshot.source?.sendsNoTruncate && !observation.spec.merge;
  const isTruncateSent = published?.sendsTruncate && !isTooOld;
  // Before 14, VACUUM FULL leaves an empty table just as TRUNCATE does. That is taken as a TRUNCATE only where none is ever sent.
  const tellsTruncate = isTooOld || supports(observation.snapshot.source, 'unknownRowCount');
  const found: NewSuspicion[] = [];
  for (const each of changes.kept) {
    const now = catalog.table(each.after.oid);
    if (moved(each, 'inheritsXmin')) found.push(suspectRows(oid, 'reattached-partition'));
    else if (changedAndBack(observation, each, now)) found.push(suspectRows(oid, 'changed-and-back'));
    if (!moved(each, 'relfilenode') || (isTruncateSent && !isHeldBack)) continue;
    // A move to another tablespace keeps the count of rows, which a table that was never analyzed lacks too.
    const wasTruncated = tellsTruncate && now?.truncated && !moved(each, 'settings');
    found.push(suspectRows(oid, isTooOld ? 'unsent-truncate' : 'new-file', wasTruncated ? { leftovers: 'deleted' } : {}));
  }
  if (moved(own, 'key')) found.push(suspectRows(oid, 'key-changed'));
  // ALTER TYPE ... USING changes every row and publishes none. VACUUM FULL also makes a new file, but leaves the columns be.
  const converted = own.columns.kept.filter(({ before, after }) => isRewritten(changes) && before.xmin !== after.xmin);
  for (const { after } of converted) found.push(...suspectColumn(table, after.attnum, 'rewritten-column'));
  for (const attnum of exposedColumns(observation, stored, own, table)) {
    const isNew = stored.columns.find((column) => column.attnum === attnum)?.subscriberAttnum === undefined;
    if (isNew || !converted.some(({ after }) => after.attnum === attnum))
      found.push(...suspectColumn(table, attnum, 'reused-name'));
  }
  // Its rows may all have come after the ATTACH, and so by the stream. No catalog tells.
  for (const partition of attachedWithRows(changes, catalog))
    found.push(suspectRows(oid, 'attached-partition', { partition: partition.oid, name: formatTableName(partition) }));
  if (changes.dropped.length > 0) found.push(suspectRows(oid, 'removed-partition'));
  return found;
}

/** The same for the subscriber's own table, where nothing explains a new file or a column that was altered to no effect. */
export function subscriberSuspicions(
  observation: Observation,
  { partitions }: TableState,
  changes: SchemaDiff<Fingerprint>,
  { oid, catalog }: { oid: number; catalog: Catalog },
): NewSuspicion[] {
  const isAltered = (each: TableChange): boolean => {
    const { renamed, retyped, kept } = each.columns;
    const written = kept.filter(({ before, after }) => before.xmin !== after.xmin && before.settings === after.settings);
    const isExplained = written.length <= 1 && written.length === renamed.length + retyped.length;
    const hasMoved = (['relfilenode', 'key', 'inheritsXmin'] as const).some((field) => moved(each, field));
    return !isExplained || hasMoved || changedAndBack(observation, each, catalog.table(each.after.oid));
  };
  const sourceOids = new Map(Object.entries(partitions).map(([sourceOid, subscriberOid]) => [subscriberOid, Number(sourceOid)]));
  const attached = attachedWithRows(changes, catalog).map((partition) =>
    suspectRows(oid, 'subscriber-attached', { partition: sourceOids.get(partition.oid), name: formatTableName(partition) }),
  );
  const isSuspect = changes.dropped.length > 0 || changes.kept.some(isAltered);
  return isSuspect ? [suspectRows(oid, 'subscriber-altered'), ...attached] : attached;
}
