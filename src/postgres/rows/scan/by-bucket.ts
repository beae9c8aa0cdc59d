import * as z from 'zod';
import { type ComparedTable, type Comparison, scanPieces } from '../comparison.ts';
import { transferIn } from '../sql/encoding.ts';
import { exactValues } from '../sql/hashes.ts';
import { type Cursor, type Scanner, type ScanStep, unequalKeys } from './scanner.ts';

const BUCKETS = 16_384;
/** Every read of a keyless table is a scan of it, so its batches are large. */
const BATCH_ROWS = 25_000;

/** Not the lowest bits: columns that hold the same value cancel those out. */
const BUCKET = `((key >> 32) & ${BUCKETS - 1})`;

const groupSchema = z.object({ name: z.string(), count: z.number(), sum: z.coerce.bigint() });
type Totals = Map<string, { count: number; sum: bigint }>;

/** For a keyless table: compares the rows as multisets, in buckets that their own hashes choose. */
export class BucketScanner implements Scanner {
  readonly start: Cursor;
  readonly #comparison: Comparison;
  #buckets: [source: Totals, subscriber: Totals] | undefined;

  constructor(comparison: Comparison) {
    this.#comparison = comparison;
    this.start = { method: hashesUtf8(comparison) ? 'buckets' : 'buckets of bytes', walking: 'source', after: null };
  }

  /** A step has filled a batch already. */
  batchSize(): number {
    return 1;
  }

  async step(cursor: Cursor): Promise<ScanStep> {
    if (cursor.after === null || !this.#buckets) this.#buckets = await this.#totalBoth(BUCKET, 'true', []);
    const [onSource, onSubscriber] = this.#buckets;
    const unequal: number[] = [];
    let [bucket, rows, listed] = [Number(cursor.after ?? -1) + 1, 0, 0];
    for (; bucket < BUCKETS && listed < BATCH_ROWS; bucket++) {
      const [there, here] = [onSource.get(String(bucket)), onSubscriber.get(String(bucket))];
      rows += there?.count ?? 0;
      if (there?.count === here?.count && there?.sum === here?.sum) continue;
      unequal.push(bucket);
      listed += Math.max(there?.count ?? 0, here?.count ?? 0);
    }
    const next = bucket < BUCKETS ? { ...cursor, after: String(bucket - 1) } : undefined;
    if (unequal.length === 0) return { candidates: [], rows, next };
    const [source, subscriber] = await this.#totalBoth('key', `${BUCKET} in (select unnest($1::int8[]))`, [unequal]);
    const list = (totals: Totals) => [...totals].map(([key, { count, sum }]) => ({ key, hash: `${count}:${sum}` }));
    return { candidates: unequalKeys(list(source), list(subscriber)), rows, next };
  }

  #totalBoth(group: string, condition: string, values: unknown[]): Promise<[Totals, Totals]> {
    const { source, subscriber } = this.#comparison;
    return Promise.all([total(source, group, condition, values), total(subscriber, group, condition, values)]);
  }
}

/** A cursor of the method `buckets` counts buckets of hashes of UTF-8. Other bytes put the same rows in other buckets. */
function hashesUtf8({ source }: Comparison): boolean {
  const transfer = transferIn(source.identity);
  return (
    !transfer || transfer.converts || [transfer.own, transfer.other].every((name) => name === 'UTF8' || name === 'SQL_ASCII')
  );
}

async function total(side: ComparedTable, group: string, condition: string, values: unknown[]): Promise<Totals> {
  const totals: Totals = new Map();
  const content = side.hashes.ofByteaArray(exactValues(side.content));
  for (const piece of scanPieces(side)) {
    const query = `
      select ${group}::text as name, count(*)::float8 as count, sum(${side.hashes.mixed('key # content')}) as sum
      from (select ${side.key} as key, ${content} as content from ${side.rows} r where ${piece} offset 0) hashed
      where ${condition} group by ${group}`;
    for (const { name, count, sum } of await side.session.rows(groupSchema, query, values)) {
      const before = totals.get(name);
      totals.set(name, { count: count + (before?.count ?? 0), sum: sum + (before?.sum ?? 0n) });
    }
  }
  return totals;
}
