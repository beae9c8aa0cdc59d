import { checkCutover } from './cutover/aftermath.ts';
import { checkRowConflicts } from './data/row-conflicts.ts';
import { checkData } from './data/trust.ts';
import { checkCautions } from './link/cautions.ts';
import { checkFailedActions } from './link/failed-actions.ts';
import { checkFailover } from './link/failover.ts';
import { checkCoverage } from './link/publication.ts';
import { checkOtherPublications, checkPublicationOptions } from './link/publication-options.ts';
import { checkReachability } from './link/reachability.ts';
import { checkRelease, checkReleaseAtLimit } from './link/release.ts';
import { checkLostObjects } from './link/resync.ts';
import { checkOrphanSlots, checkRetainedWal, walFigures } from './link/retained-wal.ts';
import { checkSetUp } from './link/set-up.ts';
import { checkRefusal, checkStream } from './link/stream-findings.ts';
import { type Context, isEstablished, isFullyObserved, isOwnDatabase, slotOf } from './model/context.ts';
import { isSwitching } from './model/cutover.ts';
import { type Finding, worstFirst } from './model/finding.ts';
import type { LinkState } from './model/state.ts';
import type { Report, Status, TableStatus } from './model/status.ts';
import { isApplyRetried, isCopyRetried } from './model/stream.ts';
import type { Plan } from './plan.ts';
import { findingOf } from './schema/difference.ts';
import { checkLeftOut } from './tables/left-out.ts';
import { checkMissingOnSource, checkTableReadiness } from './tables/readiness.ts';

type Check = (context: Context, plan: Plan) => Finding[];

/** Among findings of one severity, a cause comes before its effects. */
const CHECKS: Check[] = [
  checkReachability,
  checkFailover,
  checkLostObjects,
  checkSetUp,
  checkMissingOnSource,
  checkTableReadiness,
  (context) => (isEstablished(context) ? (context.dialect.checkLink?.(context) ?? []) : []),
  checkRowConflicts,
  checkPublicationOptions,
  (context, { differences = [] }) => differences.flatMap((each) => findingOf(context, each)),
  checkRefusal,
  checkOtherPublications,
  checkCoverage,
  checkStream,
  checkRetainedWal,
  checkData,
  checkOrphanSlots,
  checkCautions,
  checkLeftOut,
  checkCutover,
];

export const MOST_FINDINGS = 1000;
const STOPS_ROWS: Finding['code'][] = ['slot-lost', 'publication-lost', 'subscription-lost', 'apply-blocked'];

function checksFor({ phase, cutover, release }: LinkState): Check[] {
  if (phase === 'deleting' || isSwitching(cutover)) return [checkCutover, checkReachability, checkRetainedWal];
  return release ? [checkReleaseAtLimit, checkRelease, checkReachability, checkRetainedWal] : CHECKS;
}

export function diagnose(context: Context, plan: Plan): Report {
  const checks = checksFor(context.state);
  const findings = worstFirst([...checks.flatMap((check) => check(context, plan)), ...checkFailedActions(context, plan.steps)]);
  const checkedAt = new Date(context.now).toISOString();
  return {
    status: statusOf(context, findings),
    findings: findings.slice(0, MOST_FINDINGS),
    ...walFigures(context),
    checkedAt,
  };
}

export function statusOf(context: Context, findings: Finding[]): Status {
  const { state, pairs } = context;
  if (state.phase === 'deleting') return 'deleting';
  if (isSwitching(state.cutover)) return state.cutover?.setback ? 'stalled' : 'provisioning';
  if (state.paused) return 'paused';
  if (state.resync?.isFirstCopy) return findings.some(({ severity }) => severity === 'critical') ? 'degraded' : 'copying';
  if (state.phase === 'provisioning' && !state.gap) return 'provisioning';
  // With the subscriber out of sight, the source still shows whether anything reads the slot.
  const flows = isOwnDatabase(context, 'subscriber')
    ? state.stream.troubleSince === undefined && !isApplyRetried(context) && !isCopyRetried(context)
    : Boolean(slotOf(context)?.activePid);
  if (!flows || state.resync || findings.some(({ code }) => STOPS_ROWS.includes(code))) return 'stalled';
  if (!isFullyObserved(context) || findings.some(({ severity }) => severity !== 'info')) return 'degraded';
  const isCopying = pairs.some(({ syncState, published, leaving }) => !leaving && (syncState !== 'ready' || !published));
  // The only suspicions that raise no warning are precautions whose job is on time.
  return isCopying || Object.values(state.tables).some(({ data }) => data.suspicions.length > 0) ? 'copying' : 'healthy';
}

export function tableStatuses(context: Context): TableStatus[] {
  const pairs = new Map(isFullyObserved(context) ? context.pairs.map((pair) => [pair.source.oid, pair]) : []);
  return Object.entries(context.state.tables).map(([oid, { name, phase, data }]) => {
    const pair = pairs.get(Number(oid));
    return {
      table: name,
      state: pair?.subscriber ? ((pair.published && pair.syncState) ?? 'not-subscribed') : pair ? 'missing' : 'unknown',
      phase,
      data: data.difference ? 'differs' : data.suspicions.length > 0 ? 'suspect' : 'trusted',
      verifiedAt: data.verifiedAt === undefined ? undefined : new Date(data.verifiedAt).toISOString(),
    };
  });
}
