import { LRUCache } from 'lru-cache';
import type { Catalog } from '../../core/model/catalog.ts';
import { type Context, slotOf } from '../../core/model/context.ts';
import type { Lsn } from '../../core/model/lsn.ts';
import type { Conflict, QueuedChanges, StalledTransaction } from '../../core/model/stalled-transaction.ts';
import type { Table } from '../../core/model/structure.ts';
import type { Connections } from '../connections.ts';
import type { Driver } from '../driver.ts';
import { findConflicts } from './collisions.ts';
import type { StreamProtocol } from './events.ts';
import { searchWhole } from './large-transaction.ts';
import { LEFT_FOR_THE_REST_MS, peek } from './peek.ts';
import { QUEUED_COLUMNS, QueuedRows } from './queued-rows.ts';
import { replay } from './replay.ts';
import { readTargets } from './targets.ts';
import { type Change, groupByShape, type Transaction } from './transactions.ts';

const FIRST_TIMEOUT_MS = 3000;
const LONGEST_TIMEOUT_MS = 5 * 60_000;

/** Decoding a huge transaction costs the source real work, and a stalled stream does not change, so a peek is kept. */
const peeks = new LRUCache<string, Transaction[]>({
  maxSize: 100_000,
  sizeCalculation: (transactions) => transactions.reduce((sum, { changes }) => sum + changes.length, 1000),
  ttl: 60_000,
});
const failures = new LRUCache<string, { timeoutMs: number; retryAt: number; error: unknown }>({ max: 1000 });

export async function readStalled(
  driver: Driver,
  connections: Connections,
  context: Context,
): Promise<StalledTransaction | undefined> {
  const readApplied = (): Promise<Lsn> => connections.use('subscriber', (session) => driver.readApplied(session, context));
  const applied = await readApplied();
  const queued = await readQueued(driver, connections, context, applied);
  if (queued.length === 0) return undefined;
  const found = await examine(connections, context, driver.protocol, queued, applied);
  // If apply has moved meanwhile, the rows that seem to be in the way are the transaction's own.
  return (await readApplied()) === applied ? found : undefined;
}

/** The first transactions after `applied`, in terms of the link's tables. */
async function readQueued(driver: Driver, connections: Connections, context: Context, applied: Lsn): Promise<Transaction[]> {
  const translate = driver.protocol.translator?.(context) ?? ((change: Change): Change[] => [change]);
  return (await cachedPeek(driver, connections, context, applied)).map((transaction) => ({
    ...transaction,
    changes: transaction.changes.flatMap(translate),
  }));
}

async function examine(
  connections: Connections,
  context: Context,
  protocol: StreamProtocol,
  queued: Transaction[],
  applied: Lsn,
): Promise<StalledTransaction | undefined> {
  const mentioned = [...new Set(queued.flatMap(({ changes }) => changes.map(({ relation }) => relation)))];
  const targets = await connections.use('subscriber', (session) => readTargets(session, context, mentioned));
  const { transaction, refused } = await connections.use('subscriber', (session) =>
    replay(session, context, protocol, queued, targets),
  );
  const rest = queued.slice(transaction);
  const [stalled] = rest;
  if (!stalled) return undefined;

  // Apply starts again before the idle transactions, so one shape of the subscriber's tables must fit them too.
  const groups = groupByShape(queued.slice(0, transaction + 1).flatMap(({ changes }) => changes));
  const relations = groups.map(({ relation, changes }) => ({
    ...relation,
    findsRows: changes.some(({ kind }) => kind === 'update' || kind === 'delete'),
    target: targets.named(relation),
  }));
  const targetOf = collisionTargets(context, protocol, targets);
  const large = { transaction: stalled, applied, rows: new QueuedRows(targetOf) };
  const ofWhole = stalled.isCut ? await searchWhole(connections, context, protocol, large) : undefined;
  const conflicts = ofWhole ?? (await searchKept(connections, rest, new QueuedRows(targetOf)));
  const refusal = refused && {
    ...refused.error,
    relation: groups.findIndex(({ changes }) => changes.includes(refused.change)),
    operation: refused.change.kind,
    key: keyOf(refused.change),
  };
  // Idle transactions are passed over with it, and they are idle only while the subscriber's rows are as they are.
  const passedOver = summaryOf(queued.slice(0, transaction + 1), targets, stalled.endLsn);
  const queue = summaryOf(queued, targets, queued.at(-1)?.endLsn ?? stalled.endLsn);
  return {
    ...passedOver,
    lsn: stalled.lsn,
    xid: stalled.xid,
    followsIdle: transaction > 0,
    relations,
    conflicts: conflicts.filter(({ keys }) => keys.length > 0),
    laterConflicts: conflicts.filter(({ keys }) => keys.length === 0),
    isPartlySearched: stalled.isCut && !ofWhole,
    refusal,
    queue,
  };
}

/** The table on which a change can collide: none if apply discards the change, or settles its collisions by itself. */
function collisionTargets(context: Context, protocol: StreamProtocol, targets: Catalog): (change: Change) => Table | undefined {
  const isAbsorbed = protocol.absorbsCollisions?.(context) ?? false;
  const listed = new Set(context.snapshot.subscriber?.subscription?.tables.map(({ oid }) => oid));
  return ({ kind, relation }) => {
    const target = isAbsorbed && kind === 'insert' ? undefined : targets.named(relation);
    return target && listed.has(target.oid) ? target : undefined;
  };
}

/** The conflicts of the changes that are in memory. The first of the transactions is the stalled one. */
function searchKept(connections: Connections, transactions: Transaction[], rows: QueuedRows): Promise<Conflict[]> {
  const queue = {
    from: `json_to_recordset($1) as queued(${QUEUED_COLUMNS})`,
    values: [rows.toJson(transactions.flatMap(({ changes }) => changes))],
    targets: rows.targets,
    laterFrom: transactions[0]?.changes.length ?? 0,
  };
  return connections.use('subscriber', (session) => findConflicts(session, queue));
}

async function cachedPeek(driver: Driver, connections: Connections, context: Context, applied: Lsn): Promise<Transaction[]> {
  const { state } = context;
  const key = [connections.access.linkId, state.subscriptionOid, applied, slotOf(context)?.confirmedLsn].join(' ');
  const cached = peeks.get(key);
  if (cached) return cached;
  const failure = failures.get(key);
  if (failure && Date.now() < failure.retryAt) throw failure.error;
  const wantedMs = Math.min(failure ? failure.timeoutMs * 3 : FIRST_TIMEOUT_MS, LONGEST_TIMEOUT_MS);
  const timeoutMs = Math.max(1000, Math.min(wantedMs, connections.remainingMs - LEFT_FOR_THE_REST_MS));
  const startedAt = Date.now();
  try {
    const transactions = await connections.apart('source', { statementTimeoutMs: timeoutMs }, (session) =>
      peek(session, driver.protocol, context, applied),
    );
    if (transactions.length > 0) peeks.set(key, transactions);
    return transactions;
  } catch (error) {
    // The source gets as much rest as the failed peek cost it.
    failures.set(key, { timeoutMs, retryAt: 2 * Date.now() - startedAt, error });
    throw error;
  }
}

function summaryOf(transactions: Transaction[], targets: Catalog, endLsn: Lsn): QueuedChanges {
  // An UPDATE comes with the old row if its key has changed, or if the table has none.
  const removesRow = ({ kind, before, after }: Change): boolean =>
    kind !== 'insert' && (before !== undefined || after === undefined);
  const tables = groupByShape(transactions.flatMap(({ changes }) => changes)).map(({ relation, changes }) => ({
    oid: relation.oid,
    target: targets.named(relation)?.oid,
    removesRows: changes.some(removesRow),
  }));
  return { endLsn, tables };
}

function keyOf({ relation, before, after }: Change): Record<string, string> {
  const key = relation.wholeRows ? [] : relation.columns.filter((column) => column.key);
  return Object.fromEntries(
    key.flatMap(({ name }) => ((before ?? after)?.has(name) ? [[name, String((before ?? after)?.get(name))]] : [])),
  );
}
