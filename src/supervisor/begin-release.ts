import { givenUp } from '../core/cutover/steps.ts';
import { releasing } from '../core/link/release.ts';
import { isBeforePause } from '../core/model/cutover.ts';
import { isActive } from '../core/model/job.ts';
import type { LinkState } from '../core/model/state.ts';
import type { Lease } from './ports/registry.ts';
import type { Services } from './services.ts';

/** Stores that the link is to be released, and ends the work that needs its stream. Ticks then drop its objects. */
export async function beginRelease(services: Services, lease: Lease, atLimit?: LinkState['releasedAtLimit']): Promise<void> {
  const { link } = lease;
  // A quiet check has not taken the lease yet.
  await lease.save();
  for (const id of link.state.jobs) {
    const job = await services.jobs.get(link.id, id);
    if (job && isActive(job)) await services.jobs.put(link.id, { ...job, cancelledAt: services.clock() });
  }
  link.state = releasing(link.state, atLimit);
  const { cutover } = link.state;
  if (cutover && isBeforePause(cutover))
    link.state.cutover = givenUp(
      cutover,
      'The link was released, since its slot held more than releaseAtBytes.',
      [],
      services.clock(),
    );
  await lease.save();
}
