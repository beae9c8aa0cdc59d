import { fenceNewTables } from './cutover/aftermath.ts';
import { acceptRows, repairRows } from './data/repairs.ts';
import { removeConflictingRows, rowConflicts } from './data/row-conflicts.ts';
import { verifyOnSchedule } from './data/scheduled-verify.ts';
import { refreshConnection } from './link/credentials.ts';
import { disableSubscription, restart, resume } from './link/pause.ts';
import { provision } from './link/provision.ts';
import { createPublication, publishTables, unpublishTables } from './link/publication.ts';
import { readOwnPublication, restorePublication } from './link/publication-options.ts';
import { refreshSubscription } from './link/refresh.ts';
import { release } from './link/release.ts';
import { tearDown } from './link/tear-down.ts';
import { findMirrorDifferences } from './mirror/mirror.ts';
import { mayHaveOffers } from './mirror/offers.ts';
import { cancelBuilds } from './mirror/tables.ts';
import { withdrawFromApply } from './mirror/withdraw.ts';
import { type Context, isFullyObserved, isOwnDatabase, slotOf } from './model/context.ts';
import { isSwitching } from './model/cutover.ts';
import { type Definition, isInvalidIndex } from './model/definition.ts';
import { gateOf } from './model/gate.ts';
import { mirrorsUnasked } from './model/policy.ts';
import { actionIdOf, isJobOrder, type Proposal, type Step } from './model/proposal.ts';
import { mirrors } from './model/spec.ts';
import { isBoundToFail, isCopyStuck, isFailing, keepsFailing } from './model/stream.ts';
import { isMapped, type MappedTable } from './model/table-pair.ts';
import { STREAM_TO_REACH_IT } from './model/waits.ts';
import { stricterRules } from './schema/constraints.ts';
import { isMirrored } from './schema/dependents.ts';
import { type Difference, type DifferenceKind, proposalsOf } from './schema/difference.ts';
import { queuedTogether } from './schema/new-columns.ts';
import { findDifferences } from './tables/differences.ts';
import { recover, unsubscribeDetached } from './tables/recovery.ts';
import { replaceTable } from './tables/replace-table.ts';
import { excludeColumns, setLogged, setReplicaIdentities, unpublishUnwritable } from './tables/source-writes.ts';

type Planner = (context: Context, differences: readonly Difference[]) => Proposal[];

/** A worker that is merely starting is not worth reading the stream for. */
const START_UP_MS = 1000;

function forEachTable(planner: (context: Context, pair: MappedTable) => Proposal[]): Planner {
  return (context) => context.pairs.filter(isMapped).flatMap((pair) => planner(context, pair));
}

/** The fixes of these kinds of difference, in this order. */
function fixing(...kinds: DifferenceKind[]): Planner {
  return (_, differences) => kinds.flatMap((kind) => proposalsOf(differences.filter((each) => each.kind === kind)));
}

/** The quick remedies, in the order in which they run: a name is freed before it is used, and a type is made before its column. */
const STRUCTURE: Planner[] = [
  // Queued binary values would fit neither another type nor a stand-in.
  fixing('binary-transfer'),
  (context) => context.dialect.upkeep?.(context) ?? [],
  restorePublication,
  unsubscribeDetached,
  fixing('type-name', 'missing-type', 'type-definition', 'label-name', 'missing-label'),
  fixing('table-name', 'stricter-constraint', 'required-column', 'column-name', 'spent-stand-in'),
  fixing('missing-column', 'column-type', 'key', 'generated-column'),
  fixing('old-partition', 'missing-partition', 'missing-table', 'inheritance', 'queued-column'),
  removeConflictingRows,
  withdrawFromApply,
];

const SET_UP: Planner[] = [unpublishTables, createPublication, publishTables, provision, readOwnPublication];

const AFTERWARDS: Planner[] = [
  refreshSubscription,
  fenceNewTables,
  fixing('temporary-default', 'extra-column'),
  forEachTable(repairRows),
  forEachTable(acceptRows),
  forEachTable(replaceTable),
  verifyOnSchedule,
];

export interface Plan {
  steps: Step[];
  /** How the two schemas differ. The steps that change a schema come from these, and so do the findings about one. */
  differences?: Difference[];
}

/** Everything that would bring the link to what its spec asks, whoever may run it. */
export function plan(context: Context): Plan {
  const { state, snapshot } = context;
  if (state.phase === 'deleting') return { steps: tearDown(context).map(gateOf(context)) };
  if (state.release) return { steps: release(context).map(gateOf(context)) };
  if (isSwitching(state.cutover)) return { steps: [] };
  const forSource = [
    ...setReplicaIdentities(context),
    ...setLogged(context),
    ...unpublishUnwritable(context),
    ...excludeColumns(context),
  ];
  if (!isOwnDatabase(context, 'subscriber')) return { steps: forSource.map(gateOf(context)) };

  const differences = findDifferences(context);
  const ask = (planners: Planner[]): Proposal[] =>
    isFullyObserved(context) ? planners.flatMap((planner) => planner(context, differences)) : [];
  const structure = ask(STRUCTURE);
  const hasRemedy = structure.some((each) => mayUnblock(context, each)) || rowConflicts(context).length > 0;
  const recovery = hasRemedy || !isFailing(context) || breaksOwnersRule(context) ? [] : ask([recover]);
  const isExplained = hasRemedy || Boolean(snapshot.stalled?.refusal ?? snapshot.copyRefusal);
  const ofMirror = findMirrorDifferences(context, structure);
  const mirror = proposalsOf(ofMirror);
  const proposals = [
    ...forSource,
    ...disableSubscription(context),
    ...refreshConnection(context),
    ...cancelBuilds(context),
    ...structure,
    ...recovery,
    ...ask(SET_UP).map((proposal) => afterEarlyBuilds(context, proposal, mirror)),
    ...resume(context, isExplained),
    ...restart(context, isExplained),
    ...ask(AFTERWARDS),
    ...mirror,
  ];
  const steps = merged(proposals)
    .map(gateOf(context, recovery))
    .filter(({ optional, action }) => !(optional && state.declined.includes(action.id)))
    .map((step) => withOwner(context, step));
  return { steps, differences: [...differences, ...ofMirror] };
}

/** Until there is a slot, indexes are built without CONCURRENTLY, which is quicker, and the source keeps no WAL meanwhile. */
function afterEarlyBuilds(context: Context, proposal: Proposal, mirror: readonly Proposal[]): Proposal {
  const { state, snapshot, spec } = context;
  if (proposal.kind !== 'create-slot' || !state.resync?.isFirstCopy) return proposal;
  const isDue = (each: Proposal): boolean =>
    each.kind === 'create-index' &&
    each.cause === 'definition' &&
    !each.waitingFor &&
    !state.failures.some(({ id }) => id === actionIdOf(each));
  const isBuilding = Boolean(snapshot.builds?.pids.length) || (mirrorsUnasked(spec) && mirror.some(isDue));
  return isBuilding ? { ...proposal, waitingFor: proposal.waitingFor ?? 'the indexes to be built' } : proposal;
}

/** Passing over the transaction would not help, since a repair would meet the same constraint. */
function breaksOwnersRule(context: Context): boolean {
  return context.pairs.filter(isMapped).some((pair) => stricterRules(context, pair).some(({ isCause }) => isCause));
}

/** Apply cannot write to a table of a role that the subscription's owner may not become, as a rotated login can be. */
function withOwner({ state: { subscriptionOwner: owner }, snapshot }: Context, step: Step): Step {
  const { work } = step;
  const isOwnersOwn = owner === undefined || owner === snapshot.subscriber?.login.name;
  return isOwnersOwn || isJobOrder(work) || work.role !== 'subscriber' ? step : { ...step, work: { ...work, owner } };
}

/** A remedy that the server has refused explains nothing any more. */
function mayUnblock({ state }: Context, proposal: Proposal): boolean {
  if (!proposal.unblocks || proposal.waitingFor) return false;
  return !state.failures.some(({ id, transient }) => !transient && id === actionIdOf(proposal));
}

/** Whether apply is failing and the catalogs alone do not say why, whether it is time for a change, or which new column is which. */
export function needsPeek(context: Context): boolean {
  const { state, now } = context;
  const { stop, skipping, troubleSince = now } = state.stream;
  const isStopped = isFailing(context) && (stop !== undefined || now - troubleSince >= START_UP_MS);
  // Each try of a large transaction can last until the next begins, so that no check ever finds apply stopped.
  const isStuck = !skipping && (isStopped || (isBoundToFail(context) && state.stream.refusedLsn === undefined));
  if (!isStuck || state.gap || state.resync || !slotOf(context) || !isFullyObserved(context)) return false;
  if (context.pairs.filter(isMapped).some((pair) => queuedTogether(context, pair).length > 0)) return true;
  const differences = findDifferences(context);
  const structure = STRUCTURE.flatMap((planner) => planner(context, differences));
  return (
    !structure.some((each) => mayUnblock(context, each)) || structure.some(({ waitingFor }) => waitingFor === STREAM_TO_REACH_IT)
  );
}

/** Whether the plan has a use for the two databases' functions, views and the like. */
export function needsDefinitions(context: Context): boolean {
  if (!isFullyObserved(context)) return false;
  const kinds: DifferenceKind[] = ['missing-type', 'column-type', 'generated-column'];
  if (mirrors(context.spec) || context.pairs.some(mayHaveOffers)) return true;
  return findDifferences(context).some(({ kind, fix }) => fix && kinds.includes(kind));
}

/** Whether the mirror may have left a statement running on the subscriber. */
export function mayBeBuilding(context: Context): boolean {
  const { mirror } = context.state;
  const isOursAndInvalid = (each: Definition): boolean => isInvalidIndex(each) && isMirrored(context, each);
  const existing = mirror && context.snapshot.definitions?.subscriber.all;
  return Object.values(mirror?.awaited ?? {}).some(({ tries }) => tries > 0) || (existing?.some(isOursAndInvalid) ?? false);
}

/** Whether a first copy is failing. */
export function needsTrialCopy(context: Context): boolean {
  const isCopying = context.pairs.some(({ syncState }) => syncState === 'copying' || syncState === 'waiting');
  return (
    isCopying &&
    !context.state.paused &&
    (context.state.stream.stop?.by === 'error' || isCopyStuck(context) || keepsFailing(context))
  );
}

/** Partitions and children that are replicated one by one all call for the same change to their parent, which can be made only once. */
function merged(proposals: Proposal[]): Proposal[] {
  const byWork = new Map<unknown, Proposal>();
  for (const proposal of proposals) {
    const { kind, work, waitingFor, before = [], ifApproved = [] } = proposal;
    const key = isJobOrder(work) || work.statements.length === 0 ? proposal : `${kind} ${work.statements.join(';')}`;
    const same = byWork.get(key);
    const effects = { before: [...(same?.before ?? []), ...before], ifApproved: [...(same?.ifApproved ?? []), ...ifApproved] };
    // It is time as soon as the stream has reached the change in any of them.
    byWork.set(key, same ? { ...same, ...effects, waitingFor: same.waitingFor && waitingFor } : proposal);
  }
  return [...byWork.values()];
}
