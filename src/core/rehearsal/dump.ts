import type { Catalog } from '../model/catalog.ts';
import { DEFINITION_KINDS, type Definition, is, isInvalidIndex } from '../model/definition.ts';
import type { DefinitionGraph, Graphs } from '../model/definition-graph.ts';
import { hidePasswords } from '../model/redact.ts';
import type { Dump } from '../model/rehearsal.ts';
import type { Table } from '../model/structure.ts';
import { columnSql, createTableSql } from '../sql/create-table.ts';

/** A database's schema as statements, each after what it needs. `catalog` has all its tables. */
export function dumpSchema(graph: DefinitionGraph, catalog: Catalog): Dump {
  const rank = ({ kind }: Definition): number => DEFINITION_KINDS.indexOf(kind);
  // A partition gets its share of its parent's indexes and triggers by itself.
  const isMade = (each: Definition): boolean =>
    each.kind === 'table' || !(is(each, 'inherited') || each.kind === 'attachment' || isInvalidIndex(each));
  return graph
    .withNeeds(graph.all.toSorted((one, other) => rank(one) - rank(other)))
    .filter(isMade)
    .flatMap((definition) => {
      const table = definition.kind === 'table' ? catalog.table(definition.oid) : undefined;
      const statements = table ? [createTable(catalog, table)] : definition.create.map(hidePasswords);
      return statements.length > 0 ? { label: definition.label, statements } : [];
    });
}

/** Only the columns and their types. All else is a definition of its own. */
function createTable(catalog: Catalog, table: Table): string {
  const columns = table.columns.filter(({ generated, local }) => !generated && local !== false).map(columnSql);
  const parent = catalog.table(table.partitionOf?.parent);
  return createTableSql(table, {
    unlogged: table.unlogged,
    elements: parent ? [] : columns,
    partitionOf: parent && { parent, bound: table.partitionOf?.bound },
    inherits: table.parents.flatMap((oid) => catalog.table(oid) ?? []),
    partitionBy: table.partitioning?.definition,
  });
}

export function subscribersOwn({ source, subscriber }: Graphs): string[] {
  return subscriber.all.flatMap((each) =>
    ['view', 'materialized view', 'index'].includes(each.kind) && !is(each, 'inherited') && !source.namesake(each)
      ? each.label
      : [],
  );
}
