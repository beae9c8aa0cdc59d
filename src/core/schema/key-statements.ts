import { primaryKey, sameNames, type Table } from '../model/structure.ts';
import { partitionTree } from '../sql/portable.ts';
import { freeName, identifier, identifiers, literal, type QualifiedName, qualified } from '../sql/quote.ts';
/** Gives a table that has no primary key the source's replica identity, whose columns it calls `key`. */
export function keyStatements(
  source: Table,
  target: Pick<Table, 'schema' | 'name' | 'constraints' | 'identity' | 'partitioning'>,
  key = source.identityColumns,
): string[] {
  const alter = `alter table ${qualified(target)}`;
  if (key.length === 0) return [`${alter} replica identity full`];
  if (sameNames(source.identityColumns, primaryKey(source)?.columns ?? [])) {
    return [
      `${alter} add primary key (${identifiers(key)})`,
      ...(target.identity === 'default' ? [] : [`${alter} replica identity default`]),
      ...(target.identity === 'index' && target.partitioning ? [defaultPartitionIdentities(target)] : []),
    ];
  }
  const existing = target.constraints.find(
    ({ kind, plain, deferrable, columns }) => plain && kind !== 'index' && !deferrable && sameNames(columns, key),
  );
  const index =
    existing?.name ?? freeName(target.name, '_identity', (name) => target.constraints.some((each) => each.name === name));
  return [
    `${alter} ${key.map((name) => `alter column ${identifier(name)} set not null`).join(', ')}`,
    ...(existing ? [] : [`create unique index ${identifier(index)} on ${qualified(target)} (${identifiers(key)})`]),
    `${alter} replica identity using index ${identifier(index)}`,
    ...(target.partitioning ? [partitionIdentities(target, target)] : []),
  ];
}

/**
 * A partition inherits its parent's indexes but not its replica identity, and apply finds a row by the partition's. This gives
 * the partitions at or below `top` the identity of `root`, if that is an index. The server has chosen their indexes' names.
 */
export function partitionIdentities(root: QualifiedName, top: QualifiedName): string {
  return runEach(`select format('alter table %s replica identity using index %I', own.indrelid::regclass, c.relname)
    from pg_index root, ${partitionTree('root.indexrelid')} tree
    join pg_index own on own.indexrelid = tree.relid join pg_class c on c.oid = tree.relid
    where root.indrelid = ${literal(qualified(root))}::regclass and root.indisreplident and c.relkind = 'i'
      and own.indrelid in (select relid from ${treeOf(top)} part)`);
}

/** Undoes that, for when the primary key is to find rows again. */
function defaultPartitionIdentities(root: QualifiedName): string {
  return runEach(`select format('alter table %s replica identity default', c.oid::regclass)
    from ${treeOf(root)} tree join pg_class c on c.oid = tree.relid where c.relreplident = 'i'`);
}

function treeOf(table: QualifiedName): string {
  return partitionTree(`${literal(qualified(table))}::regclass`);
}

/** Runs the statements that a query gives. */
function runEach(query: string): string {
  return `do ${literal(`declare statement text; begin foreach statement in array array(${query}) loop execute statement; end loop; end`)}`;
}
