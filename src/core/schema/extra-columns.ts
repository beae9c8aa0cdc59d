import { type Context, isAppliedThrough } from '../model/context.ts';
import { onRows } from '../model/effect.ts';
import { loss } from '../model/hazard.ts';
import { type Column, columnAt, columnNamed, lookupKey } from '../model/structure.ts';
import { suspectRows } from '../model/suspicion.ts';
import { isDropped, isStandIn, type MappedTable, matchesWholeRows, type TablePair } from '../model/table-pair.ts';
import { identifier, qualified } from '../sql/quote.ts';
import { alterTable, BRIEF_LOCK, definerOf, OWNERS_RULE } from './alter-table.ts';
import { dropNotNull, keyColumnsOf } from './constraints.ts';
import { around, columnBlockers, isMirrored } from './dependents.ts';
import { type Difference, type Fix, type Harm, harmless } from './difference.ts';
import { refusalOn } from './queued-changes.ts';

/** Apply gives such a column no value, so every INSERT fails, unless a trigger that fires for apply fills it. */
function refusesInserts(context: Context, pair: MappedTable, column: Column): boolean {
  const isRequired = column.notNull && column.expression === null && !column.identity;
  const mayBeFilled =
    pair.subscriber.hasReplicaTrigger && !isDropped(pair, column) && refusalOn(context, pair)?.column !== column.name;
  return isRequired && !mayBeFilled;
}

/** The subscriber's columns that the source does not send and that make a whole-row match fail, with no error. */
export function columnsThatHideRows(pair: Pick<TablePair, 'source' | 'subscriber' | 'stored' | 'extraColumns'>): Column[] {
  if (!matchesWholeRows(pair)) return [];
  return pair.extraColumns.filter(
    (column) => !column.generated && (isDropped(pair, column) || column.expression !== null || column.identity),
  );
}

/** Do the subscriber's other columns get in the way? */
export function findExtraColumns(context: Context, pair: MappedTable): Difference[] {
  return pair.extraColumns.flatMap((column): Difference[] => {
    const { name } = column;
    const text = isDropped(pair, column)
      ? `The source no longer sends ${name} of ${pair.name}.`
      : `Only the subscriber's ${pair.name} has ${name}.`;
    const subject = { table: pair.name, column: name, text };
    const hidesRows = columnsThatHideRows(pair).includes(column);
    const isRequired = refusesInserts(context, pair, column);
    const fix = dropColumn(context, pair, column, hidesRows);
    // A stand-in has a difference of its own, and one finding is enough for a column that does harm in two ways.
    const isToldElsewhere = isStandIn(pair, name) || (isRequired && !hidesRows);
    const harm = isToldElsewhere ? undefined : harmOfColumn(pair, column, hidesRows);
    const extra: Difference = { kind: 'extra-column', ...subject, harm, fix };
    return isRequired ? [{ ...subject, ...requiredColumn(context, pair, column, hidesRows) }, extra] : [extra];
  });
}

/** New rows have no value for a column that the source does not send. */
function requiredColumn(context: Context, pair: MappedTable, column: Column, isTold: boolean): Omit<Difference, 'text'> {
  const effect = 'It is NOT NULL with no default, so a new row stops the stream.';
  const remedy = `Give it a default, or run on the subscriber: ALTER TABLE ${qualified(pair.subscriber)} ALTER COLUMN ${identifier(column.name)} DROP NOT NULL;`;
  const fix: Fix = {
    kind: 'drop-constraint',
    cause: 'source-changed',
    reason: `The source does not send ${column.name}, so new rows have no value for it.`,
    hazards: isDropped(pair, column) ? [BRIEF_LOCK] : [BRIEF_LOCK, OWNERS_RULE],
    work: dropNotNull(context, pair, column),
    unblocks: true,
  };
  return {
    kind: 'required-column',
    harm: isTold ? undefined : { code: 'column-extra', severity: 'critical', effect, remedy },
    fix: keyColumnsOf(pair.subscriber).includes(column.name) ? undefined : fix,
  };
}

function harmOfColumn({ source, subscriber }: MappedTable, { name, generated }: Column, hidesRows: boolean): Harm | undefined {
  const code = 'column-extra';
  const drop = `run on the subscriber: ALTER TABLE ${qualified(subscriber)} DROP COLUMN ${identifier(name)};`;
  if (hidesRows) {
    const effect = 'The table has no key, so UPDATE and DELETE miss every row in which it is not NULL, with no error.';
    return { code, severity: 'critical', effect, remedy: `Give the table a key, or ${drop}` };
  }
  if (!columnNamed(source, name)?.generated) return harmless(code, 'It does no harm.');
  if (generated) return undefined;
  const effect = 'The source has it as a generated column, which is not sent, so this plain one is not kept up.';
  return { code, severity: 'warning', effect, remedy: `Make it a generated column there, or ${drop}` };
}

/** For a column that the source has dropped, or that does harm. Never for one that is simply the subscriber's own. */
function dropColumn(context: Context, pair: MappedTable, column: Column, hidesRows: boolean): Fix | undefined {
  const dropped = pair.stored.droppedColumns.find(({ subscriberAttnum }) => subscriberAttnum === column.attnum);
  const namesake = columnNamed(pair.source, column.name);
  const isStale = namesake?.generated && !column.generated;
  const isGone = dropped && !columnAt(pair.source, dropped.attnum) && (!namesake || isStale);
  if ((!isGone && !hidesRows) || lookupKey(pair.subscriber).includes(column.name)) return undefined;
  const table = definerOf(context, pair.subscriber, column);
  const work = alterTable(table, `drop column if exists ${identifier(column.name)}`);
  const blockers = columnBlockers(context, table, column.name, 'drop').filter((each) => isMirrored(context, each));
  const origin = dropped && !dropped.isOnlyCopy ? 'source' : 'subscriber';
  return {
    kind: 'drop-column',
    cause: 'source-changed',
    reason: hidesRows
      ? `With no key, ${column.name} makes UPDATE and DELETE miss their rows.`
      : `The source has dropped ${column.name}.`,
    hazards: [BRIEF_LOCK, loss('drops-column', origin, "The column's data on the subscriber is lost for good.")],
    work: { ...work, statements: around(context, blockers, work.statements) },
    waitingFor: isAppliedThrough(context, dropped?.position) ? undefined : 'the changes that still have the column to be applied',
    optional: !hidesRows && !isStale,
    before: hidesRows ? onRows(suspectRows(pair.source.oid, 'hidden-rows')) : [],
  };
}
