import * as z from 'zod';
import { lsnSchema } from '../../core/model/lsn.ts';
import { supports, type Versioned } from '../../core/model/versions.ts';
import { orAbsent } from '../capabilities.ts';
import type { Session } from '../session.ts';
import { readFields, rowsOf, serverSchema } from './server.ts';
import { KnownValues, unlessKnown, unlessKnownSchema } from './unless-known.ts';

// What every engine's catalog queries must return.

export const publicationStateSchema = z.object({
  publication: z
    .object({
      oid: z.number(),
      owner: z.string(),
      listsTables: z.boolean(),
      omits: z.array(z.string()),
      viaRoot: z.boolean().nullable(),
      missing: z.array(z.string()).optional(),
      isMixed: z.boolean().optional(),
      xmin: z.string(),
    })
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
  xmin: z.string(),
  sendsTruncate: z.boolean(),
});

const subscriptionSchema = z.object({
  oid: z.number(),
  owner: z.string().nullish(),
  cannotBecome: z.array(z.string()).nullish(),
  enabled: z.boolean(),
  slotName: z.string().nullable(),
  publications: z.array(z.string()),
  disablesOnError: z.boolean(),
  errors: z.number().nullable(),
  xmin: z.string().nullable(),
  originLsn: lsnSchema.nullable(),
  skips: z.boolean(),
  binary: z.boolean(),
  twoPhase: z.boolean(),
  filtersOrigin: z.boolean(),
  workerPid: z.number().nullable(),
  connecting: z.boolean(),
  workedThrough: lsnSchema.nullable().default(null),
  copyWorkerPid: z.number().nullable(),
  catchingUp: z.array(z.number()).default([]),
  blocked: z.object({ byPids: z.array(z.number()), seconds: z.number().nullable(), table: z.string().nullable() }).nullable(),
  tables: z.array(z.object({ oid: z.number(), state: z.enum(['waiting', 'copying', 'ready']), xmin: z.string().nullish() })),
});

export const subscriberSchema = serverSchema.extend({
  subscription: subscriptionSchema.nullable().transform(orAbsent),
  canSubscribe: z.boolean(),
  ownersApply: z.boolean().optional(),
  bypassesTriggers: z.boolean(),
  freeWorkers: z.number(),
  freeOrigins: z.number(),
  copyWorkerLimit: z.number(),
  fedByOthers: z.array(z.number()),
  carriedBack: z.array(z.number()),
  statsResetAt: z.string(),
});

const lastTables = new KnownValues(subscriptionSchema.shape.tables);
const withKnownTablesSchema = subscriberSchema.extend({
  subscription: subscriptionSchema.extend({ tables: unlessKnownSchema }).nullable(),
});

/** The subscription's `tables`, for `readWithKnownTables`. */
export const tablesUnlessKnown = (query: string): string => unlessKnown(`to_json(${rowsOf(query)})`, '$1');

export async function readWithKnownTables(
  session: Session,
  key: string,
  fields: string,
): Promise<z.infer<typeof subscriberSchema>> {
  const known = lastTables.recall(`${session.address} ${key}`);
  const { subscription, ...rest } = await readFields(session, withKnownTablesSchema, fields, [known.digest]);
  return { ...rest, subscription: subscription ? { ...subscription, tables: known.take(subscription.tables) } : undefined };
}

/** pg_subscription_rel, without the sequences that it has from 19 on. */
export const SUBSCRIBED_TABLES = `(select srsubid, srrelid, srsubstate, xmin from pg_subscription_rel
  where not exists(select from pg_sequence where seqrelid = srrelid))`;

/**
 * pg_subscription, as far as any role may read it. On 13 that leaves out `oid`, which is then looked up by the name. A name
 * is found only in the current database, so the others' rows must be gone by then.
 */
export function subscriptions(server: Versioned): string {
  if (supports(server, 'readableSubscriptionOid')) return 'pg_subscription';
  return `(select (pg_get_object_address('subscription', array[subname::text], '{}')).objid as oid,
      subdbid, subname, subowner, subenabled, subslotname, subpublications
    from pg_subscription where subdbid = (select oid from pg_database where datname = current_database()) offset 0)`;
}
