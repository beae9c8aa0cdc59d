import { isOwnDatabase, type Observation, slotOf } from '../model/context.ts';
import type { StreamState } from '../model/state.ts';
import { START_PATIENCE_MS, seenWorker } from '../model/stream.ts';

// Whatever another reader of the slot confirms is never sent to the subscriber.

/** A walsender outlives a worker that has failed, but only by a moment. */
const SENDER_PROVED_MS = 3000;

/** Works out whether the process that has the slot serves the link's worker or someone else. */
export function trackSender(draft: Observation): void {
  const { state, now } = draft;
  const { stream } = state;
  const slot = slotOf(draft);
  if (!slot || !isOwnDatabase(draft, 'source')) return;
  // A slot without a position is still being made, and nobody reads it yet.
  const sender: StreamState['sender'] = seenWorker(stream.sender, slot.confirmedLsn ? slot.activePid : null, now);
  const { worker, progress, troubleSince = now } = stream;
  if (sender && worker) stream.sender = { ...sender, isForeign: sender.isForeign ?? false };
  else if (sender && now - Math.max(sender.since, troubleSince) >= SENDER_PROVED_MS) {
    // After a cut in the network our own walsender keeps the slot until wal_sender_timeout, but it no longer moves it.
    const isForeign = sender.isForeign !== false || progress?.confirmedLsn !== slot.confirmedLsn;
    stream.sender = { ...sender, isForeign };
  } else stream.sender = sender;
}

/** The source's process that keeps the worker from the slot: another reader, or the walsender of a worker that is long gone. */
export function slotHolder(observation: Observation): number | undefined {
  const { state, now } = observation;
  const { sender, worker, stop, troubleSince = now } = state.stream;
  if (worker || !sender || sender.pid !== slotOf(observation)?.activePid) return undefined;
  const isLeftOver = sender.isForeign === false && !stop && now - troubleSince > START_PATIENCE_MS;
  return sender.isForeign || isLeftOver ? sender.pid : undefined;
}
