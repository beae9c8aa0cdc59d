import { DatabaseFailure } from '../../../supervisor/failure.ts';
import type { ComparedTable, Comparison } from '../comparison.ts';
import { type RangeTotal, totalOf, totalSchema } from './key-ranges.ts';

/** 2 GB at the usual block size. It must be one statement: between two, an update could carry a row past the scan. */
const MOST_PAGES = 262_144;
const LONGEST_MS = 15_000;
const QUERY_CANCELED = '57014';

/**
 * One sequential scan of each side, for an incremental verify, the keys of a prune, and a table that has just been loaded. Those
 * are likely to be equal, and following the index costs more than the hashing.
 * Gives the number of rows if that proves them equal. It cannot say where they differ, as they do while changes are on their way.
 */
export async function provedInOneScan({ source, subscriber, task }: Comparison): Promise<number | undefined> {
  const isLikelyEqual = task.mode === 'prune' || (task.mode === 'repair' && task.removals !== undefined);
  const isFit = ({ recentChecksum, facts }: ComparedTable): boolean =>
    (isLikelyEqual || recentChecksum !== undefined) && facts.allPages <= MOST_PAGES;
  if (!isFit(source) || !isFit(subscriber) || task.ignores.length > 0) return undefined;
  const [there, here] = await Promise.all([total(source), total(subscriber)]);
  return there && here && there.count === here.count && there.sum === here.sum ? there.count : undefined;
}

async function total({ session, rows, checksum, recentChecksum = checksum }: ComparedTable): Promise<RangeTotal | undefined> {
  try {
    return (await session.withTimeout(LONGEST_MS, () => session.rows(totalSchema, totalOf(recentChecksum, rows))))[0];
  } catch (error) {
    if (error instanceof DatabaseFailure && error.sqlState === QUERY_CANCELED) return undefined;
    throw error;
  }
}
