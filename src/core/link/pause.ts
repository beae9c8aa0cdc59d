import { type Context, slotOf } from '../model/context.ts';
import { makesOwnSlot } from '../model/dialect.ts';
import { OWN_CHANGE, onStream } from '../model/effect.ts';
import { sideEffect } from '../model/hazard.ts';
import type { Proposal } from '../model/proposal.ts';
import type { StreamState } from '../model/state.ts';
import { backOff } from '../model/stream.ts';

const FIRST_BACK_OFF_MS = 500;
const LONGEST_BACK_OFF_MS = 120_000;
/** A restart would end a first copy that is just beginning. */
const FIRST_START_MS = 5000;

function whyDisable(context: Context): string | undefined {
  const { state, dialect, pairs } = context;
  const danger = dialect.mustStop?.(context);
  if (danger) return danger;
  if (state.paused) return 'The link is paused.';
  if (state.resync && !makesOwnSlot(context) && !(state.resync.stage === 'clear' && state.owns.subscription))
    return 'The stream is being rebuilt.';
  // A first copy would have to start again.
  const isRestartDue = state.stream.staleWorker && !pairs.some(({ syncState }) => syncState === 'copying');
  return isRestartDue
    ? 'The source sends the changes of an attached partition only to a stream that is started anew.'
    : undefined;
}

export function disableSubscription(context: Context): Proposal[] {
  const { snapshot, dialect, now } = context;
  const reason = whyDisable(context);
  if (!snapshot.subscriber?.subscription?.enabled || !reason) return [];
  return [
    {
      kind: 'disable-subscription',
      cause: 'requested',
      reason,
      hazards: [sideEffect('WAL piles up on the source meanwhile.')],
      work: dialect.disable(context),
      before: [OWN_CHANGE, onStream({ stop: { by: 'us', at: now } })],
    },
  ];
}

const WHY_RESUME = {
  us: 'The link should be running.',
  error: 'An error disabled the subscription, and its cause may be gone.',
  unknown: 'The subscription is disabled, and a crash of the subscriber has wiped the record of whether an error did that.',
};

/**
 * Enables what we disabled, or what an error did: `disable_on_error` also acts on a restart of the source or a deadlock,
 * which resuming alone cures. `isExplained` says that something is known to be in the way, and then one try is enough.
 */
export function resume(context: Context, isExplained: boolean): Proposal[] {
  const { state, snapshot, dialect, now } = context;
  const { stop, resumes } = state.stream;
  if (snapshot.subscriber?.subscription?.enabled !== false || state.paused || state.resync) return [];
  // A worker that has yet to notice the disable would just go on.
  if (state.stream.staleWorker) return [];
  if (!stop || stop.by === 'person' || stop.by === 'undecided' || dialect.mustStop?.(context)) return [];
  if (stop.by !== 'us' && (state.gap || (stop.by === 'error' && isExplained && resumes))) return [];
  return [
    {
      kind: 'resume',
      cause: stop.by === 'unknown' ? 'judgement' : 'requested',
      reason: WHY_RESUME[stop.by],
      hazards: stop.by === 'unknown' ? [sideEffect('If a person disabled it, this undoes that.')] : [],
      work: dialect.enable(context),
      retryAt: resumes && backOff(resumes, FIRST_BACK_OFF_MS, LONGEST_BACK_OFF_MS),
      before: [OWN_CHANGE, onStream({ skipping: undefined, ...(stop.by === 'error' && oneMoreTry(context)) })],
      after: [onStream({ stop: undefined, troubleSince: now })],
    },
  ];
}

/** The counterpart of `resume` where an error disables nothing, but the engine is slow to try again. */
export function restart(context: Context, isExplained: boolean): Proposal[] {
  const { state, snapshot, dialect, now } = context;
  const { resumes, troubleSince } = state.stream;
  const subscription = snapshot.subscriber?.subscription;
  const isDown = subscription?.enabled && subscription.workerPid === null && troubleSince !== undefined;
  if (!dialect.restart || !isDown || state.paused || state.gap || (isExplained && resumes)) return [];
  const nextTry = resumes ? backOff(resumes, FIRST_BACK_OFF_MS, LONGEST_BACK_OFF_MS) : 0;
  return [
    {
      kind: 'resume',
      cause: 'requested',
      reason: 'The apply worker is down, and the cause may be gone.',
      hazards: [],
      work: dialect.restart(context),
      retryAt: Math.max(nextTry, subscription.starting ? troubleSince + FIRST_START_MS : 0),
      // It goes by way of a disable, which the next tick must undo if this one is cut off.
      before: [OWN_CHANGE, onStream({ stop: { by: 'us', at: now }, ...oneMoreTry(context) })],
    },
  ];
}

function oneMoreTry(context: Context): Partial<StreamState> {
  const count = (context.state.stream.resumes?.count ?? 0) + 1;
  return { resumes: { count, at: context.now, lsn: slotOf(context)?.confirmedLsn ?? undefined } };
}
