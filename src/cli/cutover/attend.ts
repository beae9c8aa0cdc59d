import { ApiError } from '../../client/api-error.ts';
import type { ReplorchClient } from '../../client/client.ts';
import type { CutoverOptions } from '../../client/shapes.ts';
import { isUnderWay } from '../../client/wording/comparison.ts';
import { stepsByHand } from '../../client/wording/pastable-sql.ts';
import { byHand } from '../../core/cutover/by-hand.ts';
import { hasSwitched, isBeforePause } from '../../core/model/cutover.ts';
import type { JobView } from '../../core/model/job.ts';
import type { Context } from '../context.ts';
import { CommandError, EXIT } from '../exit.ts';
import { followJob } from '../follow.ts';
import { sqlView } from '../views/plan.ts';
import { type CutoverFlags, type OwedHook, runHook } from './hooks.ts';

/** A list that is not empty. */
export type Several<Item> = [Item, ...Item[]];

export interface Attendance {
  flags: CutoverFlags;
  /** Runs once all but the pause is done. If it throws, the cutover is cancelled. */
  whenReady?: () => Promise<void>;
  /** Is asked after --before. If it answers false, the cutover is cancelled. */
  mayPause?: () => Promise<boolean>;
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

/** A link whose writes are to move, and what is asked of its cutover besides the flags. */
export interface Attended {
  name: string;
  request: CutoverOptions;
}

export interface Started {
  name: string;
  jobId: string;
}

/** Starts each link's cutover, or takes up the one that is under way, and sees them to their end. They share one pause. */
export async function attendCutover(context: Context, links: Several<Attended>, attendance: Attendance): Promise<JobView> {
  const { client, output } = context;
  const { flags, whenReady, signal, patienceMs } = attendance;
  const [first, ...others] = links;
  const hold = others.length > 0 || Boolean(whenReady ?? flags.before ?? flags.after);
  const decider = others.length > 0 ? (await client.get(first.name)).locations.source?.database : undefined;
  output.say('', 'Keep this at hand:', ...stepsByHand(byHand(decider)).flatMap((step) => [...sqlView(step), '']));
  const ofFlags = { maxPauseSeconds: flags.maxPause, reverse: flags.reverse, ignore: flags.ignore ?? [], hold };
  const together = others.length > 0 ? { with: others.map(({ name }) => name) } : {};
  const started: Several<Started> = [await start(client, first.name, { ...ofFlags, ...first.request, ...together })];
  const until = ({ name, jobId }: Started, isThere: (job: JobView) => boolean): Promise<JobView> => {
    const isOver = (job: JobView): boolean => {
      if (job.cutover && isBeforePause(job.cutover)) signal?.throwIfAborted();
      return isThere(job);
    };
    return followJob(client, name, jobId, undefined, patient(isOver, patienceMs));
  };
  const areReady = async (): Promise<boolean> => {
    for (const each of started) {
      const { cutover } = await until(each, (job) => !job.cutover || job.cutover.step === 'ready' || !isBeforePause(job.cutover));
      if (cutover?.step !== 'ready') return false;
    }
    return true;
  };
  const orCancelled = <Result>(work: Promise<Result> | undefined): Promise<Result> | undefined =>
    work?.catch(async (error: unknown) => {
      await cancelHeld(client, started);
      throw error;
    });

  for (const { name, request } of others)
    await orCancelled(start(client, name, { ...ofFlags, ...request }).then((each) => started.push(each)));
  if (hold && (await areReady())) {
    await orCancelled(whenReady?.());
    signal?.throwIfAborted();
    await uninterrupted(() => pause(context, started, attendance));
  } else if (others.length > 0) await cancelHeld(client, started);
  const jobs: Several<JobView> = [await until(started[0], () => false)];
  for (const each of started.slice(1)) jobs.push(await until(each, () => false));
  return asOne(jobs);
}

/** One that has yet to pause is taken up only if it would do the same. */
async function start(client: ReplorchClient, name: string, request: CutoverOptions): Promise<Started> {
  const earlier = await cutoverUnderWay(client, name);
  const termsOf = ({ maxPauseSeconds, reverse, ignore, hold, with: others }: CutoverOptions): string =>
    JSON.stringify([maxPauseSeconds, reverse, ignore, hold, others]);
  if (earlier?.cutover) {
    if (!isBeforePause(earlier.cutover) || termsOf(earlier.cutover) === termsOf(request)) return { name, jobId: earlier.jobId };
    await client.cancelJob(name, earlier.jobId);
  }
  return { name, jobId: (await client.cutover(name, request)).jobId };
}

/** The service refuses this for one whose pause has begun. */
async function cancelHeld(client: ReplorchClient, started: readonly Started[]): Promise<void> {
  for (const { name, jobId } of started) await client.cancelJob(name, jobId).catch(unlessDown);
}

/** Cutovers that share a pause, as the one that failed tells of it, with the findings of all. */
export function asOne(jobs: Several<JobView>): JobView {
  const job = jobs.find(({ state }) => state === 'failed') ?? jobs[0];
  const cutovers = jobs.flatMap(({ cutover }) => cutover ?? []);
  const findings = new Map(cutovers.flatMap((each) => each.findings).map((finding) => [finding.message, finding]));
  const queuedMs = Math.max(...cutovers.map((each) => each.queuedMs ?? 0));
  return { ...job, cutover: job.cutover && { ...job.cutover, findings: [...findings.values()], queuedMs } };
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

async function pause(context: Context, started: Several<Started>, attendance: Attendance): Promise<void> {
  const { client } = context;
  const { flags, owe, mayPause } = attendance;
  const [{ name, jobId }] = started;
  const { subscriber } = (await client.get(name)).locations;
  const variables = {
    REPLORCH_NEW_HOST: subscriber?.host ?? '',
    REPLORCH_NEW_PORT: String(subscriber?.port ?? ''),
    REPLORCH_NEW_DATABASE: subscriber?.database ?? '',
  };
  const hook = { jobId, variables };
  if (flags.after ?? flags.onFailure) await owe?.(hook);
  const isPrepared = (await run(context, '--before', flags.before, hook)) && ((await mayPause?.()) ?? true);
  const answer = isPrepared ? await client.proceed(name, jobId).catch(unlessDown) : undefined;
  // Without an answer, only a cancellation or the job itself can tell whether the pause has begun.
  if (!answer?.cutover || isBeforePause(answer.cutover)) await cancelHeld(client, started);
  if (await runOwedHook(context, started, hook, attendance, answer)) await owe?.(undefined);
}

/** Runs --after or --on-failure, once it is settled for each link which side takes writes. It answers whether that worked. */
export async function runOwedHook(
  context: Context,
  [first, ...others]: Several<Started>,
  hook: OwedHook,
  { flags, patienceMs }: Attendance,
  known?: JobView,
): Promise<boolean> {
  const isSettled = ({ cutover }: JobView): boolean => !cutover || !(isBeforePause(cutover) || cutover.step === 'switching');
  const settled = ({ name, jobId }: Started): Promise<JobView> =>
    followJob(context.client, name, jobId, undefined, patient(isSettled, patienceMs));
  const { cutover } = known && isSettled(known) ? known : await settled(first);
  for (const each of others) await settled(each);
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
