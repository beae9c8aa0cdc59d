import * as z from 'zod';
import type { Context } from '../../core/model/context.ts';
import type { Snapshot } from '../../core/model/snapshot.ts';
import { isMapped, type MappedTable } from '../../core/model/table-pair.ts';
import { identifier, ownRows } from '../../core/sql/quote.ts';
import type { Connections } from '../connections.ts';
import { printed } from '../rows/sql/comparable.ts';
import type { StreamProtocol } from './events.ts';
import { replay } from './replay.ts';
import type { Change } from './transactions.ts';

const MOST_ROWS = 5000;
const MOST_BYTES = 8 * 2 ** 20;
const MOST_TABLES = 5;

const rowSchema = z.object({ fields: z.array(z.string().nullable()) });

/** No view holds a failed copy's error either. So the first rows of the tables that wait for one are inserted, and rolled back. */
export async function tryCopies(
  connections: Connections,
  context: Context,
  protocol: StreamProtocol,
): Promise<Snapshot['copyRefusal']> {
  const waiting = context.pairs.filter(isMapped).filter(({ syncState }) => syncState === 'copying' || syncState === 'waiting');
  const caughtUp = context.snapshot.subscriber?.subscription?.catchingUp ?? [];
  // A table whose copy has begun is the likelier cause. One whose rows are in is past failing on them.
  const candidates = waiting.filter(({ subscriber }) => !caughtUp.includes(subscriber.oid));
  for (const pair of candidates
    .toSorted((one, other) => Number(other.syncState === 'copying') - Number(one.syncState === 'copying'))
    .slice(0, MOST_TABLES)) {
    const changes = await firstRows(connections, pair);
    const queued = [{ lsn: '0/0', endLsn: '0/0', xid: 0, changes }];
    const { refused } = await connections.use('subscriber', (session) =>
      replay(
        session,
        context,
        { ...protocol, absorbsCollisions: undefined },
        queued,
        context.catalogs.subscriber,
        pair.subscriber.oid,
      ),
    );
    if (!refused) continue;
    const key = pair.source.identityColumns.map((name) => [name, refused.change.after?.get(name) ?? '']);
    return { table: pair.name, key: Object.fromEntries(key), ...refused.error };
  }
  return undefined;
}

async function firstRows(connections: Connections, { source, columns, published }: MappedTable): Promise<Change[]> {
  const names = columns.map((column) => column.source.name);
  const query = `
    select fields from (
      select fields, sum(pg_column_size(fields)) over (rows between unbounded preceding and 1 preceding) as earlier from (
        select array[${names.map((name) => printed(identifier(name)))}]::text[] as fields from ${ownRows(source)}
        where ${published?.rowFilter ?? 'true'} limit ${MOST_ROWS}) first) sized
    where coalesce(earlier, 0) < ${MOST_BYTES}`;
  const rows = await connections.use('source', (session) => session.rows(rowSchema, query));
  const relation = {
    oid: source.oid,
    schema: source.schema,
    name: source.name,
    columns: names.map((name) => ({ name, key: false })),
  };
  return rows.map(({ fields }) => ({
    kind: 'insert',
    relation,
    before: undefined,
    after: new Map(names.map((name, place) => [name, fields[place] ?? null])),
  }));
}
