import { isOwnDatabase, type Observation, slotOf } from '../model/context.ts';
import { type Lsn, reached } from '../model/lsn.ts';
import type { Subscription } from '../model/snapshot.ts';
import type { Progress, StreamState } from '../model/state.ts';
import { markAllSuspect, markSuspect, suspectRows } from '../model/suspicion.ts';

// Changes are lost without an error if anything but apply moves the slot or the origin, or if the subscriber goes back in time.

/** Compares where the stream stands with where it stood. A move that apply alone does not explain makes every table suspect. */
export function trackProgress(draft: Observation, subscription: Subscription, wasAltered: boolean): void {
  const { state, snapshot } = draft;
  const { stream } = state;
  const { source, subscriber } = snapshot;
  const slot = slotOf(draft);
  if (!source || !subscriber || !slot || !isOwnDatabase(draft, 'source')) return;
  const before = state.resync || state.gap || subscription.starting ? undefined : stream.progress;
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
  const isPast = isBeyond(now.confirmedLsn, stream.refusedLsn, true) || isBeyond(now.originLsn, stream.refusedLsn, true);
  // With disable_on_error the slot is at rest during a stall, and any move of it shows by itself.
  const endedByItself =
    isPast && !wasAltered && !subscription.disablesOnError && 'a stall ended, and not through anything that is known';
  const reason = before && (unexplainedMove(before, now, stream, subscription) || endedByItself);
  if (reason) suspectStream(draft, reason);
  else if (before && mayHaveBeenRestored(before, now)) markAllSuspect(draft, 'restarted', { name: 'subscriber' });
  const { discarded } = stream;
  if (discarded && before && before.sourceStartedAt !== now.sourceStartedAt) {
    const name = 'the source restarted, and may have sent discarded changes again';
    for (const oid of discarded.tables) markSuspect(draft, suspectRows(oid, 'stream-moved', { name }));
  }
  if (isBeyond(now.originLsn, discarded?.lsn, true)) stream.discarded = undefined;
  if (isPast || wasAltered) stream.refusedLsn = undefined;
  // The worker clears a SKIP itself, which writes the subscription's row once more.
  Object.assign(stream, { progress: now, ownChange: (stream.ownChange && subscription.skips) || undefined });
}

/** Something other than apply may have taken changes out of the stream. */
export function suspectStream(draft: Observation, how: string): void {
  markAllSuspect(draft, 'stream-moved', { name: how });
}

function isBeyond(lsn: Lsn | null | undefined, other: Lsn | null | undefined, orAt = false): boolean {
  return Boolean(lsn && other && (orAt ? reached(lsn, other) : !reached(other, lsn)));
}

/**
 * A restore from a backup looks like any other start once a newer change is applied, and the slot shows that change only after
 * the subscriber has flushed it. So only an origin that was at rest, and stands where it stood, rules a restore out.
 */
function mayHaveBeenRestored(before: Progress, now: Progress): boolean {
  const isUnmoved = now.originLsn !== null && now.originLsn === before.originLsn && now.confirmedLsn === before.confirmedLsn;
  return before.subscriberStartedAt !== now.subscriberStartedAt && !(before.atRest && isUnmoved);
}

function unexplainedMove(
  before: Progress,
  now: Progress,
  { ownChange }: StreamState,
  subscription: Subscription,
): string | undefined {
  const hasMoved = isBeyond(now.confirmedLsn, before.confirmedLsn);
  if (isBeyond(before.originLsn, now.originLsn)) return 'the subscriber has gone back to an earlier position, as after a restore';

  if (before.sourceStartedAt === now.sourceStartedAt && (now.decoded ?? 0) < (before.decoded ?? 0))
    return 'the slot may have been made anew';
  if (ownChange) return undefined;
  if (before.atRest && (hasMoved || isBeyond(now.originLsn, before.originLsn)))
    return 'the slot or the origin moved while the subscription was disabled';
  // Where the role may not read xmin, a new worker tells: with disable_on_error, an error starts none.
  const hasNewWorker =
    subscription.disablesOnError && before.workerPid !== null && now.workerPid !== null && before.workerPid !== now.workerPid;
  const wasAltered = !before.enabled || (now.xmin === null ? hasNewWorker : before.xmin !== null && before.xmin !== now.xmin);
  return now.enabled && wasAltered ? ALTERED_BY_HAND : undefined;
}

export const ALTERED_BY_HAND = 'someone altered the subscription, and may have skipped changes';
