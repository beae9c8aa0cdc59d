import * as z from 'zod';
import type { Table } from './structure.ts';

/**
 * - verify: count the rows that differ, and change nothing.
 * - repair: make the subscriber's rows equal the source's, through the fence, and verify what was touched.
 * - fill: as repair, but only set `fillColumns` in rows that both sides have; never insert or delete.
 * - load: with no stream yet, copy the rows range by range. It proves nothing.
 * - prune: with the stream stopped, delete the subscriber's rows whose key the source lacks. No fence.
 */
export type RowMode = 'verify' | 'repair' | 'fill' | 'load' | 'prune';

export const DIFFERENCE_KINDS = ['missing', 'extra', 'changed'] as const;
export type DifferenceKind = (typeof DIFFERENCE_KINDS)[number];

/** Where both servers stood when a comparison began. A row that was written later has an xmin at or above its side's. */
export const horizonSchema = z.object({
  /** Each side's oldest running transaction, as an xid8. */
  source: z.string().regex(/^\d+$/),
  subscriber: z.string().regex(/^\d+$/),
  /** Digests of what must stay as it is for the horizon to hold. */
  servers: z.string(),
  tables: z.string(),
});
export type Horizon = z.infer<typeof horizonSchema>;

/** The work on one table. It is built afresh from the catalogs for every slice. */
export interface RowTask {
  mode: RowMode;
  source: Table;
  subscriber: Table;
  /** The replicated columns; both tables have them under these names. */
  columns: string[];
  fillColumns: string[];
  /** Generated columns that each side computes for itself. They are compared, and a repair has the subscriber compute them again. */
  computed: string[];
  /** Replicated columns that identify a row on the source. Empty for a keyless table. */
  key: string[];
  /** The published row filter, as the source prints it. Only ever run on the source. */
  rowFilter: string | null;
  /**
   * Neither counted nor repaired: `extra` where another link feeds the table too, and whatever the publication leaves out.
   * With `extra`, no row is ever deleted. With `changed`, a fill has nothing to do.
   */
  ignores: DifferenceKind[];
  /** If false, extra rows are counted and kept, and a prune does nothing. */
  mayDelete: boolean;
  /**
   * Another link carries the subscriber's writes to this table back to the source. Writes are then made under a
   * replication origin, and a fill only replaces NULLs.
   */
  carriedBack: boolean;
  /** It may hold rows that the source has lost. One of them can look right because an equal row is on its way. */
  stale: boolean;
  /** The slot whose confirmed position tells how far the subscriber has applied. Undefined if the stream is lost. */
  slotName: string | undefined;
  /** For a verify: the slice keeps the key of every row that differs, and ends once it has this many. */
  keysWanted?: number;
  /** Makes a verify incremental: the horizon of a job that found the rows equal. */
  since?: Horizon | undefined;
  /** The share of the time that it may keep a server busy. */
  maxLoad: number;
  /** Set after a load, as in its progress. If the source has counted no more since, there is nothing to prune. */
  removals?: number | undefined;
  /** How many sessions a load may have on each side. */
  sessions?: number;
  /** For a load: the subscriber's name of each of `columns`, and whether a table that has rows is left as it is. */
  load?: { targets: string[]; isSeeded: boolean } | undefined;
}

/** Totals for one table so far. `missing`, `extra` and `changed` count what was found, repaired or not. */
export const rowCountsSchema = z.object({
  rows: z.number(),
  missing: z.number(),
  extra: z.number(),
  changed: z.number(),
  repaired: z.number(),
  sampleKeys: z.array(z.record(z.string(), z.string().nullable())),
  sampleKinds: z.array(z.enum(DIFFERENCE_KINDS).nullable()).optional().describe('How the row of each of sampleKeys differs'),
});
export type RowCounts = z.infer<typeof rowCountsSchema>;

export const NO_ROWS: RowCounts = { rows: 0, missing: 0, extra: 0, changed: 0, repaired: 0, sampleKeys: [] };

/** Where the work on one table stands. Stored in the registry between slices. */
export const rowProgressSchema = z.object({
  counts: rowCountsSchema,
  /** From 0 to 1. */
  fraction: z.number(),
  done: z.boolean(),
  /** Once done: whether the rows (for a fill, the filled columns) were proved equal. */
  equal: z.boolean(),
  /** Set when the slice ended because it could not go on, such as behind a stalled stream. */
  waitingFor: z.string().optional(),
  /** Once done and not equal: why a repair or fill left rows unrepaired. It holds no row value. */
  obstacle: z.string().optional(),
  /** For a load: the size of the source's table. */
  bytes: z.number().optional(),
  /** For a load: how many UPDATEs and DELETEs the source had counted for the table when that began. */
  removals: z.number().optional(),
  /** As of the first slice. */
  horizon: horizonSchema.optional(),
  /** Set if some rows' values were not hashed. */
  incremental: z.boolean().optional(),
  /** Why the task's `since` was of no use. */
  fullBecause: z.string().optional(),
  /** To keep to `maxLoad`, no slice may start before this time. */
  restsUntil: z.number().optional(),
  /** The row worker's own bookmark. A few kilobytes at most. */
  checkpoint: z.json().optional(),
});
export type RowProgress = z.infer<typeof rowProgressSchema>;
