import * as z from 'zod';
import type { Endpoint } from '../../core/model/credential.ts';
import type { Grantee } from '../../core/model/grants.ts';
import { readFields, rowsOf, setting } from '../catalog/server.ts';
import { FIRST_USER_OID } from '../catalog/structure.ts';
import type { Session } from '../session.ts';
import { patiently } from './contents.ts';
import { granteeOf } from './owners.ts';
import { nameOfSetting, type RoleStep, settingOf } from './role-steps.ts';

const databaseSchema = z.object({ name: z.string(), allowsConnections: z.boolean(), mayConnect: z.boolean() });

const clusterSchema = z.object({
  databases: z.array(databaseSchema),
  tablespaces: z.array(z.string()),
  /** `isSet` is true of those that the server's own configuration sets. */
  settings: z.array(z.object({ name: z.string(), value: z.string().nullable(), isSet: z.boolean() })),
  freeSlots: z.number(),
  freeSenders: z.number(),
  freeWorkers: z.number(),
  /** The setting that bounds the replication origins. */
  originSetting: z.string(),
  freeOrigins: z.number(),
});
export type Cluster = z.infer<typeof clusterSchema> & Grantee;

const ORIGIN_SETTING = `coalesce((select name from pg_settings where name = 'max_active_replication_origins'), 'max_replication_slots')`;

/** The session's own settings hide the server's, so only those are read that no role, database or client has changed. */
const CLUSTER = `
  ${rowsOf(`select datname as name, datallowconn as "allowsConnections", has_database_privilege(oid, 'connect') as "mayConnect"
    from pg_database where datname <> 'template0' order by 1`)} as databases,
  array(select spcname from pg_tablespace where spcname !~ '^pg_' order by 1) as tablespaces,
  ${rowsOf(`select name, current_setting(name) as value, source <> 'default' as "isSet" from pg_settings
    where source in ('default', 'configuration file', 'command line') and context <> 'internal' order by 1`)} as settings,
  ${setting('max_replication_slots')} - (select count(*) from pg_replication_slots) as "freeSlots",
  ${setting('max_wal_senders')} - (select count(*) from pg_stat_replication) as "freeSenders",
  least(${setting('max_logical_replication_workers')}, ${setting('max_worker_processes')} - 1)
    - (select count(pid) from pg_stat_subscription) as "freeWorkers",
  ${ORIGIN_SETTING} as "originSetting", current_setting(${ORIGIN_SETTING})::int - (select count(*) from pg_replication_origin) as "freeOrigins"`;

export function readCluster(endpoint: Endpoint): Promise<Cluster> {
  return patiently(endpoint, async (session) => ({
    ...(await readFields(session, clusterSchema, CLUSTER)),
    ...(await granteeOf(session)),
  }));
}

/** Whether the database has anything that holds rows or a value: a table, a sequence or a large object. */
export function holdsData(endpoint: Endpoint): Promise<boolean> {
  const relations = `select from pg_class where oid >= ${FIRST_USER_OID} and relkind in ('r', 'p', 'm', 'S') and relpersistence <> 't'`;
  return patiently(endpoint, (session) =>
    session.value(z.boolean(), `select exists(${relations}) or exists(select from pg_largeobject_metadata)`),
  );
}

const PARAMETER_GRANTS = `
  select coalesce(rolname, 'public') as role, format('%s on the parameter %s', privilege_type, parname) as part,
    format('GRANT %s ON PARAMETER %I TO %s%s;', privilege_type, parname, coalesce(quote_ident(rolname), 'PUBLIC'),
      case when is_grantable then ' WITH GRANT OPTION' end) as sql
  from pg_parameter_acl cross join aclexplode(paracl) left join pg_roles r on r.oid = grantee where not coalesce(rolsuper, false) order by 3`;

/** What the server gives roles besides their own attributes: rights on parameters, and the settings of every role. */
export async function readClusterSteps(session: Session): Promise<RoleStep[]> {
  const settings = await session.value(
    z.array(z.string()),
    'select array(select unnest(setconfig) from pg_db_role_setting where setrole = 0 and setdatabase = 0)',
  );
  const hasGrants = await session.value(z.boolean(), "select to_regclass('pg_catalog.pg_parameter_acl') is not null");
  return [
    ...settings.map((text) => ({
      role: 'ALL',
      part: `the setting ${nameOfSetting(text)}`,
      sql: settingOf('ALTER ROLE ALL', text),
      isSecret: true,
    })),
    ...(hasGrants ? await session.rows(z.object({ role: z.string(), part: z.string(), sql: z.string() }), PARAMETER_GRANTS) : []),
  ];
}
