import { fitsInto, isPausePending } from '../../core/cutover/duration.ts';
import { givenUp, newCutover } from '../../core/cutover/steps.ts';
import { type CutoverRequest, cutoverRecordSchema, isBeforePause } from '../../core/model/cutover.ts';
import type { Link } from '../../core/model/link.ts';
import { type Cutover, tableEntries, type WorkingState } from '../../core/model/state.ts';
import { isMapped } from '../../core/model/table-pair.ts';
import { removeFence } from '../../core/sql/fence.ts';
import { withConnections } from '../connections.ts';
import { Failure } from '../failure.ts';
import { assertObserved } from '../inspect.ts';
import { newJobId } from '../jobs/order.ts';
import { assertActive, getBriefLink, getLink, recordRequest, withLease } from '../lease.ts';
import { observe } from '../observe.ts';
import type { MovedSequence } from '../ports/switchover.ts';
import type { Call, Services } from '../services.ts';
import { advanceCutover, advanceTogether, closeCutover, superviseLink } from './advance.ts';
import { assertFits, assessRequest } from './assess-request.ts';
import { askForChecks, awaitCheck, withCutoverLease } from './hand-off.ts';
import { CutoverRun } from './run.ts';
import { assertReady } from './survey.ts';
import { released, withOthers } from './together.ts';

export function startCutover(services: Services, name: string, request: CutoverRequest, call: Call): Promise<string> {
  return withCutoverLease(services, name, call, async (lease) => {
    const { link } = lease;
    assertFits(link, request);
    await advanceCutover(services, lease, call.deadline);
    const earlier = link.state.cutover;
    if (earlier?.step === 'undoing')
      throw new Failure(
        'conflict',
        'cutover',
        `The last cutover has yet to be undone: ${earlier.setback?.message}. Try again after that.`,
      );
    const fits = fitsInto([link], call.deadline - Date.now());
    if (fits)
      assertReady(
        await withConnections(services, link, call.deadline, (connections) => assessRequest(connections, request, call.deadline)),
      );
    // A fence that could not be taken off yet is used again.
    if (earlier) await closeCutover(new CutoverRun(services, lease, earlier, call.deadline));

    const createdAt = services.clock();
    const cutover = newCutover(request, newJobId(createdAt), fits ? 'fencing' : 'assessing', createdAt);
    const tables = tableEntries(link.state).map(([oid, { name: table }]) => ({ oid, table }));
    const order = { id: cutover.jobId, kind: 'verify' as const, incremental: true, by: call.by, createdAt, tables };
    await services.jobs.put(link.id, { ...order, cutover: cutoverRecordSchema.parse(cutover) });
    link.state.cutover = cutover;
    await lease.save();
    await recordRequest(services, link, call, `Started a cutover, ${request.reverse ? 'with a' : 'with no'} way back.`);
    if (fits) await superviseLink(services, lease, call);
    else await lease.release().then(() => askForChecks(services, [name]));
    return cutover.jobId;
  });
}

function cutoverOf({ state: { cutover }, spec }: Link, jobId: string): Cutover {
  if (cutover?.jobId === jobId && isBeforePause(cutover)) return cutover;
  throw new Failure(
    'conflict',
    'cutover',
    `${jobId} is no cutover of ${spec.name} that has yet to pause. Read the job to see how it ended.`,
  );
}

/**
 * Runs the pause of a cutover that is held, and of those that go with it. It answers true as soon as one side takes writes again.
 * For large links a check runs the pause. If that outlasts the call, the answer is false, and calling again goes on waiting.
 */
export async function proceed(services: Services, name: string, jobId: string, call: Call): Promise<boolean> {
  const { cutover } = (await getBriefLink(services, name)).state;
  const wasLeftToCheck = cutover?.jobId === jobId && cutover.releasedAt !== undefined;
  if (!wasLeftToCheck && (await release(services, name, jobId, call)) === 'paused') return true;
  const isPending = (state: WorkingState): boolean =>
    state.cutover?.jobId === jobId && isPausePending(state.cutover, services.clock());
  return !isPending(await awaitCheck(services, name, call, isPending));
}

function release(services: Services, name: string, jobId: string, call: Call): Promise<'paused' | 'left-to-check'> {
  return withCutoverLease(services, name, call, async (lease) => {
    const { with: others = [] } = cutoverOf(lease.link, jobId);
    const first = released(services, lease, call.deadline);
    const hasPaused = await withOthers(first, async (runs) => {
      const links = runs.map(({ link }) => link);
      for (const link of links) await recordRequest(services, link, call, 'Told the cutover to proceed.');
      const fits = fitsInto(links, call.deadline - Date.now());
      if (fits) await advanceTogether(runs);
      return fits;
    });
    if (!hasPaused) {
      first.cutover = { ...first.cutover, releasedAt: services.clock() };
      await first.save();
    }
    await lease.release();
    await askForChecks(services, hasPaused ? [name, ...others] : [name]);
    return hasPaused ? 'paused' : 'left-to-check';
  });
}

export function cancelCutover(services: Services, name: string, jobId: string, call: Call): Promise<void> {
  return withCutoverLease(services, name, call, async (lease) => {
    const cutover = { ...cutoverOf(lease.link, jobId), cancelled: true };
    lease.link.state.cutover = givenUp(cutover, `${call.by} cancelled it.`, [], services.clock());
    await superviseLink(services, lease, call);
  });
}

/** Lets the old primary take writes again, and leaves nothing of ours on it. */
export function dropFence(services: Services, name: string, call: Call): Promise<void> {
  return withLease(services, name, call, async (lease) => {
    const { link } = lease;
    if (link.state.phase !== 'cut-over') {
      const message = `${name} is not cut over. A link that has turned round needs its fence until it is deleted.`;
      throw new Failure('conflict', 'not-cut-over', message);
    }
    const removal = { role: 'sourceAdmin' as const, statements: removeFence(link.id, true), outsideTransaction: true };
    await withConnections(services, link, call.deadline, (connections) =>
      connections.as(removal.role, () => connections.databases.execute(removal, call.deadline - Date.now())),
    );
    link.state.fenced = undefined;
    await recordRequest(services, link, call, 'Took the fence off the old primary.');
    await lease.saveAndRelease();
  });
}

export async function syncSequences(services: Services, name: string, call: Call): Promise<MovedSequence[]> {
  const link = await getLink(services, name);
  assertActive(link);
  const moved = await withConnections(services, link, call.deadline, async (connections) => {
    const context = await observe(connections);
    assertObserved(context);
    const tables = context.pairs.filter(isMapped);
    const schemas = [...(link.spec.schemas ?? []), ...tables.map(({ source }) => source.schema)];
    // setval cannot be rolled back, so every sequence is checked before the first is moved.
    const { obstacles, move } = await connections.databases.switchover.findSequences(tables, schemas);
    if (obstacles.length === 0) return move();
    const code = obstacles[0]?.code === 'missing-privilege' ? 'missing-privilege' : 'sequence-mismatch';
    const causes = obstacles.map(({ message, remedy }) => `${message} ${remedy}`);
    throw new Failure('refused', code, `No sequence was moved. ${causes.join(' ')}`, obstacles);
  });
  await recordRequest(services, link, call, `Moved ${moved.length} of the subscriber's sequences up to the source's.`);
  return moved;
}
