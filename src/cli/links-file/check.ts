// Checks a links file against the schema, a part at a time, so that the work on a wrong file ends at its first mistakes.
import type * as z from 'zod';
import { type LinkRequest, linkRequestSchema } from '../../core/model/spec.ts';
import { flatIssues } from '../../core/model/strict-object.ts';
import { linksFileSchema } from './schema.ts';
import { EXTENSION, linkInApiSpelling, SPELLINGS } from './spellings.ts';
import type { Fields, Mistake, Node } from './tree.ts';

/** More than the schema allows in any list of a link, so it refuses these as it would refuse all. */
const MOST_ITEMS = 10_001;
/** More than the schema allows in any text. The patterns that check a name would overflow the stack on megabytes. */
const MOST_CHARACTERS = 100_000;
/** A link with more listed columns than this has its tables checked one by one first. */
const MANY_COLUMNS = 10_000;

type Path = readonly PropertyKey[];

/** The mistakes in all but the links themselves. */
export function checkFrame(root: Fields): Mistake[] {
  const fields: Fields['fields'] = new Map();
  for (const [name, { offset, node }] of root.fields) {
    if (EXTENSION.test(name) || (fields.size >= MOST_ITEMS && name !== 'links')) continue;
    fields.set(name, { offset, node: node.kind === 'list' ? { ...node, items: [] } : node });
  }
  return check({ ...root, fields }, linksFileSchema).mistakes;
}

/** A link, or what is wrong with it. `earlier` holds the links above it by their names. */
export function checkLink(node: Node, earlier: ReadonlyMap<string, unknown>): LinkRequest | Mistake[] {
  const ofTable = firstWrongTable(node);
  if (ofTable) return ofTable;
  const { data: link, mistakes } = check(node, linkRequestSchema, linkInApiSpelling);
  if (!link) return mistakes;
  return earlier.has(link.name)
    ? [{ offset: locate(node, ['name']).offset, message: `name: ${link.name} is listed twice` }]
    : link;
}

/** The schema words every mistake that it finds, and one link has room for millions. */
function firstWrongTable(link: Node): Mistake[] | undefined {
  const tables = locate(link, ['tables']).node;
  if (tables?.kind !== 'list') return undefined;
  const columnsIn = (table: Node): number => {
    const columns = locate(table, ['columns']).node;
    return columns?.kind === 'list' ? columns.items.length : 0;
  };
  if (tables.items.reduce((sum, table) => sum + columnsIn(table), 0) <= MANY_COLUMNS) return undefined;
  for (const [index, table] of tables.items.slice(0, MOST_ITEMS).entries()) {
    const alone = { ...tables, items: [table] };
    const inLink = ([, ...steps]: Path): Path => ['tables', index, ...steps];
    const { mistakes } = check(alone, linkRequestSchema.shape.tables, SPELLINGS.get('tables')?.read, inLink);
    if (mistakes.length > 0) return mistakes;
  }
  return undefined;
}

/** `shown` turns a path within the node into the one that a mistake names. */
function check<Data>(
  node: Node,
  schema: z.ZodType<Data>,
  spell: (value: unknown) => unknown = (value) => value,
  shown: (path: Path) => Path = (path) => path,
): { data?: Data; mistakes: Mistake[] } {
  const tooLong: Mistake[] = [];
  const attempt = (): z.ZodSafeParseResult<Data> => schema.safeParse(spell(plain(node, tooLong)), { error: explainType });
  let checked = attempt();
  if (tooLong.length > 0) return { mistakes: tooLong };
  if (checked.error && retypeScalars(node, checked.error.issues)) checked = attempt();
  return checked.success ? { data: checked.data, mistakes: [] } : { mistakes: mistakesOf(node, checked.error.issues, shown) };
}

/** As the schema takes it. A text that is too long to check is left out, and added to `tooLong`. */
function plain(node: Node, tooLong: Mistake[]): unknown {
  if (node.kind === 'list') return node.items.slice(0, MOST_ITEMS).map((item) => plain(item, tooLong));
  if (node.kind === 'fields')
    return Object.fromEntries([...node.fields].slice(0, MOST_ITEMS).map(([name, field]) => [name, plain(field.node, tooLong)]));
  if (node.written.length <= MOST_CHARACTERS) return node.value;
  tooLong.push({ offset: node.offset, message: 'this text is too long for any field; is a closing quote missing?' });
  return undefined;
}

function explainType(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code !== 'invalid_type') return undefined;
  if (issue.input === undefined) return 'is required';
  return issue.input === null ? 'is empty; give it a value, or leave it out' : SPELLINGS.get(issue.path?.at(-1) ?? '')?.hint;
}

/** YAML guesses types from spelling. Where the schema leaves no doubt, `yes` is true, `"60"` is 60 and `2024` is a name. */
function retypeScalars(root: Node, issues: readonly z.core.$ZodIssue[], prefix: Path = []): boolean {
  const retyped = issues.map((issue) => {
    const path = [...prefix, ...issue.path];
    if (issue.code === 'invalid_union') return issue.errors.map((branch) => retypeScalars(root, branch, path)).includes(true);
    const { node } = locate(root, path);
    if (issue.code !== 'invalid_type' || node?.kind !== 'scalar' || node.value === null) return false;
    const written = node.written.trim();
    if (issue.expected === 'boolean' && /^(true|yes|on|false|no|off)$/i.test(written)) node.value = /^(t|y|on)/i.test(written);
    else if (issue.expected === 'number' && /^\d+(_\d{3})*$/.test(written)) node.value = Number(written.replaceAll('_', ''));
    else if (issue.expected === 'string' || (issue.expected === 'array' && typeof node.value === 'number')) node.value = written;
    else return false;
    return true;
  });
  return retyped.includes(true);
}

function mistakesOf(root: Node, issues: readonly z.core.$ZodIssue[], shown: (path: Path) => Path): Mistake[] {
  return flatIssues(issues).map((issue) => {
    const { path, message } = issue;
    const { offset } = locate(root, issue.code === 'unrecognized_keys' ? [...path, ...issue.keys.slice(0, 1)] : path);
    return { offset, message: path.length > 0 ? `${shown(path).join('.')}: ${message}` : message };
  });
}

/** The node at a path and where it is written; or, if there is none, where its nearest parent is. */
function locate(root: Node, path: Path): { node?: Node; offset: number } {
  let place = { node: root, offset: root.offset };
  for (const step of path) {
    const { node, offset } = place;
    const item = node.kind === 'list' ? node.items[Number(step)] : undefined;
    const next = node.kind === 'fields' ? node.fields.get(String(step)) : item && { node: item, offset: item.offset };
    if (!next) return { offset };
    place = next;
  }
  return place;
}
