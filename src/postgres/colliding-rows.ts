import * as z from 'zod';
import type { Collision, CollisionQuery } from '../core/model/collision.ts';
import { identifier } from '../core/sql/quote.ts';
import type { Session } from './session.ts';
import { rowsByKey } from './stream/row-keys.ts';

const MOST_CHARACTERS = 500;

const heldSchema = z.object({ place: z.number(), texts: z.array(z.string().nullable()) });

/** The source's rows come from the stream: its table may have changed since, and holds rows that are not published. */
export async function readCollisions(
  session: Session,
  { target, keys, sourceRows, columns }: CollisionQuery,
): Promise<Collision[]> {
  // format() prints a value as the stream does, where a cast to text need not: true is t.
  const texts = columns
    .map((name) => `held.${identifier(name)}`)
    .map((value) => `case when num_nulls(${value}) = 0 then left(format('%s', ${value}), ${MOST_CHARACTERS + 1}) end`);
  const { from, values } = rowsByKey(target, keys);
  const query = `select wanted.place::int, array[${texts.join(', ')}]::text[] as texts from ${from} order by wanted.place`;

  return (await session.rows(heldSchema, query, values)).map(({ place, texts: held }) => ({
    subscriber: shown(Object.fromEntries(columns.map((name, index) => [name, held[index] ?? null])), columns),
    source: shown(sourceRows[place - 1] ?? {}, columns),
  }));
}

function shown(row: Collision['source'], columns: string[]): Collision['source'] {
  const shortened = (text: string | null): string | null => {
    const characters = [...(text ?? '')];
    return characters.length > MOST_CHARACTERS ? `${characters.slice(0, MOST_CHARACTERS).join('')}…` : text;
  };
  return Object.fromEntries(
    Object.entries(row).flatMap(([name, text]) => (columns.includes(name) ? [[name, shortened(text)]] : [])),
  );
}
