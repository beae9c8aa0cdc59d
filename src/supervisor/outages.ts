import { credentialIdOf } from '../core/model/direction.ts';
import type { Outage, Role } from '../core/model/snapshot.ts';
import type { LinkConnections } from './connections.ts';
import { DatabaseFailure, Failure, StatementFailure, TooBusy } from './failure.ts';

/** Undefined if the server cannot be read. The reason is then added to `outages`. */
export async function attempt<State>(
  connections: LinkConnections,
  outages: Outage[],
  role: Role,
  read: () => Promise<State>,
): Promise<State | undefined> {
  try {
    return await connections.as(role, read);
  } catch (error) {
    if (!(error instanceof Failure) || error instanceof TooBusy) throw error;
    const login = await loginOf(connections, role);
    const statement = error instanceof StatementFailure ? { sqlState: error.sqlState, version: error.version } : undefined;
    const remedy = error.findings?.[0]?.remedy;
    const outage = { role, kind: outageKind(error), message: error.message, remedy, login, statement };
    outages.push(await withExpiry(connections, outage));
    return undefined;
  }
}

async function loginOf(connections: LinkConnections, role: Role): Promise<Outage['login']> {
  const endpoint = await connections.endpoint(role).catch(() => undefined);
  if (!endpoint) return undefined;
  const { host, port, database, username } = endpoint;
  const url = `postgres://${encodeURIComponent(username)}@${host.includes(':') ? `[${host}]` : host}:${port}/${encodeURIComponent(database)}`;
  const credentialId = credentialIdOf(connections.link.spec, role);
  const by = endpoint.authentication ?? (endpoint.sslcert ? 'certificate' : undefined);
  return { credentialId, url, username, by, isReadOnly: connections.services.credentials.isReadOnly(credentialId) };
}

/** The server tells a role that is past VALID UNTIL only that its password is wrong. The admin login can see why. */
async function withExpiry({ link, databases }: LinkConnections, outage: Outage): Promise<Outage> {
  if (outage.role !== 'source' || outage.kind !== 'rejected') return outage;
  if (credentialIdOf(link.spec, 'sourceAdmin') === credentialIdOf(link.spec, 'source')) return outage;
  const admin = await databases.observeAdmin().catch(() => undefined);
  return { ...outage, expiredAt: admin?.expired[outage.login?.username ?? ''] };
}

function outageKind(failure: Failure): Outage['kind'] {
  if (failure.code === 'unsupported') return 'unsupported';
  if (failure.code === 'missing-privilege') return 'forbidden';
  if (failure instanceof StatementFailure && !failure.endsSession) return 'failed';
  if (failure instanceof DatabaseFailure) return failure.loginRejected ? 'rejected' : 'unreachable';
  return failure.kind === 'upstream' ? 'unreachable' : 'rejected';
}
