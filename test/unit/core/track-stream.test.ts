import { expect, test } from 'vitest';
import { trackStream } from '../../../src/core/link/track-stream.ts';
import { identityOf } from '../../../src/core/model/snapshot.ts';
import { isApplyRetried, isCopyStuck } from '../../../src/core/model/stream.ts';
import { linkNamed } from '../registry/embedded.ts';

/** Whether the copy counts as stuck after checks that saw these copy workers, by the second. */
function isStuckAfter(checks) {
  const { spec, state } = linkNamed('orders');
  state.phase = 'running';
  let observation;
  for (const [seconds, copyWorkerPid] of Object.entries(checks)) {
    const subscription = { enabled: true, workerPid: 1, errors: 0, copyWorkerPid, tables: [{ state: 'copying' }] };
    const subscriber = { subscription, catalogVersion: '' };
    observation = { spec, snapshot: { subscriber }, state, now: seconds * 1000 };
    trackStream(observation, subscriber, subscription);
  }
  return isCopyStuck(observation);
}

test.for([
  ['no worker starts', { 0: null, 1: null, 14: null }, true],
  ['each worker fails at once', { 0: null, 1: null, 5: 20, 6: 20, 10: 21, 14: null }, true],
  ['a worker has started since the last check', { 0: null, 60: null, 120: 20 }, false],
  ['a worker lasts', { 0: null, 1: null, 5: 20, 60: 20 }, false],
  ['a worker that lasted has just gone', { 0: null, 1: null, 5: 20, 60: 20, 61: null }, false],
])('whether a first copy is stuck when %s', ([, checks, isStuck]) => {
  expect(isStuckAfter(checks)).toBe(isStuck);
});

/** Whether apply counts as retried after these checks. The source stands at 0/900 throughout. */
function isRetriedAfter(disablesOnError, checks) {
  const { spec, state } = linkNamed('orders');
  state.phase = 'running';
  let observation;
  for (const [second, { confirmedLsn = '0/100', ...seen }] of [{}, ...checks].entries()) {
    const subscription = { enabled: true, disablesOnError, workerPid: 1, errors: 0, originLsn: '0/100', tables: [], ...seen };
    const subscriber = { subscription, catalogVersion: seen.catalogVersion ?? 'first' };
    const source = { flushLsn: '0/900', slots: [{ name: spec.slotName, activePid: 1, confirmedLsn }] };
    state.sourceIdentity = identityOf(source);
    observation = { spec, snapshot: { source, subscriber }, state, now: second * 1000 };
    trackStream(observation, subscriber, subscription);
  }
  return isApplyRetried(observation);
}

const DISABLED = { enabled: false, workerPid: null, errors: 1 };
const RESUMED = { workerPid: 2, errors: 1 };

test.for([
  ['it runs again after one error', true, [DISABLED, RESUMED, RESUMED], true],
  ['the slot creeps towards the commit', true, [DISABLED, { ...RESUMED, confirmedLsn: '0/800' }], true],
  ['the subscriber was altered', true, [DISABLED, { ...RESUMED, catalogVersion: 'second' }], true],
  ['it has applied a transaction', true, [DISABLED, { ...RESUMED, originLsn: '0/200' }], false],
  ['its worker was replaced, without disable_on_error', false, [{ workerPid: 2 }, { workerPid: 2 }], true],
  ['its worker was replaced while rows kept arriving', false, [{ workerPid: 2, originLsn: '0/200' }], false],
])('whether apply has yet to pass its failure when %s', ([, disablesOnError, checks, isRetried]) => {
  expect(isRetriedAfter(disablesOnError, checks)).toBe(isRetried);
});
