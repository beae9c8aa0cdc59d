import * as z from 'zod';
import { type JobView, jobViewSchema } from './job.ts';
import { rowCountsSchema } from './row-task.ts';

const tableResultSchema = jobViewSchema.shape.tables.element;
export type TableResult = z.infer<typeof tableResultSchema>;

const briefJobSchema = jobViewSchema
  .omit({ tables: true })
  .extend({ totals: z.object({ rows: z.number(), differing: z.number(), repaired: z.number() }) });
export type BriefJob = z.infer<typeof briefJobSchema>;

/** A link's jobs without the thousands of tables in which they found nothing. */
export const jobSummarySchema = z.object({
  jobs: z.array(briefJobSchema).describe('Newest first'),
  differences: z.array(tableResultSchema).describe('What the last job to finish each table found there, and did not repair'),
});

/** A page of the rows that differ in one table. */
export const differingKeysSchema = z.object({
  keys: rowCountsSchema.shape.sampleKeys,
  kinds: rowCountsSchema.shape.sampleKinds.unwrap().describe('How the row of each of the keys differs'),
  nextCursor: z.string().optional().describe('Set until the whole table has been read, also on a page with no key'),
});
export type DifferingKeys = z.infer<typeof differingKeysSchema>;

function briefJob({ tables, ...job }: JobView): BriefJob {
  const sum = (count: (table: TableResult) => number): number => tables.reduce((total, table) => total + count(table), 0);
  return {
    ...job,
    totals: { rows: sum(({ rows }) => rows), differing: sum(differing), repaired: sum(({ repaired }) => repaired) },
  };
}

/** `jobs` come newest first. */
export function summarizeJobs(jobs: readonly JobView[]): z.infer<typeof jobSummarySchema> {
  // A cutover that has succeeded may have turned the link round, and "missing" in an older job then means the other server.
  const turn = jobs.findIndex(({ kind, state }) => kind === 'cutover' && state === 'succeeded');
  const finished = (turn < 0 ? jobs : jobs.slice(0, turn))
    .filter(({ kind }) => kind !== 'fill')
    .flatMap(({ tables }) => tables.filter((table) => table.progress === 1 && (!table.error || differing(table) > 0)));
  const last = new Map<string, TableResult>();
  for (const result of finished) if (!last.has(result.table)) last.set(result.table, result);
  return { jobs: jobs.map(briefJob), differences: [...last.values()].filter((result) => differing(result) > result.repaired) };
}

function differing({ missing, extra, changed }: TableResult): number {
  return missing + extra + changed;
}
