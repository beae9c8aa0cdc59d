import * as z from 'zod';
import { DEFINITION_FLAGS, DEFINITION_KINDS, type Definition, type DefinitionKind } from '../../core/model/definition.ts';
import { digest } from '../../core/model/digest.ts';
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
  /** Another address under which pg_depend knows it. */
  alias: text,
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

/** Joins the rows up by their dependencies. One on an array type, say, or on an extension's function, is one on what that is part of. */
export function assemble(rows: readonly Row[], edges: readonly Edge[]): Definition[] {
  const definitions = rows.map((row) => ({ row, definition: definitionOf(row) }));
  const byAddress = new Map<string | undefined, Definition>();
  for (const { row, definition } of definitions) {
    byAddress.set(definition.id, definition);
    if (row.alias) byAddress.set(row.alias, definition);
  }
  const wholes = new Map(edges.flatMap(([from, to, type]) => (type === 'i' || type === 'e' ? [[from, to] as const] : [])));
  const resolve = (address: string | undefined): Definition | undefined => {
    if (address === undefined || byAddress.has(address)) return byAddress.get(address);
    return resolve(address.endsWith('/0') ? wholes.get(address) : address.replace(/-?\d+$/, '0'));
  };
  const depend = (definition: Definition, address: string): Definition | undefined => {
    const needed = resolve(address);
    if (!needed || needed === definition) return undefined;
    if (!definition.needs.includes(needed.id)) definition.needs.push(needed.id);
    const [catalog, table, attnum] = address.split('/');
    // A system column, such as tableoid, has a negative number and is on every table.
    if (catalog === 'pg_class' && Number(attnum) > 0 && needed.kind !== 'generated column')
      definition.columns.push({ table: Number(table), attnum: Number(attnum) });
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
    if (!definition || (definition.kind === 'extension' && from !== definition.id)) continue;
    if (type === 'call') {
      const called = resolve(to);
      if (called) definition.calls.push(called.id);
    } else if (type === 'equality') equalities.set(definition, [...(equalities.get(definition) ?? []), to]);
    else depend(definition, to);
  }
  for (const [definition, schemas] of equalities) findEqualitiesIn(definition, [...new Set(schemas)].toSorted());
  return kept.map(({ definition }) => definition);
}

function definitionOf({
  at,
  type,
  identity,
  ownName,
  attribute,
  inSchema,
  alias,
  relation,
  uses,
  parent,
  ...row
}: Row): Definition {
  const [catalog, oid, attnum] = at.split('/');
  const isWhole = attnum === '0' && !attribute;
  const word = type.replace(/^.* (column|constraint)$/, '$1').replace(/ object$/, '');
  const label = `${attribute ? `${attribute} of ` : ''}the ${word} ${identity}`;
  const name = isWhole && catalog === 'pg_class' ? identity : relation;
  const create = row.create ?? [];
  const schema = inSchema ?? row.schema;
  return {
    ...row,
    id: attribute ? `${attribute}@${at}` : at,
    key: digest(unquoted(name ?? label)),
    version: versionOf(row.kind, create),
    label,
    identity,
    schema: schema?.replace(/^"(.*)"$/s, '$1').replaceAll('""', '"'),
    oid: isWhole ? Number(oid) : undefined,
    name: row.name ?? (isWhole ? ownName : undefined),
    body: row.body && digest(unquoted(row.body)),
    create,
    drop: row.drop ?? (attribute ? [] : [`drop ${word} if exists ${identity}`]),
    roles: row.roles ?? [],
    needs: [],
    columns: [],
    calls: [],
  };
}

export function versionOf(kind: DefinitionKind, create: readonly string[]): string {
  return digest([kind, ...(kind === 'trigger' ? create.map(inLaterWords) : create).map(unquoted)]);
}

/** Each version has its own keywords, and so quotes other names. */
function unquoted(sql: string): string {
  return sql.replace(/"([a-z_][a-z0-9_]*)"/g, '$1');
}
