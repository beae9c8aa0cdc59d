import { linkBack } from '../../core/cutover/turn.ts';
import { provisionWithoutCopy } from '../../core/link/provision.ts';
import { cutoverRequestSchema } from '../../core/model/cutover.ts';
import { isActive, viewJob } from '../../core/model/job.ts';
import { isJobOrder } from '../../core/model/proposal.ts';
import { describeStatus } from '../../core/model/status.ts';
import { fence } from '../../core/sql/fence.ts';
import { Failure } from '../failure.ts';
import { assertObserved } from '../inspect.ts';
import { cancelRoutineVerify, unsettledJobs } from '../jobs/order.ts';
import { observe } from '../observe.ts';
import { assessRequest } from './assess-request.ts';
import { CLOSING_MS, type CutoverRun } from './run.ts';
import { assertReady, assess } from './survey.ts';

// The steps before the pause. Writes go on throughout, and each step can be run again.

/** For a link that was too large to be assessed in the call that started its cutover. */
export async function assessFirst(run: CutoverRun): Promise<void> {
  const request = cutoverRequestSchema.strip().parse(run.cutover);
  assertReady(await run.connected((connections) => assessRequest(connections, request, run.deadline)));
  run.moveOn('fencing');
}

/** It comes before the verify, which would not see a later write to the subscriber. */
export function fenceSubscriber(run: CutoverRun): Promise<void> {
  return run.connected(async (connections) => {
    const { link, cutover } = run;
    const { send } = connections.databases.switchover;
    await run.installFence(connections, 'subscriber');
    await send('subscriber', fence.entrustTo(cutover.number));
    await send('subscriber', fence.closeForGood(cutover.number, CLOSING_MS));
    await cancelRoutineVerify(run.services, link, await unsettledJobs(run.services, link));
    Object.assign(link.state, { jobs: [...link.state.jobs, cutover.jobId], verifiedAt: run.services.clock() });
    run.moveOn('verifying');
  });
}

/** It also waits for the link's other jobs. A repair must not be writing when the subscriber becomes the primary. */
export async function awaitJobs(run: CutoverRun): Promise<void> {
  const { services, link, cutover } = run;
  const ids = new Set([cutover.jobId, ...link.state.jobs]);
  const jobs = (await Promise.all([...ids].map((id) => services.jobs.get(link.id, id)))).filter((job) => job !== undefined);
  const own = jobs.find(({ id }) => id === cutover.jobId);
  const error = own && viewJob({ ...own, cutover: undefined }, services.clock()).error;
  if (error) throw new Failure('refused', 'not-ready', `The rows could not be compared. ${error}`);
  if (!jobs.some(isActive)) return run.moveOn('preparing');
  if (link.report.status === 'stalled' || link.report.status === 'paused')
    throw new Failure('refused', 'not-ready', describeStatus(link.spec.name, link.report), link.report.findings);
}

export async function prepare(run: CutoverRun): Promise<void> {
  const { link, services } = run;
  const { wayBack, judged } = await run.connected(async (connections) => {
    // The fence comes first, since its triggers would void pg_dump's verdict.
    await run.installFence(connections, 'source');
    const ready = assertReady(await assess(connections, run.cutover, run.deadline));
    return { wayBack: ready.wayBack, judged: ready.judged };
  });
  run.cutover = { ...run.cutover, judged };
  if (run.cutover.reverse) {
    const begun = { ...wayBack, isBegun: true };
    await run.connected(
      async (connections) => {
        const back = await observe(connections);
        assertObserved(back);
        // Stored first, so that whatever is made is also dropped.
        run.cutover = { ...run.cutover, wayBack: { connection: back.snapshot.connection, ...begun } };
        for (const { work } of provisionWithoutCopy(back)) {
          await run.save();
          if (!isJobOrder(work)) await run.execute(connections, work);
        }
      },
      linkBack(link, begun, services.clock()),
    );
  }
  run.moveOn('copying');
}
