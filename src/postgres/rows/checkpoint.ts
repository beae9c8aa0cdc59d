import * as z from 'zod';
import type { RowProgress } from '../../core/model/row-task.ts';
import { DIFFERENCE_KINDS, type DifferenceKind } from '../../core/model/row-task.ts';
import type { Difference } from './difference.ts';
import { type Cursor, cursorSchema } from './scan/scanner.ts';

/** Where the work on a table stands between two slices. */
export interface Checkpoint {
  /** Null once the scan of this pass has reached the end. */
  cursor: Cursor | null;
  pass: number;
  /** The source's snapshot when this pass began: it tells whether the source was written to since. */
  snapshot: string;
  repaired: Difference;
  repairedInPass: boolean;
  /** What this pass found and left as it was. A later pass finds it again. */
  unrepaired: Difference;
  obstacle: string | null;
  /** Under a policy that counts first: the only kind of difference that the pass before found, which this one writes. */
  writes?: DifferenceKind;
}

const differenceSchema = z.object({ missing: z.number(), extra: z.number(), changed: z.number() });

/** A job outlives an upgrade, so the stored keys never change their names. */
const storedSchema = z.object({
  cursor: cursorSchema.nullable(),
  pass: z.number(),
  snapshot: z.string(),
  mended: differenceSchema,
  mendedInPass: z.boolean(),
  unmended: differenceSchema,
  obstacle: z.string().nullable(),
  writes: z.enum(DIFFERENCE_KINDS).optional(),
});

export function loadCheckpoint(progress: RowProgress | undefined): Checkpoint | undefined {
  const stored = storedSchema.safeParse(progress?.checkpoint).data;
  if (!stored) return undefined;
  const { mended: repaired, mendedInPass: repairedInPass, unmended: unrepaired, ...rest } = stored;
  return { ...rest, repaired, repairedInPass, unrepaired };
}

export function storedCheckpoint({
  repaired,
  repairedInPass,
  unrepaired,
  writes,
  ...rest
}: Checkpoint): z.infer<typeof storedSchema> {
  return { ...rest, mended: repaired, mendedInPass: repairedInPass, unmended: unrepaired, ...(writes && { writes }) };
}
