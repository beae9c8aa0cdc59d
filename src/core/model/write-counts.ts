import * as z from 'zod';
import { positionSchema } from './table-state.ts';

/** A server's `n_tup_ins + n_tup_upd + n_tup_del`. They include writes that were rolled back, and sessions report them late. */
export interface WriteCounts {
  /** Changes whenever counts may have been zeroed. Null if the server does not count, with `track_counts` off. */
  epoch: string | null;
  /** By the table's OID. One that was never written to is left out. */
  byTable: Record<string, number>;
}

/** A table's counts, summed over its partitions, and when they were first seen to stand so. */
const sightingSchema = z.object({
  source: z.number(),
  subscriber: z.number(),
  since: positionSchema,
  /** While the table has no baseline: the highest surplus seen so far. */
  highest: z.number().optional(),
  /** While its surplus is below the baseline: the sum of the subscriber's counts once the stream had passed `since`. */
  linkTotal: z.number().optional(),
});
export type Sighting = z.infer<typeof sightingSchema>;

/** What changes from one reading of the counts to the next. A table that stands at its baseline has no part in it. */
export const writeWatchSchema = z.object({
  /** Both servers'. */
  epoch: z.string(),
  /** When the counts of every table were last read. */
  readAt: z.number(),
  nextRoutineAt: z.number(),
  /** By the OID of the source's table. */
  sightings: z.record(z.string(), sightingSchema),
  /** The apply worker that was last seen. */
  workerPid: z.number().optional(),
  /** Changes up to here may have been applied, rolled back and applied again, which the subscriber counts twice. */
  retriedUntil: positionSchema.optional(),
});
export type WriteWatch = z.infer<typeof writeWatchSchema>;
