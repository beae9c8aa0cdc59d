import type { Finding } from '../core/model/finding.ts';
import { INSUFFICIENT_PRIVILEGE } from '../core/model/grants.ts';
import type { ServerError } from '../core/model/server-error.ts';

export type FailureKind = 'malformed' | 'not-found' | 'conflict' | 'refused' | 'upstream';

/** An error whose message is safe to show and says what to do. The API maps its kind to a status. */
export class Failure extends Error {
  readonly kind: FailureKind;
  readonly code: string;
  readonly findings: Finding[] | undefined;

  constructor(kind: FailureKind, code: string, message: string, findings?: Finding[]) {
    super(message);
    this.kind = kind;
    this.code = code;
    this.findings = findings;
  }
}

/** A database said no, or could not be reached. The message holds no password. */
export class DatabaseFailure extends Failure {
  /** The SQLSTATE, where the server gave one. */
  readonly sqlState: string | undefined;

  constructor(message: string, sqlState?: string) {
    super('upstream', 'database-failed', message);
    this.sqlState = sqlState;
  }

  get loginRejected(): boolean {
    return this.sqlState?.startsWith('28') ?? false;
  }

  get lacksPrivilege(): boolean {
    return this.sqlState === INSUFFICIENT_PRIVILEGE;
  }

  /** The server does not offer this, to this role or at all. RDS and Aurora take functions away in each of these ways. */
  get unavailable(): boolean {
    return this.lacksPrivilege || this.sqlState === '0A000' || this.sqlState === '42883';
  }

  /** statement_timeout or lock_timeout ended the statement. */
  get timedOut(): boolean {
    return this.sqlState === '57014' || this.sqlState === '55P03';
  }

  /** A lock wait, a deadlock, a timeout or a lost connection: the same statement may work later. */
  get transient(): boolean {
    return this.sqlState === undefined || /^(08|40|53|57|55P03|55006)/.test(this.sqlState);
  }
}

const UNDEFINED_NAME = ['42883', '42P01', '42704', '3F000'];

/** The server has let us in, and answered a statement with an error. */
export class StatementFailure extends DatabaseFailure {
  /** server_version_num, or 0 if it was the session's first statement. */
  readonly version: number;
  /** A function's body names a function, table, type or schema that is not there, or not on the search_path. */
  readonly isUndefinedInFunction: boolean;
  readonly wordedBy: ServerError['wordedBy'];

  constructor(
    message: string,
    sqlState: string | undefined,
    version: number,
    isInFunction: boolean,
    wordedBy: ServerError['wordedBy'],
  ) {
    super(message, sqlState);
    this.wordedBy = wordedBy;
    this.version = version;
    this.isUndefinedInFunction = isInFunction && UNDEFINED_NAME.includes(sqlState ?? '');
  }

  override get loginRejected(): boolean {
    return false;
  }

  /** The server is shutting down, or a pooler has lost it. */
  get endsSession(): boolean {
    return /^(08|57P)/.test(this.sqlState ?? '');
  }
}

/** For `catch`: passes on any error but one that the server has answered with. */
export function unlessServerRefused(error: unknown): undefined {
  if (!(error instanceof DatabaseFailure && error.sqlState)) throw error;
}

/** The call's time went on the service's own work, so nothing is known of the servers. */
export class TooBusy extends DatabaseFailure {
  override readonly code = 'busy';

  constructor() {
    super('The service is too busy to reach the servers in time. Try again in a moment.');
  }
}
