import type { Context } from '../model/context.ts';
import type { DatabaseProperties } from '../model/cutover.ts';
import { type Definition, is } from '../model/definition.ts';
import type { DefinitionGraph } from '../model/definition-graph.ts';
import { critical, type Finding } from '../model/finding.ts';
import { shellWord } from '../model/remedy.ts';
import { formatTableName, unquote } from '../model/table-name.ts';
import type { QualifiedName } from '../sql/quote.ts';
import { hasLedgersName } from '../tables/membership.ts';

export const LARGE_OBJECTS = 'large-objects';

function stays({ spec }: Context, message: string, advice: string, subject: Pick<Finding, 'table' | 'object'>): Finding {
  const word = shellWord(`left-behind:${subject.table ?? subject.object}`);
  return critical(
    'left-behind',
    message,
    `${advice}, or accept the loss: replorch cutover ${spec.name} --ignore ${word}`,
    subject,
  );
}

/** What the source holds and the link does not carry. */
export function checkLeftBehind(context: Context, source: DefinitionGraph, { largeObjects }: DatabaseProperties): Finding[] {
  const ofTables = [...tablesLeftBehind(context, source)].map(([table, described]) => {
    if (described.unlogged)
      return stays(context, `The rows of ${table} would stay behind: it is unlogged.`, 'Make it logged and add it to the link', {
        table,
      });
    const effect = hasLedgersName(described) ? ' Without it, a migration tool would run every migration again.' : '';
    return stays(context, `The link does not carry ${table}, so it would stay behind.${effect}`, "Add it to the link's tables", {
      table,
    });
  });
  const message = `The source has ${largeObjects} large objects, which logical replication does not carry.`;
  return [
    ...ofTables,
    ...checkPartialTables(context),
    ...(largeObjects > 0 ? [stays(context, message, 'Copy them with pg_dump', { object: LARGE_OBJECTS })] : []),
  ];
}

/** By name. A partition goes by that of its root. */
function tablesLeftBehind(
  { pairs, catalogs }: Context,
  source: DefinitionGraph,
): Map<string, QualifiedName & { unlogged: boolean }> {
  const isPartition = (each: Definition): boolean => each.kind === 'table' && is(each, 'inherited');
  const rootOf = (table: Definition): Definition => {
    const parent = isPartition(table) && source.needs(table).find(({ kind }) => kind === 'table');
    return parent ? rootOf(parent) : table;
  };
  const linked = new Set<number | undefined>(
    pairs.flatMap((pair) => catalogs.source.withPartitions(pair.source).map(({ oid }) => oid)),
  );
  const leaves = source.all.filter(
    (each) => each.kind === 'table' && !linked.has(each.oid) && !source.dependents(each).some(isPartition),
  );
  const tables = leaves.map((leaf) => {
    const { schema = '', name = '' } = rootOf(leaf);
    return { schema, name: unquote(name), unlogged: is(leaf, 'unlogged') };
  });
  return new Map(
    tables.map((table) => [formatTableName(table), table] as const).toSorted(([one], [other]) => one.localeCompare(other)),
  );
}

/** The tables of which the link carries only a part. */
export function checkPartialTables(context: Context): Finding[] {
  const omits = context.snapshot.source?.publication?.omits.filter((each) => !(context.spec.merge && each === 'truncate')) ?? [];
  const message = `The publication leaves out ${omits.join(', ')}, so the subscriber's rows are not the source's.`;
  return [
    ...(omits.length > 0 ? [stays(context, message, 'Publish every change and repair', { object: 'publication' })] : []),
    ...context.pairs.flatMap(({ name: table, source, published }) => {
      const unsent = source.columns.filter(({ name, generated }) => !generated && published && !published.columns.includes(name));
      const parts = [
        ...(unsent.length > 0 ? [`the columns ${unsent.map(({ name }) => name).join(', ')}`] : []),
        ...(published?.rowFilter ? [`the rows outside the filter ${published.rowFilter}`] : []),
      ];
      return parts.length === 0
        ? []
        : stays(context, `Of ${table}, ${parts.join(' and ')} would stay behind.`, 'Have the link carry the whole table', {
            table,
          });
    }),
  ];
}
