import { type Context, isAppliedThrough, sourcePosition } from '../model/context.ts';
import { addToTable, type Effect, onRows } from '../model/effect.ts';
import { excludedColumns } from '../model/exclusions.ts';
import { sideEffect } from '../model/hazard.ts';
import { matchesAny, patternsOf } from '../model/patterns.ts';
import type { RelationMessage } from '../model/stalled-transaction.ts';
import { columnNamed } from '../model/structure.ts';
import { suspectRows } from '../model/suspicion.ts';
import { type MappedTable, matchesWholeRows } from '../model/table-pair.ts';
import { alterTable, BRIEF_LOCK, definerOf } from '../schema/alter-table.ts';
import type { Difference, Fix } from '../schema/difference.ts';
import { missingColumns } from '../schema/new-columns.ts';
import { relationsOf } from '../schema/queued-changes.ts';
import { columnRenames } from '../schema/rename-columns.ts';
import { identifier } from '../sql/quote.ts';

/** Columns of the stalled transaction that the subscriber lacks and that no rename or new column will supply. */
function neededStandIns(context: Context, pair: MappedTable): string[] {
  const relations = relationsOf(context, pair).filter(({ target }) => target?.oid === pair.subscriber.oid);
  if (relations.length === 0) return [];
  const supplied = [...missingColumns(pair), ...columnRenames(context, pair).filter(({ isDue }) => isDue)].map(
    ({ source }) => source.name,
  );
  const names = new Set(relations.flatMap(({ columns }) => columns.map(({ name }) => name)));
  const patterns = patternsOf(context.spec.excludeColumns, 3);
  const isExcluded = (name: string): boolean =>
    matchesAny(patterns, [pair.source.schema, pair.source.name, name]) ||
    excludedColumns(context, pair.source).some((each) => each.name === name);
  return [...names].filter((name) => !columnNamed(pair.subscriber, name) && !supplied.includes(name) && !isExcluded(name));
}

/** Does the stalled transaction need a column that the catalogs no longer show? */
export function findQueuedColumns(context: Context, pair: MappedTable): Difference[] {
  const names = neededStandIns(context, pair);
  if (names.length === 0) return [];
  const fix = addStandIns(context, pair, names);
  return names.map((column) => ({
    kind: 'queued-column',
    table: pair.name,
    column,
    text: `Queued changes to ${pair.name} have a column ${column}, which the source has since dropped or renamed.`,
    harm: { code: 'stream-column-missing', severity: 'critical', lsn: context.snapshot.stalled?.lsn },
    fix,
  }));
}

function lostValues({ source, subscriber }: MappedTable, relations: RelationMessage[]): Effect[] {
  const missesRows =
    matchesWholeRows({ source, subscriber }) ||
    relations.some(({ columns }) => columns.some(({ key, name }) => key && !columnNamed(subscriber, name)));
  return onRows(suspectRows(source.oid, 'stand-ins', { leftovers: missesRows ? 'deleted' : undefined }));
}

/** A stand-in is text, which takes a value of any type. */
function addStandIns(context: Context, pair: MappedTable, names: string[]): Fix {
  const until = sourcePosition(context);
  const clauses = names.map((name) => `add column if not exists ${identifier(name)} text`);
  return {
    kind: 'add-stand-ins',
    cause: 'source-changed',
    reason: `Queued changes have the column ${names.join(', ')}, which the source has since dropped or renamed.`,
    hazards: [
      BRIEF_LOCK,
      sideEffect(
        'The stand-ins are dropped once the changes are through. The table is suspect until it is verified or repaired.',
      ),
    ],
    work: alterTable(definerOf(context, pair.subscriber, undefined), ...clauses),
    unblocks: true,
    before: [
      addToTable(pair, { standIns: names.map((name) => ({ name, until })) }),
      ...lostValues(pair, relationsOf(context, pair)),
    ],
  };
}

export function findSpentStandIns(context: Context, pair: MappedTable): Difference[] {
  const passed = pair.stored.standIns.filter(({ until }) => isAppliedThrough(context, until));
  const spent = [...new Set(passed.map(({ name }) => name))];
  if (!spent[0]) return [];
  const table = definerOf(context, pair.subscriber, columnNamed(pair.subscriber, spent[0]));
  const fix: Fix = {
    kind: 'drop-stand-ins',
    cause: 'requested',
    hazards: [BRIEF_LOCK],
    work: alterTable(table, ...spent.map((name) => `drop column if exists ${identifier(name)}`)),
    before: lostValues(pair, []),
  };
  return [
    { kind: 'spent-stand-in', table: pair.name, text: `The changes that needed ${spent.join(', ')} have been applied.`, fix },
  ];
}
