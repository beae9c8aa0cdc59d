import { ApiError } from '../../client/api-error.ts';
import type { ReplorchClient } from '../../client/client.ts';
import type { Answer } from '../../client/shapes.ts';
import { isUnderWay } from '../../client/wording/comparison.ts';
import type { Action } from '../../core/model/action.ts';
import { runsUnasked } from '../../core/model/policy.ts';
import type { Status } from '../../core/model/status.ts';

type Health = Answer<'health'>;

/** Under the others a link needs no one, or nothing that an approval would give. */
const CAN_AWAIT: Status[] = ['provisioning', 'degraded', 'stalled'];
/** Reading a plan queries both databases. */
const READ_EVERY_MS = 1500;
/** For the next check, which runs what someone has approved already. */
const CHECK_PATIENCE_MS = 10_000;
/** For trouble that may pass by itself, where no finding points to the action's table. */
const UNEXPLAINED_PATIENCE_MS = 30_000;

/** The actions of a plan that nothing but a person's approval keeps from running. */
export interface Awaited {
  planId: string;
  actions: Action[];
}

interface Reading extends Awaited {
  /** Whether a finding points to one of the actions. */
  isCause: boolean;
  lastCheck: string;
}

export async function readAwaited(client: ReplorchClient, name: string, health: Health): Promise<Reading | undefined> {
  if (!CAN_AWAIT.includes(health.status)) return undefined;
  const answers = await unlessDown(Promise.all([client.plan(name), client.get(name)]));
  if (!answers) return undefined;
  const [plan, link] = answers;
  const actions = plan.actions.filter(({ level, waitingFor, optional }) => !waitingFor && !runsUnasked(level, link) && !optional);
  if (actions.length === 0) return undefined;
  const troubled = new Set(health.findings.filter(({ severity }) => severity !== 'info').map(({ table }) => table));
  const isCause = actions.some(({ table }) => table === undefined || troubled.has(table));
  return { planId: plan.planId, actions, isCause, lastCheck: link.checkedAt };
}

/** Makes a test for successive readings of one link. It answers once the link is seen to get no further by itself. */
export function watchForAwaited(client: ReplorchClient, name: string): (health: Health) => Promise<Awaited | undefined> {
  let readAt = 0;
  let first = new Map<string, { at: number; checkedAt: string }>();
  return async (health) => {
    if (Date.now() - readAt < READ_EVERY_MS) return undefined;
    const reading = await readAwaited(client, name, health);
    readAt = Date.now();
    const seen = { at: readAt, checkedAt: health.checkedAt };
    first = new Map(reading?.actions.map(({ id }) => [id, first.get(id) ?? seen]));
    const [oldest] = [...first.values()].toSorted((one, other) => one.at - other.at);
    if (!reading || !oldest || oldest === seen) return undefined;
    const waited = readAt - oldest.at;
    if (reading.isCause) return reading.lastCheck > oldest.checkedAt || waited >= CHECK_PATIENCE_MS ? reading : undefined;
    if (waited < UNEXPLAINED_PATIENCE_MS) return undefined;
    const isIdle = (await unlessDown(client.jobs(name)))?.jobs.every((job) => job.routine || !isUnderWay(job));
    return isIdle ? reading : undefined;
  };
}

/** A plan cannot be read while a database is down, and waiting through that is what the caller is for. */
function unlessDown<Result>(answer: Promise<Result>): Promise<Result | undefined> {
  return answer.catch((error: unknown) => {
    if (error instanceof ApiError && error.transient) return undefined;
    throw error;
  });
}
