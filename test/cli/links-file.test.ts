import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import * as z from 'zod';
import { bytes, seconds } from '../../src/cli/arguments.ts';
import { CommandError } from '../../src/cli/exit.ts';
import { parseLinksFile } from '../../src/cli/links-file/parse.ts';
import { linksJsonSchema } from '../../src/cli/links-file/schema.ts';
import { decodeText } from '../../src/cli/saved-text.ts';
import { linkRequestSchema } from '../../src/core/model/spec.ts';

const SEEDED = { seed: 7, numRuns: 150 };
const EXAMPLE = readFileSync('docs/examples/links.yaml', 'utf8');
const BASE = { name: 'a', sourceCredentialId: 'local:s', subscriberCredentialId: 'local:t', tables: ['public.t'] };
const BASE_YAML = stringify({ links: [BASE] });

const read = (content) => parseLinksFile(decodeText(Buffer.from(content), 'f'), 'f');

function mistakes(content) {
  try {
    read(content);
    return [];
  } catch (error) {
    if (!(error instanceof CommandError)) throw error;
    return error.details.length > 0 ? error.details : [error.message];
  }
}

function aliasesOfAliases(levels, uses) {
  const level = (_, n) => `x-${n + 1}: &a${n + 1} [${Array(uses).fill(`*a${n}`)}]\n`;
  return `x-0: &a0 a\n${Array.from({ length: levels }, level).join('')}`;
}

const SAVED_AS = {
  'a byte-order mark': (text) => `\ufeff${text}`,
  CRLF: (text) => text.replaceAll('\n', '\r\n'),
  'UTF-16 from PowerShell': (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le'),
  'UTF-16 without a mark': (text) => Buffer.from(text, 'utf16le'),
  'big-endian UTF-16': (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
};

describe('reading a links file', () => {
  it('reads the example', () => {
    expect(read(EXAMPLE).map(({ name }) => name)).toEqual(['orders', 'catalog', 'billing']);
  });

  it('gives back the links that were written, as YAML or JSON, however the file was saved', () => {
    const link = fc.record({
      name: fc.oneof(fc.stringMatching(/^[\w-]{1,20}$/), fc.constantFrom('null', 'true', '007', '1e3')),
      autoHeal: fc.boolean(),
      tables: fc.string({ unit: 'grapheme', minLength: 1 }).map((text) => [{ table: 'public.t', where: `a = '${text}'` }]),
    });
    const writer = fc.constantFrom(stringify, JSON.stringify, (file) => JSON.stringify(file, null, '\t'));
    const lists = fc.uniqueArray(link, { selector: ({ name }) => name, maxLength: 3 });
    fc.assert(
      fc.property(lists, writer, fc.constantFrom(...Object.values(SAVED_AS)), (some, write, save) => {
        const links = some.map((each) => ({ ...BASE, ...each }));
        expect(read(save(write({ links })))).toEqual(links.map((each) => linkRequestSchema.parse(each)));
      }),
      SEEDED,
    );
  });

  it('answers any damage with links or a line, never with a crash', () => {
    const noise = fc.string({ unit: fc.constantFrom(...'\n\t -:[]{}*&!|>"\'#%<?0a'), maxLength: 6 });
    fc.assert(
      fc.property(fc.nat(EXAMPLE.length), fc.nat(30), noise, (at, cut, inserted) => {
        for (const line of mistakes(EXAMPLE.slice(0, at) + inserted + EXAMPLE.slice(at + cut)))
          expect(line).toMatch(/^f:[1-9]\d*: |^and \d+ more$/);
      }),
      SEEDED,
    );
  });

  it('takes values as people type them', () => {
    const typed = `${BASE_YAML.replace('name: a', 'name: 007')}    autoHeal: yes
    copyData: "false"
    verifyEverySeconds: "60"
    source: { port: "5433", database: 2024 }`;
    expect(read(typed)).toMatchObject([
      { name: '007', autoHeal: true, copyData: false, verifyEverySeconds: 60, source: { port: 5433, database: '2024' } },
    ]);
  });

  it('takes what the flags take, also from an anchor', () => {
    const typed = `x-common: &common
  autoHeal: yes
  healPolicy: Follow
  mirror: All
  schemas: public
${BASE_YAML.replace('public.t', 'orders\n      - { table: Notes, columns: id }')}    <<: *common
    source: { sslmode: REQUIRE }
    engine: PGLogical
    pglogical: { forwardOrigins: none, applyDelaySeconds: 5m }`;
    expect(read(typed)).toMatchObject([
      {
        autoHeal: true,
        healPolicy: 'follow',
        mirror: 'all',
        schemas: ['public'],
        tables: ['public.orders', { table: 'public.Notes', columns: ['id'] }],
        source: { sslmode: 'require' },
        pglogical: { forwardOrigins: [], applyDelaySeconds: 300 },
      },
    ]);
  });

  it('reads a size or a duration as its flag does', () => {
    const sizes = fc.constantFrom(['', 1], ['kB', 2 ** 10], [' MB', 2 ** 20], ['GiB', 2 ** 30], ['g', 2 ** 30]);
    const durations = fc.constantFrom(['', 1], ['s', 1], [' min', 60], ['H', 3600], ['d', 86_400]);
    fc.assert(
      fc.property(fc.integer({ min: 1, max: 9999 }), sizes, durations, (n, [size, factor], [time, length]) => {
        const [link] = read(
          `${BASE_YAML}    maxRetainedBytes: ${n}${size}\n    releaseAtBytes: ${n}${size}\n    verifyEverySeconds: ${n}${time}`,
        );
        expect([link.maxRetainedBytes, link.releaseAtBytes, link.verifyEverySeconds]).toEqual([
          n * factor,
          n * factor,
          n * length,
        ]);
        expect([bytes(`${n}${size}`), seconds(`${n}${time}`)]).toEqual([n * factor, n * length]);
      }),
      SEEDED,
    );
  });

  it('lets links share settings through an anchor', () => {
    const shared = `${BASE_YAML.replace('- name', '- &usual\n    name')}  - { <<: *usual, name: b }`;
    expect(read(shared)[1]).toMatchObject({ ...BASE, name: 'b' });
  });

  it.each([
    [`${BASE_YAML}    autoheal: true`, 'f:7: unknown field "autoheal"; did you mean "autoHeal"?'],
    [`${BASE_YAML}      - a.b.c`, 'f:7: tables.1: must be schema.table'],
    [`${BASE_YAML}      - t`, 'f:7: tables.1: public.t is listed twice'],
    [`${BASE_YAML}    schemas: a, b`, 'f:7: schemas: must be a list'],
    [`${BASE_YAML}    maxRetainedBytes: 5 gigs`, 'f:7: maxRetainedBytes: must be a size'],
    [`${BASE_YAML}    source: local:s`, 'goes in sourceCredentialId'],
    [`x-a: &a\n  engine: slony\n${BASE_YAML}    <<: *a`, 'f:2: engine: '],
    [`${BASE_YAML}    <<: &a { <<: *a }`, 'f:'],
    [`${BASE_YAML}      - table: public.u\n        colums: [a]`, 'f:8: tables.1: unknown field "colums"'],
    [`${BASE_YAML}    schemas:`, 'f:7: schemas: is empty'],
    [`${BASE_YAML}    name: b`, 'f:7: the field name is given twice'],
    [`${BASE_YAML}\tadopt: true`, 'f:7: tab characters must not'],
    [`${BASE_YAML}---\n${BASE_YAML}`, 'f:7: a second document'],
    [`// ours\n${JSON.stringify({ links: [BASE] }, null, 2)}`, 'f:1: a comment starts with #'],
    [BASE_YAML.replace('name: ', 'name:\u00a0'), 'f:2: this line has a no-break space'],
    [`${BASE_YAML}  - *nowhere`, 'f:7: *nowhere names no anchor'],
    [`${BASE_YAML}  - name: b\n    adopt: true\n    sourceCredentialId: local:s`, 'f:7: subscriberCredentialId: is required'],
    [stringify({ links: [BASE, structuredClone(BASE)] }), 'f:7: name: a is listed twice'],
    [JSON.stringify({ links: [{ ...BASE, healPolicy: 'all' }] }, null, 2), 'f:10: healPolicy: '],
    [Buffer.from(`${BASE_YAML}# café`, 'latin1'), 'f:7: this is not UTF-8'],
    [`${BASE_YAML}    adopt: !Ref flag`, 'f:7: the tag !Ref cannot be used here'],
    [`${BASE_YAML}    adopt: {{ flag }}`, "f:7: a field's name must be text"],
    [['```yaml', BASE_YAML, '```'].join('\n'), 'f:1: this line is Markdown'],
    [`${BASE_YAML}    <<: defaults`, 'f:7: << takes fields'],
    [`${BASE_YAML}    schemas: ${'['.repeat(5000)}`, 'f:7: nesting'],
    [`${BASE_YAML}      - 'a."${'b'.repeat(200_000)}'`, 'f:7: this text is too long'],
    [`${BASE_YAML}    schemas: [${'a,'.repeat(20_000)}]`, 'f:7: schemas: Too big'],
    [`${aliasesOfAliases(9, 10)}${BASE_YAML}`, 'f:8: the file has over 2,000,000'],
    [`${aliasesOfAliases(60, 1)}${BASE_YAML}`, 'f:51: this alias nests values more than 50 deep'],
    // Taken for "no links", these would delete the fleet under --prune.
    ['', 'f:1: the file must have a `links` field'],
    ['links:\n', 'f:1: links: must be a list of links'],
  ])('names the line of mistake %#', (content, expected) => {
    expect(mistakes(content)).toEqual([expect.stringContaining(expected)]);
  });

  it('tells a mistake in an anchor once, however many links share it', () => {
    const links = Array.from({ length: 1000 }, (_, n) => `  - { <<: *usual, name: l${n} }\n`).join('');
    const file = (engine) => `x-usual: &usual ${JSON.stringify({ ...BASE, engine })}\nlinks:\n${links}`;
    expect(mistakes(file('slony'))).toEqual([expect.stringContaining('f:1: engine: '), 'The rest of the file was not checked.']);
    expect(read(file('native')).at(-1)).toMatchObject({ ...BASE, name: 'l999' });
  });

  it('names the table that is wrong among many columns, and takes numbers there for names', () => {
    const columns = Array.from({ length: 1500 }, (_, n) => n);
    const tables = Array.from({ length: 8 }, (_, n) => `      - { table: t${n}, columns: [${columns}] }\n`).join('');
    expect(read(BASE_YAML + tables)[0].tables[8]).toEqual({ table: 'public.t7', columns: columns.map(String) });
    expect(mistakes(`${BASE_YAML}${tables}      - { table: u, columns: [''] }`)).toEqual([
      'f:15: tables.9.columns.0: must be a name of 1 to 63 bytes',
    ]);
  });

  it('resolves anchors and merges as another YAML library does', () => {
    const flags = fc.dictionary(fc.constantFrom('autoHeal', 'copyData', 'merge', 'createTables'), fc.boolean());
    const level = fc.record({ own: flags, merges: fc.array(fc.nat(), { maxLength: 3 }), isMergeFirst: fc.boolean() });
    fc.assert(
      fc.property(fc.array(level, { minLength: 1, maxLength: 5 }), (levels) => {
        const anchors = levels.map(({ own, merges, isMergeFirst }, n) => {
          const merge = `<<: [${n === 0 ? '' : merges.map((other) => `*a${other % n}`).join(', ')}]`;
          const fields = Object.entries(own).map((field) => field.join(': '));
          return `x-${n}: &a${n} { ${(isMergeFirst ? [merge, ...fields] : [...fields, merge]).join(', ')} }\n`;
        });
        const text = `${anchors.join('')}${BASE_YAML}    <<: *a${levels.length - 1}\n`;
        expect(read(text)).toEqual([linkRequestSchema.parse(parse(text, { merge: true }).links[0])]);
      }),
      SEEDED,
    );
  });

  it('reads a list in brackets that closes at the margin of its field', () => {
    expect(read(`links: [\n  ${JSON.stringify(BASE)}\n] # all\n`)).toMatchObject([BASE]);
    expect(read(`${BASE_YAML}    schemas: [\n      a,\n      b,\n    ]\n`)[0].schemas).toEqual(['a', 'b']);
  });

  it('reports every mistake at once, with the same lines in a file from Windows', () => {
    const wrong = `${BASE_YAML}    engine: slony\n    adopt: maybe\n`;
    expect(mistakes(wrong).map((line) => line.slice(0, 10))).toEqual(['f:7: engin', 'f:8: adopt']);
    expect(mistakes(SAVED_AS['UTF-16 from PowerShell'](wrong))).toEqual(mistakes(wrong));
  });
});

describe('the JSON Schema', () => {
  const published = JSON.parse(readFileSync('docs/links.schema.json', 'utf8'));

  it('is published as the program makes it (to renew: npm run docs)', () => {
    expect(published).toEqual(linksJsonSchema());
  });

  it('accepts the example, and refuses an unknown field and a malformed table', () => {
    const accepts = (links) => z.fromJSONSchema(published).safeParse({ links }).success;
    expect(
      [read(EXAMPLE), [BASE], [{ ...BASE, autoheal: true }], [{ ...BASE, tables: [{ columns: ['a'] }] }]].map(accepts),
    ).toEqual([true, true, false, false]);
    expect(accepts([{ ...BASE, schemas: 'public', maxRetainedBytes: '5GB' }])).toBe(true);
  });
});
