import { type Observation, slotOf } from './context.ts';
import { reached } from './lsn.ts';
import type { SeenWorker, StreamState } from './state.ts';

/** A worker may take wal_retrieve_retry_interval, 5 s by default, to start. Twice that and more is no longer waiting. */
export const START_PATIENCE_MS = 12_000;
/** A copy connects to the source before it can fail, so its worker has to last this long to be a sign of progress. */
export const COPY_PROVED_MS = 3000;
/** This many failures at one place are no accident. */
export const REPEATED = 2;

/** A process, and since when it has been the same one. */
export function seenWorker(seen: SeenWorker | undefined, pid: number | null, now: number): SeenWorker | undefined {
  if (pid === null) return undefined;
  return seen?.pid === pid ? seen : { pid, since: now };
}

/** Whether apply has failed, as opposed to being switched off or running. */
export function isFailing({ state }: Pick<Observation, 'state'>): boolean {
  const { stop, troubleSince } = state.stream;
  return stop ? stop.by === 'error' : troubleSince !== undefined;
}

/** Whether it has also been tried again, to no avail. Without disable_on_error, the server does the trying. */
export function keepsFailing(observation: Pick<Observation, 'state' | 'now'>): boolean {
  const { stop, resumes, troubleSince = observation.now } = observation.state.stream;
  return isFailing(observation) && ((resumes?.count ?? 0) >= 2 || (!stop && observation.now - troubleSince > START_PATIENCE_MS));
}

/** The slot's position follows only once the subscriber has flushed its commits, so the worker's own counts too. */
export function isCaughtUp(observation: Pick<Observation, 'spec' | 'snapshot'>): boolean {
  const { source, subscriber } = observation.snapshot;
  const positions = [slotOf(observation)?.confirmedLsn, subscriber?.subscription?.workedThrough];
  return source !== undefined && positions.some((lsn) => lsn && reached(lsn, source.flushLsn));
}

/** Whether apply has yet to get past a transaction that it has failed on. A worker that runs is then no progress. */
export function isApplyRetried(observation: Observation): boolean {
  return isBoundToFail(observation) || (observation.state.stream.failedOn !== undefined && !isCaughtUp(observation));
}

/** Whether that failure has come again or was seen in a trial, and nothing has been done about it since. */
export function isBoundToFail(observation: Observation): boolean {
  const { applyFailures, refusedLsn } = observation.state.stream;
  return ((applyFailures?.count ?? 0) >= REPEATED || refusedLsn !== undefined) && !isCaughtUp(observation);
}

/** The same for a first copy. Without disable_on_error a failure is only inferred, so there it takes two. */
export function isCopyRetried({ state, snapshot }: Observation): boolean {
  const { copyFailures } = state.stream;
  if (!copyFailures || copyFailures.isOvercome) return false;
  return copyFailures.count >= REPEATED || snapshot.subscriber?.subscription?.disablesOnError === true;
}

/** Whether tables have waited too long for a copy that is not at work. */
export function isCopyStuck({ state: { stream }, now }: Pick<Observation, 'state' | 'now'>): boolean {
  return !stream.copyWorker && now - (stream.copyIdleSince ?? now) >= START_PATIENCE_MS;
}

/** Makes whatever has disabled the subscription ours to undo. */
export function resumeAllowed(now: number): Partial<StreamState> {
  return { stop: { by: 'us', at: now }, resumes: undefined };
}

/** When the next try is due, after `count` tries of which the last was `at`. */
export function backOff({ count, at }: { count: number; at: number }, firstMs: number, longestMs: number): number {
  return at + Math.min(firstMs * 2 ** count, longestMs);
}
