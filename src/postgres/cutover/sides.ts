import type { Side } from '../../core/model/snapshot.ts';
import { NEXT_XID } from '../../core/sql/portable.ts';
import { literal } from '../../core/sql/quote.ts';
import type { Session } from '../session.ts';

export type Sides = Record<Side, Session>;

/** Every transaction of this database with an older ID has ended. One in another database cannot write here, however old it is. */
export const OLDEST_OPEN_XID = `select id::text from (
  select ${NEXT_XID}
  union all select backend_xid from pg_stat_activity where datname = current_database() and backend_xid is not null
  union all select transaction from pg_prepared_xacts where database = current_database()) open(id) order by age(id) desc limit 1`;

/** An SQL condition on a row. A frozen row keeps its xmin, which after a wraparound can seem to lie in the future. */
export function isWrittenSince(xid: string): string {
  return `age(xmin) between 0 and (select age(${literal(xid)}::xid))`;
}

/** Reads the source under one snapshot, and writes the subscriber in one transaction. Row security raises an error rather than hide a row. */
export function inTransactions<Result>({ source, subscriber }: Sides, work: () => Promise<Result>): Promise<Result> {
  const settings = 'set local row_security = off; set local idle_in_transaction_session_timeout = 0';
  return source.transaction(() =>
    subscriber.transaction(async () => {
      await Promise.all([
        source.script(`set transaction isolation level repeatable read; ${settings}`),
        subscriber.script(`set local synchronous_commit = on; ${settings}`),
      ]);
      return work();
    }),
  );
}
