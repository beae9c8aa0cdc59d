import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { formatLsn, lsnValue } from '../../src/core/model/lsn.ts';
import { identifier, literal } from '../../src/core/sql/quote.ts';
import { rowFilterProblem } from '../../src/core/sql/row-filter.ts';

import { startServer, VERSIONS } from '../support/servers.ts';
import { awkwardText, catalogName, SEEDED } from '../unit/arbitraries.ts';

// What we write is read, and what we read is written, by the server itself and not by a second parser of ours.
let server;
let client;
beforeAll(async () => {
  server = await startServer({ version: VERSIONS.source });
  client = await server.connect('postgres');
});
afterAll(() => server?.destroy());

const select = async (text, values = []) => (await client.query({ text: `select ${text}`, values, rowMode: 'array' })).rows[0];

test('the server reads an identifier as that name', async () => {
  const property = fc.asyncProperty(catalogName, async (name) => {
    expect((await client.query(`select 1 as ${identifier(name)}`)).fields.map((field) => field.name)).toEqual([name]);
  });
  await fc.assert(property, SEEDED);
});

test.for(['off', 'on'])('the server reads a literal as that text, with standard_conforming_strings %s', async (setting) => {
  await client.query(`set standard_conforming_strings = ${setting}`);
  const property = fc.asyncProperty(awkwardText(), async (text) => {
    expect(await select(literal(text))).toEqual([text]);
  });
  await fc.assert(property, SEEDED);
});

test('a WAL position is the number that the server takes it for', async () => {
  const property = fc.asyncProperty(fc.bigInt(0n, 2n ** 64n - 1n), async (value) => {
    const [printed, bytes] = await select("$1::pg_lsn::text, $1::pg_lsn - '0/0'", [formatLsn(value)]);
    expect([lsnValue(printed), BigInt(bytes)]).toEqual([value, value]);
  });
  await fc.assert(property, SEEDED);
});

describe('a row filter', () => {
  /** Each hides a parenthesis or a quote from the server, and might hide a real one from us. */
  const TERMS = [
    ...['1', '(1)', "'('", "')'", "''''", "'\\'", "E'\\''", "e'\\'('", `'"'`, "date'2020-01-01'", "U&'(\\0027'"],
    ...['$$($$', "$a$'$a$", '1 /* ( */', "1 /* ' */", '1 -- (\n', "1 -- '\n", "'a'\n'('", '(select 1 "(")', `(select 1 "'")`],
  ];
  const filters = fc
    .tuple(
      fc.constantFrom(...TERMS),
      fc.array(fc.tuple(fc.constantFrom('::text || ', '), ('), fc.constantFrom(...TERMS)), { maxLength: 3 }),
    )
    .map((parts) => parts.flat(2).join(''));

  test('that is let through stays inside its parentheses', async () => {
    const seen = { accepted: 0, escapes: 0 };
    const property = fc.asyncProperty(filters, async (filter) => {
      const escapes = (await select(`(${filter})`)).length > 1;
      const accepted = rowFilterProblem(filter) === undefined;
      expect({ accepted, escapes }).not.toEqual({ accepted: true, escapes: true });
      seen.accepted += Number(accepted);
      seen.escapes += Number(escapes);
    });
    await fc.assert(property, { ...SEEDED, numRuns: 2000 });
    expect(Math.min(seen.accepted, seen.escapes)).toBeGreaterThan(100);
  });

  test('may hold any text in a string, and any name in quotes', () => {
    const property = fc.property(catalogName, awkwardText(), (name, text) => {
      expect(rowFilterProblem(`(${identifier(name)} = '${text.replaceAll("'", "''")}')`)).toBeUndefined();
    });
    fc.assert(property, SEEDED);
  });

  test.for([
    ['true), other where (true', 'did not open'],
    ['(true', 'never closed'],
    ["v = 'open", 'never closed'],
    ['true; select 1', 'semicolon'],
    ["v = '\0'", 'NUL'],
    ["v = 1e'a'", "E'' string"],
    ['v = 1$$a$$', '$ outside quotes'],
  ])('%j is refused with the cause', ([filter, cause]) => {
    expect(rowFilterProblem(filter)).toContain(cause);
  });
});
