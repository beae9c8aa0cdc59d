import * as z from 'zod';
import { hashesFor } from '../core/sql/versioned.ts';
import { Failure } from '../supervisor/failure.ts';
import type { Session } from './session.ts';

const holderOf = (key: string): string => `
  select a.pid, coalesce(a.application_name, '') as name from pg_locks l join pg_stat_activity a using (pid)
  where l.locktype = 'advisory' and l.granted and l.objsubid = 1 and (l.classid::int8 << 32 | l.objid::int8) = ${key}
    and l.database = (select oid from pg_database where datname = current_database())`;

/**
 * A lease cannot stop a holder that froze and wakes after it has gone, nor a second installation. This lock does.
 * It is held until the session ends.
 */
export async function lockLink(
  session: Session,
  subscription: string,
  ownName: string,
  proveLease: () => Promise<void>,
): Promise<void> {
  const key = hashesFor(session).ofText("'replorch ' || $1");
  if (await session.value(z.boolean(), `select pg_try_advisory_lock(${key})`, [subscription])) return;
  const [holder] = await session.rows(z.object({ pid: z.number(), name: z.string() }), holderOf(key), [subscription]);
  if (holder && holder.name !== ownName) {
    const message = `the subscriber's process ${holder.pid} holds this subscription's lock, so another installation seems to supervise it too`;
    throw new Failure('conflict', 'locked-elsewhere', message);
  }
  if (holder) {
    // Otherwise the one that froze could be this one, and would end the rightful holder.
    await proveLease();
    await session.query('select pg_terminate_backend($1)', [holder.pid]);
  }
  await session.query(`select pg_advisory_lock(${key})`, [subscription]);
}
