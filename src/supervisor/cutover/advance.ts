import { cutOverReport } from '../../core/cutover/aftermath.ts';
import { fitsInto, isTooLateToPause } from '../../core/cutover/duration.ts';
import { givenUp, setBack } from '../../core/cutover/steps.ts';
import { type CutoverStep, cutoverRecordSchema, isBeforePause } from '../../core/model/cutover.ts';
import { conclude } from '../conclude.ts';
import type { Lease } from '../ports/registry.ts';
import type { Call, Services } from '../services.ts';
import { tick } from '../tick.ts';
import { finish, tidy, undo } from './clean-up.ts';
import { copyBeforePause } from './copy.ts';
import { askForChecks } from './hand-off.ts';
import { assessFirst, awaitJobs, fenceSubscriber, prepare } from './prepare.ts';
import { asSetback, CutoverRun } from './run.ts';
import { holdOrSwitch, type Runs, settle, switchOver } from './switch.ts';
import { withOthers } from './together.ts';

/** Each moves the cutover on, or leaves it where it is to wait, or throws. A call that finds it `switching` comes after a death. */
const STEPS: Record<CutoverStep, (run: CutoverRun) => Promise<void>> = {
  assessing: assessFirst,
  fencing: fenceSubscriber,
  verifying: awaitJobs,
  preparing: prepare,
  copying: copyBeforePause,
  ready: (run) => (run.cutover.releasedAt === undefined ? holdOrSwitch(run) : proceedAsTold(run, run.cutover.releasedAt)),
  switching: (run) => settle(run),
  finishing: finish,
  tidying: tidy,
  undoing: undo,
  done: async () => undefined,
};

/** Takes the link's cutover as far as it goes now. The lease stays held. */
export async function advanceCutover(services: Services, lease: Lease, deadline: number): Promise<void> {
  const { cutover } = lease.link.state;
  if (!cutover) return;
  const run = new CutoverRun(services, lease, cutover, deadline);
  // A quiet check has not taken the lease yet.
  await run.save();
  while ((await takeStep(run, STEPS[run.cutover.step])) && lease.link.state.cutover) {
    // A step that runs out of time counts as a setback, so it is better begun by the next check.
    if (isBeforePause(run.cutover) && !fitsInto([lease.link], deadline - Date.now())) return;
  }
}

/** The pause that `proceed` has left to a check. */
async function proceedAsTold(run: CutoverRun, releasedAt: number): Promise<void> {
  const now = run.services.clock();
  if (isTooLateToPause(releasedAt, now)) {
    run.cutover = givenUp(run.cutover, 'No check began its pause in time after it was told to proceed.', [], now);
    return;
  }
  await withOthers(run, advanceTogether);
  await askForChecks(run.services, run.cutover.with ?? []);
}

/** Runs the pause of these cutovers, and no step after it. */
export async function advanceTogether(runs: Runs): Promise<void> {
  const pause = switchOver(runs);
  for (const run of runs) await takeStep(run, () => pause);
}

/** Stores what came of a step's work, and answers whether the next step can follow at once. */
async function takeStep(run: CutoverRun, work: (run: CutoverRun) => Promise<void>): Promise<boolean> {
  const { step, outcome } = run.cutover;
  try {
    await work(run);
    run.cutover = { ...run.cutover, setback: undefined };
  } catch (error) {
    const { message, findings = [] } = asSetback(error);
    const critical = findings.filter(({ severity }) => severity === 'critical');
    run.cutover = setBack(run.cutover, message, critical, run.services.clock());
  }
  if (run.cutover.outcome !== outcome) await recordOutcome(run);
  await (run.cutover.step === 'done' ? closeCutover(run) : run.save());
  return run.cutover.step !== step && !run.cutover.setback;
}

async function recordOutcome(run: CutoverRun): Promise<void> {
  const { outcome, error, pauseMs, jobId, steps } = run.cutover;
  const pause = pauseMs === null ? 'Writes never stood still.' : `Writes stood still for ${pauseMs} ms.`;
  const message = [`The cutover ${outcome === 'cancelled' ? 'was ' : ''}${outcome}.`, error ?? [], pause].flat().join(' ');
  await run.tell(message, steps.at(-1)?.at, `${jobId}-outcome`);
}

/** From here on the job's own item says how it went. */
export async function closeCutover({ services, link, lease, cutover }: CutoverRun): Promise<void> {
  const job = await services.jobs.get(link.id, cutover.jobId);
  if (job) await services.jobs.put(link.id, { ...job, cutover: cutoverRecordSchema.parse(cutover) });
  link.state.cutover = undefined;
  await lease.save();
}

/** A check of a link that may be in a cutover, or past one. It ends the lease. */
export async function superviseLink(services: Services, lease: Lease, call: Call): Promise<void> {
  await advanceCutover(services, lease, call.deadline);
  if (lease.link.state.phase === 'cut-over') await conclude(services, lease, cutOverReport(lease.link, services.clock()));
  else await tick(services, lease, call);
}
