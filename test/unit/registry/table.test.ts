import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { daysFromNow } from '../../../src/registry/items.ts';
import { emptyRegistry, TABLE_KINDS } from './embedded.ts';

const key = { pk: 'p', sk: 's' };

describe.for(TABLE_KINDS)('a table in %s', (kind) => {
  test('writes only where the condition holds', async (context) => {
    const { table } = await emptyRegistry(context, kind);
    const item = { ...key, name: 'abc', size: 5 };
    await table.put(item);
    const holding = [
      [{ name: { is: 'abc' }, size: { below: 6 } }],
      [{ name: { is: 'x' } }, { other: { exists: false } }],
      [{ name: { lacksPrefix: 'b' }, other: { lacksPrefix: 'a' } }],
    ];
    const failing = [
      [{ name: { is: 'abc' }, size: { below: 5 } }],
      [{ size: { is: '5' } }, { other: { below: 1 } }, { other: { exists: true } }, { name: { lacksPrefix: 'ab' } }],
    ];
    for (const condition of holding) expect(await table.put(item, condition)).toBe(true);
    for (const condition of failing) {
      const outcomes = [table.put(key, condition), table.update(key, { size: 6 }, condition), table.delete(key, condition)];
      expect(await Promise.all(outcomes)).toEqual([false, undefined, false]);
    }
    expect(await table.get(key)).toMatchObject(item);
  });

  test('sets and removes attributes, and makes no item by that', async (context) => {
    const { table, items } = await emptyRegistry(context, kind);
    const update = () => table.update(key, { size: 2, name: undefined }, [{ other: { exists: false } }]);
    expect([await update(), await items()]).toEqual([undefined, []]);
    await table.put({ ...key, name: 'abc', kept: true });
    expect(await update()).toStrictEqual({ ...key, size: 2, kept: true, formatVersion: 3 });
  });

  test('gives back each kind of value', async (context) => {
    const { table } = await emptyRegistry(context, kind);
    const values = { B: 'not bytes', text: '\u0000é😀\n', empty: '', nothing: null, list: [-1.5, false, { B: { B: 'x' } }] };
    await table.put({ ...key, ...values, bytes: Uint8Array.of(0, 255), absent: undefined });
    const { bytes, ...rest } = await table.get(key);
    expect([[...bytes], rest]).toStrictEqual([[0, 255], { ...key, ...values, formatVersion: 3 }]);
  });

  test('reads any range of a partition in the order of its bytes, and nothing of another partition', async (context) => {
    const { table } = await emptyRegistry(context, kind);
    const sorted = ['a', 'a#', 'a#1', 'a#10', 'a#2', 'a/', 'ab', 'b', 'é', '\uffff', '😀'];
    await Promise.all(['p', 'p/', 'pa'].flatMap((pk) => sorted.map((sk) => table.put({ pk, sk }))));
    const ranges = fc.record({
      prefix: fc.constantFrom('', 'a', 'a#', 'é'),
      descending: fc.boolean(),
      skip: fc.nat(3),
      limit: fc.integer({ min: 1, max: 12 }),
    });
    const reads = fc.asyncProperty(ranges, async ({ skip, ...range }) => {
      const within = (range.descending ? sorted.toReversed() : sorted).filter((sk) => sk.startsWith(range.prefix));
      fc.pre(skip <= within.length);
      const found = await table.query('p', { ...range, after: within[skip - 1] });
      expect(found.map(({ sk }) => sk)).toEqual(within.slice(skip, skip + range.limit));
    });
    await fc.assert(reads, { seed: 1, numRuns: 30 });
  });
});

test('the local table removes what has expired, but not what is given more time meanwhile', async (context) => {
  const { table, items } = await emptyRegistry(context);
  const ends = { expired: daysFromNow(-1), later: daysFromNow(1), never: undefined, renewed: daysFromNow(-1) };
  for (const [sk, expiresAt] of Object.entries(ends)) await table.put({ pk: 'p', sk, expiresAt });
  await Promise.all([table.removeExpired(), table.put({ pk: 'p', sk: 'renewed', expiresAt: daysFromNow(1) })]);
  expect((await items()).map(({ sk }) => sk)).toEqual(['later', 'never', 'renewed']);
});
