import type { Answer, LinkChanges, LinkInput } from '../../../client/shapes.ts';
import { selectionsOf } from '../../../client/widening.ts';
import type { TableSelection } from '../../../core/model/spec.ts';
import { formatTableName, parseTableName } from '../../../core/model/table-name.ts';
import { keep, keptAs, useKept } from '../kept.ts';
import { FIELDS, type Input, PATHS, type Path, TICKED } from './fields.ts';

type Link = Answer<'link'>;

/** A spec as the form holds it: each field as text, and the column lists and row filters of its tables. */
export type Draft = Record<Path, string> & { selections: TableSelection[] };
export type Edits = Partial<Draft>;

export interface Form {
  draft: Draft;
  edits: Edits;
  edit(edits: Edits): void;
  discard(): void;
}

const keyOf = (link: Link | undefined): string => (link ? `settings of ${link.name}` : 'new link');

/** Only what was edited is kept, so the other fields follow what someone else changes. Without a link, it is a new one's. */
export function useForm(link?: Link): Form {
  const [edits = {}, setEdits] = useKept<Edits>(keyOf(link));
  return {
    draft: { ...draftOf(link), ...edits },
    edits,
    edit: (more) => setEdits({ ...keptAs<Edits>(keyOf(link)), ...more }),
    discard: () => setEdits(undefined),
  };
}

function draftOf(link: Link | undefined): Draft {
  const selections = selectionsOf(link ?? {});
  const values = new Map<string, unknown>(Object.entries({ ...link, tables: [...selections.keys()] }).flatMap(withInnerFields));
  const texts = PATHS.map((path) => [path, link ? textOf(FIELDS[path].input, values.get(path)) : (FIELDS[path].initial ?? '')]);
  return { ...Object.fromEntries(texts), selections: [...selections.values()].filter(({ columns, where }) => columns || where) };
}

function withInnerFields([name, value]: [string, unknown]): [string, unknown][] {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return [[name, value]];
  return Object.entries(value).map(([inner, each]) => [`${name}.${inner}`, each]);
}

function textOf(input: Input, value: unknown): string {
  if (value === undefined) return '';
  if (input.kind === 'tick') return value ? TICKED : '';
  if (input.kind === 'number') return String(Number((Number(value) / (input.unit ?? 1)).toPrecision(5)));
  if (!Array.isArray(value)) return String(value);
  return input.kind === 'choice' ? (value[0] ?? 'none') : value.join('\n');
}

function valueFrom(input: Input, text: string): unknown {
  if (input.kind === 'tick') return text === TICKED;
  if (text.trim() === '') return undefined;
  if (input.kind === 'lines') return linesOf(text);
  if (input.kind === 'choice' && input.isList) return text === 'none' ? [] : [text];
  if (input.kind !== 'number') return text.trim();
  const { unit = 1 } = input;
  return unit < 1 ? Number(text) / (1 / unit) : Math.round(Number(text) * unit);
}

/** Whether the field means anything with the others as they are. */
export function applies(path: Path, { engine, adopt }: Draft): boolean {
  if (path.startsWith('pglogical.')) return engine === 'pglogical';
  return path !== 'otherPublications' || adopt === TICKED;
}

function fieldsOf(draft: Draft): Record<string, unknown> {
  const spec: Record<string, unknown> = {};
  for (const path of PATHS.filter((each) => applies(each, draft))) {
    const value = path === 'tables' ? tablesOf(draft) : valueFrom(FIELDS[path].input, draft[path]);
    const [name = path, inner] = path.split('.');
    if (value !== undefined) spec[name] = inner ? Object.assign({}, spec[name], { [inner]: value }) : value;
  }
  return spec;
}

/** The service validates it. */
export function specOf(draft: Draft): LinkInput {
  return fieldsOf(draft) as LinkInput;
}

/** Only what was edited, so that what someone else has changed meanwhile stays. */
export function changesOf(edits: Edits, link: Link): LinkChanges {
  const before = draftOf(link);
  const [was, wanted] = [fieldsOf(before), fieldsOf({ ...before, ...edits })];
  const names = [...new Set(PATHS.map((path) => path.split('.')[0] ?? path))];
  const changed = names.filter((name) => JSON.stringify(was[name]) !== JSON.stringify(wanted[name]));
  return Object.fromEntries(changed.map((name) => [name, wanted[name] ?? null]));
}

export function tableNamesOf({ tables }: Draft): string[] {
  return linesOf(tables).map((line) => {
    const parsed = parseTableName(line);
    return parsed ? formatTableName(parsed) : line;
  });
}

function tablesOf(draft: Draft): Link['tables'] {
  const selections = new Map(draft.selections.map((selection) => [selection.table, selection]));
  const tables = tableNamesOf(draft).map((table) => {
    const columns = selections.get(table)?.columns?.filter(Boolean);
    const where = selections.get(table)?.where?.trim() || undefined;
    if (columns?.length) return { table, columns, where };
    return where ? { table, where } : table;
  });
  return tables.length > 0 ? tables : undefined;
}

export function problemOfTables(text: string): string | undefined {
  const bad = linesOf(text).find((line) => !parseTableName(line));
  return bad && `${bad} is not schema.table, such as public.orders or public."order items". Put one on each line.`;
}

function linesOf(text: string): string[] {
  return [...new Set(text.split('\n').flatMap((line) => line.trim() || []))];
}

/** What an option of the command line would do, done to the form. */
export interface Edit {
  path: Path;
  label: string;
  applyTo(draft: Draft): Edits;
}

export function editOf(words: string[]): Edit | undefined {
  const place = words.findIndex((word) => word.startsWith('--'));
  const path = PATHS.find((each) => place >= 0 && FIELDS[each].flag === words[place]);
  if (!path) return undefined;
  const { label, input } = FIELDS[path];
  const value = words[place + 1] ?? '';
  if (input.kind === 'tick') return { path, label: `Turn on “${label}”`, applyTo: () => ({ [path]: TICKED }) };
  if (input.kind !== 'lines') return { path, label: `Set “${label}” to ${value}`, applyTo: () => ({ [path]: value }) };
  return {
    path,
    label: `Add ${value} to “${label}”`,
    applyTo: (draft) => ({ [path]: linesOf(`${draft[path]}\n${value}`).join('\n') }),
  };
}

/** Makes an edit in a link's settings, which are yet to be opened and saved. */
export function amendSettings(link: Link, edit: Edit): void {
  const edits = keptAs<Edits>(keyOf(link));
  keep(keyOf(link), { ...edits, ...edit.applyTo({ ...draftOf(link), ...edits }) });
}
