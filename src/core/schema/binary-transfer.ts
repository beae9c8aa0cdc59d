import type { Level } from '../model/action.ts';
import type { Context } from '../model/context.ts';
import { type Effect, OWN_CHANGE, onRows, onStream, TRY_AGAIN } from '../model/effect.ts';
import { sideEffect } from '../model/hazard.ts';
import { keepsFailing } from '../model/stream.ts';
import { suspectColumn } from '../model/suspicion.ts';
import { type MappedColumn, mappedColumns, type TablePair } from '../model/table-pair.ts';
import type { Difference, Fix } from './difference.ts';
import { isStalledOn } from './queued-changes.ts';

interface BinaryColumn {
  pair: TablePair;
  column: MappedColumn;
}

/** In binary, a built-in type's value is read as whatever type the subscriber's column has. */
export function findBinaryTransfer(context: Context): Difference[] {
  const { snapshot, pairs } = context;
  if (!snapshot.subscriber?.subscription?.binary) return [];
  const hasOtherType = ({ column: { source, subscriber } }: BinaryColumn): boolean =>
    source.builtIn !== subscriber.builtIn || source.isArray !== subscriber.isArray;
  const atRisk = pairs.flatMap((pair) => mappedColumns(pair).map((column) => ({ pair, column }))).filter(hasOtherType);
  const fix = forceText(context, atRisk);
  if (atRisk.length === 0) {
    // The catalogs may agree again, while queued values are of a type that the column had for a while.
    const isMigrating = pairs.some((pair) => pair.stored.changed && isStalledOn(context, pair));
    const isStuck = keepsFailing(context) || pairs.some(({ stored }) => stored.standIns.length > 0);
    return isMigrating && isStuck ? [{ kind: 'binary-transfer', text: 'Queued values were sent in binary.', fix }] : [];
  }
  return atRisk.map(({ pair: { name: table }, column: { source, subscriber } }) => ({
    kind: 'binary-transfer',
    table,
    column: source.name,
    text: `${source.name} of ${table} is ${source.type} on the source and ${subscriber.type} on the subscriber, and the subscription sends values in binary.`,
    harm: { code: 'type-mismatch', severity: 'critical', effect: 'They stop the stream, or arrive wrong with no error.' },
    fix,
  }));
}

function forceText(context: Context, atRisk: BinaryColumn[]): Fix {
  const { snapshot, dialect, now } = context;
  const suspect = (level: Level): Effect[] =>
    onRows(...atRisk.flatMap(({ pair, column }) => suspectColumn(pair.source, column.source.attnum, 'binary-values', { level })));
  // It may go by way of a disable, which the next tick must undo if this one is cut off.
  const stop = snapshot.subscriber?.subscription?.enabled ? [onStream({ stop: { by: 'us', at: now } })] : [];
  return {
    kind: 'force-text-transfer',
    cause: 'source-changed',
    table: undefined,
    reason: 'The subscription sends values in binary, and some have another type on the subscriber.',
    hazards: [sideEffect('Restarts the apply worker. The subscription goes on sending text afterwards.')],
    work: dialect.sendText(context),
    unblocks: true,
    before: [OWN_CHANGE, ...stop, ...suspect('follow')],
    ifApproved: suspect('routine'),
    after: [TRY_AGAIN],
  };
}
