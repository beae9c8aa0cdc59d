import { setTimeout as sleep } from 'node:timers/promises';
import { exceededLimit } from '../core/link/release.ts';
import { isTornDown } from '../core/link/tear-down.ts';
import type { Action } from '../core/model/action.ts';
import { type Context, isFullyObserved } from '../core/model/context.ts';
import { nextSteps, standingDecisions } from '../core/model/policy.ts';
import type { Step } from '../core/model/proposal.ts';
import { isApplyRetried, isCopyRetried } from '../core/model/stream.ts';
import type { Reconciliation } from '../core/reconcile.ts';
import { beginRelease } from './begin-release.ts';
import { conclude } from './conclude.ts';
import { type LinkConnections, withConnections } from './connections.ts';
import { execute, recoverIntents } from './execute.ts';
import { dispatchJobs, retireJobs } from './jobs/order.ts';
import { judge } from './judge.ts';
import type { Lease } from './ports/registry.ts';
import type { Call, Services } from './services.ts';

/** A tick starts no new round after this long, so that callers waiting for the lease get their turn. */
const BUSY_LIMIT_MS = 15_000;
/** Time that must be left for a round to start. */
const ROUND_MS = 6000;
/** How long to watch for a worker to start or stop, rather than report the moment in between. */
const SETTLE_MS = 1500;
const SETTLE_POLL_MS = 20;
/** A guard against steps that undo each other. */
const MOST_RUNS_OF_A_STEP = 4;

export interface TickRequest {
  /** Picks the steps that the caller approves. It is asked in every round, and may throw to refuse the call. */
  approve?: (decided: Reconciliation, round: number) => Step[];
  /** Forget a link that is being deleted even if something of it is left. */
  forgetAnyway?: boolean;
}

export interface TickResult {
  /** Without `approve`, its pairs and catalogs may have only some of the link's tables. */
  context: Context;
  /** What was tried, with the outcome. */
  attempted: Action[];
  /** What the plan still holds. */
  remaining: Action[];
  removed: boolean;
}

/** Observes, plans and acts until nothing more can be done now, then stores the conclusion and lets the lease go. */
export function tick(services: Services, lease: Lease, call: Call, request: TickRequest = {}): Promise<TickResult> {
  return withConnections(services, lease.link, call.deadline, async (connections) => {
    const { context, steps, report, attempted } = await work(connections, lease, call, request);
    const remaining = steps.map(({ action }) => action);
    const removed = context.state.phase === 'deleting' && (request.forgetAnyway || isTornDown(context));
    if (removed) {
      await lease.remove();
      services.fleet.forget();
      services.log.info('Removed the link.', { link: lease.link.spec.name });
    } else {
      await retireJobs(services, lease.link, context.jobs);
      await Promise.all([conclude(services, lease, report), connections.databases.close()]);
      await dispatchJobs(services, lease.link, context.jobs);
    }
    return { context, attempted, remaining, removed };
  });
}

interface Outcome extends Reconciliation {
  attempted: Action[];
}

async function work(
  connections: LinkConnections,
  lease: Lease,
  { by, deadline }: Call,
  { approve }: TickRequest,
): Promise<Outcome> {
  const beganAt = Date.now();
  let stopAt = Math.min(beganAt + BUSY_LIMIT_MS, deadline - ROUND_MS);
  const attempted: Action[] = [];
  const tries = new Map<string, Action[]>();
  const triesOf = (step: Step): Action[] => tries.get(step.action.id) ?? [];
  const isSpent = (step: Step): boolean =>
    triesOf(step).length >= MOST_RUNS_OF_A_STEP || triesOf(step).some(({ error }) => error);
  let settleUntil = 0;

  // A function of its own, so that what one round saw can be freed while the next one observes.
  const runRound = async (round: number): Promise<Outcome | undefined> => {
    // An approval may be of any table's step.
    const { context, conclusion } = await judge(connections, { full: approve !== undefined });
    if (round === 0) {
      // A large link's first observation can take all of that time. If there is time for another, the tick must still get to act.
      const observingMs = Date.now() - beganAt;
      stopAt = Math.max(stopAt, Math.min(Date.now() + BUSY_LIMIT_MS, deadline - ROUND_MS - observingMs));
    }
    const atLimit = exceededLimit(context);
    if (atLimit) {
      await beginRelease(connections.services, lease, atLimit);
      return undefined;
    }
    const { steps, report } = conclusion;
    const decided = { context, steps, report };
    const { state } = context;
    if (isFullyObserved(context)) {
      await recoverIntents(connections, steps);
      Object.assign(state, standingDecisions(state, steps));
    }
    for (const step of approve?.(decided, round) ?? []) {
      const { id } = step.action;
      if (triesOf(step).length > 0 || state.approved.some((approved) => approved.id === id)) continue;
      state.approved = [...state.approved, { id, by }];
      state.failures = state.failures.filter((failure) => failure.id !== id);
    }

    const next = Date.now() < stopAt ? nextSteps(context, steps, isSpent) : [];
    if (next.length > 0) {
      for (const outcome of await execute({ connections, lease, context, deadline, stopAt }, next)) {
        attempted.push(outcome);
        tries.set(outcome.id, [...(tries.get(outcome.id) ?? []), outcome]);
      }
      settleUntil = Date.now() + SETTLE_MS;
      return undefined;
    }
    if (round === 0 && state.stream.stop?.by === 'undecided') settleUntil = Date.now() + SETTLE_MS;
    if (!isInBetween(context) || Date.now() > Math.min(settleUntil, stopAt)) return { ...decided, attempted };
    await sleep(SETTLE_POLL_MS);
    return undefined;
  };

  for (let round = 0; ; round++) {
    const outcome = await runRound(round);
    if (outcome) return outcome;
  }
}

function isInBetween(context: Context): boolean {
  const { snapshot, state } = context;
  const subscription = snapshot.subscriber?.subscription;
  if (!subscription || !snapshot.source) return false;
  if (!subscription.enabled)
    return (
      subscription.workerPid !== null ||
      (state.paused && state.stream.progress?.atRest === false) ||
      state.stream.stop?.by === 'undecided'
    );
  const isTrying = (isApplyRetried(context) || isCopyRetried(context)) && subscription.disablesOnError;
  return (state.stream.troubleSince !== undefined || isTrying) && !state.gap;
}
