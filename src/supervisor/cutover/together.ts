import { THE_SERVICE } from '../../core/model/event.ts';
import { Failure } from '../failure.ts';
import type { Lease } from '../ports/registry.ts';
import type { Services } from '../services.ts';
import { withCutoverLease } from './hand-off.ts';
import { CutoverRun } from './run.ts';
import type { Runs } from './switch.ts';

/** The link's cutover as one that is no longer held. Nothing is stored yet. */
export function released(services: Services, lease: Lease, deadline: number): CutoverRun {
  const { spec, state } = lease.link;
  const { cutover } = state;
  if (cutover?.step === 'ready' && cutover.hold) return new CutoverRun(services, lease, { ...cutover, released: true }, deadline);
  const where = cutover ? `is at the step ${cutover.step}` : 'has not begun';
  throw new Failure('conflict', 'cutover', `The cutover of ${spec.name} ${where}. Try again once it is held and ready.`);
}

/** Runs `work` under the leases of the other links that share this cutover's pause. */
export function withOthers<Result>(first: CutoverRun, work: (runs: Runs) => Promise<Result>): Promise<Result> {
  const { services, deadline } = first;
  const leaseNext = (runs: Runs, [next, ...others]: readonly string[]): Promise<Result> =>
    next === undefined
      ? work(runs)
      : withCutoverLease(services, next, { by: THE_SERVICE, deadline }, async (lease) => {
          const result = await leaseNext([...runs, released(services, lease, deadline)], others);
          await lease.release();
          return result;
        });
  return leaseNext([first], [...new Set(first.cutover.with)]);
}
