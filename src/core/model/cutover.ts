import * as z from 'zod';
import { findingSchema } from './finding.ts';
import { strictObject } from './strict-object.ts';

/** The findings that a person can accept. */
const IGNORABLE = ['schema-differs', 'left-behind', 'data-differs', 'grants-differ'];
const PAUSE_RANGE = 'must be from 0.1 to 300 seconds';

export const cutoverRequestSchema = strictObject({
  maxPauseSeconds: z.number().min(0.1, PAUSE_RANGE).max(300, PAUSE_RANGE).default(10),
  reverse: z.boolean().default(true),
  ignore: z
    .array(
      z
        .string()
        .trim()
        .max(400)
        .refine(
          (text) => IGNORABLE.includes(text.split(':')[0] ?? ''),
          `must be one of ${IGNORABLE.join(', ')}, or that and a table, as in left-behind:public.audit`,
        ),
    )
    .max(10_000)
    .default([]),
  /** Under `mirror: all`, also bring what is in no schema: the database's owner, settings and grants, its publications and so on. */
  wholeDatabase: z.boolean().optional(),
  /** Without `reverse`, turn the link round all the same, as a released one. A resync then catches the old primary up. */
  resyncBack: z.boolean().optional(),
  /** Stop at `ready` until someone says to proceed. */
  hold: z.boolean().default(false),
});
export type CutoverRequest = z.infer<typeof cutoverRequestSchema>;

//  fencing -> verifying -> preparing -> ready -> switching -> finishing -> tidying -> done
//     '-----------'------------'----------'---------'-------> undoing ----------------^
const stepSchema = z.enum(['fencing', 'verifying', 'preparing', 'ready', 'switching', 'finishing', 'tidying', 'undoing', 'done']);
export type CutoverStep = z.infer<typeof stepSchema>;

/** What is kept of a cutover with its job. */
export const cutoverRecordSchema = z.object({
  ...cutoverRequestSchema.shape,
  step: stepSchema,
  /** When each step began, the present one last. */
  steps: z.array(z.object({ step: stepSchema, at: z.string() })),
  /** How long writes stood still. If the check that began the pause did not see it end, this is the most that it can have been. */
  pauseMs: z.number().nullable(),
  /** Set once it is settled where writes go. Cleaning up may go on after that. */
  outcome: z.enum(['succeeded', 'failed', 'cancelled']).optional(),
  error: z.string().optional(),
  /** What refused it. */
  findings: z.array(findingSchema),
  /** Why the present step has failed so far, and since when. */
  setback: z.object({ message: z.string(), since: z.number() }).optional(),
});
export type CutoverRecord = z.infer<typeof cutoverRecordSchema>;

export const cutoverViewSchema = cutoverRecordSchema.omit({ outcome: true, error: true, setback: true });

/** Whether writes may stand still or have moved, so that the link's own stream is not to be touched. */
export function isSwitching(cutover: CutoverRecord | undefined): boolean {
  return cutover?.step === 'switching' || cutover?.step === 'finishing';
}

export function isBeforePause({ step }: Pick<CutoverRecord, 'step'>): boolean {
  return ['fencing', 'verifying', 'preparing', 'ready'].includes(step);
}

/** Whether the subscriber has been opened for writes. */
export function hasSwitched({ steps }: Pick<CutoverRecord, 'steps'>): boolean {
  return steps.some(({ step }) => step === 'finishing');
}

/** What belongs to a database as a whole, and to none of its schemas. */
export const databasePropertiesSchema = z.object({
  /** The tables that built-in subscriptions write to. */
  subscribed: z.array(z.object({ oid: z.number(), subscription: z.string() })),
  largeObjects: z.number(),
  isReadOnly: z.boolean(),
  mayAdvanceOrigins: z.boolean(),
  /** The comment on the fence's schema, if there is such a schema. */
  fence: z.string().nullable(),
});
export type DatabaseProperties = z.infer<typeof databasePropertiesSchema>;
