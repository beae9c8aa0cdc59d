import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError } from '../client/api-error.ts';
import type { ReplorchClient } from '../client/client.ts';
import type { Answer } from '../client/shapes.ts';
import { isUnderWay, jobTotals } from '../client/wording/comparison.ts';
import { copyProgress } from '../client/wording/condition.ts';
import { STEP_MEANING } from '../client/wording/cutover.ts';
import { counted, formatBytes, formatSeconds } from '../client/wording/quantities.ts';
import type { JobView } from '../core/model/job.ts';
import { Progress } from './terminal/progress.ts';

const FIRST_POLL_MS = 50;
/** The end is then noticed within about this share of the time that was waited. */
const POLL_GROWTH = 1.04;
/** Each reading of a link's health queries both databases. */
const SLOWEST_POLL_MS = 2000;
/** A reading of a large link takes long, and must leave the service time for its work. */
const REST_PER_READING = 3;
/** Long enough for the service to be restarted. */
const OUTAGE_PATIENCE_MS = 60_000;

interface Watch<State> {
  read(): Promise<State>;
  isOver(state: State): boolean | Promise<boolean>;
  describe(state: State): [fraction: number | undefined, words: string];
  /** In epoch milliseconds. The last state is returned then, over or not. */
  deadline?: number | undefined;
}

/** Polls with a progress bar. Once the service has answered, a short outage of it does not end the wait. */
export async function follow<State>({
  read,
  isOver,
  describe,
  deadline = Number.POSITIVE_INFINITY,
}: Watch<State>): Promise<State> {
  const progress = new Progress();
  let state = await read();
  let answeredAt = Date.now();
  let readingMs = 0;
  try {
    for (
      let pause = FIRST_POLL_MS;
      !(await isOver(state)) && Date.now() < deadline;
      pause = Math.min(pause * POLL_GROWTH, SLOWEST_POLL_MS)
    ) {
      progress.update(...describe(state));
      await sleep(Math.max(0, Math.min(Math.max(pause, REST_PER_READING * readingMs), deadline - Date.now())));
      try {
        const askedAt = Date.now();
        state = await read();
        answeredAt = Date.now();
        readingMs = Math.min(answeredAt - askedAt, SLOWEST_POLL_MS);
      } catch (error) {
        if (!(error instanceof ApiError && error.transient) || Date.now() - answeredAt > OUTAGE_PATIENCE_MS) throw error;
      }
    }
    return state;
  } finally {
    progress.end();
  }
}

export function followJob(
  client: ReplorchClient,
  name: string,
  jobId: string,
  deadline?: number,
  isThere?: (job: JobView) => boolean,
): Promise<JobView> {
  return follow({
    deadline,
    read: () => client.job(name, jobId),
    isOver: (job) => isThere?.(job) || !isUnderWay(job),
    describe: (job) => {
      if (job.cutover && job.cutover.step !== 'verifying')
        return [
          undefined,
          `cutover: ${STEP_MEANING[job.cutover.step]}${job.waitingFor ? `, waiting for ${job.waitingFor}` : ''}`,
        ];
      const { rows, differing } = jobTotals(job);
      const left = job.estimatedSecondsLeft === null ? '' : `, about ${formatSeconds(job.estimatedSecondsLeft)} left`;
      const counts = `${counted(rows, 'row')}, ${counted(differing, 'difference')}`;
      return [job.progress, `${job.kind}: ${job.waitingFor ? `waiting for ${job.waitingFor}` : counts + left}`];
    },
  });
}

type Health = Answer<'health'>;

export function followHealth(
  client: ReplorchClient,
  name: string,
  isOver: (health: Health) => boolean | Promise<boolean>,
  deadline?: number,
): Promise<Health> {
  return follow({
    deadline,
    isOver,
    read: () => client.health(name),
    describe: (health) => {
      const { fraction, label } = copyProgress(health);
      if (health.status === 'copying') return [fraction, `${name}: ${label}`];
      const worst = health.findings.find(({ severity }) => severity !== 'info');
      return [undefined, `${name} is ${health.status}${worst ? ` (${worst.code})` : ''}, lag ${formatBytes(health.lagBytes)}`];
    },
  });
}
