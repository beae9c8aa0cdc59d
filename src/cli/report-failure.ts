import { CommanderError } from 'commander';
import { ApiError, Unreachable } from '../client/api-error.ts';
import { printable, printableLine } from '../client/wording/printable.ts';
import { describeError } from '../core/model/redact.ts';
import { Failure } from '../supervisor/failure.ts';
import { CommandError, EXIT } from './exit.ts';
import { Output } from './terminal/output.ts';
import { hanging, joined, style } from './terminal/style.ts';
import { findingsView } from './views/health.ts';

/** The API words its remedies for callers of HTTP. */
const COMMAND_LINE_REMEDIES = new Map([
  ['unreachable', 'Start it with `replorch serve`, or name another with --url or REPLORCH_URL.'],
  ['plan-changed', 'Nothing was changed.'],
]);

/** Node's codes for a certificate that it does not accept. */
const CERTIFICATE_CODE = /CERT|UNABLE_TO_VERIFY/;

/** Says why a command failed, and returns its exit code. */
export function reportFailure(error: unknown, json: boolean): number {
  if (error instanceof CommanderError && error.exitCode === 0) return EXIT.ok;
  const findings = (error instanceof ApiError || error instanceof Failure ? error.findings : undefined) ?? [];
  const message = explain(error);
  const details = error instanceof CommandError ? error.details : [];
  const reason = reasonOf(error);
  if (json) {
    const code = error instanceof ApiError || error instanceof Failure ? error.code : reason;
    new Output(true).result({ error: [message, ...details].join('\n'), code, findings }, () => []);
  }
  // Commander has printed its own.
  if (!(error instanceof CommanderError)) {
    const headline = hanging(`${style.red('replorch:')} `, 10, printableLine(message));
    const lines = [headline, ...details.map(printableLine), ...findingsView(printable(findings))];
    process.stderr.write(joined(lines));
  }
  return EXIT[reason];
}

function explain(error: unknown): string {
  if (!(error instanceof ApiError)) return describeError(error);
  if (error.code === 'unauthorized')
    return 'The service refused the token. Set REPLORCH_TOKEN to one that is not revoked, or unset it and give the --data-dir that it uses.';
  if (error instanceof Unreachable && CERTIFICATE_CODE.test(error.networkCode ?? ''))
    return `${error.message} Its certificate must be current and hold the name in --url. To trust a private CA: export NODE_EXTRA_CA_CERTS=/path/to/ca.pem`;
  // The message would repeat the first of the findings that follow it.
  if (error.code === 'preflight-failed') return 'Preflight failed, and nothing was changed.';
  return [error.message, COMMAND_LINE_REMEDIES.get(error.code) ?? []].flat().join(' ');
}

function reasonOf(error: unknown): CommandError['reason'] {
  if (error instanceof CommandError) return error.reason;
  const malformed = error instanceof CommanderError || (error instanceof ApiError && error.status === 400);
  return malformed ? 'usage' : 'failed';
}
