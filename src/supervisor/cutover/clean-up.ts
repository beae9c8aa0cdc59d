import { setTimeout as sleep } from 'node:timers/promises';
import { beganAt, withFindings } from '../../core/cutover/steps.ts';
import { afterSwitch, linkBack, toTearDown } from '../../core/cutover/turn.ts';
import { isTornDown, tearDown } from '../../core/link/tear-down.ts';
import { warning } from '../../core/model/finding.ts';
import type { Link } from '../../core/model/link.ts';
import { isJobOrder } from '../../core/model/proposal.ts';
import type { Role } from '../../core/model/snapshot.ts';
import { CLOSED, fence, OPEN, removeFence } from '../../core/sql/fence.ts';
import type { LinkConnections } from '../connections.ts';
import { DatabaseFailure, type Failure } from '../failure.ts';
import { observe } from '../observe.ts';
import { completeSwitch } from './open.ts';
import { asSetback, CLOSING_MS, type CutoverRun, onFence } from './run.ts';

const MOST_ROUNDS = 4;
/** A client that the source has refused may be on its way to the subscriber, which must refuse it too. */
const RETURN_MS = 2000;

/** Takes down the direction that has ended, and turns the link round or ends it. */
export async function finish(run: CutoverRun): Promise<void> {
  const { services, link } = run;
  await run.connected(async (connections) => {
    if ((await onFence(connections, 'sourceAdmin', fence.read)) === String(CLOSED)) return;
    // A person has opened the subscriber, so nothing shows that it had every row.
    run.cutover = { ...run.cutover, unproved: true };
    await run.save();
    await onFence(connections, 'sourceAdmin', fence.entrustTo(run.cutover.number));
    await onFence(connections, 'sourceAdmin', fence.closeForGood(run.cutover.number, CLOSING_MS));
  });
  await run.connected(async (connections) => {
    await completeSwitch(run, connections);
    const lateWrites = await connections.databases.switchover.readLateWrites('sourceAdmin');
    const remedy = 'Look at it there, and copy what you need to the new primary.';
    run.cutover = withFindings(
      run.cutover,
      lateWrites.map(({ object, message }) => warning('left-behind', message, remedy, { object })),
    );
  });
  await run.save();
  await takeDown(run, link);
  run.moveOn('tidying');
  const turned = afterSwitch(link, run.cutover, services.clock());
  Object.assign(link, turned);
  run.cutover = turned.state.cutover ?? run.cutover;
  await run.save();
  services.fleet.forget();
}

/** The new primary is left with nothing of ours. */
export async function tidy(run: CutoverRun): Promise<void> {
  run.cutover = { ...run.cutover, outcome: 'succeeded' };
  await run.connected((connections) =>
    takeFenceOff(run, connections, run.link.state.phase === 'cut-over' ? 'subscriber' : 'sourceAdmin'),
  );
  run.moveOn('done');
}

/** Leaves the link as it was. What one side does not allow now does not keep the other waiting. */
export async function undo(run: CutoverRun): Promise<void> {
  const { services, link } = run;
  const { wayBack, jobId, cancelled } = run.cutover;
  const hasPaused = beganAt(run.cutover, 'switching') !== undefined;
  link.state.jobs = link.state.jobs.filter((id) => id !== jobId);
  run.cutover = { ...run.cutover, outcome: cancelled ? 'cancelled' : 'failed' };
  const failures: Failure[] = [];
  const attempt = (work: Promise<unknown>): Promise<boolean> =>
    work.then(
      () => true,
      (error: unknown) => {
        failures.push(asSetback(error));
        return false;
      },
    );
  await run.connected(async (connections) => {
    const isOpen = await attempt(onFence(connections, 'sourceAdmin', fence.settle));
    if (isOpen) await attempt(takeFenceOff(run, connections, 'sourceAdmin'));
    if (link.state.fenced) await attempt(keepOldPrimaryFenced(run, connections));
    if (link.state.fenced || (hasPaused && !isOpen)) return;
    await attempt(releaseSubscriber(run, connections, hasPaused));
  });
  if (wayBack?.isBegun && (await attempt(takeDown(run, linkBack(link, wayBack, services.clock())))))
    run.cutover = { ...run.cutover, wayBack: undefined };
  if (failures[0]) throw failures[0];
  run.moveOn('done');
}

/** Its sequences go far ahead again, and the large objects that this cutover has copied to it must not count as written there. */
async function keepOldPrimaryFenced(run: CutoverRun, connections: LinkConnections): Promise<void> {
  const { cutover, link } = run;
  if (beganAt(cutover, 'copying') === undefined) return;
  const { switchover } = connections.databases;
  if ((await onFence(connections, 'subscriber', fence.read)) !== String(CLOSED)) return;
  await switchover.send('subscriber', fence.setSequences(cutover.number, 'ahead'));
  if (link.spec.mirror === 'all')
    await switchover.markSwitch('subscriber', { tables: false, largeObjects: true }, run.remainingMs);
}

/** An earlier try may have found the source down, so the wait goes by the fence and not by whether this is the first. */
async function releaseSubscriber(run: CutoverRun, connections: LinkConnections, hasPaused: boolean): Promise<void> {
  const flag = await onFence(connections, 'subscriber', fence.read);
  if (hasPaused && flag !== undefined && flag !== String(OPEN)) await sleep(RETURN_MS);
  await onFence(connections, 'subscriber', fence.release(run.cutover.number));
  await takeFenceOff(run, connections, 'subscriber');
}

function takeFenceOff(run: CutoverRun, connections: LinkConnections, role: Role): Promise<void> {
  return run.alterTables(connections, { role, statements: removeFence(run.link.id), outsideTransaction: true });
}

/** Drops one direction's subscription, slot and publication, as deleting a link would. */
function takeDown(run: CutoverRun, link: Link): Promise<void> {
  return run.connected(async (connections) => {
    let failure: Failure | undefined;
    for (let round = 1; ; round++) {
      const context = await observe(connections);
      if (isTornDown(context)) return;
      const proposals = round < MOST_ROUNDS && !failure ? tearDown(context) : [];
      if (proposals.length === 0)
        throw failure ?? new DatabaseFailure(context.snapshot.outages[0]?.message ?? 'a credential leads to another database');
      // A call that froze must not drop what a later cutover has made under the same name.
      await run.lease.save();
      for (const { work } of proposals) {
        if (isJobOrder(work)) continue;
        await run.execute(connections, work).catch((error: unknown) => {
          failure = asSetback(error);
        });
      }
    }
  }, toTearDown(link));
}
