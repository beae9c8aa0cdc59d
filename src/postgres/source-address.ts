import type { Endpoint } from '../core/model/credential.ts';
import { routeToSource } from '../core/model/direction.ts';
import type { LinkSpec } from '../core/model/spec.ts';
import { supports, type Versioned } from '../core/model/versions.ts';
import { CONNECTION_PLACEHOLDER, conninfo } from '../core/sql/conninfo.ts';
import { literal } from '../core/sql/quote.ts';
import { Failure } from '../supervisor/failure.ts';
import type { Connections } from './connections.ts';
import type { Secrets } from './operations.ts';
import { TOKEN_EXPIRES } from './stored-logins.ts';

export function conninfoOf(endpoint: Endpoint, others: Record<string, string | undefined> = {}): string {
  const { host, port, database: dbname, username: user, sslmode, channel_binding, pgoptions: options, password } = endpoint;
  // Preflight has refused this, but a credential can be overwritten since.
  if (endpoint.authentication === 'iam')
    throw new Failure('refused', 'credential-rejected', `${user} needs a password: ${TOKEN_EXPIRES}`);
  // The password comes last, because redaction hides all that follows it.
  return conninfo({ host, port, dbname, user, sslmode, channel_binding, options, ...others, password });
}

/** How the subscriber's server reaches the source. */
function sourceConninfo(source: Endpoint, spec: LinkSpec, server: Versioned): string {
  // A timeout set on the role would cancel the first copy, and row-level security would silently shorten it.
  const neutral = ['row_security=off', 'statement_timeout=0', 'idle_in_transaction_session_timeout=0'];
  // Otherwise such a source rounds the floats that it sends, unless the subscriber is recent enough to ask for this itself.
  if (!supports(server, 'shortestFloats')) neutral.push('extra_float_digits=3');
  if (supports(server, 'transactionTimeout')) neutral.push('transaction_timeout=0');
  const { host = source.host, port = source.port, ...files } = routeToSource(spec);
  const options = [source.pgoptions ?? [], neutral.map((option) => `-c ${option}`)].flat().join(' ');
  return conninfoOf({ ...source, host, port }, { ...files, options });
}

export async function sourceSecrets(connections: Connections): Promise<Secrets> {
  const { spec, endpoint } = connections.access;
  const source = await endpoint('source');
  const version = await connections.use('source', async (session) => session.version);
  const connection = literal(sourceConninfo(source, spec, { version }));
  return {
    reveal: (statement) => statement.replace(CONNECTION_PLACEHOLDER, () => connection),
    passwords: [source.password ?? ''],
  };
}
