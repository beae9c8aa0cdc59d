import * as z from 'zod';
import { md5Bits, partitionAncestors } from '../../core/sql/portable.ts';
import type { Session } from '../session.ts';
import { oidArray } from './structure.ts';

const xminOf = (row: string): string => `${row}.xmin::text::int8`;
const OWNERS = [
  ['pg_class', 'oid'],
  ['pg_type', 'typrelid'],
  ['pg_attrdef', 'adrelid'],
  ['pg_constraint', 'conrelid'],
  ['pg_trigger', 'tgrelid'],
  ['pg_inherits', 'inhrelid'],
  ['pg_partitioned_table', 'partrelid'],
];

/** A constraint, a default or an index is printed with the names of the tables, columns, sequences and types that it refers to. */
const referring = (catalog: string): string => `
  pg_depend d left join pg_constraint k on d.classid = 'pg_constraint'::regclass and k.oid = d.objid
  left join pg_attrdef f on d.classid = 'pg_attrdef'::regclass and f.oid = d.objid
  left join pg_index i on d.classid = 'pg_class'::regclass and i.indexrelid = d.objid
  where d.refclassid = '${catalog}'::regclass and d.deptype = 'n'`;
const REFERRER = 'coalesce(k.conrelid, f.adrelid, i.indrelid, d.objid)';

/** Each gives a table's OID, and a number that changes with a catalog row which the table's structure is read from. */
const TERMS = [
  ...OWNERS.map(([catalog, table]) => `select ${table}, ${xminOf('own')} from ${catalog} own`),
  `select attrelid, ${xminOf('a')} from pg_attribute a where attnum > 0`,
  `select indrelid, ${xminOf('i')} + ${xminOf('x')} from pg_index i join pg_class x on x.oid = i.indexrelid`,
  `select inhparent, ${xminOf('h')} + ${xminOf('c')} from pg_inherits h join pg_class c on c.oid = h.inhrelid where not c.relispartition`,
  `select c.oid, ${xminOf('u')} from pg_class c, ${partitionAncestors('c.oid')} up join pg_class u on u.oid = up.relid
    where c.relispartition and c.relkind in ('r', 'p')`,
  `select ${REFERRER}, hashtext(concat_ws(' ', (select (relname, relnamespace)::text from pg_class where oid = d.refobjid),
    (select attname from pg_attribute where attrelid = d.refobjid and attnum = d.refobjsubid))) from ${referring('pg_class')}`,
  `select ${REFERRER}, (select ${xminOf('t')} from pg_type t where oid = d.refobjid) from ${referring('pg_type')}`,
];

const VERSIONS = `
  select coalesce(json_agg(json_build_array(relation::int8, version)), '[]') from (
    select relation, ${md5Bits("count(*) || ':' || sum(term)", 52)} as version
    from (${TERMS.join(' union all ')}) terms(relation, term) group by relation) versions
  where relation in (select unnest($1::oid[]))`;

const versionsSchema = z.array(z.tuple([z.number(), z.number()]));

/**
 * By OID, a number that changes with that table's structure, as long as the catalogs that all tables share stay as they are.
 * It has 52 bits, which JSON keeps exactly.
 */
export async function readTableVersions(session: Session, oids: number[]): Promise<Map<number, number>> {
  return new Map(oids.length === 0 ? [] : await session.value(versionsSchema, VERSIONS, [oidArray(oids)]));
}
