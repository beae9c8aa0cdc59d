import { ApiError } from '../../client/api-error.ts';
import type { ReplorchClient } from '../../client/client.ts';
import { isUnderWay } from '../../client/wording/comparison.ts';
import { stepsByHand } from '../../client/wording/pastable-sql.ts';
import { hasSwitched, isBeforePause } from '../../core/model/cutover.ts';
import type { JobView } from '../../core/model/job.ts';
import { BY_HAND } from '../../core/sql/fence.ts';
import type { Context } from '../context.ts';
import { EXIT } from '../exit.ts';
import { followJob } from '../follow.ts';
import { sqlView } from '../views/plan.ts';
import { type CutoverFlags, runHook } from './hooks.ts';

export interface Attendance {
  flags: CutoverFlags;
  /** Runs once all but the pause is done. If it throws, the cutover is cancelled. */
  whenReady?: () => Promise<void>;
  /** Runs once writes have moved, before the user's own command. */
  whenSwitched?: () => Promise<void>;
  /** Ends the wait, except from just before the pause until the clients have been told of its end. */
  signal?: AbortSignal;
}

export async function cutoverUnderWay(client: ReplorchClient, name: string): Promise<JobView | undefined> {
  return (await client.jobs(name)).jobs.find((job) => job.cutover && isUnderWay(job));
}

/** Starts a cutover, or takes up the one that is under way, and sees it to its end. */
export async function attendCutover(context: Context, name: string, attendance: Attendance): Promise<JobView> {
  const { client, output } = context;
  const { flags, whenReady, signal } = attendance;
  const request = { maxPauseSeconds: flags.maxPause, reverse: flags.reverse, ignore: flags.ignore ?? [] };
  const hold = Boolean(whenReady ?? flags.before ?? flags.after);
  let earlier = await cutoverUnderWay(client, name);
  // One that has yet to pause is taken up only if it would do the same.
  const isSame = ({ maxPauseSeconds, reverse, ignore }: typeof request): boolean =>
    JSON.stringify({ maxPauseSeconds, reverse, ignore }) === JSON.stringify(request);
  if (earlier?.cutover && isBeforePause(earlier.cutover) && !(isSame(earlier.cutover) && earlier.cutover.hold === hold)) {
    await client.cancelJob(name, earlier.jobId);
    earlier = undefined;
  }
  output.say('', 'Keep this at hand:', ...stepsByHand(BY_HAND).flatMap((step) => [...sqlView(step), '']));
  const { jobId } = earlier ?? (await client.cutover(name, { ...request, hold }));
  const until = (isThere: (job: JobView) => boolean): Promise<JobView> =>
    followJob(client, name, jobId, undefined, (job) => {
      signal?.throwIfAborted();
      return isThere(job);
    });
  if (hold) {
    const job = await until(({ cutover }) => !cutover || cutover.step === 'ready' || !isBeforePause(cutover));
    if (job.cutover?.step === 'ready') {
      await whenReady?.().catch(async (error: unknown) => {
        await client.cancelJob(name, jobId);
        throw error;
      });
      signal?.throwIfAborted();
      await uninterrupted(() => pause(context, name, jobId, attendance));
    }
  }
  return until(() => false);
}

async function uninterrupted(work: () => Promise<void>): Promise<void> {
  const signals = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
  const ignore = (): void => undefined;
  for (const signal of signals) process.on(signal, ignore);
  try {
    await work();
  } finally {
    for (const signal of signals) process.off(signal, ignore);
  }
}

async function pause(
  { client, output }: Context,
  name: string,
  jobId: string,
  { flags, whenSwitched }: Attendance,
): Promise<void> {
  const { subscriber } = (await client.get(name)).locations;
  const variables = {
    REPLORCH_NEW_HOST: subscriber?.host ?? '',
    REPLORCH_NEW_PORT: String(subscriber?.port ?? ''),
    REPLORCH_NEW_DATABASE: subscriber?.database ?? '',
  };
  const run = async (flag: string, command: string | undefined): Promise<boolean> => {
    const hasWorked = await runHook(command, variables);
    if (!hasWorked) {
      output.say(`The command of ${flag} failed.`);
      process.exitCode = EXIT.failed;
    }
    return hasWorked;
  };
  const answer = (await run('--before', flags.before)) ? await client.proceed(name, jobId).catch(unlessDown) : undefined;
  let job = answer;
  // Without an answer, only a cancellation or the job itself can tell whether the pause has begun.
  if (!job?.cutover || isBeforePause(job.cutover)) await client.cancelJob(name, jobId).catch(unlessDown);
  const isSettled = ({ cutover }: JobView): boolean => !cutover || !(isBeforePause(cutover) || cutover.step === 'switching');
  if (!job || !isSettled(job)) job = await followJob(client, name, jobId, undefined, isSettled);
  if (!job.cutover || !hasSwitched(job.cutover)) {
    await run('--on-failure', flags.onFailure);
    return;
  }
  try {
    await whenSwitched?.();
  } finally {
    await run('--after', flags.after);
  }
}

function unlessDown(error: unknown): undefined {
  if (error instanceof ApiError) return undefined;
  throw error;
}
