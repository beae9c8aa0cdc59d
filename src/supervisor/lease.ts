import { setTimeout as sleep } from 'node:timers/promises';
import { isSwitching } from '../core/model/cutover.ts';
import type { Link } from '../core/model/link.ts';
import { Failure } from './failure.ts';
import type { BriefLink, Lease } from './ports/registry.ts';
import type { Call, Services } from './services.ts';

const PATIENCE_MS = 7000;
const POLL_MS = 50;

function noSuchLink(name: string): Failure {
  return new Failure('not-found', 'not-found', `There is no link named ${name}. GET /replications lists those that exist.`);
}

export async function getLink(services: Services, name: string): Promise<Link> {
  const link = await services.registry.get(name);
  if (!link) throw noSuchLink(name);
  return link;
}

export async function getBriefLink(services: Services, name: string): Promise<BriefLink> {
  const link = await services.registry.getBrief(name);
  if (!link) throw noSuchLink(name);
  return link;
}

/** Runs `work` as the link's one actor, waiting briefly for a running tick. `work` ends the lease unless it throws. */
export async function withLease<Result>(
  services: Services,
  name: string,
  call: Call,
  work: (lease: Lease) => Promise<Result>,
  patienceMs = PATIENCE_MS,
): Promise<Result> {
  const giveUpAt = Date.now() + patienceMs;
  for (let wait = POLL_MS; ; wait = Math.min(wait * 1.2, 5 * POLL_MS)) {
    const lease = await services.registry.acquire(name, call.deadline);
    if (lease === 'missing') throw noSuchLink(name);
    if (lease !== 'busy') {
      return releasingOnError(lease, () => {
        assertSameDirection(lease.link, call);
        return work(lease);
      });
    }
    if (Date.now() > giveUpAt)
      throw new Failure('conflict', 'busy', `A check of ${name} is running. Try again in a few seconds.`);
    await sleep(wait);
  }
}

function assertSameDirection({ spec: { name, direction = 'forward' } }: Link, { from = direction }: Call): void {
  if (from === direction) return;
  const message = `A cutover has turned ${name} round since you looked, so its source and subscriber have changed places. Nothing was done. Look at it again.`;
  throw new Failure('conflict', 'direction-changed', message);
}

export async function releasingOnError<Result>(lease: Lease, work: (lease: Lease) => Promise<Result>): Promise<Result> {
  try {
    return await work(lease);
  } catch (error) {
    await lease.release();
    throw error;
  }
}

/** Puts a person's request on the link's record. */
export async function recordRequest(services: Services, link: Link, { by }: Call, message: string): Promise<void> {
  services.log.info(message, { link: link.spec.name, by });
  await services.registry.record(link, { at: new Date(services.clock()).toISOString(), type: 'request', by, message });
}

/** Throws unless the link has a stream that can be worked on. */
export function assertActive(link: Link): void {
  const { state, spec } = link;
  if (state.phase === 'deleting') throw new Failure('conflict', 'deleting', `${spec.name} is being deleted.`);
  if (state.phase === 'cut-over')
    throw new Failure('conflict', 'cut-over', `${spec.name} is cut over, and carries no rows. Only its fence is left to remove.`);
  if (isSwitching(state.cutover)) throw inCutover(link);
}

/** For what a cutover's proofs would not survive. */
export function assertNoCutover(link: Link): void {
  assertActive(link);
  if (link.state.cutover && !link.state.cutover.outcome) throw inCutover(link);
}

export function inCutover({ spec, state }: Link): Failure {
  const message = `A cutover of ${spec.name} is under way. Wait for its job ${state.cutover?.jobId}, or cancel that.`;
  return new Failure('conflict', 'cutover', message);
}

export function assertNotReleased({ spec: { name }, state }: Link): void {
  if (state.release)
    throw new Failure(
      'conflict',
      'released',
      `${name} is released, and has no stream. Bring it back first: replorch resync ${name}`,
    );
}

/** `releaseAtBytes` can release a link before it is set up, and then only a resync takes it further. */
export function assertSetUp({ spec, state }: Link): void {
  if (state.phase === 'provisioning' && !state.release)
    throw new Failure('conflict', 'provisioning', `${spec.name} is not set up yet. See its health.`);
}

export function assertNotPaused(link: Link): void {
  assertActive(link);
  assertNotReleased(link);
  if (link.state.paused)
    throw new Failure('conflict', 'paused', `${link.spec.name} is paused, which stops all healing. Resume it first.`);
}
