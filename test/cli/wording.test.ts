import fc from 'fast-check';
import { expect, it } from 'vitest';
import { bytes, seconds } from '../../src/cli/arguments.ts';
import { table } from '../../src/cli/terminal/table.ts';
import { printable } from '../../src/client/wording/printable.ts';
import { formatBytes } from '../../src/client/wording/quantities.ts';

it("spells out controls everywhere, and keeps line breaks only in SQL, which a row's column of that name is not", () => {
  const data = {
    actions: [{ side: 'source', sql: 'a;\nb\u001b;', reason: 'x\ny\u202e' }],
    key: { sql: '1\n2', 'c\u009b': null },
  };
  expect(printable(data)).toEqual({
    actions: [{ side: 'source', sql: 'a;\nb\\u001b;', reason: 'x\\u000ay\\u202e' }],
    key: { sql: '1\\u000a2', 'c\\u009b': null },
  });
});

it('writes sizes in binary units', () => {
  expect([null, 0, 1023, 1536, 150 * 2 ** 20, 2 ** 50].map(formatBytes)).toEqual([
    'unknown',
    '0 B',
    '1023 B',
    '1.5 KiB',
    '150 MiB',
    '1024 TiB',
  ]);
});

it('reads back the sizes that it writes', () => {
  fc.assert(
    fc.property(fc.integer({ min: 0, max: 1000 }), fc.nat(4), (amount, power) => {
      expect(bytes(formatBytes(amount * 1024 ** power))).toBe(amount * 1024 ** power);
    }),
    { seed: 7 },
  );
});

it('reads durations, and refuses what it would have to guess', () => {
  expect(['90', '1.5m', '2H', '1 d'].map(seconds)).toEqual([90, 90, 7200, 86_400]);
  for (const text of ['', '-1', '1,5m', '5ms', '1constructor']) expect(() => seconds(text)).toThrow(/as in 90s/);
});

it('lines up wide characters', () => {
  expect(
    table(
      ['NAME', '>N'],
      [
        ['注文', '1'],
        ['abc', '10'],
      ],
    ),
  ).toEqual(['NAME   N', '注文   1', 'abc   10']);
});
