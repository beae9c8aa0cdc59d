import type { Level } from '../model/action.ts';
import { type Context, isAppliedThrough, STREAM_TO_REACH_IT } from '../model/context.ts';
import { DEFINITIONS_TO_BE_READ, graphsOf } from '../model/definition-graph.ts';
import { type Effect, OWN_CHANGE, onRows, onStream, onTable, TRY_AGAIN } from '../model/effect.ts';
import { critical, type Finding, info, warning } from '../model/finding.ts';
import { loss, sideEffect } from '../model/hazard.ts';
import { onSubscriber, type Proposal } from '../model/proposal.ts';
import { approve, NO_REMEDY } from '../model/remedy.ts';
import { mirrors } from '../model/spec.ts';
import type { LinkState } from '../model/state.ts';
import { keepsFailing } from '../model/stream.ts';
import { type Column, lookupKey, primaryKey } from '../model/structure.ts';
import { suspectColumn } from '../model/suspicion.ts';
import {
  isMapped,
  type MappedColumn,
  type MappedTable,
  mappedColumns,
  matchesWholeRows,
  originOfExtraRows,
  type TablePair,
} from '../model/table-pair.ts';
import { isReplicated } from '../model/table-state.ts';
import { identifier, ownRows } from '../sql/quote.ts';
import { alterTable, asReplica, definerOf, orElse, REWRITE, SLOW_MS } from './alter-table.ts';
import { cutsSilently, typeFit } from './column-types.ts';
import { typeObstacle } from './custom-types.ts';
import { around, columnBlockers } from './dependents.ts';
import { isStalledOn, refusalOn } from './queued-changes.ts';

export const CUT = "the subscriber's type rounds or cuts values";
const CONVERTED = 'its type changed, and a conversion is not replicated';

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
export function checkTypes(context: Context): Finding[] {
  return context.pairs.filter(isMapped).flatMap((pair) =>
    mappedColumns(pair).flatMap((column) => {
      const { source, subscriber } = column;
      if (typeFit(source, subscriber, context.state) === 'same') return [];
      const subject = { table: pair.name, column: source.name };
      const facts = `${source.name} of ${pair.name} is ${source.type} on the source and ${subscriber.type} on the subscriber`;
      if (column.stored.typeByChoice)
        return info('type-mismatch', `${facts}, as it was when the link was adopted.`, NO_REMEDY, subject);
      if (!isTooNarrow(context.state, column))
        return info('type-mismatch', `${facts}, which holds every value.`, NO_REMEDY, subject);
      const effect = cutsSilently(source, subscriber)
        ? 'may be rounded or cut with no error, or stop the stream'
        : 'stops the stream';
      return warning(
        'type-mismatch',
        `${facts}. A value that does not fit ${effect}.`,
        approve(context, 'change of type'),
        subject,
      );
    }),
  );
}

export function changeTypes(context: Context, pair: MappedTable): Proposal[] {
  return mappedColumns(pair).flatMap((column) => {
    const isRefused = column.stored.typeByChoice && refusalOn(context, pair)?.sqlState.startsWith('22');
    if (isRefused || isTooNarrow(context.state, column)) return changeType(context, pair, column);
    if (awaitsSourcesType(context, pair, column)) return changeType(context, pair, column);
    return !column.subscriber.comparable && matchesWholeRows(pair) ? makeComparable(context, pair, column) : [];
  });
}

/** The stream is content with any type that holds the values. A whole mirror is not. */
function awaitsSourcesType({ spec, state }: Context, pair: MappedTable, { source, subscriber }: MappedColumn): boolean {
  return spec.mirror === 'all' && typeFit(source, subscriber, state) !== 'same' && storedType(pair, source) !== subscriber.type;
}

function changeType(context: Context, pair: MappedTable, column: MappedColumn): Proposal {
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
    const grounds = suspectColumn(pair.source, source.attnum, widens ? CUT : CONVERTED, { level });
    return widens && !cutsSilently(source, subscriber) ? [] : onRows(...grounds.map((each) => ({ ...each, level })));
  };
  // Queued values of the old type always fit a wider one, but maybe not another.
  const isTime =
    widens || isAppliedThrough(context, stored.changed) || (isNeeded && context.state.stream.troubleSince !== undefined);
  const fallback = identifiesRows ? 'the table is emptied, and its rows' : 'the column is set to NULL, and its values';
  return {
    kind: widens ? 'widen-type' : 'change-type',
    level: widens ? 'follow' : 'manual',
    table: pair.name,
    reason: `${source.name} is ${source.type} on the source and ${subscriber.type} on the subscriber.`,
    hazards: widens
      ? [REWRITE]
      : [
          REWRITE,
          loss(
            identifiesRows ? 'deletes-rows' : 'overwrites-rows',
            originOfExtraRows(context, pair),
            `The cast is not the conversion that the source used. If it fails, ${fallback} are fetched from the source.`,
          ),
        ],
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

function makeComparable(context: Context, pair: MappedTable, { subscriber }: MappedColumn): Proposal[] {
  if (!isReplicated(pair.stored) && !pair.stored.created) return [];
  const clauses = ['drop default', 'type text'].map((clause) => `alter column ${identifier(subscriber.name)} ${clause}`);
  return [
    {
      kind: 'change-type',
      level: 'manual',
      table: pair.name,
      reason: `With no key, apply compares whole rows, and ${subscriber.name} is of type ${subscriber.type}, which has no equality.`,
      hazards: [REWRITE, sideEffect('Queries on the subscriber must cast the column from text.')],
      work: { ...alterTable(definerOf(context, pair.subscriber, subscriber), ...clauses), timeoutMs: SLOW_MS },
      unblocks: true,
    },
  ];
}

/** In binary, a built-in type's value is read as whatever type the subscriber's column has. */
function columnsSentInBinary({ snapshot, pairs }: Context): { pair: TablePair; column: MappedColumn }[] {
  if (!snapshot.subscriber?.subscription?.binary) return [];
  const differs = ({ source, subscriber }: MappedColumn): boolean =>
    source.builtIn !== subscriber.builtIn || source.isArray !== subscriber.isArray;
  return pairs.flatMap((pair) =>
    mappedColumns(pair)
      .filter(differs)
      .map((column) => ({ pair, column })),
  );
}

export function checkBinary(context: Context): Finding[] {
  return columnsSentInBinary(context).map(({ pair: { name: table }, column: { source, subscriber } }) => {
    const message = `${source.name} of ${table} is ${source.type} on the source and ${subscriber.type} on the subscriber, and the subscription sends values in binary. They stop the stream, or arrive wrong with no error.`;
    return critical('type-mismatch', message, approve(context, 'force-text-transfer'), { table, column: source.name });
  });
}

/** It comes before any change of type on the subscriber, and before a stand-in, which queued binary values would not fit. */
export function forceText(context: Context): Proposal[] {
  const { snapshot, pairs, dialect, now } = context;
  const atRisk = columnsSentInBinary(context);
  const subscription = snapshot.subscriber?.subscription;
  const isMigrating = pairs.some((pair) => pair.stored.changed && isStalledOn(context, pair));
  const isStuck = keepsFailing(context) || pairs.some(({ stored }) => stored.standIns.length > 0);
  if (!subscription?.binary || (atRisk.length === 0 && !(isMigrating && isStuck))) return [];
  const reason = 'values were sent in binary to a column of another type';
  const suspect = (level: Level): Effect[] =>
    onRows(...atRisk.flatMap(({ pair, column }) => suspectColumn(pair.source, column.source.attnum, reason, { level })));
  return [
    {
      kind: 'force-text-transfer',
      level: 'follow',
      reason: 'The subscription sends values in binary, and some have another type on the subscriber.',
      hazards: [sideEffect('Restarts the apply worker. The subscription goes on sending text afterwards.')],
      work: dialect.sendText(context),
      unblocks: true,
      // It may go by way of a disable, which the next tick must undo if this one is cut off.
      before: [OWN_CHANGE, ...(subscription.enabled ? [onStream({ stop: { by: 'us', at: now } })] : []), ...suspect('follow')],
      ifApproved: suspect('routine'),
      after: [TRY_AGAIN],
    },
  ];
}
