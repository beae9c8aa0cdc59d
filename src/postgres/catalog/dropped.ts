import * as z from 'zod';
import { DatabaseFailure, unlessServerRefused } from '../../supervisor/failure.ts';
import type { Session } from '../session.ts';

// Functions such as pg_get_indexdef look past the snapshot, and give NULL or an error for what has been dropped since.

/** An SQL condition on a relation. It looks past the snapshot too. */
export const stillExists = (oid: string): string => `pg_table_is_visible(${oid}) is not null`;

/** For `catch`: passes on any error that neither a drop nor a lock explains. */
export function unlessOvertaken(error: unknown): undefined {
  if (!(error instanceof z.ZodError)) unlessServerRefused(error);
}

/**
 * Reads again under the same snapshot, where `stillExists` now leaves out the table that was dropped. A new snapshot would only
 * show its successor, if a table is made anew many times a second.
 */
export async function despiteDrops<Result>(session: Session, read: () => Promise<Result>): Promise<Result> {
  await session.script('savepoint reading');
  try {
    return await read();
  } catch (error) {
    unlessOvertaken(error);
    if (error instanceof DatabaseFailure && error.transient) throw error;
    await session.script('rollback to reading');
    return read();
  }
}
