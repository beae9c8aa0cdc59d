import type { JobView } from '../../core/model/job.ts';
import type { SideBySide } from '../../core/schema/side-by-side.ts';
import { counted } from './quantities.ts';

type ColumnPair = SideBySide['columns'][number];

/** How a column differs between the two sides, or undefined if it does not. */
export function columnDifference({ source, subscriber, replicated }: ColumnPair): string | undefined {
  if (!source) return 'only on the subscriber';
  if (!replicated) return undefined;
  if (!subscriber) return 'missing on the subscriber';
  if (source.name !== subscriber.name) return 'renamed';
  if (source.type !== subscriber.type) return 'types differ';
  if (source.key !== subscriber.key) return 'keys differ';
  return subscriber.notNull && !source.notNull ? 'stricter on the subscriber' : undefined;
}

export function describeType({ type, notNull, key }: NonNullable<ColumnPair['source']>): string {
  return `${type}${key ? ', key' : notNull ? ', not null' : ''}`;
}

/** The rows that a job has compared, found to differ, and repaired. */
export function jobTotals({ tables }: JobView): { rows: number; differing: number; repaired: number } {
  const sum = (count: (table: JobView['tables'][number]) => number): number =>
    tables.reduce((total, table) => total + count(table), 0);
  return {
    rows: sum(({ rows }) => rows),
    differing: sum(({ missing, extra, changed }) => missing + extra + changed),
    repaired: sum(({ repaired }) => repaired),
  };
}

export function isUnderWay({ state }: Pick<JobView, 'state'>): boolean {
  return state === 'queued' || state === 'running';
}

export function formatKey(key: Record<string, string | null>): string {
  return `(${Object.entries(key)
    .map(([column, value]) => `${column}=${value ?? 'NULL'}`)
    .join(', ')})`;
}

/** One line for the tables that were verified incrementally, and one for each reason why others were not. */
export function verifyMethods({ tables }: JobView): string[] {
  const methods = tables.map(({ incremental, fullBecause }) =>
    incremental ? 'incremental' : fullBecause && `in full, because ${fullBecause}`,
  );
  return [...new Set(methods)].filter(Boolean).map((method) => {
    const [first, ...others] = tables.filter((_, place) => methods[place] === method);
    return `${first?.table}${others.length > 0 ? ` and ${counted(others.length, 'other table')}` : ''}: ${method}.`;
  });
}
