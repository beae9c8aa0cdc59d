import * as z from 'zod';
import { isSame } from '../../core/model/same.ts';
import { type Structure, structureSchema, type Table, type TableScope } from '../../core/model/structure.ts';
import { supports } from '../../core/model/versions.ts';
import { FENCE_TRIGGER } from '../../core/sql/fence.ts';
import { collationName, partitionAncestors } from '../../core/sql/portable.ts';
import { catalogColumn, hasOids } from '../../core/sql/versioned.ts';
import type { Session } from '../session.ts';
import { stillExists } from './dropped.ts';

/** The first OID that is not built in. */
export const FIRST_USER_OID = 16384;

/** As a parameter. The driver would quote and escape each of thousands of numbers by itself. */
export const oidArray = (oids: readonly number[]): string => `{${oids}}`;

/** The type of an array's elements, or else the type itself. */
export const elementOf = (type: string): string =>
  `case when ${type}.typcategory = 'A' and ${type}.typtype = 'b' then ${type}.typelem else ${type}.oid end`;

/**
 * The options that someone has set on this row of pg_attribute, or NULL. Since the minor releases of November 2026 the server
 * keeps `pg_attver` among them, which differs from server to server, and which earlier releases refuse.
 */
export const columnOptions = (column: string): string => `(
  select array_agg(each) from unnest(${column}.attoptions) each where each not like 'pg\\_attver=%')`;

const columnNames = (numbers: string): string => `array(
  select a.attname from unnest(${numbers}) with ordinality k(number, place)
  join pg_attribute a on a.attrelid = c.oid and a.attnum = k.number order by k.place)`;

const keyColumns = (session: Session): string =>
  columnNames(`(i.indkey::int2[])[0:${catalogColumn(session, 'i', 'indnkeyatts')} - 1]`);

const generation = (session: Session): string => catalogColumn(session, 'a', 'attgenerated');

/** attnotnull is also true under a constraint that is NOT VALID, which older rows may break. */
const isNotNull = (session: Session): string =>
  supports(session, 'notNullConstraints')
    ? `a.attnotnull and not exists(select from pg_constraint k where k.conrelid = c.oid and k.contype = 'n' and k.conkey[1] = a.attnum and not k.convalidated)`
    : 'a.attnotnull';

// Before 15 it is the column that depends on what its expression calls, and from then on its row of pg_attrdef.
const GENERATING_FUNCTIONS = `
  select sum(hashtext(concat(p.prosrc, to_jsonb(p) ->> 'prosqlbody')))::text from pg_proc p where p.oid in (
    select refobjid from pg_depend
    where refclassid = 'pg_proc'::regclass and classid = 'pg_class'::regclass and objid = c.oid and objsubid = a.attnum
    union all
    select refobjid from pg_attrdef d join pg_depend on classid = 'pg_attrdef'::regclass and objid = d.oid
    where refclassid = 'pg_proc'::regclass and d.adrelid = c.oid and d.adnum = a.attnum)`;

// -6 is the attnum of tableoid, the one system column that a generation expression may read.
const READS_TABLEOID = `select d.adbin::text like '%:varattno -6 %' from pg_attrdef d where d.adrelid = c.oid and d.adnum = a.attnum`;

const TYPES_WITHOUT_EQUALITY = `array(select oid from pg_type where typnamespace = 'pg_catalog'::regnamespace
  and typname = any('{json,xml,point,line,lseg,box,path,polygon,circle,jsonpath,txid_snapshot,pg_snapshot}'))`;

// Given a table's OID, pg_get_expr waits for a lock on it. Only a generation expression needs one.
const columns = (session: Session): string => `
  select a.attnum, a.attname as name, format_type(t.oid, a.atttypmod) as type, a.atttypmod as modifier, e.oid <> t.oid as "isArray",
    case when e.typnamespace = 'pg_catalog'::regnamespace then e.typname end as "builtIn",
    case when e.typnamespace <> 'pg_catalog'::regnamespace then e.oid::int8 end as "customType", ${isNotNull(session)} as "notNull",
    a.attislocal as local, case when a.attcollation <> t.typcollation then ${collationName('a.attcollation')} end as collation,
    case when a.atthasdef then (
      select pg_get_expr(d.adbin, case when ${generation(session)} = '' then 0::oid else d.adrelid end)
      from pg_attrdef d where d.adrelid = c.oid and d.adnum = a.attnum) end as expression,
    ${generation(session)} <> '' as generated, a.attidentity <> '' as identity,
    case when ${generation(session)} <> '' then (${GENERATING_FUNCTIONS}) end as functions,
    case when ${generation(session)} <> '' then (${READS_TABLEOID}) end as "readsTableoid",
    case when ${catalogColumn(session, 'a', 'atthasmissing')}
      then array_to_string(${catalogColumn(session, 'a', 'attmissingval')}, '') end as "missingValue",
    a.xmin::text as xmin, hashtext(row(a.attacl, a.attstattarget, a.attstorage, ${columnOptions('a')}, a.attnotnull, a.attidentity,
      a.attinhcount, a.attislocal, a.attcollation, ${generation(session)},
      case when a.atthasdef then (select d.oid from pg_attrdef d where d.adrelid = c.oid and d.adnum = a.attnum) end)::text) as settings,
    coalesce(nullif(e.typbasetype, 0), e.oid) <> all(${TYPES_WITHOUT_EQUALITY}) as comparable
  from pg_attribute a join pg_type t on t.oid = a.atttypid join pg_type e on e.oid = ${elementOf('t')}
  where a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped order by a.attnum`;

const constraints = (session: Session): string => `
  select k.oid::int8, k.conindid::int8 as "indexOid", k.conname as name,
    case k.contype when 'p' then 'primary' when 'u' then 'unique' when 'c' then 'check' when 'x' then 'exclusion' else 'foreign' end as kind,
    pg_get_constraintdef(k.oid) as definition, ${columnNames('k.conkey')} as columns,
    k.contype in ('p', 'u') as plain, k.condeferrable as deferrable, k.coninhcount > 0 as inherited
  from pg_constraint k where k.conrelid = c.oid and k.contype in ('p', 'u', 'c', 'x', 'f')
  union all
  select x.oid::int8, x.oid::int8, x.relname, case when i.indisunique then 'unique-index' else 'index' end,
    substr(pg_get_indexdef(x.oid), length(format('CREATE %sINDEX %I ON %s%I.%I ',
      case when i.indisunique then 'UNIQUE ' end, x.relname, case when x.relkind = 'I' then 'ONLY ' end, n.nspname, c.relname)) + 1),
    ${keyColumns(session)}, i.indexprs is null and i.indpred is null, false, x.relispartition
  from pg_index i join pg_class x on x.oid = i.indexrelid
  where i.indrelid = c.oid and i.indisready
    and not exists(select from pg_constraint k where k.conrelid = c.oid and k.conindid = x.oid and k.contype in ('p', 'u', 'x'))
  order by name`;

// ATTACH PARTITION rewrites the catalog row of every column, so one written by the same command as the system columns rules it out.
const wasAttached = (partition: string): string => `not exists(
  select from pg_attribute own join pg_attribute system on system.attrelid = own.attrelid and system.attnum = -1
  where own.attrelid = ${partition}.oid and own.attnum > 0 and own.xmin = system.xmin and own.cmin = system.cmin)`;

// The size of a file takes no right to read the table, but it does wait for an ACCESS EXCLUSIVE lock. So it is asked only of
// what came by an ATTACH and may be empty. A file that is not the table's first may have lost rows to a TRUNCATE.
// Where the walsender may miss the ATTACH of a table that was written to, rows that VACUUM has taken away count too.
const isEmpty = (session: Session): string => `case
  when c.relfilenode <> c.oid or c.relpages > 0 then false
  when not exists(
    select from ${partitionAncestors('c.oid')} up join pg_class u on u.oid = up.relid
    where u.relispartition and ${wasAttached('u')}) then false
  when c.oid in (select relation from pg_locks where locktype = 'relation' and mode = 'AccessExclusiveLock') then false
  ${supports(session, 'senderNoticesAttach') ? '' : 'when pg_stat_get_tuples_inserted(c.oid) > 0 then false'}
  else coalesce(pg_relation_size(c.oid) = 0, false) end`;

/** Bits of pg_trigger.tgtype. */
const BEFORE_ROW_INSERT = 7;

const tableRows = (session: Session): string => `
  select c.oid::int8, n.nspname as schema, c.relname as name, pg_get_userbyid(c.relowner) as owner,
    c.relpersistence <> 'p' as unlogged, c.relfilenode::int8 as relfilenode, c.relnatts,
    c.xmin::text as xmin, (select xmin::text from pg_type where oid = c.reltype) as "rowTypeXmin",
    hashtext(row(c.relacl, c.reloptions, c.relowner, c.relchecks, c.relnatts, c.relhastriggers, c.relhasrules, c.relrowsecurity,
      c.relforcerowsecurity, c.relreplident, c.reltoastrelid, c.reltablespace, c.relhassubclass)::text) as settings,
    ${supports(session, 'unknownRowCount') ? 'c.reltuples < 0' : 'c.relpages = 0'} as truncated,
    c.relhastriggers or c.relhasrules as "firesTriggers", c.relhastriggers and exists(
      select from pg_trigger where tgrelid = c.oid and tgenabled in ('A', 'R') and tgtype & ${BEFORE_ROW_INSERT} = ${BEFORE_ROW_INSERT}) as "hasReplicaTrigger",
    case when c.relhastriggers then (select tgenabled in ('O', 'A') from pg_trigger where tgrelid = c.oid and tgname = '${FENCE_TRIGGER}') end as fenced,
    array(select inhparent::int8 from pg_inherits where inhrelid = c.oid and not c.relispartition order by inhseqno) as parents,
    array(select json_build_object('oid', k.oid::int8, 'schema', s.nspname, 'name', k.relname)
      from pg_inherits h join pg_class k on k.oid = h.inhrelid join pg_namespace s on s.oid = k.relnamespace
      where c.relhassubclass and c.relkind = 'r' and h.inhparent = c.oid order by k.oid) as children,
    array(select to_json(found) from (${columns(session)}) found) as columns,
    array(select to_json(found) from (${constraints(session)}) found) as constraints,
    case c.relreplident when 'd' then 'default' when 'n' then 'nothing' when 'f' then 'full' else 'index' end as identity,
    coalesce((select ${keyColumns(session)} from pg_index i where i.indrelid = c.oid and i.indimmediate and i.indisvalid
      and case c.relreplident when 'd' then i.indisprimary when 'i' then i.indisreplident end), '{}') as "identityColumns",
    (select json_build_object('definition', pg_get_partkeydef(c.oid), 'plain', p.partexprs is null,
        'columns', ${columnNames('p.partattrs::int2[]')})
      from pg_partitioned_table p where p.partrelid = c.oid) as partitioning,
    (select json_build_object('parent', h.inhparent::int8, 'bound', pg_get_expr(c.relpartbound, 0), 'attached', ${wasAttached('c')},
        'empty', ${isEmpty(session)}, 'xmin', h.xmin::text,
        'ancestors', array(
          select json_build_object('schema', s.nspname, 'name', u.relname)
          from ${partitionAncestors('c.oid')} up join pg_class u on u.oid = up.relid
          join pg_namespace s on s.oid = u.relnamespace where place > 1 order by place))
      from pg_inherits h where h.inhrelid = c.oid and c.relispartition) as "partitionOf",
    c.relrowsecurity as "rowSecurity", c.relforcerowsecurity as "forceRowSecurity", row_security_active(c.oid) as "rowsHidden",
    array(select a.attname from pg_attribute a where a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
      and not (has_schema_privilege(n.oid, 'usage') and has_column_privilege(c.oid, a.attnum, 'select'))) as unreadable,
    pg_has_role(c.relowner, 'usage') as owned, ${hasOids(session, 'c')} as "hasOids"
  from wanted join pg_class c on c.oid = wanted.oid join pg_namespace n on n.oid = c.relnamespace
  where not wanted.known and (c.oid in (select unnest($3::oid[])) or c.relispartition or ${stillExists('c.oid')})`;

const FIELDS = 'from pg_attribute a where a.attrelid = t.typrelid and a.attnum > 0 and not a.attisdropped';

const TYPES = `
  select t.oid::int8, n.nspname as schema, t.typname as name,
    case t.typtype when 'e' then 'enum' when 'd' then 'domain' when 'c' then 'composite' else 'other' end as kind,
    array(select json_build_object('oid', l.oid::int8, 'label', l.enumlabel, 'xmin', l.xmin::text, 'order', l.enumsortorder) from pg_enum l
      where l.enumtypid = t.oid order by l.enumsortorder) as labels,
    array(select json_build_object('name', k.conname, 'definition', regexp_replace(pg_get_constraintdef(k.oid), ' NOT VALID$', ''))
      from pg_constraint k where k.contypid = t.oid and k.contype = 'c'
      union all select json_build_object('name', '', 'definition', 'NOT NULL') where t.typnotnull) as constraints,
    array(select json_build_object('attnum', a.attnum, 'name', a.attname, 'type', format_type(a.atttypid, a.atttypmod),
      'isBuiltIn', a.atttypid < ${FIRST_USER_OID}) ${FIELDS} order by a.attnum) as attributes,
    (select x.extname from pg_depend d join pg_extension x on x.oid = d.refobjid
      where d.classid = 'pg_type'::regclass and d.objid = t.oid and d.deptype = 'e') as extension,
    array(select (${elementOf('u')})::int8 from pg_type u where u.oid >= ${FIRST_USER_OID}
      and u.oid = any(t.typbasetype || array(select a.atttypid ${FIELDS}))) as uses
  from pg_type t join pg_namespace n on n.oid = t.typnamespace
  where t.oid >= ${FIRST_USER_OID} and t.oid = ${elementOf('t')}
    and (t.typrelid = 0 or exists(select from pg_class r where r.oid = t.typrelid and r.relkind = 'c'))
  order by t.oid`;

const tableSchema = structureSchema.shape.tables.element;
const restSchema = structureSchema.omit({ tables: true }).extend({ known: z.array(z.number()) });

const MOST_UNLISTED = 100;

// The planner takes `wanted` for too large to hash, so NOT IN would read all of it again for each table.
const UNLISTED = `
  select c.oid from pg_class c join pg_namespace n on n.oid = c.relnamespace
  where n.nspname in (select unnest($1::name[])) and c.relkind in ('r', 'p') and not c.relispartition
  except select oid from wanted order by oid desc limit ${MOST_UNLISTED}`;

const structure = (session: Session): string => `
  with recursive tree as (
    select c.oid from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where c.relkind in ('r', 'p') and (
      (n.nspname, c.relname) in (select * from unnest($1::name[], $2::name[]) named(schema, name))
      or c.oid in (select unnest($3::oid[]))
      or ((n.nspname = any($4::name[]) or '*' = any($4::name[]) and n.nspname !~ '^(pg_|information_schema$|replorch$)') and not exists(
        select from pg_depend d where d.classid = 'pg_class'::regclass and d.objid = c.oid and d.deptype = 'e')))
    union
    select c.oid from tree join pg_inherits h on h.inhparent = tree.oid join pg_class c on c.oid = h.inhrelid
    where c.relispartition and c.relkind in ('r', 'p')),
  wanted as (select oid, known.oid is not null as known from tree left join unnest($5::oid[]) known(oid) using (oid))
  select null::json as table, json_build_object(
    'known', array(select oid::int8 from wanted where known),
    'types', array(select to_json(found) from (${TYPES}) found),
    'schemas', array(select nspname from pg_namespace order by nspname),
    'unlisted', array(select json_build_object('oid', c.oid::int8, 'schema', n.nspname, 'name', c.relname)
      from (${UNLISTED}) unlisted join pg_class c on c.oid = unlisted.oid join pg_namespace n on n.oid = c.relnamespace order by c.oid desc),
    'schemaOids', (select json_object_agg(oid::text, nspname) from pg_namespace)) as rest
  union all
  select to_json(found), null from (${tableRows(session)}) found`;

interface Known {
  /** By OID. A table that reads as it did is given as the same object. */
  earlier: ReadonlyMap<number, Table>;
  /** The OIDs of those that need not be read at all. */
  unchanged: number[];
}

/** A row for each table, because 10,000 tables are over 20 MB of text, and as one value that is in memory several times over. */
export async function readStructure(
  session: Session,
  { names, oids, schemas }: TableScope,
  { earlier, unchanged }: Known = { earlier: new Map(), unchanged: [] },
): Promise<Structure> {
  const tables: Table[] = [];
  const typeNames = new Map<string, string>();
  let others: unknown;
  const values = [names.map(({ schema }) => schema), names.map(({ name }) => name), oidArray(oids), schemas, oidArray(unchanged)];
  await session.eachRow(structure(session), values, (row) => {
    if (!row.table) {
      others = row.rest;
      return;
    }
    const table = compactTable(row.table, typeNames);
    const before = earlier.get(table.oid);
    tables.push(before && isSame(before, table) ? before : table);
  });
  const { known, ...rest } = restSchema.parse(others);
  const all = [...tables, ...known.flatMap((oid) => earlier.get(oid) ?? [])];
  return { ...rest, tables: all.sort((one, other) => one.oid - other.oid) };
}

/** Structures are cached. JSON.parse lays objects out in less memory than zod's copies take, and most type names repeat. */
function compactTable(found: unknown, typeNames: Map<string, string>): Table {
  tableSchema.parse(found);
  const table: Table = found as z.input<typeof tableSchema>;
  for (const column of table.columns) {
    column.type = typeNames.get(column.type) ?? column.type;
    typeNames.set(column.type, column.type);
  }
  return table;
}
