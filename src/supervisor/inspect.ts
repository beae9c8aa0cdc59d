import { cutOverReport } from '../core/cutover/aftermath.ts';
import { type Action, planIdOf } from '../core/model/action.ts';
import { type Context, slotOf } from '../core/model/context.ts';
import { digest } from '../core/model/digest.ts';
import { type FirstCopy, viewFirstCopy } from '../core/model/job.ts';
import type { Link } from '../core/model/link.ts';
import { withApproval } from '../core/model/policy.ts';
import { type LinkSpec, mirrors } from '../core/model/spec.ts';
import type { Report, TableStatus } from '../core/model/status.ts';
import { type Reconciliation, reconcile } from '../core/reconcile.ts';
import { type SideBySide, sideBySide } from '../core/schema/side-by-side.ts';
import type { Judgement } from '../core/short-check/short-check.ts';
import { withConnections } from './connections.ts';
import { explainFindings } from './detect.ts';
import { Failure } from './failure.ts';
import { judge } from './judge.ts';
import { getBriefLink, getLink } from './lease.ts';
import type { Call, Services } from './services.ts';
import { SharedObservations } from './shared-observation.ts';

const MOST_TRIES = 3;

interface Health extends Report {
  direction: NonNullable<LinkSpec['direction']>;
  tables: TableStatus[];
  firstCopy?: FirstCopy | undefined;
  /** How far the source has written, and how far the subscriber has confirmed. */
  sourceLsn: string | null;
  appliedLsn: string | null;
}

interface Plan {
  planId: string;
  actions: Action[];
  /** The definitions could not be read, so the mirror's actions are missing. */
  incomplete?: true;
}

interface Inspection {
  link: Link;
  /** A link that is cut over has nothing to observe. */
  judgement: Judgement | undefined;
  /** These are worked out once, by the first of the callers who share the observation to need them. */
  decided?: Reconciliation;
  health?: Promise<Health>;
  healthWithValues?: Promise<Health>;
}

const observationsOf = new WeakMap<Services, SharedObservations<Inspection>>();

/** An observation that began after the call. Other callers may be given the same. */
async function inspect(services: Services, name: string, call: Call): Promise<Inspection> {
  const observations = observationsOf.get(services) ?? new SharedObservations();
  observationsOf.set(services, observations);
  return observations.join(await getBriefLink(services, name), call.deadline, (deadline) => inspectNow(services, name, deadline));
}

/** Observes without the lease, and stores nothing. */
async function inspectNow(services: Services, name: string, deadline: number): Promise<Inspection> {
  for (let tries = 1; ; tries++) {
    const link = await getLink(services, name);
    const before = link.state;
    if (before.phase === 'cut-over') return { link, judgement: undefined };
    const judgement = await withConnections(services, link, deadline, judge);
    // Meanwhile a tick may have made rows suspect and removed the evidence, or made a change that would pass for a person's.
    const latest = await getBriefLink(services, name);
    const hasRaised = link.state.lastSuspicion !== before.lastSuspicion;
    const isCurrent =
      latest.state.lastSuspicion === before.lastSuspicion &&
      latest.state.cutover?.step === before.cutover?.step &&
      !(hasRaised && digest(latest.state.stream) !== digest(before.stream));
    if (isCurrent || tries === MOST_TRIES) return { link, judgement };
  }
}

async function inspectEveryTable(services: Services, name: string, call: Call): Promise<Reconciliation | undefined> {
  const inspection = await inspect(services, name, call);
  if (!inspection.judgement) return undefined;
  const { context, conclusion, isShort } = inspection.judgement;
  const { observation, jobs, answers, steps, report } = conclusion;
  inspection.decided ??= isShort ? reconcile(observation, jobs, answers) : { context, steps, report };
  return inspection.decided;
}

/** With `showsValues`, which is for a caller who may repair, findings quote errors that can hold a row's values. */
export async function readHealth(services: Services, name: string, call: Call, showsValues = false): Promise<Health> {
  const inspection = await inspect(services, name, call);
  const variant = showsValues ? 'healthWithValues' : 'health';
  inspection[variant] ??= healthOf(services, inspection, showsValues);
  return inspection[variant];
}

async function healthOf(services: Services, inspection: Inspection, showsValues: boolean): Promise<Health> {
  const { link, judgement } = inspection;
  const { direction = 'forward' } = link.spec;
  if (!judgement) return { ...cutOverReport(link, services.clock()), direction, tables: [], sourceLsn: null, appliedLsn: null };
  const { context, conclusion } = judgement;
  const { observation, jobs, answers } = conclusion;
  const hasValues = showsValues && Boolean(answers.stalled ?? answers.streamError ?? answers.copyRefusal);
  const withValues = { ...observation, showsValues };
  const { report } = hasValues ? reconcile(withValues, jobs, answers) : conclusion;
  return {
    ...report,
    direction,
    findings: await explainFindings(services, link, report, showsValues),
    tables: conclusion.tables,
    firstCopy: jobs.map((job) => viewFirstCopy(job, services.clock())).find(Boolean),
    sourceLsn: context.snapshot.source?.flushLsn ?? null,
    appliedLsn: slotOf(context)?.confirmedLsn ?? null,
  };
}

export async function readPlan(services: Services, name: string, call: Call): Promise<Plan> {
  const { context, steps = [] } = (await inspectEveryTable(services, name, call)) ?? {};
  const actions = context ? steps.map(({ action }) => withApproval(context.state, action)) : [];
  if (context && actions.length === 0) assertObserved(context);
  const isMirroring = context && mirrors(context.spec) && context.state.phase !== 'deleting' && !context.state.release;
  return { planId: planIdOf(actions), actions, ...(isMirroring && !context.snapshot.definitions && { incomplete: true }) };
}

export async function readStructure(services: Services, name: string, call: Call, table?: string): Promise<SideBySide[]> {
  const context = (await inspectEveryTable(services, name, call))?.context;
  if (!context) return [];
  assertObserved(context);
  return context.pairs.filter((pair) => table === undefined || pair.name === table).map(sideBySide);
}

/** For answers that would otherwise pass off "unknown" as "nothing". */
export function assertObserved({ snapshot }: Context): void {
  const outage = snapshot.outages.find(({ role }) => role !== 'sourceAdmin');
  if (!outage) return;
  const message = `The ${outage.role} cannot be read: ${outage.message}. Try again once it is back.`;
  throw new Failure('upstream', `${outage.role}-unreachable`, message);
}
