import type { Context } from '../model/context.ts';
import type { LinkState } from '../model/state.ts';
import { type NewSuspicion, suspectRows } from '../model/suspicion.ts';
import type { TablePair } from '../model/table-pair.ts';
import { isReplicated } from '../model/table-state.ts';

/** Why the rows that tables have come into the link with, since the state `before`, are not known to be the source's. */
export function suspicionsOfFirstRows(context: Context, before: LinkState): NewSuspicion[] {
  const fedEarlier = new Set([
    ...before.unpublishedTables.map(({ subscriberOid }) => subscriberOid),
    ...Object.values(before.tables).map((stored) => (isReplicated(stored) || stored.created ? stored.subscriberOid : undefined)),
  ]);
  return context.pairs.flatMap((pair) => {
    const { source, subscriber, stored } = pair;
    const earlier = before.tables[source.oid];
    const found = ofRewrite(context, pair);
    if (subscriber && subscriber.oid !== earlier?.subscriberOid && fedEarlier.has(subscriber.oid)) {
      const isAskedFor = before.joining.includes(earlier?.listedAs ?? stored.listedAs);
      return [...found, suspectRows(source.oid, 'earlier-rows', { level: isAskedFor ? 'routine' : 'follow' })];
    }
    const hasJustJoined = isReplicated(stored) && !(earlier && isReplicated(earlier));
    return hasJustJoined ? [...found, ...ofFirstCopy(context, before, pair)] : found;
  });
}

/** To a snapshot from before REPACK (CONCURRENTLY) or a rewriting ALTER TABLE, the table looks empty, with no error. */
function ofRewrite({ spec, snapshot }: Context, { source, stored }: TablePair): NewSuspicion[] {
  if (!stored.rewrittenUnderCopy || stored.phase !== 'streaming') return [];
  const mayBeUnsent = snapshot.source?.sendsNoTruncate && !spec.merge;
  return [suspectRows(source.oid, mayBeUnsent ? 'unsent-truncate' : 'rewritten-under-copy')];
}

function ofFirstCopy({ spec, dialect }: Context, before: LinkState, { source, stored }: TablePair): NewSuspicion[] {
  if (before.resync?.stage === 'load') return [suspectRows(source.oid, 'loaded')];
  const isGiven = stored.firstRows === 'given' || (!spec.copyData && before.phase === 'provisioning');
  if (!dialect.traits.copiesNeedProof || isGiven) return [];
  // A table that someone else has filled may hold rows that its owner wants to keep.
  const isOurs = stored.firstRows === 'copied' || stored.created;
  return [suspectRows(source.oid, 'unproved-copy', isOurs ? {} : { level: 'manual' })];
}
