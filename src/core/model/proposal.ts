import type { QualifiedName } from '../sql/quote.ts';
import type { Action, ActionKind, Level } from './action.ts';
import type { Cause } from './cause.ts';
import type { DefinitionKind } from './definition.ts';
import { digest } from './digest.ts';
import type { Effect } from './effect.ts';
import type { Hazard } from './hazard.ts';
import type { JobKind } from './job.ts';
import { hidePasswords } from './redact.ts';
import type { Role } from './snapshot.ts';

/** Statements and how to run them. */
export interface Operation {
  role: Role;
  statements: string[];
  /** Some statements cannot run inside a transaction. */
  outsideTransaction?: boolean;
  /** A primary's tables that the statements need to themselves. Their locks are asked for only once no transaction holds them. */
  locks?: QualifiedName[];
  /** The server may go on with the last statement after the check has ended. Any before it are settings. */
  background?: boolean;
  /** Although in the background, it takes a lock that others would queue behind, so it waits for that only briefly. */
  blocksTable?: boolean;
  /** The statements hold CONNECTION_PLACEHOLDER. */
  needsConnection?: boolean;
  /** Statements that run first, and fail if the work must not be done after all. A plan does not show them. */
  preconditions?: string[];
  /** A statement that runs before the commit, and fails if the work must be rolled back. A plan does not show it. */
  guard?: string;
  /** Other ways to the same end, tried in turn where the server does not offer the statements. A plan does not show them. */
  otherwise?: string[][];
  /** The role that is to own what the statements create, if that is not the login. */
  owner?: string | undefined;
  /** Allowed for the first try. It grows after each failure. */
  timeoutMs?: number;
  /** What an approval is given for, where that is less than the statements: it then survives a rename of the table. */
  approvalKey?: unknown;
}

export function onSubscriber(...statements: string[]): Operation {
  return { role: 'subscriber', statements };
}

/** Finds out whether apply could evaluate a definition's expressions. Each query runs after `setUp`, and all is rolled back. */
export interface Trial {
  /** The definition's. */
  key: string;
  label: string;
  setUp: string[];
  queries: string[];
}

export interface JobOrder {
  job: JobKind;
  /** The OID of the source's table. */
  tableOid: number;
  /** Set if the job is to read only this partition of it. */
  partitionOid?: number | undefined;
  /** For a repair: it deletes no row. */
  keepsExtra?: boolean;
  /** For a resync that begins with the first copy: the size of all its tables. */
  bytesToLoad?: number;
  /** For a verify. */
  incremental?: boolean;
  routine?: boolean | undefined;
}

/** An action as the planner makes it. It is plain data. */
export interface Proposal {
  kind: ActionKind;
  cause: Cause;
  table?: string | undefined;
  /** Set on the mirror's actions. */
  object?: DefinitionKind;
  /** The cause in a sentence, for people. */
  reason: string;
  hazards: Hazard[];
  work: Operation | JobOrder;
  waitingFor?: string | undefined;
  /** Unless someone asks, it is not tried before this time. */
  retryAt?: number | undefined;
  /** It removes something that stops the stream, so a stall needs no other explanation while it is ready to run. */
  unblocks?: boolean | undefined;
  /** An offer: the link is as healthy without it, and it can be declined. */
  optional?: boolean;
  /** The connection is tried before it is put in place. */
  testsConnection?: boolean;
  /** The work is done only if none of these fails. */
  trials?: Trial[];
  /** Stored before the work starts, so they must be harmless if the work then fails. */
  before?: Effect[];
  /** Stored with those, if someone has approved the action. */
  ifApproved?: Effect[];
  /** Stored after the work. A crash can lose them, so the next tick must cope without. */
  after?: Effect[];
}

/** A proposal that has passed the gate. */
export interface Step extends Proposal {
  level: Level;
  action: Action;
}

export function isJobOrder(work: Operation | JobOrder): work is JobOrder {
  return 'job' in work;
}

function sqlOf(work: Proposal['work']): string {
  return isJobOrder(work) ? `-- a ${work.job} job` : work.statements.map((statement) => `${statement};`).join('\n');
}

function sideOf(work: Proposal['work']): Action['side'] {
  return isJobOrder(work) || work.role === 'subscriber' ? 'subscriber' : 'source';
}

/** Approvals, failures and declined offers are stored under this. */
export function actionIdOf({ kind, table, work }: Proposal): string {
  // An approval of a repair that deletes nothing is none for one that does.
  const approvalKey = isJobOrder(work) ? (work.partitionOid ?? work.keepsExtra) : work.approvalKey;
  return digest([kind, sideOf(work), table, approvalKey || sqlOf(work)]);
}

export function toStep(proposal: Proposal, level: Level): Step {
  const { kind, table, object, reason, hazards, work, waitingFor, optional } = proposal;
  const action: Action = {
    id: actionIdOf(proposal),
    kind,
    level,
    side: sideOf(work),
    table,
    object,
    sql: hidePasswords(sqlOf(work)),
    reason,
    hazards: hazards.map(({ text }) => text),
    applied: false,
    waitingFor,
    optional: optional || undefined,
  };
  return { ...proposal, level, action };
}
