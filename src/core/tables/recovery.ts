import { rowConflicts } from '../data/row-conflicts.ts';
import type { Level } from '../model/action.ts';
import { type Context, ownsPublicationAlone, slotOf, sourcePosition } from '../model/context.ts';
import { type Effect, OWN_CHANGE, onLink, onRows, onStream, onTable, TRY_AGAIN } from '../model/effect.ts';
import { INSUFFICIENT_PRIVILEGE } from '../model/grants.ts';
import { sideEffect } from '../model/hazard.ts';
import { onSubscriber, type Proposal, type Step, toStep } from '../model/proposal.ts';
import type { QueuedChanges, RelationMessage, StalledTransaction } from '../model/stalled-transaction.ts';
import { keepsFailing } from '../model/stream.ts';
import { suspectRows } from '../model/suspicion.ts';
import { formatTableName } from '../model/table-name.ts';
import { keepsExtraRows, type MappedTable, nameTables, type TablePair } from '../model/table-pair.ts';
import { isReplicated } from '../model/table-state.ts';
import { alterTable, SLOW_MS } from '../schema/alter-table.ts';
import { missingPartitions } from '../schema/partitions.ts';
import { fitsNoPartition, mentionsOf, refusalOn } from '../schema/queued-changes.ts';
import { identifier, literal, qualified } from '../sql/quote.ts';
import { forgottenMapping } from './map-tables.ts';
import { OUT_OF_PUBLICATION } from './source-table.ts';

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
  if (!stalled) return failsToApply && streamError ? [advance(context, 'manual', undefined)] : [];
  if (!stalled.refusal && (!failsToApply || isCopying)) return [];

  const culprits = context.pairs.filter((pair) =>
    stalled.refusal ? refusalOn(context, pair) : mentionsOf(context, pair).length > 0,
  );
  const level = isMigrationsDoing(context, stalled, culprits) ? 'follow' : 'manual';
  const steps = state.recovery?.steps ?? 0;
  if (steps < MOST_STEPS && canDetach(context, stalled, culprits)) return [detach(context, level, stalled, culprits)];
  if (steps < SINGLE_SKIPS) return [skip(context, level, stalled, 'The subscriber refuses it.')];
  return [advance(context, level, steps < MOST_STEPS ? stalled.queue : undefined)];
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
function withRowsInTheWay(context: Context, level: Level, pairs: TablePair[], changes: QueuedChanges | undefined): TablePair[] {
  const { stalled } = context.snapshot;
  if (!stalled) return [];
  if (stalled.isPartlySearched) return pairs;
  // Behind a migration, the table as it is now does not tell which rows will be in the way.
  const later = changes?.endLsn === stalled.endLsn ? [] : rowConflicts(context, stalled.laterConflicts ?? []);
  const found = [...rowConflicts(context), ...later.filter(({ pair }) => pair.stored.changed === undefined)];
  const isUnnamed = (pair: TablePair): boolean =>
    level === 'manual' && COLLISIONS.includes(refusalOn(context, pair)?.sqlState ?? '');
  return pairs.filter((pair) => isUnnamed(pair) || found.some((each) => each.pair.source.oid === pair.source.oid));
}

/** What every step stores. Only an approval lets the repair delete rows of which the stream shows no deletion. */
function effectsOf(context: Context, level: Level, reason: string, pairs: TablePair[], changes: QueuedChanges | undefined) {
  const { recovery } = context.state;
  const begun = { until: recovery?.until ?? sourcePosition(context), steps: (recovery?.steps ?? 0) + 1 };
  const suspect = (approved: boolean): Effect[] =>
    pairs.flatMap((pair) => {
      const removesRows = changesTo(pair, changes).some((table) => table.removesRows);
      const leftovers =
        removesRows || (approved && !changes) ? 'deleted' : pair.stored.phase === 'streaming' && changes ? undefined : 'possible';
      return onRows(suspectRows(pair.source.oid, reason, { level: approved ? 'routine' : level, leftovers }));
    });
  const kept = withRowsInTheWay(context, level, pairs, changes).map((pair) => onTable(pair, { ownRows: 'written' }));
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

function detach(context: Context, level: Level, stalled: StalledTransaction, pairs: TablePair[]): Proposal {
  const { before, ifApproved } = effectsOf(context, level, 'its queued changes were discarded', pairs, stalled.queue);
  const unseen = pairs.map(({ source }) =>
    suspectRows(source.oid, OUT_OF_PUBLICATION, { level: 'routine', leftovers: 'deleted' }),
  );
  return {
    kind: 'detach-tables',
    level,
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
      level: 'routine',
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
  const proposal = skip(context, 'manual', stalled, 'It was asked for.');
  return toStep({ ...proposal, before: proposal.before?.filter(({ on }) => on !== 'link'), ifApproved: [] });
}

function skip(context: Context, level: Level, stalled: StalledTransaction, why: string): Proposal {
  const pairs = context.pairs.filter((pair) => changesTo(pair, stalled).length > 0);
  const { before, ifApproved } = effectsOf(context, level, 'a transaction was skipped', pairs, stalled);
  return {
    kind: 'skip-transaction',
    level,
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
function advance(context: Context, level: Level, queue: QueuedChanges | undefined): Proposal {
  const { spec, state, snapshot } = context;
  const lsn = queue?.endLsn ?? snapshot.source?.flushLsn ?? '0/0';
  const pairs = context.pairs.filter((pair) => !queue || changesTo(pair, queue).length > 0);
  const { before, ifApproved } = effectsOf(context, level, 'the slot was moved past its queued changes', pairs, queue);
  const tables = [...(state.stream.discarded?.tables ?? []), ...pairs.map(({ source }) => source.oid)];
  // The slot is in use for a moment each time that the failing worker is started again.
  const slot = `from pg_replication_slots where slot_name = ${literal(spec.slotName)} and confirmed_flush_lsn < ${literal(lsn)}`;
  const loop = `begin loop begin perform pg_replication_slot_advance(slot_name, ${literal(lsn)}) ${slot}; exit;
  exception when object_in_use then perform pg_sleep(0.02); end; end loop; end`;
  return {
    kind: 'advance-slot',
    level,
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

/** Where the engine needs the same partitions on both sides, and no action can make them. */
function isDividedOtherwise(context: Context, pair: MappedTable): boolean {
  if (pair.published || context.state.phase !== 'running' || missingPartitions(context, pair).length > 0) return false;
  return context.dialect.checkTable(context, pair).some(({ code }) => code === 'table-missing');
}

/** The last resort for a table that can be neither given the source's shape nor repaired. It is made anew, and copied. */
export function replaceTable(context: Context, pair: MappedTable): Proposal[] {
  const { source, subscriber, stored } = pair;
  const failures = context.state.failures.filter(({ table, side }) => table === pair.name && side === 'subscriber');
  // A grant ends that, and without it the new table could not be made either.
  if (failures.some(({ sqlState }) => sqlState === INSUFFICIENT_PRIVILEGE)) return [];
  const hasFailed = failures.some(({ unblocks, transient }) => unblocks && !transient);
  const isBeyondRepair = isReplicated(stored) && (hasFailed || (stored.data.failedRepairs ?? 0) >= 2);
  if (!(isBeyondRepair || isDividedOtherwise(context, pair)) || subscriber.partitionOf || keepsExtraRows(context, pair))
    return [];
  const schema = identifier(`replorch_replaced_${subscriber.oid}`);
  const moves = context.catalogs.subscriber
    .withPartitions(subscriber)
    .flatMap((each) => alterTable(each, `set schema ${schema}`).statements);
  const parents = subscriber.parents.flatMap((oid) => context.catalogs.subscriber.table(oid) ?? []);
  return [
    {
      kind: 'replace-table',
      level: 'manual',
      table: pair.name,
      reason: `The subscriber's ${pair.name} cannot be brought in line as it is. A new one is made and filled from the source.`,
      hazards: [
        sideEffect(
          `The old table is kept, with its rows, in the schema ${schema}. Its grants, indexes, triggers and views stay with it.`,
        ),
        ...(context.snapshot.subscriber?.login.superuser
          ? []
          : [
              sideEffect(
                `Unless the role has CREATE on the schema ${identifier(source.schema)}, no new table is made until it gets that.`,
              ),
            ]),
      ],
      work: onSubscriber(
        `create schema ${schema}`,
        ...alterTable(subscriber, ...parents.map((each) => `no inherit ${qualified(each)}`)).statements,
        ...moves,
      ),
      after: [
        onTable(pair, { ...forgottenMapping(stored), admitted: true, data: { suspicions: stored.data.suspicions } }),
        ...onRows(suspectRows(source.oid, "the subscriber's table was replaced", { level: 'routine', leftovers: 'deleted' })),
      ],
    },
  ];
}
