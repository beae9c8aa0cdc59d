import { FIRST_USER_OID } from '../catalog/structure.ts';
import { address } from './query.ts';

// Queries for the edges that `assemble` joins definitions up by.

/** For the row `d`. An operator or a function that was added to a family by itself is a part of that, as a class's are of it. */
const DEPTYPE = `case when d.classid in ('pg_amop'::regclass, 'pg_amproc'::regclass) and d.refclassid = 'pg_opfamily'::regclass
  and d.deptype = 'a' then 'i' else d.deptype end`;

const DEPENDENT = "concat(d.classid::regclass, '/', d.objid, '/', d.objsubid)";

/** Of these rows of pg_depend. */
const edgesOf = (rows: string): string => `
  select json_build_array(${DEPENDENT}, concat(d.refclassid::regclass, '/', d.refobjid, '/', d.refobjsubid), ${DEPTYPE})
  from ${rows} d where d.objid >= ${FIRST_USER_OID} and d.deptype in ('n', 'a', 'i', 'e')
  union all
  select json_build_array(${DEPENDENT}, oprnamespace::regnamespace, 'equality')
  from ${rows} d join pg_operator o on d.refclassid = 'pg_operator'::regclass and d.refobjid = o.oid
  where o.oid >= ${FIRST_USER_OID} and oprname = '=' and d.deptype = 'n'`;

export const ALL_EDGES = edgesOf('pg_depend');

/**
 * Those of the objects whose catalogs and OIDs are $1 and $2, and of their parts, such as a view's rule. What they refer to may
 * be a part itself, so the edges from there to its whole come too. OFFSET keeps each step to probes of an index.
 */
export const SOME_EDGES = `
  with recursive own(classid, objid) as (
    select catalog::oid, id from unnest($1::regclass[], $2::oid[]) given(catalog, id)
    union
    select part.* from own, lateral (select d.classid, d.objid from pg_depend d
      where d.refclassid = own.classid and d.refobjid = own.objid and ${DEPTYPE} = 'i' offset 0) part),
  reached as (
    select found.* from own, lateral (select * from pg_depend d where d.classid = own.classid and d.objid = own.objid offset 0) found
    union
    select found.* from reached, lateral (select * from pg_depend d
      where d.classid = reached.refclassid and d.objid = reached.refobjid and d.deptype in ('i', 'e') offset 0) found)
  ${edgesOf('reached')}`;

// A word before a parenthesis is taken for a call.
export const CALLS = `
  select json_build_array(${address('pg_proc', 'p.oid')}, ${address('pg_proc', 'called.oid')}, 'call')
  from routines p cross join lateral (select distinct regexp_matches(p.prosrc, '(\\w+)"?\\s*\\(', 'g') as hit) words
  join pg_proc called on called.proname in (hit[1]::name, lower(hit[1])::name) and called.oid >= ${FIRST_USER_OID}
  where p.prolang not in (select oid from pg_language where lanname in ('c', 'internal'))`;
