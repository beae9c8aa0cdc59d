import * as z from 'zod';
import type { Table } from '../../core/model/structure.ts';
import { partitionTree } from '../../core/sql/portable.ts';
import { catalogColumn } from '../../core/sql/versioned.ts';
import { elementOf } from '../catalog/structure.ts';
import type { Session } from '../session.ts';

const columnFactsSchema = z.object({
  name: z.string(),
  /** The type under all domains, without its modifier: a cast to it never cuts a value short. */
  base: z.string(),
  modifier: z.number(),
  isEnum: z.boolean(),
  /** The function in pg_catalog that gives the type's binary form, if that form means the same on every server. */
  sendFunction: z.string().nullable(),
  /** A composite type with a float among its fields, all of which are built in. */
  isRecordWithFloats: z.boolean(),
  /** Where the comparison operators of the type live. */
  operatorSchema: z.string(),
  /** The same on two servers if they sort the column's text alike; null for a type without collation. */
  collation: z.string().nullable(),
  notNull: z.boolean(),
  generated: z.boolean(),
  alwaysIdentity: z.boolean(),
});
export type ColumnFacts = z.infer<typeof columnFactsSchema>;

const tableFactsSchema = z.object({
  columns: z.array(columnFactsSchema),
  /** The columns of each btree index; null stands for one that the index does not sort in the column's own order. */
  indexes: z.array(z.array(z.string().nullable())),
  /** The table and its partitions. */
  relations: z.array(z.number()),
  estimatedRows: z.number(),
  /** Of the largest partition. */
  pages: z.number(),
  allPages: z.number(),
  /** A grant on columns alone does not cover xmin, xmax and ctid. */
  showsVersions: z.boolean(),
  encoding: z.string(),
  deadlockTimeoutMs: z.number(),
});
export type TableFacts = z.infer<typeof tableFactsSchema>;

// The locale columns of pg_database and pg_collation changed their names in 15 and 17, so they are read through JSON.
const COLLATION = `(
  select concat_ws(' ', getdatabaseencoding(), provider, locale, rules, (
    select pg_collation_actual_version(alike.oid) from pg_collation alike
    where alike.collprovider::text = provider and (alike.collcollate = locale or alike.collname = 'und-x-icu') limit 1))
  from (
    select provider, entry->>(prefix || 'icurules') as rules,
      coalesce(entry->>(prefix || 'locale'), entry->>(prefix || 'iculocale'), entry->>(prefix || 'collate')) as locale
    from (
      select 'coll' as prefix, to_jsonb(k) as entry, k.collprovider::text as provider
      from pg_collation k where k.oid = a.attcollation and k.collprovider <> 'd'
      union all
      select 'dat', to_jsonb(d), coalesce(to_jsonb(d)->>'datlocprovider', 'c') from pg_database d, pg_collation k
      where d.datname = current_database() and k.oid = a.attcollation and k.collprovider = 'd') defined) named)`;

const OPERATOR_SCHEMA = `coalesce((
  select n.nspname from pg_opclass class join pg_am method on method.oid = class.opcmethod and method.amname = 'btree'
  join pg_amop member on member.amopfamily = class.opcfamily and member.amopstrategy = 3
    and member.amoplefttype = t.oid and member.amoprighttype = t.oid
  join pg_operator o on o.oid = member.amopopr join pg_namespace n on n.oid = o.oprnamespace
  where class.opcintype = t.oid and class.opcdefault), 'pg_catalog')`;

/** Only types below this have the same OID in every version, and the binary form of an array holds its element's. */
const FIRST_GENERATED_OID = 10_000;

const columns = (session: Session): string => `
  with recursive typed as (
    select attnum, atttypid as type, atttypmod as modifier from pg_attribute where attrelid = $1 and attnum > 0 and not attisdropped
    union all
    select attnum, t.typbasetype, t.typtypmod from typed join pg_type t on t.oid = typed.type and t.typtype = 'd')
  select a.attname as name, format_type(t.oid, -1) as base, typed.modifier, t.typtype = 'e' as "isEnum",
    (select p.proname from pg_proc p where p.oid = t.typsend and e.oid < ${FIRST_GENERATED_OID} and e.typtype in ('b', 'r', 'm')
      and e.typsend::oid <> 0 and e.typname !~ '^(reg|xml|refcursor|pg_)') as "sendFunction",
    (select coalesce(bool_and(f.atttypid < ${FIRST_GENERATED_OID}) and bool_or(f.atttypid = any('{float4,float8}'::regtype[]::oid[])), false)
      from pg_attribute f where f.attrelid = e.typrelid and f.attnum > 0 and not f.attisdropped) as "isRecordWithFloats",
    ${OPERATOR_SCHEMA} as "operatorSchema", ${COLLATION} as collation,
    a.attnotnull as "notNull", ${catalogColumn(session, 'a', 'attgenerated')} <> '' as generated, a.attidentity = 'a' as "alwaysIdentity"
  from typed join pg_type t on t.oid = typed.type and t.typtype <> 'd' join pg_type e on e.oid = ${elementOf('t')}
  join pg_attribute a on a.attrelid = $1 and a.attnum = typed.attnum order by a.attnum`;

const indexes = (session: Session): string => `
  select to_json(array(
    select case when class.opcdefault and i.indcollation[place] = a.attcollation and i.indoption[place] = 0 then a.attname end
    from generate_series(0, ${catalogColumn(session, 'i', 'indnkeyatts')} - 1) place join pg_opclass class on class.oid = i.indclass[place]
    left join pg_attribute a on a.attrelid = i.indrelid and a.attnum = i.indkey[place] order by place))
  from pg_index i join pg_class x on x.oid = i.indexrelid join pg_am method on method.oid = x.relam
  where i.indrelid = $1 and i.indisvalid and i.indpred is null and method.amname = 'btree'
  order by i.indisunique desc, i.indexrelid`;

const ROWS_PER_UNANALYZED_PAGE = 100;

const facts = (session: Session): string => `
  with tree as (
    select c.oid, c.reltuples, c.relpages, coalesce(pg_relation_size(c.oid), 0) / current_setting('block_size')::int as pages
    from pg_class c where c.oid = any(array(select relid from ${partitionTree('$1')} part)))
  select json_build_object(
    'columns', array(select to_json(found) from (${columns(session)}) found),
    'indexes', array(${indexes(session)}),
    'relations', array(select oid::int8 from tree),
    'estimatedRows', (select coalesce(sum(pages * case
      when reltuples > 0 and relpages > 0 then reltuples / relpages else ${ROWS_PER_UNANALYZED_PAGE} end), 0) from tree),
    'pages', (select coalesce(max(pages), 0) from tree),
    'allPages', (select coalesce(sum(pages), 0) from tree),
    'showsVersions', coalesce(has_table_privilege($1::oid, 'select'), false),
    'encoding', getdatabaseencoding(),
    'deadlockTimeoutMs', 1000 * extract(epoch from current_setting('deadlock_timeout')::interval))`;

/** What comparing and writing rows needs to know beyond a table's structure. */
export function readTableFacts(session: Session, table: Table): Promise<TableFacts> {
  return session.repeatedValue(tableFactsSchema, facts(session), [table.oid]);
}
