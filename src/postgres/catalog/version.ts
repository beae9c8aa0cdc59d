import { FIRST_USER_OID } from './structure.ts';

const TEMPORARY = "select oid from pg_class where relpersistence = 't'";
const TEMPORARY_SCHEMAS = "select oid from pg_namespace where nspname ~ '^pg_(toast_)?temp_'";

const RELATIONS = `pg_class c where oid >= ${FIRST_USER_OID} and relpersistence <> 't' and relkind <> 't'`;

// The other catalogs that the structure or the definitions are read from, less the rows that are built in or temporary.

/** A row of these can show in the structure of any table. */
const SHARED_CATALOGS = [
  `pg_type where oid >= ${FIRST_USER_OID} and typrelid = 0 and typcategory <> 'A' and typnamespace not in (${TEMPORARY_SCHEMAS})`,
  `pg_proc where oid >= ${FIRST_USER_OID} and pronamespace not in (${TEMPORARY_SCHEMAS})`,
  'pg_enum',
  `pg_namespace where oid not in (${TEMPORARY_SCHEMAS})`,
  'pg_auth_members',
  'pg_extension',
  ...['pg_operator', 'pg_opclass', 'pg_cast', 'pg_collation', 'pg_ts_dict', 'pg_ts_config'].map(
    (catalog) => `${catalog} where oid >= ${FIRST_USER_OID}`,
  ),
];

/** A row of these belongs to one table, or to no table's structure at all. */
const CATALOGS = [
  `pg_attribute where attrelid >= ${FIRST_USER_OID} and attnum > 0 and attrelid not in (${TEMPORARY})`,
  `pg_index where indrelid >= ${FIRST_USER_OID} and indrelid not in (${TEMPORARY})`,
  `pg_attrdef where adrelid not in (${TEMPORARY})`,
  `pg_constraint where oid >= ${FIRST_USER_OID} and connamespace not in (${TEMPORARY_SCHEMAS})`,
  `pg_inherits where inhrelid not in (${TEMPORARY})`,
  `pg_trigger where tgrelid not in (${TEMPORARY})`,
  `pg_rewrite where oid >= ${FIRST_USER_OID} and ev_class not in (${TEMPORARY})`,
  `pg_sequence where seqrelid not in (${TEMPORARY})`,
  `pg_description where objoid >= ${FIRST_USER_OID}`,
  `pg_ts_config_map where mapcfg >= ${FIRST_USER_OID}`,
  ...['pg_opfamily', 'pg_amop', 'pg_amproc', 'pg_conversion', 'pg_ts_parser', 'pg_ts_template'].map(
    (catalog) => `${catalog} where oid >= ${FIRST_USER_OID}`,
  ),
  // Nothing else shows a sequence's OWNED BY.
  `pg_depend where classid = 'pg_class'::regclass and objid = any(array(select seqrelid from pg_sequence where seqrelid not in (${TEMPORARY})))`,
  'pg_policy',
  'pg_statistic_ext',
  'pg_default_acl',
];

const sum = (rows: string, term = 'xmin::text::int8'): string =>
  `(select count(*) || ':' || coalesce(sum(${term}), 0) from ${rows})`;

const ROLES = `(select (oid, rolsuper, rolbypassrls, rolinherit)::text from pg_roles where rolname = current_user),
  (select sum(hashtext(rolname)) from pg_roles)`;

const versionWith = (relations: string, otherCatalogs: readonly string[] = [], ofTables: readonly string[] = []): string => {
  const shared = [...SHARED_CATALOGS, ...otherCatalogs].map((rows) => sum(rows));
  return `md5(concat_ws(' ', ${relations}, ${[...CATALOGS, ...ofTables].map((rows) => sum(rows))})) || ' ' ||
    md5(concat_ws(' ', ${shared}, ${ROLES}, pg_postmaster_start_time()))`;
};

/**
 * An SQL expression that changes with any DDL or grant, and costs far less than reading the structure:
 * a catalog row that is written gets a new xmin, and one that is deleted takes its xmin out of the sum.
 * A row of `otherCatalogs` may concern any table. One of `ofTables` must show in its table's own version.
 */
export function catalogVersionOf(otherCatalogs: readonly string[], ofTables: readonly string[] = []): string {
  return `(${versionWith(sum(RELATIONS), otherCatalogs, ofTables)})`;
}

/** While this part of a version stays the same, a table's structure changes only with that table's own version. */
export function sharedPartOf(catalogVersion: string): string {
  return catalogVersion.slice(catalogVersion.indexOf(' '));
}

const RELATION_WITHOUT_FILE = `hashtext(row(oid, relname, relnamespace, relowner, relpersistence, relacl, reloptions, reloftype, relreplident,
  relrowsecurity, relforcerowsecurity, relispopulated, relispartition, relhassubclass,
  (select reloptions from pg_class toast where toast.oid = c.reltoastrelid))::text)`;

/** The same for the definitions. TRUNCATE, VACUUM FULL and REFRESH only give a relation a new file, and do not change this one. */
export const DEFINITIONS_VERSION = `(${versionWith(sum(RELATIONS, RELATION_WITHOUT_FILE))})`;
