import type { DefinitionKind } from '../../core/model/definition.ts';
import { supports, type Versioned } from '../../core/model/versions.ts';
import { collationName } from '../../core/sql/portable.ts';
import { catalogColumn } from '../../core/sql/versioned.ts';
import { columnOptions } from '../catalog/structure.ts';
import { isUsersTrigger } from './parts.ts';
import { address, COLUMNS, flags, isUsers, listing, optionList, optionNames } from './query.ts';

// What is said of an object, and has a statement of its own.

/** `attribute` names it within its object. `on` is the beginning that the two statements share. */
const said = (attribute: string, on: string, create: string, drop: string): string =>
  `'${attribute}' as attribute, array[${on} || ${create}] as create, array[${on} || ${drop}] as drop`;

const ALTER_TABLE = "format('alter table only %s ', quoted)";
const ALTER_COLUMN = "format('alter table only %s alter column %I ', quoted, attname)";
const ALTER_DOMAIN = "format('alter domain %s ', i.identity)";

const ofTable = (kind: DefinitionKind, fields: string, where: string, join = ''): string =>
  listing({
    kind,
    of: ['pg_class', 'r.oid'],
    fields,
    from: `relations r ${join}`,
    where: `r.relkind in ('r', 'p', 'm') and ${where}`,
  });

const ofColumn = (kind: DefinitionKind, fields: string, where: string, join = ''): string =>
  listing({
    kind,
    of: ['pg_class', 'r.oid', 'a.attnum'],
    fields,
    from: `${COLUMNS} ${join}`,
    where: `r.relkind in ('r', 'p', 'm') and ${where}`,
  });

const storage = (code: string): string =>
  `'set storage ' || case ${code} when 'p' then 'plain' when 'e' then 'external' when 'm' then 'main' else 'extended' end`;

// One that is NOT VALID cannot be added twice, and a child gets it with its parent's.
const PARENTS_NOT_NULL = `array(select 'NOT NULL@' || ${address('pg_class', 'above.attrelid', 'above.attnum')}
  from pg_inherits join pg_attribute above on above.attrelid = inhparent and above.attname = a.attname where inhrelid = r.oid)`;

// From 18 on it is a constraint with a name. One of an older source counts as having the name that 18 would give it.
const NOT_NULL = ofColumn(
  'not null',
  `'NOT NULL' as attribute, array[format('alter table %s alter column %I drop not null', quoted, attname)] as drop,
    array[case when not convalidated then format('alter table %s add constraint %I %s', quoted, conname, pg_get_constraintdef(k.oid))
      else format('alter table %s alter column %I set not null', quoted, attname) end] as create, ${flags({ invalid: 'not convalidated' })},
    case when not convalidated and coninhcount > 0 then ${PARENTS_NOT_NULL} end as uses,
    quote_ident(coalesce(conname::text, format('%s_%s_not_null', relname, attname))) as name,
    case when coninhcount = 0 and not relhassubclass then format('alter table %s rename constraint %I to ', quoted, conname) end as rename`,
  'attnotnull',
  "left join pg_constraint k on conrelid = r.oid and contype = 'n' and conkey[1] = attnum",
);

const columnSettings = (server: Versioned): string[] => [
  ofColumn(
    'setting',
    said('the storage', ALTER_COLUMN, storage('attstorage'), storage('typstorage')),
    'attstorage <> typstorage',
    'join pg_type t on t.oid = atttypid',
  ),
  ofColumn(
    'setting',
    said('the statistics target', ALTER_COLUMN, "'set statistics ' || attstattarget", "'set statistics -1'"),
    'attstattarget >= 0',
  ),
  ofColumn(
    'setting',
    said(
      'the options',
      ALTER_COLUMN,
      `'set (' || ${optionList(columnOptions('a'))} || ')'`,
      `'reset (' || ${optionNames(columnOptions('a'))} || ')'`,
    ),
    `${columnOptions('a')} is not null`,
  ),
  ofColumn(
    'setting',
    said(
      'the collation',
      "format('alter table %s alter column %I type %s', quoted, attname, format_type(atttypid, atttypmod))",
      `' collate ' || ${collationName('attcollation')}`,
      "''",
    ),
    `attcollation <> typcollation and relkind <> 'm' and attinhcount = 0 and ${catalogColumn(server, 'a', 'attgenerated')} = ''`,
    'join pg_type t on t.oid = atttypid',
  ),
];

const COMPRESSION = ofColumn(
  'setting',
  said(
    'the compression',
    ALTER_COLUMN,
    "'set compression ' || case attcompression when 'l' then 'lz4' else 'pglz' end",
    "'set compression default'",
  ),
  "attcompression <> ''",
);

const USES_INDEX = `case when indexrelid is not null then array[${address('pg_class', 'indexrelid')}] end as uses`;

const TABLE_SETTINGS = [
  ofTable(
    'setting',
    said(
      'the options',
      ALTER_TABLE,
      `'set (' || ${optionList('reloptions')} || ')'`,
      `'reset (' || ${optionNames('reloptions')} || ')'`,
    ),
    "reloptions is not null and relkind <> 'm'",
  ),
  ofTable(
    'setting',
    said(
      'the TOAST options',
      ALTER_TABLE,
      `'set (' || ${optionList('t.reloptions', 'toast.')} || ')'`,
      `'reset (' || ${optionNames('t.reloptions', 'toast.')} || ')'`,
    ),
    't.reloptions is not null',
    'join pg_class t on t.oid = r.reltoastrelid',
  ),
  ofTable(
    'setting',
    `${said('the type', "format('alter table %s ', quoted)", "'of ' || reloftype::regtype", "'not of'")}, array[${address('pg_type', 'reloftype')}] as uses`,
    'reloftype <> 0',
  ),
  ofTable(
    'setting',
    `${said('CLUSTER', ALTER_TABLE, "'cluster on ' || quote_ident(c.relname)", "'set without cluster'")}, ${USES_INDEX}`,
    'indisclustered',
    'join pg_index on indrelid = r.oid join pg_class c on c.oid = indexrelid',
  ),
  ofTable(
    'replica identity',
    `${said(
      'the replica identity',
      `${ALTER_TABLE} || 'replica identity '`,
      "case r.relreplident when 'f' then 'full' when 'n' then 'nothing' else 'using index ' || quote_ident(c.relname) end",
      "'default'",
    )}, ${USES_INDEX}`,
    "(r.relreplident in ('f', 'n') or indexrelid is not null) and r.relkind <> 'm'",
    'left join pg_index on indrelid = r.oid and indisreplident left join pg_class c on c.oid = indexrelid',
  ),
  ofTable(
    'row security',
    said('row security', ALTER_TABLE, "'enable row level security'", "'disable row level security'"),
    'relrowsecurity',
  ),
  ofTable(
    'row security',
    `${said('forced row security', ALTER_TABLE, "'force row level security'", "'no force row level security'")}, ${flags({ forced: 'true' })}`,
    'relforcerowsecurity',
  ),
  listing({
    kind: 'attachment',
    of: ['pg_class', 'indexrelid'],
    fields: `'the attachment' as attribute, array[format('alter index %s attach partition %s', inhparent::regclass, i.identity)] as create,
      array[${address('pg_class', 'inhparent')}] as uses`,
    from: 'relations r join pg_index on indrelid = r.oid join pg_inherits on inhrelid = indexrelid',
  }),
];

/** A trigger or a rule that fires for replication would do a second time what the source has sent the results of. */
function firing(word: string, catalog: string, table: string, name: string, enabled: string, where: string): string[] {
  const of: [string, string] = [catalog, 'g.oid'];
  const from = `relations r join ${catalog} g on ${table} = r.oid`;
  const switching = (to: string): string => `format('${to} ${word} %I', ${name})`;
  return [
    listing({
      kind: 'setting',
      of,
      fields: said('DISABLE', ALTER_TABLE, switching('disable'), switching('enable')),
      from,
      where: `${enabled} in ('D', 'R') and (${where})`,
    }),
    listing({
      kind: 'other',
      of,
      fields: `case ${enabled} when 'A' then 'ENABLE ALWAYS' else 'ENABLE REPLICA' end as attribute,
        'it would then fire a second time for each replicated row' as reason`,
      from,
      where: `${enabled} in ('A', 'R') and (${where})`,
    }),
  ];
}

const DOMAIN_SETTINGS = [
  listing({
    kind: 'default',
    of: ['pg_type', 't.oid'],
    fields: said('the default', ALTER_DOMAIN, "'set default ' || pg_get_expr(typdefaultbin, 0)", "'drop default'"),
    from: 'types t',
    where: "typtype = 'd' and typdefaultbin is not null",
  }),
  listing({
    kind: 'not null',
    of: ['pg_type', 't.oid'],
    fields: said('NOT NULL', ALTER_DOMAIN, "'set not null'", "'drop not null'"),
    from: 'types t',
    where: 'typnotnull',
  }),
];

// A sequence and its table must have one owner, and the table may have been given to another role by now.
const OWNED_BY = listing({
  kind: 'setting',
  of: ['pg_class', 'objid'],
  fields: `'OWNED BY' as attribute, array[format('alter sequence %s owned by none', i.identity)] as drop, array[
    'do ' || quote_literal(format('begin execute %L || (select relowner::regrole from pg_class where oid = %L::regclass); end',
      format('alter sequence %s owner to ', i.identity), quoted)),
    format('alter sequence %s owned by %s.%I', i.identity, quoted, attname)] as create`,
  from: `${COLUMNS} join pg_depend on refclassid = 'pg_class'::regclass and refobjid = r.oid and refobjsubid = attnum and deptype = 'a'
    join pg_sequence on classid = 'pg_class'::regclass and seqrelid = objid`,
});

// From 15 on, the sequence of an unlogged table's serial column is unlogged too.
const UNLOGGED_SEQUENCE = listing({
  kind: 'setting',
  of: ['pg_class', 'r.oid'],
  fields: said('UNLOGGED', "format('alter sequence %s ', quoted)", "'set unlogged'", "'set logged'"),
  from: 'relations r',
  where: `relkind = 'S' and relpersistence = 'u' and ${isUsers('pg_class', 'r.oid')}`,
});

const POPULATION = ofTable(
  'population',
  "'the rows' as attribute, array['refresh materialized view ' || quoted] as create",
  "relkind = 'm' and relispopulated",
);

/** Only a mirror needs those of tables, and they are most of a large database's definitions. */
export function attributes(server: Versioned, isMirror: boolean): string[] {
  const always = [
    OWNED_BY,
    POPULATION,
    ...firing('trigger', 'pg_trigger', 'tgrelid', 'tgname', 'tgenabled', isUsersTrigger(server)),
    ...firing('rule', 'pg_rewrite', 'ev_class', 'rulename', 'ev_enabled', 'true'),
  ];
  const ofTables = [
    NOT_NULL,
    UNLOGGED_SEQUENCE,
    ...columnSettings(server),
    ...(supports(server, 'columnCompression') ? [COMPRESSION] : []),
    ...TABLE_SETTINGS,
  ];
  return isMirror ? [...always, ...ofTables, ...DOMAIN_SETTINGS] : always;
}
