import * as z from 'zod';
import { installFence } from '../../core/cutover/actions.ts';
import { type Copies, planCopies } from '../../core/cutover/copies.ts';
import { movedOn } from '../../core/cutover/steps.ts';
import type { Context } from '../../core/model/context.ts';
import type { CutoverStep } from '../../core/model/cutover.ts';
import { THE_SERVICE } from '../../core/model/event.ts';
import type { Link } from '../../core/model/link.ts';
import type { Operation } from '../../core/model/proposal.ts';
import type { Role, Side } from '../../core/model/snapshot.ts';
import type { Cutover } from '../../core/model/state.ts';
import { fence } from '../../core/sql/fence.ts';
import { TAKE_QUEUED_MS } from '../../core/sql/locks.ts';
import { type LinkConnections, withConnections } from '../connections.ts';
import { WRAP_UP_MS } from '../execute.ts';
import { Failure } from '../failure.ts';
import { assertObserved } from '../inspect.ts';
import { observe } from '../observe.ts';
import type { Lease } from '../ports/registry.ts';
import type { Services } from '../services.ts';

/** Putting a trigger on thousands of tables takes a while. */
const LONGEST_STATEMENT_MS = 60_000;
/** How long closing a fence outside the pause may wait for that side's open writers. */
export const CLOSING_MS = 3000;

/** One call's work on a link's cutover. The caller holds the lease. */
export class CutoverRun {
  readonly services: Services;
  readonly lease: Lease;
  readonly link: Link;
  readonly deadline: number;
  cutover: Cutover;

  constructor(services: Services, lease: Lease, cutover: Cutover, deadline: number) {
    this.services = services;
    this.lease = lease;
    this.link = lease.link;
    this.cutover = cutover;
    this.deadline = deadline;
  }

  moveOn(step: CutoverStep, changes: Partial<Cutover> = {}): void {
    this.cutover = movedOn({ ...this.cutover, ...changes }, step, this.services.clock());
  }

  /** Besides storing the step, this proves that the lease is still ours. */
  save(until?: number): Promise<void> {
    this.link.state.cutover = this.cutover;
    return this.lease.save(until);
  }

  /** Puts a message in the log and in the link's events. */
  tell(message: string, at = new Date(this.services.clock()).toISOString(), key?: string): Promise<void> {
    const { services, link } = this;
    const { jobId } = this.cutover;
    services.log.info(message, { link: link.spec.name, jobId });
    return services.registry.record(link, { at, type: 'job', by: THE_SERVICE, message, jobId }, key);
  }

  /** Each piece of work connects afresh, since the one before may have failed by losing its connections. */
  connected<Result>(work: (connections: LinkConnections) => Promise<Result>, link = this.link): Promise<Result> {
    return withConnections(this.services, link, this.deadline, work);
  }

  /** What the call has left for a statement. */
  get remainingMs(): number {
    return this.deadline - Date.now() - WRAP_UP_MS;
  }

  async execute(connections: LinkConnections, operation: Operation): Promise<void> {
    const timeoutMs = Math.min(operation.timeoutMs ?? LONGEST_STATEMENT_MS, this.remainingMs);
    await connections.as(operation.role, () => connections.databases.execute(operation, timeoutMs));
  }

  /** Puts the fence's triggers on or takes them off, and counts how long the application may have waited behind that. */
  async alterTables(connections: LinkConnections, operation: Operation): Promise<void> {
    try {
      await this.execute(connections, operation);
    } finally {
      // If the connection is lost, the first error is the one to report.
      const queuedMs = await connections.databases.switchover.send(operation.role, TAKE_QUEUED_MS).catch(() => 0);
      this.cutover = { ...this.cutover, queuedMs: Math.round((this.cutover.queuedMs ?? 0) + Number(queuedMs)) };
    }
  }

  /** It observes for itself, so that a large link's observation can be freed before the next step makes its own. */
  async installFence(connections: LinkConnections, ...sides: Side[]): Promise<Copies> {
    const context = await observe(connections);
    assertObserved(context);
    const copies = await findCopies(connections, context);
    for (const side of sides) await this.alterTables(connections, installFence(this.link.id, context, copies, side));
    return copies;
  }
}

export async function findCopies({ databases: { switchover } }: LinkConnections, context: Context): Promise<Copies> {
  const [source, subscriber] = await Promise.all([
    switchover.readProperties('sourceAdmin'),
    switchover.readProperties('subscriber'),
  ]);
  return planCopies(context, { source, subscriber });
}

/** Sends the message if the database has this link's fence. Otherwise it answers undefined. */
export async function onFence(connections: LinkConnections, role: Role, message: string): Promise<unknown> {
  const { send } = connections.databases.switchover;
  const exists = z.boolean().parse(await connections.as(role, () => send(role, fence.exists(connections.link.id))));
  return exists ? send(role, message) : undefined;
}

/** Lets through a database's failure or a refusal. Without the registry or the lease, nothing more may be done. */
export function asSetback(error: unknown): Failure {
  if (error instanceof Failure && error.code !== 'lease-lost' && !error.code.startsWith('registry-')) return error;
  throw error;
}
