import * as z from 'zod';
import { cutoverRecordSchema, cutoverViewSchema } from './cutover.ts';
import { NO_ROWS, rowCountsSchema, rowProgressSchema } from './row-task.ts';

const jobKindSchema = z.enum(['resync', 'repair', 'fill', 'verify']);
export type JobKind = z.infer<typeof jobKindSchema>;

/** What was ordered. Only `cancelledAt` and `cutover` ever change. */
export const jobOrderSchema = z.object({
  id: z.string(),
  kind: jobKindSchema,
  by: z.string(),
  createdAt: z.number(),
  /** For a repair that nobody has allowed to delete. */
  keepsExtra: z.boolean().optional(),
  /** For a verify that may leave out the values of rows that nobody has written since the last one. */
  incremental: z.boolean().optional(),
  /** For the routine verify, which gives way to every other job. */
  routine: z.boolean().optional(),
  /** For a resync that begins with the first copy: the size of the source's tables. */
  bytesToLoad: z.number().optional(),
  cancelledAt: z.number().optional(),
  /** Where one partition is read by itself, `rootOid` is the link's table that it belongs to. */
  tables: z.array(z.object({ oid: z.number(), table: z.string(), rootOid: z.number().optional() })),
  /** Set if it is the verify that a cutover begins with. People are shown the two as one job. */
  cutover: cutoverRecordSchema.optional(),
});
export type OrderedJob = z.infer<typeof jobOrderSchema>;

/** Where one table of a job stands. */
export const tableWorkSchema = z.object({
  oid: z.number(),
  /** When its present pass over the table began. */
  startedAt: z.number(),
  updatedAt: z.number(),
  /** Its first copy has ended. The figures are those of its last slice's progress. */
  loaded: z.object({ bytes: z.number(), removals: z.number().optional() }).optional(),
  /** A resync's first pass has ended, having removed this many rows. */
  pruned: z.number().optional(),
  /** A digest of the task. A checkpoint means nothing once it changes. */
  shape: z.string().optional(),
  /** The newest suspicion that this pass can answer: one raised later may concern rows that it had already passed. Unset if it leaves columns out. */
  answers: z.number().optional(),
  /** For a fill: the source's attnums of the columns. */
  columns: z.array(z.number()).optional(),
  /** Other sources write to the table too, so extra rows are not counted. */
  shared: z.boolean().optional(),
  /** Why the link's state allows no incremental verify, though one was asked for. */
  fullBecause: z.string().optional(),
  progress: rowProgressSchema.optional(),
  /** For the routine verify: none of its tables is read before this time. */
  restsUntil: z.number().optional(),
  waiting: z.object({ for: z.string(), since: z.number() }).optional(),
  error: z.string().optional(),
});
export type TableWork = z.infer<typeof tableWorkSchema>;

export interface Job extends OrderedJob {
  work: Map<number, TableWork>;
}

export const firstCopySchema = z
  .object({ bytes: z.number(), totalBytes: z.number(), bytesPerSecond: z.number() })
  .describe("Set while a large first copy is made. The sizes are those on the source's disk");
export type FirstCopy = z.infer<typeof firstCopySchema>;

export const jobViewSchema = z.object({
  jobId: z.string(),
  kind: z.enum([...jobKindSchema.options, 'cutover']),
  state: z.enum(['queued', 'running', 'succeeded', 'failed', 'cancelled']),
  incremental: z.boolean().optional().describe('Of a verify: false if it hashes every row of every table'),
  routine: z.boolean().optional().describe('Set on the routine verify, which gives way to every other job'),
  /** From 0 to 1. */
  progress: z.number(),
  estimatedSecondsLeft: z.number().nullable(),
  firstCopy: firstCopySchema.optional(),
  by: z.string(),
  createdAt: z.string(),
  waitingFor: z.string().optional(),
  error: z.string().optional(),
  tables: z.array(
    z.object({
      table: z.string(),
      ...rowCountsSchema.shape,
      progress: z.number(),
      incremental: z.boolean().optional(),
      fullBecause: z.string().optional().describe('Why every row was hashed, though an incremental verify was asked for'),
      error: z.string().optional(),
    }),
  ),
  cutover: cutoverViewSchema.optional(),
});
export type JobView = z.infer<typeof jobViewSchema>;

export function hasEnded(work: TableWork | undefined): boolean {
  return work?.error !== undefined || work?.progress?.done === true;
}

function jobState(job: Job): JobView['state'] {
  const works = job.tables.map(({ oid }) => job.work.get(oid));
  if (job.cancelledAt !== undefined) return 'cancelled';
  if (works.every(hasEnded)) return works.some((work) => work?.error !== undefined) ? 'failed' : 'succeeded';
  return job.work.size > 0 ? 'running' : 'queued';
}

export function isActive(job: Job): boolean {
  return ['queued', 'running'].includes(jobState(job));
}

/** The jobs to work on now. Repairing goes before checking, and then the older job first. The routine verify only runs alone. */
export function byUrgency(jobs: readonly Job[], now: number): Job[] {
  const rank = (job: Job): number => jobKindSchema.options.indexOf(job.kind);
  const active = jobs.filter(isActive);
  const urgent = active.filter(({ routine }) => !routine);
  if (urgent.length > 0) return urgent.toSorted((one, other) => rank(one) - rank(other) || one.createdAt - other.createdAt);
  return active.filter(({ work }) => [...work.values()].every(({ restsUntil = 0 }) => restsUntil <= now));
}

/** Each suspect table asks, and one job may have thousands. */
const oidsOfJobs = new WeakMap<Job['tables'], Map<number, number[]>>();

/** What the job reads, by the OID of the link's table: the table itself, or some of its partitions. */
function oidsOf({ tables }: Job): Map<number, number[]> {
  const known = oidsOfJobs.get(tables);
  if (known) return known;
  const oids = new Map<number, number[]>();
  for (const { oid, rootOid = oid } of tables) oids.set(rootOid, [...(oids.get(rootOid) ?? []), oid]);
  oidsOfJobs.set(tables, oids);
  return oids;
}

/** Whether a job of one of these kinds still has this table to do. The routine verify is too slow to count. */
export function isUnderWay(jobs: readonly Job[], tableOid: number, kinds: readonly JobKind[]): boolean {
  const hasTable = (job: Job): boolean => (oidsOf(job).get(tableOid) ?? []).some((oid) => !hasEnded(job.work.get(oid)));
  return jobs.some((job) => kinds.includes(job.kind) && !job.routine && job.cancelledAt === undefined && hasTable(job));
}

/** Undefined once the first copy has ended, and for any other job. */
export function viewFirstCopy(job: Job, now: number): FirstCopy | undefined {
  if (job.bytesToLoad === undefined || !isActive(job)) return undefined;
  const works = job.tables.map(({ oid }) => job.work.get(oid));
  if (works.every((work) => work?.loaded || hasEnded(work))) return undefined;
  const bytesOf = (work: TableWork | undefined): number =>
    work?.loaded?.bytes ?? (work?.progress?.bytes ?? 0) * (work?.progress?.fraction ?? 0);
  const bytes = Math.round(works.reduce((sum, work) => sum + bytesOf(work), 0));
  const bytesPerSecond = Math.round((1000 * bytes) / Math.max(1, now - job.createdAt));
  return { bytes, totalBytes: Math.max(1, bytes, job.bytesToLoad), bytesPerSecond };
}

export function viewJob(job: Job, now: number): JobView {
  const tables = job.tables.map(({ oid, table }) => {
    const work = job.work.get(oid);
    const counts = (work?.shape && work.progress?.counts) || NO_ROWS;
    const pruned = work?.pruned ?? 0;
    const progress = hasEnded(work) ? 1 : (work?.progress?.fraction ?? 0);
    const fullBecause = work?.fullBecause ?? work?.progress?.fullBecause;
    const method = job.kind === 'verify' && { incremental: Boolean(job.incremental) && !fullBecause, fullBecause };
    return {
      table,
      ...counts,
      extra: counts.extra + pruned,
      repaired: counts.repaired + pruned,
      progress,
      ...method,
      error: work?.error,
    };
  });
  const works = [...job.work.values()];
  const state = jobState(job);
  const firstCopy = viewFirstCopy(job, now);
  const ofTables = tables.length === 0 ? 1 : tables.reduce((sum, table) => sum + table.progress, 0) / tables.length;
  const progress = firstCopy ? firstCopy.bytes / firstCopy.totalBytes : ofTables;
  const elapsedSeconds = (now - works.reduce((first, work) => Math.min(first, work.startedAt), now)) / 1000;
  const failed = tables.find((table) => table.error !== undefined);
  const waitingFor = state === 'running' ? works.find((work) => !hasEnded(work) && work.waiting)?.waiting?.for : undefined;
  // The pace so far says nothing about when a wait will end.
  const isMoving = state === 'running' && progress > 0 && waitingFor === undefined;
  const view: JobView = {
    jobId: job.id,
    kind: job.kind,
    state,
    incremental: job.kind === 'verify' ? tables.some(({ incremental }) => incremental) : undefined,
    routine: job.routine,
    progress,
    estimatedSecondsLeft: isMoving ? Math.ceil((elapsedSeconds * (1 - progress)) / progress) : null,
    firstCopy,
    by: job.by,
    createdAt: new Date(job.createdAt).toISOString(),
    waitingFor,
    error: failed && `${failed.table}: ${failed.error}`,
    tables,
  };
  if (!job.cutover) return view;
  const { outcome, error, setback } = job.cutover;
  return {
    ...view,
    kind: 'cutover',
    state: outcome ?? 'running',
    estimatedSecondsLeft: outcome ? null : view.estimatedSecondsLeft,
    waitingFor: outcome ? undefined : setback ? `another try: ${setback.message.replace(/\.$/, '')}` : view.waitingFor,
    error: outcome === 'failed' ? error : undefined,
    cutover: cutoverViewSchema.parse(job.cutover),
  };
}
