import { cutoverActions } from '../../core/cutover/actions.ts';
import { checkOverwrites, planCopies } from '../../core/cutover/copies.ts';
import { withAccepted } from '../../core/cutover/readiness.ts';
import { givenUp, newCutover } from '../../core/cutover/steps.ts';
import type { Action } from '../../core/model/action.ts';
import { type CutoverRequest, cutoverRecordSchema, isBeforePause } from '../../core/model/cutover.ts';
import { type Finding, worstFirst } from '../../core/model/finding.ts';
import type { Link } from '../../core/model/link.ts';
import { describeError } from '../../core/model/redact.ts';
import type { Cutover } from '../../core/model/state.ts';
import { isMapped } from '../../core/model/table-pair.ts';
import { BY_HAND, removeFence } from '../../core/sql/fence.ts';
import { type LinkConnections, withConnections } from '../connections.ts';
import { Failure } from '../failure.ts';
import { assertObserved } from '../inspect.ts';
import { newJobId } from '../jobs/order.ts';
import { assertActive, assertNoCutover, assertNotReleased, getLink, recordRequest, withLease } from '../lease.ts';
import { observe } from '../observe.ts';
import type { Lease } from '../ports/registry.ts';
import type { MovedSequence } from '../ports/switchover.ts';
import type { Call, Services } from '../services.ts';
import { advanceCutover, advanceTogether, closeCutover, superviseLink } from './advance.ts';
import { CutoverRun } from './run.ts';
import { type Assessment, assertReady, assess } from './survey.ts';
import type { Runs } from './switch.ts';

/** How far back an earlier cutover is looked for. */
const MOST_JOBS_READ = 50;

/** Once a cutover has begun to copy, the subscriber's own rows can no longer be told from the copies. So this is asked only before. */
async function assessRequest(connections: LinkConnections, request: CutoverRequest, deadline: number): Promise<Assessment> {
  const { link, databases } = connections;
  const { findings, ready } = await assess(connections, request, deadline);
  if (!ready) return { findings };
  const { context, properties } = ready.survey;
  const isOldPrimary = link.state.fenced && properties.subscriber.fence !== null;
  const lateWrites = isOldPrimary ? await databases.switchover.readLateWrites('subscriber') : undefined;
  const overwrites = checkOverwrites(planCopies(context, properties), properties.subscriber, lateWrites);
  if (overwrites.length === 0 || (!lateWrites && (await hasCopiedBefore(connections)))) return { findings, ready };
  return { findings: worstFirst([...withAccepted(overwrites, request), ...findings]), ready };
}

async function hasCopiedBefore({ services: { jobs }, link }: LinkConnections): Promise<boolean> {
  const recent = await Promise.all((await jobs.recent(link.id, MOST_JOBS_READ)).map((id) => jobs.getOrder(link.id, id)));
  const cutovers = [link.state.cutover, ...recent.map((job) => job?.cutover)];
  return cutovers.some((cutover) => cutover?.steps.some(({ step }) => step === 'copying' || step === 'ready'));
}

function assertFits(link: Link, request: CutoverRequest): void {
  const { name, direction = 'forward' } = link.spec;
  assertNoCutover(link);
  if (request.from && request.from !== direction) {
    const message = `${name} has been cut over since you looked, and its direction is now ${direction}. This would move the writes back. Look at it again.`;
    throw new Failure('conflict', 'direction-changed', message);
  }
  assertNotReleased(link);
  if (request.with?.length && (!request.hold || request.with.includes(name)))
    throw new Failure(
      'refused',
      'cutover',
      'A cutover that takes others with it must have hold, and must not name its own link.',
    );
}

/** What a cutover would find and do. It changes nothing. */
export async function readReadiness(
  services: Services,
  name: string,
  request: CutoverRequest,
  call: Call,
): Promise<{ findings: Finding[]; actions: Action[]; byHand: string }> {
  const link = await getLink(services, name);
  assertFits(link, request);
  const { findings, ready } = await withConnections(services, link, call.deadline, (connections) =>
    assessRequest(connections, request, call.deadline),
  );
  return { findings, actions: ready ? cutoverActions(ready.survey, request) : [], byHand: BY_HAND };
}

export function startCutover(services: Services, name: string, request: CutoverRequest, call: Call): Promise<string> {
  return withLease(services, name, call, async (lease) => {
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
    const { survey } = assertReady(
      await withConnections(services, link, call.deadline, (connections) => assessRequest(connections, request, call.deadline)),
    );
    // A fence that could not be taken off yet is used again.
    if (earlier) await closeCutover(new CutoverRun(services, lease, earlier, call.deadline));

    const createdAt = services.clock();
    const cutover = newCutover(request, newJobId(createdAt), createdAt);
    const tables = survey.context.pairs.map(({ name: table, source }) => ({ oid: source.oid, table }));
    const order = { id: cutover.jobId, kind: 'verify' as const, incremental: true, by: call.by, createdAt, tables };
    await services.jobs.put(link.id, { ...order, cutover: cutoverRecordSchema.parse(cutover) });
    link.state.cutover = cutover;
    await lease.save();
    await recordRequest(services, link, call, `Started a cutover, ${request.reverse ? 'with a' : 'with no'} way back.`);
    await superviseLink(services, lease, call);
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

/** Runs the pause of a cutover that is held, and of those that go with it. It answers as soon as one side takes writes again. */
export async function proceed(services: Services, name: string, jobId: string, call: Call): Promise<void> {
  const released = (lease: Lease, cutover: Cutover | undefined): CutoverRun => {
    if (cutover?.step === 'ready' && cutover.hold)
      return new CutoverRun(services, lease, { ...cutover, released: true }, call.deadline);
    const state = cutover ? `is at the step ${cutover.step}` : 'has not begun';
    throw new Failure(
      'conflict',
      'cutover',
      `The cutover of ${lease.link.spec.name} ${state}. Try again once it is held and ready.`,
    );
  };
  const leaseNext = async (runs: Runs, [next, ...others]: readonly string[]): Promise<void> => {
    if (next)
      return withLease(services, next, call, (lease) => leaseNext([...runs, released(lease, lease.link.state.cutover)], others));
    for (const { link } of runs) await recordRequest(services, link, call, 'Told the cutover to proceed.');
    await advanceTogether(runs);
    for (const { lease } of runs) await lease.release();
    for (const { link } of runs)
      await services.queue
        .check(link.spec.name)
        .catch((error) => services.log.error('could not queue a check', { link: link.spec.name, error: describeError(error) }));
  };
  await withLease(services, name, call, (lease) => {
    const cutover = cutoverOf(lease.link, jobId);
    return leaseNext([released(lease, cutover)], [...new Set(cutover.with)]);
  });
}

export function cancelCutover(services: Services, name: string, jobId: string, call: Call): Promise<void> {
  return withLease(services, name, call, async (lease) => {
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
