import * as z from 'zod';
import { serverSchema } from './server.ts';

/** What every engine's catalog queries must return. SQL says NULL where the snapshot says undefined. */
const orAbsent = <Value>(value: Value | null): Value | undefined => value ?? undefined;

export const publicationStateSchema = z.object({
  publication: z
    .object({ oid: z.number(), owner: z.string(), listsTables: z.boolean(), omits: z.array(z.string()) })
    .nullable()
    .transform(orAbsent),
  catalogVersion: z.string(),
});

export const publishedTableSchema = z.object({
  oid: z.number(),
  columns: z.array(z.string()),
  hasColumnList: z.boolean(),
  rowFilter: z.string().nullable(),
  filterColumns: z.array(z.string()),
  membership: z.string(),
});

const subscriptionSchema = z.object({
  oid: z.number(),
  enabled: z.boolean(),
  slotName: z.string().nullable(),
  publications: z.array(z.string()),
  latches: z.boolean(),
  errors: z.number().nullable(),
  version: z.string().nullable(),
  workerPid: z.number().nullable(),
  workedThrough: z.string().nullable().default(null),
  copyWorkerPid: z.number().nullable(),
  catchingUp: z.array(z.number()).default([]),
  blocked: z.object({ byPids: z.array(z.number()), seconds: z.number().nullable() }).nullable(),
  tables: z.array(z.object({ oid: z.number(), state: z.enum(['waiting', 'copying', 'ready']) })),
});

export const subscriberSchema = serverSchema.extend({
  subscription: subscriptionSchema.nullable().transform(orAbsent),
  canSubscribe: z.boolean(),
  bypassesTriggers: z.boolean(),
  freeWorkers: z.number(),
  freeOrigins: z.number(),
  copyWorkerLimit: z.number(),
  fedByOthers: z.array(z.number()),
});
