import type { MirrorState } from '../model/mirror-state.ts';
import { isSame } from '../model/same.ts';

/** Some of what a mirror's state holds: by the definitions' keys, and by the ids that they have on the subscriber. */
export interface MirrorEntries {
  keys: ReadonlySet<string>;
  ids: ReadonlySet<string>;
}

const NOTHING: MirrorState = { shared: {}, agreed: {}, awaited: {} };

export function isEmpty({ keys, ids }: MirrorEntries): boolean {
  return keys.size + ids.size === 0;
}

export function differingEntries(one = NOTHING, other = NOTHING): MirrorEntries {
  const sharedIds = differingKeys(one.shared, other.shared);
  const [owned, ownedNow] = [new Set(one.own), new Set(other.own)];
  const keys = [
    ...sharedIds.flatMap((id) => [one.shared[id] ?? [], other.shared[id] ?? []].flat()),
    ...differingKeys(one.agreed, other.agreed),
    ...differingKeys(one.awaited, other.awaited),
    ...differingKeys(one.refused ?? {}, other.refused ?? {}),
  ];
  const ownIds = [...owned, ...ownedNow].filter((id) => owned.has(id) !== ownedNow.has(id));
  return { keys: new Set(keys), ids: new Set([...sharedIds, ...ownIds]) };
}

function differingKeys(one: Record<string, unknown>, other: Record<string, unknown>): string[] {
  if (one === other) return [];
  const changed = Object.keys(one).filter((key) => !isSame(one[key], other[key]));
  return [...changed, ...Object.keys(other).filter((key) => !(key in one))];
}

/** The state as it would be if it had only these entries. */
export function onlyEntries(whole: MirrorState, entries: MirrorEntries): MirrorState {
  return withEntries(NOTHING, whole, entries);
}

/** `whole`, with these entries as they are in `part`. */
export function withEntries(whole: MirrorState, part: MirrorState, { keys, ids }: MirrorEntries): MirrorState {
  const own = [...(whole.own ?? []).filter((id) => !ids.has(id)), ...(part.own ?? []).filter((id) => ids.has(id))];
  return {
    ...whole,
    shared: replacing(whole.shared, part.shared, ids),
    agreed: replacing(whole.agreed, part.agreed, keys),
    awaited: replacing(whole.awaited, part.awaited, keys),
    own: own.length > 0 ? own : undefined,
  };
}

/** With no keys it is the same object, by which the registry can tell that it need not be stored again. */
function replacing<Value>(
  whole: Record<string, Value>,
  part: Record<string, Value>,
  keys: ReadonlySet<string>,
): Record<string, Value> {
  if (keys.size === 0) return whole;
  const result = { ...whole };
  for (const key of keys) {
    const value = part[key];
    if (value === undefined) delete result[key];
    else result[key] = value;
  }
  return result;
}
