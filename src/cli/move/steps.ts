import type { Answer } from '../../client/shapes.ts';
import { hasSwitched, isBeforePause } from '../../core/model/cutover.ts';
import type { JobView } from '../../core/model/job.ts';
import { asOne, cutoverUnderWay, runOwedHook, type Started } from '../cutover/attend.ts';
import { CommandError, EXIT } from '../exit.ts';
import { startWayBack } from './back.ts';
import { closingView } from './closing.ts';
import { awaitCopy } from './copy.ts';
import { noteIdentitiesSet } from './identities.ts';
import { type End, type Move, type Moves, primaryOf, scopeOf } from './move.ts';
import { awaitTidy, endStream, PATIENCE_MS, stay } from './settle.ts';
import { switchWrites, wouldDoTheSame } from './switch.ts';

const wantedPrimary = ({ options }: Move): End => (options.back ? 'source' : 'target');

/** Takes moves that have their links to where this run wants them. `earlier` is a switch that an earlier run began and this one finished. */
export async function goOn(moves: Moves, earlier: JobView | undefined): Promise<void> {
  const [first] = moves;
  const { client, name, options, output, cluster } = first;
  const wanted = wantedPrimary(first);
  const job = (await primaryOf(first)) === wanted ? earlier : await moveWrites(moves);
  const primary = await primaryOf(first);
  for (const move of moves) await noteIdentitiesSet(move);
  const databases = cluster && moves.map(({ ends }) => ends.source.database);
  const leftBehind = cluster?.now.leftBehind.map((database) => `left-behind:database:${database}`) ?? [];
  const accepted = [...new Set([...moves.flatMap(({ record }) => record.now.accepted), ...leftBehind])];
  const tell = (): void => output.result({ ...job, primary, accepted, databases }, (safe) => closingView(safe, options));
  if (primary !== wanted) {
    process.exitCode = EXIT.failed;
    return tell();
  }
  const hasEverSwitched = (await client.get(name)).direction !== undefined || primary === 'target';
  if (options.stay) {
    tell();
    await keepReplicas(moves);
  }
  if (hasEverSwitched) await Promise.all(moves.map(endStream));
  if (!options.stay) tell();
}

/** A run that was killed may have left cutovers under way, and the user's clients paused. It answers a switch that went through. */
export async function finishEarlierRun(moves: Moves): Promise<JobView | undefined> {
  const [first] = moves;
  const { client, options, output, record } = first;
  const { owedHook } = record.now;
  const started: Started[] = [];
  for (const move of moves) {
    const { name } = move;
    const underWay = await cutoverUnderWay(client, name);
    if (underWay?.cutover && isBeforePause(underWay.cutover)) {
      // Comparing the rows can take hours, so that is not begun again without need.
      if (!owedHook && (await primaryOf(move)) !== wantedPrimary(move) && wouldDoTheSame(move, underWay.cutover)) continue;
      await client.cancelJob(name, underWay.jobId);
    }
    if (underWay) started.push({ name, jobId: underWay.jobId });
  }
  if (owedHook) {
    const isSameCommand = owedHook.back === Boolean(options.back) && (options.after ?? options.onFailure) !== undefined;
    if (!isSameCommand) output.say('An earlier run ended before its --after or --on-failure had run. See to that yourself.');
    const owed = { name: first.name, jobId: owedHook.jobId };
    started.unshift(owed);
    if (
      !isSameCommand ||
      (await runOwedHook(first, [owed, ...started.slice(1)], owedHook, { flags: options, patienceMs: PATIENCE_MS }))
    )
      await record.save({ owedHook: undefined });
  }
  for (const move of moves) if (started.some(({ name }) => name === move.name)) await awaitTidy(move);
  const [job, ...rest] = await Promise.all(started.map(({ name, jobId }) => client.job(name, jobId)));
  return job?.cutover && hasSwitched(job.cutover) ? asOne([job, ...rest]) : undefined;
}

async function moveWrites(moves: Moves): Promise<JobView> {
  const returning: Move[] = [];
  for (const move of moves) if ((await bringLinkUpToDate(move)).direction !== undefined) returning.push(move);
  // The primary is in use and has been left once, so a way back that gets nowhere must not leave a slot on it.
  try {
    await startWayBack(returning);
    for (const move of moves) if (!(await cutoverUnderWay(move.client, move.name))) await awaitCopy(move);
    const job = await switchWrites(moves);
    if (job.state !== 'succeeded') await Promise.all(returning.map(endStream));
    return job;
  } catch (error) {
    await Promise.all(returning.map(giveUpWayBack));
    throw error;
  }
}

/** A later run may name another scope or another load. */
async function bringLinkUpToDate(move: Move): Promise<Answer<'link'>> {
  const { client, name, record } = move;
  if (await cutoverUnderWay(client, name)) return client.get(name);
  await awaitTidy(move);
  const link = await client.get(name);
  if (link.status === 'cut-over')
    throw new CommandError('failed', 'The move was made with --no-reverse, so there is no way back. Add --clean-up to end it.');
  const { maxLoad } = move.options;
  if (link.verifyMaxLoad !== maxLoad) await client.update(name, { verifyMaxLoad: maxLoad });
  const scope = scopeOf(move);
  if (JSON.stringify(scope) !== JSON.stringify({ schemas: link.schemas, exclude: link.exclude ?? [] })) {
    await client.update(name, scope);
    await record.save(scope);
  }
  return link;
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

async function keepReplicas(moves: Moves): Promise<void> {
  const turned: Move[] = [];
  for (const move of moves) {
    await awaitTidy(move);
    const { direction, status } = await move.client.get(move.name);
    if (status === 'cut-over')
      throw new CommandError('failed', 'The move was made with --no-reverse, so there is no replica to keep.');
    if (direction !== undefined) turned.push({ ...move, options: { ...move.options, back: !move.options.back } });
  }
  try {
    for (const move of await startWayBack(turned)) await awaitCopy(move);
  } catch (error) {
    await Promise.all(moves.map(giveUpWayBack));
    throw error;
  }
  await Promise.all(moves.map(stay));
}
