import { setTimeout as sleep } from 'node:timers/promises';
import { formatLocation } from '../../client/wording/condition.ts';
import { STEP_MEANING } from '../../client/wording/cutover.ts';
import { digest } from '../../core/model/digest.ts';
import { patient } from '../cutover/attend.ts';
import { CommandError } from '../exit.ts';
import { follow, followJob } from '../follow.ts';
import { findingsView } from '../views/health.ts';
import { forMove, located } from './findings.ts';
import { type Move, otherEnd, primaryOf } from './move.ts';

/** How long a step after the pause may go on failing before the command ends. */
export const PATIENCE_MS = 20_000;
const WATCH_EVERY_MS = 5000;

export async function isReleased({ client, name }: Move): Promise<boolean> {
  const { findings } = await client.health(name);
  return findings.some(({ code }) => code === 'released');
}

/** Waits until the last cutover has cleaned up after itself. */
export async function awaitTidy({ client, name }: Move): Promise<void> {
  const last = (await client.jobs(name)).jobs.find(({ cutover }) => cutover);
  if (!last) return;
  await followJob(
    client,
    name,
    last.jobId,
    undefined,
    patient(() => false, PATIENCE_MS),
  );
  const job = await follow({
    read: () => client.job(name, last.jobId),
    isOver: ({ cutover }) => cutover?.step === 'done',
    describe: ({ cutover }) => [undefined, STEP_MEANING[cutover?.step ?? 'done']],
    deadline: Date.now() + PATIENCE_MS,
  });
  if (job.cutover?.step === 'done') return;
  const cause = (await client.health(name)).findings.find(({ code }) => code === 'cutover')?.message ?? '';
  throw new CommandError('attention', `${cause} Run the same command again to finish that.`.trim());
}

/** Leaves the primary with no slot and no publication of ours. */
export async function endStream(move: Move): Promise<void> {
  const { client, name } = move;
  await awaitTidy(move);
  const { status } = await client.get(name);
  const { findings } = await client.health(name);
  const isEnded = findings.some(({ code, severity }) => code === 'released' && severity !== 'critical');
  if (status !== 'cut-over' && !isEnded) await client.release(name);
}

/** The service in this process heals the replica. This only tells what it finds, until Ctrl-C. */
export async function stay(move: Move): Promise<void> {
  const { client, output, name, ends, signal } = move;
  const replica = formatLocation(ends[otherEnd(await primaryOf(move))]);
  output.show(replica, (safe) => [`${safe} is kept as a replica until Ctrl-C.`]);
  let told = digest([]);
  while (!signal.aborted) {
    await sleep(WATCH_EVERY_MS, undefined, { signal }).catch(() => undefined);
    const faults = (await client.health(name)).findings.filter(({ severity }) => severity === 'critical');
    const mark = digest(faults.map(({ code, table }) => [code, table]));
    if (mark !== told)
      output.show(located(move, faults.map(forMove)), (safe) =>
        safe.length > 0 ? findingsView(safe) : ['The replica follows again.'],
      );
    told = mark;
  }
}
