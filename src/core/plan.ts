import { fenceNewTables } from './cutover/aftermath.ts';
import { removeConflictingRows, rowConflicts } from './data/row-conflicts.ts';
import { verifyOnSchedule } from './data/scheduled-verify.ts';
import { acceptRows, repairRows } from './data/trust.ts';
import { refreshConnection } from './link/credentials.ts';
import { disableSubscription, restart, resume } from './link/pause.ts';
import { provision } from './link/provision.ts';
import { createPublication, publishTables, unpublishTables } from './link/publication.ts';
import { readOwnPublication, restorePublication } from './link/publication-options.ts';
import { refreshSubscription } from './link/refresh.ts';
import { release } from './link/release.ts';
import { tearDown } from './link/tear-down.ts';
import { type Mirror, mirrorSchema } from './mirror/mirror.ts';
import { cancelBuilds } from './mirror/tables.ts';
import { withdrawFromApply } from './mirror/withdraw.ts';
import { type Context, isFullyObserved, isOwnDatabase, STREAM_TO_REACH_IT, slotOf } from './model/context.ts';
import { isSwitching } from './model/cutover.ts';
import { type Definition, is } from './model/definition.ts';
import { gateOf } from './model/gate.ts';
import { isJobOrder, type Proposal, type Step, toStep } from './model/proposal.ts';
import { mirrors } from './model/spec.ts';
import { isBoundToFail, isCopyStuck, isFailing, keepsFailing } from './model/stream.ts';
import { isMapped, type MappedTable } from './model/table-pair.ts';
import { alterTypes } from './schema/alter-type.ts';
import { changeTypes, forceText } from './schema/change-type.ts';
import { dropConstraints, relaxExtraColumns, stricterRules } from './schema/constraints.ts';
import { createTypes, renameTypes } from './schema/custom-types.ts';
import { isMirrored } from './schema/dependents.ts';
import { addEnumLabels, renameEnumLabels } from './schema/enum-labels.ts';
import { dropColumns } from './schema/extra-columns.ts';
import { alignGeneratedColumns } from './schema/generated-columns.ts';
import { changeInheritance } from './schema/inheritance.ts';
import { changeKey } from './schema/keys.ts';
import { addColumns, queuedTogether, releaseDefaults } from './schema/new-columns.ts';
import { completeTable } from './schema/offers.ts';
import { createPartitions, detachPartitions } from './schema/partitions.ts';
import { renameColumns } from './schema/rename-columns.ts';
import { renameTables } from './schema/rename-tables.ts';
import { createTables } from './tables/create-table.ts';
import { recover, replaceTable, unsubscribeDetached } from './tables/recovery.ts';
import { excludeColumns, setLogged, setReplicaIdentities, unpublishUnwritable } from './tables/source-writes.ts';
import { addStandIns, dropStandIns } from './tables/stand-ins.ts';

type Planner = (context: Context) => Proposal[];

/** A worker that is merely starting is not worth reading the stream for. */
const START_UP_MS = 1000;

function forEachTable(planner: (context: Context, pair: MappedTable) => Proposal[]): Planner {
  return (context) => context.pairs.filter(isMapped).flatMap((pair) => planner(context, pair));
}

/** The quick remedies, in the order in which they run: a name is freed before it is used, and a type is made before its column. */
const STRUCTURE: Planner[] = [
  forceText,
  (context) => context.dialect.upkeep?.(context) ?? [],
  restorePublication,
  unsubscribeDetached,
  renameTypes,
  createTypes,
  alterTypes,
  renameEnumLabels,
  addEnumLabels,
  renameTables,
  forEachTable(dropConstraints),
  forEachTable(relaxExtraColumns),
  forEachTable(renameColumns),
  forEachTable(dropStandIns),
  forEachTable(addColumns),
  forEachTable(changeTypes),
  forEachTable(changeKey),
  forEachTable(alignGeneratedColumns),
  forEachTable(detachPartitions),
  forEachTable(createPartitions),
  createTables,
  changeInheritance,
  forEachTable(addStandIns),
  removeConflictingRows,
  withdrawFromApply,
];

const SET_UP: Planner[] = [unpublishTables, createPublication, publishTables, provision, readOwnPublication];

const AFTERWARDS: Planner[] = [
  refreshSubscription,
  fenceNewTables,
  forEachTable(releaseDefaults),
  forEachTable(dropColumns),
  forEachTable(repairRows),
  forEachTable(acceptRows),
  forEachTable(replaceTable),
  forEachTable(completeTable),
  verifyOnSchedule,
];

export interface Plan {
  steps: Step[];
  /** What the mirror has found, where the definitions were read. */
  mirror?: Mirror | undefined;
}

/** Everything that would bring the link to what its spec asks, whoever may run it. */
export function plan(context: Context): Plan {
  const { state, snapshot } = context;
  if (state.phase === 'deleting') return { steps: tearDown(context).map(toStep) };
  if (state.release) return { steps: release(context).map(toStep) };
  if (isSwitching(state.cutover)) return { steps: [] };
  const forSource = [
    ...setReplicaIdentities(context),
    ...setLogged(context),
    ...unpublishUnwritable(context),
    ...excludeColumns(context),
  ];
  if (!isOwnDatabase(context, 'subscriber')) return { steps: forSource.map(toStep) };
  const ask = (planners: Planner[]): Proposal[] =>
    isFullyObserved(context) ? planners.flatMap((planner) => planner(context)) : [];
  const structure = ask(STRUCTURE);
  const isOwnersRule = (): boolean =>
    context.pairs.filter(isMapped).some((pair) => stricterRules(context, pair).some(({ isCause }) => isCause));
  const hasRemedy = structure.some((each) => mayUnblock(context, each)) || rowConflicts(context).length > 0;
  const recovery = hasRemedy || !isFailing(context) || isOwnersRule() ? [] : ask([recover]);
  const isExplained = hasRemedy || Boolean(snapshot.stalled?.refusal ?? snapshot.copyRefusal);
  const mirror = mirrorSchema(context, structure);
  const proposals = [
    ...forSource,
    ...disableSubscription(context),
    ...refreshConnection(context),
    ...cancelBuilds(context),
    ...structure,
    ...recovery,
    ...ask(SET_UP),
    ...resume(context, isExplained),
    ...restart(context, isExplained),
    ...ask(AFTERWARDS),
    ...(mirror?.proposals ?? []),
  ];
  const steps = merged(proposals)
    .map(gateOf(context, recovery))
    .map((proposal) => toStep(withOwner(context, proposal)))
    .filter(({ optional, action }) => !(optional && state.declined.includes(action.id)));
  return { steps, mirror };
}

/** Apply cannot write to a table of a role that the subscription's owner may not become, as a rotated login can be. */
function withOwner({ state: { subscriptionOwner: owner }, snapshot }: Context, proposal: Proposal): Proposal {
  const { work } = proposal;
  const isOwnersOwn = owner === undefined || owner === snapshot.subscriber?.login.name;
  return isOwnersOwn || isJobOrder(work) || work.role !== 'subscriber' ? proposal : { ...proposal, work: { ...work, owner } };
}

/** A remedy that the server has refused explains nothing any more. */
function mayUnblock({ state }: Context, proposal: Proposal): boolean {
  if (!proposal.unblocks || proposal.waitingFor) return false;
  return !state.failures.some(({ id, transient }) => !transient && id === toStep(proposal).action.id);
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
  const structure = STRUCTURE.flatMap((planner) => planner(context));
  return (
    !structure.some((each) => mayUnblock(context, each)) || structure.some(({ waitingFor }) => waitingFor === STREAM_TO_REACH_IT)
  );
}

/** Whether the plan has a use for the two databases' functions, views and the like. */
export function needsDefinitions(context: Context): boolean {
  if (!isFullyObserved(context)) return false;
  const planners = [createTypes, forEachTable(changeTypes), forEachTable(alignGeneratedColumns), forEachTable(completeTable)];
  return mirrors(context.spec) || planners.some((planner) => planner(context).length > 0);
}

/** Whether the mirror may have left a statement running on the subscriber. */
export function mayBeBuilding(context: Context): boolean {
  const { mirror } = context.state;
  const isOursAndInvalid = (each: Definition): boolean =>
    each.kind === 'index' && is(each, 'invalid') && isMirrored(context, each);
  const held = mirror && context.snapshot.definitions?.subscriber.all;
  return Object.values(mirror?.awaited ?? {}).some(({ tries }) => tries > 0) || (held?.some(isOursAndInvalid) ?? false);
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
