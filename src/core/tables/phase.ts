import { isAppliedThrough, type Observation, sourcePosition } from '../model/context.ts';
import { type Effect, onTable } from '../model/effect.ts';
import type { TablePair } from '../model/table-pair.ts';
import { isReplicated, type TableState } from '../model/table-state.ts';

//  pending -> creating -> copying -> streaming -> leaving
//                            ^           |
//                        rejoining <- detached
// Actions move a table to `creating` and `detached`. The catalogs move it on from there. One that has left is an
// entry in `unpublishedTables`.

interface Listing {
  isPublished: boolean;
  syncState: TablePair['syncState'];
}

export function advancePhase(draft: Observation, stored: TableState, { isPublished, syncState }: Listing): void {
  if (stored.phase === 'detached') {
    const { discards = false, since = sourcePosition(draft) } = stored.detached ?? {};
    stored.detached = { discards, since };
    // If it is still published, taking it out has failed, or someone has put it back.
    if (!isPublished && discards && !isAppliedThrough(draft, since)) return;
    Object.assign(stored, { phase: 'rejoining', detached: undefined });
  }
  if (!syncState || (stored.phase === 'rejoining' && !isPublished)) return;
  stored.phase = draft.state.leaving.includes(stored.listedAs) ? 'leaving' : syncState === 'ready' ? 'streaming' : 'copying';
  if (isPublished) stored.admitted = undefined;
}

/** A table that we create is known only by the name that the source's had then, until it has been seen. */
export function isBeingCreated({ subscriberOid, addingColumns }: TableState): boolean {
  return subscriberOid === undefined && addingColumns !== undefined;
}

/** For a table that gets its rows by a repair, or has them already, and so will have no first copy. */
export function withoutFirstCopy(pair: TablePair): Effect[] {
  return isReplicated(pair.stored) ? [] : [onTable(pair, { phase: 'copying' })];
}
