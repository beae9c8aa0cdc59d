import { PINNED_SEARCH_PATH } from '../sql/quote.ts';
/** In the order in which the mirror makes them. Row security comes before the grants that it limits. */
export const DEFINITION_KINDS = [
  'schema',
  'extension',
  'collation',
  'type',
  'function',
  'operator',
  'cast',
  'conversion',
  'text search',
  'sequence',
  'table',
  'generated column',
  'view',
  'materialized view',
  'trigger',
  'rule',
  'policy',
  'statistics',
  'default',
  'identity',
  'not null',
  'constraint',
  'index',
  'attachment',
  'replica identity',
  'row security',
  'setting',
  'owner',
  'comment',
  'revocation',
  'grant',
  'population',
  'other',
] as const;
export type DefinitionKind = (typeof DEFINITION_KINDS)[number];

/** These are no objects of their own: they go when their object does, and never stand in a DROP's way. */
const ATTRIBUTES: DefinitionKind[] = [
  'not null',
  'attachment',
  'replica identity',
  'row security',
  'setting',
  'owner',
  'comment',
  'revocation',
  'grant',
  'population',
];

/** An object of a database, or one thing that is said of an object, with the server's own SQL for it. */
export interface Definition {
  /** Its place in this database's catalogs, which survives a rename. */
  id: string;
  /** Another such place, under which pg_depend knows it. */
  alias?: string | undefined;
  /** The OID of the table, view or sequence with whose catalog rows it is read. It is read again only when those have changed. */
  readWith?: number | undefined;
  /** A digest of its name, and so the same on both sides. All that shares a name with tables shares its key too. */
  key: string;
  /** A digest of what it says. */
  version: string;
  kind: DefinitionKind;
  /** How people are told of it, and how SQL names it or, if it is only said of an object, that object. */
  label: string;
  identity: string;
  schema?: string | undefined;
  /** For a table, a view or a type. */
  oid?: number | undefined;
  /** The id of what it is a part of. */
  parent?: string | undefined;
  /** The ids of what must exist before it, its parent among them. */
  needs: string[];
  /** The columns that it uses. */
  columns: { table: number; attnum: number }[];
  /** The ids of the functions that a function's body seems to call. No catalog records those. */
  calls: string[];
  /** For what apply evaluates, if that calls a function which is not built in: queries that evaluate it too. */
  trials?: string[] | undefined;
  /** The statements that put its operators on the search_path, if it needs that. `create` and `alter` begin with them. */
  searchPath?: string[] | undefined;
  /** The roles that it names, and the one whose rights it takes to make it. */
  roles: string[];
  actAs?: string | undefined;

  create: string[];
  drop: string[];
  /** What turns an older one into this in place, provided that `shape` begins with the older one's. */
  alter?: string[] | undefined;
  shape?: string | undefined;
  /** Its own name, quoted; a statement that lacks only another; and a digest of what it says besides its name. */
  name?: string | undefined;
  rename?: string | undefined;
  body?: string | undefined;
  /** For an index or a constraint: its table, what follows ADD CONSTRAINT's name, and what follows the table in CREATE INDEX. */
  // A view's `clause` is what follows its name.
  on?: string | undefined;
  clause?: string | undefined;
  using?: string | undefined;
  /** For a grant. */
  privilege?: string | undefined;
  /** For one whose SQL comes from pg_dump: the type of its entry, and a digest of the catalog rows that it is printed from. */
  dumped?: { type: string; stamp: string } | undefined;
  /** Why it is not copied, where there is more to say than that its kind is not. */
  reason?: string | undefined;
  flags: DefinitionFlag[];
}

export const DEFINITION_FLAGS = [
  'primary',
  'unique',
  'exclusion',
  'check',
  'foreign',
  /** An index with no expression and no predicate. */
  'plain',
  /** It comes and goes with that of a parent table. */
  'inherited',
  /** An index whose build has not ended well, or a constraint that is NOT VALID. */
  'invalid',
  'unlogged',
  'forced',
  /** pg_dump has failed, so what it says is unknown. */
  'unprinted',
] as const;
export type DefinitionFlag = (typeof DEFINITION_FLAGS)[number];

/** All of one database, but for what is built in, temporary or inside an extension. */
export interface Definitions {
  all: Definition[];
  /** Every role, with whether the observing one has its rights. */
  roles: Record<string, boolean>;
}

/** The statements that the service has left running on the subscriber, and the ids of the indexes that are invalid there. */
export interface Builds {
  pids: number[];
  invalid: string[];
}

/** The OID of its object or, if it is only said of one, of that. */
export function oidOf({ id }: Definition): number {
  return Number(id.split('/').at(-2));
}

export function isAttribute({ kind }: Definition): boolean {
  return ATTRIBUTES.includes(kind);
}

export function is(definition: Definition, ...flags: DefinitionFlag[]): boolean {
  return flags.some((flag) => definition.flags.includes(flag));
}

/** An index whose build has failed, or is still under way. */
export function isInvalidIndex(definition: Definition): boolean {
  return definition.kind === 'index' && is(definition, 'invalid');
}

/** For statements that are put together from a definition's `clause` or `using`. */
export function underSearchPath(definition: Definition | undefined, statements: string[]): string[] {
  return definition?.searchPath
    ? [...definition.searchPath, ...statements, `set search_path = ${PINNED_SEARCH_PATH}`]
    : statements;
}

/** Whether it can refuse a row. */
export function isRule(definition: Definition): boolean {
  return definition.kind === 'constraint' || definition.kind === 'not null' || is(definition, 'unique');
}

export function isIndexed(definition: Definition): boolean {
  return definition.kind === 'index' || is(definition, 'unique', 'exclusion');
}

const RANKS = new Map(DEFINITION_KINDS.map((kind, rank) => [kind, rank]));

/** Every process must plan the same SQL, however it came by its definitions. Of two ids with an OID, the older comes first. */
export function inOrder(one: Definition, other: Definition): number {
  if (one.kind !== other.kind) return (RANKS.get(one.kind) ?? 0) - (RANKS.get(other.kind) ?? 0);
  return one.id.length - other.id.length || (one.id < other.id ? -1 : 1);
}
