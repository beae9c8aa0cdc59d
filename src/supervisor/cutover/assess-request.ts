import { checkOverwrites, planCopies } from '../../core/cutover/copies.ts';
import { withAccepted } from '../../core/cutover/readiness.ts';
import type { CutoverRequest } from '../../core/model/cutover.ts';
import { worstFirst } from '../../core/model/finding.ts';
import type { Link } from '../../core/model/link.ts';
import type { LinkConnections } from '../connections.ts';
import { Failure } from '../failure.ts';
import { assertNoCutover, assertNotReleased } from '../lease.ts';
import { type Assessment, assess } from './survey.ts';

/** How far back an earlier cutover is looked for. */
const MOST_JOBS_READ = 50;

/** Once a cutover has begun to copy, the subscriber's own rows can no longer be told from the copies. So this is asked only before. */
export async function assessRequest(
  connections: LinkConnections,
  request: CutoverRequest,
  deadline: number,
): Promise<Assessment> {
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

export function assertFits(link: Link, request: CutoverRequest): void {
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
