import { type Context, sourcePosition } from '../model/context.ts';
import { type Definition, is, isAttribute } from '../model/definition.ts';
import type { MirrorState } from '../model/mirror-state.ts';
import { mirrors } from '../model/spec.ts';
import type { LinkState } from '../model/state.ts';
import { counterpartOf, isPrintedAlike, versionsOf } from '../schema/compare-definitions.ts';
import { refusalOf } from '../schema/trials.ts';
import { isOurs, mirrorChanges } from './changes.ts';
import { scopeOf } from './scope.ts';

/** The state with what the two databases' definitions show: which the subscriber has from the source, and which it awaits. */
export function withMirror(context: Context): LinkState {
  const { state, spec } = context;
  if (!mirrors(spec)) return state.mirror ? { ...state, mirror: undefined } : state;
  const scope = scopeOf(context);
  if (!scope) return state;
  const earlier: MirrorState = state.mirror ?? { shared: {}, agreed: {}, awaited: {} };
  // A change of type builds indexes and constraints anew, under their old names.
  const rebuilt = new Set(Object.entries(earlier.shared).flatMap(([id, key]) => (scope.subscriber.get(id) ? [] : key)));
  const refused = Object.entries(earlier.refused ?? {}).filter(([key]) => refusalOf(context, { key }) !== undefined);
  const mirror: MirrorState = {
    shared: {},
    agreed: {},
    awaited: {},
    ...(refused.length > 0 && { refused: Object.fromEntries(refused) }),
  };
  const own = new Set(earlier.own);
  for (const existing of scope.subscriber.all) {
    const { id, key } = existing;
    const [wanted, awaited] = [counterpartOf(scope, existing), earlier.awaited[key]];
    const wasShared = id in earlier.shared || rebuilt.has(key) || Boolean(awaited?.tries);
    const isNamesake = state.mirror !== undefined && wanted !== undefined && !isPrintedAlike(wanted, existing);
    const isUnexplained = !wasShared && !awaited && (!wanted || isNamesake);
    if (isUnexplained && !own.has(id) && isMadeByName(existing) && !isOurs(context, scope, existing)) own.add(id);
    if (own.has(id)) continue;
    // An index that the source is building anew is left out for now, and still the source's. So is what apply cannot evaluate.
    const isLeftOutForNow = wanted !== undefined && (is(wanted, 'invalid') || mirror.refused?.[key] !== undefined);
    const isShared = wanted ? scope.wanted.has(wanted) || (wasShared && isLeftOutForNow) : wasShared;
    if (isShared) mirror.shared[id] = key;
    if (!wanted || !isShared || isPrintedAlike(wanted, existing) || wanted.kind !== existing.kind) continue;
    const isMade = awaited?.applied && awaited.version === awaitedVersion(wanted);
    if (isMade || earlier.agreed[key] === versionsOf(wanted, existing)) mirror.agreed[key] = versionsOf(wanted, existing);
  }
  const stillThere = [...own].filter((id) => scope.subscriber.get(id));
  if (stillThere.length > 0) mirror.own = stillThere;
  for (const { wanted } of mirrorChanges({ ...context, state: { ...state, mirror } }, scope)) {
    if (!wanted) continue;
    const [awaited, version] = [earlier.awaited[wanted.key], awaitedVersion(wanted)];
    mirror.awaited[wanted.key] =
      awaited?.version === version ? { ...awaited, applied: undefined } : { version, since: sourcePosition(context), tries: 0 };
  }
  return { ...state, mirror };
}

/** Whether only a statement of its own makes it. The rest comes with a table, or is made by the link for the stream's sake. */
function isMadeByName(existing: Definition): boolean {
  const isTheLinks = ['schema', 'extension', 'table', 'generated column', 'default', 'identity'].includes(existing.kind);
  return !isTheLinks && !isAttribute(existing);
}

/** A rule that was dropped and made again has other rows before it. */
function awaitedVersion({ version, id }: Definition): string {
  return `${version} ${id}`;
}
