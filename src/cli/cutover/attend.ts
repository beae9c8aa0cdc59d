import { ApiError } from '../../client/api-error.ts';
import type { ReplorchClient } from '../../client/client.ts';
import type { CutoverOptions } from '../../client/shapes.ts';
import { isUnderWay } from '../../client/wording/comparison.ts';
import { stepsByHand } from '../../client/wording/pastable-sql.ts';
import { hasSwitched, isBeforePause } from '../../core/model/cutover.ts';
import type { JobView } from '../../core/model/job.ts';
import { BY_HAND } from '../../core/sql/fence.ts';
import type { Context } from '../context.ts';
import { CommandError, EXIT } from '../exit.ts';
import { followJob } from '../follow.ts';
import { sqlView } from '../views/plan.ts';
import { type CutoverFlags, type OwedHook, runHook } from './hooks.ts';

export interface Attendance {
  flags: CutoverFlags;
  /** Runs once all but the pause is done. If it throws, the cutover is cancelled. */
  whenReady?: () => Promise<void>;
  /** What is asked of the cutover besides the flags. */
  request?: CutoverOptions;
  /** Stores what is owed, or that nothing is any more, for a run that comes after a kill. */
  owe?: (hook: OwedHook | undefined) => Promise<void>;
  /** How long a step from the pause on may keep failing before the command ends. */
  patienceMs?: number;
  /** Ends the wait, up to just before the pause. */
  signal?: AbortSignal;
}

export async function cutoverUnderWay(client: ReplorchClient, name: string): Promise<JobView | undefined> {
  return (await client.jobs(name)).jobs.find((job) => job.cutover && isUnderWay(job));
}

/** Starts a cutover, or takes up the one that is under way, and sees it to its end. */
export async function attendCutover(context: Context, name: string, attendance: Attendance): Promise<JobView> {
  const { client, output } = context;
  const { flags, whenReady, signal, patienceMs } = attendance;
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
  const { jobId } = earlier ?? (await client.cutover(name, { ...request, ...attendance.request, hold }));
  const until = (isThere: (job: JobView) => boolean): Promise<JobView> =>
    followJob(
      client,
      name,
      jobId,
      undefined,
      patient((job) => {
        if (job.cutover && isBeforePause(job.cutover)) signal?.throwIfAborted();
        return isThere(job);
      }, patienceMs),
    );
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

async function pause(context: Context, name: string, jobId: string, attendance: Attendance): Promise<void> {
  const { client } = context;
  const { flags, owe } = attendance;
  const { subscriber } = (await client.get(name)).locations;
  const variables = {
    REPLORCH_NEW_HOST: subscriber?.host ?? '',
    REPLORCH_NEW_PORT: String(subscriber?.port ?? ''),
    REPLORCH_NEW_DATABASE: subscriber?.database ?? '',
  };
  const hook = { jobId, variables };
  if (flags.after ?? flags.onFailure) await owe?.(hook);
  const isPrepared = await run(context, '--before', flags.before, hook);
  const answer = isPrepared ? await client.proceed(name, jobId).catch(unlessDown) : undefined;
  // Without an answer, only a cancellation or the job itself can tell whether the pause has begun.
  if (!answer?.cutover || isBeforePause(answer.cutover)) await client.cancelJob(name, jobId).catch(unlessDown);
  if (await runOwedHook(context, name, hook, attendance, answer)) await owe?.(undefined);
}

/** Runs --after or --on-failure, once it is settled which side takes writes. It answers whether that worked. */
export async function runOwedHook(
  context: Context,
  name: string,
  hook: OwedHook,
  { flags, patienceMs }: Attendance,
  known?: JobView,
): Promise<boolean> {
  const isSettled = ({ cutover }: JobView): boolean => !cutover || !(isBeforePause(cutover) || cutover.step === 'switching');
  const { cutover } =
    known && isSettled(known)
      ? known
      : await followJob(context.client, name, hook.jobId, undefined, patient(isSettled, patienceMs));
  const [flag, command] = cutover && hasSwitched(cutover) ? ['--after', flags.after] : ['--on-failure', flags.onFailure];
  return run(context, flag, command, hook);
}

async function run({ output }: Context, flag: string, command: string | undefined, { variables }: OwedHook): Promise<boolean> {
  const hasWorked = await runHook(command, variables);
  if (!hasWorked) {
    output.say(`The command of ${flag} failed.`);
    process.exitCode = EXIT.failed;
  }
  return hasWorked;
}

/** From the pause on, a cutover tries a step until it works. This ends the wait for it once that has failed for too long. */
export function patient(isThere: (job: JobView) => boolean, patienceMs = Number.POSITIVE_INFINITY): (job: JobView) => boolean {
  let failingSince: number | undefined;
  return (job) => {
    const { cutover, waitingFor } = job;
    failingSince = cutover && !isBeforePause(cutover) && waitingFor ? (failingSince ?? Date.now()) : undefined;
    if (!cutover || failingSince === undefined || Date.now() - failingSince < patienceMs) return isThere(job);
    throw new CommandError('attention', heldUp(job));
  };
}

function heldUp({ cutover, waitingFor }: JobView): string {
  const writes =
    cutover && hasSwitched(cutover) ? 'Writes have moved, but the cutover' : 'Neither side may be taking writes: the cutover';
  const cause = `${writes} is not finished, and waits for ${waitingFor}.`;
  return `${cause} Run the same command again once both servers answer. If one is gone for good, add --clean-up --force.`;
}

function unlessDown(error: unknown): undefined {
  if (error instanceof ApiError) return undefined;
  throw error;
}
