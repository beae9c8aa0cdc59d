import { type Action, isDdl } from '../core/model/action.ts';
import type { Context } from '../core/model/context.ts';
import { type Effect, withEffects } from '../core/model/effect.ts';
import { THE_SERVICE } from '../core/model/event.ts';
import type { Link } from '../core/model/link.ts';
import { isJobOrder, type Operation, type Step } from '../core/model/proposal.ts';
import { safeMessage } from '../core/model/server-error.ts';
import type { Intent } from '../core/model/state.ts';
import { leaveOut } from '../core/schema/trials.ts';
import type { LinkConnections } from './connections.ts';
import { DatabaseFailure, Failure } from './failure.ts';
import { orderJob } from './jobs/order.ts';
import type { Databases } from './ports/engine.ts';
import type { Lease } from './ports/registry.ts';
import type { Services } from './services.ts';

const USUAL_TIMEOUT_MS = 10_000;
/** Left for storing the outcome after a statement has used up its time. */
export const WRAP_UP_MS = 2500;
const LONGEST_RECORDED_SQL = 50_000;
/** The state is stored once for a batch. Stored for each action, it would make a thousand new tables take quadratic time. */
const BATCH_SIZE = 500;

export interface Execution {
  connections: LinkConnections;
  lease: Lease;
  context: Context;
  deadline: number;
  /** No further step of the batch starts after this. */
  stopAt?: number;
}

type Task = { step: Step; operation: Operation; intent: Intent; isApproved: boolean };

/** Runs steps of one kind, and returns each one's action with its outcome. A step that fails does not stop the others. */
export async function execute(execution: Execution, steps: Step[]): Promise<Action[]> {
  const { connections, lease, context, deadline, stopAt = deadline } = execution;
  const { link } = connections;
  const outcomes = await startJobs(execution, steps);
  const tasks = steps.flatMap((step) => (isJobOrder(step.work) ? [] : taskOf(execution, step, step.work))).slice(0, BATCH_SIZE);
  if (tasks.length === 0 || Date.now() > deadline - 2 * WRAP_UP_MS) return outcomes;
  const apply = (effects: Effect[]): void => {
    link.state = withEffects({ ...context, state: link.state }, effects);
  };

  const obstacle = await failureOf(async () => {
    if (context.snapshot.subscriber) await connections.databases.lock(() => lease.save());
    if (tasks.some(({ step }) => step.testsConnection)) await connections.databases.testConnection(context);
    apply(tasks.flatMap(({ step, isApproved }) => [...(step.before ?? []), ...((isApproved && step.ifApproved) || [])]));
    link.state.intents = tasks.map(({ intent }) => intent);
    // Besides keeping the intents, this write proves that the lease is still ours.
    await lease.save();
  });
  const after: Effect[] = [];
  for (const [place, task] of tasks.entries()) {
    if (place > 0 && Date.now() > Math.min(stopAt, deadline - 2 * WRAP_UP_MS)) break;
    // The lock on the subscriber keeps a holder that froze from acting there. On the source only the lease does.
    if (place > 0 && task.operation.role !== 'subscriber') await lease.save();
    let isRunning = false;
    const failure =
      obstacle ??
      (await failureOf(async () => {
        await passTrials(execution, task.step, after);
        isRunning = (await run(execution, task)) === 'running';
      }));
    if (!failure) after.push(...(task.step.after ?? []));
    outcomes.push(await settle(execution, task, failure));
    // One build at a time.
    if (isRunning) break;
  }
  apply(after);
  link.state.intents = [];
  await lease.save();
  return outcomes;
}

function taskOf({ connections: { link, services }, context }: Execution, step: Step, operation: Operation): Task {
  const approval = link.state.approved.find(({ id }) => id === step.action.id);
  const catalogVersion = isDdl(step.kind) ? context.snapshot.subscriber?.catalogVersion : undefined;
  const intent = { action: recordable(step.action), by: approval?.by ?? THE_SERVICE, at: services.clock(), catalogVersion };
  return { step, operation, intent, isApproved: approval !== undefined };
}

async function failureOf(work: () => Promise<void>): Promise<Failure | undefined> {
  try {
    await work();
    return undefined;
  } catch (error) {
    if (!(error instanceof Failure) || error.code === 'lease-lost' || error.code === 'registry-failed') throw error;
    return error;
  }
}

/** Throws if one fails, and adds to `effects` that its definition is to be left out. */
async function passTrials({ connections, context }: Execution, { trials = [] }: Step, effects: Effect[]): Promise<void> {
  for (const trial of trials) {
    const error = await connections.databases.tryOut(trial);
    if (error === undefined) continue;
    effects.push(...leaveOut(context, trial, error));
    throw new Failure('refused', 'unsupported', `apply could not evaluate ${trial.label}: ${error}`);
  }
}

function failuresOf({ state }: Link, { action }: Step): number {
  return state.failures.find(({ id }) => id === action.id)?.count ?? 0;
}

function run({ connections, deadline }: Execution, { step, operation }: Task): ReturnType<Databases['execute']> {
  const wantedMs = (operation.timeoutMs ?? USUAL_TIMEOUT_MS) * 2 ** Math.min(failuresOf(connections.link, step), 8);
  return connections.as(operation.role, () =>
    connections.databases.execute(operation, Math.min(wantedMs, deadline - Date.now() - WRAP_UP_MS)),
  );
}

async function settle(
  { connections: { link, services }, lease }: Execution,
  { step, operation, intent }: Task,
  failure: Failure | undefined,
): Promise<Action> {
  const { state } = link;
  const { id, kind, side, table } = step.action;
  const count = failuresOf(link, step) + 1;
  const transient = failure instanceof DatabaseFailure && failure.transient;
  state.failures = state.failures.filter((earlier) => earlier.id !== id);
  // An approval outlives a lock timeout, but not a refusal: it would fire at a surprising time.
  if (!transient) state.approved = state.approved.filter((approval) => approval.id !== id);
  // A statement that sets up a connection reads no row. Otherwise only the caller who ran the action gets the server's words.
  const isKeptWhole = operation.needsConnection || services.showsValues;
  const error = failure && (isKeptWhole ? failure.message : safeMessage(failure));
  const outcome = { applied: !failure, error };
  if (error !== undefined) {
    state.failures.push({
      id,
      kind,
      side,
      table,
      unblocks: step.unblocks,
      count,
      at: services.clock(),
      message: error,
      transient,
      sqlState: failure instanceof DatabaseFailure ? failure.sqlState : undefined,
    });
    state.intents = state.intents.filter((each) => each !== intent);
    // A holder that froze fails because its successor ended its session. This write shows that, before the failure is told of.
    await lease.save();
  }
  if (!failure || count === 1) await recordAction(services, link, { ...intent, action: { ...intent.action, ...outcome } });
  return { ...step.action, ...outcome, error: failure?.message };
}

async function startJobs({ connections: { link, services }, lease }: Execution, steps: Step[]): Promise<Action[]> {
  const all = steps.flatMap(({ work, action }) => (isJobOrder(work) ? [{ ...work, action }] : []));
  const [first] = all;
  if (!first) return [];
  const orders = all.filter(({ keepsExtra }) => keepsExtra === first.keepsExtra);
  const { state } = link;
  const by = state.approved.find(({ id }) => id === first.action.id)?.by ?? THE_SERVICE;
  state.approved = state.approved.filter(({ id }) => !orders.some(({ action }) => action.id === id));
  const { job: kind, keepsExtra, incremental, routine, bytesToLoad, action } = first;
  await orderJob(services, lease, {
    kind,
    by,
    targets: orders,
    keepsExtra,
    incremental,
    routine,
    bytesToLoad,
    reason: action.reason,
  });
  return orders.map(({ action }) => ({ ...action, applied: true }));
}

/**
 * Closes the books on actions whose tick was cut off. If the plan no longer calls for one, it took effect,
 * unless it was DDL and the catalog is as it was: then the source has moved on instead.
 */
export async function recoverIntents({ services, link }: LinkConnections, steps: Step[]): Promise<void> {
  for (const intent of link.state.intents) {
    const neverRan = Boolean(intent.catalogVersion) && intent.catalogVersion === link.state.stream.lastSeen?.catalogVersion;
    if (!neverRan && !steps.some(({ action }) => action.id === intent.action.id))
      await recordAction(services, link, { ...intent, action: { ...intent.action, applied: true } });
  }
  link.state.intents = [];
}

async function recordAction(services: Services, link: Link, { action, by, at }: Intent): Promise<void> {
  const message = action.applied ? `Applied ${action.kind}. ${action.reason}` : `Could not apply ${action.kind}: ${action.error}`;
  services.log.info(message, { link: link.spec.name, table: action.table, by });
  await services.registry.record(link, { at: new Date(at).toISOString(), type: 'action', by, message, action }, action.id);
}

function recordable(action: Action): Action {
  return action.sql.length <= LONGEST_RECORDED_SQL
    ? action
    : { ...action, sql: `${action.sql.slice(0, LONGEST_RECORDED_SQL)} -- cut short` };
}
