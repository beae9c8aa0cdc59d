import type { Catalog } from '../model/catalog.ts';
import type { Context, Observation } from '../model/context.ts';
import { excludedColumns, isExcludedTable, mayHaveExcludedColumns } from '../model/exclusions.ts';
import { critical, type Finding, info } from '../model/finding.ts';
import type { Hazard } from '../model/hazard.ts';
import { matchesAny, patternsOf } from '../model/patterns.ts';
import { shellWord, withFlag } from '../model/remedy.ts';
import { columnNamed, type Table } from '../model/structure.ts';
import { formatTableName } from '../model/table-name.ts';
import type { TablePair } from '../model/table-pair.ts';
import { identifier, identifiers, qualified } from '../sql/quote.ts';
import { hasLedgersName } from './membership.ts';

const MOST_NAMED = 20;

/**
 * A column stays excluded under every later name, for as long as a pattern fits the one by which it was first excluded.
 * So is that column of its partitions and children. It is known by its attnum, and by its last name in case the table is replaced or the source is.
 */
export function trackExcludedColumns({ spec, state }: Observation, catalog: Catalog): void {
  const patterns = patternsOf(spec.excludeColumns, 3);
  const earlier = Object.entries(state.excludedColumns ?? {}).map(([name, { oid, columns }]) => ({
    name,
    oid,
    columns: columns.filter(({ matched }) => matchesAny(patterns, matched)),
  }));
  const [byOid, byName] = [new Map(earlier.map((each) => [each.oid, each])), new Map(earlier.map((each) => [each.name, each]))];
  /** The path by which a pattern first fitted this column of the table itself. */
  const matchOf = (table: Table, name: string): string[] | undefined => {
    const [own, namesake] = [byOid.get(table.oid), byName.get(formatTableName(table))];
    const attnum = columnNamed(table, name)?.attnum;
    const known = own?.columns.find((each) => each.attnum === attnum) ?? namesake?.columns.find((each) => each.name === name);
    const path = [table.schema, table.name, name];
    return attnum === undefined ? undefined : (known?.matched ?? (matchesAny(patterns, path) ? path : undefined));
  };
  const seen = (patterns.length > 0 ? catalog.structure.tables : []).map((table) => {
    // A partitioned table is sent as a whole, so what its partitions exclude counts too.
    const relatives = [table, ...ancestorsOf(catalog, table), ...catalog.partitions(table)];
    const columns = table.columns.flatMap(({ attnum, name }) => {
      const matched = relatives.reduce<string[] | undefined>((found, each) => found ?? matchOf(each, name), undefined);
      return matched ? [{ attnum, name, matched }] : [];
    });
    return { name: formatTableName(table), oid: table.oid, columns };
  });
  const unseen = earlier.filter(({ oid, name }) => !catalog.table(oid) && !catalog.named(name));
  const kept = [...unseen, ...seen].filter(({ columns }) => columns.length > 0);
  state.excludedColumns = kept.length > 0 ? Object.fromEntries(kept.map(({ name, ...rest }) => [name, rest])) : undefined;
}

/** Those that it is a partition or a child of, at any remove. */
function ancestorsOf(catalog: Catalog, table: Table): Table[] {
  const parents = [...table.parents, table.partitionOf?.parent].flatMap((oid) => catalog.table(oid) ?? []);
  return parents.flatMap((parent) => [parent, ...ancestorsOf(catalog, parent)]);
}

/** The partitions and children of an excluded table hold its rows, and so stay out too, also once they are detached. */
export function trackExcludedTables({ spec, state }: Observation, catalog: Catalog): void {
  const patterns = patternsOf(spec.exclude, 2);
  const entries = (patterns.length > 0 ? catalog.structure.tables : []).flatMap((table) => {
    const paths = [state.excludedTables?.[table.oid], ...ancestorsOf(catalog, table).map(({ schema, name }) => [schema, name])];
    const matched = paths.find((path) => path && matchesAny(patterns, path));
    return matched ? [[table.oid, matched] as const] : [];
  });
  state.excludedTables = entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** A table that nobody has named may be a copy of one with an excluded column, as when that is rebuilt under another name. */
export function disclosures(context: Context, pair: TablePair): Hazard[] {
  const { excludedColumns: tables } = context.state;
  if (!tables || pair.joining || pair.stored.published) return [];
  const names = new Set(
    Object.values(tables).flatMap(({ columns }) => columns.flatMap(({ name, matched }) => [name, matched[2]])),
  );
  return pair.columns
    .filter(({ source }) => names.has(source.name))
    .map(({ source: { name } }) => ({
      code: 'publishes-excluded-column',
      text: `It sends ${name} of ${pair.name}, and the link excludes a column of that name elsewhere. To keep it back, add the pattern ${pair.name}.${identifier(name)} to excludeColumns.`,
    }));
}

/** Can the table be published without what is excluded? The column list's own rules are checked with the replica identity. */
export function checkExclusions(context: Context, pair: TablePair): Finding[] {
  const { spec, state, catalogs, snapshot } = context;
  const { name: table, source, published } = pair;
  const isOurs = state.owns.publication || !published;
  const dropIt = `ALTER PUBLICATION ${identifier(spec.publicationName)} DROP TABLE ${qualified(source)};`;
  const refuse = (message: string, remedy: string): Finding[] => [critical('not-excluded', message, remedy, { table })];
  const [partition] = catalogs.source.partitions(source).filter((each) => isExcludedTable(spec, each));
  if (partition) {
    const message = `${formatTableName(partition)} is excluded, but it is a partition of ${table}, which is sent as a whole.`;
    return refuse(message, withFlag('Exclude the whole table, or narrow the pattern', `--exclude ${shellWord(table)}`));
  }
  if (isOurs) return [];
  if (isExcludedTable(spec, source))
    return refuse(`${table} is excluded, but a publication that is not ours has it.`, `Run on the source: ${dropIt}`);
  const sent = excludedColumns(context, source).find(({ name }) => published.columns.includes(name));
  if (!sent && (published.hasColumnList || !mayHaveExcludedColumns(context, source))) return [];
  const fault = sent
    ? `sends ${sent.name} of ${table}, which is excluded`
    : `has no column list for ${table}, so it would send an excluded column that is added later`;
  const filter = published.rowFilter ? ` WHERE (${published.rowFilter})` : '';
  const add = `ALTER PUBLICATION ${identifier(spec.publicationName)} ADD TABLE ${qualified(source)} (${identifiers(pair.columnList ?? [])})${filter};`;
  const remedy = snapshot.source?.publication?.listsTables
    ? `Run on the source: BEGIN; ${dropIt} ${add} COMMIT;`
    : withFlag('Let the link make a publication of its own', `--publication ${spec.publicationName}_2`);
  return refuse(`The publication is not ours, and ${fault}.`, remedy);
}

/** What the source has got since the link was made, and a list of names leaves out. */
export function checkLeftOut(context: Context): Finding[] {
  const { spec, state, pairs, catalogs } = context;
  const unlisted = (catalogs.source.structure.unlisted ?? []).filter(
    (table) => table.oid > (state.newestTableOid ?? table.oid) && !isExcludedTable(spec, table) && !hasLedgersName(table),
  );
  const tables = unlisted.map(formatTableName).map((table) => {
    const remedy = withFlag("Add it to the link's tables. Or say that it is to stay out", `--exclude ${shellWord(table)}`);
    return info('left-out', `${table} is new on the source, and the link's list of tables leaves it out.`, remedy, { table });
  });
  const columns = pairs.flatMap(({ name: table, source, stored, selection, published, columns: sent }) => {
    if (!selection?.columns && (state.owns.publication || !published?.hasColumnList)) return [];
    const known = [...sent.map((column) => column.source), ...excludedColumns(context, source)];
    return source.columns
      .filter(
        (column) => column.attnum > (stored.sourceRelnatts ?? column.attnum) && !column.generated && !known.includes(column),
      )
      .map(({ name: column }) => {
        const flag = `--exclude-column ${shellWord(`${table}.${identifier(column)}`)}`;
        const message = `${column} of ${table} is new on the source, and the table's column list leaves it out.`;
        return info('left-out', message, withFlag('Add it to the list. Or say that it is to stay out', flag), { table, column });
      });
  });
  return [...tables.slice(0, MOST_NAMED), ...columns];
}
