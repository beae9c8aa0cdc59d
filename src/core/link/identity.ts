import { isEstablished, isOwnDatabase, type Observation, slotOf } from '../model/context.ts';
import { identityOf } from '../model/snapshot.ts';
import { emptySchemaState, type LinkState } from '../model/state.ts';
import { isReplicated } from '../model/table-state.ts';
import { leadsToStandby, trackTimeline } from './failover.ts';

/** OIDs and positions mean nothing in another database, so all that was learned by them goes. */
function forgetting({ stream }: LinkState): Partial<LinkState> {
  return {
    ...emptySchemaState(),
    schemaOids: undefined,
    newestTableOid: undefined,
    excludedTables: undefined,
    mirror: undefined,
    stream: { ...stream, progress: undefined },
  };
}

export function withOtherSource(state: LinkState): LinkState {
  return {
    ...state,
    ...forgetting(state),
    sourceIdentity: undefined,
    publicationOid: undefined,
    publication: undefined,
    timeline: undefined,
  };
}

export function withOtherSubscriber(state: LinkState): LinkState {
  return { ...state, ...forgetting(state), subscriberIdentity: undefined };
}

/** Tables are known by their OIDs, so in another database they start as new. Those that had rows before are due no first copy. */
export function withTablesOf(before: LinkState, state: LinkState): LinkState {
  const replicated = new Set(Object.values(before.tables).flatMap((table) => (isReplicated(table) ? table.name : [])));
  const tables = Object.entries(state.tables).map(([oid, table]) => [
    oid,
    replicated.has(table.name) && !isReplicated(table) ? { ...table, phase: 'copying' } : table,
  ]);
  return { ...state, tables: Object.fromEntries(tables) };
}

/**
 * Notes which databases the link joins. A different database is accepted only if the link's slot or subscription is there, as
 * after pg_upgrade. Returns whether that happened.
 */
export function trackIdentity(draft: Observation): boolean {
  const { state, snapshot } = draft;
  const { source, subscriber } = snapshot;
  const sourceMoved = state.sourceIdentity !== undefined && slotOf(draft) !== undefined && !isOwnDatabase(draft, 'source');
  const subscriberMoved =
    state.subscriberIdentity !== undefined && subscriber?.subscription !== undefined && !isOwnDatabase(draft, 'subscriber');
  const moved = (sourceMoved || subscriberMoved) && isEstablished(draft) && source?.structure && subscriber?.structure;
  if (moved && sourceMoved) Object.assign(state, withOtherSource(state));
  if (moved && subscriberMoved) Object.assign(state, withOtherSubscriber(state));
  if (source) state.sourceIdentity ??= identityOf(source);
  if (subscriber) state.subscriberIdentity ??= identityOf(subscriber);
  return Boolean(moved);
}

/** Notes which of the link's objects exist, and whether the stream has a gap. */
export function trackObjects(draft: Observation): void {
  const { state, snapshot, spec } = draft;
  const { source, subscriber } = snapshot;
  const subscription = isOwnDatabase(draft, 'subscriber') ? subscriber?.subscription : undefined;
  if (subscription && (spec.adopt || state.owns.subscription))
    Object.assign(state, {
      subscriptionOid: subscription.oid,
      subscriptionOwner: subscription.owner ?? undefined,
      filtersOrigin: subscription.filtersOrigin || undefined,
    });
  if (spec.adopt) {
    state.connection ??= snapshot.connection;
    state.ownConnection ??= snapshot.ownConnection;
  }
  if (subscription?.starting) state.awaitsSlot = true;
  const isSeen = source && isOwnDatabase(draft, 'source') && isEstablished(draft) && !leadsToStandby(draft);
  if (isSeen) trackTimeline(draft);
  if (isSeen && !state.resync && state.gap !== 'timeline') {
    state.publicationOid ??= source.publication?.oid;
    const slot = slotOf(draft);
    if (slot ? slot.lost : !state.awaitsSlot) state.gap = 'slot';
    // One that was dropped and made again has a hole too: 18 discards what falls into it, and older versions stop there for good.
    else if (source.publication?.oid !== state.publicationOid || !source.publication) state.gap ??= 'publication';
  }
  // The source is observed first, so only the next observation is sure to see the slot.
  if (subscription && !subscription.starting) state.awaitsSlot = undefined;
}
