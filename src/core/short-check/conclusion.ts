import { tableStatuses } from '../diagnose.ts';
import { type Context, isFullyObserved, type Observation, slotOf } from '../model/context.ts';
import { isSwitching } from '../model/cutover.ts';
import type { Job } from '../model/job.ts';
import { reached } from '../model/lsn.ts';
import type { MirrorState } from '../model/mirror-state.ts';
import type { Step } from '../model/proposal.ts';
import { hasFields, isSame } from '../model/same.ts';
import type { Answers } from '../model/snapshot.ts';
import type { LinkSpec } from '../model/spec.ts';
import { type LinkState, tableEntries } from '../model/state.ts';
import type { Report, TableStatus } from '../model/status.ts';
import { keepsFailing } from '../model/stream.ts';
import { awaitsPublishing } from '../model/table-pair.ts';
import type { TableState } from '../model/table-state.ts';
import type { Decision } from '../reconcile.ts';
import { differingEntries, isEmpty, type MirrorEntries } from './mirror-entries.ts';
import { steadyState } from './steady.ts';

/** While more tables than this are copied, a conclusion is soon out of date, and not worth its memory. */
const MOST_COPIES = 100;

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
  /** Undefined unless the definitions were read. */
  definitions: OfDefinitions | undefined;
}

interface OfDefinitions {
  /** The keys of those that the mirror has yet to make, change or drop. */
  open: string[];
  /** What this check changed in the mirror's state. */
  changed: MirrorEntries;
  /** Neither time nor the stream can change what was concluded of them. */
  areAtRest: boolean;
}

export function conclusionOf(evidence: Evidence, decided: Decision): Conclusion {
  const { context, steps, report } = decided;
  const before = evidence.observation.state;
  const tables = reusing(before.tables, context.state.tables);
  const definitions = ofDefinitions(evidence, decided, before.mirror);
  const mirror = definitions && isEmpty(definitions.changed) && before.mirror ? before.mirror : context.state.mirror;
  const state = { ...context.state, tables: isSame(before.tables, tables) ? before.tables : tables, mirror };
  // A short check cannot change any of this, so only a full one has to ask.
  const linkWide = (spec: LinkSpec, of: LinkState): unknown => [spec, steadyState(of)];
  const hasChanged =
    hasLostTable(before, state) || !isSame(linkWide(evidence.observation.spec, before), linkWide(context.spec, state));
  const unsettled =
    hasChanged || awaitsStream(context, steadyState(state)) ? undefined : unsettledTables(evidence, context, tables);
  return { ...evidence, state, steps, report, tables: tableStatuses(context), unsettled, definitions };
}

function hasLostTable(before: LinkState, now: LinkState): boolean {
  return tableEntries(before).some(([oid]) => !(oid in now.tables));
}

/** `earlier` is the mirror's state that the reconciliation began with. */
export function ofDefinitions(
  { answers }: Evidence,
  { context, openDefinitions }: Decision,
  earlier: MirrorState | undefined,
): OfDefinitions | undefined {
  if (!answers.definitions) return undefined;
  const { mirror } = context.state;
  const changed = differingEntries(earlier, mirror);
  const isUnderWay = answers.builds !== undefined || awaitsStream(context, mirror?.awaited) || hasWaitingTable(context);
  return { open: openDefinitions, changed, areAtRest: isEmpty(changed) && !isUnderWay };
}

/** What is made of the definitions goes by the states of their tables. */
export function hasWaitingTable(context: Context): boolean {
  return Object.values(context.state.tables).some((stored) => isWaiting(context, stored));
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
  const unpublished = context.pairs.flatMap((pair) => (awaitsPublishing(context, pair) ? pair.source.oid : []));
  return [...waiting, ...unpublished, ...Object.keys(changesTo(evidence.observation.state.tables, judged))].map(Number);
}

/** Whether nothing is under way that concerns the link as a whole. */
function isOrdinary(context: Context, { stalled, streamError }: Answers): boolean {
  const { state, snapshot, pairs } = context;
  const isRunning =
    state.phase === 'running' && !(state.gap || state.resync || state.release || state.recovery || isSwitching(state.cutover));
  const uncopied = snapshot.subscriber?.subscription?.tables.filter((table) => table.state !== 'ready');
  const isOfLink = ({ oid }: { oid: number }): boolean => pairs.some(({ subscriber }) => subscriber?.oid === oid);
  const copiesFew = uncopied !== undefined && uncopied.length <= MOST_COPIES && uncopied.every(isOfLink);
  const isStuck = keepsFailing(context) || Boolean(streamError ?? stalled?.refusal ?? stalled?.conflicts[0]);
  return isRunning && copiesFew && !isStuck && isFullyObserved(context) && snapshot.outages.length === 0;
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
