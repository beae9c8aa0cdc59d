import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import type { Context } from '../../core/model/context.ts';
import type { Lsn } from '../../core/model/lsn.ts';
import type { Conflict } from '../../core/model/stalled-transaction.ts';
import { DatabaseFailure } from '../../supervisor/failure.ts';
import type { Connections } from '../connections.ts';
import type { Session } from '../session.ts';
import { findConflicts } from './collisions.ts';
import type { StreamProtocol } from './events.ts';
import { LEFT_FOR_THE_REST_MS, readInBatches } from './peek.ts';
import { QUEUED_COLUMNS, type QueuedRows } from './queued-rows.ts';
import { rowsByKey } from './row-keys.ts';
import type { Transaction } from './transactions.ts';

// A transaction that is too large to keep passes through in batches, into a temporary table of the subscriber. Whether a row is
// in the way depends on every earlier change, and the server can hold those on disk.

/** A search that has failed is repeated early only by a caller with this many times as long for it. */
const MORE_TIME = 1.5;

interface Search {
  /** Undefined if it failed. */
  conflicts: Conflict[] | undefined;
  /** Of the rows in the way, as they were then. */
  versions: string;
  allowedMs: number;
}

/** A search costs both servers about as much as a try of apply, so it is kept while the rows that it found are unchanged. */
const searches = new LRUCache<string, Search>({
  maxSize: 200_000,
  sizeCalculation: ({ conflicts = [] }) => conflicts.reduce((sum, { keys }) => sum + keys.length, 200),
  ttl: 60_000,
});
const KEEP_FOUND_MS = 15 * 60_000;

export interface LargeTransaction {
  transaction: Transaction;
  applied: Lsn;
  rows: QueuedRows;
}

/** The conflicts of the whole transaction. Undefined if the time ran out, or the role may make no temporary table. */
export async function searchWhole(
  connections: Connections,
  context: Context,
  protocol: StreamProtocol,
  large: LargeTransaction,
): Promise<Conflict[] | undefined> {
  const key = [connections.access.linkId, large.transaction.lsn, context.snapshot.subscriber?.catalogVersion].join(' ');
  const allowedMs = Math.round(Math.max(1000, connections.remainingMs - LEFT_FOR_THE_REST_MS));
  const versionsOf = (conflicts: Conflict[] = []): Promise<string> =>
    connections.use('subscriber', (session) => readVersions(session, context, conflicts));
  const known = searches.get(key);
  if (known && !known.conflicts && allowedMs < known.allowedMs * MORE_TIME) return undefined;
  if (known?.conflicts && known.versions === (await versionsOf(known.conflicts))) return known.conflicts;

  const conflicts = await search(connections, context, protocol, large, allowedMs).catch((error: unknown) => {
    if (error instanceof DatabaseFailure) return undefined;
    throw error;
  });
  const versions = await versionsOf(conflicts);
  // Another caller may have succeeded meanwhile.
  if (conflicts || searches.get(key) === known)
    searches.set(key, { conflicts, versions, allowedMs }, conflicts?.length ? { ttl: KEEP_FOUND_MS } : {});
  return conflicts;
}

function search(
  connections: Connections,
  context: Context,
  protocol: StreamProtocol,
  { transaction, applied, rows }: LargeTransaction,
  allowedMs: number,
): Promise<Conflict[]> {
  const endsAt = Date.now() + allowedMs;
  const options = { statementTimeoutMs: allowedMs };
  return connections.apart('subscriber', options, async (subscriber) => {
    await subscriber.script('set default_transaction_read_only = off');
    await subscriber.script(`create temporary table queued (${QUEUED_COLUMNS})`);
    const insert = `insert into pg_temp.queued select * from json_to_recordset($1) as batch(${QUEUED_COLUMNS})`;
    await connections.apart('source', options, (source) =>
      readInBatches(source, protocol, context, applied, transaction, async (changes) => {
        if (Date.now() > endsAt) throw new DatabaseFailure('the transaction is too large to read in the time of one check');
        await subscriber.query(insert, [rows.toJson(changes)]);
      }),
    );
    const queue = { from: 'pg_temp.queued', values: [], targets: rows.targets, laterFrom: Number.POSITIVE_INFINITY };
    return subscriber.withTimeout(endsAt - Date.now(), () => findConflicts(subscriber, queue));
  });
}

async function readVersions(session: Session, { catalogs }: Context, conflicts: Conflict[]): Promise<string> {
  const versions: (string | null)[] = [];
  for (const { target, keys } of conflicts) {
    const table = catalogs.subscriber.table(target);
    if (!table) continue;
    const { from, values } = rowsByKey(table, keys);
    const query = `select md5(string_agg(concat(wanted.place, ':', held.xmin), ' ' order by wanted.place)) from ${from}`;
    versions.push(await session.value(z.string().nullable(), query, values));
  }
  return versions.join();
}
