import { type Context, isAppliedThrough } from '../model/context.ts';
import { type Column, columnNamed } from '../model/structure.ts';
import { isDropped, isStandIn, type MappedColumn, type MappedTable, mappedColumns } from '../model/table-pair.ts';
import { STREAM_TO_REACH_IT } from '../model/waits.ts';
import { freeName, identifier, qualified } from '../sql/quote.ts';
import { alterTable, BRIEF_LOCK, definerOf, inSafeOrder, OLD_NAME_FAILS } from './alter-table.ts';
import type { Difference, Fix } from './difference.ts';
import { hasColumn, relationsOf } from './queued-changes.ts';

export interface ColumnRename extends MappedColumn {
  /** Queued changes no longer use the name that it has. */
  isDue: boolean;
}

/** Renaming too early stops the stream on the old name, so a rename waits until the stream has stalled on it or passed it. */
export function columnRenames(context: Context, pair: MappedTable): ColumnRename[] {
  const relations = relationsOf(context, pair);
  const renames = mappedColumns(pair).flatMap((column) => {
    const [from, to] = [column.subscriber.name, column.source.name];
    const isReached =
      relations.length > 0 && relations.every((relation) => hasColumn(relation, to) && !hasColumn(relation, from));
    return from === to ? [] : [{ ...column, isDue: isReached || isAppliedThrough(context, column.stored.changed) }];
  });
  // A name that another replicated column holds is free only if that one moves at the same time.
  const isBlocked = ({ isDue, source }: ColumnRename): boolean =>
    isDue && renames.some((other) => other.subscriber.name === source.name && !other.isDue);
  for (let blocked = renames.find(isBlocked); blocked; blocked = renames.find(isBlocked)) blocked.isDue = false;
  return renames;
}

export function findColumnNames(context: Context, pair: MappedTable): Difference[] {
  const pending = columnRenames(context, pair);
  const fix = renameColumns(context, pair, pending);
  return pending.map(({ source, subscriber }) => ({
    kind: 'column-name',
    table: pair.name,
    column: source.name,
    text: `The subscriber's ${subscriber.name} of ${pair.name} is called ${source.name} on the source.`,
    harm: { code: 'renamed', severity: 'warning', effect: 'Adding that column would split its data over two.' },
    fix,
  }));
}

const rename = (from: string, to: string): string => `rename column ${identifier(from)} to ${identifier(to)}`;

function unusedName({ source, subscriber }: MappedTable, base: string, suffix: string): string {
  return freeName(base, suffix, (name) => Boolean(columnNamed(subscriber, name) ?? columnNamed(source, name)));
}

/** The clause that frees a dropped column's name and keeps its data. */
export function setAside(pair: MappedTable, column: Column): string {
  return rename(column.name, unusedName(pair, column.name, '_dropped'));
}

/** All of a table's renames go together, because one may take the name that another gives up. */
function renameColumns(context: Context, pair: MappedTable, pending: ColumnRename[]): Fix | undefined {
  const due = pending.filter(({ isDue }) => isDue);
  const candidates = due.length > 0 ? due : pending;
  if (!candidates[0]) return undefined;
  // Those that a parent defines go first, and the table's own in the next round.
  const definer = definerOf(context, pair.subscriber, candidates[0].subscriber);
  const renames = candidates
    .filter(({ subscriber }) => qualified(definerOf(context, pair.subscriber, subscriber)) === qualified(definer))
    .map(({ source, subscriber }) => ({ from: subscriber.name, to: source.name }));
  const holders = pair.extraColumns.filter(({ name }) => renames.some(({ to }) => to === name));
  const clauses = [
    ...holders.map((holder) =>
      isStandIn(pair, holder.name) ? `drop column ${identifier(holder.name)}` : setAside(pair, holder),
    ),
    ...inSafeOrder(renames, (name) => unusedName(pair, name, '_swapping')).map(({ from, to }) => rename(from, to)),
  ];
  const isSourcesDoing =
    pending.every(({ stored }) => stored.changed) &&
    holders.every((holder) => isStandIn(pair, holder.name) || isDropped(pair, holder));
  return {
    kind: 'rename-columns',
    cause: isSourcesDoing ? 'source-changed' : 'mismatch',
    reason: `On the source, ${renames.map(({ from, to }) => `${from} is called ${to}`).join(' and ')}.`,
    hazards: [BRIEF_LOCK, OLD_NAME_FAILS],
    work: { ...alterTable(definer, ...clauses), approvalKey: pending.map(({ source }) => [source.attnum, source.name]) },
    waitingFor: due.length > 0 ? undefined : STREAM_TO_REACH_IT,
    unblocks: true,
  };
}
