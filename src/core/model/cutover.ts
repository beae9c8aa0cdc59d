import * as z from 'zod';
import { actionSchema } from './action.ts';
import { findingSchema } from './finding.ts';
import { linkNameSchema } from './spec.ts';
import { strictObject } from './strict-object.ts';

/** The findings that a person can accept. */
const IGNORABLE = ['schema-differs', 'left-behind', 'data-differs', 'grants-differ'];
export const LONGEST_HOLD_SECONDS = 30 * 86_400;
const MOST_TOGETHER = 500;
const PAUSE_RANGE = 'must be from 0.1 to 300 seconds';

export const cutoverRequestSchema = strictObject({
  /** The direction that the caller saw. If the link has turned round since, the cutover is refused. */
  from: z.enum(['forward', 'reversed']).optional(),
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
  /** How long it is held before it is given up. The default is an hour. */
  holdSeconds: z.number().min(1).max(LONGEST_HOLD_SECONDS).optional(),
  /** Other links, whose held cutovers switch in the same pause when this one proceeds: all of them, or none. */
  with: z.array(linkNameSchema).max(MOST_TOGETHER).optional(),
});
export type CutoverRequest = z.infer<typeof cutoverRequestSchema>;

export const readinessSchema = z.object({ findings: z.array(findingSchema), actions: z.array(actionSchema) });
export type Readiness = z.infer<typeof readinessSchema>;

/** The dry run of a cutover, where it takes too long for a call and a check has to make it. */
export const dryRunSchema = z.object({
  id: z.string(),
  request: cutoverRequestSchema,
  askedAt: z.number(),
  isBegun: z.boolean().optional(),
  answer: readinessSchema.optional(),
});

//  assessing -> fencing -> verifying -> preparing -> copying -> ready -> switching -> finishing -> tidying -> done
//      '-----------'-----------'------------'-----------'---------'---------'-------> undoing ----------------^
const BEFORE_PAUSE = ['assessing', 'fencing', 'verifying', 'preparing', 'copying', 'ready'] as const;
const stepSchema = z.enum([...BEFORE_PAUSE, 'switching', 'finishing', 'tidying', 'undoing', 'done']);
export type CutoverStep = z.infer<typeof stepSchema>;

/** How far the copy has come of what the stream does not carry. */
const copiedSchema = z.object({
  /** The subscriber has all that the source's transactions wrote whose IDs are older than this. */
  xid: z.string(),
  /** The versions of the tables for which that holds. */
  tables: z.array(z.string()),
  largeObjects: z.boolean(),
});
export type Copied = z.infer<typeof copiedSchema>;

/** What is kept of a cutover with its job. */
export const cutoverRecordSchema = z.object({
  ...cutoverRequestSchema.shape,
  step: stepSchema,
  /** When each step began, the present one last. */
  steps: z.array(z.object({ step: stepSchema, at: z.string() })),
  /** How long writes stood still. If the check that began the pause did not see it end, this is the most that it can have been. */
  pauseMs: z.number().nullable(),
  /** How long its DDL has stood in the queue for tables' locks in all. The application may have waited behind it. */
  queuedMs: z.number().optional(),
  /** Set once it is settled where writes go. Cleaning up may go on after that. */
  outcome: z.enum(['succeeded', 'failed', 'cancelled']).optional(),
  error: z.string().optional(),
  /** What refused it, or what is left for a person to do although it succeeded. */
  findings: z.array(findingSchema),
  /** Why the present step has failed so far, and since when. */
  setback: z.object({ message: z.string(), since: z.number() }).optional(),
  copied: copiedSchema.optional(),
  /** The OIDs of the subscriber's materialized views that have been refreshed. */
  refreshed: z.array(z.number()).optional(),
  /** Set from the pause until all is done that starts on the new primary only at the switch. These are the scripts among that. */
  atSwitch: z.array(z.string()).optional(),
  /** The version of both sides' catalogs that pg_dump last found equal, and the scripts that were then left for the switch. */
  judged: z.object({ version: z.string(), atSwitch: z.array(z.string()) }).optional(),
  /** Set if it shares the pause of another cutover, whose source's fence then decides for both. */
  decidedBy: z.object({ name: z.string(), jobId: z.string() }).optional(),
});
export type CutoverRecord = z.infer<typeof cutoverRecordSchema>;

export const cutoverViewSchema = cutoverRecordSchema.omit({
  outcome: true,
  error: true,
  setback: true,
  copied: true,
  refreshed: true,
  atSwitch: true,
  judged: true,
});

/** Whether writes may stand still or have moved, so that the link's own stream is not to be touched. */
export function isSwitching(cutover: CutoverRecord | undefined): boolean {
  return cutover?.step === 'switching' || cutover?.step === 'finishing';
}

export function isBeforePause({ step }: Pick<CutoverRecord, 'step'>): boolean {
  return BEFORE_PAUSE.some((each) => each === step);
}

/** Whether the subscriber has been opened for writes. */
export function hasSwitched({ steps }: Pick<CutoverRecord, 'steps'>): boolean {
  return steps.some(({ step }) => step === 'finishing');
}

/** A table whose rows no stream carries: an unlogged one, or one in which an extension keeps its configuration. */
const unstreamedTableSchema = z.object({
  oid: z.number(),
  schema: z.string(),
  name: z.string(),
  extension: z.string().nullable(),
  /** The WHERE clause with which pg_dump leaves out the extension's own rows, or nothing. */
  filter: z.string(),
  /** Less the generated ones. */
  columns: z.array(z.string()),
  /** It changes when the table is altered or rewritten. */
  version: z.string(),
  bytes: z.number(),
  owned: z.boolean(),
  readable: z.boolean(),
  writable: z.boolean(),
  fenced: z.boolean(),
  /** Besides the fence's. A foreign key has them too. */
  hasTriggers: z.boolean(),
});
export type UnstreamedTable = z.infer<typeof unstreamedTableSchema>;

/** Something that was written on the old primary after the switch. */
export interface LateWrite {
  /** A table's name, `large-objects` or `fence`. */
  object: string;
  message: string;
}

/** What belongs to a database as a whole, and to none of its schemas. */
export const databasePropertiesSchema = z.object({
  /** The tables that built-in subscriptions write to. */
  subscribed: z.array(z.object({ oid: z.number(), subscription: z.string() })),
  unstreamed: z.array(unstreamedTableSchema),
  extensions: z.array(z.string()),
  largeObjects: z.number(),
  largeObjectBytes: z.number(),
  /** The owners of the large objects that the login may not read. */
  largeObjectOwners: z.array(z.string()),
  /** The tables that were made WITH OIDS. */
  withOids: z.array(z.object({ schema: z.string(), name: z.string() })),
  /** The sequences that the login may not set. */
  foreignSequences: z.array(z.string()),
  /** The settings that start a writer's session in the role `replica`. A field is null where the setting is for all. */
  replicaSettings: z.array(z.object({ role: z.string().nullable(), database: z.string().nullable() })),
  /** Whether the server's own configuration does that. */
  isReplicaByDefault: z.boolean(),
  isReadOnly: z.boolean(),
  mayAdvanceOrigins: z.boolean(),
  /** The comment on the fence's schema, if there is such a schema. */
  fence: z.string().nullable(),
});
export type DatabaseProperties = z.infer<typeof databasePropertiesSchema>;
