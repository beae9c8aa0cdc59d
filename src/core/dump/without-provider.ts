import type { Provider } from '../model/provider.ts';
import { isInternalRole, isProvidersOwn } from '../model/providers-own.ts';
import { type DumpEntry, isAttributeEntry } from './entry.ts';

/** A provider's roles have plain names, which pg_dump does not quote. */
const GRANTEE = / (?:TO|FROM) (\w+)(?: WITH GRANT OPTION)?;$/;

/**
 * A dump of a managed server's database, less what only that provider could make on the subscriber: ownership by its roles, grants
 * to them, and its own event triggers and default privileges. A group role that the subscriber has too is like any other.
 */
export function withoutProvider(
  entries: readonly DumpEntry[],
  provider: Provider | undefined,
  subscriberHas: (role: string) => boolean,
): readonly DumpEntry[] {
  if (!provider) return entries;
  const isLeft = (role: string): boolean =>
    isInternalRole(provider, role) || (isProvidersOwn(provider, 'role', role) && !subscriberHas(role));
  const dropped = new Set(
    entries.filter(({ type, owner }) => ['EVENT TRIGGER', 'DEFAULT ACL'].includes(type) && isLeft(owner)).map(({ id }) => id),
  );
  return entries
    .filter((entry) => !dropped.has(entry.id) && !(isAttributeEntry(entry) && entry.needs.some((id) => dropped.has(id))))
    .map((entry) => {
      const owner = isLeft(entry.owner) ? '' : entry.owner;
      if (!entry.type.endsWith('ACL')) return { ...entry, owner };
      const lines = entry.create.split('\n').filter((line) => !isLeft(GRANTEE.exec(line)?.[1] ?? ''));
      return { ...entry, owner, create: lines.join('\n') };
    });
}
