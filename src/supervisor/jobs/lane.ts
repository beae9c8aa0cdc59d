import { setTimeout as sleep } from 'node:timers/promises';
import { afterSlice, nextTask, waiting } from '../../core/data/job-progress.ts';
import type { Context } from '../../core/model/context.ts';
import { byUrgency, hasEnded, type Job, type TableWork } from '../../core/model/job.ts';
import { tableEntries } from '../../core/model/state.ts';
import { contextOf } from '../../core/tables/pairs.ts';
import { type LinkConnections, withConnections } from '../connections.ts';
import { DatabaseFailure, Failure } from '../failure.ts';
import { observeChanges } from '../judge.ts';
import type { Reading } from '../observe.ts';
import type { RowWorker } from '../ports/row-worker.ts';
import type { Services } from '../services.ts';
import { sessionsOf, shareOf, unsettledJobs } from './order.ts';

/** Between rounds a lane reads the link again, and so notices a cancellation, a pause or a changed table. */
const ROUND_MS = 3000;
/** That reading grows with the link's tables. Rounds grow with it, or the time of a job would grow as their square. */
const ROUND_MS_PER_TABLE = 2;
const LONGEST_ROUND_MS = 20_000;
/** The longest that a round may take, with a slice that overshoots. */
const ROUND_LIMIT_MS = 90_000;
/** The share of the time that the routine verify works. Its rests leave the lane free, and a later check dispatches it again. */
const ROUTINE_LOAD = 0.05;
const IDLE_ROUNDS = 5;
const IDLE_PAUSE_MS = 400;
const TABLES_PER_BATCH = 200;

/** A job's table or partition, the link's table that it belongs to, and a context that has the pair of that one. */
interface Target {
  oid: number;
  rootOid: number;
  context: Context;
}

type Round = 'worked' | 'waited' | 'nothing-to-do';

/**
 * Works on one share of a link's job tables until there is no more to do, or `deadline` is near, or `signal` fires.
 * It does not hold the link's lease, so checks go on beside it.
 */
export async function workLane(
  services: Services,
  name: string,
  lane: number,
  deadline: number,
  signal?: AbortSignal,
): Promise<void> {
  const linkId = (await services.registry.getBrief(name))?.id;
  const roundLimit = (): number => Math.min(deadline, Date.now() + ROUND_LIMIT_MS);
  const lease = linkId && (await services.jobs.acquireLane(linkId, lane, roundLimit()));
  if (!lease) return;
  try {
    let idle = 0;
    do {
      const link = await services.registry.get(name);
      if (link?.id !== linkId || link.state.phase === 'deleting') return;
      const jobs = await unsettledJobs(services, link);
      if (!byUrgency(jobs, services.clock()).some((job) => shareOf(services, link, job, lane).length > 0)) return;
      const restMs = link.spec.verifyMaxLoad < 1 ? restsUntil(jobs) - Date.now() : 0;
      if (restMs > 0) {
        await sleep(Math.min(restMs, ROUND_MS));
        continue;
      }
      const beganAt = services.clock();
      const round = await withConnections(services, link, roundLimit(), (connections) => {
        const rows = services.openRowWorker((side) => connections.endpoint(side));
        return workRound(connections, rows, lane, beganAt).finally(() => rows.close());
      });
      if (round === 'nothing-to-do') return;
      idle = round === 'waited' ? idle + 1 : 0;
      if (idle > 0) await sleep(IDLE_PAUSE_MS);
    } while (
      idle < IDLE_ROUNDS &&
      !signal?.aborted &&
      Date.now() + 10 * ROUND_MS < deadline &&
      (await lease.extend(roundLimit()))
    );
  } finally {
    await lease.release();
  }
}

function restsUntil(jobs: readonly Job[]): number {
  return jobs.flatMap(({ work }) => [...work.values()]).reduce((last, work) => Math.max(last, work.progress?.restsUntil ?? 0), 0);
}

async function workRound(connections: LinkConnections, rows: RowWorker, lane: number, beganAt: number): Promise<Round> {
  const { services, link } = connections;
  // Suspicions that this observation raises are not stored, and a tick will give their serials to others.
  const answers = link.state.lastSuspicion;
  const reading = await observeChanges(connections);
  const tableCount = tableEntries(link.state).length;
  const until = Date.now() + Math.min(Math.max(ROUND_MS, ROUND_MS_PER_TABLE * tableCount), LONGEST_ROUND_MS);
  let [worked, waited, mustRest] = [false, false, false];
  for (const job of byUrgency(reading.jobs, services.clock())) {
    const share = shareOf(services, link, job, lane);
    const sessions = job.bytesToLoad === undefined ? 1 : sessionsOf(services, link, job);
    let [ended, hasNews] = [0, false];
    for (const { oid, rootOid, context } of withContexts(reading, share)) {
      if (mustRest || (worked && Date.now() > until)) break;
      const before = job.work.get(oid);
      const work = await workTable(
        services,
        rows,
        context,
        { job, tableOid: rootOid, sessions },
        before ?? { oid, startedAt: services.clock(), updatedAt: 0 },
        answers,
        until,
      );
      const updatedAt = services.clock();
      const rest = job.routine && { restsUntil: Math.ceil(beganAt + (updatedAt - beganAt) / ROUTINE_LOAD) };
      if (work !== before || rest) await services.jobs.saveWork(link.id, job.id, { ...work, updatedAt, ...rest });
      if (hasEnded(work)) ended++;
      const hasEndedPass = work.pruned !== before?.pruned || work.loaded !== before?.loaded;
      // That a table is equal can wait for the others, or for the next scheduled check.
      hasNews ||= ended === share.length || (hasEnded(work) && !work.progress?.equal) || hasEndedPass;
      mustRest = (work.progress?.restsUntil ?? 0) > Date.now();
      if (work.waiting) waited = true;
      else worked = true;
    }
    if (hasNews) await services.queue.check(link.spec.name);
  }
  if (worked) return 'worked';
  return waited ? 'waited' : 'nothing-to-do';
}

/** A round reaches only some of a large link's tables, so the two sides are set against each other a batch at a time. */
function* withContexts({ observation, jobs }: Reading, share: Job['tables']): Generator<Target> {
  for (let start = 0; start < share.length; start += TABLES_PER_BATCH) {
    const batch = share.slice(start, start + TABLES_PER_BATCH).map(({ oid, rootOid = oid }) => ({ oid, rootOid }));
    const context = contextOf(observation, jobs, [...new Set(batch.map(({ rootOid }) => rootOid))]);
    for (const table of batch) yield { ...table, context };
  }
}

async function workTable(
  services: Services,
  rows: RowWorker,
  context: Context,
  order: { job: Job; tableOid: number; sessions: number },
  work: TableWork,
  answers: number,
  until: number,
): Promise<TableWork> {
  const next = nextTask(context, order, work, answers);
  if (!('task' in next)) return next;
  try {
    const deadline = Math.max(until, Date.now() + ROUND_MS / 2);
    const progress = await rows.runSlice({ ...next.task, sessions: order.sessions }, next.work.progress, deadline);
    return afterSlice(next.work, next.task, progress, services.clock());
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    // A statement that met a migration half-way is built again from the catalogs in the next round.
    const mayPass =
      error instanceof DatabaseFailure && (error.transient || error.loginRejected || /^42(703|P01)/.test(error.sqlState ?? ''));
    return mayPass ? waiting(work, error.message, services.clock()) : { ...next.work, error: error.message };
  }
}
