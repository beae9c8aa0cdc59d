import { type Finding, warning } from '../../../core/model/finding.ts';
import { PROVIDER_FACTS } from '../../../core/model/provider.ts';
import { isProvidersOwn } from '../../../core/model/providers-own.ts';
import type { Contents } from '../../../postgres/move/contents.ts';
import { listed } from '../findings.ts';
import type { Subject } from '../move.ts';
import { everyTableOf } from './rights.ts';

/** Leaves out of the move what the source's provider keeps for itself, and says so once. An extension that the target offers moves. */
export function leaveProvidersOwn({ options, record }: Subject, source: Contents, target: Contents): Finding[] {
  const { provider } = source;
  if (!provider) return [];
  const schemas = source.schemas.filter((name) => isProvidersOwn(provider, 'schema', name) && !options.schema?.includes(name));
  const extensions = source.extensions.filter(
    (name) => isProvidersOwn(provider, 'extension', name) && !target.availableExtensions.includes(name),
  );
  const roles = source.roles.filter((name) => isProvidersOwn(provider, 'role', name) && !target.roles.includes(name)).toSorted();
  const ignore = extensions.flatMap((name) => [`schema-differs:extension:${name}`, `schema-differs:${name}`]);
  // It is written with the record's next change, which a dry run never makes.
  record.now = { ...record.now, providersOwn: { exclude: schemas.map(everyTableOf), ignore } };

  const parts = Object.entries({ schemas, extensions, roles }).flatMap(([kind, names]) =>
    names.length > 0 ? `the ${kind} ${listed(names)}` : [],
  );
  if (parts.length === 0) return [];
  const remedy =
    schemas.length > 0
      ? "If the application uses the rows of those schemas, bring them by the provider's own means."
      : 'If the application uses one of them, give it another way before the switch.';
  return [
    warning('left-behind', `${PROVIDER_FACTS[provider].name}'s own are left behind: ${parts.join('; ')}.`, remedy, {
      object: 'provider',
    }),
  ];
}
