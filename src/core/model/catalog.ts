import type { QualifiedName } from '../sql/quote.ts';
import type { CustomType, Structure, Table } from './structure.ts';
import { parseTableName } from './table-name.ts';

const indexes = new WeakMap<Structure, Catalog>();

/** A Structure with look-ups that stay quick for thousands of tables. */
export class Catalog {
  readonly structure: Structure;
  readonly #byOid = new Map<number | undefined, Table>();
  readonly #bySchema = new Map<string, Map<string, Table>>();
  readonly #children = new Map<number, Table[]>();
  readonly #types: Map<number | null | undefined, CustomType>;

  private constructor(structure: Structure) {
    this.structure = structure;
    this.#types = new Map(structure.types.map((type) => [type.oid, type]));
    for (const table of structure.tables) {
      this.#byOid.set(table.oid, table);
      const named = this.#bySchema.get(table.schema) ?? new Map<string, Table>();
      this.#bySchema.set(table.schema, named.set(table.name, table));
      const parent = table.partitionOf?.parent;
      if (parent === undefined) continue;
      const siblings = this.#children.get(parent) ?? [];
      siblings.push(table);
      this.#children.set(parent, siblings);
    }
  }

  static of(structure: Structure): Catalog {
    const catalog = indexes.get(structure) ?? new Catalog(structure);
    indexes.set(structure, catalog);
    return catalog;
  }

  table(oid: number | undefined): Table | undefined {
    return this.#byOid.get(oid);
  }

  named(name: string | QualifiedName): Table | undefined {
    const parts = typeof name === 'string' ? parseTableName(name) : name;
    return parts && this.#bySchema.get(parts.schema)?.get(parts.name);
  }

  type(oid: number | null | undefined): CustomType | undefined {
    return this.#types.get(oid);
  }

  typeNamed({ schema, name }: QualifiedName): CustomType | undefined {
    return this.structure.types.find((type) => type.schema === schema && type.name === name);
  }

  children(table: Table): Table[] {
    return this.#children.get(table.oid) ?? [];
  }

  /** At every level, each before its own partitions. */
  partitions(table: Table): Table[] {
    return this.children(table).flatMap((child) => this.withPartitions(child));
  }

  /** The table first. */
  withPartitions(table: Table): Table[] {
    return [table, ...this.partitions(table)];
  }

  /** What holds the table's rows: itself, or its lowest partitions. */
  leaves(table: Table): Table[] {
    return this.withPartitions(table).filter(({ partitioning }) => partitioning === null);
  }

  ancestors(table: Table): Table[] {
    const parent = this.table(table.partitionOf?.parent);
    return parent ? [parent, ...this.ancestors(parent)] : [];
  }
}

export interface Catalogs {
  source: Catalog;
  subscriber: Catalog;
}

export const NO_CATALOG = Catalog.of({ tables: [], types: [], schemas: [] });
