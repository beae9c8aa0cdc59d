import * as z from 'zod';
import type { Lineage } from '../core/model/snapshot.ts';
import { isClosedForGood } from '../core/sql/fence.ts';
import { literal } from '../core/sql/quote.ts';
import { readFields } from './catalog/server.ts';
import type { Session } from './session.ts';
import { walPosition } from './wal-positions.ts';

const lineageSchema = z.object({
  timeline: z.number().nullable(),
  standbys: z.number(),
  syncsSlots: z.boolean(),
  waitsForStandby: z.boolean(),
  slotFailsOver: z.boolean(),
  slotIsAhead: z.boolean(),
  isFenced: z.boolean(),
});

const TIMELINE = `case when not pg_is_in_recovery() then ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int end`;

// A physical walsender has no database. A standby that syncs slots keeps a session of its own on the primary.
// The slot's position is read before the server's, which only grows, so in a sound history it is never the later one.
const lineageFields = (session: Session, slot: string, linkId: string): string => `
  ${isClosedForGood(linkId)} as "isFenced",
  ${session.can('timeline') ? TIMELINE : 'null'} as timeline,
  (select count(*) from pg_stat_get_wal_senders() w, pg_stat_get_activity(w.pid) a
    where a.datid is null and a.application_name not in ('pg_basebackup', 'pg_receivewal')) as standbys,
  exists(select from pg_stat_get_activity(null) where application_name like '%slotsync worker') as "syncsSlots",
  coalesce(current_setting('synchronized_standby_slots', true), '') <> '' as "waitsForStandby",
  coalesce((select (to_jsonb(s) ->> 'failover')::bool ${slot}), false) as "slotFailsOver",
  coalesce((select not pg_is_in_recovery() and confirmed_flush_lsn > nullif(${walPosition(session, 'insertPosition')}, '0/0') ${slot}), false) as "slotIsAhead"`;

export function readLineage(session: Session, slotName: string, linkId: string): Promise<Lineage> {
  return readFields(
    session,
    lineageSchema,
    lineageFields(session, `from pg_replication_slots s where slot_name = ${literal(slotName)}`, linkId),
  );
}
