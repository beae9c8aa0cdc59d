import type { Finding } from '../core/model/finding.ts';

/** A call that the service refused, or that never got the service's answer. */
export class ApiError extends Error {
  override readonly name = 'ApiError';
  /** The HTTP status, or 0 if there was no answer. */
  readonly status: number;
  /** The API's error code; or `unreachable`, or `not-the-api` where something else answered. */
  readonly code: string;
  /** Every reason for a refusal, where there are several. */
  readonly findings: Finding[];

  constructor(status: number, code: string, message: string, findings: Finding[] = []) {
    super(message);
    this.status = status;
    this.code = code;
    this.findings = findings;
  }

  /** Whether the same call may well work in a moment. */
  get transient(): boolean {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

/** A call that got no answer. */
export class Unreachable extends ApiError {
  /** Node's code for the failure, such as ECONNREFUSED. A browser gives none. */
  readonly networkCode: string | undefined;

  constructor(origin: string, cause: string, networkCode?: string) {
    super(0, 'unreachable', `Cannot reach the service at ${origin} (${cause}).`);
    this.networkCode = networkCode;
  }
}
