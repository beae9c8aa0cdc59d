import * as z from 'zod';
import type { Table } from '../../core/model/structure.ts';
import type { Session } from '../session.ts';

const uniqueIndexSchema = z.object({
  /** That of its constraint too, where it has one. */
  name: z.string(),
  /** As SQL. `equals` is the index's own operator, which the pinned search_path would not find for an extension's type. */
  keys: z.array(z.object({ expression: z.string(), collation: z.string().nullable(), equals: z.string() })),
  predicate: z.string().nullable(),
  /** The columns that its keys and its predicate read. */
  columns: z.array(z.string()),
  /** It has neither an expression nor a predicate. */
  plain: z.boolean(),
  deferrable: z.boolean(),
  nullsCollide: z.boolean(),
});
export type UniqueIndex = z.infer<typeof uniqueIndexSchema>;

/** The strategy number of equality in a B-tree. */
const EQUAL = 3;

// An index depends on its INCLUDE columns too, so pg_depend is asked only where indkey does not tell all.
const UNIQUE_INDEXES = `
  select x.relname as name, pg_get_expr(i.indpred, i.indrelid) as predicate, i.indexprs is null and i.indpred is null as plain,
    not i.indimmediate as deferrable, coalesce((to_jsonb(i) ->> 'indnullsnotdistinct')::bool, false) as "nullsCollide",
    (select json_agg(json_build_object('expression', pg_get_indexdef(i.indexrelid, k + 1, false),
        'collation', nullif(i.indcollation[k], 0)::regcollation::text,
        'equals', format('operator(%s.%s)', o.oprnamespace::regnamespace, o.oprname)) order by k)
      from generate_series(0, i.indnkeyatts - 1) k join pg_opclass c on c.oid = i.indclass[k]
      join pg_amop m on (m.amopfamily, m.amoplefttype, m.amoprighttype, m.amopstrategy) = (c.opcfamily, c.opcintype, c.opcintype, ${EQUAL})
      join pg_operator o on o.oid = m.amopopr) as keys,
    array(select a.attname::text from pg_attribute a where a.attrelid = i.indrelid and a.attnum > 0
      and (a.attnum = any((i.indkey::int2[])[0:i.indnkeyatts - 1]) or ((i.indexprs is not null or i.indpred is not null) and exists(
        select from pg_depend d where (d.classid, d.objid, d.refclassid, d.refobjid, d.refobjsubid)
          = ('pg_class'::regclass, i.indexrelid, 'pg_class'::regclass, i.indrelid, a.attnum))))
      order by a.attnum) as columns
  from pg_index i join pg_class x on x.oid = i.indexrelid
  where i.indrelid = $1 and i.indisunique and i.indisready order by i.indisprimary desc, x.relname`;

/** A table's unique indexes, in enough detail to work out the entry that a row would have in each. */
export function readUniqueIndexes(session: Session, table: Table): Promise<UniqueIndex[]> {
  return session.rows(uniqueIndexSchema, UNIQUE_INDEXES, [table.oid]);
}
