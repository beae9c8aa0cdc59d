import { isHostAllowed } from '../core/model/allowed-hosts.ts';
import type { Endpoint } from '../core/model/credential.ts';
import { digest } from '../core/model/digest.ts';
import { credentialIdOf, writtenRole, writtenSide } from '../core/model/direction.ts';
import { shellWord } from '../core/model/remedy.ts';
import type { Role } from '../core/model/snapshot.ts';
import type { LinkSpec } from '../core/model/spec.ts';
import { Failure } from './failure.ts';
import type { Services } from './services.ts';

const DEFAULT_PORT = 5432;

export interface ResolvedEndpoint {
  endpoint: Endpoint;
  /** Changes with the secret's version and with the address. It says nothing about the password. */
  fingerprint: string;
}

/** Joins a role's secret with what the spec says about its side. */
export async function resolveEndpoint(
  services: Pick<Services, 'credentials' | 'allowedHosts'>,
  spec: LinkSpec,
  role: Role,
): Promise<ResolvedEndpoint> {
  if (spec.direction === 'reversed') return resolveEndpoint(services, { ...spec, direction: undefined }, writtenRole(spec, role));
  const side = writtenSide(spec, role);
  const given = spec[side];
  const id = credentialIdOf(spec, role);
  const { secret, version } = await services.credentials.read(id);
  // An administrator's secret often holds only a name and a password: it logs in where the source role does.
  const borrows = id !== spec.sourceCredentialId && role === 'sourceAdmin' && !secret.host;
  const usual = borrows ? (await resolveEndpoint(services, spec, 'source')).endpoint : undefined;

  const host = secret.host ?? usual?.host ?? given?.host;
  const database = given?.database ?? secret.database ?? secret.dbname ?? usual?.database;
  if (!host || !database) {
    const field = host ? 'database' : 'host';
    throw new Failure(
      'refused',
      'credential-incomplete',
      `The credential ${id} names no ${field}. Add one to it, or set ${side}.${field}.`,
    );
  }
  if (!secret.host && !usual) assertHostAllowed(services, host, `${side}.host`);
  const place = { host, database, port: secret.port ?? usual?.port ?? given?.port ?? DEFAULT_PORT };
  const sslmode = secret.sslmode ?? usual?.sslmode ?? given?.sslmode ?? 'require';
  const { username, password, authentication, sslcert, sslkey, sslrootcert = usual?.sslrootcert } = secret;
  const { channel_binding, pgoptions = usual?.pgoptions } = secret;
  return {
    endpoint: { ...place, channel_binding, pgoptions, sslmode, sslrootcert, sslcert, sslkey, username, password, authentication },
    fingerprint: digest([id, version, place, sslmode, username]),
  };
}

export function assertHostsAllowed(
  services: Pick<Services, 'allowedHosts'>,
  { source, subscriber, subscriberFromSource }: LinkSpec,
): void {
  const hosts = {
    'source.host': source?.host,
    'source.hostFromSubscriber': source?.hostFromSubscriber,
    'subscriber.host': subscriber?.host,
    'subscriberFromSource.host': subscriberFromSource?.host,
  };
  for (const [field, host] of Object.entries(hosts)) if (host) assertHostAllowed(services, host, field);
}

function assertHostAllowed({ allowedHosts }: Pick<Services, 'allowedHosts'>, host: string, field: string): void {
  if (isHostAllowed(host, allowedHosts)) return;
  const message = `${field} is ${host}, which is not among this installation's allowed hosts (${allowedHosts.join(', ') || 'none'}).`;
  const remedy = `Put the host in the secret, add it to the allowedHosts of the deployment, or start the service with: replorch serve --allow-host ${shellWord(host)}`;
  throw new Failure('refused', 'host-not-allowed', `${message} ${remedy}`, [
    { code: 'cannot-connect', severity: 'critical', message, remedy },
  ]);
}
