import { checkFencedSource } from '../../core/link/resync.ts';
import { isActive, type Job, type JobView, viewJob } from '../../core/model/job.ts';
import type { Link } from '../../core/model/link.ts';
import { isReplicated } from '../../core/model/table-state.ts';
import { withConnections } from '../connections.ts';
import { cancelCutover } from '../cutover/requests.ts';
import { Failure } from '../failure.ts';
import { assertObserved } from '../inspect.ts';
import { judge } from '../judge.ts';
import {
  assertActive,
  assertNoCutover,
  assertNotPaused,
  assertNotReleased,
  assertSetUp,
  getBriefLink,
  getLink,
  recordRequest,
  withLease,
} from '../lease.ts';
import type { BriefLink } from '../ports/registry.ts';
import { refuseIfCritical } from '../register.ts';
import { observeForResync } from '../release.ts';
import type { Call, Services } from '../services.ts';
import { tick } from '../tick.ts';
import { dispatchJobs, orderJob, unsettledJobs } from './order.ts';

const MOST_ACTIVE_JOBS = 20;
const JOBS_LISTED = 20;
/** Each table of a job is an item to read and a part of the answer, so of a large link fewer of the ended jobs are listed. */
const MOST_TABLES_LISTED = 20_000;

export function startJob(
  services: Services,
  name: string,
  kind: 'verify' | 'repair' | 'resync',
  { tables, incremental }: { tables?: string[] | undefined; incremental?: boolean | undefined },
  call: Call,
): Promise<string> {
  return withLease(services, name, call, async (lease) => {
    const { link } = lease;
    const { state } = link;
    if (kind !== 'resync') assertNotReleased(link);
    (kind === 'verify' || state.release ? assertActive : assertNotPaused)(link);
    if (kind === 'resync') assertNoCutover(link);
    assertSetUp(link);
    const context = await withConnections(services, link, call.deadline, async (connections) =>
      kind === 'resync' ? observeForResync(connections) : (await judge(connections)).context,
    );
    if (context.jobs.filter(({ routine }) => !routine).length >= MOST_ACTIVE_JOBS) {
      const message = `${name} has ${MOST_ACTIVE_JOBS} jobs under way. Wait for one, or cancel one.`;
      throw new Failure('conflict', 'too-many-jobs', message);
    }
    assertObserved(context);
    if (kind !== 'verify') refuseIfCritical(checkFencedSource(context), `No ${kind} was started.`);
    const running = context.jobs.find((job) => job.kind === 'resync' && isActive(job));
    if (kind === 'resync' && running) {
      await lease.release();
      return running.id;
    }
    if (kind === 'repair' && link.state.gap && !running) {
      throw new Failure(
        'refused',
        `${link.state.gap}-lost`,
        `${name} has lost its ${link.state.gap}, so no repair would last. Use resync.`,
      );
    }
    const jobId = await orderJob(services, lease, {
      kind,
      by: call.by,
      targets: chosenTables(link, tables).map((tableOid) => ({ tableOid })),
      incremental,
      reason: 'It was asked for.',
    });
    if (kind === 'verify') {
      // It needs nothing done first, and its lanes ask for a check once they have a result.
      await dispatchJobs(services, link, await unsettledJobs(services, link));
      await lease.release();
    } else await tick(services, lease, call);
    return jobId;
  });
}

function chosenTables({ state, spec }: Link, names: string[] | undefined): number[] {
  const replicated = Object.entries(state.tables).filter(([, table]) => isReplicated(table));
  const oids = new Map(replicated.map(([oid, table]) => [table.name, Number(oid)]));
  return [...new Set(names ?? oids.keys())].map((name) => {
    const oid = oids.get(name);
    if (oid !== undefined) return oid;
    throw new Failure(
      'malformed',
      'malformed',
      `tables: ${spec.name} does not replicate ${name}. Its health lists the tables that it does.`,
    );
  });
}

async function findJob(services: Services, name: string, link: BriefLink, jobId: string): Promise<Job> {
  const job = await services.jobs.get(link.id, jobId);
  if (!job) throw new Failure('not-found', 'not-found', `${name} has no job ${jobId}. Jobs are kept for 30 days.`);
  return withCutover(job, link);
}

/** While a cutover lasts, the link's state says how far it is. */
function withCutover(job: Job, { state: { cutover } }: BriefLink): Job {
  return cutover?.jobId === job.id ? { ...job, cutover } : job;
}

export async function readJob(services: Services, name: string, jobId: string): Promise<JobView> {
  return viewJob(await findJob(services, name, await getBriefLink(services, name), jobId), services.clock());
}

export async function listJobs(services: Services, name: string): Promise<JobView[]> {
  const link = await getBriefLink(services, name);
  const jobs: Job[] = [];
  let tablesListed = 0;
  for (const id of await services.jobs.recent(link.id, JOBS_LISTED)) {
    const isUnderWay = link.state.jobs.includes(id) || link.state.cutover?.jobId === id;
    const job = tablesListed < MOST_TABLES_LISTED || isUnderWay ? await services.jobs.get(link.id, id) : undefined;
    if (job) jobs.push(job);
    tablesListed += job?.tables.length ?? 0;
  }
  // A process that died between storing a job and adding it to its link left one that nobody was told of and nothing will run.
  const wasOrdered = (job: Job): boolean =>
    job.cutover
      ? job.cutover.outcome !== undefined || link.state.cutover?.jobId === job.id
      : !isActive(job) || link.state.jobs.includes(job.id);
  return jobs.filter(wasOrdered).map((job) => viewJob(withCutover(job, link), services.clock()));
}

/** Lanes notice at the end of their slice. What was repaired stays repaired. */
export async function cancelJob(services: Services, name: string, jobId: string, call: Call): Promise<JobView> {
  const link = await getLink(services, name);
  const job = await findJob(services, name, link, jobId);
  if (job.cutover) {
    if (!job.cutover.outcome) await cancelCutover(services, name, jobId, call);
    return readJob(services, name, jobId);
  }
  if (isActive(job)) {
    job.cancelledAt = services.clock();
    await services.jobs.put(link.id, job);
    await recordRequest(services, link, call, `Cancelled the ${job.kind} job ${jobId}.`);
  }
  return viewJob(job, services.clock());
}
