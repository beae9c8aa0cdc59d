import { setTimeout as sleep } from 'node:timers/promises';
import { describeError } from '../../core/model/redact.ts';
import type { WorkingState } from '../../core/model/state.ts';
import { getBriefLink, withLease } from '../lease.ts';
import type { Lease } from '../ports/registry.ts';
import type { Call, Services } from '../services.ts';

const POLL_MS = 200;
/** A full check of a large link holds the lease for longer than others wait. */
const LEASE_PATIENCE_MS = 18_000;
/** The rest is left for the answer, which is large for a large link. */
const SHARE_OF_CALL_WAITED = 0.6;

/** A cutover's request waits longer for the lease than others do, since it can leave its work to a check. */
export function withCutoverLease<Result>(
  services: Services,
  name: string,
  call: Call,
  work: (lease: Lease) => Promise<Result>,
): Promise<Result> {
  return withLease(services, name, call, work, LEASE_PATIENCE_MS);
}

/** The work is stored by then, so the next scheduled check does it if the queue fails. */
export async function askForChecks(services: Services, names: readonly string[]): Promise<void> {
  for (const name of names)
    await services.queue
      .check(name)
      .catch((error) => services.log.error('could not queue a check', { link: name, error: describeError(error) }));
}

/** Waits while a check has the link's work to do, for as long as the call allows. It answers with the last state that it read. */
export async function awaitCheck(
  services: Services,
  name: string,
  call: Call,
  isPending: (state: WorkingState) => boolean,
): Promise<WorkingState> {
  const giveUpAt = Date.now() + (call.deadline - Date.now()) * SHARE_OF_CALL_WAITED;
  for (;;) {
    const { state } = await getBriefLink(services, name);
    if (!isPending(state) || Date.now() > giveUpAt) return state;
    await sleep(POLL_MS);
  }
}
