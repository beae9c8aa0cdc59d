import type { Catalog } from './catalog.ts';
import type { Cause } from './cause.ts';
import { type Context, isEstablished } from './context.ts';
import { digest } from './digest.ts';
import type { Origin } from './hazard.ts';
import type { PublishedTable, Subscription } from './snapshot.ts';
import type { TableSelection } from './spec.ts';
import { type Column, type Constraint, columnNamed, lookupKey, sameNames, type Table } from './structure.ts';
import { type ColumnState, isReplicated, type TableState } from './table-state.ts';

const NAMES_SHOWN = 5;

export interface ColumnPair {
  source: Column;
  /** The column that holds its values, whatever that is called now. */
  subscriber: Column | undefined;
  stored: ColumnState;
}

/** One of the link's tables, on both sides. */
export interface TablePair {
  /** Its name on the source. */
  name: string;
  source: Table;
  /** Undefined if there is none, or the subscriber was not observed. */
  subscriber: Table | undefined;
  stored: TableState;
  selection: TableSelection | undefined;
  /** The one that the spec asks for: the selection's, less what is excluded. */
  columnList: string[] | undefined;
  published: PublishedTable | undefined;
  /** Undefined if the subscription does not list it. */
  syncState: Subscription['tables'][number]['state'] | undefined;
  /** The replicated columns. */
  columns: ColumnPair[];
  /** What only the subscriber has. */
  extraColumns: Column[];
  extraConstraints: Constraint[];
  /** Someone has asked for it to be replicated, or no longer to be, and that is not done yet. */
  joining: boolean;
  leaving: boolean;
}

export type MappedTable = TablePair & { subscriber: Table };
export type MappedColumn = ColumnPair & { subscriber: Column };

export function isMapped(pair: TablePair): pair is MappedTable {
  return pair.subscriber !== undefined && !pair.leaving;
}

export function mappedColumns(pair: Pick<TablePair, 'columns'>): MappedColumn[] {
  return pair.columns.filter((column): column is MappedColumn => column.subscriber !== undefined);
}

/** Whether the subscriber has every replicated column, under the name that the source has for it now. */
export function hasSourcesColumns({ columns }: Pick<TablePair, 'columns'>): boolean {
  return columns.every(({ source, subscriber }) => source.name === subscriber?.name);
}

export function nameTables(pairs: readonly TablePair[]): string {
  const names = pairs.slice(0, NAMES_SHOWN).map(({ name }) => name);
  return `${names.join(', ') || 'no table yet'}${pairs.length > NAMES_SHOWN ? ` and ${pairs.length - NAMES_SHOWN} more` : ''}`;
}

/** The source's names for these columns of the subscriber. One that is only the subscriber's gets a name that matches nothing. */
export function sourceNames(pair: Pick<TablePair, 'columns'>, names: readonly string[]): string[] {
  return names.map((name) => pair.columns.find(({ subscriber }) => subscriber?.name === name)?.source.name ?? `\0${name}`);
}

/** Whether the source once sent this column of the subscriber's, and no longer does. */
export function isDropped({ stored }: Pick<TablePair, 'stored'>, column: Column): boolean {
  return stored.droppedColumns.some(({ subscriberAttnum }) => subscriberAttnum === column.attnum);
}

export function isStandIn({ stored }: Pick<TablePair, 'stored'>, name: string): boolean {
  return stored.standIns.some((standIn) => standIn.name === name);
}

/** Apply then finds a row by comparing every column of the subscriber's table, replicated or not. */
export function matchesWholeRows({ source, subscriber }: Pick<TablePair, 'source' | 'subscriber'>): boolean {
  return source.identity === 'full' && lookupKey(subscriber ?? source).length === 0;
}

export function selectionDigest(selection: TableSelection | undefined): string {
  return selection?.columns || selection?.where ? digest([selection.columns?.toSorted(), selection.where]) : '';
}

export function awaitsPublishing({ state, snapshot }: Context, pair: TablePair): boolean {
  if (pair.leaving || pair.stored.phase === 'detached') return false;
  if (!pair.published) return snapshot.source?.publication?.listsTables ?? true;
  if (pair.published.incomplete) return true;
  return (
    state.owns.publication && (pair.stored.published?.selection !== selectionDigest(pair.selection) || hasOtherExclusions(pair))
  );
}

/** Whether `excludeColumns` calls for another column list than the table is published with. */
export function hasOtherExclusions({ selection, columnList, published, columns }: TablePair): boolean {
  if (!published) return false;
  if (!columnList) return published.hasColumnList;
  const isUnaffected = columnList === selection?.columns && columns.length === published.columns.length;
  return isUnaffected
    ? columnList.length > columns.length
    : !published.hasColumnList || !sameNames(columnList, published.columns);
}

export function awaitsCopy(pair: TablePair): boolean {
  return pair.syncState === undefined && !pair.leaving && pair.stored.phase !== 'detached';
}

/** Whether it is about to get a first copy that the source makes with a query, rather than with a plain COPY of the table. */
export function isCopiedByQuery(context: Context, pair: TablePair): boolean {
  const isPlain = !pair.source.partitioning && !pair.selection?.where && !pair.published?.rowFilter;
  return !isPlain && context.dialect.refresh !== undefined && awaitsCopy(pair) && !skipsCopy(context, pair);
}

export function isUncopyable({ snapshot }: Context, { source }: TablePair): boolean {
  return snapshot.uncopyable?.includes(source.oid) ?? false;
}

/** With copyData off, the user says that the tables which they name have their rows. Nobody says so of one that turns up later. */
export function skipsCopy({ spec }: Context, pair: TablePair): boolean {
  return !spec.copyData && pair.joining && !isReplicated(pair.stored);
}

/** Whether it holds rows that are not this link's, so that a first copy would collide with them or double them. */
export function holdsForeignRows(context: Context, pair: TablePair): boolean {
  const isNonEmpty = context.snapshot.nonEmpty?.includes(pair.subscriber?.oid ?? 0) === true;
  const isSeeded = context.spec.seeded && !isEstablished(context) && !context.state.resync;
  return (
    isNonEmpty && !context.spec.merge && !isSeeded && awaitsCopy(pair) && !isReplicated(pair.stored) && !skipsCopy(context, pair)
  );
}

/** Whether other sources write to the subscriber's table too. */
export function isShared({ spec, snapshot }: Context, { subscriber }: TablePair): boolean {
  const oid = subscriber?.oid ?? 0;
  return spec.merge || [snapshot.subscriber?.fedByOthers, snapshot.fedBySiblings].some((tables) => tables?.includes(oid));
}

/** Whether rows that the source lacks belong there: other sources' rows, or those of an archive that is sent no deletes. */
export function keepsExtraRows(context: Context, pair: TablePair): boolean {
  const omits = [context.state.publication, context.snapshot.source?.publication].flatMap((each) => each?.omits ?? []);
  return isShared(context, pair) || omits.includes('delete') || omits.includes('truncate');
}

/** Where the rows come from that the subscriber's table has and the source's lacks. */
export function originOfExtraRows(context: Context, pair: TablePair): Origin {
  return pair.stored.ownRows || holdsForeignRows(context, pair) ? 'subscriber' : 'source';
}

/** Why a table is brought into the link. */
export function joiningCause(context: Context, pair: TablePair): Cause {
  if (holdsForeignRows(context, pair)) return 'judgement';
  return pair.joining || pair.stored.admitted ? 'requested' : 'source-changed';
}

/** Why a table, or what it needs, is created on the subscriber. */
export function creationCause({ spec }: Context, pair: TablePair): Cause {
  const isAskedFor = pair.joining && (spec.createTables || spec.mirror === 'all');
  return isAskedFor || (pair.stored.admitted && !pair.subscriber) ? 'requested' : 'source-changed';
}

/** What rows that are older than the column hold, in each partition. */
export function missingValues(catalog: Catalog, table: Table, name: string): Set<string | null> {
  return new Set(catalog.leaves(table).map((leaf) => columnNamed(leaf, name)?.missingValue ?? null));
}
