import type { ActionKind } from '../model/action.ts';
import { type Context, isAppliedThrough, sourcePosition } from '../model/context.ts';
import {
  DEFINITION_KINDS,
  type Definition,
  type DefinitionKind,
  is,
  isAttribute,
  isIndexed,
  isInvalidIndex,
  isRule,
} from '../model/definition.ts';
import type { DefinitionGraph } from '../model/definition-graph.ts';
import { type Effect, onTable } from '../model/effect.ts';
import { isLoadedAndIdle } from '../model/first-copy.ts';
import { type Hazard, loss } from '../model/hazard.ts';
import type { AwaitedDefinition } from '../model/mirror-state.ts';
import type { Operation, Proposal, Trial } from '../model/proposal.ts';
import { backOff } from '../model/stream.ts';
import type { TablePair } from '../model/table-pair.ts';
import { BUILD_TO_END, STREAM_TO_REACH_IT } from '../model/waits.ts';
import { BRIEF_LOCK, REWRITE, RUNS_SOURCE_SQL } from '../schema/alter-table.ts';
import { isMirrored, isSubscribersOwn } from '../schema/dependents.ts';
import type { Difference } from '../schema/difference.ts';
import { functionsBehind, trialOf } from '../schema/trials.ts';
import { type MirrorChange, mirrorChanges, subjectOf } from './changes.ts';
import { blocked, failing, fixedBy } from './differences.ts';
import type { Scope } from './scope.ts';
import { altersInPlace, type ChangeSql, sqlFor } from './statements.ts';

/** A change that is made in two steps, or meets a lock once, is not yet in trouble. */
const FREE_TRIES = 3;
const FIRST_BACK_OFF_MS = 500;
const LONGEST_BACK_OFF_MS = 3_600_000;
const MOST_EARLY_BUILDS = 4;
const IN_ORDER: MirrorChange['action'][] = ['rename', 'drop', 'replace', 'complete', 'create'];
/** What depends on one of these must wait for its new form. */
const DECIDES_DEPENDENTS: DefinitionKind[] = ['function', 'view', 'materialized view', 'owner', 'index', 'constraint'];

/** `isMigrating` says that the link has yet to follow a change to a table. Names then differ, and so would every definition. */
export function planMirror(context: Context, scope: Scope, isMigrating: boolean): Difference[] {
  const rank = (change: MirrorChange): number =>
    IN_ORDER.indexOf(change.action) * DEFINITION_KINDS.length + DEFINITION_KINDS.indexOf(subjectOf(change).kind);
  const changes = mirrorChanges(context, scope).toSorted((one, other) => rank(one) - rank(other));
  const pending = new Map(changes.flatMap((change) => (change.wanted ? [[change.wanted, change] as const] : [])));
  const planned = new Map(changes.map((change) => [change, sqlFor(context, scope, change)]));
  const awaited = (change: MirrorChange): Definition | undefined =>
    change.action === 'drop' || !change.wanted
      ? undefined
      : needsOf(scope, change.wanted).find((need) => {
          const earlier = pending.get(need);
          if (!earlier) return !scope.subscriber.namesake(need);
          return earlier.action !== 'replace' || DECIDES_DEPENDENTS.includes(need.kind);
        });
  const isStuck = (change: MirrorChange | undefined, seen: MirrorChange[] = []): boolean =>
    change !== undefined &&
    !seen.includes(change) &&
    ('blocker' in (planned.get(change) ?? {}) ||
      isBackingOff(context, change.wanted) ||
      isStuck(pending.get(awaited(change) as Definition), [...seen, change]));

  const differenceOf = (change: MirrorChange, sql: ChangeSql): Difference => {
    const untold: Difference = { kind: 'definition', text: reasonOf(change) };
    if ('blocker' in sql) return isMigrating ? untold : blocked(change, sql.blocker);
    // Until the names agree, most of what seems to be gone is not.
    if (isMigrating && change.action !== 'create' && !isSafeWhileMigrating(scope, change)) return untold;
    const waitingFor =
      (isMigrating && !isSafeWhileMigrating(scope, change) ? 'the tables to follow the migration' : undefined) ??
      awaited(change)?.label ??
      sql.waitingFor ??
      timingObstacle(context, scope, change, sql.work);
    // An invalid index slows every write down, however long the next build is put off.
    const isHeldBack = !clearsUpAfterBuild(change) && isStuck(change);
    const proposal = proposalOf(context, scope, change, { work: sql.work, waitingFor }, isHeldBack);
    return isHeldBack && change.wanted && isBackingOff(context, change.wanted)
      ? failing(change.wanted, proposal)
      : fixedBy(proposal);
  };
  return [...planned].map(([change, sql]) => ({
    ...differenceOf(change, sql),
    keys: [change.wanted?.key ?? [], change.existing?.key ?? []].flat(),
  }));
}

/** An index calls its functions as it is built, and a materialized view as it is filled, so those need all that is behind them. */
function needsOf({ source, wanted }: Scope, definition: Definition): Definition[] {
  if (definition.kind === 'replica identity')
    return source.needs(definition).flatMap((need) => [need, ...attachmentsTo(source, need).filter((each) => wanted.has(each))]);
  const runs = isIndexed(definition) || is(definition, 'check') || ['generated column', 'population'].includes(definition.kind);
  if (!runs || is(definition, 'plain')) return source.needs(definition);
  const behind = source
    .withNeeds([definition], ({ kind }) => kind !== 'table')
    .filter((each) => each !== definition && wanted.has(each));
  const rows = behind.flatMap((each) =>
    each.id === definition.parent ? [] : source.parts(each).filter(({ kind }) => kind === 'population'),
  );
  return [...source.needs(definition), ...behind, ...rows];
}

/** A partitioned index is invalid, and so no replica identity, until the index of each partition is attached, at every level. */
function attachmentsTo(source: DefinitionGraph, index: Definition): Definition[] {
  const attachments = source.dependents(index).filter(({ kind, parent }) => kind === 'attachment' && parent !== index.id);
  return attachments.flatMap((attachment) => {
    const attached = source.get(attachment.parent);
    return [attachment, ...(attached ? attachmentsTo(source, attached) : [])];
  });
}

/** A function's text has no name in it that a rename changes. What holds a table's new name, or is on a dropped table, is in the way. */
function isSafeWhileMigrating({ source, subscriber }: Scope, { action, wanted, existing }: MirrorChange): boolean {
  if (action === 'replace') return wanted.kind === 'function' && altersInPlace(wanted, existing);
  return action === 'drop' && source.namesake(existing)?.kind === 'table' && subscriber.root(existing) === existing;
}

function clearsUpAfterBuild({ action, existing }: MirrorChange): boolean {
  return action === 'drop' && isInvalidIndex(existing);
}

function isBackingOff({ state, snapshot, now }: Context, wanted: Definition | undefined): boolean {
  const { tries = 0, triedAt = 0 } = (wanted && state.mirror?.awaited[wanted.key]) ?? {};
  return (
    tries >= FREE_TRIES &&
    !snapshot.builds?.pids.length &&
    now < backOff({ count: tries, at: triedAt }, FIRST_BACK_OFF_MS, LONGEST_BACK_OFF_MS)
  );
}

/** A plain CREATE INDEX shows in no catalog until it ends. */
function isBeingBuilt({ state, snapshot }: Context, { key }: Definition): boolean {
  return Boolean(snapshot.builds?.pids.length && state.mirror?.awaited[key]?.tries);
}

function timingObstacle(context: Context, scope: Scope, change: MirrorChange, work: Operation): string | undefined {
  const { action, wanted } = change;
  const { builds } = context.snapshot;
  const isAbandoned = clearsUpAfterBuild(change);
  if (isAbandoned && !builds?.invalid.some((id) => id === change.existing?.id)) return 'its build to end';
  // A unique index must wait for the repair, since the rows were read at different times.
  const isEarly = action === 'create' && wanted.kind === 'index' && !isRule(wanted);
  if (isEarly && isLoadedAndIdle(context, scope.pairs.get(scope.source.root(wanted).oid)))
    return (builds?.pids.length ?? 0) >= MOST_EARLY_BUILDS || isBeingBuilt(context, wanted) ? BUILD_TO_END : undefined;
  // Any other statement on the table would queue behind the build, and apply behind that.
  const isOnTable = wanted !== undefined && scope.source.root(wanted).kind === 'table';
  if (builds?.pids.length && (work.background || isAbandoned || (isOnTable && action !== 'drop'))) return BUILD_TO_END;
  if (action === 'drop') return undefined;
  const holder = action === 'create' ? scope.subscriber.namesake(wanted) : undefined;
  if (holder) return `${holder.label} to give up its name`;

  const isRetyping = action === 'replace' && wanted.kind === 'type';
  const pairs = isRetyping || (isRule(wanted) && !isOnTable) ? context.pairs : tablesOf(scope, wanted);
  if (wanted.kind !== 'table' && pairs.some(({ syncState }) => syncState !== 'ready')) return 'the first copy';
  if (action === 'rename' || !(isRule(wanted) || isRetyping || wanted.kind === 'population')) return undefined;
  const since = context.state.mirror?.awaited[wanted.key]?.since ?? sourcePosition(context);
  if (!isAppliedThrough(context, since)) return STREAM_TO_REACH_IT;
  const suspect = pairs.find(
    ({ stored: { data, phase } }) => phase !== 'streaming' || data.suspicions.length > 0 || data.difference,
  );
  return suspect && `the rows of ${suspect.name} to be proved right`;
}

/** The link's tables that it is on or refers to, or that a materialized view is filled from. */
function tablesOf({ source, pairs }: Scope, wanted: Definition): TablePair[] {
  const isOnTable = source.root(wanted).kind === 'table';
  const related = wanted.kind === 'population' ? source.withNeeds([wanted]) : isOnTable ? source.needs(wanted) : [];
  return related.flatMap((each) => pairs.get(source.root(each).kind === 'table' ? source.root(each).oid : undefined) ?? []);
}

export function kindOf(change: MirrorChange): ActionKind {
  const [{ action }, definition] = [change, subjectOf(change)];
  if (definition.privilege) return 'set-privileges';
  if (action === 'drop' || action === 'rename') return `${action}-object`;
  if (definition.kind === 'default' || definition.kind === 'identity') return 'set-default';
  if (definition.kind === 'generated column') return 'add-generated-column';
  if (definition.kind === 'population') return 'refresh-view';
  if (definition.kind === 'index' || definition.kind === 'attachment') return 'create-index';
  if (isRule(definition)) return 'add-constraint';
  if (isAttribute(definition)) return 'alter-object';
  return action === 'create' ? 'create-object' : 'replace-object';
}

function reasonOf(change: MirrorChange): string {
  const { action, wanted, existing } = change;
  if (!wanted) return `The source no longer has ${subjectOf(change).label}.`;
  if (action === 'rename') return `On the source, ${existing.label} is called ${wanted.name}.`;
  if (existing && clearsUpAfterBuild(change)) return `A build has left ${existing.label} invalid.`;
  return action === 'create' || action === 'complete'
    ? `The source has ${wanted.label}.`
    : `The source has changed ${wanted.label}.`;
}

/** A function's new body is also tried in what the mirror has built on the old one. */
function trialsFor(context: Context, { subscriber }: Scope, wanted: Definition, { statements }: Operation): Trial[] {
  const existing = wanted.kind === 'function' ? subscriber.namesake(wanted) : undefined;
  if (!existing) return trialOf(wanted);
  const isBuiltOnIt = (each: Definition): boolean =>
    each.trials !== undefined && isMirrored(context, each) && functionsBehind(subscriber, each).includes(existing);
  return subscriber.all.filter(isBuiltOnIt).flatMap((each) => trialOf(each, statements));
}

/** The subscriber's own object that a change would alter, be it only by giving it the source's owner or grants. */
function ownObjectOf(
  context: Context,
  { source, subscriber }: Scope,
  { wanted, existing }: MirrorChange,
): Definition | undefined {
  const parent = wanted && isAttribute(wanted) ? source.get(wanted.parent) : undefined;
  const altered = parent ? subscriber.namesake(parent) : existing;
  return altered && isSubscribersOwn(context, altered) ? altered : undefined;
}

function lossesOf({ action, wanted, existing }: MirrorChange, own: Definition | undefined): Hazard[] {
  if (own)
    return [
      loss(
        'takes-over',
        'subscriber',
        `The subscriber's own users made ${own.label}. It becomes the source's, and is dropped with that.`,
      ),
    ];
  return action === 'drop' && !wanted && !isAttribute(existing)
    ? [loss('drops-object', 'source', 'It is dropped on the subscriber too.')]
    : [];
}

function proposalOf(
  context: Context,
  scope: Scope,
  change: MirrorChange,
  { work, waitingFor }: { work: Operation; waitingFor: string | undefined },
  isStuck: boolean,
): Proposal {
  const { action, wanted, existing } = change;
  const definition = subjectOf(change);
  const root = wanted ? scope.source.root(wanted) : scope.source.namesake(scope.subscriber.root(definition));
  const pair = root?.kind === 'table' ? scope.pairs.get(root.oid) : undefined;
  const awaited = wanted && context.state.mirror?.awaited[wanted.key];
  const note = (set: Partial<AwaitedDefinition>): Effect[] => (wanted ? [{ on: 'definition', key: wanted.key, set }] : []);
  const cause = awaited?.approved ? 'approved' : 'definition';
  const own = ownObjectOf(context, scope, change);
  const makes = action === 'create' || action === 'replace';
  const scans = makes && (isRule(definition) || isIndexed(definition) || ['generated column', 'type'].includes(definition.kind));
  return {
    kind: kindOf(change),
    cause: isStuck ? 'judgement' : cause,
    table: pair?.name,
    object: definition.kind,
    reason: reasonOf(change),
    hazards: [
      ...lossesOf(change, own),
      ...(makes && !isAttribute(definition) ? [RUNS_SOURCE_SQL] : []),
      ...(pair && (!work.background || work.blocksTable) ? [scans ? REWRITE : BRIEF_LOCK] : []),
    ],
    work: { ...work, approvalKey: [action, definition.key, definition.version] },
    waitingFor,
    trials: makes ? trialsFor(context, scope, definition, work) : [],
    optional: true,
    before: [
      // Clearing up after a build is no try of its own.
      ...(action === 'drop' && is(existing, 'invalid') ? [] : note({ tries: (awaited?.tries ?? 0) + 1, triedAt: context.now })),
      ...(pair && makes && (definition.kind === 'statistics' || (isIndexed(definition) && !is(definition, 'plain')))
        ? [onTable(pair, { analyzed: undefined })]
        : []),
    ],
    ifApproved: [...note({ approved: true }), ...(own ? [{ on: 'takeover', id: own.id } as const] : [])],
    after: makes ? note({ applied: true }) : [],
  };
}
