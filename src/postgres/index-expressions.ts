import * as z from 'zod';
import type { Table } from '../core/model/structure.ts';
import { partitionAncestors } from '../core/sql/portable.ts';
import { ownRows } from '../core/sql/quote.ts';
import { StatementFailure, unlessServerRefused } from '../supervisor/failure.ts';
import type { Connections } from './connections.ts';
import type { Session } from './session.ts';

// To plan any query on a table, PostgreSQL inlines the SQL functions that its indexes and its partition key call. A body that
// names something without its schema then fails under our pinned search_path, although it works for the application.

const CALLED = `(select coalesce(i.indrelid, d.objid) as relid, p.pronamespace
  from pg_depend d left join pg_index i on i.indexrelid = d.objid
  left join pg_operator o on d.refclassid = 'pg_operator'::regclass and o.oid = d.refobjid
  join pg_proc p on p.oid = case d.refclassid when 'pg_proc'::regclass then d.refobjid else o.oprcode::oid end
  where d.classid = 'pg_class'::regclass and p.prolang = (select oid from pg_language where lanname = 'sql'))`;

/**
 * SQL for the search_path under which the application uses the table whose row in pg_class is `c`. That is its owner's. Since
 * a client can set its own, the schemas of those functions and of the extensions follow.
 */
export const APPLICATION_PATH = `concat_ws(', ',
  nullif(replace(coalesce(
    (select substr(setting, length('search_path=') + 1) from pg_db_role_setting, unnest(setconfig) setting
      where setrole in (0, c.relowner) and setdatabase in (0, (select oid from pg_database where datname = current_database()))
        and setting ~ '^search_path=' order by setrole desc, setdatabase desc limit 1),
    (select reset_val from pg_settings where name = 'search_path')), '"$user"', c.relowner::regrole::text), ''),
  (select string_agg(distinct pronamespace::regnamespace::text, ', ') from ${CALLED} called where relid = c.oid),
  (select string_agg(distinct extnamespace::regnamespace::text, ', ') from pg_extension where extnamespace <> 'pg_catalog'::regnamespace))`;

/** Those of the tables in $1 that have such a function, also in a partition. */
const AMONG = `select array(select distinct given::int8 from unnest($1::oid[]) given, ${CALLED} called
  where relid = given or given in (select up.relid from ${partitionAncestors('called.relid')} up))`;

/**
 * The OIDs of those that the source could not send a first copy of. It plans a query to copy a partitioned or a filtered table,
 * under an empty search_path. This is tried in a new session, which has inlined nothing yet.
 */
export async function findUncopyable(connections: Connections, tables: readonly Table[]): Promise<number[]> {
  const oids = tables.map(({ oid }) => oid);
  const doubtful = await connections.use('source', (session) => session.value(z.array(z.coerce.number()), AMONG, [oids]));
  if (doubtful.length === 0) return [];
  return connections.apart('source', {}, async (session) => {
    const found: number[] = [];
    for (const table of tables.filter(({ oid }) => doubtful.includes(oid))) {
      try {
        await session.transaction(() => session.query(`explain select from ${ownRows(table)}`));
      } catch (error) {
        if (error instanceof StatementFailure && error.isUndefinedInFunction) found.push(table.oid);
        else unlessServerRefused(error);
      }
    }
    return found;
  });
}

const TABLES = `select c.oid::regclass::text as name, ${APPLICATION_PATH} as path from pg_class c
  where c.oid in (select relid from ${CALLED} called) and relkind in ('r', 'p') and relpersistence <> 't'
    and has_schema_privilege(relnamespace, 'usage') and has_any_column_privilege(c.oid, 'select')`;

/**
 * A session keeps an index's expressions once it has inlined them. So each such table is planned once under the application's
 * search_path, in a statement that has no function or operator of ours for another schema to supply.
 */
export async function loadIndexExpressions(session: Session): Promise<void> {
  for (const { name, path } of await session.rows(z.object({ name: z.string(), path: z.string() }), TABLES)) {
    const plan = async (): Promise<void> => {
      await session.query("select set_config('transaction_read_only', 'on', true), set_config('search_path', $1, true)", [path]);
      await session.query(`explain select from only ${name}`);
    };
    await session.transaction(plan, 'rollback').catch(unlessServerRefused);
  }
}
