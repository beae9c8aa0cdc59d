import type { Proposal } from '../../core/action.ts';
import { reached } from '../../core/lsn.ts';
import { isCopyStuck, isFailing, keepsFailing, START_PATIENCE_MS } from '../../core/memory/stream.ts';
import { doubt, suspicionsOf, tableDoubt } from '../../core/memory/suspicion.ts';
import type { Pair } from '../../core/pair.ts';
import type { Situation } from '../../core/situation.ts';
import type { Slot } from '../../core/snapshot.ts';
import { markOf, slotOf } from '../../core/stream-position.ts';
import { advanceSlot, copySlotName, createSlot } from './slots.ts';

const SKIPPED_AHEAD = 'its first copy was moved past changes that it could not apply';

/** For tables whose rows are copied, and whose own worker cannot then catch up with the link's stream. */
export function freeStuckCopies(situation: Situation): Proposal[] {
  const { snapshot, memory, pairs } = situation;
  const { source, subscriber } = snapshot;
  const subscription = subscriber?.subscription;
  if (!source || !subscription || !isCopyStuck(situation) || memory.gap || memory.resync) return [];
  return pairs.flatMap((pair) => {
    if (!pair.subscriber || !subscription.catchingUp?.includes(pair.subscriber.oid)) return [];
    const name = copySlotName(subscription.oid, pair.subscriber.oid, subscriber.cluster);
    const slot = source.slots.find((each) => each.name === name);
    return slot ? advanceCopy(situation, pair, slot) : [reviveCopy(situation, pair, name)];
  });
}

/**
 * A copy drops its slot on the source before it commits that it is done. If the subscriber crashes in between, the copy asks
 * for that slot for ever. A new one of that name lets it finish, without the changes since, which a repair then brings.
 */
function reviveCopy(situation: Situation, pair: Pair, slotName: string): Proposal {
  const raised = tableDoubt(pair.source.oid, 'its first copy lost its slot', 'routine');
  return {
    kind: 'revive-copy',
    level: 'routine',
    table: pair.name,
    reason: `The first copy of ${pair.name} has lost its slot, and cannot finish without one.`,
    hazards: ['The table misses the changes since the slot was lost, until it is repaired.'],
    work: createSlot(slotName),
    intend: (memory) => doubt(memory, markOf(situation), raised),
  };
}

/**
 * A copy that catches up is sent every table's changes, and checks the shape of each. Once the link's stream has overtaken it
 * and a migration was followed, no structure fits both. From the stream's own position, whatever mends the one mends the other.
 */
function advanceCopy(situation: Situation, pair: Pair, slot: Slot): Proposal[] {
  const { memory, snapshot, spec } = situation;
  const streamLsn = slotOf(situation)?.confirmedLsn;
  if (slot.activePid !== null || slot.lost || !slot.confirmedLsn || !streamLsn || reached(slot.confirmedLsn, streamLsn))
    return [];
  // The copy may only be waiting for a stream that is stopped. Without a latch, the stream goes on while a copy fails.
  const subscription = snapshot.subscriber?.subscription;
  if (!(subscription?.latches ? keepsFailing(situation) : subscription?.enabled && !isFailing(situation))) return [];
  const earlier = suspicionsOf(memory, pair.source.oid).find(({ reason }) => reason === SKIPPED_AHEAD);
  return [
    {
      kind: 'advance-copy',
      level: 'routine',
      table: pair.name,
      reason: `The first copy of ${pair.name} is stuck on changes that the link's stream has already passed.`,
      hazards: ['The table misses those changes until it is repaired.'],
      work: advanceSlot(slot.name, spec.slotName),
      retryAt: earlier && earlier.mark.at + START_PATIENCE_MS,
      intend: () => doubt(memory, markOf(situation), tableDoubt(pair.source.oid, SKIPPED_AHEAD, 'routine')),
      settle: () => {
        memory.stream.resumes = undefined;
      },
    },
  ];
}
