import { cameAndWent, fingerprintsOf, isRewritten, isUnchanged } from '../data/fingerprint.ts';
import type { Catalog } from '../model/catalog.ts';
import { isAppliedThrough, mayHaveLostChanges, type Observation, sourcePosition } from '../model/context.ts';
import { type Effect, onTable } from '../model/effect.ts';
import { excludedColumns } from '../model/exclusions.ts';
import type { PublishedTable } from '../model/snapshot.ts';
import type { TableSelection } from '../model/spec.ts';
import { type Column, columnAt, columnNamed, type Table } from '../model/structure.ts';
import { formatTableName } from '../model/table-name.ts';
import { selectionDigest, type TablePair } from '../model/table-pair.ts';
import { type Fingerprint, isReplicated, type TableState } from '../model/table-state.ts';
import { BY_OID, diff, type SchemaDiff, type TableDiff } from '../schema/diff.ts';
import { followColumnChanges } from './follow-spec.ts';

export interface SourceTable {
  table: Table;
  catalog: Catalog;
  published: PublishedTable | undefined;
  selection: TableSelection | undefined;
}

/** Compares a source table with how it was last seen. The differences are the only record of what a migration did. */
export function trackSourceTable(draft: Observation, seen: SourceTable): void {
  const { table, catalog, published, selection } = seen;
  const name = formatTableName(table);
  const names = published?.columns ?? selection?.columns;
  const excluded = excludedColumns(draft, table);
  // Out of the publication, as after DROP COLUMN ... CASCADE, a listed column that is renamed is known only by its attnum.
  const wasListed = ({ attnum }: Column): boolean =>
    !published && draft.state.tables[table.oid]?.columns.some((each) => each.attnum === attnum) === true;
  const columns = table.columns.filter(
    (column) => !excluded.includes(column) && (names ? names.includes(column.name) || wasListed(column) : !column.generated),
  );
  const fingerprints = fingerprintsOf(catalog, table, columns, draft.state.tables[table.oid]?.fingerprint.source);
  const stored: TableState = draft.state.tables[table.oid] ?? {
    name,
    listedAs: name,
    phase: 'pending',
    data: { suspicions: [] },
    fingerprint: { source: fingerprints },
    ...unmapped(columns),
  };
  draft.state.tables[table.oid] = stored;
  stored.sourceRelnatts ??= table.relnatts;

  const changes = diff<Fingerprint>(stored.fingerprint.source, fingerprints, BY_OID);
  const [own] = changes.kept;
  if (isAppliedThrough(draft, stored.nameFreed)) stored.nameFreed = undefined;
  if (isAppliedThrough(draft, stored.changed)) stored.changed = undefined;
  if (own && !isUnchanged(changes)) {
    const position = sourcePosition(draft);
    trackColumns(draft, stored, changes, own, seen);
    stored.changed = position;
    // An old partition may have been dropped only because the subscriber keeps its rows. A mirror of everything keeps none.
    const leavesRows = changes.dropped.some(({ oid }) => !(oid in stored.partitions));
    if (leavesRows && isReplicated(stored) && draft.spec.mirror !== 'all') stored.ownRows ??= 'possible';
    if (published && isRewritten(changes) && ['pending', 'creating', 'copying'].includes(stored.phase))
      stored.rewrittenUnderCopy = true;
    if (stored.name !== name) stored.renamed = position;
    if (own.before.key !== own.after.key) stored.keyChanged = position;
    if ((own.before.parents ?? own.after.parents) !== own.after.parents) stored.inheritsAnew = true;
  }
  trackPublishing(stored, seen);
  stored.name = name;
  stored.fingerprint = { ...stored.fingerprint, source: fingerprints, publishedXmin: published?.xmin };
}

/** The mapping of a table of which the subscriber has nothing. */
export function unmapped(
  columns: readonly { attnum: number }[],
): Pick<TableState, 'columns' | 'droppedColumns' | 'standIns' | 'sharedConstraints' | 'partitions' | 'removedPartitions'> {
  const nothing = { droppedColumns: [], standIns: [], sharedConstraints: [], partitions: {}, removedPartitions: [] };
  return { ...nothing, columns: columns.map(({ attnum }) => ({ attnum })) };
}

function trackColumns(
  draft: Observation,
  stored: TableState,
  changes: SchemaDiff<Fingerprint>,
  own: TableDiff<Fingerprint>,
  { table, catalog, published }: SourceTable,
): void {
  const position = sourcePosition(draft);
  const earlier = new Map(stored.columns.map((column) => [column.attnum, column]));
  const { dropped, renamed, retyped, kept } = own.columns;

  stored.columns = own.after.columns.map(({ attnum, name }) => {
    const column = earlier.get(attnum);
    if (!column) {
      const missing = attnum > own.before.relnatts ? missingValueOf(catalog, changes, name) : undefined;
      return { attnum, added: missing ? { position, missing } : { position } };
    }
    const isIn = (list: typeof kept): boolean => list.some(({ after }) => after.attnum === attnum);
    const isConverted =
      isIn(retyped) || (isRewritten(changes) && isIn(kept.filter(({ before, after }) => before.xmin !== after.xmin)));
    if (isIn(renamed) || isIn(retyped)) column.changed = position;
    if (isIn(retyped)) column.typeByChoice = undefined;
    // Under its old name, the subscriber may have got a column since it was last observed, and with it the values.
    if (column.added && column.subscriberAttnum === undefined && (isConverted || isIn(renamed))) column.added = { position };
    return column;
  });

  const gone = dropped.flatMap(({ attnum }) => {
    const subscriberAttnum = earlier.get(attnum)?.subscriberAttnum;
    return subscriberAttnum === undefined
      ? []
      : [{ subscriberAttnum, attnum, position, isOnlyCopy: mayHaveLostChanges(draft) || undefined }];
  });
  stored.droppedColumns = [...stored.droppedColumns, ...gone];
  stored.data.suspicions = stored.data.suspicions.filter(({ attnum }) => !dropped.some((column) => column.attnum === attnum));
  if (dropped.length + renamed.length > 0 || cameAndWent(own, table)) stored.nameFreed = position;

  const renames = new Map<string, string | undefined>(renamed.map(({ before, after }) => [before.name, after.name]));
  for (const { attnum, name } of dropped) if (!columnAt(table, attnum) && !columnNamed(table, name)) renames.set(name, undefined);
  if (renames.size > 0) followColumnChanges(draft, stored, renames, published?.rowFilter ?? null);
}

/** A column added with a constant default leaves that in attmissingval. Any other default rewrites the table. */
function missingValueOf(catalog: Catalog, changes: SchemaDiff<Fingerprint>, name: string): { value: string | null } | undefined {
  const witnesses = changes.kept.flatMap(({ after }) => catalog.table(after.oid) ?? []).filter((each) => !each.partitioning);
  const values = new Set(witnesses.map((leaf) => columnNamed(leaf, name)?.missingValue ?? null));
  const [value] = values;
  return value === undefined || values.size > 1 || (value === null && isRewritten(changes)) ? undefined : { value };
}

/** `membership` is empty while a change that we made ourselves has yet to be seen. */
function trackPublishing(stored: TableState, { published, selection }: SourceTable): void {
  if (!published) return;
  const before = stored.published;
  const where = published.rowFilter ?? undefined;
  const isAlteredByOthers = before !== undefined && before.membership !== '' && before.membership !== published.membership;
  const isPlain = !published.hasColumnList && !where;
  // After someone else's change it is no longer known to answer the spec, unless both ask for the whole table.
  const answered = isAlteredByOthers ? (isPlain ? '' : 'unknown') : (before?.selection ?? selectionDigest(selection));
  stored.published = {
    membership: published.membership,
    selection: answered,
    columns: published.hasColumnList ? published.columns : undefined,
    where,
  };
}

/** The next observation takes the table's new place in the publication for our own doing. */
export function publishedAsAsked(pair: TablePair): Effect[] {
  const { published } = pair.stored;
  return published
    ? [onTable(pair, { published: { ...published, membership: '', selection: selectionDigest(pair.selection) } })]
    : [];
}
