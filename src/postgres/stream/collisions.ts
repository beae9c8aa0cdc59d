import * as z from 'zod';
import { ROWS_SHOWN } from '../../core/model/collision.ts';
import type { Conflict } from '../../core/model/stalled-transaction.ts';
import { columnNamed, lookupKey, sameNames, type Table } from '../../core/model/structure.ts';
import { identifier, literal } from '../../core/sql/quote.ts';
import { DatabaseFailure } from '../../supervisor/failure.ts';
import type { Session } from '../session.ts';
import { type EnforcingIndex, readEnforcingIndexes } from './enforcing-indexes.ts';
import { ROW_ADDRESS, typeFor } from './row-keys.ts';

const MOST_KEYS = 10_000;
/** Every check of a stalled link reads the source's rows, so only the first few of them may be large. */
const LARGE_ROWS_SHOWN = 5;
const LARGE_ROW_BYTES = 65_536;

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
  version: z.string().nullable(),
  source: z.record(z.string(), z.string().nullable()).nullable(),
});

/** The subscriber's rows that queued changes collide with, for each index. The stalled transaction may meet none of them. */
export async function findConflicts(session: Session, queue: Queue): Promise<Conflict[]> {
  const conflicts: Conflict[] = [];
  for (const target of queue.targets) {
    const indexes = await readEnforcingIndexes(session, target);
    const lookup = indexes.find(
      (index) => index.plain && !index.partitionConstraint && sameNames(index.columns, lookupKey(target)),
    );
    // Apply does not check a deferrable constraint.
    const checked = indexes.filter(({ deferrable }) => !deferrable);
    for (const index of await withoutUnwrittenPartitions(session, queue, target, checked))
      conflicts.push(...(await conflictOn(session, queue, target, index, lookup ?? index)));
  }
  return conflicts;
}

/** Each index costs a pass over the queue, and a table may have hundreds of partitions with an index of their own. */
async function withoutUnwrittenPartitions(
  session: Session,
  queue: Queue,
  target: Table,
  indexes: EnforcingIndex[],
): Promise<EnforcingIndex[]> {
  const ofPartitions = indexes.filter(({ partitionConstraint }) => partitionConstraint !== null);
  if (ofPartitions.length === 0) return indexes;
  const inputs = [...new Set(ofPartitions.flatMap((index) => index.inputs))];
  const query = `select array[${ofPartitions.map(({ partitionConstraint }) => `bool_or(${partitionConstraint})`)}] as written
    from (select ${sentValues(target, inputs)} from (${changes(queue, target, 'after', 'after is not null')}) change offset 0) sent`;
  const schema = z.object({ written: z.array(z.boolean().nullable()) });
  const [found] = await session.rows(schema, query, queue.values).catch(unlessBadValue);
  const unwritten = new Set(ofPartitions.filter((_, place) => found?.written[place] === false));
  return indexes.filter((index) => !unwritten.has(index));
}

/** `identity` is the index by which a change tells which row it updates or deletes. */
async function conflictOn(
  session: Session,
  queue: Queue,
  target: Table,
  index: EnforcingIndex,
  identity: EnforcingIndex,
): Promise<Conflict[]> {
  const keyColumns = namingColumns(target, index);
  const query = collisionQuery(queue, target, index, identity, keyColumns);
  const hits = await session.rows(hitSchema, query, queue.values).catch(unlessBadValue);
  const [first] = hits;
  if (!first) return [];
  const named = (names: string[], values: string[]): Record<string, string> =>
    Object.fromEntries(names.map((name, place) => [name, values[place] ?? '']));
  const stalled = hits.filter(({ place }) => place < queue.laterFrom);
  const later = hits.slice(stalled.length);
  const versionsOf = (some: typeof hits): string[] => [...new Set(some.flatMap(({ version }) => version ?? []))];
  const expressions = index.keys.map(({ expression }) => expression);
  const isOnKey = index.plain && !index.exclusion && sameNames(index.columns, keyColumns);
  return [
    {
      target: target.oid,
      constraint: index.name,
      keys: stalled.map(({ key }) => named(keyColumns, key)),
      laterKeys: later.map(({ key }) => named(keyColumns, key)),
      versions: { keys: versionsOf(stalled), laterKeys: versionsOf(later) },
      otherIndex: isOnKey ? undefined : { columns: index.inputs, firstEntry: named(expressions, first.entry) },
      sourceRows: stalled.slice(0, ROWS_SHOWN).map(({ source }) => source ?? {}),
    },
  ];
}

/** A row is named by its key, because anyone may read a plan, and another index may hold anything. */
function namingColumns(target: Table, index: EnforcingIndex): string[] {
  if (lookupKey(target).length > 0) return lookupKey(target);
  // A row that collides has no NULL in the index's keys, but may have one in the partition key.
  const hasNoNull = index.partitionConstraint
    ? index.columns.every((name) => columnNamed(target, name)?.notNull)
    : !index.nullsCollide;
  return index.plain && !index.exclusion && hasNoNull ? index.columns : Object.keys(ROW_ADDRESS);
}

const numbered = (prefix: string, { keys }: EnforcingIndex): string[] => keys.map((_, place) => `${prefix}${place}`);

const entryOf = ({ keys }: EnforcingIndex): string[] =>
  keys.map(({ expression, collation }) => `(${expression})${collation ? ` collate ${collation}` : ''}`);

/** format() prints a value as the stream does, where a cast to text need not: true is t. */
const texts = (values: string[]): string => `array[${values.map((value) => `format('%s', ${value})`)}]`;

/** An item of a select list: `value` as the table's column of this name would hold it. */
function asColumn(target: Table, name: string, value: string): string {
  const collation = columnNamed(target, name)?.collation;
  return `(${value})::${typeFor(target, name)}${collation ? ` collate ${collation}` : ''} as ${identifier(name)}`;
}

const sentValues = (target: Table, names: string[]): string[] =>
  names.map((name) => asColumn(target, name, `change.sent ->> ${literal(name)}`));

/** A query for the table's changes that `condition` picks. OFFSET keeps the casts from being tried on another table's changes. */
const changes = ({ from }: Queue, target: Table, row: string, condition: string): string =>
  `select place, ${row} as sent from ${from} where target = ${target.oid} and ${condition} offset 0`;

/** FROM items: the changes that `condition` picks, each with the `entry` that its `row` has in the index, if it has one. */
function entries(queue: Queue, target: Table, index: EnforcingIndex, row: string, condition: string): string {
  // A value that was not sent has not changed.
  const isSent = `${row} ?& array[${index.inputs.map(literal)}]::text[]`;
  const generated = index.generated.map(({ name, expression }) => asColumn(target, name, expression));
  const stored = `select ${['*', ...generated]} from (select ${sentValues(target, index.inputs)}) sent`;
  return `(${changes(queue, target, row, `${condition} and ${isSent}`)}) change,
    lateral (select ${entryOf(index)} from (${stored}) stored
      where ${index.predicate ?? 'true'} and ${index.partitionConstraint ?? 'true'}) entry(${numbered('k', index)})`;
}

/**
 * A row that an earlier change has moved or removed is no longer in the way. A window finds those, since an anti-join of two
 * sets that the planner knows nothing about can take quadratic time.
 */
function collisionQuery(
  queue: Queue,
  target: Table,
  index: EnforcingIndex,
  identity: EnforcingIndex,
  keyColumns: string[],
): string {
  const [keys, ids] = [numbered('k', index), numbered('id', identity)];
  const clashes = index.keys.map(({ operator }, place) => {
    const [held, written] = [`held.k${place}`, `entry.k${place}`];
    return `(${held} ${operator} ${written}${index.nullsCollide ? ` or num_nulls(${held}) = 1 and num_nulls(${written}) = 1` : ''})`;
  });
  // The types of an exclusion constraint, such as box, need have no order to sort by.
  const sameRow = identity.exclusion ? texts(ids) : ids;
  // A role that may read only some columns may not read the system columns.
  const version = target.unreadable.length === 0 ? 'xmin::text' : 'null::text';
  const held = `(select ${texts(keyColumns.map(identifier))}, ${version}, ${entryOf(index)}, ${entryOf(identity)}
    from ${index.rows} where ${index.predicate ?? 'true'}) held(key, version, ${keys}, ${ids})`;
  return `
    with met as (
      select change.place, held.key, held.version, ${texts(keys.map((key) => `entry.${key}`))} as entry, ${ids}
      from ${entries(queue, target, index, '(after || unset)', 'true')}, ${held} where ${clashes.join(' and ')}
      union all
      select change.place, null, null, null, entry.* from ${entries(queue, target, identity, 'coalesce(before, after)', 'not inserts')}),
    in_the_way as (
      select distinct on (key) place, key, version, entry
      from (select *, min(place) filter (where key is null) over (partition by ${sameRow}) as touched_at from met) met
      where key is not null and (touched_at is null or touched_at > place) order by key, place),
    hit as (select *, row_number() over (order by place, key) as rank from in_the_way order by place, key limit ${MOST_KEYS}),
    shown as (
      select distinct on (place) place, after from ${queue.from} where place in (select place from hit where rank <= ${ROWS_SHOWN}))
    select place, key, version, entry,
      case when rank <= ${LARGE_ROWS_SHOWN} or rank <= ${ROWS_SHOWN} and octet_length(after::text) <= ${LARGE_ROW_BYTES} then after end as source
    from hit left join shown using (place) order by rank`;
}

/** A value that the subscriber's type, or an index's function, refuses is another kind of stall. */
function unlessBadValue(error: unknown): never[] {
  if (error instanceof DatabaseFailure && /^(22|23|42|P0)/.test(error.sqlState ?? '')) return [];
  throw error;
}
