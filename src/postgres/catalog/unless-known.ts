// Some answers have an entry for every table, and seldom change. The server sends a digest of such a value, and the value itself
// only if that is not the digest which the statement was given.

import { LRUCache } from 'lru-cache';
import * as z from 'zod';

const MOST_ENTRIES_KEPT = 40_000;

/** Wraps an SQL expression of type json. `parameter`, such as `$1`, holds the known digest. */
export const unlessKnown = (json: string, parameter: string): string => `(
  select json_build_object('digest', digest, 'value', case when digest <> ${parameter} then value end)
  from (select ${json} as value offset 0) large, md5(value::text) digest)`;

export const unlessKnownSchema = z.object({ digest: z.string(), value: z.unknown() });
type Sent = z.infer<typeof unlessKnownSchema>;

export interface Known<Value> {
  digest: string;
  /** The value that the server has sent, or else the known one. */
  take(sent: Sent): Value;
}

/** The last value under each key. Two askers that share a key only cost each other a transfer. */
export class KnownValues<Value extends object> {
  readonly #schema: z.ZodType<Value>;
  readonly #last = new LRUCache<string, { digest: string; value: Value }>({
    maxSize: MOST_ENTRIES_KEPT,
    sizeCalculation: ({ value }) => Object.keys(value).length + 5,
  });

  constructor(schema: z.ZodType<Value>) {
    this.#schema = schema;
  }

  recall(key: string): Known<Value> {
    const last = this.#last.get(key);
    return {
      digest: last?.digest ?? '',
      take: ({ digest, value }) => {
        if (last?.digest === digest) return last.value;
        const parsed = this.#schema.parse(value);
        this.#last.set(key, { digest, value: parsed });
        return parsed;
      },
    };
  }
}
