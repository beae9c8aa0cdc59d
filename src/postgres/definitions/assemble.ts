import * as z from 'zod';
import { DEFINITION_FLAGS, DEFINITION_KINDS, type Definition, type DefinitionKind } from '../../core/model/definition.ts';
import { digest } from '../../core/model/digest.ts';
import { isSame } from '../../core/model/same.ts';
import { inLaterWords } from '../../core/sql/versioned.ts';
import { findEqualitiesIn } from './equalities.ts';

const text = z
  .string()
  .nullish()
  .transform((value) => value ?? undefined);
const texts = z
  .array(z.string())
  .nullish()
  .transform((value) => value ?? undefined);

/** What a listing gives. The fields that it shares with a Definition mean the same. */
export const rowSchema = z.object({
  kind: z.enum(DEFINITION_KINDS),
  /** The object's address, and what pg_identify_object says of it. With `attribute`, the row is about that part of the object. */
  at: z.string(),
  type: z.string(),
  identity: z.string(),
  schema: text,
  ownName: text,
  attribute: text,
  /** The schema of an object for which pg_identify_object names none. */
  inSchema: text,
  alias: text,
  readWith: z
    .number()
    .nullish()
    .transform((value) => value ?? undefined),
  /** The name that a constraint takes up among the tables, through its index. */
  relation: text,
  /** Addresses that it needs, and that pg_depend does not give. */
  uses: texts,
  parent: text,
  create: texts,
  drop: texts,
  alter: texts,
  roles: texts,
  actAs: text,
  shape: text,
  name: text,
  rename: text,
  body: text,
  on: text,
  clause: text,
  using: text,
  privilege: text,
  reason: text,
  trials: texts,
  dumped: z.object({ type: z.string(), stamp: z.string() }).optional(),
  flags: z.array(z.enum(DEFINITION_FLAGS)).default([]),
});
export type Row = z.infer<typeof rowSchema>;

/** From, to, and pg_depend's deptype. Or `call`, to what a function's body names; or `equality`, to the schema of an `=` that is used. */
export const edgeSchema = z.tuple([z.string(), z.string(), z.string()]);
export type Edge = z.infer<typeof edgeSchema>;

/** The address of the table, if this is a column's. */
const ofWholeObject = (address: string): string => address.replace(/-?\d+$/, '0');

/**
 * Joins the rows up by their dependencies. One on an array type, say, or on an extension's function, is one on what that is part of.
 * They can also depend on the definitions that are `known`, which are left as they are.
 */
export function assemble(rows: readonly Row[], edges: readonly Edge[], known: readonly Definition[] = []): Definition[] {
  const definitions = rows.map((row) => ({ row, definition: definitionOf(row) }));
  const byAddress = new Map<string | undefined, Definition>();
  const fresh = new Set(definitions.map(({ definition }) => definition));
  for (const definition of [...referredTo(known, rows, edges), ...fresh]) {
    byAddress.set(definition.id, definition);
    if (definition.alias) byAddress.set(definition.alias, definition);
  }
  const wholes = new Map(edges.flatMap(([from, to, type]) => (type === 'i' || type === 'e' ? [[from, to] as const] : [])));
  const resolve = (address: string | undefined): Definition | undefined => {
    if (address === undefined || byAddress.has(address)) return byAddress.get(address);
    return resolve(address.endsWith('/0') ? wholes.get(address) : ofWholeObject(address));
  };
  const depend = (definition: Definition, address: string): Definition | undefined => {
    const needed = resolve(address);
    if (!needed || needed === definition) return undefined;
    if (!definition.needs.includes(needed.id)) definition.needs.push(needed.id);
    const [catalog, oid, number] = address.split('/');
    const column = { table: Number(oid), attnum: Number(number) };
    // A system column, such as tableoid, has a negative number and is on every table.
    const isColumn = catalog === 'pg_class' && column.attnum > 0 && needed.kind !== 'generated column';
    if (isColumn && !definition.columns.some((each) => isSame(each, column))) definition.columns.push(column);
    return needed;
  };

  const kept = definitions.filter(({ row, definition }) => {
    const parent = row.attribute ? row.at : row.parent;
    definition.parent = parent && depend(definition, parent)?.id;
    for (const address of row.uses ?? []) depend(definition, address);
    return parent === undefined || definition.parent !== undefined;
  });
  const equalities = new Map<Definition, string[]>();
  for (const [from, to, type] of edges) {
    const definition = type === 'i' || type === 'e' ? undefined : resolve(from);
    // A table's columns depend on their types, but its generated columns' expressions are their own affair.
    if (!definition || !fresh.has(definition) || (definition.kind === 'extension' && from !== definition.id)) continue;
    if (type === 'call') {
      const called = resolve(to);
      if (called) definition.calls.push(called.id);
    } else if (type === 'equality') equalities.set(definition, [...(equalities.get(definition) ?? []), to]);
    else depend(definition, to);
  }
  for (const [definition, schemas] of equalities) findEqualitiesIn(definition, [...new Set(schemas)].toSorted());
  // The server lists dependencies in no set order, and an action's SQL must not vary with it.
  for (const definition of fresh) {
    const { parent, needs, calls, columns } = definition;
    definition.needs = compact(needs.sort((one, other) => (one === parent || (other !== parent && one < other) ? -1 : 1)));
    definition.calls = compact(calls.sort());
    definition.columns = compact(columns.sort((one, other) => one.table - other.table || one.attnum - other.attnum));
  }
  return kept.map(({ definition }) => definition);
}

const NONE: never[] = [];
Object.freeze(NONE);

/** An array that was pushed to keeps room for 16 more, and most of these are empty. A large database has a million of them. */
function compact<Item>(items: Item[] = NONE): Item[] {
  return items.length === 0 ? NONE : items.slice();
}

function referredTo(known: readonly Definition[], rows: readonly Row[], edges: readonly Edge[]): Definition[] {
  if (known.length === 0) return [];
  const direct = [...edges.map(([, to]) => to), ...rows.flatMap(({ at, parent = at, uses = [] }) => [parent, ...uses])];
  const addresses = new Set<string | undefined>(direct.flatMap((address) => [address, ofWholeObject(address)]));
  return known.filter(({ id, alias }) => addresses.has(id) || addresses.has(alias));
}

/** Each field is named, so that all definitions have one layout in memory. Spread from the row, they are slow to read. */
function definitionOf(row: Row): Definition {
  const { kind, at, type, identity, attribute, create = [] } = row;
  const [catalog, oid, attnum] = at.split('/');
  const isWhole = attnum === '0' && !attribute;
  const word = type.replace(/^.* (column|constraint)$/, '$1').replace(/ object$/, '');
  const label = `${attribute ? `${attribute} of ` : ''}the ${word} ${identity}`;
  const name = isWhole && catalog === 'pg_class' ? identity : row.relation;
  return {
    id: attribute ? `${attribute}@${at}` : at,
    alias: row.alias,
    readWith: row.readWith,
    key: digest(unquoted(name ?? label)),
    version: versionOf(kind, create),
    kind,
    label,
    identity,
    schema: (row.inSchema ?? row.schema)?.replace(/^"(.*)"$/s, '$1').replaceAll('""', '"'),
    oid: isWhole ? Number(oid) : undefined,
    parent: undefined,
    needs: [],
    columns: [],
    calls: [],
    trials: row.trials,
    roles: compact(row.roles),
    actAs: row.actAs,
    create: compact(create),
    drop: compact(row.drop ?? (attribute ? [] : [`drop ${word} if exists ${identity}`])),
    alter: row.alter,
    shape: row.shape,
    name: row.name ?? (isWhole ? row.ownName : undefined),
    rename: row.rename,
    body: row.body && digest(unquoted(row.body)),
    on: row.on,
    clause: row.clause,
    using: row.using,
    privilege: row.privilege,
    dumped: row.dumped,
    reason: row.reason,
    flags: compact(row.flags),
  };
}

export function versionOf(kind: DefinitionKind, create: readonly string[]): string {
  return digest([kind, ...(kind === 'trigger' ? create.map(inLaterWords) : create).map(unquoted)]);
}

/** Each version has its own keywords, and so quotes other names. */
function unquoted(sql: string): string {
  return sql.replace(/"([a-z_][a-z0-9_]*)"/g, '$1');
}
