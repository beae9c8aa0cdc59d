import { type Context, isAppliedThrough } from '../model/context.ts';
import { onRows } from '../model/effect.ts';
import { critical, type Finding, info, warning } from '../model/finding.ts';
import { loss } from '../model/hazard.ts';
import type { Proposal } from '../model/proposal.ts';
import { NO_REMEDY } from '../model/remedy.ts';
import { type Column, columnAt, columnNamed, lookupKey } from '../model/structure.ts';
import { type Grounds, suspectRows } from '../model/suspicion.ts';
import { isDropped, isMapped, isStandIn, type MappedTable, matchesWholeRows, type TablePair } from '../model/table-pair.ts';
import { identifier, qualified } from '../sql/quote.ts';
import { alterTable, BRIEF_LOCK, definerOf } from './alter-table.ts';
import { around, columnBlockers, isMirrored } from './dependents.ts';
import { refusalOn } from './queued-changes.ts';

/** Apply gives such a column no value, so every INSERT fails, unless a trigger that fires for apply fills it. */
export function refusesInserts(context: Context, pair: MappedTable, column: Column): boolean {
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

export function hiddenRows(oid: number): Grounds {
  const reason = 'with no key, a column that only the subscriber has makes UPDATE and DELETE miss their rows';
  return suspectRows(oid, reason, { leftovers: 'deleted' });
}

/** Do the subscriber's other columns get in the way? */
export function checkExtraColumns(context: Context): Finding[] {
  return context.pairs
    .filter(isMapped)
    .flatMap((pair) =>
      pair.extraColumns.flatMap((column) => (isStandIn(pair, column.name) ? [] : describe(context, pair, column))),
    );
}

function describe(context: Context, pair: MappedTable, column: Column): Finding[] {
  const { name } = column;
  const subject = { table: pair.name, column: name };
  const alter = `ALTER TABLE ${qualified(pair.subscriber)}`;
  const drop = `run on the subscriber: ${alter} DROP COLUMN ${identifier(name)};`;
  const origin = isDropped(pair, column)
    ? `The source no longer sends ${name} of ${pair.name}`
    : `Only the subscriber's ${pair.name} has ${name}`;
  if (columnsThatHideRows(pair).includes(column)) {
    const message = `${origin}. The table has no key, so UPDATE and DELETE miss every row in which it is not NULL, with no error.`;
    return [critical('column-extra', message, `Give the table a key, or ${drop}`, subject)];
  }
  if (refusesInserts(context, pair, column)) {
    const remedy = `Give it a default, or run on the subscriber: ${alter} ALTER COLUMN ${identifier(name)} DROP NOT NULL;`;
    return [
      critical('column-extra', `${origin}. It is NOT NULL with no default, so a new row stops the stream.`, remedy, subject),
    ];
  }
  if (!columnNamed(pair.source, name)?.generated)
    return [info('column-extra', `${origin}. It does no harm.`, NO_REMEDY, subject)];
  const message = `${name} of ${pair.name} is generated on the source, which does not send it. On the subscriber it is a plain column and is not kept up.`;
  return column.generated ? [] : [warning('column-extra', message, `Make it a generated column there, or ${drop}`, subject)];
}

/** Proposed for a column that the source has dropped, or that does harm. Never for one that is simply the subscriber's own. */
export function dropColumns(context: Context, pair: MappedTable): Proposal[] {
  const harmful = columnsThatHideRows(pair);
  return pair.extraColumns.flatMap((column) => {
    const dropped = pair.stored.droppedColumns.find(({ subscriberAttnum }) => subscriberAttnum === column.attnum);
    const namesake = columnNamed(pair.source, column.name);
    const isStale = namesake?.generated && !column.generated;
    const isGone = dropped && !columnAt(pair.source, dropped.attnum) && (!namesake || isStale);
    const doesHarm = harmful.includes(column);
    if ((!isGone && !doesHarm) || lookupKey(pair.subscriber).includes(column.name)) return [];
    const table = definerOf(context, pair.subscriber, column);
    const work = alterTable(table, `drop column if exists ${identifier(column.name)}`);
    const blockers = columnBlockers(context, table, column.name, 'drop').filter((each) => isMirrored(context, each));
    return {
      kind: 'drop-column',
      level: 'manual',
      table: pair.name,
      reason: doesHarm
        ? `With no key, ${column.name} makes UPDATE and DELETE miss their rows.`
        : `The source has dropped ${column.name}.`,
      hazards: [
        BRIEF_LOCK,
        loss(
          'drops-object',
          dropped && !dropped.isOnlyCopy ? 'source' : 'subscriber',
          "The column's data on the subscriber is lost for good.",
        ),
      ],
      work: { ...work, statements: around(context, blockers, work.statements) },
      waitingFor: isAppliedThrough(context, dropped?.position)
        ? undefined
        : 'the changes that still have the column to be applied',
      optional: !doesHarm && !isStale,
      before: doesHarm ? onRows(hiddenRows(pair.source.oid)) : [],
    };
  });
}
