import type { Context } from '../core/model/context.ts';
import type { Endpoint } from '../core/model/credential.ts';
import { credentialIdOf } from '../core/model/direction.ts';
import { critical, type Finding } from '../core/model/finding.ts';
import { directAddressAdvice } from '../core/model/provider.ts';
import { correctCredential } from '../core/model/remedy.ts';
import type { Side } from '../core/model/snapshot.ts';
import { firstMajorWith, supports } from '../core/model/versions.ts';
import type { Connections } from './connections.ts';

// The subscriber's server keeps a copy of the source's login, and under some engines of its own. It uses them without us.

export const TOKEN_EXPIRES =
  "the subscriber's server stores this login and uses it at every reconnect, and an IAM token expires after 15 minutes";

const GIVE_PASSWORD =
  'Give it a role that logs in with a password and, on RDS, is no member of rds_iam. Under --iam, a password in its URL or in ~/.pgpass is used';

/** Refuses the logins that work for the service, and would not for the subscriber's server. */
export async function checkStoredLogins({ access }: Connections, context: Context): Promise<Finding[]> {
  const { spec, snapshot, dialect } = context;
  const sides: Side[] = dialect.traits.keepsOwnCredential ? ['source', 'subscriber'] : ['source'];
  const findings: Finding[] = [];
  for (const side of sides) {
    // A credential that cannot be read is reported as an outage.
    const endpoint = await access.endpoint(side).catch(() => undefined);
    if (!endpoint) continue;
    const id = credentialIdOf(spec, side);
    const refuse = (fault: string, advice: string): number =>
      findings.push(critical('cannot-connect', `The credential ${id} ${fault}.`, correctCredential(advice, id)));
    const reason = whyPasswordIsNeeded(endpoint, side, context);
    if (reason) refuse(`needs a password: ${reason}`, GIVE_PASSWORD);
    if (endpoint.channel_binding && snapshot.subscriber && !supports(snapshot.subscriber, 'channelBinding'))
      refuse(
        `requires channel binding, which a subscriber cannot do before PostgreSQL ${firstMajorWith('channelBinding')}`,
        'Leave out channel_binding. sslmode=verify-full also proves the server',
      );
  }
  return findings;
}

/** A pooler would lose the settings and locks of our sessions, and does not pass replication on. */
export async function checkPoolers({ access }: Connections, { spec }: Context): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const side of ['source', 'subscriber'] as const) {
    const endpoint = await access.endpoint(side).catch(() => undefined);
    const advice = endpoint && directAddressAdvice(endpoint);
    const id = credentialIdOf(spec, side);
    if (advice)
      findings.push(
        critical('cannot-connect', `The credential ${id} leads to a connection pooler.`, correctCredential(advice, id)),
      );
  }
  return findings;
}

function whyPasswordIsNeeded({ authentication, password }: Endpoint, side: Side, { snapshot }: Context): string | undefined {
  if (password) return undefined;
  if (authentication === 'iam') return TOKEN_EXPIRES;
  if (side === 'subscriber')
    return "the subscriber's server connects to itself with this login, and is not given its private key";
  const owner = snapshot.subscriber?.login;
  return owner?.superuser === false
    ? `only a superuser's subscription may log in without one, and ${owner.name} is no superuser`
    : undefined;
}
