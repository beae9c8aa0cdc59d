import type { Context } from '../model/context.ts';
import { graphsOf } from '../model/definition-graph.ts';
import type { Link } from '../model/link.ts';
import { unreservedSlotName } from '../model/snapshot.ts';
import type { LinkSpec } from '../model/spec.ts';
import { type Cutover, type LinkState, newState, type WayBack } from '../model/state.ts';
import { suspectRows } from '../model/suspicion.ts';
import type { Suspicion } from '../model/table-state.ts';

const LONGEST_STEM = 54;
const OWNS_ALL = { publication: true, slot: true, subscription: true };

/** A slot's name is unique on its server, which both databases may share. `serial` gets past a publication that is not ours. */
export function wayBackOf({ spec, state }: Link, serial: number): WayBack {
  const turn = (name: string): string =>
    spec.direction === 'reversed' ? name.replace(/_back(_\d+)?$/, '') : `${name.slice(0, LONGEST_STEM)}_back`;
  const publicationName = turn(spec.publicationName);
  return {
    publicationName: serial === 1 ? publicationName : `${publicationName.slice(0, LONGEST_STEM + 5)}_${serial}`,
    subscriptionName: turn(spec.subscriptionName),
    slotName: unreservedSlotName(turn(spec.slotName)),
    tables: Object.values(state.tables).map(({ name }) => name),
  };
}

function turnedSpec(spec: LinkSpec, { publicationName, subscriptionName, slotName }: WayBack): LinkSpec {
  const direction = spec.direction === 'reversed' ? 'forward' : 'reversed';
  const ofItsBeginning = { adopt: false, otherPublications: undefined, seeded: undefined };
  return { ...spec, direction, publicationName, subscriptionName, slotName, ...ofItsBeginning };
}

/** The other direction, as a link of its own that has exactly these tables and needs no first copy. */
export function linkBack(link: Link, wayBack: WayBack, now: number): Link {
  const { sourceIdentity, subscriberIdentity } = link.state;
  const spec: LinkSpec = {
    ...turnedSpec(link.spec, wayBack),
    ...{ tables: wayBack.tables, schemas: undefined, exclude: undefined, excludeColumns: undefined },
    ...{ mirror: 'tables', copyData: false, setReplicaIdentity: false, autoHeal: false },
  };
  const state: LinkState = {
    ...newState(now),
    sourceIdentity: subscriberIdentity,
    subscriberIdentity: sourceIdentity,
    ...(wayBack.isBegun && { owns: OWNS_ALL, stream: { stop: { by: 'us', at: now } } }),
  };
  return { ...link, spec, state, locations: {} };
}

/** What the way back is to start from: both sides as they were just before the pause, so that no later migration goes unseen. */
export function startingState(forward: Context, back: Context): LinkState {
  const verified = new Map(forward.pairs.map(({ name, stored }) => [name, stored.data.verifiedAt]));
  const tables = Object.entries(back.state.tables).map(([oid, table]) => [
    oid,
    { ...table, data: { ...table.data, verifiedAt: verified.get(table.name) } },
  ]);
  const agreed = Object.entries(forward.state.mirror?.agreed ?? {}).map(([key, both]) => [
    key,
    both.split(' ').reverse().join(' '),
  ]);
  // What both sides have now is the old primary's copy from then on, and goes once the new primary drops it.
  const copied = new Set(Object.values(forward.state.mirror?.shared ?? {}));
  const shared = (graphsOf(forward)?.source.all ?? []).flatMap(({ id, key }) => (copied.has(key) ? [[id, key]] : []));
  return {
    ...back.state,
    tables: Object.fromEntries(tables),
    mirror: { shared: Object.fromEntries(shared), awaited: {}, agreed: Object.fromEntries(agreed) },
    stream: { stop: { by: 'us', at: back.now } },
    samples: [],
  };
}

/** The link once writes have moved and its own stream is gone. */
export function afterSwitch(link: Link, cutover: Cutover, now: number): Pick<Link, 'spec' | 'state' | 'locations'> {
  const { spec, locations } = link;
  const { wayBack } = cutover;
  const kept = { fenced: true, cutover: { ...cutover, wayBack: undefined } };
  if (!wayBack?.state) return { spec, locations, state: { ...newState(now), phase: 'cut-over', ...kept } };
  const turned = wayBack.isBegun ? wayBack.state : released(wayBack.state);
  const state = { ...turned, connection: wayBack.connection, ...kept };
  return {
    spec: turnedSpec(spec, wayBack),
    locations: { source: locations.subscriber, subscriber: locations.source },
    state: cutover.unproved ? withSuspectTables(state, now) : state,
  };
}

/** A way back that was never made is like one that a release has dropped: its tables have their rows, and no stream. */
function released(state: LinkState): LinkState {
  const tables = Object.entries(state.tables).map(([oid, table]) => [oid, { ...table, phase: 'streaming' }]);
  return { ...state, phase: 'running', release: 'done', paused: true, tables: Object.fromEntries(tables) };
}

/** Only a person may have the old primary's rows overwritten: they may be the only copy of a write. */
function withSuspectTables(state: LinkState, at: number): LinkState {
  const serial = state.lastSuspicion + 1;
  const { table: _, ...unproved } = suspectRows(0, 'unproved-cutover');
  const suspicion: Suspicion = { ...unproved, serial, position: { lsn: '0/0', at }, tries: 0 };
  const tables = Object.entries(state.tables).map(([oid, table]) => [oid, { ...table, data: { suspicions: [suspicion] } }]);
  return { ...state, lastSuspicion: serial, tables: Object.fromEntries(tables) };
}

/** A link that is only there to be taken down. An adopted one's slot would hold WAL for ever, so that goes too. */
export function toTearDown(link: Link): Link {
  const owns = { ...link.state.owns, slot: true, subscription: true };
  return { ...link, state: { ...link.state, phase: 'deleting', owns, jobs: [], cutover: undefined } };
}
