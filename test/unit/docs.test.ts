import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { createProgram } from '../../src/cli/program.ts';
import { FINDING_CODES } from '../../src/core/model/finding.ts';
import { linkRequestSchema } from '../../src/core/model/spec.ts';
import { leavesOf } from '../../tools/docs/commands.ts';
import { FINDINGS } from '../../tools/docs/findings.ts';
import { referencePages } from '../../tools/docs/reference.ts';
import { FIELD_MEANINGS } from '../../tools/docs/spec-fields.ts';

const read = (path) => readFileSync(path, 'utf8');
const MANUAL = readdirSync('docs').flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : []));

test('the reference is as the code makes it (to renew: npm run docs)', async () => {
  // Biome pads the tables afterwards.
  const unpadded = (text) => text.replace(/ +/g, ' ').replace(/-{3,}/g, '---');
  for (const [path, text] of await referencePages()) expect(unpadded(read(path)), path).toBe(unpadded(text));
});

test('tools/docs gives the meaning of each finding and of each field of a spec', () => {
  expect(Object.keys(FINDINGS).toSorted()).toEqual(FINDING_CODES.toSorted());
  expect(Object.keys(FIELD_MEANINGS).toSorted()).toEqual(Object.keys(linkRequestSchema.shape).toSorted());
});

const PROGRAM = createProgram();
const flagsOf = (command) => command.options.flatMap(({ short, long }) => [short, long]);
const EVERY_FLAG = new Set([PROGRAM, ...leavesOf(PROGRAM)].flatMap(flagsOf));
/** Options of pg_upgrade, curl, the soak and CI, which pages name by themselves. */
const FOREIGN_FLAGS = ['--link', '--compressed', '--migrations', '--minutes', '--all'];

/** What follows `replorch` on a command line and does not exist. */
function unknownIn(line) {
  const words = line
    .split(/ (?:--|[|>#]|&&) |[;)]/)[0]
    .trim()
    .split(/\s+/);
  let command = PROGRAM;
  // Prose names a group such as `replorch credentials` alone, and a placeholder is in capitals.
  while (command.commands.length > 0 && /^[a-z]/.test(words[0] ?? '')) {
    const word = words.shift();
    command = command.commands.find((each) => each.name() === word);
    if (!command) return [word];
  }
  const known = [...flagsOf(PROGRAM), ...flagsOf(command), '--help'];
  return words.filter((word) => /^--?[a-z]/.test(word) && !known.includes(word.split('=')[0]));
}

function mistakesIn(page) {
  const blocks = [...page.matchAll(/^ *```sh\n([\s\S]*?)^ *```/gm)].map(([, block]) => block.replaceAll('\\\n', ''));
  const spans = [...page.replace(/^ *```[\s\S]*?^ *```/gm, '').matchAll(/`([^`]+)`/g)].map(([, span]) => span.replace('\n', ' '));
  const lines = [...blocks, ...spans]
    .map((text) => text.replace(/"[^"\n]*"|(?<= )'[^']*'/g, 'QUOTED'))
    .flatMap((text) => [...text.matchAll(/(?:^ *|\$\(|npx |\| |&& )replorch (.*)/gm)]);
  const loneFlags = spans.flatMap((span) => /^--[a-z-]+/.exec(span) ?? []);
  return [
    ...lines.flatMap(([, line]) => unknownIn(line)),
    ...loneFlags.filter((flag) => !EVERY_FLAG.has(flag) && !FOREIGN_FLAGS.includes(flag)),
  ];
}

test('a command or an option that does not exist is noticed', () => {
  const page = '`replorch helth a`, `--nope` and\n```sh\nreplorch credentials set a \\\n  --watch --json\n```';
  expect(mistakesIn(page)).toEqual(['--watch', 'helth', '--nope']);
});

test.for(['README.md', ...MANUAL])('every command and option in %s exists', (page) => {
  expect(mistakesIn(read(page))).toEqual([]);
});

test('the README leads to every page', () => {
  expect(MANUAL.filter((page) => !read('README.md').includes(`](${page})`))).toEqual([]);
});

test.for(['README.md', ...MANUAL])('every link in %s leads to a file and a heading that exist', (page) => {
  const anchorsOf = (path) =>
    [...read(path).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].filter(([, file, anchor]) => {
    const target = file ? join(dirname(page), file) : page;
    return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});
