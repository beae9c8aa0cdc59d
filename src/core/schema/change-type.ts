import type { Level } from '../model/action.ts';
import { type Context, isAppliedThrough } from '../model/context.ts';
import { DEFINITIONS_TO_BE_READ, graphsOf } from '../model/definition-graph.ts';
import { type Effect, onRows, onTable } from '../model/effect.ts';
import { loss, sideEffect } from '../model/hazard.ts';
import { onSubscriber } from '../model/proposal.ts';
import { mirrors } from '../model/spec.ts';
import type { LinkState } from '../model/state.ts';
import { type Column, lookupKey, primaryKey } from '../model/structure.ts';
import { suspectColumn } from '../model/suspicion.ts';
import {
  type MappedColumn,
  type MappedTable,
  mappedColumns,
  matchesWholeRows,
  originOfExtraRows,
  type TablePair,
} from '../model/table-pair.ts';
import { isReplicated } from '../model/table-state.ts';
import { STREAM_TO_REACH_IT } from '../model/waits.ts';
import { identifier, ownRows } from '../sql/quote.ts';
import { alterTable, asReplica, definerOf, orElse, REWRITE, SLOW_MS } from './alter-table.ts';
import { cutsSilently, typeFit } from './column-types.ts';
import { typeObstacle } from './custom-types.ts';
import { around, columnBlockers } from './dependents.ts';
import { type Difference, type Fix, type Harm, harmless } from './difference.ts';
import { refusalOn } from './queued-changes.ts';

export function isTooNarrow(state: LinkState, { source, subscriber, stored }: MappedColumn): boolean {
  return !stored.typeByChoice && ['narrower', 'different'].includes(typeFit(source, subscriber, state));
}

/** Apply compares whole rows where there is no key, and fails on a type with no equality, such as json. Text has one. */
function storedType(pair: TablePair, column: Column): string {
  return !column.comparable && matchesWholeRows(pair) ? 'text' : column.type;
}

/** For a new column. A mirror gives it the source's collation too, unless that is one which the subscriber has yet to get. */
export function columnType(context: Context, pair: TablePair, column: Column, isCollationMade = false): string {
  const { collation } = column;
  const collates = collation && mirrors(context.spec) && (isCollationMade || !/^(?:[^"]*|"(?:[^"]|"")*")\./.test(collation));
  return `${storedType(pair, column)}${collates ? ` collate ${collation}` : ''}`;
}

/** Can the subscriber's columns hold the source's values? */
export function findColumnTypes(context: Context, pair: MappedTable): Difference[] {
  return mappedColumns(pair).flatMap((column): Difference[] => {
    const { source, subscriber, stored } = column;
    const isSame = typeFit(source, subscriber, context.state) === 'same';
    const isRefused = stored.typeByChoice && refusalOn(context, pair)?.sqlState.startsWith('22');
    const isDue = isRefused || isTooNarrow(context.state, column) || awaitsSourcesType(context, pair, column);
    const fix = isDue ? changeType(context, pair, column) : makeComparable(context, pair, column);
    if (isSame && !fix) return [];
    const text = `${source.name} of ${pair.name} is ${source.type} on the source and ${subscriber.type} on the subscriber.`;
    const harm = isSame ? undefined : harmOfType(context, column);
    return [{ kind: 'column-type', table: pair.name, column: source.name, text, harm, fix }];
  });
}

function harmOfType({ state }: Context, column: MappedColumn): Harm {
  if (column.stored.typeByChoice) return harmless('type-mismatch', 'So it was when the link was adopted.');
  if (!isTooNarrow(state, column)) return harmless('type-mismatch', 'That holds every value.');
  const effect = cutsSilently(column.source, column.subscriber)
    ? 'A value that does not fit may be rounded or cut with no error, or stop the stream.'
    : 'A value that does not fit stops the stream.';
  return { code: 'type-mismatch', severity: 'warning', effect };
}

/** The stream is content with any type that holds the values. A whole mirror is not. */
function awaitsSourcesType({ spec, state }: Context, pair: MappedTable, { source, subscriber }: MappedColumn): boolean {
  return spec.mirror === 'all' && typeFit(source, subscriber, state) !== 'same' && storedType(pair, source) !== subscriber.type;
}

function changeType(context: Context, pair: MappedTable, column: MappedColumn): Fix {
  const { source, subscriber, stored } = column;
  const isNeeded = isTooNarrow(context.state, column) || (stored.typeByChoice === true && refusalOn(context, pair) !== undefined);
  const type = storedType(pair, source);
  const widens = typeFit(source, subscriber, context.state) === 'narrower';
  const table = definerOf(context, pair.subscriber, subscriber);
  const name = identifier(subscriber.name);
  const alter = (...clauses: string[]): string[] =>
    alterTable(table, ...clauses.map((each) => `alter column ${name} ${each}`)).statements;
  const viaText = source.customType !== null || subscriber.customType !== null ? '::text' : '';
  const identifiesRows = [...lookupKey(pair.subscriber), ...(primaryKey(pair.subscriber)?.columns ?? [])].includes(
    subscriber.name,
  );
  const replica = asReplica(context, pair.subscriber);
  // Only the source knows its USING expression. Where no cast does, the values are fetched; with a key, the rows are.
  const cleared = identifiesRows ? [...replica.statements, `delete from ${ownRows(pair.subscriber)}`] : alter('drop not null');
  const converted = orElse(alter(`type ${type} using ${name}${viaText}::${type}`), [
    ...cleared,
    ...alter(`type ${type} using null`),
  ]);
  // A default of the old type may have no cast to the new one.
  const change = widens ? alter(`type ${type}`) : [...alter('drop default'), converted];
  const statements = around(context, columnBlockers(context, table, subscriber.name, widens ? 'widen' : 'convert'), change);
  const suspect = (level: Level): Effect[] => {
    const suspicions = suspectColumn(pair.source, source.attnum, widens ? 'narrow-type' : 'converted-column');
    return widens && !cutsSilently(source, subscriber) ? [] : onRows(...suspicions.map((each) => ({ ...each, level })));
  };
  // Queued values of the old type always fit a wider one, but maybe not another.
  const isTime =
    widens || isAppliedThrough(context, stored.changed) || (isNeeded && context.state.stream.troubleSince !== undefined);
  const fallback = identifiesRows ? 'the table is emptied, and its rows' : 'the column is set to NULL, and its values';
  const conversion = loss(
    'converts-column',
    originOfExtraRows(context, pair),
    `The cast is not the conversion that the source used. If it fails, ${fallback} are fetched from the source.`,
  );
  return {
    kind: widens ? 'widen-type' : 'change-type',
    cause: 'source-changed',
    hazards: widens ? [REWRITE] : [REWRITE, conversion],
    work: { ...onSubscriber(...statements), timeoutMs: SLOW_MS, approvalKey: [source.attnum, type] },
    waitingFor:
      typeObstacle(context, source) ??
      (mirrors(context.spec) && !graphsOf(context) ? DEFINITIONS_TO_BE_READ : undefined) ??
      (identifiesRows && !widens ? replica.waitingFor : undefined) ??
      (isTime ? undefined : STREAM_TO_REACH_IT),
    unblocks: isNeeded,
    optional: !isNeeded,
    before: [onTable(pair, { written: true }), ...suspect('follow')],
    ifApproved: suspect('routine'),
  };
}

function makeComparable(context: Context, pair: MappedTable, { subscriber }: MappedColumn): Fix | undefined {
  const isInLink = isReplicated(pair.stored) || pair.stored.created;
  if (subscriber.comparable || !matchesWholeRows(pair) || !isInLink) return undefined;
  const clauses = ['drop default', 'type text'].map((clause) => `alter column ${identifier(subscriber.name)} ${clause}`);
  return {
    kind: 'change-type',
    cause: 'mismatch',
    reason: `With no key, apply compares whole rows, and ${subscriber.name} is of type ${subscriber.type}, which has no equality.`,
    hazards: [REWRITE, sideEffect('Queries on the subscriber must cast the column from text.')],
    work: { ...alterTable(definerOf(context, pair.subscriber, subscriber), ...clauses), timeoutMs: SLOW_MS },
    unblocks: true,
  };
}
