import { dump } from 'js-yaml';
import type { LinkInput } from '../../client/shapes.ts';
import { formatLocation } from '../../client/wording/condition.ts';
import { printableLine } from '../../client/wording/printable.ts';
import { counted } from '../../client/wording/quantities.ts';
import type { Endpoint } from '../../core/model/credential.ts';
import type { FoundSubscription } from '../../postgres/found-subscription.ts';
import { parseSettings } from '../connection/settings.ts';
import { CommandError, EXIT } from '../exit.ts';
import type { Output } from '../terminal/output.ts';
import { adoptionOf, subscriptionsOf } from './adoption.ts';

/** Credential ids. */
export interface DiscoverOptions {
  source?: string;
  subscriber?: string;
}

export async function runDiscover(output: Output, subscriber: Endpoint, options: DiscoverOptions): Promise<void> {
  const found = await subscriptionsOf(subscriber);
  // An empty list, piped to `apply --prune`, would delete the fleet.
  if (found.length === 0)
    throw new CommandError(
      'attention',
      `${formatLocation(subscriber)} has no subscription. Each database has its own: check the URL.`,
    );

  const subscriberCredentialId = options.subscriber ?? `local:${slug(subscriber.database)}-subscriber`;
  const links: LinkInput[] = [];
  const logins = new Map([[subscriberCredentialId, `postgres://${subscriber.username}@${formatLocation(subscriber)}`]]);
  const notes: string[] = [];
  for (const subscription of found) {
    const sourceCredentialId = options.source ?? `local:${slug(subscription.name)}-source`;
    const adoption = adoptionOf(subscription, { sourceCredentialId, subscriberCredentialId });
    if ('spec' in adoption) {
      links.push(adoption.spec);
      logins.set(sourceCredentialId, sourceUrlOf(subscription));
      const { name, tableCount } = subscription;
      if (tableCount !== null) notes.push(`${name} replicates ${counted(tableCount, 'table')}.`);
    } else {
      process.stderr.write(`replorch: ${printableLine(`${subscription.name} is left out: ${adoption.obstacle}.`)}\n`);
      process.exitCode = EXIT.attention;
    }
  }
  if (links.length === 0) return;

  const comments = [
    ...notes,
    'Before `replorch apply`, store these credentials:',
    ...[...logins].map(([id, url]) => `  ${id}  ${url}`),
  ];
  output.result({ links }, (file) => [
    ...comments.map((line) => `# ${printableLine(line)}`),
    dump(file, { noRefs: true, skipInvalid: true, lineWidth: -1 }).trimEnd(),
  ]);
}

/** Without the password. Only a superuser may read where a subscription connects to. */
function sourceUrlOf({ connection }: FoundSubscription): string {
  const unknown = 'the role that the subscription logs in to its source as';
  try {
    const { user, host, port, dbname } = Object.fromEntries(parseSettings(connection ?? '', 'The connection'));
    return user && host ? `postgres://${user}@${host}:${port || 5432}/${dbname || user}` : unknown;
  } catch {
    return unknown;
  }
}

function slug(name: string): string {
  return name.replace(/[^\w-]/g, '_');
}
