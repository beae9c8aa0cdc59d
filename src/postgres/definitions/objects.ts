import type { Versioned } from '../../core/model/versions.ts';
import { collationName } from '../../core/sql/portable.ts';
import { catalogColumn } from '../../core/sql/versioned.ts';
import { FIRST_USER_OID } from '../catalog/structure.ts';
import { collateClause, flags, inUsersSchema, isUsers, listing, optionList, options } from './query.ts';

// The objects that stand by themselves in a schema, and that a table needs or a migration alters. Where the server has a
// pg_get_*def for one, the SQL is the server's. All others are in `dumped.ts`.

const SCHEMAS = listing({
  kind: 'schema',
  of: ['pg_namespace', 's.oid'],
  fields: `array['create schema if not exists ' || i.identity] as create, i.identity as "inSchema"`,
  from: 'schemas s',
  // An extension's script makes its own, as pg_cron's does, and fails if one is there already.
  where: "not exists(select from pg_depend where classid = 'pg_namespace'::regclass and objid = s.oid and deptype = 'e')",
});

const EXTENSIONS = listing({
  kind: 'extension',
  of: ['pg_extension', 'x.oid'],
  fields: `array[format('create extension if not exists %I schema %s', extname, extnamespace::regnamespace)] as create,
    array[format('alter extension %I set schema %s', extname, extnamespace::regnamespace)] as alter,
    extnamespace::regnamespace::text as "inSchema"`,
  from: 'pg_extension x',
  where: `x.oid >= ${FIRST_USER_OID}`,
});

// The column that holds an ICU locale has had three names.
const collations = (server: Versioned): string =>
  listing({
    kind: 'collation',
    of: ['pg_collation', 'c.oid'],
    fields: `array[format('create collation if not exists %s (%s)', i.identity, ${options({
      provider: "case collprovider when 'i' then 'icu' when 'b' then 'builtin' else 'libc' end",
      locale: `case when collprovider <> 'c' then
      quote_literal(coalesce(to_json(c) ->> 'colllocale', to_json(c) ->> 'colliculocale', collcollate)) end`,
      lc_collate: "case when collprovider = 'c' then quote_literal(collcollate) end",
      lc_ctype: "case when collprovider = 'c' then quote_literal(collctype) end",
      rules: "quote_literal(to_json(c) ->> 'collicurules')",
      deterministic: `nullif(${catalogColumn(server, 'c', 'collisdeterministic')}, true)`,
    })})] as create`,
    from: 'pg_collation c',
    where: `${inUsersSchema('collnamespace')} and ${isUsers('pg_collation', 'c.oid')}`,
  });

const attributeList = (relation: string): string => `(
  select string_agg(format('%I %s%s', attname, format_type(atttypid, atttypmod), ${collateClause('attcollation', 'atttypid')}), ', ' order by attnum)
  from pg_attribute where attrelid = ${relation} and attnum > 0 and not attisdropped)`;

const TYPES = listing({
  kind: 'type',
  of: ['pg_type', 't.oid'],
  fields: `array[case typtype
    when 'e' then format('create type %s as enum (%s)', i.identity,
      (select string_agg(quote_literal(enumlabel), ', ' order by enumsortorder) from pg_enum where enumtypid = t.oid))
    when 'c' then format('create type %s as (%s)', i.identity, ${attributeList('t.typrelid')})
    when 'd' then format('create domain %s as %s%s', i.identity, format_type(typbasetype, typtypmod),
      ${collateClause('t.typcollation', 't.typbasetype')})
    else (select format('create type %s as range (%s)', i.identity, ${options({
      subtype: 'format_type(rngsubtype, null)',
      subtype_opclass:
        "(select format('%s.%I', opcnamespace::regnamespace, opcname) from pg_opclass where oid = rngsubopc and not opcdefault)",
      collation: collationName('nullif(rngcollation, (select typcollation from pg_type where oid = rngsubtype))'),
      subtype_diff: 'nullif(rngsubdiff, 0)::regproc',
      multirange_type_name: "format_type((to_json(g) ->> 'rngmultitypid')::oid, null)",
    })}) from pg_range g where rngtypid = t.oid) end] as create,
    format('alter type %s rename to ', i.identity) as rename`,
  from: 'types t',
  where: "typtype in ('e', 'c', 'd', 'r')",
});

// CREATE OR REPLACE may change neither the names of the arguments nor the result.
const functions = (server: Versioned): string =>
  listing({
    kind: 'function',
    of: ['pg_proc', 'p.oid'],
    fields: `array[rtrim(text, E'\\n')] as create, array[rtrim(text, E'\\n')] as alter,
    concat(pg_get_function_arguments(p.oid), ' ', pg_get_function_result(p.oid), ';') as shape`,
    from: `(select oid from routines r where ${catalogColumn(server, 'r', 'prokind')} <> 'a' offset 0) p, pg_get_functiondef(p.oid) text`,
  });

/** For the row `q` of pg_sequence. Each option is put after `before`. */
export const sequenceOptions = (before = ''): string => `format(
  '${before}increment by %s ${before}minvalue %s ${before}maxvalue %s ${before}start with %s ${before}cache %s ${before}%scycle',
  seqincrement, seqmin, seqmax, seqstart, seqcache, case when not seqcycle then 'no ' end)`;

const SEQUENCES = listing({
  kind: 'sequence',
  of: ['pg_class', 'r.oid'],
  fields: `array[format('create sequence if not exists %s %s', quoted, body)] as create, body,
    array[format('alter sequence %s %s', quoted, body)] as alter, format('alter sequence %s rename to ', quoted) as rename`,
  from: `relations r join pg_sequence q on seqrelid = r.oid, concat('as ', format_type(seqtypid, null), ' ', ${sequenceOptions()}) body`,
  where: isUsers('pg_class', 'r.oid'),
});

// The link makes its own tables. An unlogged one has no rows to send, and is made from here.
const TABLES = listing({
  kind: 'table',
  of: ['pg_class', 'r.oid'],
  fields: `case when relpersistence = 'u' then array[format('create unlogged table %s (%s)', quoted, ${attributeList('r.oid')})] end as create,
    case when relpersistence = 'p' then array[format('alter table %s set logged', quoted)] end as alter,
    ${flags({ unlogged: "relpersistence = 'u'", inherited: 'relispartition' })}`,
  from: 'relations r',
  where: "relkind in ('r', 'p')",
});

const VIEW_TEXT = `concat(' with (' || ${optionList('reloptions')} || ')', E' as\\n', rtrim(pg_get_viewdef(r.oid), ';')) body`;

// CREATE OR REPLACE may only add columns at the end.
const VIEWS = listing({
  kind: 'view',
  of: ['pg_class', 'r.oid'],
  fields: `array[concat('create view ', quoted, body)] as create, array[concat('create or replace view ', quoted, body)] as alter,
    ${attributeList('r.oid')} || ', ' as shape, body, body as clause, format('alter view %s rename to ', quoted) as rename`,
  from: `(select * from relations where relkind = 'v' offset 0) r, ${VIEW_TEXT}`,
});

const MATERIALIZED_VIEWS = listing({
  kind: 'materialized view',
  of: ['pg_class', 'r.oid'],
  fields: `array[concat('create materialized view ', quoted, body, E'\\nwith no data')] as create, body, body as clause,
    format('alter materialized view %s rename to ', quoted) as rename`,
  from: `(select * from relations where relkind = 'm' offset 0) r, ${VIEW_TEXT}`,
});

const other = (catalog: string, from: string, where: string): string =>
  listing({ kind: 'other', of: [catalog, 'o.oid'], fields: 'null as create', from, where });

/** What only a cutover makes is listed all the same, so that it can be named, and so that what needs it waits. */
const OTHERS = [other('pg_type', 'types o', "typtype = 'b'"), other('pg_class', 'relations o', "relkind = 'f'")];

export const objects = (server: Versioned): string[] => [
  SCHEMAS,
  EXTENSIONS,
  collations(server),
  TYPES,
  functions(server),
  SEQUENCES,
  TABLES,
  VIEWS,
  MATERIALIZED_VIEWS,
  ...OTHERS,
];
