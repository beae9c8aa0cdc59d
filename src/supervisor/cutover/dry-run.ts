import { cutoverActions } from '../../core/cutover/actions.ts';
import { fitsInto } from '../../core/cutover/duration.ts';
import type { CutoverRequest, Readiness } from '../../core/model/cutover.ts';
import { critical } from '../../core/model/finding.ts';
import type { Link } from '../../core/model/link.ts';
import type { WorkingState } from '../../core/model/state.ts';
import { withConnections } from '../connections.ts';
import { Failure } from '../failure.ts';
import { newJobId } from '../jobs/order.ts';
import { getLink } from '../lease.ts';
import type { Lease } from '../ports/registry.ts';
import type { Call, Services } from '../services.ts';
import { assertFits, assessRequest } from './assess-request.ts';
import { askForChecks, awaitCheck, withCutoverLease } from './hand-off.ts';
import { asSetback } from './run.ts';

/** How long a dry run is kept with its link, answered or not. It is as long as the longest check. */
const KEPT_MS = 15 * 60_000;

/** A check has the dry run to do, and `awaitDryRun` takes this id. */
type Pending = { dryRunId: string };

/** What a cutover would find and do. It changes nothing on either server. */
export async function startDryRun(
  services: Services,
  name: string,
  request: CutoverRequest,
  call: Call,
): Promise<Readiness | Pending> {
  const link = await getLink(services, name);
  assertFits(link, request);
  if (fitsInto([link], call.deadline - Date.now())) return readReadiness(services, link, request, call.deadline);
  const id = newJobId(services.clock());
  await withCutoverLease(services, name, call, (lease) => {
    lease.link.state.dryRun = { id, request, askedAt: services.clock() };
    return lease.saveAndRelease();
  });
  await askForChecks(services, [name]);
  return awaitDryRun(services, name, id, call);
}

export async function awaitDryRun(services: Services, name: string, dryRunId: string, call: Call): Promise<Readiness | Pending> {
  const isPending = ({ dryRun }: WorkingState): boolean => dryRun?.id === dryRunId && !dryRun.answer;
  const { dryRun } = await awaitCheck(services, name, call, isPending);
  if (dryRun?.id === dryRunId && services.clock() - dryRun.askedAt <= KEPT_MS) return dryRun.answer ?? { dryRunId };
  const message = `${name} no longer has this dry run. Another has taken its place, or it is over ${KEPT_MS / 60_000} minutes old. Start a new one.`;
  throw new Failure('conflict', 'cutover', message);
}

/** A check's part. The lease stays held. */
export async function answerDryRun(services: Services, lease: Lease, deadline: number): Promise<void> {
  const { link } = lease;
  const { dryRun } = link.state;
  if (!dryRun) return;
  const isExpired = services.clock() - dryRun.askedAt > KEPT_MS;
  if (isExpired) link.state.dryRun = undefined;
  if (isExpired || dryRun.answer) return;
  // If the dry run ends its check, it must not end every later one too.
  link.state.dryRun = { ...dryRun, isBegun: true };
  await lease.save();
  const answer = dryRun.isBegun
    ? unanswered(link, 'Its check was cut off, perhaps for lack of memory or time.')
    : await readReadiness(services, link, dryRun.request, deadline).catch((error) => unanswered(link, asSetback(error).message));
  link.state.dryRun = { ...dryRun, answer };
  await lease.save();
}

function unanswered({ spec }: Link, cause: string): Readiness {
  const remedy = `Try again: replorch cutover ${spec.name} --dry-run`;
  return { findings: [critical('cutover', `The dry run could not be finished. ${cause}`, remedy)], actions: [] };
}

async function readReadiness(services: Services, link: Link, request: CutoverRequest, deadline: number): Promise<Readiness> {
  const { findings, ready } = await withConnections(services, link, deadline, (connections) =>
    assessRequest(connections, request, deadline),
  );
  return { findings, actions: ready ? cutoverActions(ready.survey, request) : [] };
}
