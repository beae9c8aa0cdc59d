import type { ActionKind } from '../model/action.ts';
import { type Context, isEstablished, slotOf } from '../model/context.ts';
import { type Effect, onLink, onStream } from '../model/effect.ts';
import { type Hazard, sideEffect } from '../model/hazard.ts';
import type { Proposal } from '../model/proposal.ts';
import type { LinkState, StreamState } from '../model/state.ts';
import { formatTableName } from '../model/table-name.ts';
import { holdsForeignRows, isMapped, type TablePair } from '../model/table-pair.ts';
import { isReplicated } from '../model/table-state.ts';
import { loadTables, usesLoader } from './load.ts';
import { admitRows, claimFirstRows, joiningObstacle } from './publication.ts';
import { replacesSubscription } from './resync.ts';
import { checkSetUp } from './set-up.ts';
import { dropSlots, dropSubscription } from './tear-down.ts';

/**
 * The slot is made apart from the subscription, and after the publication. CREATE SUBSCRIPTION would hang making it
 * where both databases share a server, and would leave half a slot behind if it timed out.
 */
export function provision(context: Context): Proposal[] {
  const { spec, state, snapshot, dialect, now } = context;
  const { resync } = state;
  const subscription = snapshot.subscriber?.subscription;
  const slot = slotOf(context);
  if (resync?.stage === 'clear') {
    return [
      ...(subscription && replacesSubscription(context) ? [dropSubscription(context)] : []),
      ...(slot ? [dropSlots([slot])] : []),
    ];
  }
  if (resync?.stage === 'load') return [];
  if (isEstablished(context) && resync?.stage !== 'build') return [];

  const pairs = context.pairs.filter(({ published }) => published || !snapshot.source?.publication);
  const setUpObstacle =
    checkSetUp(context).length > 0
      ? 'the findings to be dealt with'
      : snapshot.source?.publication
        ? undefined
        : 'the publication';
  const tableObstacle = pairs.map((pair) => (resync ? misnamed(pair) : firstCopyObstacle(context, pair))).find(Boolean);
  if (usesLoader(context) && pairs.length > 0) return loadTables(context, pairs, setUpObstacle ?? tableObstacle);
  const admit = (pair: TablePair): Effect[] =>
    resync?.isFirstCopy ? admitRows(pair, 'routine', undefined) : admitRows(pair, 'follow', 'deleted');
  const createSlot: Proposal | undefined = dialect.createSlot && {
    kind: 'create-slot',
    cause: 'requested',
    reason: `The link needs the slot ${spec.slotName}. Making it waits for the transactions that are open on the source.`,
    hazards: [sideEffect('From now on the source keeps WAL until the subscriber has applied it.')],
    work: dialect.createSlot(context),
    waitingFor: setUpObstacle ?? (resync ? undefined : tableObstacle),
    before: [onLink({ owns: { ...state.owns, slot: state.owns.slot || !spec.adopt } })],
  };
  const subscribe: Proposal = {
    kind: 'create-subscription',
    cause: 'requested',
    reason: `The link needs the subscription ${spec.subscriptionName}.`,
    hazards: [sideEffect("PostgreSQL keeps the source role's password in the subscriber's catalog.")],
    work: dialect.subscribe(context, spec.copyData && !resync),
    waitingFor: setUpObstacle ?? tableObstacle ?? (slot?.confirmedLsn || !createSlot ? undefined : 'the slot'),
    before: [
      onLink({
        owns: { ...state.owns, subscription: state.owns.subscription || !spec.adopt },
        connection: snapshot.connection,
        ownConnection: snapshot.ownConnection,
        awaitsSlot: !createSlot || undefined,
      }),
      freshStream(state, { stop: { by: 'us', at: now } }),
      ...pairs.flatMap((pair) => claimFirstRows(context, pair)),
      ...pairs.flatMap((pair) => (resync && !isReplicated(pair.stored) ? admit(pair) : [])),
    ],
  };
  const hasSlot = !createSlot || (slot && (state.owns.slot || resync));
  return [...(hasSlot ? [] : [createSlot]), ...(subscription && resync ? [] : [subscribe])];
}

function misnamed({ subscriber, name }: TablePair): string | undefined {
  return subscriber && formatTableName(subscriber) === name ? undefined : `the subscriber to have ${name}`;
}

export function firstCopyObstacle(context: Context, pair: TablePair): string | undefined {
  return holdsForeignRows(context, pair) ? `the subscriber's ${pair.name} to be empty` : joiningObstacle(context, pair);
}

/** For a new subscription, of which nothing that was seen of the old one holds. */
export function freshStream({ stream }: LinkState, set: StreamState): Effect {
  return onStream({ ...Object.fromEntries(Object.keys(stream).map((key) => [key, undefined])), ...set });
}

/** What is still to be made of a link whose subscriber has its rows already. Where it can, the subscription starts disabled. */
export function provisionWithoutCopy(context: Context): Proposal[] {
  const { spec, snapshot, dialect, pairs } = context;
  const step = (kind: ActionKind, name: string, work: Proposal['work'], ...hazards: Hazard[]): Proposal => ({
    kind,
    cause: 'requested',
    reason: `The other direction needs ${name}.`,
    hazards,
    work,
  });
  const password = sideEffect("PostgreSQL keeps the password of the subscription's login in its catalog.");
  return [
    snapshot.source?.publication
      ? []
      : step('create-publication', `the publication ${spec.publicationName}`, dialect.publish(context, pairs.filter(isMapped))),
    dialect.createSlot && !slotOf(context) ? step('create-slot', `the slot ${spec.slotName}`, dialect.createSlot(context)) : [],
    snapshot.subscriber?.subscription
      ? []
      : step('create-subscription', `the subscription ${spec.subscriptionName}`, dialect.subscribe(context, false), password),
  ].flat();
}
