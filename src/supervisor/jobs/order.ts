import { randomUUID } from 'node:crypto';
import { THE_SERVICE } from '../../core/model/event.ts';
import { byUrgency, hasEnded, isActive, type Job, type JobKind, viewJob } from '../../core/model/job.ts';
import type { Link } from '../../core/model/link.ts';
import type { JobOrder } from '../../core/model/proposal.ts';
import { describeError } from '../../core/model/redact.ts';
import type { LinkState } from '../../core/model/state.ts';
import { isReplicated } from '../../core/model/table-state.ts';
import type { Lease } from '../ports/registry.ts';
import type { Services } from '../services.ts';

type Target = Pick<JobOrder, 'tableOid' | 'partitionOid'>;

export interface JobRequest {
  kind: JobKind;
  by: string;
  targets: Target[];
  reason: string;
  keepsExtra?: boolean | undefined;
  incremental?: boolean | undefined;
  routine?: boolean | undefined;
  bytesToLoad?: number | undefined;
}

/** Ids sort by age, which is how the newest jobs are listed. */
export function newJobId(createdAt: number): string {
  return `${createdAt.toString(36).padStart(9, '0')}-${randomUUID().slice(0, 8)}`;
}

/** Stores a job and adds it to the link's. Lanes pick it up from there. */
export async function orderJob(
  services: Services,
  lease: Lease,
  { kind, by, targets, reason, keepsExtra, incremental, routine, bytesToLoad }: JobRequest,
): Promise<string> {
  const { link } = lease;
  const { state } = link;
  const createdAt = services.clock();
  const id = newJobId(createdAt);
  const tables = targets.map((target) => jobTable(state, target));
  await services.jobs.put(link.id, {
    id,
    kind,
    by,
    createdAt,
    tables,
    keepsExtra: keepsExtra || undefined,
    incremental,
    routine,
    bytesToLoad,
  });
  state.jobs = [...state.jobs, id];
  if (kind === 'resync')
    state.resync = bytesToLoad === undefined ? { jobId: id, stage: 'clear' } : { jobId: id, stage: 'load', isFirstCopy: true };
  const replicated = Object.values(state.tables).filter(isReplicated);
  if (kind === 'verify' && tables.filter(({ rootOid }) => !rootOid).length >= replicated.length) state.verifiedAt = createdAt;
  await lease.save();
  const message = `Started a ${kind} job for ${tables.length === 1 ? tables[0]?.table : `${tables.length} tables`}. ${reason}`;
  await record(services, link, { by, message, jobId: id, at: createdAt });
  return id;
}

function jobTable({ tables }: LinkState, { tableOid, partitionOid }: Target): Job['tables'][number] {
  const stored = tables[tableOid];
  if (partitionOid === undefined) return { oid: tableOid, table: stored?.name ?? String(tableOid) };
  const partition = stored?.fingerprint.source.find(({ oid }) => oid === partitionOid);
  return { oid: partitionOid, table: partition?.name ?? String(partitionOid), rootOid: tableOid };
}

/** The jobs whose results the link's state has yet to take in. */
export async function unsettledJobs(services: Services, link: Link): Promise<Job[]> {
  const jobs = await Promise.all(link.state.jobs.map((id) => services.jobs.get(link.id, id)));
  return jobs.filter((job) => job !== undefined);
}

/** The tables that it has not reached are left to its next round. */
export async function cancelRoutineVerify(services: Services, link: Link, jobs: readonly Job[]): Promise<void> {
  for (const job of jobs.filter((each) => each.routine && isActive(each)))
    await services.jobs.put(link.id, { ...job, cancelledAt: services.clock() });
}

/** Drops the jobs that have ended from the link's state, which has taken in their results. */
export async function retireJobs(services: Services, link: Link, jobs: readonly Job[]): Promise<void> {
  for (const job of jobs.filter((each) => !isActive(each))) {
    const { state, error, tables } = viewJob({ ...job, cutover: undefined }, services.clock());
    const total = (count: 'missing' | 'extra' | 'changed' | 'repaired'): string =>
      `${tables.reduce((sum, table) => sum + table[count], 0)} ${count}`;
    const outcome = error ?? `Rows: ${total('missing')}, ${total('extra')}, ${total('changed')}, ${total('repaired')}.`;
    const at = [...job.work.values()].reduce(
      (last, work) => Math.max(last, work.updatedAt),
      job.cancelledAt ?? job.createdAt + 1,
    );
    await record(services, link, { by: THE_SERVICE, message: `The ${job.kind} job ${state}. ${outcome}`, jobId: job.id, at });
  }
  link.state.jobs = jobs.filter(isActive).map(({ id }) => id);
}

/** The tables of a job that one lane still has to do. Under a limit on the load, the first lane does them all. */
export function shareOf({ jobLanes }: Services, { spec }: Link, job: Job, lane: number): Job['tables'] {
  const lanes = spec.verifyMaxLoad < 1 || job.routine ? 1 : jobLanes;
  return job.tables.filter(({ oid }, index) => index % lanes === lane && !hasEnded(job.work.get(oid)));
}

/** How many ranges of a table one lane copies at once. It takes over the sessions of the lanes that have none left to load. */
export function sessionsOf(services: Services, link: Link, job: Job): number {
  const lanes = Array.from({ length: services.jobLanes }, (_, lane) => shareOf(services, link, job, lane));
  const busy = lanes.filter((share) => share.some(({ oid }) => !job.work.get(oid)?.loaded)).length;
  return link.spec.verifyMaxLoad < 1 ? 1 : Math.floor(services.jobLanes / Math.max(1, busy));
}

/** Asks for every lane that has work. Lanes never ask for themselves, so this is also what revives one that died. */
export async function dispatchJobs(services: Services, link: Link, jobs: readonly Job[]): Promise<void> {
  const active = byUrgency(jobs, services.clock());
  for (let lane = 0; lane < services.jobLanes; lane++) {
    if (!active.some((job) => shareOf(services, link, job, lane).length > 0)) continue;
    await services.queue
      .work(link.spec.name, lane)
      .catch((error) => services.log.error('could not queue a job', { link: link.spec.name, error: describeError(error) }));
  }
}

async function record(
  services: Services,
  link: Link,
  event: { by: string; message: string; jobId: string; at: number },
): Promise<void> {
  services.log.info(event.message, { link: link.spec.name, jobId: event.jobId });
  await services.registry.record(link, { ...event, type: 'job', at: new Date(event.at).toISOString() }, event.jobId);
}
