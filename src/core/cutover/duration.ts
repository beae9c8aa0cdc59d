import type { Link } from '../model/link.ts';
import { type Cutover, tableEntries } from '../model/state.ts';

/** What a step before the pause may take for each table or partition, on a slow machine. Most read both schemas whole. */
const STEP_MS_PER_TABLE = 10;
/** Whoever has said to proceed may have paused the clients, and must not be surprised by a pause that begins much later. */
const PAUSE_BEGINS_WITHIN_MS = 2 * 60_000;
/** A check that began in time has ended its pause by then. */
const PAUSE_ENDS_WITHIN_MS = 7 * 60_000;

/** Whether one step of these links' cutovers can be expected to fit. If not, it is left to a check, which has longer than a call. */
export function fitsInto(links: readonly Link[], remainingMs: number): boolean {
  const tables = links.flatMap(({ state }) => tableEntries(state));
  const withPartitions = tables.reduce((sum, [, { fingerprint }]) => sum + fingerprint.source.length, 0);
  return withPartitions * STEP_MS_PER_TABLE <= Math.max(0, remainingMs);
}

export function isTooLateToPause(releasedAt: number, now: number): boolean {
  return now - releasedAt > PAUSE_BEGINS_WITHIN_MS;
}

/** Whether the pause was left to a check, and is worth waiting for. */
export function isPausePending({ step, releasedAt, setback }: Cutover, now: number): boolean {
  const isUnsettled = (step === 'ready' || step === 'switching') && !setback;
  return isUnsettled && releasedAt !== undefined && now - releasedAt <= PAUSE_ENDS_WITHIN_MS;
}
