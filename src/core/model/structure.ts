import * as z from 'zod';
import type { QualifiedName } from '../sql/quote.ts';

export const qualifiedNameSchema = z.object({ schema: z.string(), name: z.string() });

const typeShapeSchema = z.object({
  /** As format_type prints it with only pg_catalog on the search path: valid SQL, modifier and all. */
  type: z.string(),
  /** The catalog name of the type, or of an array's element type, if that is built in. */
  builtIn: z.string().nullable(),
  /** The OID of the type, or of an array's element type, if that is not built in. */
  customType: z.number().nullable(),
  isArray: z.boolean(),
  modifier: z.number(),
});
export type TypeShape = z.infer<typeof typeShapeSchema>;

const columnSchema = z.object({
  /** It survives a rename and is never used again. */
  attnum: z.number(),
  name: z.string(),
  ...typeShapeSchema.shape,
  /** Its collation, where that is not the type's own. */
  collation: z.string().nullish(),
  /** False if the table has it only through a parent. */
  local: z.boolean().optional(),
  notNull: z.boolean(),
  /** The default or generation expression. SQL text from the server: never run it unapproved. */
  expression: z.string().nullable(),
  generated: z.boolean(),
  /** For a generated column: a hash of the bodies of the functions that its expression names, other than those built in. */
  functions: z.string().nullish(),
  /** It is generated from the table's OID, so no two servers agree on its values. */
  readsTableoid: z.boolean().nullish(),
  identity: z.boolean(),
  /** attmissingval as text: what rows that are older than the column hold. */
  missingValue: z.string().nullable(),
  /** Of the column's catalog row, with a hash of what in that row is neither its name nor its type. */
  xmin: z.string(),
  settings: z.number(),
  /** Whether the type has the equality operator that apply needs to find a row without a key. */
  comparable: z.boolean(),
});
export type Column = z.infer<typeof columnSchema>;

const constraintSchema = z.object({
  oid: z.number(),
  name: z.string(),
  /** That of its index, which stays when ADD CONSTRAINT ... USING INDEX takes that over. */
  indexOid: z.number().optional(),
  kind: z.enum(['primary', 'unique', 'unique-index', 'index', 'check', 'exclusion', 'foreign']),
  /** For an index, what follows the table's name in CREATE INDEX. */
  definition: z.string(),
  columns: z.array(z.string()),
  /** An index on plain columns with no predicate. */
  plain: z.boolean(),
  deferrable: z.boolean(),
  inherited: z.boolean(),
});
export type Constraint = z.infer<typeof constraintSchema>;

const tableSchema = z.object({
  oid: z.number(),
  schema: z.string(),
  name: z.string(),
  owner: z.string(),
  unlogged: z.boolean(),
  /** Changes whenever the table is rewritten or truncated; 0 for a partitioned table. */
  relfilenode: z.number(),
  /** The highest attnum ever used. */
  relnatts: z.number(),
  /** Of its row in pg_class, with a hash of its grants, options and counts; and of its row type's in pg_type. */
  xmin: z.string(),
  settings: z.number(),
  rowTypeXmin: z.string(),
  /** Its file is as TRUNCATE leaves it: nothing has counted its rows yet, as VACUUM FULL and a rewrite do. */
  truncated: z.boolean(),
  /** Whether a write fires a trigger, a rule or a foreign key's action; and whether apply's INSERT fires a BEFORE trigger. */
  firesTriggers: z.boolean(),
  hasReplicaTrigger: z.boolean(),
  /** Whether a cutover's trigger is enabled on it. Null if it has none. */
  fenced: z.boolean().nullish(),
  /** The OIDs of the tables that it inherits from, and those that inherit from it. Partitions are not among them. */
  parents: z.array(z.number()),
  children: z.array(z.object({ oid: z.number(), schema: z.string(), name: z.string() })),
  columns: z.array(columnSchema),
  constraints: z.array(constraintSchema),
  identity: z.enum(['default', 'nothing', 'full', 'index']),
  /** The columns of the index that serves as replica identity; empty if none does. */
  identityColumns: z.array(z.string()),
  /** Set on a partitioned table. */
  partitioning: z.object({ definition: z.string(), plain: z.boolean(), columns: z.array(z.string()) }).nullable(),
  /** Set on a partition. One that was `attached` may have brought rows with it. */
  partitionOf: z
    .object({
      parent: z.number(),
      bound: z.string(),
      attached: z.boolean(),
      /** It was attached, by itself or with a parent, and was seen afterwards to hold no row. */
      empty: z.boolean().optional(),
      /** Of its row in pg_inherits. */
      xmin: z.string(),
      /** The parent first and the root last. */
      ancestors: z.array(qualifiedNameSchema),
    })
    .nullable(),
  rowSecurity: z.boolean(),
  forceRowSecurity: z.boolean(),
  /** Whether policies hide rows from the observing role. */
  rowsHidden: z.boolean(),
  /** The columns that the observing role may not select. */
  unreadable: z.array(z.string()),
  /** Whether the observing role has the owner's rights. */
  owned: z.boolean(),
  /** It was made WITH OIDS. */
  hasOids: z.boolean().optional(),
});
export type Table = z.infer<typeof tableSchema>;

const customTypeSchema = z.object({
  oid: z.number(),
  schema: z.string(),
  name: z.string(),
  kind: z.enum(['enum', 'domain', 'composite', 'other']),
  labels: z.array(z.object({ oid: z.number(), label: z.string(), xmin: z.string(), order: z.number() })),
  /** A domain's. NOT NULL is one of them. */
  constraints: z.array(z.object({ name: z.string(), definition: z.string() })),
  /** A composite type's. */
  attributes: z.array(z.object({ attnum: z.number(), name: z.string(), type: z.string(), isBuiltIn: z.boolean() })),
  /** The extension that the type belongs to. */
  extension: z.string().nullable(),
  /** The custom types that its definition uses. */
  uses: z.array(z.number()),
});
export type CustomType = z.infer<typeof customTypeSchema>;
export type Label = CustomType['labels'][number];

/** The tables that were asked for, with all their partitions, and the database's custom types and schemas. */
export const structureSchema = z.object({
  tables: z.array(tableSchema),
  types: z.array(customTypeSchema),
  schemas: z.array(z.string()),
  /** The newest of the other tables in the schemas of those that were asked for by name. */
  unlisted: z.array(z.object({ oid: z.number(), schema: z.string(), name: z.string() })).optional(),
  /** Their names by OID. */
  schemaOids: z.record(z.string(), z.string()).optional(),
});
export type Structure = z.infer<typeof structureSchema>;

/** Which tables to describe. Their partitions always come with them. */
export interface TableScope {
  names: QualifiedName[];
  oids: number[];
  schemas: string[];
}

export function columnNamed(table: Table, name: string): Column | undefined {
  return table.columns.find((column) => column.name === name);
}

export function columnAt(table: Table, attnum: number | undefined): Column | undefined {
  return table.columns.find((column) => column.attnum === attnum);
}

export function primaryKey(table: Table): Constraint | undefined {
  return table.constraints.find((constraint) => constraint.kind === 'primary');
}

/** The columns by which apply finds a row: the replica identity's index, else the primary key. Empty if it must scan. */
export function lookupKey(table: Table): string[] {
  return table.identityColumns.length > 0 ? table.identityColumns : (primaryKey(table)?.columns ?? []);
}

export function sameNames(one: readonly string[], other: readonly string[]): boolean {
  return one.length === other.length && one.every((name) => other.includes(name));
}
