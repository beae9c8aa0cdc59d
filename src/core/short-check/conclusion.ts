import { tableStatuses } from '../diagnose.ts';
import { type Context, isFullyObserved, type Observation, slotOf } from '../model/context.ts';
import { isSwitching } from '../model/cutover.ts';
import type { Job } from '../model/job.ts';
import { reached } from '../model/lsn.ts';
import type { Step } from '../model/proposal.ts';
import { hasFields, isSame } from '../model/same.ts';
import type { Answers } from '../model/snapshot.ts';
import type { LinkSpec } from '../model/spec.ts';
import type { LinkState } from '../model/state.ts';
import type { Report, TableStatus } from '../model/status.ts';
import { keepsFailing } from '../model/stream.ts';
import type { TableState } from '../model/table-state.ts';
import type { Reconciliation } from '../reconcile.ts';
import { steadyState } from './steady.ts';

/** All that a check goes by. */
export interface Evidence {
  /** The state is the one from before the check. */
  observation: Observation;
  answers: Answers;
  jobs: readonly Job[];
}

/** What a check concluded, and from what. That stays true whoever has checked the link since, so any later check may build on it. */
export interface Conclusion extends Evidence {
  state: LinkState;
  steps: Step[];
  report: Report;
  tables: TableStatus[];
  /** The tables that time or the stream may move on, and those that this check changed. Undefined if that could be any. */
  unsettled: number[] | undefined;
}

export function conclusionOf(evidence: Evidence, { context, steps, report }: Reconciliation): Conclusion {
  const before = evidence.observation.state;
  const tables = reusing(before.tables, context.state.tables);
  const state = { ...context.state, tables: isSame(before.tables, tables) ? before.tables : tables };
  // A short check cannot change any of this, so only a full one has to ask.
  const linkWide = (spec: LinkSpec, of: LinkState): unknown => [spec, Object.keys(of.tables), steadyState(of)];
  const hasChanged = !isSame(linkWide(evidence.observation.spec, before), linkWide(context.spec, state));
  const unsettled =
    hasChanged || awaitsStream(context, steadyState(state)) ? undefined : unsettledTables(evidence, context, tables);
  return { ...evidence, state, steps, report, tables: tableStatuses(context), unsettled };
}

/** Keeps the object of each table that has not changed, by which the registry and the next check can tell so at a glance. */
export function reusing(earlier: LinkState['tables'], tables: LinkState['tables']): LinkState['tables'] {
  const reused: LinkState['tables'] = {};
  for (const [oid, stored] of Object.entries(tables)) {
    const same = earlier[oid];
    reused[oid] = same && isSame(same, stored) ? same : stored;
  }
  return reused;
}

export function changesTo(earlier: LinkState['tables'], tables: LinkState['tables']): LinkState['tables'] {
  return Object.fromEntries(Object.entries(tables).filter(([oid, stored]) => stored !== earlier[oid]));
}

/** Those of `judged` that the next check has to look at, whatever else it finds. */
export function unsettledTables(evidence: Evidence, context: Context, judged: LinkState['tables']): number[] | undefined {
  if (!isOrdinary(context, evidence.answers)) return undefined;
  const waiting = Object.entries(judged).flatMap(([oid, stored]) => (isWaiting(context, stored) ? oid : []));
  // Definitions are compared all at once, and what is made of them goes by the state of every table.
  if (evidence.answers.definitions && waiting.length > 0) return undefined;
  return [...waiting, ...Object.keys(changesTo(evidence.observation.state.tables, judged))].map(Number);
}

/** Whether nothing is under way that concerns the link as a whole. */
function isOrdinary(context: Context, { stalled, streamError, builds }: Answers): boolean {
  const { state, snapshot } = context;
  const isRunning =
    state.phase === 'running' && !(state.gap || state.resync || state.release || state.recovery || isSwitching(state.cutover));
  const isCopied = snapshot.subscriber?.subscription?.tables.every((table) => table.state === 'ready') ?? false;
  const isStuck = keepsFailing(context) || Boolean(streamError ?? stalled?.refusal ?? stalled?.conflicts[0]);
  return isRunning && isCopied && !isStuck && !builds && isFullyObserved(context) && snapshot.outages.length === 0;
}

function isWaiting(context: Context, stored: TableState): boolean {
  const { phase, data } = stored;
  const isInDoubt = data.suspicions.length > 0 || data.difference !== undefined;
  return phase !== 'streaming' || isInDoubt || awaitsStream(context, { ...stored, fingerprint: undefined });
}

/** Whether any part of a state holds a position that the stream has yet to reach. */
function awaitsStream(context: Context, part: unknown): boolean {
  if (Array.isArray(part)) return part.some((each) => awaitsStream(context, each));
  if (!hasFields(part)) return false;
  if (typeof part.lsn === 'string') return !reached(slotOf(context)?.confirmedLsn ?? '0/0', part.lsn);
  return Object.values(part).some((each) => awaitsStream(context, each));
}
