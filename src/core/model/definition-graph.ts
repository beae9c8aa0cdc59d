import type { Definition, Definitions } from './definition.ts';
import type { Side, Snapshot } from './snapshot.ts';

const graphs = new WeakMap<Definitions, DefinitionGraph>();

/** One database's definitions, with look-ups along their dependencies. */
export class DefinitionGraph {
  readonly all: readonly Definition[];
  readonly roles: ReadonlyMap<string, boolean>;
  readonly #byId = new Map<string | undefined, Definition>();
  readonly #byKey = new Map<string, Definition>();
  readonly #dependents = new Map<string, Definition[]>();

  private constructor({ all, roles }: Definitions) {
    this.all = all;
    this.roles = new Map(Object.entries(roles));
    for (const definition of all) {
      this.#byId.set(definition.id, definition);
      this.#byKey.set(definition.key, definition);
      for (const id of definition.needs) {
        const others = this.#dependents.get(id) ?? [];
        others.push(definition);
        this.#dependents.set(id, others);
      }
    }
  }

  static of(definitions: Definitions): DefinitionGraph {
    const graph = graphs.get(definitions) ?? new DefinitionGraph(definitions);
    graphs.set(definitions, graph);
    return graph;
  }

  get(id: string | undefined): Definition | undefined {
    return this.#byId.get(id);
  }

  /** What has the name of the other side's definition here. */
  namesake({ key }: Pick<Definition, 'key'>): Definition | undefined {
    return this.#byKey.get(key);
  }

  relation(oid: number): Definition | undefined {
    return this.get(`pg_class/${oid}/0`);
  }

  generatedColumn(table: number, attnum: number): Definition | undefined {
    return this.get(`pg_class/${table}/${attnum}`);
  }

  type(oid: number): Definition | undefined {
    return this.get(`pg_type/${oid}/0`);
  }

  /** The table, view or type that it belongs to, or else itself. */
  root(definition: Definition): Definition {
    const parent = this.get(definition.parent);
    return parent ? this.root(parent) : definition;
  }

  needs({ needs }: Definition): Definition[] {
    return needs.flatMap((id) => this.get(id) ?? []);
  }

  dependents({ id }: Definition): Definition[] {
    return this.#dependents.get(id) ?? [];
  }

  parts(definition: Definition): Definition[] {
    return this.dependents(definition).filter(({ parent }) => parent === definition.id);
  }

  /** Those that use one column of a table. */
  users(table: number, attnum: number): Definition[] {
    const relation = this.relation(table);
    const generated = this.generatedColumn(table, attnum);
    if (generated) return this.dependents(generated);
    const uses = ({ columns }: Definition): boolean => columns.some((each) => each.table === table && each.attnum === attnum);
    return relation ? this.dependents(relation).filter(uses) : [];
  }

  /** These and all that they need or call, each after what it needs. */
  withNeeds(definitions: readonly Definition[], goesOn: (definition: Definition) => boolean = () => true): Definition[] {
    return walk(definitions, (each) => (goesOn(each) ? [...each.needs, ...each.calls].flatMap((id) => this.get(id) ?? []) : []));
  }

  /** These and all that depends on them, each before what it needs. A table's own dependents are not looked into. */
  withDependents(definitions: readonly Definition[]): Definition[] {
    return walk(definitions, (each) => (each.kind === 'table' && !definitions.includes(each) ? [] : this.dependents(each)));
  }
}

/** Each comes after those that it leads to. */
function walk(starts: readonly Definition[], next: (definition: Definition) => Definition[]): Definition[] {
  const [seen, ordered] = [new Set<Definition>(), [] as Definition[]];
  const visit = (definition: Definition): void => {
    if (seen.has(definition)) return;
    seen.add(definition);
    next(definition).forEach(visit);
    ordered.push(definition);
  };
  starts.forEach(visit);
  return ordered;
}

export type Graphs = Record<Side, DefinitionGraph>;

/** Undefined unless both sides' definitions were asked for and could be read. */
export function graphsOf({ snapshot: { definitions } }: { snapshot: Snapshot }): Graphs | undefined {
  return (
    definitions && { source: DefinitionGraph.of(definitions.source), subscriber: DefinitionGraph.of(definitions.subscriber) }
  );
}

export const DEFINITIONS_TO_BE_READ = 'the definitions to be readable on both sides';
