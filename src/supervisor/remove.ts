import { cutoverLeftovers } from '../core/cutover/aftermath.ts';
import { givenUp } from '../core/cutover/steps.ts';
import { type Leftover, leftovers } from '../core/link/tear-down.ts';
import { isOwnDatabase } from '../core/model/context.ts';
import { isBeforePause } from '../core/model/cutover.ts';
import type { Link } from '../core/model/link.ts';
import { withConnections } from './connections.ts';
import { advanceCutover } from './cutover/advance.ts';
import { Failure } from './failure.ts';
import { inCutover, recordRequest, withLease } from './lease.ts';
import { observe } from './observe.ts';
import type { Call, Services } from './services.ts';
import { tick } from './tick.ts';

const byForce = (name: string): string =>
  `forget the link and are told what is left (?force=true): replorch delete ${name} --force`;

/** Drops what the service created for the link and forgets it. Tables and rows always stay. */
export function remove(services: Services, name: string, force: boolean, call: Call): Promise<Leftover[]> {
  return withLease(services, name, call, async (lease) => {
    const { link } = lease;
    const forget = async (): Promise<void> => {
      await lease.remove();
      services.fleet.forget();
      services.log.info('Forgot the link.', { link: name, by: call.by });
    };
    const { cutover } = link.state;
    if (cutover && !cutover.outcome && !force) throw inCutover(link);
    if (cutover && isBeforePause(cutover))
      link.state.cutover = givenUp({ ...cutover, cancelled: true }, 'The link was deleted.', [], services.clock());
    await advanceCutover(services, lease, call.deadline);
    const ofCutovers = cutoverLeftovers(link);
    if (link.spec.adopt || link.state.phase === 'cut-over') {
      await forget();
      return ofCutovers;
    }
    if (!force) await assertBothSidesUp(services, lease.link, call);
    link.state.phase = 'deleting';
    link.state.failures = [];
    link.state.cutover = undefined;
    await lease.save();
    await recordRequest(services, link, call, 'Asked for the link to be deleted.');
    const { context, attempted, removed } = await tick(services, lease, call, { forgetAnyway: force });
    if (removed) return [...leftovers(context), ...ofCutovers];
    const cause = attempted.findLast(({ error }) => error)?.error ?? context.snapshot.outages[0]?.message ?? 'it ran out of time';
    throw new Failure(
      'upstream',
      'teardown-incomplete',
      `${name} is not gone yet: ${cause}. Later checks go on with it, unless you ${byForce(name)}`,
    );
  });
}

/** A link that cannot be taken down whole stays as it is, and supervised. */
async function assertBothSidesUp(services: Services, link: Link, call: Call): Promise<void> {
  const context = await withConnections(services, link, call.deadline, observe);
  const side = (['source', 'subscriber'] as const).find((each) => !isOwnDatabase(context, each));
  if (!side) return;
  const cause =
    context.snapshot.outages.find(({ role }) => role === side)?.message ?? 'its credential now leads to another database';
  throw new Failure(
    'upstream',
    `${side}-unreachable`,
    `The ${side} cannot be reached: ${cause}. Nothing was deleted. Try again, unless you ${byForce(link.spec.name)}`,
  );
}
