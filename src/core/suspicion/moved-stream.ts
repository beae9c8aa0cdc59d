import { hasPassedRefusal, isContinuous } from '../link/progress.ts';
import { type Context, isEstablished, isOwnDatabase } from '../model/context.ts';
import { type Lsn, reached } from '../model/lsn.ts';
import type { Subscription } from '../model/snapshot.ts';
import { type LinkState, type Progress, type StreamState, tableOidsOf } from '../model/state.ts';
import { type NewSuspicion, suspectRows } from '../model/suspicion.ts';
import type { SuspicionCode } from '../model/suspicion-reasons.ts';

// Changes are lost without an error if anything but apply moves the slot or the origin, or if either server goes back in time.

/** Something that has happened to the stream as a whole, with the words that complete its reason. */
type Event = [code: SuspicionCode, name?: string];

const ALTERED_BY_HAND = 'someone altered the subscription, and may have skipped changes';

/** What has happened to the stream between the state `before` and the present one. */
export function suspicionsOfStream(context: Context, before: LinkState): NewSuspicion[] {
  const events = [...ofSource(context, before), ...ofSettings(context.state, before), ...ofPositions(context, before)];
  const ofAll = events.flatMap(([code, name = '']) => tableOidsOf(context.state).map((oid) => suspectRows(oid, code, { name })));
  return [...ofAll, ...ofDiscarded(context, before)];
}

function ofSource(context: Context, { resync, timeline, stream }: LinkState): Event[] {
  const { state, snapshot } = context;
  const { source } = snapshot;
  if (resync) return resync.stage === 'clear' && state.resync?.stage !== 'clear' ? [['no-stream']] : [];
  if (state.gap || !source?.lineage || source.inRecovery) return [];
  if (!isOwnDatabase(context, 'source') || !isEstablished(context)) return [];
  const events: Event[] = [];
  if (timeline && !timeline.isGuarded && (state.timeline?.id ?? 0) > timeline.id) events.push(['failed-over']);
  // A disk snapshot brings back the slot and the timeline, and Aurora keeps the slot through a failover that loses commits.
  // Once such a source has written past the subscriber's position, only its new start shows.
  if (stream.progress && stream.progress.sourceStartedAt !== source.startedAt) events.push(['restarted', 'source']);
  return events;
}

function ofSettings({ publication, stream }: LinkState, before: LinkState): Event[] {
  const events: Event[] = [];
  // An option that is changed and changed back shows only in the row's xmin.
  if (before.publication && before.publication.xmin !== publication?.xmin)
    events.push(['stream-moved', "the publication's options were changed"]);
  // This counts once more when the reader has gone, since an earlier verify cannot answer for all that it took.
  if (Boolean(before.stream.sender?.isForeign) !== Boolean(stream.sender?.isForeign))
    events.push(['stream-moved', 'another process has read from the slot']);
  if (stream.stop?.by === 'person' && before.stream.stop?.by !== 'person') events.push(['stream-moved', ALTERED_BY_HAND]);
  return events;
}

/** Where the stream stood and where it stands. Undefined unless this observation has seen the same stream on both sides. */
function positions(context: Context, before: LinkState): [before: Progress, now: Progress] | undefined {
  const [earlier, now] = [before.stream.progress, context.state.stream.progress];
  return earlier && now && earlier !== now && !before.resync && isContinuous(context) ? [earlier, now] : undefined;
}

function ofPositions(context: Context, before: LinkState): Event[] {
  const [earlier, now] = positions(context, before) ?? [];
  const subscription = context.snapshot.subscriber?.subscription;
  if (!earlier || !now || !subscription) return [];
  const move = unexplainedMove(earlier, now, before.stream, subscription);
  if (move) return [['stream-moved', move]];
  // With disable_on_error the slot is at rest during a stall, and any move of it shows by itself.
  const { catalogVersion } = context.state.stream.lastSeen ?? {};
  const isLeftAlone = (before.stream.lastSeen?.catalogVersion ?? catalogVersion) === catalogVersion;
  if (!subscription.disablesOnError && isLeftAlone && hasPassedRefusal(before.stream, now))
    return [['stream-moved', 'a stall ended, and not through anything that is known']];
  return mayHaveBeenRestored(earlier, now) ? [['restarted', 'subscriber']] : [];
}

function ofDiscarded(context: Context, before: LinkState): NewSuspicion[] {
  const [earlier, now] = positions(context, before) ?? [];
  if (earlier?.sourceStartedAt === now?.sourceStartedAt) return [];
  const name = 'the source restarted, and may have sent discarded changes again';
  return before.stream.discarded?.tables.map((oid) => suspectRows(oid, 'stream-moved', { name })) ?? [];
}

function isBeyond(lsn: Lsn | null, other: Lsn | null): boolean {
  return lsn !== null && other !== null && !reached(other, lsn);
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
  if (isBeyond(before.originLsn, now.originLsn)) return 'the subscriber has gone back to an earlier position, as after a restore';
  if (before.sourceStartedAt === now.sourceStartedAt && (now.decoded ?? 0) < (before.decoded ?? 0))
    return 'the slot may have been made anew';
  if (ownChange) return undefined;
  if (before.atRest && (isBeyond(now.confirmedLsn, before.confirmedLsn) || isBeyond(now.originLsn, before.originLsn)))
    return 'the slot or the origin moved while the subscription was disabled';
  // Where the role may not read xmin, a new worker tells: with disable_on_error, an error starts none.
  const hasNewWorker =
    subscription.disablesOnError && before.workerPid !== null && now.workerPid !== null && before.workerPid !== now.workerPid;
  const wasAltered = !before.enabled || (now.xmin === null ? hasNewWorker : before.xmin !== null && before.xmin !== now.xmin);
  return now.enabled && wasAltered ? ALTERED_BY_HAND : undefined;
}
