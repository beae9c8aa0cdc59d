import { isOwnDatabase, type Observation, slotOf } from '../model/context.ts';
import { reached } from '../model/lsn.ts';
import type { Subscription } from '../model/snapshot.ts';
import type { Progress, StreamState } from '../model/state.ts';

/** Notes where the stream stands, and forgets what it has passed. */
export function trackProgress(draft: Observation, subscription: Subscription, wasAltered: boolean): void {
  const { state, snapshot } = draft;
  const { stream } = state;
  const { source, subscriber } = snapshot;
  const slot = slotOf(draft);
  if (!source || !subscriber || !slot || !isOwnDatabase(draft, 'source')) return;
  const before = isContinuous(draft) ? stream.progress : undefined;
  const isStopped = !subscription.enabled && subscription.workerPid === null && slot.activePid === null;
  const now: Progress = {
    confirmedLsn: slot.confirmedLsn,
    originLsn: subscription.originLsn,
    decoded: slot.decoded,
    enabled: subscription.enabled,
    slotActive: slot.activePid !== null,
    // The source is observed first. A worker that was only just starting may have come and gone since.
    atRest: isStopped && before !== undefined && (before.enabled ? before.slotActive : !stream.ownChange),
    workerPid: subscription.workerPid,
    xmin: subscription.xmin,
    sourceStartedAt: source.startedAt,
    subscriberStartedAt: subscriber.startedAt,
  };
  if (stream.discarded && now.originLsn && reached(now.originLsn, stream.discarded.lsn)) stream.discarded = undefined;
  if (hasPassedRefusal(stream, now) || wasAltered) stream.refusedLsn = undefined;
  // The worker clears a SKIP itself, which writes the subscription's row once more.
  Object.assign(stream, { progress: now, ownChange: (stream.ownChange && subscription.skips) || undefined });
}

/** Whether it is the stream that was seen last, so that its positions can be compared with those. */
export function isContinuous({ state, snapshot }: Observation): boolean {
  return !state.resync && !state.gap && !snapshot.subscriber?.subscription?.starting;
}

export function hasPassedRefusal({ refusedLsn }: StreamState, { confirmedLsn, originLsn }: Progress): boolean {
  return refusedLsn !== undefined && [confirmedLsn, originLsn].some((lsn) => lsn && reached(lsn, refusedLsn));
}
