import { expect, test } from 'vitest';
import { reconcile } from '../../../src/core/reconcile.ts';
import { healthyObservation } from '../../support/observation.ts';

const { dialect, ...settled } = await healthyObservation();
const reconcileFrame = (frame) => reconcile({ ...frame, dialect }, []);

/** The suspicions after a restart of the subscriber that the slot has yet to show anything of. */
function reasonsAfterRestart({ isPaused, originBefore, originAfter }) {
  const frame = structuredClone({ ...settled, state: reconcileFrame(settled).context.state });
  const { state, snapshot } = frame;
  const { subscription } = snapshot.subscriber;
  Object.assign(state.stream.progress, { originLsn: originBefore, enabled: !isPaused, atRest: isPaused });
  subscription.originLsn = originAfter;
  snapshot.subscriber.startedAt = 'later';
  if (isPaused) {
    Object.assign(subscription, { enabled: false, workerPid: null });
    state.paused = true;
    state.stream.stop = { by: 'us', at: frame.now };
  }
  const tables = Object.values(reconcileFrame(frame).context.state.tables);
  return [...new Set(tables.flatMap(({ data }) => data.suspicions.map(({ reason }) => reason)))];
}

const RESTARTED = ['the subscriber was restarted, and may have been restored'];

test.for([
  ['it has applied a newer change already', { isPaused: false, originBefore: '0/20', originAfter: '0/30' }, RESTARTED],
  ['its origin stands where it stood', { isPaused: false, originBefore: '0/20', originAfter: '0/20' }, RESTARTED],
  ['its origin may not be read', { isPaused: false, originBefore: null, originAfter: null }, RESTARTED],
  ['it is paused, and its origin may not be read', { isPaused: true, originBefore: null, originAfter: null }, RESTARTED],
  ['it is paused, and its origin is gone', { isPaused: true, originBefore: '0/20', originAfter: null }, RESTARTED],
  ['it is paused, and its origin stands where it stood', { isPaused: true, originBefore: '0/20', originAfter: '0/20' }, []],
])('what is suspected after a restart of the subscriber when %s', ([, restart, reasons]) => {
  expect(reasonsAfterRestart(restart)).toEqual(reasons);
});
