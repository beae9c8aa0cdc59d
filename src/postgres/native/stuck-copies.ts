import { type Context, slotOf } from '../../core/model/context.ts';
import { onRows, TRY_AGAIN } from '../../core/model/effect.ts';
import { sideEffect } from '../../core/model/hazard.ts';
import { reached } from '../../core/model/lsn.ts';
import type { Proposal } from '../../core/model/proposal.ts';
import type { Slot } from '../../core/model/snapshot.ts';
import { isCopyStuck, isFailing, keepsFailing, START_PATIENCE_MS } from '../../core/model/stream.ts';
import { isFor, suspectRows } from '../../core/model/suspicion.ts';
import type { TablePair } from '../../core/model/table-pair.ts';
import { advanceSlot, copySlotName, createSlot } from './slots.ts';

/** For tables whose rows are copied, and whose own worker cannot then catch up with the link's stream. */
export function freeStuckCopies(context: Context): Proposal[] {
  const { snapshot, state, pairs } = context;
  const { source, subscriber } = snapshot;
  const subscription = subscriber?.subscription;
  if (!source || !subscription || !isCopyStuck(context) || state.gap || state.resync) return [];
  return pairs.flatMap((pair) => {
    if (!pair.subscriber || !subscription.catchingUp?.includes(pair.subscriber.oid)) return [];
    const name = copySlotName(subscription.oid, pair.subscriber.oid, subscriber.cluster);
    if (!name) return [];
    const slot = source.slots.find((each) => each.name === name);
    return slot ? advanceCopy(context, pair, slot) : [reviveCopy(pair, name)];
  });
}

/**
 * A copy drops its slot on the source before it commits that it is done. If the subscriber crashes in between, the copy asks
 * for that slot for ever. A new one of that name lets it finish, without the changes since, which a repair then brings.
 */
function reviveCopy(pair: TablePair, slotName: string): Proposal {
  const raised = suspectRows(pair.source.oid, 'copy-lost-slot');
  return {
    kind: 'revive-copy',
    cause: 'requested',
    table: pair.name,
    reason: `The first copy of ${pair.name} has lost its slot, and cannot finish without one.`,
    hazards: [sideEffect('The table misses the changes since the slot was lost, until it is repaired.')],
    work: createSlot(slotName),
    before: onRows(raised),
  };
}

/**
 * A copy that catches up is sent every table's changes, and checks the shape of each. Once the link's stream has overtaken it
 * and a migration was followed, no structure fits both. From the stream's own position, whatever heals the one heals the other.
 */
function advanceCopy(context: Context, pair: TablePair, slot: Slot): Proposal[] {
  const { snapshot, spec } = context;
  const streamLsn = slotOf(context)?.confirmedLsn;
  if (slot.activePid !== null || slot.lost || !slot.confirmedLsn || !streamLsn || reached(slot.confirmedLsn, streamLsn))
    return [];
  // The copy may only be waiting for a stream that is stopped. Without disable_on_error, the stream goes on while a copy fails.
  const subscription = snapshot.subscriber?.subscription;
  if (!(subscription?.disablesOnError ? keepsFailing(context) : subscription?.enabled && !isFailing(context))) return [];
  const earlier = pair.stored.data.suspicions.find((each) => isFor(each, 'copy-passed-over'));
  return [
    {
      kind: 'advance-copy',
      cause: 'requested',
      table: pair.name,
      reason: `The first copy of ${pair.name} is stuck on changes that the link's stream has already passed.`,
      hazards: [sideEffect('The table misses those changes until it is repaired.')],
      work: advanceSlot(snapshot.source, slot.name, spec.slotName),
      retryAt: earlier && earlier.position.at + START_PATIENCE_MS,
      before: onRows(suspectRows(pair.source.oid, 'copy-passed-over')),
      after: [TRY_AGAIN],
    },
  ];
}
