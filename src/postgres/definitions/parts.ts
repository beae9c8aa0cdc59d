import type { Versioned } from '../../core/model/versions.ts';
import { FENCE_TRIGGER } from '../../core/sql/fence.ts';
import { catalogColumn } from '../../core/sql/versioned.ts';
import { sequenceOptions } from './objects.ts';
import { address, COLUMNS, collateClause, flags, listing } from './query.ts';
import { TRIALS_ON_DOMAIN, trialsOnTable } from './trials.ts';

// The objects that belong to a table, a view or a domain.

const OF_RELATION = `${address('pg_class', 'r.oid')} as parent`;
const ALTER_COLUMN = "format('alter table if exists only %s alter column %I ', quoted, attname)";

/** What follows the table's name in the CREATE INDEX of the row `x` of pg_index, whose row in pg_class is `c`. */
const USING = `substr(pg_get_indexdef(c.oid), length(format('CREATE %sINDEX %I ON %s%s ',
  case when indisunique then 'UNIQUE ' end, c.relname, case when c.relkind = 'I' then 'ONLY ' end, quoted)) + 1)`;

const PLAIN = 'indexrelid is not null and indexprs is null and indpred is null';

const INDEX_EXPRESSIONS =
  "format('case when %s then row(%s) end', coalesce(pg_get_expr(indpred, r.oid), 'true'), pg_get_expr(indexprs, r.oid))";
const INDEX_TRIALS = trialsOnTable('concat(indexprs, indpred)', INDEX_EXPRESSIONS);

// A partitioned index counts as invalid only because some of its partitions' are still to be attached.
const INDEXES = listing({
  kind: 'index',
  of: ['pg_class', 'c.oid'],
  fields: `${OF_RELATION}, quoted as on, tail as using, concat(indisunique, tail) as body, ${INDEX_TRIALS},
    array[format('create %sindex %I on %s %s', case when indisunique then 'unique ' end, c.relname, quoted, tail)] as create,
    format('alter index %s rename to ', i.identity) as rename,
    ${flags({ unique: 'indisunique', plain: PLAIN, inherited: 'c.relispartition', invalid: "not indisvalid and c.relkind = 'i'" })}`,
  from: `relations r join pg_index x on indrelid = r.oid join pg_class c on c.oid = indexrelid, ${USING} tail`,
  where:
    "not exists(select from pg_constraint where conrelid = r.oid and conindid = c.oid and contype in ('p', 'u', 'x') offset 0)",
});

const CLAUSE = "regexp_replace(pg_get_constraintdef(k.oid), ' NOT VALID$', '') clause";

// An exclusion constraint has its expressions in its index.
const CONSTRAINT_TRIALS = trialsOnTable(
  'concat(conbin, indexprs, indpred)',
  `coalesce(pg_get_expr(conbin, r.oid), ${INDEX_EXPRESSIONS})`,
);

// A child's CHECK and a partition's foreign key come with their parent's. A partition's key has an index and a name of its own.
const constraints = (server: Versioned): string =>
  listing({
    kind: 'constraint',
    of: ['pg_constraint', 'k.oid'],
    fields: `${OF_RELATION}, quote_ident(conname) as name, quoted as on, clause, clause as body, c.oid::regclass::text as relation,
    case when contype in ('p', 'u') and not indisexclusion then ${USING} end as using, ${CONSTRAINT_TRIALS},
    array[format('alter table %s add constraint %I %s', quoted, conname, clause)] as create,
    array[format('alter table if exists %s drop constraint if exists %I', quoted, conname)] as drop,
    format('alter table %s rename constraint %I to ', quoted, conname) as rename,
    ${flags({
      primary: "contype = 'p'",
      unique: "contype in ('p', 'u')",
      exclusion: "contype = 'x'",
      check: "contype = 'c'",
      foreign: "contype = 'f'",
      plain: PLAIN,
      inherited: `${catalogColumn(server, 'k', 'conparentid')} <> 0`,
      invalid: 'not convalidated',
    })}`,
    from: `relations r join pg_constraint k on conrelid = r.oid left join pg_index x on indexrelid = conindid and contype <> 'f'
    left join pg_class c on c.oid = indexrelid, ${CLAUSE}`,
    where: `contype in ('p', 'u', 'x') or (contype = 'c' and conislocal) or (contype = 'f' and ${catalogColumn(server, 'k', 'conparentid')} = 0)`,
  });

const DOMAIN_CONSTRAINTS = listing({
  kind: 'constraint',
  of: ['pg_constraint', 'k.oid'],
  fields: `${address('pg_type', 't.oid')} as parent, quote_ident(conname) as name, clause as body, ${TRIALS_ON_DOMAIN},
    array[format('alter domain %s add constraint %I %s', t.oid::regtype, conname, pg_get_constraintdef(k.oid))] as create,
    array[format('alter domain %s drop constraint if exists %I', t.oid::regtype, conname)] as drop,
    format('alter domain %s rename constraint %I to ', t.oid::regtype, conname) as rename, ${flags({ check: 'true' })}`,
  from: `types t join pg_constraint k on contypid = t.oid and contype = 'c', ${CLAUSE}`,
});

const generation = (server: Versioned): string => catalogColumn(server, 'a', 'attgenerated');

const WITH_EXPRESSIONS = `${COLUMNS} join pg_attrdef d on adrelid = r.oid and adnum = attnum`;

const generatedColumns = (server: Versioned): string =>
  listing({
    kind: 'generated column',
    of: ['pg_class', 'r.oid', 'a.attnum'],
    fields: `${OF_RELATION}, ${address('pg_attrdef', 'd.oid')} as alias, clause,
    ${trialsOnTable('adbin::text', 'pg_get_expr(adbin, adrelid)')},
    array[format('alter table %s add column %s', quoted, clause)] as create,
    array[format('alter table if exists %s drop column if exists %I', quoted, attname)] as drop,
    ${flags({ inherited: 'not attislocal' })}`,
    from: `${WITH_EXPRESSIONS}, format('%I %s%s generated always as (%s) %s', attname, format_type(atttypid, atttypmod),
    ${collateClause('attcollation', 'atttypid')}, case when ${generation(server)} <> '' then pg_get_expr(adbin, adrelid) end,
    case ${generation(server)} when 'v' then 'virtual' else 'stored' end) clause`,
    where: `${generation(server)} <> ''`,
  });

// Given a table's OID, pg_get_expr waits for a lock on it, and a default needs none.
const defaults = (server: Versioned): string =>
  listing({
    kind: 'default',
    of: ['pg_class', 'r.oid', 'a.attnum'],
    fields: `'the default' as attribute, ${address('pg_attrdef', 'd.oid')} as alias,
    array[${ALTER_COLUMN} || 'set default ' || pg_get_expr(adbin, 0)] as create, array[${ALTER_COLUMN} || 'drop default'] as drop`,
    from: WITH_EXPRESSIONS,
    where: `${generation(server)} = ''`,
  });

// From 15 on, an unlogged table's identity gets an unlogged sequence. Before that it is logged, and there is no SET LOGGED for it.
const STAYS_LOGGED = `array(select 'do ' || quote_literal(format(
    'begin if (select relpersistence from pg_class where oid = %L::regclass) = ''u'' then execute %L; end if; end',
    seqrelid::regclass, format('alter sequence %s set logged', seqrelid::regclass)))
  from pg_class own where own.oid = seqrelid and own.relpersistence = 'p' and r.relpersistence = 'u')`;

const IDENTITIES = listing({
  kind: 'identity',
  of: ['pg_class', 'r.oid', 'a.attnum'],
  fields: `'the identity' as attribute, ${address('pg_class', 'seqrelid')} as alias, seqrelid::regclass || ';' as shape,
    array[target || 'set not null',
      format('%sadd generated %s as identity (sequence name %s %s)', target, how, seqrelid::regclass, ${sequenceOptions()})]
      || ${STAYS_LOGGED} as create,
    array[format('%sset generated %s %s', target, how, ${sequenceOptions('set ')})] as alter,
    array[target || 'drop identity if exists'] as drop`,
  from: `${COLUMNS} join pg_depend on refclassid = 'pg_class'::regclass and refobjid = r.oid and refobjsubid = attnum and deptype = 'i'
    join pg_sequence q on classid = 'pg_class'::regclass and seqrelid = objid,
    format('alter table if exists %s alter column %I ', quoted, attname) target,
    concat(case attidentity when 'a' then 'always' else 'by default' end) how`,
  where: "attidentity <> ''",
});

/** For the row `g` of pg_trigger. Before 15, a partition's clone of a user's trigger counts as internal. */
export const isUsersTrigger = (server: Versioned): string =>
  `(tgconstraint = 0 and ${catalogColumn(server, 'g', 'tgparentid')} <> 0 or not tgisinternal)`;

const triggers = (server: Versioned): string =>
  listing({
    kind: 'trigger',
    of: ['pg_trigger', 'g.oid'],
    fields: `${OF_RELATION}, array[pg_get_triggerdef(g.oid)] as create, ${flags({ inherited: `${catalogColumn(server, 'g', 'tgparentid')} <> 0` })}`,
    from: 'relations r join pg_trigger g on tgrelid = r.oid',
    where: `${isUsersTrigger(server)} and tgname <> '${FENCE_TRIGGER}'`,
  });

const RULES = listing({
  kind: 'rule',
  of: ['pg_rewrite', 'w.oid'],
  fields: `${OF_RELATION}, array[rtrim(pg_get_ruledef(w.oid), ';')] as create`,
  from: 'relations r join pg_rewrite w on ev_class = r.oid',
  where: "rulename <> '_RETURN'",
});

// No function prints a whole policy, so its expressions are put together here.
const POLICIES = listing({
  kind: 'policy',
  of: ['pg_policy', 'p.oid'],
  fields: `${OF_RELATION}, array(select rolname from pg_roles where oid = any(polroles)) as roles,
    array[concat('create policy ', i.identity, case when not polpermissive then ' as restrictive' end,
      ' for ', case polcmd when 'r' then 'select' when 'a' then 'insert' when 'w' then 'update' when 'd' then 'delete' else 'all' end,
      ' to ' || (select string_agg(quote_ident(rolname), ', ' order by place) from unnest(polroles) with ordinality named(oid, place)
        join pg_roles using (oid)),
      ' using (' || pg_get_expr(polqual, polrelid) || ')', ' with check (' || pg_get_expr(polwithcheck, polrelid) || ')')] as create`,
  from: 'relations r join pg_policy p on polrelid = r.oid',
});

const statistics = (server: Versioned): string =>
  listing({
    kind: 'statistics',
    of: ['pg_statistic_ext', 's.oid'],
    fields: `${OF_RELATION}, array_remove(array[pg_get_statisticsobjdef(s.oid),
    case when ${catalogColumn(server, 's', 'stxstattarget')} >= 0 then format('alter statistics %s set statistics %s', i.identity, ${catalogColumn(server, 's', 'stxstattarget')}) end], null) as create`,
    from: 'relations r join pg_statistic_ext s on stxrelid = r.oid',
  });

export const parts = (server: Versioned): string[] => [
  INDEXES,
  constraints(server),
  DOMAIN_CONSTRAINTS,
  generatedColumns(server),
  defaults(server),
  IDENTITIES,
  triggers(server),
  RULES,
  POLICIES,
  statistics(server),
];
