import * as z from 'zod';
import { type Extras, extrasSchema } from '../core/model/rehearsal.ts';
import type { Table } from '../core/model/structure.ts';
import { supports } from '../core/model/versions.ts';
import { partitionRoot } from '../core/sql/portable.ts';
import { identifier, identifiers, literal, qualified } from '../core/sql/quote.ts';
import { catalogColumn, publishedOperations } from '../core/sql/versioned.ts';
import { readFields, rowsOf } from './catalog/server.ts';
import type { Session } from './session.ts';

const MOST_LEDGER_ROWS = 20_000;

const ROLES = rowsOf(`select rolname as name, rolsuper as superuser, rolbypassrls as "bypassesRls",
  array(select pg_get_userbyid(roleid) from pg_auth_members where member = r.oid) as "memberOf" from pg_roles r where rolname !~ '^pg_'`);

const DEFAULT_PRIVILEGES = `array(select format('alter default privileges for role %s grant %s on %s to %s', defaclrole::regrole, privilege_type,
    case defaclobjtype when 'r' then 'tables' when 'S' then 'sequences' when 'n' then 'schemas' end, coalesce(nullif(grantee, 0)::regrole::text, 'public'))
  from pg_default_acl, aclexplode(defaclacl) where defaclnamespace = 0 and defaclobjtype in ('r', 'S', 'n'))`;

// FROM CURRENT lets the path travel as a literal.
const SEARCH_PATHS = `array(select format('do %L', format(
    'begin perform set_config(''search_path'', %L, true); alter role %s %s set search_path from current; end',
    substr(setting, length('search_path=') + 1), coalesce(nullif(setrole, 0)::regrole::text, 'all'), 'in database ' || quote_ident(datname)))
  from pg_db_role_setting left join pg_database d on d.oid = setdatabase, unnest(setconfig) setting
  where setting ~ '^search_path=' and (setdatabase = 0 or datname = current_database()))`;

const ROW_ESTIMATES = `coalesce((select json_object_agg(oid, rows) from (
  select ${partitionRoot('c.oid')} as oid, sum(reltuples)::int8 as rows from pg_class c
  where relkind = 'r' and reltuples >= 0 group by 1) counted), '{}')`;

function publications(session: Session, names: readonly string[]): string {
  const kinds = publishedOperations(session, 'p').map(([kind, isSent]) => `case when ${isSent} then '${kind}' end`);
  const [shape, schemas] = supports(session, 'publicationFilters')
    ? [
        `(select ' (' || string_agg(quote_ident(attname), ', ') || ')' from pg_attribute where attrelid = prrelid and attnum = any(prattrs::int2[])),
            ' where (' || pg_get_expr(prqual, prrelid) || ')'`,
        "union all select 'tables in schema ' || pnnspid::regnamespace from pg_publication_namespace where pnpubid = p.oid",
      ]
    : ["''", ''];
  const except = supports(session, 'exceptTables')
    ? "(select ' except (' || string_agg('table only ' || prrelid::regclass, ', ') || ')' from pg_publication_rel where prpubid = p.oid)"
    : 'null';
  return `array(select concat('create publication ', quote_ident(pubname),
    ' for ' || case when puballtables then concat('all tables', ${except}) else (select string_agg(member, ', ') from (
      select concat(case when ${supports(session, 'publishedSchemas')} or row_number() over () = 1 then 'table ' end, 'only ', prrelid::regclass, ${shape}) as member
      from pg_publication_rel where prpubid = p.oid ${schemas}) members) end,
    ' with (publish = ', quote_literal(concat_ws(', ', ${kinds})), case when ${catalogColumn(session, 'p', 'pubviaroot')} then ', publish_via_partition_root = true' end,
    case when to_json(p) ->> 'pubgencols' = 's' then ', publish_generated_columns = stored' end, ')')
    from pg_publication p where pubname = any(array[${names.map(literal)}]::name[]))`;
}

export function readExtras(session: Session, publicationNames: readonly string[]): Promise<Extras> {
  const fields = `${ROLES} as roles, ${DEFAULT_PRIVILEGES} as "defaultPrivileges", ${ROW_ESTIMATES} as rows,
    ${publications(session, publicationNames)} as publications, ${SEARCH_PATHS} as "searchPaths"`;
  return readFields(session, extrasSchema, fields);
}

/** The statements that fill a migration ledger. With an empty one, a tool would start from its first migration. */
export async function dumpLedger(session: Session, table: Table): Promise<string[]> {
  const name = qualified(table);
  const columns = table.columns.filter(({ generated }) => !generated);
  const list = identifiers(columns.map((column) => column.name));
  const rows = await session.value(
    z.string(),
    `select coalesce(json_agg(ledger), '[]')::text from (select ${list} from ${name} limit ${MOST_LEDGER_ROWS}) ledger`,
  );
  return [
    `insert into ${name} (${list}) overriding system value select ${list} from json_populate_recordset(null::${name}, ${literal(rows)})`,
    ...columns
      .filter(({ identity, expression }) => identity || expression?.startsWith('nextval('))
      .map(
        (column) =>
          `select setval(pg_get_serial_sequence(${literal(name)}, ${literal(column.name)}), max(${identifier(column.name)})) from ${name}`,
      ),
  ];
}
