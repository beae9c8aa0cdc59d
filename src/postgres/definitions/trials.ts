// Queries that evaluate a check's, an index's or a generated column's expressions as apply would, and write nothing.

const MOST_ROWS = 10_000;

/** In the text of a node tree. The OIDs of built-in functions have at most four digits. */
const CALLS_USERS_FUNCTION = ':(op)?funcid [0-9]{5}';

/** A value that is not NULL, since a strict function is not even called for that. `t` is its type's row in pg_type. */
const MADE_UP = `case when t.typname in ('json', 'jsonb') then '{}' when t.typname = 'uuid' then '123e4567-e89b-42d3-a456-426614174000'
  else case t.typcategory when 'S' then 'a' when 'N' then '1' when 'B' then 'true' when 'A' then '{}' when 'D' then '2000-01-01 00:00'
    when 'T' then '1 hour' when 'I' then '192.0.2.1' when 'E' then (select min(enumlabel::text) from pg_enum where enumtypid = t.oid) end end`;

const evaluating = (expression: string, rows: string): string =>
  `format('select pg_column_size(%s) from %s', ${expression}, ${rows})`;

/** The field `trials` for an expression on the relation `r`. A made-up row comes first, since the table may be empty. */
export function trialsOnTable(tree: string, expression: string): string {
  const columns = `(select string_agg(format('%L::%s as %I', ${MADE_UP}, format_type(t.oid, null), used.attname), ', ')
    from pg_attribute used join pg_type t on t.oid = used.atttypid where used.attrelid = r.oid and strpos(${tree}, ':varattno ' || used.attnum || ' ') > 0)`;
  const madeUp = evaluating(expression, `format('(select %s) %I', ${columns}, r.relname)`);
  const real = evaluating(expression, `quoted || ' limit ${MOST_ROWS}'`);
  return `case when ${tree} ~ '${CALLS_USERS_FUNCTION}' then array[${madeUp}, ${real}] end as trials`;
}

/** The same for the check `k` of the domain `t`. */
export const TRIALS_ON_DOMAIN = `case when conbin::text ~ '${CALLS_USERS_FUNCTION}' then array[${evaluating(
  'pg_get_expr(conbin, 0)',
  `format('(select %L::%s as value) made_up', ${MADE_UP}, format_type(t.typbasetype, null))`,
)}] end as trials`;
