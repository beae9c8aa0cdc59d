import * as z from 'zod';
import type { Table } from './structure.ts';

/** How many of a conflict's rows are shown with their values. */
export const ROWS_SHOWN = 100;

/** Which rows of the subscriber's table to read, by their keys, and which of their columns. */
export interface CollisionQuery {
  target: Table;
  keys: Record<string, string>[];
  /** The row that collides with each. */
  sourceRows: Collision['source'][];
  columns: string[];
}

const rowSchema = z.record(z.string(), z.string().nullable());

/** Two rows with one key. The source's lacks the columns that its change does not carry. */
const collisionSchema = z.object({
  subscriber: rowSchema.describe('The row that remove-conflicting-rows deletes'),
  source: rowSchema.describe('The row that a skip leaves out'),
});
export type Collision = z.infer<typeof collisionSchema>;

const conflictViewSchema = z.object({
  table: z.string(),
  constraint: z.string(),
  actionId: z.string().describe('The action that deletes these rows. It has another id once one of them has changed'),
  lsn: z.string().describe('What a skip is asked for with'),
  count: z.number().describe('How many rows collide, counted up to 10,000'),
  columns: z.array(z.string()),
  withheld: z.array(z.string()).describe('Columns that excludeColumns keeps out, or that the role may not read'),
  rows: z.array(collisionSchema).describe(`The first ${ROWS_SHOWN}. A long value is cut down to where the two rows differ`),
});
export type ConflictView = z.infer<typeof conflictViewSchema>;

export const conflictsSchema = z.object({
  conflicts: z.array(conflictViewSchema),
  ahead: z.array(conflictViewSchema).describe('Rows that only transactions behind the stalled one collide with'),
});
