import { isIP } from 'node:net';
import { type ConnectionOptions, checkServerIdentity } from 'node:tls';
import type { Endpoint } from '../core/model/credential.ts';

/** The ways to connect, in the order that libpq tries them. The pg driver gives these sslmode names other meanings. */
export function tlsAttempts(endpoint: Endpoint): (ConnectionOptions | false)[] {
  const { sslmode, sslrootcert, sslcert, sslkey, authentication, host } = endpoint;
  const own = sslcert ? { cert: sslcert, key: sslkey } : {};
  const trusted = { ...own, rejectUnauthorized: true, ...(sslrootcert && { ca: sslrootcert }) };
  const verifyCa = { ...trusted, checkServerIdentity: () => undefined };
  // Given a root certificate, libpq checks the chain in the weaker modes too.
  const encrypted = sslrootcert ? verifyCa : { ...own, rejectUnauthorized: false };
  // An IAM token is sent as it is, and lets in whoever reads it. Without TLS there is no channel to bind to.
  if ((authentication === 'iam' || endpoint.channel_binding) && !sslmode.startsWith('verify')) return [encrypted];
  switch (sslmode) {
    case 'disable':
      return [false];
    case 'allow':
      return [false, encrypted];
    case 'prefer':
      return [encrypted, false];
    case 'require':
      return [encrypted];
    case 'verify-ca':
      return [verifyCa];
    case 'verify-full':
      // For an IP address the driver names no host, and Node would check the certificate against "localhost".
      return [isIP(host) ? { ...trusted, checkServerIdentity: (_, peer) => checkServerIdentity(host, peer) } : trusted];
  }
}

/** A server refuses an expired or unknown certificate in the TLS handshake, and so with no SQLSTATE. */
export function isCertificateRefused(error: unknown): error is Error & { reason: string } {
  return error instanceof Error && 'reason' in error && /alert .*(certificate|unknown ca|decrypt)/.test(String(error.reason));
}
