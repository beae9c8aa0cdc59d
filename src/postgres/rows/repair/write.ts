import * as z from 'zod';
import { formatTableName } from '../../../core/model/table-name.ts';
import { identifier, identifiers, qualified } from '../../../core/sql/quote.ts';
import { catalogColumn } from '../../../core/sql/versioned.ts';
import { Failure } from '../../../supervisor/failure.ts';
import type { Session } from '../../session.ts';
import type { ComparedTable, Comparison } from '../comparison.ts';
import { splitPlace } from '../row-versions.ts';
import type { PairedColumn } from '../sql/comparable.ts';
import { incoming, transferIn } from '../sql/encoding.ts';
import type { Edit } from './edits.ts';

/** Assigning the base type to the column fails on a value that is too long, where an explicit cast would cut it. */
export function incomingValue({ moved }: ComparedTable, column: PairedColumn): string {
  return `incoming.fields[${moved.findIndex(({ alias }) => alias === column.alias) + 1}]::${column.own.base}`;
}

/** A select-list item that reads a row's values, as the source sent them in `fields`. */
export function incomingFields({ moved }: ComparedTable): string {
  return `${incoming('fields', transferIn(moved), 'hex')}::text[] as fields`;
}

function placedRows(subscriber: ComparedTable): string {
  return `(
  select row_table, row_place, ${incomingFields(subscriber)}
  from rows from (unnest($1::oid[]), unnest($2::tid[]), unnest($3::text[])) given(row_table, row_place, fields) offset 0) incoming`;
}

const AT_PLACE = 'target.ctid = incoming.row_place and target.tableoid = incoming.row_table';

function placed(rows: { place: string; values?: string }[]): unknown[] {
  const places = rows.map(({ place }) => splitPlace(place));
  return [places.map(({ table }) => table), places.map(({ ctid }) => ctid), rows.map(({ values }) => values ?? null)];
}

/** Deletes go first and inserts last, so that a unique value is given up before it is taken. */
export async function writeEdits(comparison: Comparison, edits: Edit[], method: 'update' | 'replace'): Promise<void> {
  const { session, relation } = comparison.subscriber;
  const deletes = edits.flatMap((edit) => edit.deletes.map((place) => ({ place })));
  const updates = edits.flatMap((edit) => edit.updates);
  if (deletes.length > 0)
    await session.query(
      `delete from ${relation} target using ${placedRows(comparison.subscriber)} where ${AT_PLACE}`,
      placed(deletes),
    );
  // UPDATE has no OVERRIDING SYSTEM VALUE.
  const reinserts = method === 'replace' || assigned(comparison.subscriber).some(({ own }) => own.alwaysIdentity);
  if (updates.length > 0) await (reinserts ? replace : update)(comparison, placed(updates));
  if (edits.some(({ inserts }) => inserts.length > 0)) await insert(comparison, edits);
}

/** An UPDATE computes a generated column again only if it assigns what that is computed from, which may be the key. */
function assigned({ content, moved }: ComparedTable): PairedColumn[] {
  return content.some(({ own }) => own.generated) ? moved : content;
}

/** The value that the existing row `target` gets. */
function newValue({ subscriber, policy }: Comparison, column: PairedColumn): string {
  const value = incomingValue(subscriber, column);
  return policy.onlyNulls ? `coalesce(target.${identifier(column.own.name)}::${column.own.base}, ${value})` : value;
}

async function update(comparison: Comparison, rows: unknown[]): Promise<void> {
  const { subscriber } = comparison;
  const assignments = assigned(subscriber).map((column) => `${identifier(column.own.name)} = ${newValue(comparison, column)}`);
  if (assignments.length === 0) return;
  await subscriber.session.query(
    `update ${subscriber.relation} target set ${assignments} from ${placedRows(subscriber)} where ${AT_PLACE}`,
    rows,
  );
}

const storedColumns = (session: Session): string => `
  select array(select attname::text from pg_attribute a
    where attrelid = $1 and attnum > 0 and not attisdropped and ${catalogColumn(session, 'a', 'attgenerated')} = '')`;

/** A unique index checks each row as it is updated, so rows that swapped a value must all be gone before any is back. */
async function replace(comparison: Comparison, rows: unknown[]): Promise<void> {
  const { task, subscriber } = comparison;
  // Read under the lock, or a column that was added a moment ago would lose its values.
  const names = await subscriber.session.value(z.array(z.string()), storedColumns(subscriber.session), [task.subscriber.oid]);
  const values = names.map((name) => {
    const column = subscriber.moved.find(({ own }) => own.name === name);
    return column ? newValue(comparison, column) : `target.${identifier(name)}`;
  });
  const statement = `
    with gone(${identifiers(names)}) as (delete from ${subscriber.relation} target using ${placedRows(subscriber)} where ${AT_PLACE} returning ${values})
    insert into ${qualified(task.subscriber)} (${identifiers(names)}) overriding system value
    select * from gone where (select count(*) from gone) > 0`;
  await subscriber.session.query(statement, rows);
}

async function insert({ task, subscriber }: Comparison, edits: Edit[]): Promise<void> {
  const rows = edits.flatMap(({ key, inserts }) => inserts.map((row) => ({ key, ...row })));
  const statement = `
    with r as (
      insert into ${qualified(task.subscriber)} (${identifiers(subscriber.moved.map(({ own }) => own.name))}) overriding system value
      select ${subscriber.moved.map((column) => incomingValue(subscriber, column))}
      from (select ${incomingFields(subscriber)}, copies from rows from (unnest($1::text[]), unnest($2::int[])) given(fields, copies) offset 0) incoming,
        generate_series(1, incoming.copies)
      returning ${subscriber.aliases})
    select not exists(
      select ${subscriber.key}::text collate "C", count(*) from r group by 1
      except select key, sum(copies) from rows from (unnest($3::text[]), unnest($2::int[])) given(key, copies) group by 1)`;
  const values = [rows.map((row) => row.values), rows.map((row) => row.copies), rows.map((row) => row.key)];
  if (await subscriber.session.value(z.boolean(), statement, values)) return;
  // Such a row would be missing and extra again at once, and every repair would delete it or add another copy.
  throw new Failure(
    'refused',
    'type-mismatch',
    `The subscriber rounds or cuts values that identify the rows of ${formatTableName(task.subscriber)}. ` +
      "Give its columns the source's types, then repair again.",
  );
}
