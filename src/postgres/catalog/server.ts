import * as z from 'zod';
import { digest } from '../../core/model/digest.ts';
import { lsnSchema } from '../../core/model/lsn.ts';
import { PROVIDERS } from '../../core/model/provider.ts';
import type { SourceAdmin, SourceState } from '../../core/model/snapshot.ts';
import { supports } from '../../core/model/versions.ts';
import { literal } from '../../core/sql/quote.ts';
import { catalogColumn } from '../../core/sql/versioned.ts';
import type { Session } from '../session.ts';
import { walPosition, walWriterDelayMs } from '../wal-positions.ts';

export const serverSchema = z.object({
  version: z.number(),
  cluster: z.string(),
  database: z.string(),
  databaseOid: z.number(),
  startedAt: z.string(),
  inRecovery: z.boolean(),
  encoding: z.string(),
  login: z.object({ name: z.string(), superuser: z.boolean(), canCreate: z.boolean() }),
  hosting: z.enum(PROVIDERS).optional(),
  iamRoles: z.array(z.string()).optional(),
});

export const IS_SUPERUSER = "current_setting('is_superuser')::bool";
export const setting = (name: string): string => `current_setting('${name}')::int`;

/** wal_level as it is once the server has a logical slot. */
export const walLevel = (session: Session): string =>
  supports(session, 'effectiveWalLevel')
    ? "replace(current_setting('wal_level'), 'replica', 'logical')"
    : "current_setting('wal_level')";

/** Whether the role has the rights of another, which may not exist. */
export const actsAs = (role: string): string => `coalesce(pg_has_role(to_regrole('${role}'), 'usage'), false)`;

// pg_has_role is true of a superuser whatever was granted.
const IAM_ROLES = "array(select rolname from pg_roles where not rolsuper and pg_has_role(oid, to_regrole('rds_iam'), 'member'))";

const cluster = (session: Session): string =>
  session.can('systemIdentifier')
    ? '(select system_identifier::text from pg_control_system())'
    : literal(`at-${digest(session.address)}`);

const hostingFields = ({ capabilities: { hosting } }: Session): string =>
  hosting ? `${literal(hosting)} as hosting, ${IAM_ROLES} as "iamRoles",` : '';

export const serverFields = (session: Session): string => `
  ${setting('server_version_num')} as version, ${cluster(session)} as cluster, ${hostingFields(session)}
  current_database() as database, (select oid::int8 from pg_database where datname = current_database()) as "databaseOid",
  pg_postmaster_start_time()::text as "startedAt", pg_is_in_recovery() as "inRecovery", getdatabaseencoding() as encoding,
  json_build_object('name', current_user, 'superuser', ${IS_SUPERUSER},
    'canCreate', has_database_privilege(current_database(), 'create')) as login`;

/** Reads a select list as one object. Going through JSON turns 64-bit integers into numbers. */
export function readFields<Fields>(
  session: Session,
  schema: z.ZodType<Fields>,
  fields: string,
  values: unknown[] = [],
): Promise<Fields> {
  return session.repeatedValue(schema, `select to_json(found) from (select ${fields}) found`, values);
}

/** The rows of a query, as a JSON array in a select list. */
export const rowsOf = (query: string): string => `array(select to_json(found) from (${query}) found)`;
/** The same for a query with one row or none. */
export const rowOf = (query: string): string => `(select to_json(found) from (${query}) found)`;

const walSchema = serverSchema.extend({
  walLevel: z.string(),
  synchronousStandbys: z.string(),
  insertLsn: lsnSchema,
  flushLsn: lsnSchema,
  flushDelayMs: z.number(),
  limitsSlotWal: z.boolean().nullable(),
  freeSlots: z.number(),
  freeSenders: z.number(),
  idleSlotTimeoutSeconds: z.number().nullable(),
  slots: z.array(
    z.object({
      name: z.string(),
      database: z.string().nullable(),
      activePid: z.number().nullable(),
      managed: z.boolean(),
      lost: z.boolean(),
      invalidationReason: z.string().nullable(),
      inactiveSince: z.number().nullable(),
      confirmedLsn: lsnSchema.nullable(),
      retainedBytes: z.number(),
      safeBytes: z.number().nullable(),
      decoded: z.number().nullable(),
    }),
  ),
});

// The view gains columns with each version, and reading it as JSON lets one query serve them all.
const slots = (session: Session): string => `
  select slot_name as name, database, active_pid as "activePid",
    temporary or coalesce((to_jsonb(s) ->> 'synced')::bool and pg_is_in_recovery(), false) as managed,
    coalesce(${catalogColumn(session, 's', 'wal_status')} = 'lost', false) or to_jsonb(s) ->> 'invalidation_reason' is not null as lost,
    to_jsonb(s) ->> 'invalidation_reason' as "invalidationReason",
    (1000 * extract(epoch from (to_jsonb(s) ->> 'inactive_since')::timestamptz))::int8 as "inactiveSince",
    confirmed_flush_lsn as "confirmedLsn", greatest(${walPosition(session, 'writePosition')} - restart_lsn, 0) as "retainedBytes",
    ${catalogColumn(session, 's', 'safe_wal_size')} as "safeBytes",
    ${supports(session, 'slotStatistics') ? '(select total_txns from pg_stat_get_replication_slot(slot_name::text))' : 'null'} as decoded
  from pg_replication_slots s order by slot_name`;

// An asynchronous commit is flushed within three times wal_writer_delay. A second more covers a busy server.
const walFields = (session: Session): string => `${serverFields(session)},
  ${walLevel(session)} as "walLevel", current_setting('synchronous_standby_names') as "synchronousStandbys",
  ${walPosition(session, 'insertPosition')} as "insertLsn", ${walPosition(session, 'flushPosition')} as "flushLsn",
  3 * ${walWriterDelayMs(session)} + 1000 as "flushDelayMs",
  extract(epoch from current_setting('idle_replication_slot_timeout', true)::interval) as "idleSlotTimeoutSeconds",
  current_setting('max_slot_wal_keep_size', true) <> '-1' as "limitsSlotWal",
  ${setting('max_replication_slots')} - (select count(*) from pg_replication_slots) as "freeSlots",
  ${setting('max_wal_senders')} - (select count(*) from pg_stat_replication) as "freeSenders"`;

export function readWal(session: Session): Promise<Omit<SourceState, 'publication' | 'published' | 'structure'>> {
  return readFields(session, walSchema, `${walFields(session)}, ${rowsOf(slots(session))} as slots`);
}

export function readAdmin(session: Session): Promise<SourceAdmin> {
  const roles = `array(select rolname from pg_roles where pg_has_role(oid, 'usage')) as "actsAs"`;
  const expired =
    "coalesce((select json_object_agg(rolname, rolvaliduntil::text) from pg_roles where rolvaliduntil < now()), '{}') as expired";
  const schema = serverSchema.extend({ actsAs: z.array(z.string()), expired: z.record(z.string(), z.string()) });
  return readFields(session, schema, `${serverFields(session)}, ${roles}, ${expired}`);
}

/**
 * Who keeps these worker processes waiting for a lock, for how long, and on which table. 13 does not record since when.
 * A wait for a row names only a transaction. The row is then in a table that both of them write to.
 */
export function blockedField(pids: string): string {
  return rowOf(`
    select pg_blocking_pids(pid) as "byPids", extract(epoch from now() - (to_jsonb(l) ->> 'waitstart')::timestamptz) as seconds,
      coalesce(relation::regclass::text, (
        select string_agg(distinct c.oid::regclass::text, ' or ') from pg_locks own join pg_locks other using (database, relation)
          join pg_class c on c.oid = own.relation and c.relkind = 'r'
        where own.pid = l.pid and other.pid = any(pg_blocking_pids(l.pid)) and other.mode <> 'AccessShareLock')) as "table"
    from pg_locks l where not granted and pid in (${pids}) limit 1`);
}

/** A crash resets every statistic, and this is the one time of a reset that all versions keep. */
export const STATS_RESET_FIELD = `coalesce(pg_stat_get_bgwriter_stat_reset_time()::text, '') as "statsResetAt"`;

export const MAY_READ_ORIGINS = "has_function_privilege('pg_show_replication_origin_status()', 'execute')";

/** A function's privilege is checked even in a branch that is not taken, so the caller must know it beforehand. */
export function originField(name: string, mayRead: boolean): string {
  return `${mayRead ? `(select remote_lsn::text from pg_show_replication_origin_status() where external_id = ${name})` : 'null'} as "originLsn"`;
}
