import * as z from 'zod';
import { PROVIDERS, type Provider } from '../core/model/provider.ts';
import { literal } from '../core/sql/quote.ts';

const IS_AURORA = "to_regproc('aurora_version') is not null";

const hasRole = (name: string): string => `to_regrole('${name}') is not null`;

/** Supabase's admin role is plain `postgres`, so it is known by the role of its own staff. */
const SIGNS: Record<Provider, string> = {
  aurora: IS_AURORA,
  rds: `${hasRole('rds_superuser')} or ${hasRole('rds_iam')}`,
  cloudsql: hasRole('cloudsqlsuperuser'),
  azure: hasRole('azure_pg_admin'),
  neon: hasRole('neon_superuser'),
  supabase: hasRole('supabase_admin'),
};
const PROVIDER = `case ${Object.entries(SIGNS)
  .map(([provider, sign]) => `when ${sign} then '${provider}'`)
  .join(' ')} end`;

/** What RDS or Aurora may refuse or lack. Each counts as there if its expression is true. */
const TRIALS = {
  systemIdentifier: '(pg_control_system()).system_identifier is not null',
  writePosition: 'pg_current_wal_lsn() is not null',
  // Aurora writes no WAL files, and AWS documents the write position alone. Another is believed only where it fits that one.
  insertPosition: `case when ${IS_AURORA} then pg_current_wal_lsn() - pg_current_wal_insert_lsn() between -(2 ^ 28) and 0
    else pg_current_wal_insert_lsn() is not null end`,
  flushPosition: `not ${IS_AURORA} and pg_current_wal_flush_lsn() is not null`,
  replayPosition: 'pg_last_wal_replay_lsn() is null or true',
  // Aurora fails over in its storage, so a timeline that it gave might never change.
  timeline: `not ${IS_AURORA} and pg_walfile_name(pg_current_wal_lsn()) is not null`,
  walWriterDelay: "current_setting('wal_writer_delay', true) is not null",
  // RDS has given 13 to 15 what came with 16, and a parameter to turn it off.
  ownersApply: "not current_setting('rds.run_logical_replication_as_subscription_owner', true)::bool",
};
/** Whether the login may set session_replication_role. Providers allow that through hooks, which no catalog shows. */
const REPLICA_ROLE = 'replicaRole';
export type Capability = keyof typeof TRIALS | typeof REPLICA_ROLE;

/** What a session learns of its server as it opens. */
export interface Capabilities {
  hosting: Provider | undefined;
  has: Capability[];
  /** Rotation with alternating users logs in as `x_clone` half of the time, which is a member of `x`. This is `x`. */
  firstRole: string | undefined;
}

/** A refusal is caught in the server, so it costs no round trip and leaves no error in the log. A passing fault is no refusal. */
export const TRY_CAPABILITIES = `do $$ declare trial record; works bool; has text[] := '{}'; begin
  for trial in select * from json_each_text(${literal(JSON.stringify(TRIALS))}) loop
    begin
      execute 'select ' || trial.value into works;
      if works then has := has || trial.key; end if;
    exception when insufficient_resources or system_error then raise; when others then null; end;
  end loop;
  begin set local session_replication_role = replica; has := has || '${REPLICA_ROLE}'::text;
  exception when insufficient_privilege then null; end;
  perform set_config('replorch.has', to_json(has)::text, false);
end $$`;

/** Where nothing could be tried, the server is taken to be as PostgreSQL is delivered. */
const STOCK = Object.keys(TRIALS).filter((name) => name !== 'ownersApply');

export const CAPABILITY_FIELDS = `
  ${PROVIDER} as hosting,
  coalesce(nullif(current_setting('replorch.has', true), ''), ${literal(JSON.stringify(STOCK))})::json as has,
  case when session_user ~ '._clone$' then (
    select rolname from pg_roles where rolname = left(session_user, -6)::name and pg_has_role(oid, 'member')) end as "firstRole"`;

/** SQL says NULL where the service says undefined. */
export const orAbsent = <Value>(value: Value | null): Value | undefined => value ?? undefined;

export const capabilitiesSchema: z.ZodType<Capabilities> = z.object({
  hosting: z.enum(PROVIDERS).nullable().transform(orAbsent),
  has: z.array(z.custom<Capability>((name) => name === REPLICA_ROLE || (typeof name === 'string' && name in TRIALS))),
  firstRole: z.string().nullable().transform(orAbsent),
});
