import { type DatabaseProperties, databasePropertiesSchema } from '../../core/model/cutover.ts';
import { FENCE_SCHEMA, FENCE_TRIGGER } from '../../core/sql/fence.ts';
import { THIS_DATABASE } from '../../core/sql/locks.ts';
import { catalogColumn, hasOids } from '../../core/sql/versioned.ts';
import { SUBSCRIBED_TABLES, subscriptions } from '../catalog/replication.ts';
import { readFields, rowsOf } from '../catalog/server.ts';
import { FIRST_USER_OID } from '../catalog/structure.ts';
import type { Session } from '../session.ts';

const IN_EXTENSION = "exists(select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e')";
const may = (privilege: string): string => `has_table_privilege(c.oid, '${privilege}')`;

const unstreamed = (session: Session): string => `
  select c.oid::int8, nspname as schema, relname as name, extname as extension, coalesce(filter, '') as filter,
    array(select attname from pg_attribute a where attrelid = c.oid and attnum > 0 and not attisdropped
      and ${catalogColumn(session, 'a', 'attgenerated')} = '' order by attnum) as columns,
    concat_ws(':', c.oid, relfilenode, c.xmin) as version, coalesce(pg_relation_size(c.oid), 0) as bytes, pg_has_role(relowner, 'usage') as owned,
    has_schema_privilege(n.oid, 'usage') and ${may('select')} as readable,
    has_schema_privilege(n.oid, 'usage') and ${may('select')} and ${may('insert')} and ${may('delete')} as writable,
    exists(select from pg_trigger where tgrelid = c.oid and tgname = '${FENCE_TRIGGER}' and tgenabled in ('O', 'A')) as fenced,
    relhasrules or exists(select from pg_trigger where tgrelid = c.oid and tgname <> '${FENCE_TRIGGER}') as "hasTriggers"
  from pg_class c join pg_namespace n on n.oid = relnamespace
  left join (select extname, config.* from pg_extension, unnest(extconfig, extcondition) config(oid, filter)) config on config.oid = c.oid
  where relkind = 'r' and (extname is not null or relpersistence = 'u' and not relispartition and not ${IN_EXTENSION})
  order by nspname, relname`;

const UNREADABLE_LARGE_OBJECTS = `select distinct pg_get_userbyid(lomowner) from pg_largeobject_metadata
  where not pg_has_role(lomowner, 'usage') and not current_setting('lo_compat_privileges')::bool and not exists(
    select from aclexplode(lomacl) where privilege_type = 'SELECT' and (grantee = 0 or pg_has_role(grantee, 'usage')))`;

const FOREIGN_SEQUENCES = `select c.oid::regclass::text from pg_sequence join pg_class c on c.oid = seqrelid
  where relpersistence <> 't' and relnamespace::regnamespace::text <> '${FENCE_SCHEMA}' and not ${IN_EXTENSION}
    and not has_sequence_privilege(seqrelid, 'update') order by 1`;

// A role's setting for every database matters only if the role can write in this one.
const REPLICA_SETTINGS = `
  select rolname as role, case when setdatabase <> 0 then current_database() end as database
  from pg_db_role_setting left join pg_roles r on r.oid = setrole
  where setdatabase in (0, ${THIS_DATABASE})
    and exists(select from unnest(setconfig) setting where lower(setting) = 'session_replication_role=replica')
    and (setrole = 0 or rolcanlogin and has_database_privilege(r.oid, current_database(), 'connect') and exists(
      select from pg_class c where c.oid >= ${FIRST_USER_OID} and relkind in ('r', 'p', 'v') and (pg_has_role(r.oid, relowner, 'member')
        or has_table_privilege(r.oid, c.oid, 'delete, truncate') or has_any_column_privilege(r.oid, c.oid, 'insert, update'))))
  order by 1, 2`;

const tablesWithOids = (session: Session): string => `select nspname as schema, relname as name
  from pg_class c join pg_namespace n on n.oid = relnamespace
  where ${hasOids(session, 'c')} and c.oid >= ${FIRST_USER_OID} and relkind in ('r', 'p') and relpersistence <> 't' and not relispartition order by 1, 2`;

const properties = (session: Session): string => `
  ${rowsOf(`select srrelid::int8 as oid, subname as subscription from ${SUBSCRIBED_TABLES} r join ${subscriptions(session)} s on s.oid = srsubid`)} as subscribed,
  ${rowsOf(unstreamed(session))} as unstreamed, array(select extname from pg_extension) as extensions,
  (select count(*) from pg_largeobject_metadata) as "largeObjects", pg_relation_size('pg_largeobject') as "largeObjectBytes",
  array(${UNREADABLE_LARGE_OBJECTS}) as "largeObjectOwners", array(${FOREIGN_SEQUENCES}) as "foreignSequences",
  ${rowsOf(tablesWithOids(session))} as "withOids",
  ${rowsOf(REPLICA_SETTINGS)} as "replicaSettings",
  exists(select from pg_settings where name = 'session_replication_role' and reset_val = 'replica'
    and source in ('configuration file', 'command line')) as "isReplicaByDefault",
  current_setting('default_transaction_read_only')::bool as "isReadOnly",
  has_function_privilege('pg_replication_origin_advance(text, pg_lsn)', 'execute') as "mayAdvanceOrigins",
  (select coalesce(obj_description(oid, 'pg_namespace'), '') from pg_namespace where nspname = '${FENCE_SCHEMA}') as fence`;

export function readProperties(session: Session): Promise<DatabaseProperties> {
  return readFields(session, databasePropertiesSchema, properties(session));
}
