import { expect, test } from 'vitest';
import { slotHolder } from '../../../src/core/link/slot-holder.ts';
import { slotOf } from '../../../src/core/model/context.ts';
import { reconcile } from '../../../src/core/reconcile.ts';
import { healthyObservation } from '../../support/observation.ts';

const { dialect, ...settled } = await healthyObservation();
const reconcileFrame = (frame) => reconcile({ ...frame, dialect }, []);
const [OURS, OTHER] = [slotOf(settled).activePid, 999_999];

/** After a healthy check come these, by the second. None sees a worker, and each sees who has the slot and whether that moved. */
function outcomeOf(checks) {
  let { context } = reconcileFrame(structuredClone(settled));
  let { confirmedLsn } = slotOf(settled);
  for (const [seconds, [activePid, hasMoved]] of Object.entries(checks)) {
    const frame = structuredClone({ ...settled, state: context.state, now: settled.now + seconds * 1000 });
    if (hasMoved) confirmedLsn = `${seconds}/0`;
    Object.assign(slotOf(frame), { activePid, confirmedLsn });
    frame.snapshot.subscriber.subscription.workerPid = null;
    ({ context } = reconcileFrame(frame));
  }
  const isSuspect = Object.values(context.state.tables).some(({ data }) => data.suspicions.length > 0);
  return { holder: slotHolder(context), isSuspect };
}

test.for([
  ['our walsender outlives its worker by a moment', { 1: [OURS, true], 2: [OURS, true], 9: [null] }, undefined, false],
  ['workers fail, each with a walsender of its own', { 1: [11], 9: [12], 20: [13] }, undefined, false],
  ['our walsender is left over from a cut in the network', { 1: [OURS, true], 9: [OURS], 20: [OURS] }, OURS, false],
  ['a walsender that was taken for ours moves the slot alone', { 1: [OURS], 9: [OURS, true] }, OURS, true],
  ['another process has the slot', { 1: [OTHER], 9: [OTHER] }, OTHER, true],
  ['another process had the slot', { 1: [OTHER], 9: [OTHER], 10: [null] }, undefined, true],
])('who is named, and whether rows are suspect, when %s', ([, checks, holder, isSuspect]) => {
  expect(outcomeOf(checks)).toEqual({ holder, isSuspect });
});
