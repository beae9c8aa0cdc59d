// A change to a table's catalog rows makes it suspect, unless that is on the short list of those that are harmless or followed.

import { cameAndWent, isRewritten, isUnchanged, moved, type TableChange } from '../data/fingerprint.ts';
import type { Catalog } from '../model/catalog.ts';
import { type Context, isAppliedThrough } from '../model/context.ts';
import type { Table } from '../model/structure.ts';
import { type NewSuspicion, suspectColumn, suspectRows } from '../model/suspicion.ts';
import { formatTableName } from '../model/table-name.ts';
import type { TablePair } from '../model/table-pair.ts';
import { type Fingerprint, isReplicated, type TableState } from '../model/table-state.ts';
import { supports } from '../model/versions.ts';
import { BY_OID, diff, type SchemaDiff } from '../schema/diff.ts';

/** What has happened to a table between its state `before` and its present one. */
export function suspicionsOfChanges(context: Context, before: TableState, pair: TablePair): NewSuspicion[] {
  // Whatever the source did before the table's first copy is in that copy.
  const onSource = isReplicated(before) ? [...ofSource(context, before, pair), ...ofPublishing(before, pair)] : [];
  return [...onSource, ...ofSubscriber(context, before, pair), ...ofSubscribing(before, pair), ...ofFunctions(before, pair)];
}

function changesBetween(before: Fingerprint[] | undefined, now: Fingerprint[] | undefined): SchemaDiff<Fingerprint> | undefined {
  const changes = before && now && before !== now ? diff<Fingerprint>(before, now, BY_OID) : undefined;
  return changes && !isUnchanged(changes) ? changes : undefined;
}

/** `membership` is empty while a change that we made ourselves has yet to be seen. */
function ofPublishing({ published: before, fingerprint }: TableState, { source: { oid }, published }: TablePair): NewSuspicion[] {
  if (!before || !published) return [];
  if (before.membership !== '') {
    const isAltered =
      before.membership !== published.membership || (fingerprint.publishedXmin ?? published.xmin) !== published.xmin;
    return isAltered ? [suspectRows(oid, 'republished')] : [];
  }
  // Rows that a new filter of the user's own leaves out are to go.
  const hasNewFilter = before.where !== (published.rowFilter ?? undefined);
  return hasNewFilter ? [suspectRows(oid, 'republished', { precaution: undefined, leftovers: 'deleted' })] : [];
}

function ofSubscribing(before: TableState, { source, stored }: TablePair): NewSuspicion[] {
  const [was, is] = [before.fingerprint.subscribedXmin, stored.fingerprint.subscribedXmin];
  return was && is && was !== is && before.subscriberOid === stored.subscriberOid
    ? [suspectRows(source.oid, 'resubscribed')]
    : [];
}

/** A function is never replaced on both sides at the same place in the stream, so rows in between are computed two ways. */
function ofFunctions(before: TableState, { source, stored }: TablePair): NewSuspicion[] {
  const isReplaced = Object.entries(stored.computedBy ?? {}).some(([name, now]) => (before.computedBy?.[name] ?? now) !== now);
  return isReplaced ? [suspectRows(source.oid, 'replaced-function')] : [];
}

/** Whether a table or a partition, on either side, went through a change that ended as it began. */
function changedAndBack({ dialect }: Context, table: TableChange, now: Table | undefined): boolean {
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
function exposedColumns(context: Context, stored: TableState, table: TableChange, now: Table): number[] {
  const { added, dropped, renamed, retyped, kept } = table.columns;
  const written = kept.filter(({ before, after }) => before.xmin !== after.xmin);
  const isUndone = ({ before, after }: (typeof kept)[number]): boolean =>
    before.name === after.name && before.type === after.type && (before.settings ?? after.settings) === after.settings;
  const freed = dropped.length + renamed.length + Number(cameAndWent(table, now));
  const isQueued = !isAppliedThrough(context, stored.nameFreed);
  const isMuddled =
    written.some(isUndone) ||
    (renamed.length + retyped.length > 0 && written.length > 1) ||
    (added.length > 0 && (freed > 0 || isQueued)) ||
    (renamed.length > 0 && (freed > 1 || isQueued));
  if (!isMuddled) return [];
  const queued = stored.columns.filter((column) => !isAppliedThrough(context, column.added?.position));
  return [...new Set([...added, ...written.map(({ after }) => after), ...queued].map(({ attnum }) => attnum))];
}

/** The partitions that were attached and may have brought rows. One that came with its parent is covered by that. */
function attachedWithRows({ added }: SchemaDiff<Fingerprint>, catalog: Catalog): Table[] {
  const attached = new Set(added.flatMap(({ oid }) => catalog.table(oid) ?? []).filter((each) => each.partitionOf?.attached));
  return [...attached]
    .filter((each) => !catalog.ancestors(each).some((ancestor) => attached.has(ancestor)))
    .filter((each) => !catalog.leaves(each).every((leaf) => leaf.partitionOf?.empty));
}

/** What the source's changes to a table, since it was last seen, may have done to the subscriber's rows. */
function ofSource(context: Context, before: TableState, { source: table, stored, published }: TablePair): NewSuspicion[] {
  const { oid } = table;
  const catalog = context.catalogs.source;
  const changes = changesBetween(before.fingerprint.source, stored.fingerprint.source);
  const own = changes?.kept[0];
  if (!changes || !own) return [];
  // A merge sends no TRUNCATE, for the sake of the other sources' rows, and this one's then stay behind.
  const isHeldBack = context.spec.merge && context.snapshot.source?.publication?.omits.includes('truncate');
  const isTooOld = context.snapshot.source?.sendsNoTruncate && !context.spec.merge;
  const isTruncateSent = published?.sendsTruncate && !isTooOld;
  // Before 14, VACUUM FULL leaves an empty table just as TRUNCATE does. That is taken as a TRUNCATE only where none is ever sent.
  const tellsTruncate = isTooOld || supports(context.snapshot.source, 'unknownRowCount');
  const found: NewSuspicion[] = [];
  for (const each of changes.kept) {
    const now = catalog.table(each.after.oid);
    if (moved(each, 'inheritsXmin')) found.push(suspectRows(oid, 'reattached-partition'));
    else if (changedAndBack(context, each, now)) found.push(suspectRows(oid, 'changed-and-back'));
    if (!moved(each, 'relfilenode') || (isTruncateSent && !isHeldBack)) continue;
    // A move to another tablespace keeps the count of rows, which a table that was never analyzed lacks too.
    const wasTruncated = tellsTruncate && now?.truncated && !moved(each, 'settings');
    found.push(suspectRows(oid, isTooOld ? 'unsent-truncate' : 'new-file', wasTruncated ? { leftovers: 'deleted' } : {}));
  }
  if (moved(own, 'key')) found.push(suspectRows(oid, 'key-changed'));
  // ALTER TYPE ... USING changes every row and publishes none. VACUUM FULL also makes a new file, but leaves the columns be.
  const converted = own.columns.kept.filter(({ before, after }) => isRewritten(changes) && before.xmin !== after.xmin);
  for (const { after } of converted) found.push(...suspectColumn(table, after.attnum, 'rewritten-column'));
  for (const attnum of exposedColumns(context, before, own, table)) {
    const isNew = before.columns.find((column) => column.attnum === attnum)?.subscriberAttnum === undefined;
    if (isNew || !converted.some(({ after }) => after.attnum === attnum))
      found.push(...suspectColumn(table, attnum, 'reused-name'));
  }
  // Its rows may all have come after the ATTACH, and so by the stream. No catalog tells.
  for (const partition of attachedWithRows(changes, catalog))
    found.push(suspectRows(oid, 'attached-partition', { partition: partition.oid, name: formatTableName(partition) }));
  if (changes.dropped.length > 0) found.push(suspectRows(oid, 'removed-partition'));
  return found.filter(({ attnum }) => !own.columns.dropped.some((column) => column.attnum === attnum));
}

/** The same for the subscriber's own table, where nothing explains a new file or a column that was altered to no effect. */
function ofSubscriber(context: Context, before: TableState, { source: { oid }, stored }: TablePair): NewSuspicion[] {
  if (before.subscriberOid === undefined) return [];
  if (before.subscriberOid !== stored.subscriberOid) return isReplicated(before) ? [suspectRows(oid, 'subscriber-replaced')] : [];
  const { partitions } = stored;
  const catalog = context.catalogs.subscriber;
  const changes = changesBetween(before.fingerprint.subscriber, stored.fingerprint.subscriber);
  if (!changes) return [];
  const isAltered = (each: TableChange): boolean => {
    const { renamed, retyped, kept } = each.columns;
    const written = kept.filter(({ before, after }) => before.xmin !== after.xmin && before.settings === after.settings);
    const isExplained = written.length <= 1 && written.length === renamed.length + retyped.length;
    const hasMoved = (['relfilenode', 'key', 'inheritsXmin'] as const).some((field) => moved(each, field));
    return !isExplained || hasMoved || changedAndBack(context, each, catalog.table(each.after.oid));
  };
  const sourceOids = new Map(Object.entries(partitions).map(([sourceOid, subscriberOid]) => [subscriberOid, Number(sourceOid)]));
  const attached = attachedWithRows(changes, catalog).map((partition) =>
    suspectRows(oid, 'subscriber-attached', { partition: sourceOids.get(partition.oid), name: formatTableName(partition) }),
  );
  const isSuspect = changes.dropped.length > 0 || changes.kept.some(isAltered);
  return isSuspect ? [suspectRows(oid, 'subscriber-altered'), ...attached] : attached;
}
