import { type CutoverRequest, type CutoverStep, isBeforePause } from '../model/cutover.ts';
import type { Finding } from '../model/finding.ts';
import type { Cutover } from '../model/state.ts';

/** How long a step before the pause may keep failing. */
const PATIENCE_MS = 15_000;
/** How long a cutover is held at `ready`, unless it says otherwise. Its slot keeps WAL on the subscriber meanwhile. */
const HOLD_SECONDS = 3600;
/** A step whose DDL has made the application wait for this long is not tried again. */
const MOST_QUEUED_MS = 2000;
const MOST_FINDINGS_KEPT = 20;

export function newCutover(request: CutoverRequest, jobId: string, step: 'assessing' | 'fencing', now: number): Cutover {
  return movedOn({ ...request, jobId, number: now, step, steps: [], pauseMs: null, findings: [] }, step, now);
}

export function movedOn(cutover: Cutover, step: CutoverStep, now: number): Cutover {
  return { ...cutover, step, steps: [...cutover.steps, { step, at: new Date(now).toISOString() }], setback: undefined };
}

export function beganAt({ steps }: Cutover, step: CutoverStep): number | undefined {
  const found = steps.find((each) => each.step === step);
  return found && Date.parse(found.at);
}

export function isHeldTooLong(cutover: Cutover, now: number): boolean {
  return now - (beganAt(cutover, 'ready') ?? 0) > (cutover.holdSeconds ?? HOLD_SECONDS) * 1000;
}

export function givenUp(cutover: Cutover, error: string, findings: Finding[], now: number): Cutover {
  const pausedAt = beganAt(cutover, 'switching');
  const pauseMs = pausedAt === undefined ? null : Math.min(now - pausedAt, cutover.maxPauseSeconds * 1000);
  return { ...movedOn(cutover, 'undoing', now), error, findings: findings.slice(0, MOST_FINDINGS_KEPT), pauseMs };
}

/** Adds what is left for a person to do. A step that is run again finds the same. */
export function withFindings(cutover: Cutover, findings: readonly Finding[]): Cutover {
  const added = findings.filter(({ message }) => !cutover.findings.some((known) => known.message === message));
  return { ...cutover, findings: [...cutover.findings, ...added].slice(0, MOST_FINDINGS_KEPT) };
}

/** From the pause on, a step is tried until it works. Whoever has said to proceed may have paused the clients, and cannot wait. */
export function setBack(cutover: Cutover, message: string, findings: Finding[], now: number): Cutover {
  const since = cutover.setback?.since ?? now;
  const hasTriedEnough = now - since >= PATIENCE_MS || (cutover.queuedMs ?? 0) > MOST_QUEUED_MS;
  const isRefused = findings.some(({ code }) => code === 'data-differs' || cutover.step === 'assessing');
  const isFinal = cutover.released || hasTriedEnough || isRefused;
  return isBeforePause(cutover) && isFinal
    ? givenUp(cutover, message, findings, now)
    : { ...cutover, setback: { message, since } };
}
