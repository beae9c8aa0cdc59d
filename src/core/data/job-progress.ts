import { type Context, isAppliedThrough, isFullyObserved } from '../model/context.ts';
import { digest } from '../model/digest.ts';
import { THE_SERVICE } from '../model/event.ts';
import { levelOn } from '../model/gate.ts';
import type { Job, TableWork } from '../model/job.ts';
import { isWithinPolicy } from '../model/policy.ts';
import {
  DIFFERENCE_KINDS,
  type DifferenceKind,
  NO_ROWS,
  type RowMode,
  type RowProgress,
  type RowTask,
} from '../model/row-task.ts';
import { primaryKey } from '../model/structure.ts';
import { isMapped, isShared, keepsExtraRows, type MappedTable, mappedColumns, type TablePair } from '../model/table-pair.ts';
import type { Suspicion } from '../model/table-state.ts';
import { STREAM_TO_PASS_ATTACH, STREAM_TO_PASS_SUSPICION } from '../model/waits.ts';
import { isTooNarrow } from '../schema/change-type.ts';
import { columnsThatHideRows } from '../schema/extra-columns.ts';
import { computedColumns } from '../schema/generated-columns.ts';
import { missingColumns } from '../schema/new-columns.ts';
import { startingPoint } from './incremental.ts';
import { partitionPair } from './partition-jobs.ts';
import { fillOf } from './row-losses.ts';
import { unnoticedAttaches } from './stale-sender.ts';

const WAIT_LIMIT_MS = 15 * 60_000;
/** A row that is loaded without a new column must be written again, so a load waits this long for the link to add that. */
const NEW_COLUMN_MS = 120_000;

/** Why a table's rows cannot be proved right yet. */
export function rowWorkObstacle(context: Context, pair: TablePair): string | undefined {
  if (context.state.gap) return 'a resync';
  if (!pair.published || pair.published.incomplete || pair.syncState !== 'ready')
    return 'the table to be published, subscribed and copied';
  const unlike = pair.columns.find(({ source, subscriber }) => source.name !== subscriber?.name);
  if (unlike) return `the column ${unlike.source.name} to be the same on the subscriber`;
  if (
    context.snapshot.source?.publication?.omits.some(
      (each) => each !== 'truncate' && !context.state.publication?.omits.includes(each),
    )
  )
    return 'the publication to send every change';
  if (pair.stored.standIns.length > 0 || pair.stored.renamed) return 'the subscriber to catch up with a migration';
  if (unnoticedAttaches(context, pair.stored).length > 0) return STREAM_TO_PASS_ATTACH;
  const isPassed = pair.stored.data.suspicions.every(({ position }) => isAppliedThrough(context, position));
  return isPassed ? undefined : STREAM_TO_PASS_SUSPICION;
}

/** Why repairing a table's rows would not last. */
export function lastingDamage({ state }: Context, pair: TablePair): string | undefined {
  const tooNarrow = mappedColumns(pair).find((column) => isTooNarrow(state, column));
  if (tooNarrow) return `the type of ${tooNarrow.source.name} to be the same on the subscriber`;
  const [hiding] = columnsThatHideRows(pair);
  return hiding && `the column ${hiding.name} to be dropped on the subscriber`;
}

/** The next slice of a job's table or, if there can be none now, the table's work with the reason. */
export function nextTask(
  context: Context,
  { job, tableOid }: { job: Job; tableOid: number },
  work: TableWork,
  answers: number,
): { task: RowTask; work: TableWork } | TableWork {
  const { state, now, spec } = context;
  if (job.routine && spec.verifyEverySeconds !== undefined) return { ...work, error: 'the routine verify was turned off' };
  const isLoading = state.resync?.jobId === job.id && state.resync.stage === 'load' && !work.loaded;
  // A load that gave up would leave the whole table to a repair, which is far slower.
  if (!isFullyObserved(context)) return (isLoading ? waitingPatiently : waiting)(work, 'both databases to be readable', now);
  const pair = context.pairs.find(({ source }) => source.oid === tableOid);
  if (!pair || pair.leaving) return { ...work, error: 'the table is no longer part of the link' };
  if (!isMapped(pair)) return { ...work, error: 'the subscriber has no such table' };
  const read = work.oid === tableOid ? pair : partitionPair(context, pair, work.oid);
  if (!read) return { ...work, error: 'the partition can no longer be compared by itself' };
  if (state.paused && job.kind !== 'verify') return waitingPatiently(work, 'the link to be resumed', now);
  if (isLoading) return nextLoad(context, pair, work);
  const prunes = state.resync?.jobId === job.id && state.resync.stage === 'prune' && work.pruned === undefined;
  if (state.resync && !prunes) return waitingPatiently(work, 'the stream to be rebuilt', now);

  const mode: RowMode = prunes ? 'prune' : job.kind === 'resync' ? 'repair' : job.kind;
  const obstacle = prunes ? undefined : rowWorkObstacle(context, pair);
  const alike = pair.columns
    .filter(({ source, subscriber }) => source.name === subscriber?.name)
    .map(({ source }) => source.name);
  const key = [pair.source.identityColumns, primaryKey(pair.source)?.columns ?? []].find(
    (names) => names.length > 0 && names.every((name) => alike.includes(name)),
  );
  // A verify can still say something about the columns that both sides have. It then clears no suspicion.
  const lacksColumns = pair.syncState === 'ready' && alike.length < pair.columns.length;
  // Before a resync, a person can still ask what it would delete. Only its publication says which rows an adopted link has.
  const isInGap =
    state.gap !== undefined && job.by !== THE_SERVICE && !job.cutover && (pair.published !== undefined || !spec.adopt);
  const isPartial = mode === 'verify' && alike.length > 0 && (lacksColumns || isInGap);
  if (obstacle && !isPartial) return waiting(work, obstacle, now);

  const filled = mode === 'fill' ? columnsToFill(context, job, pair, work) : undefined;
  const { since, fullBecause } = job.incremental ? startingPoint(pair.stored, now, job.cutover !== undefined) : {};
  const task: RowTask = {
    mode,
    source: read.source,
    subscriber: read.subscriber,
    columns: alike,
    fillColumns: pair.columns.flatMap(({ source }) => (filled?.includes(source.attnum) ? [source.name] : [])),
    computed: computedColumns(context, pair).map(({ source }) => source.name),
    key: key ?? [],
    rowFilter: pair.published ? pair.published.rowFilter : (pair.selection?.where ?? null),
    ignores: ignoredDifferences(context, pair, mode),
    mayDelete: !job.keepsExtra,
    carriedBack: context.snapshot.subscriber?.carriedBack.includes(pair.subscriber.oid) ?? false,
    stale: pair.stored.data.suspicions.some(({ leftovers }) => leftovers),
    slotName: isInGap && mode === 'verify' ? undefined : spec.slotName,
    since,
    removals: work.loaded?.removals,
    // The routine verify rests between rounds instead, when it holds no session and keeps no other job waiting.
    maxLoad: job.routine ? 1 : spec.verifyMaxLoad,
  };
  const types = mappedColumns(pair).map(({ source, subscriber }) => [source.type, subscriber.type]);
  const shape = digest([
    mode,
    task.columns,
    task.fillColumns,
    task.key,
    task.rowFilter,
    types,
    read.subscriber.oid,
    ...task.ignores,
    ...task.computed,
    ...(since ? ['incremental'] : []),
    ...(task.slotName === undefined ? ['no stream'] : []),
    // What the routine verify had counted before another job proved the table equal no longer holds.
    ...(job.routine ? [pair.stored.data.verifiedAt] : []),
  ]);
  const fresh = {
    ...work,
    startedAt: Math.max(work.startedAt, now),
    shape,
    progress: undefined,
    columns: filled,
    fullBecause,
    shared: isShared(context, pair) || undefined,
    answers: isPartial ? undefined : answers,
  };
  if (mode === 'fill' && task.fillColumns.every((name) => task.key.includes(name))) {
    return { ...fresh, columns: [], progress: { counts: NO_ROWS, fraction: 1, done: true, equal: false } };
  }
  return { task, work: work.shape === shape ? work : fresh };
}

/** It goes on through a migration, since the repair afterwards brings whatever that has changed. */
function nextLoad({ spec, now }: Context, pair: MappedTable, work: TableWork): { task: RowTask; work: TableWork } | TableWork {
  const columns = mappedColumns(pair).filter(({ subscriber }) => !subscriber.generated);
  const isNewColumnDue = missingColumns(pair).length > 0 && now - (work.waiting?.since ?? now) < NEW_COLUMN_MS;
  if (isNewColumnDue) return waiting(work, 'the subscriber to have every column', now);
  const task: RowTask = {
    mode: 'load',
    source: pair.source,
    subscriber: pair.subscriber,
    columns: columns.map(({ source }) => source.name),
    load: { targets: columns.map(({ subscriber }) => subscriber.name), isSeeded: spec.seeded ?? false },
    key: primaryKey(pair.subscriber)?.columns ?? [],
    rowFilter: pair.published?.rowFilter ?? null,
    ...{ fillColumns: [], computed: [], ignores: [], mayDelete: false, carriedBack: false, stale: false },
    slotName: spec.slotName,
    maxLoad: spec.verifyMaxLoad,
  };
  const shape = digest(['load', pair.subscriber.oid]);
  return { task, work: work.shape === shape ? work : { ...work, shape, progress: undefined } };
}

/** What the publication leaves out by choice is no difference. A fill is about a column's history, which no publication sends. */
function ignoredDifferences(context: Context, pair: TablePair, mode: RowMode): DifferenceKind[] {
  const omits = context.state.publication?.omits ?? [];
  const isIgnored = {
    missing: omits.includes('insert'),
    extra: keepsExtraRows(context, pair),
    changed: omits.includes('update') && mode !== 'fill',
  };
  return DIFFERENCE_KINDS.filter((kind) => isIgnored[kind]);
}

/** A fill that the service started by itself leaves out the columns that its policy does not cover. */
function columnsToFill(context: Context, job: Job, pair: TablePair, work: TableWork): number[] {
  const isCovered = (suspicion: Suspicion): boolean =>
    isWithinPolicy(levelOn(context, pair, fillOf(pair, [suspicion])), context.spec);
  const allowed = pair.stored.data.suspicions.filter((suspicion) => job.by !== THE_SERVICE || isCovered(suspicion));
  return work.columns ?? [...new Set(allowed.flatMap(({ attnum }) => attnum ?? []))];
}

export function afterSlice(work: TableWork, { mode }: RowTask, progress: RowProgress, now: number): TableWork {
  const nextPass = { oid: work.oid, startedAt: work.startedAt, updatedAt: now, loaded: work.loaded };
  if (mode === 'load' && progress.done)
    return { ...nextPass, loaded: { bytes: progress.bytes ?? 0, removals: progress.removals } };
  if (mode === 'prune' && progress.done) return { ...nextPass, pruned: progress.counts.repaired };
  const advanced = progress.fraction > (work.progress?.fraction ?? 0) || progress.counts.rows > (work.progress?.counts.rows ?? 0);
  const next = { ...work, progress, waiting: advanced || !progress.waitingFor ? undefined : work.waiting };
  if (progress.waitingFor && !progress.done) return waiting(next, progress.waitingFor, now);
  const failed = progress.done && !progress.equal && mode !== 'verify';
  return failed
    ? { ...next, error: `some rows still differ: ${progress.obstacle ?? "the subscriber's types may not hold their values"}` }
    : next;
}

export function waiting(work: TableWork, reason: string, now: number): TableWork {
  const waited = waitingPatiently(work, reason, now);
  return now - (waited.waiting?.since ?? now) > WAIT_LIMIT_MS
    ? { ...work, error: `it gave up after 15 minutes of waiting for ${reason}` }
    : waited;
}

function waitingPatiently(work: TableWork, reason: string, now: number): TableWork {
  return work.waiting?.for === reason ? work : { ...work, waiting: { for: reason, since: now } };
}
