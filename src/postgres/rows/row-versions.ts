import * as z from 'zod';
import { type ComparedTable, type Comparison, scanPieces } from './comparison.ts';
import { selectByKey } from './select-by-key.ts';
import { printed } from './sql/comparable.ts';
import { outgoing, transferIn } from './sql/encoding.ts';
import { exactValues } from './sql/hashes.ts';
import type { Key } from './sql/keys.ts';

/** How many equal rows of a keyless table one read locates, and so one write can change. */
export const MOST_COPIES = 10_000;

const rowVersionSchema = z.object({
  key: z.string(),
  /** The hash of the compared columns. */
  digest: z.string(),
  copies: z.number(),
  /** Changes whenever the row is written. Where the role may not read xmin, it is only the digest. */
  version: z.string(),
  /** '0' if no transaction has updated, deleted or locked the row. */
  xmax: z.string(),
  bytes: z.number(),
  /** Where the copies lie, each as a table's OID followed by a ctid, with spaces between. */
  places: z.string(),
  /** The moved columns as an array literal (in hex, with a transfer), if they were asked for. */
  values: z.string().nullable(),
  /** A hash of each compared column, or null for a NULL, if the table `readsCells`. */
  cells: z.array(z.string().nullable()).optional(),
});

/** A row as one read saw it; in a keyless table, a set of equal rows. */
export type RowVersion = z.infer<typeof rowVersionSchema>;

/** What both sides hold under one key. */
export interface RowPair {
  key: Key;
  source: RowVersion[];
  subscriber: RowVersion[];
}

export interface ReadOptions {
  values?: boolean;
  /** Gives the digest as one hash for each column, with commas between. */
  byColumn?: boolean;
  /** For a keyless table: read only where these were seen, which needs no scan. */
  near?: RowVersion[];
}

export function placesOf({ places }: RowVersion): string[] {
  return places === '' ? [] : places.split(' ');
}

export function splitPlace(place: string): { table: string; ctid: string } {
  const start = place.indexOf('(');
  return { table: place.slice(0, start), ctid: place.slice(start) };
}

export async function readRows(side: ComparedTable, keys: Key[], options: ReadOptions = {}): Promise<Map<Key, RowVersion[]>> {
  const found = new Map<Key, RowVersion[]>();
  if (keys.length === 0) return found;
  for (const [query, values] of side.keyed ? [await keyedQuery(side, keys, options)] : keylessQueries(side, keys, options)) {
    for (const rowVersion of await side.session.rows(rowVersionSchema, query, values)) {
      const others = found.get(rowVersion.key);
      if (others) others.push(rowVersion);
      else found.set(rowVersion.key, [rowVersion]);
    }
  }
  return found;
}

export function pairUp(keys: Key[], source: Map<Key, RowVersion[]>, subscriber: Map<Key, RowVersion[]>): RowPair[] {
  return keys.map((key) => ({ key, source: source.get(key) ?? [], subscriber: subscriber.get(key) ?? [] }));
}

export async function readBothSides(
  { source, subscriber }: Comparison,
  keys: Key[],
  options: ReadOptions = {},
): Promise<RowPair[]> {
  return pairUp(keys, ...(await Promise.all([readRows(source, keys, options), readRows(subscriber, keys, options)])));
}

type Statement = [query: string, values: unknown[]];

function rowFields(side: ComparedTable, key: string, { values }: ReadOptions): string {
  const system = side.facts.showsVersions
    ? 'concat(r.row_table, r.row_place) as place, r.row_xmin::text as xmin, r.row_xmax::text as xmax'
    : `null::text as place, null::text as xmin, 'unknown'::text as xmax`;
  const fields = `array[${side.moved.map(({ alias }) => printed(`r.${alias}`))}]::text[]::text`;
  const moved = values ? outgoing(fields, transferIn(side.moved), 'hex') : 'null::text';
  return `${key} as key, ${exactValues(side.content)} as content, pg_column_size(${exactValues(side.identity)}) as key_bytes,
    ${moved} collate "C" as moved, ${system}`;
}

function digest({ hashes }: ComparedTable, { byColumn }: ReadOptions): string {
  if (!byColumn) return `${hashes.ofByteaArray('content')}::text`;
  return `array_to_string(array(select ${hashes.ofByteaArray('array[field]')} from unnest(content) field), ',')`;
}

function cells({ readsCells, content, hashes }: ComparedTable): string {
  if (!readsCells) return '';
  const fields = content.map((_, place) => `content[${place + 1}]`);
  return `, array[${fields.map((field) => `case when ${field} is not null then ${hashes.ofByteaArray(`array[${field}]`)}::text end`)}] as cells`;
}

async function keyedQuery(side: ComparedTable, keys: Key[], options: ReadOptions): Promise<Statement> {
  const query = `
    select key, ${digest(side, options)} as digest, 1 as copies, coalesce(place || xmin, ${digest(side, options)}) as version, xmax,
      key_bytes + pg_column_size(content) as bytes, coalesce(place, '') as places, moved as values ${cells(side)}
    from (${await selectByKey(side, keys, rowFields(side, 'wanted.key', options))} offset 0) found`;
  return [query, [keys]];
}

function keylessQueries(side: ComparedTable, keys: Key[], options: ReadOptions): Statement[] {
  const query = (condition: string): string => `
    select key::text, ${digest(side, options)} as digest, count(*)::float8 as copies,
      concat(count(*), ':', coalesce(sum(${side.hashes.ofText('place || xmin')}), min(${side.hashes.ofByteaArray('content')}))) as version,
      coalesce(sum(${side.hashes.ofText('xmax')}) filter (where xmax <> '0'), 0)::text as xmax,
      max(key_bytes + pg_column_size(content)) as bytes,
      array_to_string((array_agg(place))[1:${MOST_COPIES}], ' ') as places, min(moved) as values ${cells(side)}
    from (
      select ${rowFields(side, side.key, options)} from ${side.rows} r
      where ${condition} and ${side.key} in (select unnest($1::int8[])) offset 0) found
    group by found.key, 2 ${side.readsCells ? ', cells' : ''}`;
  const { near } = options;
  if (!near || !side.facts.showsVersions || near.some(({ copies }) => copies > MOST_COPIES)) {
    return scanPieces(side).map((piece) => [query(piece), [keys]]);
  }
  // The same pieces as the earlier read, so that equal rows are grouped as they were then.
  const ctids = near.flatMap(placesOf).map((place) => splitPlace(place).ctid);
  return scanPieces(side).map((piece) => [query(`r.row_place = any($2::tid[]) and (${piece}) is true`), [keys, ctids]]);
}
