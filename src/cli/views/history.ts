import type { Answer } from '../../client/shapes.ts';
import { formatBytes } from '../../client/wording/quantities.ts';
import { hanging, style } from '../terminal/style.ts';
import { table } from '../terminal/table.ts';
import { sqlView } from './plan.ts';

export function eventsView({ events, nextCursor }: Answer<'events' | 'fleetEvents'>): string[] {
  if (events.length === 0) return ['There are no events.'];
  return [
    ...events.flatMap(({ at, type, by, message, action, ...rest }) => [
      style.dim(`${toTheSecond(at)}  ${'replication' in rest ? `${rest.replication}: ` : ''}${type}, by ${by}`),
      hanging('    ', 4, message),
      ...(action ? sqlView(action.sql) : []),
    ]),
    ...(nextCursor ? ['', `For older events, add --cursor '${nextCursor}'`] : []),
  ];
}

export function samplesView({ samples }: Answer<'samples'>): string[] {
  if (samples.length === 0) return ['There are no samples yet.'];
  const rows = samples.map(({ at, lagBytes, slotRetainedBytes }) => [
    toTheSecond(at),
    formatBytes(lagBytes),
    formatBytes(slotRetainedBytes),
  ]);
  return table(['TIME', '>LAG', '>WAL RETAINED'], rows);
}

function toTheSecond(time: string): string {
  return time.replace(/\.\d+Z$/, 'Z');
}
