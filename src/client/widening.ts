import { type LinkSpec, listsSchema, type TableSelection } from '../core/model/spec.ts';
import { splitTableName } from '../core/model/table-name.ts';
import type { SideBySide } from '../core/schema/side-by-side.ts';
import { ApiError } from './api-error.ts';
import type { ReplorchClient } from './client.ts';
import type { LinkChanges } from './shapes.ts';

type Scope = Pick<LinkSpec, 'tables' | 'schemas' | 'adopt' | 'exclude' | 'excludeColumns'> & Partial<Pick<LinkSpec, 'mirror'>>;

/** A link's tables by name. Undefined if its databases could not be read. */
export type Tables = ReadonlyMap<string, SideBySide> | undefined;

/** One way in which a change of spec lets more leave the source. */
export type Widening =
  | { kind: 'schema'; schema: string }
  | { kind: 'table'; table: string; columns: string[] | null; where: string | null }
  /** With `unlisted`, the list is gone, so later columns go too. `columns` is null if the source could not be asked. */
  | { kind: 'columns'; table: string; columns: string[] | null; unlisted: boolean }
  | { kind: 'exclusion'; pattern: string; of: 'tables' | 'columns' }
  | { kind: 'mirror' }
  | { kind: 'rows'; table: string; from: string; to: string | null };

/** A difference can be shown with a database down, only with fewer names in it. */
export async function readTables(client: ReplorchClient, name: string): Promise<Tables> {
  try {
    return new Map((await client.structure(name)).tables.map((table) => [table.table, table]));
  } catch (error) {
    if (error instanceof ApiError && error.status === 502) return undefined;
    throw error;
  }
}

const DECIDE_WHAT_LEAVES = ['tables', 'schemas', 'exclude', 'excludeColumns', 'mirror'];

/** What these changes would publish that the link, as it is now, does not. */
export async function readWidenings(client: ReplorchClient, name: string, changes: LinkChanges): Promise<Widening[]> {
  if (!DECIDE_WHAT_LEAVES.some((field) => field in changes)) return [];
  const before = await client.get(name);
  const { tables = before.tables, schemas = before.schemas, mirror = before.mirror } = changes;
  const { exclude = before.exclude, excludeColumns = before.excludeColumns } = changes;
  const lists = { tables: tables ?? [], schemas: schemas ?? [], exclude: exclude ?? [], excludeColumns: excludeColumns ?? [] };
  return wideningsOf(before, { ...before, ...lists, mirror }, await readTables(client, name));
}

export function wideningsOf(before: Scope, after: Scope, tables: Tables): Widening[] {
  const [had, has] = [selectionsOf(before), selectionsOf(after)];
  const throughSchema = (scope: Scope, table: string): TableSelection | undefined =>
    listsSchema(scope, splitTableName(table).schema) ? { table } : undefined;
  const earlier = (table: string): TableSelection | undefined => {
    const seen = tables?.get(table);
    // A schema does not bring its migration ledger, and an adopted publication has tables that the spec never named.
    if (had.has(table) || (tables && !seen)) return had.get(table);
    if (!before.adopt || !seen) return throughSchema(before, table);
    const sent = sourceColumns(seen, true);
    return sent.length < sourceColumns(seen).length ? { table, columns: sent } : { table };
  };
  const schemas = [...new Set(after.schemas)].filter((schema) => !listsSchema(before, schema));
  // Whether the patterns that are left cover a removed one would depend on names that do not exist yet.
  const removed = (field: 'exclude' | 'excludeColumns'): Widening[] =>
    (before[field] ?? [])
      .filter((pattern) => !after[field]?.includes(pattern))
      .map((pattern) => ({ kind: 'exclusion', pattern, of: field === 'exclude' ? 'tables' : 'columns' }));
  return [
    ...(after.mirror === 'all' && before.mirror !== 'all' ? [{ kind: 'mirror' } as const] : []),
    ...removed('exclude'),
    ...removed('excludeColumns'),
    ...schemas.map((schema): Widening => ({ kind: 'schema', schema })),
    // A table that leaves the list and stays in a listed schema loses its column list and its filter.
    ...[...new Set([...has.keys(), ...had.keys()])].flatMap((table) => {
      const wanted = has.get(table) ?? throughSchema(after, table);
      return wanted ? compare(earlier(table), wanted, tables?.get(table)) : [];
    }),
  ];
}

function compare(old: TableSelection | undefined, wanted: TableSelection, seen: SideBySide | undefined): Widening[] {
  const { table } = wanted;
  if (!old) return [{ kind: 'table', table, columns: wanted.columns ?? null, where: wanted.where ?? null }];
  const found: Widening[] = [];
  if (old.columns) {
    const listed = new Set(old.columns);
    const columns = (wanted.columns ?? (seen && sourceColumns(seen)))?.filter((name) => !listed.has(name)) ?? null;
    if (!wanted.columns || columns?.length) found.push({ kind: 'columns', table, columns, unlisted: !wanted.columns });
  }
  // Only the server could tell whether another filter lets fewer rows through.
  if (old.where && old.where !== wanted.where) found.push({ kind: 'rows', table, from: old.where, to: wanted.where ?? null });
  return found;
}

export function sourceColumns({ columns }: SideBySide, onlyReplicated = false): string[] {
  return columns.flatMap(({ source, replicated }) => (source && (replicated || !onlyReplicated) ? source.name : []));
}

export function selectionsOf({ tables = [] }: Pick<LinkSpec, 'tables'>): Map<string, TableSelection> {
  // Not `selectionOf`, whose module would bring zod into the console's bundle.
  return new Map(tables.map((entry) => (typeof entry === 'string' ? [entry, { table: entry }] : [entry.table, entry])));
}
