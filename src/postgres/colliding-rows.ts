import * as z from 'zod';
import type { Collision, CollisionQuery } from '../core/model/collision.ts';
import { identifier } from '../core/sql/quote.ts';
import type { Session } from './session.ts';
import { rowsByKey } from './stream/row-keys.ts';

const MOST_CHARACTERS = 500;
const LEAD_CHARACTERS = 40;

const heldSchema = z.object({ place: z.number(), texts: z.array(z.string().nullable()) });

/** The source's rows come from the stream: its table may have changed since, and holds rows that are not published. */
export async function readCollisions(
  session: Session,
  { target, keys, sourceRows, columns }: CollisionQuery,
): Promise<Collision[]> {
  const values = sourceRows.flatMap((row) => Object.values(row));
  // No two values can agree for longer than this, so the rest of a longer one is never shown.
  const enough = values.reduce((longest, text) => Math.max(longest, text?.length ?? 0), 0) + MOST_CHARACTERS + 1;
  // format() prints a value as the stream does, where a cast to text need not: true is t.
  const texts = columns
    .map((name) => `held.${identifier(name)}`)
    .map((value) => `case when num_nulls(${value}) = 0 then left(format('%s', ${value}), ${enough}) end`);
  const byKey = rowsByKey(target, keys);
  const query = `select wanted.place::int, array[${texts.join(', ')}]::text[] as texts from ${byKey.from} order by wanted.place`;

  return (await session.rows(heldSchema, query, byKey.values)).map(({ place, texts: held }) => {
    const subscriber = Object.fromEntries(columns.map((name, index) => [name, held[index] ?? null]));
    const source = Object.fromEntries(Object.entries(sourceRows[place - 1] ?? {}).filter(([name]) => columns.includes(name)));
    return { subscriber: shown(subscriber, source), source: shown(source, subscriber) };
  });
}

function shown(row: Collision['source'], other: Collision['source']): Collision['source'] {
  const counterparts = new Map(Object.entries(other));
  return Object.fromEntries(
    Object.entries(row).map(([name, text]) => [name, text && excerpt(text, counterparts.get(name) ?? '')]),
  );
}

/** A long value is shown from its start or, if the two agree for most of that, from shortly before they differ. */
function excerpt(text: string, other: string): string {
  const [characters, others] = [[...text], [...other]];
  const firstDifference = characters.findIndex((character, place) => character !== others[place]);
  const agreed = firstDifference < 0 ? characters.length : firstDifference;
  const start = text === other || agreed < MOST_CHARACTERS - LEAD_CHARACTERS ? 0 : agreed - LEAD_CHARACTERS;
  const end = start + MOST_CHARACTERS;
  return `${start > 0 ? '…' : ''}${characters.slice(start, end).join('')}${characters.length > end ? '…' : ''}`;
}
