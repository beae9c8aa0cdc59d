// Reads a case's text file. README.md beside this describes the form.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import * as z from 'zod';

const checksSchema = z.strictObject({
  approvals: z.number().default(0),
  approvalsFrom13: z.number().optional(),
  compare: z.array(z.string()).optional(),
  compareBefore: z.array(z.string()).optional(),
  proof: z.string().optional(),
  pglogical: z.strictObject({ skip: z.boolean(), refused: z.string(), reports: z.string() }).partial().optional(),
});

const PAUSED = 'migration, while paused';
const HEADINGS = ['schema', 'rows', 'link', 'migration', PAUSED, 'cutover', 'checks'];

/** Such as `follow/the-key-is-dropped`. */
export const CASE_NAMES = readdirSync(import.meta.dirname, { recursive: true, encoding: 'utf8' })
  .filter((path) => path.endsWith('.txt'))
  .map((path) => path.slice(0, -'.txt'.length))
  .toSorted();

export function readCase(name: string) {
  const path = join(import.meta.dirname, `${name}.txt`);
  return { path, ...parseCase(readFileSync(path, 'utf8')) };
}

export function parseCase(text: string) {
  const [given = '', ...outcome] = text.split(/^(?==> )/m);
  const sections = given
    .split(/^== /m)
    .slice(1)
    .map((section) => {
      const [heading = '', ...lines] = section.split('\n');
      if (!HEADINGS.includes(heading)) throw new Error(`a case has no section "${heading}": use one of ${HEADINGS.join('; ')}`);
      return { heading, body: lines.join('\n').trim() };
    });
  const bodyOf = (wanted: string): string | undefined => sections.find(({ heading }) => heading === wanted)?.body;
  const cutover = bodyOf('cutover');
  return {
    /** What a person wrote, and what the last rewrite added to it. */
    given: given.trimEnd(),
    expected: outcome.join(''),
    schema: transactionsOf(bodyOf('schema')),
    rows: transactionsOf(bodyOf('rows')),
    link: parse(bodyOf('link') ?? ''),
    migrations: sections.filter(({ heading }) => heading.startsWith('migration')).map(({ body }) => transactionsOf(body)),
    isPaused: bodyOf(PAUSED) !== undefined,
    cutover: cutover === undefined ? undefined : (parse(cutover) ?? {}),
    checks: checksSchema.parse(parse(bodyOf('checks') ?? '{}')),
  };
}

/** An indented line continues the transaction above it. */
const transactionsOf = (body = ''): string[] => body.split(/\n(?=\S)/).filter(Boolean);
