import * as z from 'zod';
import { planCopies } from '../../core/cutover/copies.ts';
import { startingState } from '../../core/cutover/turn.ts';
import { isActive } from '../../core/model/job.ts';
import { lsnSchema } from '../../core/model/lsn.ts';
import type { Cutover } from '../../core/model/state.ts';
import { fence, TABLES_CHANGED } from '../../core/sql/fence.ts';
import type { LinkConnections } from '../connections.ts';
import { DatabaseFailure, Failure } from '../failure.ts';
import { retireJobs } from '../jobs/order.ts';
import { copyChanges } from './copy.ts';
import { openSubscriber, type Unstreamed } from './open.ts';
import type { CutoverRun } from './run.ts';
import { assertReady, assess } from './survey.ts';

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

/** One link's pause, in its parts. Between the parts, it can wait for those of other links. */
export interface Pause {
  run: CutoverRun;
  /** What is to be stored with the step `switching`. */
  stored: Partial<Cutover>;
  /** Closes the source for the time that is left, and brings the subscriber all that the source has. */
  close(leftMs: () => number): Promise<void>;
  /** Closes the source for good, or throws. */
  keepClosed(): Promise<void>;
  openSubscriber(): Promise<void>;
}

/** Takes the last look at both sides, and does all that can be done while writes go on. */
export async function preparePause(run: CutoverRun, connections: LinkConnections): Promise<Pause> {
  const { send } = connections.databases.switchover;
  const { number } = run.cutover;
  // A partition may have been added since.
  await run.installFence(connections, 'source', 'subscriber');
  // Read before the last look at the tables, so that no migration falls between the two.
  const version = z.string().parse(await send('sourceAdmin', fence.entrustTo(number)));
  const { survey, sequences, judged, wayBack: unmade } = assertReady(await assess(connections, run.cutover, run.deadline));
  const { context, back } = survey;
  if (context.jobs.some(isActive)) throw refusal('Another job of the link is under way.');
  await retireJobs(run.services, run.link, context.jobs);
  const unstreamed = { sequences, copies: planCopies(context, survey.properties) };
  await tryUnfenced(run, connections, unstreamed);

  const wayBack = run.cutover.wayBack ?? (run.cutover.resyncBack ? unmade : undefined);
  const { subscriptionOid } = back.state;
  let lsn: string | undefined;
  return {
    run,
    stored: {
      unproved: context.pairs.some(({ stored }) => stored.data.difference) || undefined,
      atSwitch: judged.atSwitch,
      judged: undefined,
      wayBack: wayBack && { ...wayBack, state: startingState(context, back) },
    },
    close: async (leftMs) => {
      lsn = await closeAndDrain(run, connections, unstreamed, version, leftMs);
    },
    keepClosed: async () => {
      const start = lsn && subscriptionOid ? { subscriptionOid, lsn } : undefined;
      if (!z.boolean().parse(await send('sourceAdmin', fence.keepClosed(number, version, start))))
        throw refusal('The pause took more than maxPauseSeconds, and the source opened again.');
    },
    openSubscriber: () => openSubscriber(run, connections, unstreamed),
  };
}

export function limitOf({ cutover, deadline }: CutoverRun): number {
  const limitMs = Math.min(cutover.maxPauseSeconds * 1000, deadline - Date.now() - SETTLING_MS);
  if (limitMs <= 0) throw refusal('The call ran out of time before the pause.');
  return limitMs;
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
