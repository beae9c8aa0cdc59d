import { setTimeout as sleep } from 'node:timers/promises';
import type { Action, Step } from '../core/action.ts';
import { isTornDown } from '../core/actions/tear-down.ts';
import { diagnose } from '../core/diagnose.ts';
import { plan } from '../core/plan.ts';
import { forgetStaleDecisions, nextSteps } from '../core/policy.ts';
import { isFullyObserved, type Situation } from '../core/situation.ts';
import { conclude } from './conclude.ts';
import { execute, recoverIntent } from './execute.ts';
import { dispatchJobs, retireJobs } from './jobs/order.ts';
import { look } from './look.ts';
import type { Lease } from './ports/registry.ts';
import type { Call, Services } from './services.ts';
import { type Visit, visiting } from './visit.ts';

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
  approve?: (steps: Step[], situation: Situation, round: number) => Step[];
  /** Forget a link that is being deleted even if something of it is left. */
  forgetAnyway?: boolean;
}

export interface TickResult {
  situation: Situation;
  /** What was tried, with the outcome. */
  attempted: Action[];
  /** What the plan still holds. */
  remaining: Action[];
  removed: boolean;
}

/** Observes, plans and acts until nothing more can be done now, then stores the conclusion and lets the lease go. */
export function tick(services: Services, lease: Lease, call: Call, request: TickRequest = {}): Promise<TickResult> {
  return visiting(services, lease.link, call.deadline, async (visit) => {
    const { situation, steps, attempted } = await work(visit, lease, call, request);
    const remaining = steps.map(({ action }) => action);
    const removed = situation.memory.phase === 'deleting' && (request.forgetAnyway || isTornDown(situation));
    if (removed) {
      await lease.remove();
      services.fleet.forget();
      services.log.info('Removed the link.', { link: lease.link.spec.name });
    } else {
      await retireJobs(services, lease.link, situation.jobs);
      await Promise.all([conclude(services, lease, diagnose(situation, steps)), visit.databases.close()]);
      await dispatchJobs(services, lease.link, situation.jobs);
    }
    return { situation, attempted, remaining, removed };
  });
}

interface Conclusion {
  situation: Situation;
  steps: Step[];
  attempted: Action[];
}

async function work(visit: Visit, lease: Lease, { by, deadline }: Call, { approve }: TickRequest): Promise<Conclusion> {
  const { memory } = visit.link;
  const stopAt = Math.min(Date.now() + BUSY_LIMIT_MS, deadline - ROUND_MS);
  const attempted: Action[] = [];
  const triesOf = (step: Step): Action[] => attempted.filter(({ id }) => id === step.action.id);
  const isSpent = (step: Step): boolean =>
    triesOf(step).length >= MOST_RUNS_OF_A_STEP || triesOf(step).some(({ error }) => error);
  let settleUntil = 0;

  // A function of its own, so that what one round saw can be freed while the next one looks.
  const runRound = async (round: number): Promise<Conclusion | undefined> => {
    const situation = await look(visit);
    const steps = plan(situation);
    if (isFullyObserved(situation)) {
      await recoverIntent(visit, steps);
      forgetStaleDecisions(memory, steps);
    }
    for (const step of approve?.(steps, situation, round) ?? []) {
      const { id } = step.action;
      if (triesOf(step).length > 0 || memory.approved.some((approved) => approved.id === id)) continue;
      memory.approved.push({ id, by });
      memory.failures = memory.failures.filter((failure) => failure.id !== id);
    }

    const next = Date.now() < stopAt ? nextSteps(situation, steps, isSpent) : [];
    if (next.length > 0) {
      attempted.push(...(await execute({ visit, lease, situation, deadline }, next)));
      settleUntil = Date.now() + SETTLE_MS;
      return undefined;
    }
    if (round === 0 && memory.stream.stop?.by === 'undecided') settleUntil = Date.now() + SETTLE_MS;
    if (!isInBetween(situation) || Date.now() > Math.min(settleUntil, stopAt)) return { situation, steps, attempted };
    await sleep(SETTLE_POLL_MS);
    return undefined;
  };

  for (let round = 0; ; round++) {
    const conclusion = await runRound(round);
    if (conclusion) return conclusion;
  }
}

function isInBetween({ snapshot, memory }: Situation): boolean {
  const subscription = snapshot.subscriber?.subscription;
  if (!subscription || !snapshot.source) return false;
  if (!subscription.enabled) return subscription.workerPid !== null || memory.stream.stop?.by === 'undecided';
  return memory.stream.troubleSince !== undefined && !memory.gap;
}
