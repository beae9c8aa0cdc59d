import { byHand } from '../../core/cutover/by-hand.ts';
import { beganAt, givenUp, isHeldTooLong } from '../../core/cutover/steps.ts';
import { type CutoverRecord, hasSwitched } from '../../core/model/cutover.ts';
import { fence, OPEN } from '../../core/sql/fence.ts';
import type { LinkConnections } from '../connections.ts';
import { Failure } from '../failure.ts';
import { openSubscriber } from './open.ts';
import { limitOf, type Pause, preparePause } from './pause.ts';
import { asSetback, type CutoverRun, onFence } from './run.ts';

// The source's fence alone decides. Until it is closed for good, the cutover can only be undone, and the source opens by
// itself. From then on it can only be finished, and all that is left to do is to open the subscriber.
//
// Where several links share a pause, the first one's fence decides for all. The others are closed for good before it, so that
// none can open by itself afterwards. If the first is then not closed, they are opened again.

export type Runs = readonly [CutoverRun, ...CutoverRun[]];

/** The step `ready`. */
export async function holdOrSwitch(run: CutoverRun): Promise<void> {
  const { cutover, services } = run;
  const { number, wayBack } = cutover;
  // An earlier release had no such step.
  if (beganAt(cutover, 'copying') === undefined) return run.moveOn('copying');
  if (!cutover.hold || cutover.released) return switchOver([run]);
  if (isHeldTooLong(cutover, services.clock())) {
    run.cutover = givenUp(cutover, 'Nobody said to proceed in time.', [], services.clock());
  } else if (wayBack) {
    // Advancing a slot reads the WAL since it was last advanced, so it is kept up meanwhile.
    const limitMs = limitOf(run);
    await run.connected(({ databases }) =>
      databases.switchover.send('subscriber', fence.advanceSlot(number, wayBack.slotName, limitMs), limitMs),
    );
  }
}

/** Moves the writes of all these links in one pause, or of none. */
export async function switchOver(runs: Runs): Promise<void> {
  const [first] = runs;
  let mayBeDecided = false;
  try {
    await connectedAll(runs, async (connected) => {
      const pauses = await inParallel(connected, ({ run, connections }) => preparePause(run, connections));
      const limitMs = Math.min(...runs.map(limitOf));
      await storeSwitching(first, pauses, limitMs);
      const began = performance.now();
      await inParallel(pauses, (pause) => pause.close(() => Math.max(1, limitMs - (performance.now() - began))));
      mayBeDecided = true;
      await inParallel(pauses.slice(1), (pause) => pause.keepClosed());
      await pauses[0]?.keepClosed();
      await inParallel(pauses, (pause) => pause.openSubscriber());
      for (const run of runs) run.moveOn('finishing', { pauseMs: Math.ceil(performance.now() - began) });
    });
  } catch (error) {
    if (first.cutover.step !== 'switching') throw error;
    const cause = asSetback(error).message;
    for (const run of runs) {
      await settle(run, cause, mayBeDecided);
      await run.save();
    }
  }
}

/** The first is stored first, since each of the others that is found in this step goes by how the first has ended. */
async function storeSwitching(first: CutoverRun, pauses: readonly Pause[], limitMs: number): Promise<void> {
  const decidedBy = { name: first.link.spec.name, jobId: first.cutover.jobId };
  const emergency = byHand(pauses.length > 1 ? first.link.locations.source?.database : undefined);
  // For whoever finds the service dead.
  await inParallel(pauses, ({ run }) => run.tell(`Writes are about to stand still.\n${emergency}`));
  for (const { run, stored } of pauses) run.moveOn('switching', run === first ? stored : { ...stored, decidedBy });
  // If this call dies, the next must not have to wait for the whole lease.
  for (const { run } of pauses) await run.save(Date.now() + limitMs);
}

interface Connected {
  run: CutoverRun;
  connections: LinkConnections;
}

function connectedAll(
  [run, ...others]: readonly CutoverRun[],
  work: (connected: Connected[]) => Promise<void>,
  connected: Connected[] = [],
): Promise<void> {
  return run ? run.connected((connections) => connectedAll(others, work, [...connected, { run, connections }])) : work(connected);
}

/** Waits for all before it throws, so that nothing is still at work on a fence while that is settled. */
async function inParallel<Part extends { run: CutoverRun }, Result>(
  parts: readonly Part[],
  work: (part: Part) => Promise<Result>,
): Promise<Result[]> {
  const outcomes = await Promise.allSettled(parts.map(work));
  return outcomes.map((outcome, place) => {
    if (outcome.status === 'fulfilled') return outcome.value;
    const database = parts.length > 1 && parts[place]?.run.link.locations.source?.database;
    if (database && outcome.reason instanceof Error) outcome.reason.message = `In ${database}: ${outcome.reason.message}`;
    throw outcome.reason;
  });
}

/** Finds out how a pause ended that was cut off, and opens the side that is to take writes. */
export function settle(run: CutoverRun, cause = 'It was cut off in its pause.', mayBeDecided = true): Promise<void> {
  const { services } = run;
  return run.connected(async (connections) => {
    const reading = mayBeDecided ? onFence(connections, 'subscriber', fence.read) : Promise.resolve(undefined);
    const opening = reading.then((flag) => flag === String(OPEN)).catch(() => false);
    const [source] = await Promise.allSettled([settleSource(run, connections, opening)]);
    const isOpen = await opening;
    if (isOpen || (source.status === 'fulfilled' && source.value)) {
      if (!isOpen) await openSubscriber(run, connections);
      run.moveOn('finishing', { pauseMs: services.clock() - (beganAt(run.cutover, 'switching') ?? 0) });
    } else if (source.status === 'rejected' && mayBeDecided) throw source.reason;
    else run.cutover = givenUp(run.cutover, cause, [], services.clock());
  });
}

/** Opens the source, unless the cutover is decided. It answers whether it is. */
async function settleSource(run: CutoverRun, connections: LinkConnections, isSubscriberOpen: Promise<boolean>): Promise<boolean> {
  const { decidedBy, number } = run.cutover;
  if (decidedBy && !(await isSubscriberOpen)) {
    if (await hasFirstSwitched(run, decidedBy)) return true;
    await onFence(connections, 'sourceAdmin', fence.release(number));
  }
  return (await onFence(connections, 'sourceAdmin', fence.settle)) === true;
}

async function hasFirstSwitched(
  { services }: CutoverRun,
  { name, jobId }: NonNullable<CutoverRecord['decidedBy']>,
): Promise<boolean> {
  const link = await services.registry.get(name);
  const underWay = link?.state.cutover?.jobId === jobId ? link.state.cutover : undefined;
  const cutover = underWay ?? (link && (await services.jobs.get(link.id, jobId))?.cutover);
  if (cutover && cutover.step !== 'switching') return hasSwitched(cutover);
  throw new Failure('conflict', 'cutover', `the cutover of ${name}, which decides for both, to be settled`);
}
