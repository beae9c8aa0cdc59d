import * as z from 'zod';
import { FIRST_USER_OID } from '../catalog/structure.ts';
import { catalogVersionOf } from '../catalog/version.ts';
import type { Session } from '../session.ts';

/**
 * The database's catalogs, however many this release has. Left out are those that are written without any DDL, and those that a
 * temporary table writes to. The usual version of the catalogs covers the latter, without such tables' rows.
 */
const OTHER_CATALOGS = `select array(select relname::text from pg_class
  where relnamespace = 'pg_catalog'::regnamespace and relkind = 'r' and not relisshared and has_table_privilege(oid, 'select')
    and relname !~ '^pg_(statistic|largeobject|subscription)' and relname not in ('pg_class', 'pg_attribute', 'pg_type', 'pg_proc',
      'pg_depend', 'pg_index', 'pg_attrdef', 'pg_constraint', 'pg_inherits', 'pg_trigger', 'pg_rewrite', 'pg_sequence', 'pg_namespace')
  order by 1)`;

const OTHER_ROWS = [
  'pg_database where datname = current_database()',
  'pg_db_role_setting',
  'pg_shdescription',
  'pg_shseclabel',
  "pg_depend where deptype in ('e', 'x')",
  'pg_type where typacl is not null',
  'pg_attribute where attacl is not null',
  `pg_proc where oid < ${FIRST_USER_OID} and proacl is not null`,
  `pg_class where oid < ${FIRST_USER_OID} and relacl is not null`,
];

const USER_MAPPINGS = '(select coalesce(sum(hashtext(concat(umid, umoptions))), 0) from pg_user_mappings)';

/** It changes whenever what pg_dump prints may, and takes a small part of the time. */
export async function readDumpVersion(session: Session): Promise<string> {
  const catalogs = await session.value(z.array(z.string()), OTHER_CATALOGS);
  return session.value(z.string(), `select ${catalogVersionOf([...catalogs, ...OTHER_ROWS])} || ' ' || ${USER_MAPPINGS}`);
}
