import * as z from 'zod';
import { qualifiedNameSchema } from './structure.ts';

/** From the mildest to the worst. */
export const VERDICTS = ['unaffected', 'unattended', 'needs-approval', 'breaks-source'] as const;
export type Verdict = (typeof VERDICTS)[number];

export function worstOf(verdicts: readonly Verdict[]): Verdict {
  return VERDICTS.findLast((verdict) => verdicts.includes(verdict)) ?? 'unaffected';
}

export const needsPerson = (verdict: Verdict): boolean => verdict === 'needs-approval' || verdict === 'breaks-source';

/** What a migration means for one table of a link. */
export interface RehearsedChange {
  /** Absent for what belongs to no table, such as a function. */
  table?: string | undefined;
  column?: string | undefined;
  verdict: Verdict;
  reason: string;
  /** What the link would run. */
  sql: string;
  /** Rows stop arriving until that has run. */
  stalls: boolean;
  /** The table is read or rewritten, and about how many rows it has, where that is known. */
  scansRows: boolean;
  rows?: number | undefined;
  /** The subscriber's own views and indexes that use what changes. */
  affects: string[];
  /** For `breaks-source`: how to write the migration instead. */
  safeWay?: string | undefined;
}

export interface PlacedChange extends RehearsedChange {
  link: string;
  file?: string | undefined;
  line?: number | undefined;
}

export const WRITES = ['insert', 'update', 'delete'] as const;
export type Write = (typeof WRITES)[number];

/** A function or procedure. One in a trusted language cannot itself reach beyond the server. */
export const routineSchema = z.object({ name: z.string(), body: z.string(), isTrusted: z.boolean() });
export type Routine = z.infer<typeof routineSchema>;

export const triggerSchema = z.object({
  name: z.string(),
  table: qualifiedNameSchema,
  tableOid: z.number(),
  /** Its function's bare name, and its signature as SQL. */
  routine: z.string(),
  signature: z.string(),
  writes: z.array(z.enum(WRITES)),
  firesAlways: z.boolean(),
  /** The table's, less the generated ones. `category` is a typcategory, and `label` an enum's first. */
  columns: z.array(
    z.object({
      name: z.string(),
      type: z.string(),
      baseType: z.string(),
      category: z.string(),
      label: z.string().nullable(),
      isRequired: z.boolean(),
      isIdentity: z.boolean(),
    }),
  ),
});
export type Trigger = z.infer<typeof triggerSchema>;

/** What one server knows that the definitions do not say. */
export const extrasSchema = z.object({
  roles: z.array(z.object({ name: z.string(), superuser: z.boolean(), bypassesRls: z.boolean(), memberOf: z.array(z.string()) })),
  /** They make the default privileges for the whole database, the roles' search paths, and the link's publications. */
  defaultPrivileges: z.array(z.string()),
  searchPaths: z.array(z.string()),
  publications: z.array(z.string()),
  /** The planner's estimate, by a table's OID. */
  rows: z.record(z.string(), z.number()),
});
export type Extras = z.infer<typeof extrasSchema>;

const dumpSchema = z.array(z.object({ label: z.string(), statements: z.array(z.string()) }));
export type Dump = z.infer<typeof dumpSchema>;

/** All that it takes to set up a link's two databases elsewhere, with no row but a migration ledger's. */
export const linkDumpSchema = z.object({
  /** The source's major version. */
  version: z.number(),
  database: z.string(),
  roles: extrasSchema.shape.roles,
  /** The role that the subscription logs in as, and the one that owns most of the link's tables. */
  replicator: z.string(),
  owner: z.string(),
  source: dumpSchema,
  subscriber: dumpSchema,
  ownsPublication: z.boolean(),
  tables: z.array(
    z.object({
      table: z.string(),
      columns: z.array(z.string()).optional(),
      where: z.string().optional(),
      rows: z.number().optional(),
    }),
  ),
  /** The subscriber's views and indexes that the source lacks. */
  subscribersOwn: z.array(z.string()),
});
export type LinkDump = z.infer<typeof linkDumpSchema>;
