import type { Context } from '../model/context.ts';
import { isActive } from '../model/job.ts';
import type { Proposal } from '../model/proposal.ts';
import type { TablePair } from '../model/table-pair.ts';
import { isReplicated, type TableState } from '../model/table-state.ts';
import { READS_BOTH } from './row-losses.ts';

// With `verifyEverySeconds`, every table is verified on that schedule. Without it there is the routine verify, which reads
// only the tables that were written to, and gives way to every other job.

export const FIRST_ROUTINE_MS = 15 * 60_000;
export const ROUTINE_EVERY_MS = 3_600_000;

/** Whether the link has a routine verify, and is free to begin a round of it. */
export function runsRoutine(context: Context): boolean {
  return context.spec.verifyEverySeconds === undefined && isQuiet(context);
}

function isQuiet({ state, jobs }: Context): boolean {
  const isStreaming = state.phase === 'running' && !state.paused && state.stream.troubleSince === undefined && !state.gap;
  return isStreaming && !state.cutover && !jobs.some(isActive);
}

/** Puts a table into this round, unless its write counts are those of the last round, and that one got a result. */
export function markForRoutine(stored: TableState, counts: string, now: number): void {
  const { routine, data } = stored;
  const hasResult = routine && ((data.verifiedAt ?? 0) > routine.at || data.difference !== undefined);
  if (!hasResult || routine.counts !== counts) stored.routine = { counts, at: now };
}

export function verifyOnSchedule(context: Context): Proposal[] {
  const { spec, state, pairs, now } = context;
  const { verifyEverySeconds } = spec;
  if (verifyEverySeconds === 0 || !isQuiet(context)) return [];
  if (verifyEverySeconds === undefined) {
    const isMarked = ({ stored: { routine, data }, syncState }: TablePair): boolean =>
      routine !== undefined && routine.at > (data.comparedAt ?? 0) && syncState === 'ready';
    return pairs.filter(isMarked).map((pair) => verify(pair, 'The routine verify reads the tables that were written to.', true));
  }
  if (now - state.verifiedAt < verifyEverySeconds * 1000) return [];
  const replicated = pairs.filter(({ stored }) => isReplicated(stored));
  if (replicated.some(({ syncState }) => syncState !== 'ready')) return [];
  return replicated.map((pair) => verify(pair, `The link is verified every ${verifyEverySeconds} s.`));
}

function verify({ name, source }: TablePair, reason: string, routine?: true): Proposal {
  return {
    kind: 'scheduled-verify',
    cause: 'requested',
    table: name,
    reason,
    hazards: [READS_BOTH],
    work: { job: 'verify', tableOid: source.oid, incremental: true, routine },
  };
}
