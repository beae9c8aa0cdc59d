import { ApiError } from '../../client/api-error.ts';
import type { Answer } from '../../client/shapes.ts';
import { isUnderWay } from '../../client/wording/comparison.ts';
import { copyProgress } from '../../client/wording/condition.ts';
import { counted, formatSeconds } from '../../client/wording/quantities.ts';
import type { Action } from '../../core/model/action.ts';
import { digest } from '../../core/model/digest.ts';
import type { JobView } from '../../core/model/job.ts';
import { runsUnasked } from '../../core/model/policy.ts';
import { hasOldWriter, isBuilding, tableBytes } from '../../postgres/move/contents.ts';
import { CommandError } from '../exit.ts';
import { follow } from '../follow.ts';
import { findingsView } from '../views/health.ts';
import { forMove, isObstacle, located } from './findings.ts';
import { heading, type Move } from './move.ts';

/** Long enough for the link to heal what it can. */
const STANDSTILL_MS = 30_000;
/** What the server has refused is tried again in this time, and then the cutover names it with the server's error. */
const REFUSAL_MS = 4000;

const makesSlot = ({ kind, waitingFor }: Action): boolean => kind === 'create-slot' && !waitingFor;

interface Reading {
  health: Answer<'health'>;
  /** What the link has yet to do, if that is known. */
  actions: Action[] | undefined;
  job: JobView | undefined;
  bytes: number;
  /** Something is under way that shows no progress until it ends. */
  isBusy: boolean;
}

/** Returns once the replica has the rows and the schema. What the mirror cannot finish is for the cutover to name. */
export async function awaitCopy(move: Move): Promise<void> {
  const { output, signal } = move;
  const { source, target } = heading(move);
  const [total, first] = await Promise.all([tableBytes(source), tableBytes(target)]);
  const began = Date.now();
  let progress = { mark: '', since: began };
  const { health } = await follow<Reading>({
    read: () => read(move),
    isOver: ({ health: now, actions, job, bytes, isBusy }) => {
      signal.throwIfAborted();
      const mark = digest([
        actions?.map(({ id }) => id).toSorted(),
        job?.progress,
        job?.tables,
        now.status === 'copying' && bytes,
      ]);
      if (isBusy || mark !== progress.mark) progress = { mark, since: Date.now() };
      const stillMs = Date.now() - progress.since;
      if (now.status !== 'healthy') return stillMs > STANDSTILL_MS;
      const isRefused = now.findings.some(({ code, refused }) => code === 'action-failed' || refused);
      return (actions?.length === 0 && !job) || stillMs > (isRefused ? REFUSAL_MS : STANDSTILL_MS);
    },
    describe: ({ health: now, actions, job, bytes }) => {
      if (now.firstCopy) return [copyProgress(now).fraction, copyProgress(now).label];
      if (actions?.some(makesSlot)) return [undefined, "making the slot, which waits for the primary's open transactions"];
      if (job) return [job.progress, 'comparing the rows, and bringing those that differ'];
      const toGo = actions === undefined ? '' : `: ${counted(actions.length, 'action')} to go`;
      if (now.status === 'healthy') return [undefined, `building indexes and the rest of the schema${toGo}`];
      if (now.status !== 'copying') return [undefined, 'setting up the stream'];
      const secondsLeft = ((Date.now() - began) / 1000) * ((total - bytes) / (bytes - first));
      const left = secondsLeft > 0 && Number.isFinite(secondsLeft) ? `, about ${formatSeconds(secondsLeft)} left` : '';
      return [bytes / Math.max(1, total), `${copyProgress(now).label}${left}`];
    },
  });
  if (health.status === 'healthy') return;
  const { findings } = await move.client.health(move.name, { values: true });
  output.show(located(move, findings.map(forMove)), findingsView);
  throw new CommandError('attention', 'The copy is held up. Remove the cause, and run the same command to go on.');
}

async function read(move: Move): Promise<Reading> {
  const { client, name } = move;
  const { target } = heading(move);
  const [link, health, { jobs }] = await Promise.all([client.get(name), client.health(name), client.jobs(name)]);
  const job = jobs.find((each) => isUnderWay(each) && !each.routine);
  const isWayBack = link.direction !== undefined;
  const isWell = !health.findings.some(isObstacle);
  // Sizing the tables and planning both read every catalog, so a copy that goes well is only sized.
  if (health.status === 'copying' && isWell && !isWayBack)
    return { health, job, actions: undefined, bytes: job ? 0 : await tableBytes(target), isBusy: true };
  const plan = await client.plan(name).catch(unlessRefused);
  const isApproving = isWayBack || link.seeded;
  if (plan && isApproving) await approve(move, plan);
  const actions = plan?.incomplete ? undefined : plan?.actions.filter(({ level }) => isApproving || runsUnasked(level, link));
  const isBusy = plan !== undefined && ((await awaitsOldTransactions(move, plan)) || (isWell && (await isBuilding(target))));
  return { health, job, actions, bytes: 0, isBusy };
}

/** Making a slot waits for every transaction that is writing on that server, however long it takes. */
async function awaitsOldTransactions(move: Move, { actions }: Answer<'plan'>): Promise<boolean> {
  const isDue = actions.some(makesSlot);
  return isDue && hasOldWriter(heading(move).source);
}

/**
 * A link asks before it drops or overwrites what only its subscriber may have. On the way back and with --seeded, that has been
 * asked already. What would alter the primary is never approved.
 */
async function approve({ client, name }: Move, { planId, actions }: Answer<'plan'>): Promise<void> {
  const asked = actions.filter(({ level, side, approvedBy }) => level === 'manual' && side === 'subscriber' && !approvedBy);
  if (asked.length > 0) await client.heal(name, { planId, actions: asked.map(({ id }) => id) }).catch(unlessRefused);
}

/** The plan has changed, or a server is down. The next reading tells. */
function unlessRefused(error: unknown): undefined {
  if (error instanceof ApiError) return undefined;
  throw error;
}
