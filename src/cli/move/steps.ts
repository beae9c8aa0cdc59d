import { hasSwitched, isBeforePause } from '../../core/model/cutover.ts';
import type { JobView } from '../../core/model/job.ts';
import { cutoverUnderWay, runOwedHook } from '../cutover/attend.ts';
import { CommandError, EXIT } from '../exit.ts';
import { startWayBack } from './back.ts';
import { closingView } from './closing.ts';
import { awaitCopy } from './copy.ts';
import { noteIdentitiesSet } from './identities.ts';
import { type End, type Move, primaryOf, scopeOf } from './move.ts';
import { awaitTidy, endStream, PATIENCE_MS, stay } from './settle.ts';
import { switchWrites, wouldDoTheSame } from './switch.ts';

const wantedPrimary = ({ options }: Move): End => (options.back ? 'source' : 'target');

/** Takes a move that has its link to where this run wants it, from wherever an earlier run left off. */
export async function goOn(move: Move): Promise<void> {
  const { client, name, options, output, record } = move;
  const wanted = wantedPrimary(move);
  let job = await finishEarlierRun(move);
  if ((await primaryOf(move)) !== wanted) job = await moveWrites(move);
  const primary = await primaryOf(move);
  await noteIdentitiesSet(move);
  const tell = (): void =>
    output.result({ ...job, primary, accepted: record.now.accepted }, (safe) => closingView(safe, options));
  if (primary !== wanted) {
    process.exitCode = EXIT.failed;
    return tell();
  }
  const hasEverSwitched = (await client.get(name)).direction !== undefined || primary === 'target';
  if (options.stay) {
    tell();
    await keepReplica(move);
  }
  if (hasEverSwitched) await endStream(move);
  if (!options.stay) tell();
}

/** A run that was killed may have left a cutover under way, and the user's clients paused. It answers one that has switched. */
async function finishEarlierRun(move: Move): Promise<JobView | undefined> {
  const { client, name, options, output, record } = move;
  const { owedHook } = record.now;
  const underWay = await cutoverUnderWay(client, name);
  const jobId = underWay?.jobId ?? owedHook?.jobId;
  if (!jobId) return undefined;
  if (underWay?.cutover && isBeforePause(underWay.cutover)) {
    // Comparing the rows can take hours, so that is not begun again without need.
    if (!owedHook && (await primaryOf(move)) !== wantedPrimary(move) && wouldDoTheSame(move, underWay.cutover)) return undefined;
    await client.cancelJob(name, jobId);
  }
  if (owedHook) {
    const isSameCommand = owedHook.back === Boolean(options.back) && (options.after ?? options.onFailure) !== undefined;
    if (!isSameCommand) output.say('An earlier run ended before its --after or --on-failure had run. See to that yourself.');
    if (!isSameCommand || (await runOwedHook(move, name, owedHook, { flags: options, patienceMs: PATIENCE_MS })))
      await record.save({ owedHook: undefined });
  }
  await awaitTidy(move);
  const job = await client.job(name, jobId);
  return job.cutover && hasSwitched(job.cutover) ? job : undefined;
}

async function moveWrites(move: Move): Promise<JobView> {
  const { client, name, record } = move;
  const isUnderWay = (await cutoverUnderWay(client, name)) !== undefined;
  if (!isUnderWay) await awaitTidy(move);
  const link = await client.get(name);
  if (link.status === 'cut-over')
    throw new CommandError('failed', 'The move was made with --no-reverse, so there is no way back. Add --clean-up to end it.');
  const { maxLoad } = move.options;
  if (!isUnderWay && link.verifyMaxLoad !== maxLoad) await client.update(name, { verifyMaxLoad: maxLoad });
  const scope = scopeOf(move);
  if (!isUnderWay && JSON.stringify(scope) !== JSON.stringify({ schemas: link.schemas, exclude: link.exclude ?? [] })) {
    await client.update(name, scope);
    await record.save(scope);
  }
  if (link.direction === undefined) return copyAndSwitch(move);
  // The primary is in use and has been left once, so a way back that gets nowhere must not leave a slot on it.
  try {
    await startWayBack(move);
    const job = await copyAndSwitch(move);
    if (job.state !== 'succeeded') await endStream(move);
    return job;
  } catch (error) {
    await giveUpWayBack(move);
    throw error;
  }
}

async function copyAndSwitch(move: Move): Promise<JobView> {
  if (!(await cutoverUnderWay(move.client, move.name))) await awaitCopy(move);
  return switchWrites(move);
}

async function giveUpWayBack(move: Move): Promise<void> {
  const { client, name, output } = move;
  try {
    const job = await cutoverUnderWay(client, name);
    if (job) await client.cancelJob(name, job.jobId);
    await endStream(move);
  } catch {
    output.say('A slot may be left on the primary, where it keeps WAL. Run the same command again, or add --clean-up --force.');
  }
}

async function keepReplica(move: Move): Promise<void> {
  const { client, name, options } = move;
  await awaitTidy(move);
  const { direction, status } = await client.get(name);
  if (status === 'cut-over')
    throw new CommandError('failed', 'The move was made with --no-reverse, so there is no replica to keep.');
  const turned = { ...move, options: { ...options, back: !options.back } };
  try {
    if (direction !== undefined && (await startWayBack(turned))) await awaitCopy(turned);
  } catch (error) {
    await giveUpWayBack(move);
    throw error;
  }
  await stay(move);
}
