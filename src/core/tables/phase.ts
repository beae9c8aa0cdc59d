import { isAppliedThrough, type Observation, sourcePosition } from '../model/context.ts';
import { type Effect, onTable } from '../model/effect.ts';
import type { Table } from '../model/structure.ts';
import { markSuspect, suspectRows } from '../model/suspicion.ts';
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

export function advancePhase(draft: Observation, stored: TableState, source: Table, { isPublished, syncState }: Listing): void {
  const { spec, state, dialect } = draft;
  const isNew = !isReplicated(stored);
  if (stored.phase === 'detached') {
    const { discards = false, since = sourcePosition(draft) } = stored.detached ?? {};
    stored.detached = { discards, since };
    // If it is still published, taking it out has failed, or someone has put it back.
    if (!isPublished && discards && !isAppliedThrough(draft, since)) return;
    Object.assign(stored, { phase: 'rejoining', detached: undefined });
  }
  if (!syncState || (stored.phase === 'rejoining' && !isPublished)) return;
  stored.phase = state.leaving.includes(stored.listedAs) ? 'leaving' : syncState === 'ready' ? 'streaming' : 'copying';
  if (isPublished) stored.admitted = undefined;
  // To a snapshot from before REPACK (CONCURRENTLY) or a rewriting ALTER TABLE, the table looks empty, with no error.
  if (stored.rewrittenUnderCopy && stored.phase === 'streaming') {
    stored.rewrittenUnderCopy = undefined;
    const mayBeUnsent = draft.snapshot.source?.sendsNoTruncate && !spec.merge;
    markSuspect(draft, suspectRows(source.oid, mayBeUnsent ? 'unsent-truncate' : 'rewritten-under-copy'));
  }

  const isGiven = stored.firstRows === 'given' || (!spec.copyData && state.phase === 'provisioning');
  if (!isNew || !dialect.traits.copiesNeedProof || isGiven) return;
  // A table that someone else has filled may hold rows that its owner wants to keep.
  const isOurs = stored.firstRows === 'copied' || stored.created;
  markSuspect(draft, suspectRows(source.oid, 'unproved-copy', isOurs ? {} : { level: 'manual' }));
}

/** A table that we create is known only by the name that the source's had then, until it has been seen. */
export function isBeingCreated({ subscriberOid, addingColumns }: TableState): boolean {
  return subscriberOid === undefined && addingColumns !== undefined;
}

/** For a table that gets its rows by a repair, or has them already, and so will have no first copy. */
export function withoutFirstCopy(pair: TablePair): Effect[] {
  return isReplicated(pair.stored) ? [] : [onTable(pair, { phase: 'copying' })];
}
