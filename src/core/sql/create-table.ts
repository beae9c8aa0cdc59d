import { identifier, type QualifiedName, qualified } from './quote.ts';

interface TableClauses {
  unlogged?: boolean;
  /** The columns and constraints. A partition has its parent's without them. */
  elements?: string[];
  partitionOf?: { parent: QualifiedName; bound: string | undefined } | undefined;
  inherits?: QualifiedName[];
  partitionBy?: string | undefined;
}

export function columnSql({
  name,
  type,
  collation,
}: {
  name: string;
  type: string;
  collation?: string | null | undefined;
}): string {
  return `${identifier(name)} ${type}${collation ? ` collate ${collation}` : ''}`;
}

export function createTableSql(name: QualifiedName, clauses: TableClauses): string {
  const { unlogged, elements = [], partitionOf, inherits = [], partitionBy } = clauses;
  const parts = [
    `create ${unlogged ? 'unlogged ' : ''}table ${qualified(name)}`,
    partitionOf && `partition of ${qualified(partitionOf.parent)}`,
    (!partitionOf || elements.length > 0) && `(${elements.join(', ')})`,
    partitionOf?.bound,
    inherits.length > 0 && `inherits (${inherits.map(qualified).join(', ')})`,
    partitionBy && `partition by ${partitionBy}`,
  ];
  return parts.filter(Boolean).join(' ');
}
