import { randomBytes } from 'node:crypto';
import type { Context } from '../core/model/context.ts';
import { critical, type Finding } from '../core/model/finding.ts';
import { type Operation, onSubscriber } from '../core/model/proposal.ts';
import { isRds } from '../core/model/provider.ts';
import { editLinksFile } from '../core/model/remedy.ts';
import { CONNECTION_PLACEHOLDER } from '../core/sql/conninfo.ts';
import { identifier, identifiers } from '../core/sql/quote.ts';
import { DatabaseFailure } from '../supervisor/failure.ts';
import type { Connections } from './connections.ts';
import { canHideWarnings, runOperation } from './operations.ts';
import { sourceSecrets } from './source-address.ts';

/** The ssl_ca_file of an RDS instance. */
const RDS_CA_FILE = '/rdsdbdata/rds-metadata/ca-cert.pem';
const PROBE_TIMEOUT_MS = 5000;
/** A failed connection, a password that the source did not ask for, and the timeout. */
const PROBE_FAILURES = /^(08|2F003|57014)/;

export function createSubscription(name: string, publications: string[], options: string[]): Operation {
  const target = `connection ${CONNECTION_PLACEHOLDER} publication ${identifiers(publications)}`;
  const all = ['create_slot = false', 'enabled = false', ...options];
  return { ...onSubscriber(`create subscription ${identifier(name)} ${target} with (${all.join(', ')})`), needsConnection: true };
}

/**
 * Has the subscriber's own server connect to the source, by creating a subscription in a transaction that is rolled back.
 * `publication` names one that the source has, if any.
 */
export async function probeRoute(
  connections: Connections,
  { snapshot }: Context,
  publication: string | undefined,
): Promise<void> {
  if (!snapshot.subscriber?.canSubscribe) return;
  const name = `replorch_probe_${randomBytes(6).toString('hex')}`;
  const probe = createSubscription(name, [publication ?? name], ['slot_name = none', 'copy_data = false']);
  const hidden = await sourceSecrets(connections);
  await connections.use('subscriber', async (session) => {
    // A publication that does not exist raises a warning.
    if (!publication && !(await canHideWarnings(session))) return;
    try {
      await session.withTimeout(PROBE_TIMEOUT_MS, () => runOperation(session, probe, hidden, 'rollback'));
    } catch (error) {
      const isAboutRoute = (failure: DatabaseFailure): boolean =>
        PROBE_FAILURES.test(failure.sqlState ?? '08') || /could not connect/.test(failure.message);
      if (!(error instanceof DatabaseFailure) || isAboutRoute(error)) throw error;
    }
  });
}

export async function checkRoute(context: Context, probe: () => Promise<void>): Promise<Finding[]> {
  try {
    await probe();
    return [];
  } catch (error) {
    if (!(error instanceof DatabaseFailure)) throw error;
    return [
      critical('cannot-connect', `The subscriber cannot connect to the source: ${error.message}.`, routeRemedy(error, context)),
    ];
  }
}

function routeRemedy({ sqlState, message }: DatabaseFailure, { spec, snapshot: { subscriber } }: Context): string {
  const field = (name: string): string =>
    spec.direction === 'reversed' ? `subscriberFromSource.${name}` : `source.${name}FromSubscriber`;
  if (sqlState === '2F003')
    return "A subscription that no superuser owns must be asked for a password. Change the source's pg_hba.conf, and run there: SELECT pg_reload_conf();";
  if (
    /client certificate|private key|certificate authentication|no password supplied|alert (unknown ca|.*certificate)/.test(
      message,
    )
  )
    return editLinksFile(
      `The subscriber's server is not given the credential's certificate. Put a certificate and its key there, the key with mode 0600, and give their paths as ${field('sslcert')} and ${field('sslkey')}`,
    );
  const onProvider = isRds(subscriber?.hosting)
    ? `if both servers have the same authority and region, try ${RDS_CA_FILE}`
    : 'on 16 or later and with a public authority, try system';
  if (/root certificate|certificate verify failed/.test(message))
    return editLinksFile(
      subscriber?.hosting
        ? `No file can be put on the subscriber's server. Store the source's credential with sslmode=require. Or, ${onProvider} as ${field('sslrootcert')}`
        : `Put the source's root certificate on the subscriber's server. Give its path there as ${field('sslrootcert')}`,
    );
  return editLinksFile(
    `Open the way from the subscriber's server to the source. If it has another address there, set ${field('host')} and ${field('port')}`,
  );
}
