import { rowConflicts } from '../data/row-conflicts.ts';
import type { Cause } from '../model/cause.ts';
import { type Context, ownsPublicationAlone, slotOf, sourcePosition } from '../model/context.ts';
import { type Effect, OWN_CHANGE, onLink, onRows, onStream, onTable, TRY_AGAIN } from '../model/effect.ts';
import { sideEffect } from '../model/hazard.ts';
import { onSubscriber, type Proposal, type Step, toStep } from '../model/proposal.ts';
import type { QueuedChanges, RelationMessage, StalledTransaction } from '../model/stalled-transaction.ts';
import { keepsFailing } from '../model/stream.ts';
import { suspectRows } from '../model/suspicion.ts';
import type { SuspicionCode } from '../model/suspicion-reasons.ts';
import { formatTableName } from '../model/table-name.ts';
import { nameTables, type TablePair } from '../model/table-pair.ts';
import type { Suspicion } from '../model/table-state.ts';
import { SLOW_MS } from '../schema/alter-table.ts';
import { fitsNoPartition, mentionsOf, refusalOn } from '../schema/queued-changes.ts';
import { literal } from '../sql/quote.ts';
import { advanceSlotTo } from '../sql/versioned.ts';

// The way past a stall that no quick remedy ends. Where it can, it stops taking one table's changes. Otherwise it passes over
// whole transactions. Either way the ordinary actions then give the tables the source's shape, and a job repairs their rows.

/** One migration is usually one or two transactions. After that many, the queue goes in larger steps, and then all at once. */
const SINGLE_SKIPS = 2;
const MOST_STEPS = 8;
/** Errors that come from a table's shape, as opposed to a trigger, a privilege or a lack of room. */
const FROM_SHAPE = /^(22|23|55000|42P01|42703|0A000)/;
/** A unique index or an exclusion constraint has met another row. */
const COLLISIONS = ['23505', '23P01'];

export function recover(context: Context): Proposal[] {
  const { state, snapshot } = context;
  const { stalled, streamError } = snapshot;
  const subscription = snapshot.subscriber?.subscription;
  // With disable_on_error, a subscription that stays enabled has failed to connect, and not to apply.
  const failsToApply =
    keepsFailing(context) && !slotOf(context)?.activePid && (!subscription?.disablesOnError || state.stream.stop !== undefined);
  const isCopying = subscription?.tables.some((table) => table.state !== 'ready');
  if (!stalled) return failsToApply && streamError ? [advance(context, 'judgement', undefined)] : [];
  if (!stalled.refusal && (!failsToApply || isCopying)) return [];

  const culprits = context.pairs.filter((pair) =>
    stalled.refusal ? refusalOn(context, pair) : mentionsOf(context, pair).length > 0,
  );
  const cause = isMigrationsDoing(context, stalled, culprits) ? 'source-changed' : 'judgement';
  const steps = state.recovery?.steps ?? 0;
  if (steps < MOST_STEPS && canDetach(context, stalled, culprits)) return [detach(context, cause, stalled, culprits)];
  if (steps < SINGLE_SKIPS) return [skip(context, cause, stalled, 'The subscriber refuses it.')];
  return [advance(context, cause, steps < MOST_STEPS ? stalled.queue : undefined)];
}

function isMigrationsDoing(
  { state, pairs }: Context,
  { refusal, relations }: StalledTransaction,
  culprits: TablePair[],
): boolean {
  const hasLeft = ({ oid }: RelationMessage): boolean =>
    !(oid in state.tables) && !pairs.some(({ published }) => published?.parts?.includes(oid));
  const refused = refusal && relations[refusal.relation];
  if (!refused) return relations.some(hasLeft);
  // No shape refuses a TRUNCATE. A table that refers to this one does, and a repair would orphan its rows.
  if (refusal.operation === 'truncate' && refused.target) return false;
  const isChanging = ({ stored }: TablePair): boolean => stored.changed !== undefined || stored.phase === 'detached';
  return FROM_SHAPE.test(refusal.sqlState) && (hasLeft(refused) || fitsNoPartition(refusal) || culprits.some(isChanging));
}

/** REFRESH goes by name and takes in every published table, and apply opens a table by name even to discard its changes. */
function canRefresh({ pairs, dialect }: Context): boolean {
  const isSettled = ({ published, subscriber, name, syncState }: TablePair): boolean =>
    !published || (syncState !== undefined && subscriber !== undefined && formatTableName(subscriber) === name);
  return dialect.refresh !== undefined && pairs.every(isSettled);
}

function canDetach(context: Context, { refusal, relations }: StalledTransaction, culprits: TablePair[]): boolean {
  const isAttached = (pair: TablePair): boolean =>
    pair.published !== undefined &&
    pair.stored.phase === 'streaming' &&
    mentionsOf(context, pair).every(({ target }) => target?.oid === pair.subscriber?.oid);
  const isOpenable = refusal !== undefined && relations.every(({ target }) => target);
  const hasFailed = context.state.failures.some(({ kind }) => kind === 'detach-tables');
  return (
    isOpenable &&
    culprits.length > 0 &&
    culprits.every(isAttached) &&
    ownsPublicationAlone(context) &&
    canRefresh(context) &&
    !hasFailed
  );
}

/**
 * The tables in which a row of the subscriber's own is, or may be, in the way of the changes that are passed over. A repair would
 * overwrite or delete that row, which no approval of passing over has shown.
 */
function withRowsInTheWay(context: Context, cause: Cause, pairs: TablePair[], changes: QueuedChanges | undefined): TablePair[] {
  const { stalled } = context.snapshot;
  if (!stalled) return [];
  if (stalled.isPartlySearched) return pairs;
  // Behind a migration, the table as it is now does not tell which rows will be in the way.
  const later = changes?.endLsn === stalled.endLsn ? [] : rowConflicts(context, stalled.laterConflicts ?? []);
  const found = [...rowConflicts(context), ...later.filter(({ pair }) => pair.stored.changed === undefined)];
  const isUnnamed = (pair: TablePair): boolean =>
    cause === 'judgement' && COLLISIONS.includes(refusalOn(context, pair)?.sqlState ?? '');
  return pairs.filter((pair) => isUnnamed(pair) || found.some((each) => each.pair.source.oid === pair.source.oid));
}

/** What every step stores. Only an approval lets the repair delete rows of which the stream shows no deletion. */
function effectsOf(context: Context, cause: Cause, code: SuspicionCode, pairs: TablePair[], changes: QueuedChanges | undefined) {
  const { recovery } = context.state;
  const begun = { until: recovery?.until ?? sourcePosition(context), steps: (recovery?.steps ?? 0) + 1 };
  const leftoversOf = (pair: TablePair, approved: boolean): Suspicion['leftovers'] => {
    if (!changes) return approved ? 'deleted' : 'possible';
    if (changesTo(pair, changes).some((table) => table.removesRows)) return 'deleted';
    return pair.stored.phase === 'streaming' ? undefined : 'possible';
  };
  const unapproved = cause === 'judgement' ? 'manual' : 'follow';
  const suspect = (approved: boolean): Effect[] =>
    pairs.flatMap((pair) =>
      onRows(
        suspectRows(pair.source.oid, code, { level: approved ? 'routine' : unapproved, leftovers: leftoversOf(pair, approved) }),
      ),
    );
  const kept = withRowsInTheWay(context, cause, pairs, changes).map((pair) => onTable(pair, { ownRows: 'written' }));
  return {
    before: [
      onLink({ recovery: { ...begun, approved: recovery?.approved ?? false } }),
      ...kept,
      ...suspect(recovery?.approved ?? false),
    ],
    ifApproved: [onLink({ recovery: { ...begun, approved: true } }), ...suspect(true)],
  };
}

function changesTo({ source, subscriber, published }: TablePair, changes: QueuedChanges | undefined): QueuedChanges['tables'] {
  const concerns = ({ oid, target }: QueuedChanges['tables'][number]): boolean =>
    oid === source.oid || (target !== undefined && target === subscriber?.oid) || (published?.parts?.includes(oid) ?? false);
  return changes?.tables.filter(concerns) ?? [];
}

const GOES_ON = sideEffect('If later transactions that are queued now fail too, they are passed over in the same way.');

function detach(context: Context, cause: Cause, stalled: StalledTransaction, pairs: TablePair[]): Proposal {
  const { before, ifApproved } = effectsOf(context, cause, 'discarded-changes', pairs, stalled.queue);
  const unseen = pairs.map(({ source }) => suspectRows(source.oid, 'unpublished', { level: 'routine', leftovers: 'deleted' }));
  return {
    kind: 'detach-tables',
    cause,
    table: pairs.length === 1 ? pairs[0]?.name : undefined,
    reason: `The subscriber refuses the queued changes to ${nameTables(pairs)}. Without them, the other tables can flow.`,
    hazards: [
      sideEffect(
        "The table's queued changes are discarded. It is then given the source's shape, published again and repaired, which removes the rows that the source lacks.",
      ),
      GOES_ON,
    ],
    work: context.dialect.unpublish(
      context,
      pairs.map(({ source }) => source),
    ),
    unblocks: true,
    before: [...before, ...pairs.map((pair) => onTable(pair, { phase: 'detached', detached: { discards: true } }))],
    ifApproved: [...ifApproved, ...onRows(...unseen)],
  };
}

/** Apply discards the changes to a table that its subscription does not list. REFRESH is refused while that is disabled. */
export function unsubscribeDetached(context: Context): Proposal[] {
  const { state, dialect, now } = context;
  const pairs = context.pairs.filter(({ stored, published, syncState }) => stored.detached?.discards && !published && syncState);
  if (pairs.length === 0 || !dialect.refresh || !canRefresh(context) || state.paused) return [];
  const statements = [...dialect.enable(context).statements, ...dialect.refresh(context, false).statements];
  const tables = [...(state.stream.discarded?.tables ?? []), ...pairs.map(({ source }) => source.oid)];
  return [
    {
      kind: 'unsubscribe-tables',
      cause: 'requested',
      reason: `The subscription is to discard the queued changes to ${nameTables(pairs)}.`,
      hazards: [],
      work: { ...onSubscriber(...statements), outsideTransaction: true },
      unblocks: true,
      before: [OWN_CHANGE, onStream({ discarded: { lsn: sourcePosition(context).lsn, tables } })],
      after: [TRY_AGAIN, onStream({ stop: undefined, troubleSince: now })],
    },
  ];
}

/** What a person asks for by naming the transaction. The tables stay suspect until they ask for a repair too. */
export function skipTransaction(context: Context, stalled: StalledTransaction): Step {
  const proposal = skip(context, 'judgement', stalled, 'It was asked for.');
  return toStep({ ...proposal, before: proposal.before?.filter(({ on }) => on !== 'link'), ifApproved: [] }, 'manual');
}

function skip(context: Context, cause: Cause, stalled: StalledTransaction, why: string): Proposal {
  const pairs = context.pairs.filter((pair) => changesTo(pair, stalled).length > 0);
  const { before, ifApproved } = effectsOf(context, cause, 'skipped-transaction', pairs, stalled);
  return {
    kind: 'skip-transaction',
    cause,
    reason: `The stream is stalled on transaction ${stalled.xid} at ${stalled.lsn}. ${why}`,
    hazards: [
      sideEffect(
        `All of the transaction is left out. Until they are repaired, these tables lack its changes: ${nameTables(pairs)}.`,
      ),
      GOES_ON,
    ],
    work: context.dialect.skip(context, stalled),
    unblocks: true,
    before: [OWN_CHANGE, ...before],
    ifApproved,
    after: [TRY_AGAIN, onStream({ skipping: true })],
  };
}

/** With no `queue` to say which tables are touched, the slot goes to the source's present position, and all of them are suspect. */
function advance(context: Context, cause: Cause, queue: QueuedChanges | undefined): Proposal {
  const { spec, state, snapshot } = context;
  const lsn = queue?.endLsn ?? snapshot.source?.flushLsn ?? '0/0';
  const pairs = context.pairs.filter((pair) => !queue || changesTo(pair, queue).length > 0);
  const { before, ifApproved } = effectsOf(context, cause, 'advanced-slot', pairs, queue);
  const tables = [...(state.stream.discarded?.tables ?? []), ...pairs.map(({ source }) => source.oid)];
  // The slot is in use for a moment each time that the failing worker is started again.
  const [slot, position] = [literal(spec.slotName), literal(lsn)];
  const isBehind = `exists(select from pg_replication_slots where slot_name = ${slot} and confirmed_flush_lsn < ${position})`;
  const loop = `begin while ${isBehind} loop begin perform ${advanceSlotTo(snapshot.source, slot, position)}; exit;
  exception when object_in_use then perform pg_sleep(0.02); end; end loop; end`;
  return {
    kind: 'advance-slot',
    cause,
    reason: `The stream cannot get through the changes that are queued before ${lsn}.`,
    hazards: [
      sideEffect(`They are all left out. Until they are repaired, these tables lack them: ${nameTables(pairs)}.`),
      GOES_ON,
    ],
    work: { role: 'source', statements: [`do $$ ${loop} $$`], timeoutMs: SLOW_MS, approvalKey: slotOf(context)?.confirmedLsn },
    unblocks: true,
    before: [OWN_CHANGE, onStream({ discarded: { lsn, tables: [...new Set(tables)] } }), ...before],
    ifApproved,
    after: [TRY_AGAIN],
  };
}
