import type { Action, ActionKind, Level } from './action.ts';
import type { Context } from './context.ts';
import type { Step } from './proposal.ts';
import type { LinkSpec } from './spec.ts';
import { mirrors } from './spec.ts';
import type { LinkState } from './state.ts';
import { backOff } from './stream.ts';

const FIRST_BACK_OFF_MS = 500;
const LONGEST_BACK_OFF_MS = 60_000;
const LOCK_NOT_AVAILABLE = '55P03';
/** Besides teardown, what runs while the link is paused or disabled by a person: what protects the source, and nothing that heals. */
const ALWAYS_ALLOWED: ActionKind[] = [
  'disable-subscription',
  'drop-subscription',
  'drop-slots',
  'unpublish-unwritable',
  'exclude-columns',
];

/** Whether POST heal, and autoHeal, cover this level. */
export function isWithinPolicy(level: Level, { healPolicy }: LinkSpec): boolean {
  return level === 'routine' || level === 'additive' || (level === 'follow' && healPolicy === 'follow');
}

export function runsUnasked(level: Level, spec: LinkSpec): boolean {
  return level === 'routine' || (spec.autoHeal && isWithinPolicy(level, spec));
}

/** Whether the source's definitions may run on the subscriber unasked. */
export function mirrorsUnasked(spec: LinkSpec): boolean {
  return mirrors(spec) && runsUnasked('follow', spec);
}

function isApproved({ approved }: LinkState, step: Step): boolean {
  return approved.some(({ id }) => id === step.action.id);
}

/** The action as people are shown it: with the approval that stands for it, and what its last try ran into. */
export function withApproval({ approved, failures }: LinkState, action: Action): Action {
  const approval = approved.find(({ id }) => id === action.id);
  if (!approval || action.applied) return action;
  const failure = failures.find(({ id }) => id === action.id);
  const obstacle = failure && (failure.sqlState === LOCK_NOT_AVAILABLE ? 'a lock' : 'another try');
  return { ...action, approvedBy: approval.by, waitingFor: action.waitingFor ?? obstacle };
}

export function isPermitted({ spec, state }: Context, step: Step): boolean {
  if (state.phase === 'deleting' || state.release || ALWAYS_ALLOWED.includes(step.kind)) return true;
  if (step.kind === 'set-replica-identity' && spec.setReplicaIdentity) return true;
  if (isApproved(state, step)) return !state.paused || step.testsConnection === true;
  const personMayHaveStopped = ['person', 'undecided', 'unknown'].includes(state.stream.stop?.by ?? '');
  return !state.paused && !(personMayHaveStopped && !state.resync) && runsUnasked(step.level, spec);
}

function isDue({ state, now }: Context, step: Step): boolean {
  const failure = state.failures.find(({ id }) => id === step.action.id);
  if (failure) return now >= backOff(failure, FIRST_BACK_OFF_MS, LONGEST_BACK_OFF_MS);
  return isApproved(state, step) || now >= (step.retryAt ?? 0);
}

/** The steps to run now. They are of one kind, because the next kind may depend on what these change. */
export function nextSteps(context: Context, steps: readonly Step[], isSpent: (step: Step) => boolean): Step[] {
  const wanted = steps.filter((step) => !step.waitingFor && isPermitted(context, step));
  const failedOnALock = (step: Step): boolean =>
    context.state.failures.some(({ id, transient }) => id === step.action.id && transient);
  // Resuming into a known obstacle only stalls again, and before 16 it also delays the next worker by seconds.
  const remedyIsComing = wanted.some((step) => step.unblocks && failedOnALock(step));
  const runnable = wanted.filter((step) => isDue(context, step) && !isSpent(step) && !(remedyIsComing && step.kind === 'resume'));
  return runnable.filter(({ kind }) => kind === runnable[0]?.kind);
}

/** An approval or a failure belongs to one action, and goes when the plan no longer holds that. */
export function standingDecisions(
  { approved, failures }: LinkState,
  steps: readonly Step[],
): Pick<LinkState, 'approved' | 'failures'> {
  const ids = new Set(steps.map(({ action }) => action.id));
  return { approved: approved.filter(({ id }) => ids.has(id)), failures: failures.filter(({ id }) => ids.has(id)) };
}
