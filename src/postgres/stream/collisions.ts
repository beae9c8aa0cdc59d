import * as z from 'zod';
import { ROWS_SHOWN } from '../../core/model/collision.ts';
import type { Conflict } from '../../core/model/stalled-transaction.ts';
import { columnNamed, lookupKey, sameNames, type Table } from '../../core/model/structure.ts';
import { identifier, literal, ownRows } from '../../core/sql/quote.ts';
import { DatabaseFailure } from '../../supervisor/failure.ts';
import type { Session } from '../session.ts';
import { ROW_ADDRESS, typeFor } from './row-keys.ts';
import { readUniqueIndexes, type UniqueIndex } from './unique-indexes.ts';

const MOST_KEYS = 10_000;

/** Queued changes where the subscriber can read them. */
export interface Queue {
  /** A FROM item named `queued` with the columns of `QUEUED_COLUMNS`, and its parameters. */
  from: string;
  values: unknown[];
  targets: Iterable<Table>;
  /** The changes from this place on belong to the transactions after the stalled one. */
  laterFrom: number;
}

const hitSchema = z.object({
  place: z.coerce.number(),
  key: z.array(z.string()),
  entry: z.array(z.string()),
  source: z.record(z.string(), z.string().nullable()).nullable(),
});

/** The subscriber's rows that queued changes collide with, for each unique index. The stalled transaction may meet none of them. */
export async function findConflicts(session: Session, queue: Queue): Promise<Conflict[]> {
  const conflicts: Conflict[] = [];
  for (const target of queue.targets) {
    const indexes = await readUniqueIndexes(session, target);
    const lookup = indexes.find(({ plain, columns }) => plain && sameNames(columns, lookupKey(target)));
    // Apply does not check a deferrable constraint.
    for (const index of indexes.filter(({ deferrable }) => !deferrable))
      conflicts.push(...(await conflictOn(session, queue, target, index, lookup ?? index)));
  }
  return conflicts;
}

/** `identity` is the index by which a change tells which row it updates or deletes. */
async function conflictOn(
  session: Session,
  queue: Queue,
  target: Table,
  index: UniqueIndex,
  identity: UniqueIndex,
): Promise<Conflict[]> {
  const keyColumns = namingColumns(target, index);
  const query = collisionQuery(queue, target, index, identity, keyColumns);
  const hits = await session.rows(hitSchema, query, queue.values).catch(unlessBadValue);
  const [first] = hits;
  if (!first) return [];
  const named = (names: string[], values: string[]): Record<string, string> =>
    Object.fromEntries(names.map((name, place) => [name, values[place] ?? '']));
  const stalled = hits.filter(({ place }) => place < queue.laterFrom);
  const expressions = index.keys.map(({ expression }) => expression);
  const isOnKey = index.plain && sameNames(index.columns, keyColumns);
  return [
    {
      target: target.oid,
      constraint: index.name,
      keys: stalled.map(({ key }) => named(keyColumns, key)),
      laterKeys: hits.slice(stalled.length).map(({ key }) => named(keyColumns, key)),
      otherIndex: isOnKey ? undefined : { columns: index.columns, firstEntry: named(expressions, first.entry) },
      sourceRows: stalled.slice(0, ROWS_SHOWN).map(({ source }) => source ?? {}),
    },
  ];
}

/** A row is named by its key, because anyone may read a plan, and another index may hold anything. */
function namingColumns(target: Table, index: UniqueIndex): string[] {
  if (lookupKey(target).length > 0) return lookupKey(target);
  return index.plain && !index.nullsCollide ? index.columns : Object.keys(ROW_ADDRESS);
}

const numbered = (prefix: string, { keys }: UniqueIndex): string[] => keys.map((_, place) => `${prefix}${place}`);

const entryOf = ({ keys }: UniqueIndex): string[] =>
  keys.map(({ expression, collation }) => `(${expression})${collation ? ` collate ${collation}` : ''}`);

/** format() prints a value as the stream does, where a cast to text need not: true is t. */
const texts = (values: string[]): string => `array[${values.map((value) => `format('%s', ${value})`)}]`;

/** FROM items: the changes that `condition` picks, each with the `entry` that its `row` has in the index, if it has one. */
function entries({ from }: Queue, target: Table, index: UniqueIndex, row: string, condition: string): string {
  const fields = index.columns.map((name) => {
    const collation = columnNamed(target, name)?.collation;
    return `(change.sent ->> ${literal(name)})::${typeFor(target, name)}${collation ? ` collate ${collation}` : ''} as ${identifier(name)}`;
  });
  // A value that was not sent has not changed. OFFSET keeps the casts from being tried on another table's changes.
  return `(select place, ${row} as sent from ${from}
      where target = ${target.oid} and ${condition} and ${row} ?& array[${index.columns.map(literal)}]::text[] offset 0) change,
    lateral (select ${entryOf(index)} from (select ${fields}) fields where ${index.predicate ?? 'true'}) entry(${numbered('k', index)})`;
}

/**
 * A row that an earlier change has moved or removed is no longer in the way. A window finds those, since an anti-join of two
 * sets that the planner knows nothing about can take quadratic time.
 */
function collisionQuery(queue: Queue, target: Table, index: UniqueIndex, identity: UniqueIndex, keyColumns: string[]): string {
  const [keys, ids] = [numbered('k', index), numbered('id', identity)];
  const equalities = index.keys.map(({ equals }, place) => {
    const [held, written] = [`held.k${place}`, `entry.k${place}`];
    return `(${held} ${equals} ${written}${index.nullsCollide ? ` or num_nulls(${held}) = 1 and num_nulls(${written}) = 1` : ''})`;
  });
  const held = `(select ${texts(keyColumns.map(identifier))}, ${entryOf(index)}, ${entryOf(identity)}
    from ${ownRows(target)} where ${index.predicate ?? 'true'}) held(key, ${keys}, ${ids})`;
  return `
    with met as (
      select change.place, held.key, ${texts(keys.map((key) => `entry.${key}`))} as entry, ${ids}
      from ${entries(queue, target, index, '(after || unset)', 'true')}, ${held} where ${equalities.join(' and ')}
      union all
      select change.place, null, null, entry.* from ${entries(queue, target, identity, 'coalesce(before, after)', 'not inserts')}),
    in_the_way as (
      select distinct on (key) place, key, entry
      from (select *, min(place) filter (where key is null) over (partition by ${ids}) as touched_at from met) met
      where key is not null and (touched_at is null or touched_at > place) order by key, place)
    select place, key, entry, case when row_number() over (order by place, key) <= ${ROWS_SHOWN}
      then (select after from ${queue.from} where queued.place = hit.place limit 1) end as source
    from (select * from in_the_way order by place, key limit ${MOST_KEYS}) hit order by place, key`;
}

/** A value that the subscriber's type, or an index's function, refuses is another kind of stall. */
function unlessBadValue(error: unknown): never[] {
  if (error instanceof DatabaseFailure && /^(22|23|42|P0)/.test(error.sqlState ?? '')) return [];
  throw error;
}
