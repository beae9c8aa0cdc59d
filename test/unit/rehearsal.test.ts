import fc from 'fast-check';
import { expect, test } from 'vitest';
import { inFlywayOrder } from '../../src/cli/rehearse/flyway.ts';
import { upPart } from '../../src/cli/rehearse/migrations.ts';
import { Mentions } from '../../src/cli/rehearse/places.ts';
import { annotation } from '../../src/cli/views/rehearsal.ts';
import { beginsTransactions, neverClosed, runningStatements, tablesDrivingDdl } from '../../src/core/rehearsal/code.ts';
import { statementsOf } from '../../src/core/sql/tokens.ts';
import { messagesOf } from '../../src/local/postgres/transaction-gate.ts';

const SEEDED = { seed: 16, numRuns: 200 };

const framed = ([type, body]) => {
  const header = Buffer.from([type, 0, 0, 0, 0]);
  header.writeUInt32BE(body.length + 4, 1);
  return Buffer.concat([header, body]);
};

test("a server's messages come out whole, wherever the stream is cut", async () => {
  const message = fc.tuple(fc.integer({ min: 0, max: 255 }), fc.uint8Array({ maxLength: 40 })).map(framed);
  const property = fc.asyncProperty(fc.array(message), fc.array(fc.nat(300)), async (messages, cuts) => {
    const [bytes, places] = [Buffer.concat(messages), [0, ...cuts.toSorted((one, other) => one - other)]];
    const found = [];
    for await (const each of messagesOf(places.map((from, index) => bytes.subarray(from, places[index + 1])))) found.push(each);
    expect(found).toEqual(messages);
  });
  await fc.assert(property, SEEDED);
});

test("a file is cut at any tool's mark for the way down, and nowhere else", () => {
  const mark = fc.constantFrom('-- +goose Down', '-- migrate:down', '-- +migrate Down', '-- Down Migration');
  const text = fc
    .array(fc.string().filter((line) => !line.startsWith('--')))
    .map((lines) => lines.map((line) => `${line}\n`).join(''));
  fc.assert(
    fc.property(text, mark, text, (up, down, rest) => upPart(`${up}${down}\n${rest}`) === up && upPart(up) === up),
    SEEDED,
  );
});

test("Flyway's versions run by their numbers, in any folder, and then its repeatable files by their descriptions", () => {
  const versioned = [
    'z/V1__a',
    'V1.1__b',
    'a/V1_2__a',
    'V1.10',
    'V002__a',
    'V10__a',
    'V9007199254740992__b',
    'V9007199254740993__a',
  ];
  const repeatable = ['R__10_views', 'z/R__2_views', 'R__Zones', 'R__a', 'R__a_b', 'R__a-a', 'a/R__aB'];
  const files = (names) => names.map((name) => `db/${name}.sql`);
  const all = files([...versioned, ...repeatable, 'U2__a', 'B10__all', 'afterMigrateError', 'beforeClean__x']);
  fc.assert(
    fc.property(fc.shuffledSubarray(all, { minLength: all.length }), (paths) => {
      expect(inFlywayOrder(paths)).toEqual(files([...versioned, ...repeatable]));
    }),
    SEEDED,
  );
});

test("Flyway's callbacks run at their events, and another tool's files stay as they are", () => {
  const order = (names) =>
    inFlywayOrder(names.split(' ').map((name) => `${name}.sql`))
      .join(' ')
      .replaceAll('.sql', '');
  expect(order('afterEachMigrate afterMigrate__b afterMigrate__a beforeMigrate beforeRepeatables R__v seed V2__x')).toBe(
    'beforeMigrate seed V2__x afterEachMigrate beforeRepeatables R__v afterEachMigrate afterMigrate__a afterMigrate__b',
  );
  expect(order('2_b afterMigrate B1__all 1_a')).toBe('2_b afterMigrate B1__all 1_a');
});

test("a file has its own transactions only if a statement begins one, and a function's BEGIN does not", () => {
  const own = ['-- why\nBEGIN;', 'select 1; start transaction read write;', '\\set a 1\nbegin work;'];
  const none = ['create function f() returns trigger as $$\nbegin\n  return new;\nend $$', "select '\nbegin;'", '/*\nbegin;\n*/'];
  expect([...own, ...none].filter(beginsTransactions)).toEqual(own);
});

test("a quote that is never closed is found where it opens, but not in a COPY's rows or a command of psql", () => {
  const open = ["select 'a', 'b;", 'select 1; do $x$ $$;', '/* /* */'];
  expect(open.map((text) => neverClosed(text)?.offset)).toEqual([12, 13, 0]);
  const sound = ["select 1 -- it's", "copy t from stdin;\nit's\n\\.", "\\echo it's", 'select a$b$ from t'];
  expect(sound.filter(neverClosed)).toEqual([]);
});

test('megabytes in one literal, comment or word are read like a few characters, closed or not', () => {
  const long = (unit) => unit.repeat(4_000_000 / unit.length);
  const closed = [`E'${long("\\'")}'`, `'${long('é')}'`, `'"${long('a')}'`, `$a$${long('$b$;')}$a$`, `/*${long('/*;*/')}*/`];
  for (const text of closed) {
    const statements = runningStatements(`select ${text}, outer() from tenants; select 2`);
    expect(statements.length).toBe(2);
    expect(tablesDrivingDdl(statements, [{ name: 'outer', body: "execute 'create table'" }])).toEqual(['tenants']);
  }
  for (const unit of ['/* ;', "E'\\';\\"]) expect([...statementsOf(`select 1; select ${long(unit)}`)].length).toBeLessThan(3);
});

test('a change is put on the line that names its column, and never outside the file', () => {
  const lineOf = (text, table, column) => new Mentions(text, [table, column]).lineOf(table, column);
  expect(lineOf('-- t and c\nalter table other add c int;\nalter table "T"\n  add c int;', 'T', 'c')).toBe(4);
  fc.assert(
    fc.property(fc.array(fc.string()), fc.string(), fc.string(), (lines, table, column) => {
      const line = lineOf(lines.join('\n'), table, column);
      return line >= 1 && line <= Math.max(1, lines.length);
    }),
    SEEDED,
  );
});

test("a name cannot end an annotation's line or its properties", () => {
  expect(annotation('error', { file: 'a,b:c.sql', line: 2 }, 'x::y', '100%\n::stop-commands::')).toBe(
    '::error file=a%2Cb%3Ac.sql,line=2,title=x%3A%3Ay::100%25%0A::stop-commands::',
  );
});

test('statements end at a semicolon, unless it is in quotes or in a comment', () => {
  const inside = fc.string({ unit: fc.constantFrom(';', "'", '"', '$', '\\', '--', '/*', 'a', ' ') });
  const quoted = fc.oneof(
    inside.map((text) => `'${text.replaceAll("'", "''")}'`),
    inside.map((text) => `E'${text.replace(/['\\]/g, '\\$&')}'`),
    inside.map((text) => `"${text.replaceAll('"', '""')}"`),
    inside.map((text) => `$tag$${text}$tag$`),
  );
  const statement = fc.array(quoted).map((parts) => ['select', ...parts].join(' '));
  const ending = inside.chain((text) => fc.constantFrom(';', `; -- ${text}\n`, `; /* ${text.replaceAll('/*', ' /* ; */ ')} */`));
  fc.assert(
    fc.property(fc.array(fc.tuple(statement, ending)), (pairs) => {
      expect([...statementsOf(pairs.flat().join(''))]).toEqual(pairs.map(([text]) => text));
    }),
    SEEDED,
  );
});

test('the tables that DDL depends on are found through any chain of calls, and only where code runs', () => {
  const routines = [
    { name: 'outer', body: 'begin perform app."Inner" (1); perform outer(); end' },
    { name: 'Inner', body: "begin execute format('CREATE\n TABLE x%s ()', n); end" },
  ];
  const found = (text) => tablesDrivingDdl(runningStatements(text), routines);
  expect(found('SELECT OUTER(id) FROM ONLY app.Tenants JOIN "Plans" USING (id)')).toEqual(['tenants', 'Plans']);
  expect(found('select outer() from किरायेदार')).toEqual(['किरायेदार']);
  expect(found('select count(*) from tenants; alter table t add c int')).toEqual([]);
  expect(found('create function f() returns void as $$ select outer() from tenants $$ language sql')).toEqual([]);
  expect(found('do $$ begin alter table t add c int; update t set c = 1 from tenants; end $$')).toEqual([]);
  fc.assert(
    fc.property(fc.string({ unit: 'binary' }), (name) => {
      fc.pre(name !== '' && !name.includes('\0'));
      expect(found(`select outer() from "${name.replaceAll('"', '""')}"`)).toEqual([name]);
    }),
    SEEDED,
  );
});
