import { type Context, slotOf } from './context.ts';
import type { TablePair } from './table-pair.ts';

/** Whether a large first copy has loaded the table, and there is no slot yet. Nothing writes to it then, and no WAL is kept. */
export function isLoadedAndIdle(context: Context, pair: TablePair | undefined): boolean {
  const { resync } = context.state;
  if (!resync?.isFirstCopy || !pair || slotOf(context)) return false;
  return context.jobs.some(({ id, work }) => id === resync.jobId && work.get(pair.source.oid)?.loaded !== undefined);
}
