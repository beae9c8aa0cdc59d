import { type Observation, slotOf } from '../model/context.ts';
import { reached } from '../model/lsn.ts';
import type { Subscription } from '../model/snapshot.ts';
import type { CopyFailures, SeenWorker, StreamState } from '../model/state.ts';
import { COPY_PROVED_MS, isCaughtUp, isCopyStuck, REPEATED } from '../model/stream.ts';

// A worker that is going to fail looks like any other until it does. Without a record of the tries before it, the status
// would depend on the moment at which a check looks, and the stored one is mostly taken just after a resume.

/** The same copy does not take the same time twice, so a new try has to outlast the failed ones by a margin. */
const MARGIN = 1.5;
/** One failure may have been a restart of the source, which is no reason to doubt a long copy for as long again. */
const LONGEST_DOUBT_AFTER_ONE_MS = 30_000;

/**
 * Counts the tries of apply and of first copies that have failed at one place. `before` is the stream's state as the last
 * observation left it. `wasAltered` says that the subscriber's catalogs have changed, which may have removed the cause.
 */
export function trackFailedTries(draft: Observation, subscription: Subscription, before: StreamState, wasAltered: boolean): void {
  const { stream } = draft.state;
  stream.applyFailures = wasAltered ? undefined : applyFailuresOf(draft, subscription, before);
  stream.failedOn = failedTransactionOf(draft, subscription, before);
  const copyFailures = copyFailuresOf(draft, subscription, before);
  stream.copyFailures = copyFailures && wasAltered ? { ...copyFailures, lastedMs: 0 } : copyFailures;
}

/** With `disable_on_error` a failure disables the subscription. Without it, all that shows is that the worker has gone. */
function hasFailed(
  { state }: Observation,
  subscription: Subscription,
  before: StreamState,
  worker: { seen: SeenWorker | undefined; pid: number | null },
): boolean {
  if (subscription.disablesOnError) return state.stream.stop?.by === 'error' && before.stop?.by !== 'error';
  const wasLeftAlone = subscription.enabled && !before.stop && !before.ownChange;
  return wasLeftAlone && worker.seen !== undefined && worker.seen.pid !== worker.pid;
}

function applyFailuresOf(draft: Observation, subscription: Subscription, before: StreamState): StreamState['applyFailures'] {
  const lsn = slotOf(draft)?.confirmedLsn;
  if (!lsn) return before.applyFailures;
  if (isCaughtUp(draft)) return undefined;
  const earlier = before.applyFailures?.lsn === lsn ? before.applyFailures : undefined;
  const worker = { seen: before.worker, pid: subscription.workerPid };
  return hasFailed(draft, subscription, before, worker) ? { count: (earlier?.count ?? 0) + 1, lsn } : earlier;
}

/**
 * Only applying the transaction, or passing over it, ends a stall. A remedy may not be enough, and a slot that moves proves
 * nothing: while the source decodes a large transaction, the slot creeps up to its commit.
 */
function failedTransactionOf(draft: Observation, subscription: Subscription, before: StreamState): StreamState['failedOn'] {
  const { originLsn, workedThrough, workerPid, disablesOnError } = subscription;
  const [{ source }, confirmedLsn] = [draft.snapshot, slotOf(draft)?.confirmedLsn];
  const { failedOn, progress } = before;
  if (!source || !confirmedLsn) return failedOn;
  if (isCaughtUp(draft)) return undefined;
  const hasAppliedSince = (earlier: string | null | undefined): boolean => Boolean(earlier && originLsn && earlier !== originLsn);
  const isReached = failedOn && [confirmedLsn, workedThrough].some((lsn) => lsn && reached(lsn, failedOn.endsBy));
  if (failedOn && !isReached && !hasAppliedSince(failedOn.originLsn)) return failedOn;
  if (!hasFailed(draft, subscription, before, { seen: before.worker, pid: workerPid })) return undefined;
  // A worker that was replaced between two checks, while rows kept arriving, may only have been restarted.
  const mayHaveRecovered = !disablesOnError && workerPid !== null && hasAppliedSince(progress?.originLsn);
  return mayHaveRecovered ? undefined : { endsBy: source.flushLsn, originLsn };
}

function copyFailuresOf(draft: Observation, subscription: Subscription, before: StreamState): CopyFailures | undefined {
  const { state, now } = draft;
  const { copyWorker } = state.stream;
  const uncopied = subscription.tables.filter((table) => table.state !== 'ready');
  if (uncopied.length === 0) return undefined;
  const tables = uncopied.filter((table) => table.state === 'copying').map(({ oid }) => oid);
  const hasFinishedOne = uncopied.length < (before.lastSeen?.uncopiedTables ?? 0);
  const earlier = stillUncopied(before.copyFailures, uncopied, hasFinishedOne);

  // A worker also goes when its table is done.
  const worker = { seen: hasFinishedOne ? undefined : before.copyWorker, pid: subscription.copyWorkerPid };
  if (hasFailed(draft, subscription, before, worker)) {
    const lastedMs = Math.max(earlier?.lastedMs ?? 0, now - (before.copyWorker?.since ?? now));
    return { count: (earlier?.count ?? 0) + 1, tables, lastedMs };
  }
  // A worker that fails at once is hardly ever seen, but it leaves its table marked as being copied.
  const isAbandoned = subscription.enabled && subscription.copyWorkerPid === null && tables.length > 0 && isCopyStuck(draft);
  if (isAbandoned) return { count: Math.max(earlier?.count ?? 0, REPEATED), tables, lastedMs: earlier?.lastedMs ?? 0 };
  if (!earlier) return undefined;

  const isRepeated = earlier.count >= REPEATED;
  const doubtMs = COPY_PROVED_MS + MARGIN * earlier.lastedMs;
  const hasOutlasted = now - (copyWorker?.since ?? now) >= (isRepeated ? doubtMs : Math.min(doubtMs, LONGEST_DOUBT_AFTER_ONE_MS));
  return hasOutlasted || (hasFinishedOne && !isRepeated) ? { ...earlier, isOvercome: true } : earlier;
}

/** The failures count until the tables that were being copied are done. If no copy had begun, any table will do. */
function stillUncopied(
  failures: CopyFailures | undefined,
  uncopied: Subscription['tables'],
  hasFinishedOne: boolean,
): CopyFailures | undefined {
  if (!failures) return undefined;
  const isDone = failures.tables.length === 0 ? hasFinishedOne : !uncopied.some(({ oid }) => failures.tables.includes(oid));
  return isDone ? undefined : failures;
}
