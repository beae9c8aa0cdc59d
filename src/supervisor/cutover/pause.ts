import * as z from 'zod';
import { planCopies } from '../../core/cutover/copies.ts';
import { beganAt, givenUp, HOLD_MS } from '../../core/cutover/steps.ts';
import { startingState } from '../../core/cutover/turn.ts';
import { isActive } from '../../core/model/job.ts';
import { lsnSchema } from '../../core/model/lsn.ts';
import { BY_HAND, fence, OPEN, TABLES_CHANGED } from '../../core/sql/fence.ts';
import type { LinkConnections } from '../connections.ts';
import { DatabaseFailure, Failure } from '../failure.ts';
import { assertObserved } from '../inspect.ts';
import { retireJobs } from '../jobs/order.ts';
import { observe } from '../observe.ts';
import { copyChanges } from './copy.ts';
import { openSubscriber, type Unstreamed } from './open.ts';
import { asSetback, type CutoverRun, onFence } from './run.ts';
import { assertReady, assess } from './survey.ts';

// The source's fence alone decides. Until it is closed for good, the cutover can only be undone, and the source opens by
// itself. From then on it can only be finished, and all that is left to do is to open the subscriber.

/** Left of a call for opening the source again, and storing that. */
const SETTLING_MS = 6000;
/** A trial that takes no longer is as good as it gets. */
const QUICK_MS = 100;
const MOST_TRIALS = 4;

const closedSchema = z.object({ lsn: lsnSchema.nullable(), version: z.string() });

const refusal = (message: string): Failure => new Failure('refused', 'not-ready', message);

/** Runs a part of the pause, and says what it was waiting for if time runs out. */
async function awaiting<Result>(what: string, work: Promise<Result>): Promise<Result> {
  try {
    return await work;
  } catch (error) {
    const isLate = error instanceof DatabaseFailure && error.timedOut;
    throw isLate ? refusal(`It would take more than maxPauseSeconds for ${what}.`) : error;
  }
}

export async function switchOver(run: CutoverRun): Promise<void> {
  const { services, link } = run;
  // An earlier release had no such step.
  if (beganAt(run.cutover, 'copying') === undefined) return run.moveOn('copying');
  if (run.cutover.hold && !run.cutover.released) return hold(run);
  let mayBeDecided = false;
  try {
    await run.connected(async (connections) => {
      const { send } = connections.databases.switchover;
      const first = await observe(connections);
      assertObserved(first);
      // A partition may have been added since.
      await run.installFence(connections, first, 'source', 'subscriber');
      // Read before the last look at the tables, so that no migration falls between the two.
      const version = z.string().parse(await send('sourceAdmin', fence.entrustTo(run.cutover.number)));
      const { survey, sequences, atSwitch, wayBack: unmade } = assertReady(await assess(connections, run.cutover, run.deadline));
      const { context, back } = survey;
      if (context.jobs.some(isActive)) throw refusal('Another job of the link is under way.');
      await retireJobs(services, link, context.jobs);
      const unstreamed = { sequences, copies: planCopies(context, survey.properties) };
      await tryUnfenced(run, connections, unstreamed);

      const wayBack = run.cutover.wayBack ?? (run.cutover.resyncBack ? unmade : undefined);
      const unproved = context.pairs.some(({ stored }) => stored.data.difference) || undefined;
      // For whoever finds the service dead.
      await run.tell(`Writes are about to stand still.\n${BY_HAND}`);
      const limitMs = limitOf(run);
      run.moveOn('switching', { unproved, atSwitch, wayBack: wayBack && { ...wayBack, state: startingState(context, back) } });
      // If this call dies, the next must not have to wait for the whole lease.
      await run.save(Date.now() + limitMs);
      const began = performance.now();
      const lsn = await closeAndDrain(run, connections, unstreamed, version, () =>
        Math.max(1, limitMs - (performance.now() - began)),
      );
      const { subscriptionOid } = back.state;
      const start = lsn && subscriptionOid ? { subscriptionOid, lsn } : undefined;
      mayBeDecided = true;
      if (!z.boolean().parse(await send('sourceAdmin', fence.keepClosed(run.cutover.number, version, start))))
        throw refusal('The pause took more than maxPauseSeconds, and the source opened again.');
      await openSubscriber(run, connections, unstreamed);
      run.moveOn('finishing', { pauseMs: Math.ceil(performance.now() - began) });
    });
  } catch (error) {
    if (run.cutover.step !== 'switching') throw error;
    await settle(run, asSetback(error).message, mayBeDecided);
  }
}

function limitOf({ cutover, deadline }: CutoverRun): number {
  const limitMs = Math.min(cutover.maxPauseSeconds * 1000, deadline - Date.now() - SETTLING_MS);
  if (limitMs <= 0) throw refusal('The call ran out of time before the pause.');
  return limitMs;
}

/** Advancing a slot reads the WAL since it was last advanced, so it is kept up meanwhile. */
async function hold(run: CutoverRun): Promise<void> {
  const { cutover, services } = run;
  const { number, wayBack } = cutover;
  if (services.clock() - (beganAt(cutover, 'ready') ?? 0) > HOLD_MS) {
    run.cutover = givenUp(cutover, 'Nobody said to proceed within an hour.', [], services.clock());
  } else if (wayBack) {
    const limitMs = limitOf(run);
    await run.connected(({ databases }) =>
      databases.switchover.send('subscriber', fence.advanceSlot(number, wayBack.slotName, limitMs), limitMs),
    );
  }
}

/** Does the pause's work with the fence open. That leaves little for the pause, and spares the writers one that would fail. */
async function tryUnfenced(run: CutoverRun, connections: LinkConnections, unstreamed: Unstreamed): Promise<void> {
  const { send } = connections.databases.switchover;
  const limitMs = limitOf(run);
  await awaiting("the source's open transactions to end", send('sourceAdmin', fence.outlastWriters(limitMs), limitMs));
  if (unstreamed.copies.largeObjects) await outlastLargeObjectWriters(connections, limitMs);
  await send('subscriber', fence.setSequences(run.cutover.number, 'back'));
  // Much may have changed while the cutover was held, and that need not fit into a pause.
  await copyChanges(run, connections, unstreamed.copies, run.remainingMs - SETTLING_MS);
  for (let trial = 1; ; trial++) {
    const began = performance.now();
    const lsn = await connections.databases.switchover.flushPosition();
    await catchUp(run, connections, unstreamed, lsn, () => limitOf(run));
    if (performance.now() - began <= QUICK_MS || trial === MOST_TRIALS) return;
  }
}

function outlastLargeObjectWriters({ databases }: LinkConnections, limitMs: number): Promise<unknown> {
  const outlasting = databases.switchover.send('sourceAdmin', fence.outlastLargeObjectWriters(limitMs), limitMs);
  return awaiting('the transactions to end that have written a large object', outlasting);
}

/** Answers where the way back is to start, if there is one. */
async function catchUp(
  run: CutoverRun,
  connections: LinkConnections,
  { sequences, copies }: Unstreamed,
  lsn: string,
  leftMs: () => number,
): Promise<string | undefined> {
  const { number, wayBack } = run.cutover;
  const { switchover } = connections.databases;
  await awaiting('the subscriber to catch up', switchover.drain(lsn, leftMs()));
  await awaiting('the copy of what the stream does not carry', copyChanges(run, connections, copies, leftMs()));
  await sequences.move();
  await switchover.send('subscriber', fence.flush(number));
  if (!wayBack?.isBegun) return undefined;
  const advancing = switchover.send('subscriber', fence.advanceSlot(number, wayBack.slotName, leftMs()), leftMs());
  return z.string().parse(await awaiting("the way back's slot to catch up", advancing));
}

async function closeAndDrain(
  run: CutoverRun,
  connections: LinkConnections,
  unstreamed: Unstreamed,
  version: string,
  leftMs: () => number,
): Promise<string | undefined> {
  const { switchover } = connections.databases;
  const message = fence.closeFor(run.cutover.number, leftMs(), await switchover.tellsInsertPosition());
  const closing = switchover.send('sourceAdmin', message, leftMs());
  const closed = closedSchema.parse(await awaiting("the source's open transactions to end", closing));
  if (closed.version !== version) throw refusal(TABLES_CHANGED);
  const { largeObjects } = unstreamed.copies;
  if (largeObjects) await outlastLargeObjectWriters(connections, leftMs());
  // The commit that closed the fence has flushed every one before it.
  const lsn = closed.lsn ?? (await switchover.flushPosition());
  await awaiting(
    'the source to list its tables and large objects',
    switchover.markSwitch('sourceAdmin', { tables: true, largeObjects }, leftMs()),
  );
  return catchUp(run, connections, unstreamed, lsn, leftMs);
}

/** Finds out how a pause ended that was cut off, and opens the side that is to take writes. */
export function settle(run: CutoverRun, cause = 'It was cut off in its pause.', mayBeDecided = true): Promise<void> {
  const { services } = run;
  return run.connected(async (connections) => {
    const [source, subscriber] = await Promise.allSettled([
      onFence(connections, 'sourceAdmin', fence.settle),
      mayBeDecided ? onFence(connections, 'subscriber', fence.read) : undefined,
    ]);
    const isOpen = subscriber.status === 'fulfilled' && subscriber.value === String(OPEN);
    const isDecided = source.status === 'fulfilled' && source.value === true;
    if (isOpen || isDecided) {
      if (!isOpen) await openSubscriber(run, connections);
      run.moveOn('finishing', { pauseMs: services.clock() - (beganAt(run.cutover, 'switching') ?? 0) });
    } else if (source.status === 'rejected' && mayBeDecided) throw source.reason;
    else run.cutover = givenUp(run.cutover, cause, [], services.clock());
  });
}
