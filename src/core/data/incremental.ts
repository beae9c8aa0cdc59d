import type { Horizon } from '../model/row-task.ts';
import type { TableState } from '../model/table-state.ts';

/** Damage on disk changes a row without writing it, and only hashing every row finds that. */
const FULL_EVERY_MS = 7 * 86_400_000;
/** A cutover relies only on a full comparison that has just been made, as after a first copy. */
const FULL_BEFORE_CUTOVER_MS = 3_600_000;

/** What an incremental verify of a table may go on from, or why it must be a full one. */
export function startingPoint({ data }: TableState, now: number, isCutover: boolean): { since?: Horizon; fullBecause?: string } {
  if (data.difference) return { fullBecause: 'its rows differed last time' };
  if (data.suspicions.length > 0) return { fullBecause: 'its rows are suspect' };
  if (!data.proof) return { fullBecause: 'there is no earlier verify to go on from' };
  if (isCutover && now - data.proof.fullAt > FULL_BEFORE_CUTOVER_MS)
    return { fullBecause: 'its last full verify is over an hour old' };
  if (now - data.proof.fullAt > FULL_EVERY_MS) return { fullBecause: 'its last full verify is over a week old' };
  return { since: data.proof.horizon };
}
