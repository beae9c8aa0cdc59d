import { columnNamed, type Table } from '../../core/model/structure.ts';
import { identifier, ownRows } from '../../core/sql/quote.ts';

/** What names a row of a table that has no key, with the types. */
export const ROW_ADDRESS: Record<string, string> = { tableoid: 'oid', ctid: 'tid' };

/** The type that a column's value is cast to from text. A cast to varchar(n) would cut a longer value until it matched. */
export function typeFor(target: Table, name: string): string | undefined {
  const column = columnNamed(target, name);
  if (!column) return ROW_ADDRESS[name];
  return column.builtIn === 'varchar' && !column.isArray ? 'text' : column.type;
}

/** A FROM clause and its parameters: the table's rows with these keys as `held`, each with its key's `wanted.place` from 1. */
export function rowsByKey(target: Table, keys: Record<string, string>[]): { from: string; values: unknown[] } {
  const columns = Object.keys(keys[0] ?? {});
  const arrays = columns.map((_, index) => `$${index + 1}::text[]`);
  const equalities = columns.map((name, index) => `held.${identifier(name)} = wanted.value${index}::${typeFor(target, name)}`);
  return {
    from: `unnest(${arrays}) with ordinality wanted(${columns.map((_, index) => `value${index}`)}, place)
      join ${ownRows(target)} held on ${equalities.join(' and ')}`,
    values: columns.map((name) => keys.map((key) => key[name])),
  };
}
