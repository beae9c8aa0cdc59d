import { trackStaleSender } from '../data/stale-sender.ts';
import { isAppliedThrough, type Observation, slotOf } from '../model/context.ts';
import { reached } from '../model/lsn.ts';
import type { SubscriberState, Subscription } from '../model/snapshot.ts';
import type { StreamState } from '../model/state.ts';
import { COPY_PROVED_MS, isCaughtUp, seenWorker } from '../model/stream.ts';
import { isRecovering } from '../model/table-state.ts';
import { trackFailedTries } from './failed-tries.ts';
import { trackProgress } from './progress.ts';
import { trackSender } from './slot-holder.ts';

/** On 18 the error counter rises a moment after the subscription shows as disabled. */
const SECOND_CHECK_MS = 1000;
/** A worker that fails and is started again shows for a moment each time. One that has lasted this long is applying. */
const WORKER_PROVED_MS = 400;
const WORKER_STEADY_MS = 60_000;

/** Works out whether rows flow and, if the subscription is disabled, who did that. */
export function trackStream(draft: Observation, subscriber: SubscriberState, subscription: Subscription): void {
  const { state, now } = draft;
  const { stream } = state;
  const before = { ...stream };
  const { lastSeen } = before;
  const { catalogVersion } = subscriber;
  // That the slot is active and moves says nothing of a worker that is still connecting: another process may be reading it.
  const pid = subscription.connecting && !subscription.starting ? null : subscription.workerPid;
  stream.worker = seenWorker(stream.worker, pid, now);
  trackSender(draft);
  trackStaleSender(draft, subscription);
  const workerAge = now - (stream.worker?.since ?? now);
  const uncopiedTables = subscription.tables.filter((table) => table.state !== 'ready').length;
  const isCopied = uncopiedTables === 0;
  stream.stop = stopOf(stream, subscription, (stream.statsResetAt ?? subscriber.statsResetAt) !== subscriber.statsResetAt, now);
  const errors = subscription.errors ?? 0;
  // The counter can rise just before the subscription shows as disabled, so a rise is written off once a worker has outlived it.
  const isSettled = !subscription.enabled || (lastSeen?.errors === errors && workerAge >= WORKER_PROVED_MS);
  stream.errors = isSettled ? errors : Math.min(stream.errors ?? errors, errors);
  stream.statsResetAt = subscriber.statsResetAt;
  if (subscription.enabled) stream.skipping = undefined;

  const { source } = draft.snapshot;
  const slot = slotOf(draft);
  const confirmed = slot?.confirmedLsn;
  const isStreaming = subscription.enabled && pid !== null && (!source || Boolean(slot?.activePid) || subscription.starting);
  const isProved =
    isCaughtUp(draft) || workerAge >= WORKER_PROVED_MS || (state.phase === 'provisioning' && stream.troubleSince === undefined);
  if (!isStreaming || stream.stop) stream.troubleSince ??= now;
  else if (isProved) stream.troubleSince = undefined;

  const hasMovedOn = isCopied && confirmed && stream.resumes?.lsn && !reached(stream.resumes.lsn, confirmed);
  const wasAltered = catalogVersion !== '' && lastSeen !== undefined && lastSeen.catalogVersion !== catalogVersion;
  if (hasMovedOn || wasAltered || workerAge > WORKER_STEADY_MS) stream.resumes = undefined;
  if (isAppliedThrough(draft, state.recovery?.until) && !Object.values(state.tables).some(isRecovering))
    state.recovery = undefined;
  trackProgress(draft, subscription, wasAltered);

  stream.blockedSince = subscription.blocked ? (stream.blockedSince ?? now) : undefined;
  trackCopy(draft, subscription, !isCopied && !state.paused && lastSeen?.uncopiedTables === uncopiedTables);
  stream.lastSeen = {
    errors: subscription.errors,
    catalogVersion: catalogVersion || (lastSeen?.catalogVersion ?? ''),
    uncopiedTables,
  };
  trackFailedTries(draft, subscription, before, wasAltered);
}

/** A copy that keeps failing shows a new worker now and then. Only one that lasts is a sign of progress. */
function trackCopy(
  { state: { stream }, snapshot: { source }, now }: Observation,
  subscription: Subscription,
  isPending: boolean,
): void {
  // A copy's slot has no position while it waits for the source's open transactions to end.
  const awaitsSlot = source?.slots.some((each) => each.database === source.database && each.confirmedLsn === null);
  stream.copyWorker = seenWorker(stream.copyWorker, awaitsSlot ? null : subscription.copyWorkerPid, now);
  if (!isPending || now - (stream.copyWorker?.since ?? now) >= COPY_PROVED_MS) stream.copyIdleSince = undefined;
  else if (!stream.copyWorker) stream.copyIdleSince ??= now;
}

/**
 * `disable_on_error` and ALTER SUBSCRIPTION DISABLE both just clear `subenabled`. Only a rise of the error counter tells
 * them apart, and a crash of the subscriber zeroes that.
 */
function stopOf(stream: StreamState, subscription: Subscription, wasReset: boolean, now: number): StreamState['stop'] {
  const { stop, resumes, troubleSince } = stream;
  const { enabled, disablesOnError } = subscription;
  const [errors, xmin] = [subscription.errors ?? 0, subscription.xmin ?? undefined];
  if (enabled) return undefined;
  if (stop?.by === 'us') return stop;
  if (disablesOnError && errors > (wasReset ? 0 : (stream.errors ?? errors))) return { by: 'error', at: now, xmin };
  if (!stop || stop.by === 'undecided') {
    if (!disablesOnError) return { by: 'person', at: now };
    // A stall that we had seen and resumed, and that no worker has got past since, is still that stall.
    if (wasReset) return resumes || troubleSince !== undefined ? { by: 'error', at: now, xmin } : { by: 'unknown', at: now };
    return stop && now - stop.at >= SECOND_CHECK_MS ? { ...stop, by: 'person' } : (stop ?? { by: 'undecided', at: now });
  }
  // A DISABLE on top of an error's changes nothing but the row's xmin.
  if (stop.by !== 'error') return stop;
  return stream.ownChange || (stop.xmin ?? xmin) === xmin ? { ...stop, xmin } : { ...stop, by: 'person' };
}
