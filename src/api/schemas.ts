import * as z from 'zod';
import { leftoverSchema } from '../core/link/tear-down.ts';
import { actionSchema } from '../core/model/action.ts';
import { conflictsSchema } from '../core/model/collision.ts';
import { credentialIdSchema, secretFields } from '../core/model/credential.ts';
import { eventSchema, fleetEventSchema } from '../core/model/event.ts';
import { findingSchema } from '../core/model/finding.ts';
import { firstCopySchema, jobViewSchema } from '../core/model/job.ts';
import { differingKeysSchema, jobSummarySchema } from '../core/model/job-summary.ts';
import { fenceSchema, linkSummarySchema, locationsSchema } from '../core/model/link.ts';
import { LSN_PATTERN } from '../core/model/lsn.ts';
import { linkDumpSchema } from '../core/model/rehearsal.ts';
import { callerSchema, roleSchema } from '../core/model/role.ts';
import { directionSchema, linkSpecSchema, tableNameSchema } from '../core/model/spec.ts';
import { reportSchema, statusSchema, tableStatusSchema } from '../core/model/status.ts';
import { storedLoginSchema } from '../core/model/stored-login.ts';
import { strictObject } from '../core/model/strict-object.ts';
import { tokenNameSchema, tokenSchema } from '../core/model/token.ts';
import { sideBySideSchema } from '../core/schema/side-by-side.ts';
import { checkSecret } from '../supervisor/check-secret.ts';

/** Several for each table of the largest link. */
const MOST_ACTIONS = 50_000;

const replication = z.string();
const actions = z.array(actionSchema);
const findings = z.array(findingSchema);
const nextCursor = z.string().optional();
const anything = z.unknown().optional();

const jobTables = z.array(tableNameSchema).min(1).max(10_000).optional();

export const seenDirection = directionSchema.optional().describe('The direction that the caller saw. If it is no longer so, 409');

export const requests = {
  token: strictObject({ name: tokenNameSchema, role: roleSchema }),
  // A secret copied from RDS carries these other fields. They are stored as they come, for AWS's rotation functions.
  credential: strictObject({
    id: credentialIdSchema,
    ...secretFields,
    engine: anything,
    masterarn: anything,
    dbInstanceIdentifier: anything,
    dbClusterIdentifier: anything,
  }).superRefine(checkSecret),
  credentialId: strictObject({ id: credentialIdSchema }),
  heal: strictObject({
    from: seenDirection,
    planId: z.string().max(100).optional(),
    actions: z.array(z.string().max(100)).max(MOST_ACTIONS).optional(),
  }).refine(({ planId, actions: ids }) => planId !== undefined || ids === undefined, {
    path: ['planId'],
    message: 'is needed to approve actions',
  }),
  decline: strictObject({ actions: z.array(z.string().max(100)).min(1, 'name at least one id from the plan').max(MOST_ACTIONS) }),
  job: strictObject({ tables: jobTables, from: seenDirection }),
  differences: strictObject({ table: tableNameSchema, cursor: z.string().max(100_000).optional() }),
  verify: strictObject({
    tables: jobTables,
    incremental: z
      .boolean()
      .optional()
      .describe("Hash only the rows written since each table's last clean verify, and the keys of the rest"),
  }),
  resync: strictObject({ from: seenDirection }),
  skip: strictObject({ lsn: z.string().refine((text) => LSN_PATTERN.test(text), 'must be a WAL position, such as 0/16B3748') }),
};

export const answers = {
  caller: callerSchema,
  tokenCreated: tokenSchema.extend({ token: z.string() }),
  tokens: z.object({ tokens: z.array(tokenSchema) }),
  tokenRevoked: z.object({ name: z.string() }),
  stores: z.object({ schemes: z.array(z.string()) }),
  credential: z.object({ credentialId: z.string() }),
  credentialExists: z.object({ credentialId: z.string(), exists: z.boolean() }),
  storedLogin: storedLoginSchema,
  created: z.object({ replication, status: statusSchema, findings }),
  dryRun: z.object({ findings, actions, locations: locationsSchema, preflightId: z.string() }),
  readiness: z.object({ findings, actions, byHand: z.string() }),
  dryRunPending: z.object({ dryRunId: z.string() }),
  list: z.object({ replications: z.array(linkSummarySchema), nextCursor }),
  link: z.object({
    replication,
    ...linkSpecSchema.shape,
    ...reportSchema.shape,
    ...fenceSchema.shape,
    createdAt: z.string(),
    locations: locationsSchema,
  }),
  deleted: z.object({ replication, leftovers: z.array(leftoverSchema) }),
  health: z.object({
    replication,
    ...reportSchema.shape,
    direction: directionSchema,
    tables: z.array(tableStatusSchema),
    firstCopy: firstCopySchema.optional(),
    sourceLsn: z.string().nullable(),
    appliedLsn: z.string().nullable(),
  }),
  plan: z.object({ replication, planId: z.string(), actions, incomplete: z.literal(true).optional() }),
  actions: z.object({ replication, actions }),
  withdrawn: z.object({ replication }),
  conflicts: z.object({ replication, ...conflictsSchema.shape }),
  undeclined: z.object({ replication }),
  status: z.object({ replication, status: statusSchema }),
  refreshed: z.object({ replication, changed: z.boolean() }),
  events: z.object({ events: z.array(eventSchema), nextCursor }),
  fleetEvents: z.object({ events: z.array(fleetEventSchema), nextCursor }),
  structure: z.object({ replication, tables: z.array(sideBySideSchema) }),
  dump: linkDumpSchema,
  samples: z.object({
    replication,
    samples: z.array(z.object({ at: z.string(), lagBytes: z.number(), slotRetainedBytes: z.number() })),
  }),
  jobStarted: z.object({ jobId: z.string() }),
  job: jobViewSchema,
  jobs: z.object({ jobs: z.array(jobViewSchema) }),
  jobSummary: jobSummarySchema,
  differingKeys: differingKeysSchema,
  sequences: z.object({
    replication,
    sequences: z.array(
      z.object({ table: z.string(), column: z.string(), sequence: z.string(), from: z.string().nullable(), to: z.string() }),
    ),
  }),
};
