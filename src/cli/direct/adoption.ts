import type { LinkInput } from '../../client/shapes.ts';
import { formatLocation } from '../../client/wording/condition.ts';
import type { Endpoint } from '../../core/model/credential.ts';
import { linkRequestSchema } from '../../core/model/spec.ts';
import { describeProblems, fieldProblems } from '../../core/model/strict-object.ts';
import { untestedVersion } from '../../core/model/versions.ts';
import { findSubscriptions } from '../../postgres/discover.ts';
import type { FoundSubscription } from '../../postgres/found-subscription.ts';
import { DatabaseFailure, StatementFailure } from '../../supervisor/failure.ts';
import { CommandError, EXIT } from '../exit.ts';

type CredentialIds = Pick<LinkInput, 'sourceCredentialId' | 'subscriberCredentialId'>;

/** The spec that adopts a subscription, or why there can be none. */
export function adoptionOf(subscription: FoundSubscription, ids: CredentialIds): { spec: LinkInput } | { obstacle: string } {
  const { engine, name, slotName, publications } = subscription;
  const [publicationName, ...others] = publications;
  if (publicationName === undefined || (others.length > 0 && engine !== 'native'))
    return { obstacle: `it reads ${publications.length} replication sets, and a link has one` };
  const names = {
    subscriptionName: name,
    publicationName,
    ...(others.length > 0 && { otherPublications: others }),
    ...(slotName !== null && { slotName }),
  };
  const spec = { name, adopt: true, ...(engine !== 'native' && { engine }), ...ids, ...names };
  const { error } = linkRequestSchema.safeParse(spec);
  return error ? { obstacle: describeProblems(fieldProblems(error.issues).filter(({ path }) => path !== 'name')) } : { spec };
}

export function subscriptionsOf(subscriber: Endpoint): Promise<FoundSubscription[]> {
  const warn = (message: string): void => {
    process.stderr.write(`replorch: ${message}\n`);
    process.exitCode = EXIT.attention;
  };
  return reading('subscriber', subscriber, (endpoint) => findSubscriptions(endpoint, warn));
}

/** Runs `read`, and says which database it was that failed. */
export async function reading<Result>(
  side: string,
  endpoint: Endpoint,
  read: (endpoint: Endpoint) => Promise<Result>,
): Promise<Result> {
  try {
    return await read(endpoint);
  } catch (error) {
    if (!(error instanceof DatabaseFailure)) throw error;
    throw new CommandError(
      'failed',
      `Cannot read the ${side} at ${formatLocation(endpoint)}: ${error.message}. ${remedyFor(error)}`,
    );
  }
}

function remedyFor(failure: DatabaseFailure): string {
  if (failure instanceof StatementFailure && !failure.endsSession)
    return untestedVersion(failure) ?? "The login works, and the server's log has the query that failed.";
  return failure.loginRejected ? 'Check the role, its password and pg_hba.conf.' : 'Check the URL, and that the server is up.';
}
