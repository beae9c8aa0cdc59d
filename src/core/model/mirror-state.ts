import * as z from 'zod';

/** A definition of the source's that the subscriber has yet to get. */
const awaitedSchema = z.object({
  /** The definition's own, and its id. */
  version: z.string(),
  /** Where the source stood when it was first seen. Rows before that may break it. */
  since: z.object({ lsn: z.string(), at: z.number() }),
  tries: z.number(),
  triedAt: z.number().optional(),
  /** Someone has approved its first step, and with that the rest. */
  approved: z.boolean().optional(),
  /** Its statements have run, so whatever the subscriber now prints for it says the same. */
  applied: z.boolean().optional(),
});
export type AwaitedDefinition = z.infer<typeof awaitedSchema>;

export const mirrorStateSchema = z.object({
  /** The key of each of the subscriber's definitions that the source has had too, by its id. Only these are ever dropped. */
  shared: z.record(z.string(), z.string()),
  /** The ids of the subscriber's objects that its own users made. Only a person lets the source's of the same name take one over. */
  own: z.array(z.string()).optional(),
  /** By key, the two versions of a definition that the servers print differently. */
  agreed: z.record(z.string(), z.string()),
  /** By key. */
  awaited: z.record(z.string(), awaitedSchema),
  /** By key, what apply could not evaluate. `version` is a digest of all whose change is reason to try again. */
  refused: z.record(z.string(), z.object({ version: z.string(), error: z.string() })).optional(),
});
export type MirrorState = z.infer<typeof mirrorStateSchema>;
