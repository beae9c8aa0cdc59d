import * as z from 'zod';
import { md5Bits, partitionAncestors } from '../../core/sql/portable.ts';
import type { Session } from '../session.ts';
import { FIRST_USER_OID, oidArray } from './structure.ts';

/** Tables, views, sequences and foreign tables. */
export const RELATION_KINDS = "'r', 'p', 'v', 'm', 'S', 'f'";

const xminOf = (row: string): string => `${row}.xmin::text::int8`;
const ownRows = ([catalog, table]: string[]): string => `select ${table}, ${xminOf('own')} from ${catalog} own`;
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
  ...OWNERS.map(ownRows),
  `select attrelid, ${xminOf('a')} from pg_attribute a where attnum > 0`,
  `select indrelid, ${xminOf('i')} + ${xminOf('x')} from pg_index i join pg_class x on x.oid = i.indexrelid`,
  `select inhparent, ${xminOf('h')} + ${xminOf('c')} from pg_inherits h join pg_class c on c.oid = h.inhrelid where not c.relispartition`,
  `select c.oid, ${xminOf('u')} from pg_class c, ${partitionAncestors('c.oid')} up join pg_class u on u.oid = up.relid
    where c.relispartition and c.relkind in ('r', 'p')`,
  `select ${REFERRER}, hashtext(concat_ws(' ', (select (relname, relnamespace)::text from pg_class where oid = d.refobjid),
    (select attname from pg_attribute where attrelid = d.refobjid and attnum = d.refobjsubid))) from ${referring('pg_class')}`,
  `select ${REFERRER}, (select ${xminOf('t')} from pg_type t where oid = d.refobjid) from ${referring('pg_type')}`,
];

/** A view, a rule or a policy is printed with the names of the columns of all that it reads, whether it uses them or not. */
const READING = `
  select coalesce(w.ev_class, p.polrelid, g.tgrelid), case when d.refclassid = 'pg_type'::regclass
    then (select ${xminOf('t')} from pg_type t where oid = d.refobjid)
    else (select ${xminOf('c')} + (select coalesce(sum(${xminOf('a')}), 0) from pg_attribute a where attrelid = c.oid and attnum > 0)
      from pg_class c where oid = d.refobjid) end
  from (select distinct classid, objid, refclassid, refobjid from pg_depend
    where classid = any('{pg_rewrite,pg_policy,pg_trigger}'::regclass[]::oid[]) and objid >= ${FIRST_USER_OID}
      and refclassid = any('{pg_class,pg_type}'::regclass[]::oid[])) d
  left join pg_rewrite w on d.classid = 'pg_rewrite'::regclass and w.oid = d.objid
  left join pg_policy p on d.classid = 'pg_policy'::regclass and p.oid = d.objid
  left join pg_trigger g on d.classid = 'pg_trigger'::regclass and g.oid = d.objid`;

/** The same for what else a relation's definitions are read from. A column's sequence counts for its table too. */
const FURTHER_TERMS = [
  ...[
    ['pg_rewrite', 'ev_class'],
    ['pg_policy', 'polrelid'],
    ['pg_statistic_ext', 'stxrelid'],
    ['pg_sequence', 'seqrelid'],
  ].map(ownRows),
  `select objoid, ${xminOf('own')} from pg_description own where classoid = 'pg_class'::regclass`,
  `select c.oid, ${xminOf('t')} from pg_class c join pg_class t on t.oid = c.reltoastrelid`,
  `select indrelid, ${xminOf('h')} + ${xminOf('x')} from pg_index join pg_inherits h on inhrelid = indexrelid
    join pg_class x on x.oid = inhparent`,
  `select unnest(array[objid, refobjid]), ${xminOf('d')} + ${xminOf('q')} + ${xminOf('s')} from pg_sequence q join pg_class s on s.oid = seqrelid
    join pg_depend d on classid = 'pg_class'::regclass and objid = seqrelid and refclassid = 'pg_class'::regclass`,
  `select objid, ${xminOf('d')} from pg_depend d where classid = 'pg_class'::regclass and deptype = 'e'`,
  READING,
];

const versionsOf = (terms: readonly string[], relations: string): string => `
  select json_build_array(coalesce(array_agg(relation::int8), '{}'), coalesce(array_agg(version), '{}')) from (
    select relation, ${md5Bits("count(*) || ':' || sum(term)", 52)} as version
    from (${terms.join(' union all ')}) terms(relation, term) group by relation) versions
  where relation in (${relations})`;

/** How a table is published. A partition can be so through any table above it. */
const PUBLISHING = [
  ownRows(['pg_publication_rel', 'prrelid']),
  `select c.oid, ${xminOf('r')} from pg_class c, ${partitionAncestors('c.oid')} up join pg_publication_rel r on r.prrelid = up.relid
    where c.relispartition and c.relkind in ('r', 'p')`,
];

const TABLE_VERSIONS = versionsOf([...TERMS, ...PUBLISHING], 'select unnest($1::oid[])');
const RELATION_VERSIONS = versionsOf(
  [...TERMS, ...FURTHER_TERMS],
  `select oid from pg_class where oid >= ${FIRST_USER_OID} and relkind in (${RELATION_KINDS}) and relpersistence <> 't'`,
);

/** The OIDs, and the version of each. Two flat lists are parsed several times faster than thousands of pairs. */
const versionsSchema = z
  .tuple([z.array(z.number()), z.array(z.number())])
  .transform(([oids, versions]) => new Map(oids.map((oid, place) => [oid, versions[place] ?? Number.NaN])));

/**
 * By OID, a number that changes with that table's structure, as long as the catalogs that all tables share stay as they are.
 * It has 52 bits, which JSON keeps exactly.
 */
export async function readTableVersions(session: Session, oids: number[]): Promise<Map<number, number>> {
  return oids.length === 0 ? new Map() : session.value(versionsSchema, TABLE_VERSIONS, [oidArray(oids)]);
}

/** The same for the definitions that are read with each relation. */
export async function readRelationVersions(session: Session): Promise<Map<number, number>> {
  return session.repeatedValue(versionsSchema, RELATION_VERSIONS);
}
