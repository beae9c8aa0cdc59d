import type { Link } from '../core/model/link.ts';
import { isSame } from '../core/model/same.ts';
import type { SourceState } from '../core/model/snapshot.ts';
import type { LinkState } from '../core/model/state.ts';
import type { TableScope } from '../core/model/structure.ts';
import { sourceScope, subscriberScope } from '../core/tables/membership.ts';

// A scope names every table of the link, and is nearly always that of the last check.

type Scopes = WeakMap<LinkState['tables'], { madeFrom: unknown[]; scope: TableScope }>;

const [ofSources, ofSubscribers]: [Scopes, Scopes] = [new WeakMap(), new WeakMap()];

export function scopeOnSource({ spec, state }: Link): TableScope {
  return remembered(ofSources, state, [spec], () => sourceScope(spec, state));
}

export function scopeOnSubscriber({ spec, state }: Link, source: SourceState | undefined): TableScope {
  return remembered(ofSubscribers, state, [spec, state.leaving, source?.structure], () => subscriberScope(spec, state, source));
}

function remembered(scopes: Scopes, { tables }: LinkState, madeFrom: unknown[], make: () => TableScope): TableScope {
  const last = scopes.get(tables);
  const scope = last && isSame(last.madeFrom, madeFrom) ? last.scope : make();
  if (Object.isFrozen(tables)) scopes.set(tables, { madeFrom, scope });
  return scope;
}
