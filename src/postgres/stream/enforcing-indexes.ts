import * as z from 'zod';
import type { Table } from '../../core/model/structure.ts';
import { collationName, partitionAncestors, partitionTree } from '../../core/sql/portable.ts';
import { catalogColumn } from '../../core/sql/versioned.ts';
import type { Session } from '../session.ts';
import { filterColumns } from '../wanted-shape.ts';

/**
 * An index that refuses a row because of another row: a unique index, or that of an exclusion constraint. Two rows collide if
 * it covers both, and each key's operator is true of the two. All expressions are SQL.
 */
const enforcingIndexSchema = z.object({
  /** That of its constraint too, where it has one. */
  name: z.string(),
  /** A FROM item for the rows of its table, which may be one partition. */
  rows: z.string(),
  /** The operator comes with its schema, since the pinned search_path would not find that of an extension's type. */
  keys: z.array(z.object({ expression: z.string(), collation: z.string().nullable(), operator: z.string() })),
  predicate: z.string().nullable(),
  /** If only one partition has the index: which rows belong in that partition. */
  partitionConstraint: z.string().nullable(),
  /** The columns that its keys, its predicate and its partition constraint read. */
  columns: z.array(z.string()),
  /** Those of them that are generated. The stream does not carry these. */
  generated: z.array(z.object({ name: z.string(), expression: z.string() })),
  /** The other columns, and those that the generated ones read. */
  inputs: z.array(z.string()),
  /** It has neither an expression nor a predicate. */
  plain: z.boolean(),
  exclusion: z.boolean(),
  deferrable: z.boolean(),
  nullsCollide: z.boolean(),
});
export type EnforcingIndex = z.infer<typeof enforcingIndexSchema>;

/** The strategy number of equality in a B-tree. */
const EQUAL = 3;

const keyCount = (session: Session): string => catalogColumn(session, 'i', 'indnkeyatts');
const generation = (session: Session): string => catalogColumn(session, 'a', 'attgenerated');

const keysOf = (session: Session): string => `
  select json_agg(json_build_object('expression', coalesce(pg_get_indexdef(i.indexrelid, k + 1, false), ''),
      'collation', ${collationName('i.indcollation[k]')},
      'operator', format('operator(%s.%s)', o.oprnamespace::regnamespace, o.oprname)) order by k)
  from generate_series(0, ${keyCount(session)} - 1) k join pg_operator o on o.oid = coalesce(
    (select conexclop[k + 1] from pg_constraint where (conrelid, conindid) = (i.indrelid, i.indexrelid) and conexclop is not null),
    (select m.amopopr from pg_opclass c join pg_amop m on (m.amopfamily, m.amoplefttype, m.amoprighttype, m.amopstrategy)
      = (c.opcfamily, c.opcintype, c.opcintype, ${EQUAL}) where c.oid = i.indclass[k]))`;

const isKey = (session: Session): string => `a.attnum = any((i.indkey::int2[])[0:${keyCount(session)} - 1])`;

// An index depends on its INCLUDE columns too, so pg_depend is asked only where indkey does not tell all.
const IS_IN_EXPRESSION = `(i.indexprs is not null or i.indpred is not null) and exists(
  select from pg_depend d where (d.classid, d.objid, d.refclassid, d.refobjid, d.refobjsubid)
    = ('pg_class'::regclass, i.indexrelid, 'pg_class'::regclass, i.indrelid, a.attnum))`;

// A key's expression is kept as a tree, in which a column is known by its number.
const IS_IN_PARTITION_CONSTRAINT = `i.indrelid <> $1 and exists(
  select from ${partitionAncestors('i.indrelid')} p join pg_attribute k on (k.attrelid, k.attname) = (p.relid, a.attname)
  join pg_partitioned_table t on t.partrelid = p.relid
  where p.relid <> i.indrelid and (k.attnum = any(t.partattrs::int2[]) or k.attnum in ${filterColumns('t.partexprs')}))`;

// Before 15 it is the generated column that depends on the columns which it reads. From 15 on it is its expression.
const IS_READ_BY_GENERATED = `exists(
  select from pg_attrdef e join pg_depend d on (d.classid, d.objid, d.objsubid)
    in (('pg_attrdef'::regclass, e.oid, 0), ('pg_class'::regclass, e.adrelid, e.adnum))
  where e.adrelid = i.indrelid and e.adnum = any(used.generated)
    and (d.refclassid, d.refobjid, d.refobjsubid) = ('pg_class'::regclass, i.indrelid, a.attnum))`;

const COLUMNS = 'pg_attribute a where a.attrelid = i.indrelid and a.attnum > 0';

// A partition's index that is attached to its parent's is searched as part of that one.
const enforcingIndexes = (session: Session): string => `
  select x.relname as name, concat(case when x.relkind = 'i' then 'only ' end, i.indrelid::regclass) as rows, (${keysOf(session)}) as keys,
    pg_get_expr(i.indpred, i.indrelid) as predicate,
    case when i.indrelid <> $1 then pg_get_partition_constraintdef(i.indrelid) end as "partitionConstraint",
    array(select a.attname::text from ${COLUMNS} and a.attnum = any(used.columns) order by a.attnum) as columns,
    (select coalesce(json_agg(json_build_object('name', a.attname, 'expression', coalesce(pg_get_expr(e.adbin, e.adrelid), 'null'))), '[]')
      from pg_attrdef e, ${COLUMNS} and a.attnum = any(used.generated) and (e.adrelid, e.adnum) = (a.attrelid, a.attnum)) as generated,
    array(select a.attname::text from ${COLUMNS} and ${generation(session)} = ''
      and (a.attnum = any(used.columns) or ${IS_READ_BY_GENERATED}) order by a.attnum) as inputs,
    i.indexprs is null and i.indpred is null as plain, i.indisexclusion as exclusion, not i.indimmediate as deferrable,
    coalesce((to_jsonb(i) ->> 'indnullsnotdistinct')::bool, false) as "nullsCollide"
  from ${partitionTree('$1')} tree
  join pg_index i on i.indrelid = tree.relid join pg_class x on x.oid = i.indexrelid,
  lateral (select array_agg(a.attnum), array_agg(a.attnum) filter (where ${generation(session)} <> '')
    from ${COLUMNS} and (${isKey(session)} or ${IS_IN_EXPRESSION} or ${IS_IN_PARTITION_CONSTRAINT})) used(columns, generated)
  where (i.indisunique or i.indisexclusion) and i.indisready and (i.indrelid = $1 or not x.relispartition)
  order by i.indrelid <> $1, i.indisprimary desc, x.relname`;

/** Those of a table and of its partitions, in enough detail to work out the entry that a row would have in each. */
export async function readEnforcingIndexes(session: Session, table: Table): Promise<EnforcingIndex[]> {
  const indexes = await session.rows(enforcingIndexSchema, enforcingIndexes(session), [table.oid]);
  // pg_get_indexdef looks past the snapshot, and has nothing to print of an index that has just been dropped.
  return indexes.filter(({ keys }) => keys.every(({ expression }) => expression !== ''));
}
