import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { indented, joined } from '../../src/cli/terminal/style.ts';
import { findingsView } from '../../src/cli/views/health.ts';
import { sqlView } from '../../src/cli/views/plan.ts';
import { partsOf } from '../../src/client/wording/advice.ts';
import { printable, printableLine } from '../../src/client/wording/printable.ts';
import { shellWord } from '../../src/core/model/remedy.ts';
import { identifier, literal } from '../../src/core/sql/quote.ts';
import { tokensOf } from '../../src/core/sql/tokens.ts';
import { startServer } from '../support/servers.ts';

const SEEDED = { seed: 24, numRuns: 200 };
const STEERS = /[^\P{Cc}\n]|[\p{Bidi_Control}\u2028\u2029]/u;
const PIECES = [...'\n\n\n\t\r\u001b\u009b\u202e\u2028\u00a0\'"\\$; é😀a', '--', '/*', '*/', ': DROP ', '\nPlan: forged'];
const awkward = fc.string({ unit: fc.constantFrom(...PIECES), maxLength: 8 });

let server;
let session;
beforeAll(async () => {
  server = await startServer();
  session = await server.connect('postgres');
});
afterAll(async () => {
  await session?.end();
  await server?.destroy();
});

const value = fc.oneof(
  awkward.map(literal),
  awkward.map((text) => `'${text.replaceAll("'", "''")}'`),
  awkward.map((text) => `e'${text.replace(/['\\\n\t]/g, '\\$&')}'`),
  awkward.map((text) => `$body$${text}$body$`),
);
const gap = fc.constantFrom(' ', '\n', '\t', '\r\n  ', " -- it's\u001b\n", ' -- a\r', ' /* a\n\t/* ; */ */ ');
const column = fc
  .tuple(gap, value, gap, awkward)
  .map(([before, text, after, name]) => `${before}${text}${after}as${identifier(`c${name}`)}`);
const query = fc.array(column, { minLength: 1, maxLength: 3 }).map((columns) => `SELECT ${columns.join(',')};`);

async function answerTo(text) {
  const { fields, rows } = await session.query({ text, rowMode: 'array' });
  return [fields.map(({ name }) => name), rows];
}

/** A terminal's selection has no spaces at the end of a line. */
const selected = (text) => text.replace(/ +$/gm, '');
const afterRemedy = (text) => text.slice(text.indexOf('Run there:') + 'Run there:'.length);

it.each([
  ['an action', (sql) => joined(indented(sqlView(printable({ sql }).sql), 4))],
  [
    'a remedy',
    (sql) => afterRemedy(joined(indented(findingsView(printable([{ code: 'c', message: '', remedy: `Run there: ${sql}` }]))))),
  ],
  ['an error', (sql) => afterRemedy(printableLine(`It failed. Run there: ${sql}`)).split('\n', 1)[0]],
])('the SQL of %s gets the same answer from a server as it is shown, and steers nothing', async (_where, show) => {
  const property = fc.asyncProperty(query, async (sql) => {
    const shown = show(sql);
    expect(shown).not.toMatch(STEERS);
    expect(shown).not.toMatch(/^ *Plan: forged/m);
    expect(await answerTo(selected(shown))).toEqual(await answerTo(sql));
  });
  await fc.assert(property, SEEDED);
});

it('shows an ordinary body as it was written, and one with tabs as a literal of as many lines', () => {
  const shown = (body) => joined(sqlView(printable({ sql: `create function f()\nas $$${body}$$;` }).sql));
  expect(shown('\nbegin\n  return 1;\nend')).toBe('      create function f()\n      as $$\nbegin\n  return 1;\nend$$;\n');
  expect(shown("begin\n\treturn 'a';")).toBe("      create function f()\n      as E'begin\\n'\n       '\\treturn ''a'';';\n");
});

it('lets no part of SQL that was cut short run', async () => {
  const { sql } = printable({ sql: "select 1;\nselect 'a\rb',\n 2 -- cut short" });
  expect(sql).toContain('select 1;');
  expect(await answerTo(sql)).toEqual([[], []]);
});

it('gives the shell the very name in a command that is shown', () => {
  const names = fc.sample(awkward, SEEDED);
  const shown = printableLine(`Run: replorch ${names.map(shellWord).join(' ')}`);
  const command = shown.replace('Run: replorch', "printf '%s\\0'");
  expect(execFileSync('bash', ['-c', command], { encoding: 'utf8' }).split('\0').slice(0, -1)).toEqual(names);
});

it.each([
  ['Run on the source: GRANT a TO "b: c"; SELECT 1;', ['GRANT a TO "b: c"; SELECT 1;']],
  [
    'Pause it, run ALTER SUBSCRIPTION s ENABLE; and go on. Or: replorch resync a',
    ['ALTER SUBSCRIPTION s ENABLE;', 'replorch resync a'],
  ],
  ['Take "x: DROP TABLE t;" out. Begin with: alter publication p drop table t;', ['alter publication p drop table t;']],
  ['Keep a key: drop it and add one. Run there: TRUNCATE t;', ['TRUNCATE t;']],
  ['It is stuck: set a timeout; then try again', []],
])('finds what is to be pasted in: %s', (text, commands) => {
  expect(partsOf(text).flatMap(({ kind, text: part }) => (kind === 'prose' ? [] : part))).toEqual(commands);
});

it('loses nothing of any text that it cuts into tokens or parts', () => {
  fc.assert(
    fc.property(fc.array(fc.oneof(awkward, fc.constantFrom("E'", '$a$', ': replorch '))), (pieces) => {
      const whole = pieces.join('');
      for (const parts of [[...tokensOf(whole)], partsOf(whole)]) expect(parts.map(({ text }) => text).join('')).toBe(whole);
    }),
    SEEDED,
  );
});
