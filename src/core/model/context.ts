import { Catalog, type Catalogs } from './catalog.ts';
import type { Dialect } from './dialect.ts';
import type { Job } from './job.ts';
import { reached } from './lsn.ts';
import { identityOf, type Side, type Slot, type Snapshot } from './snapshot.ts';
import { type LinkSpec, selectionOf, type TableSelection } from './spec.ts';
import type { LinkState } from './state.ts';
import type { TablePair } from './table-pair.ts';
import type { Position } from './table-state.ts';

/** All that checks and actions may go by. */
export interface Context extends Observation {
  /** Those whose results had not been taken in before this observation. */
  jobs: readonly Job[];
  /** Empty if the source's structure is unknown. */
  pairs: TablePair[];
  catalogs: Catalogs;
  /** Findings may quote a row's values, because they go to one caller who may repair, and are kept nowhere. */
  showsValues?: boolean | undefined;
}

/** Whether the side was observed and is the database that the link was set up with. */
export function isOwnDatabase({ snapshot, state }: Observation, side: Side): boolean {
  const server = snapshot[side];
  return server !== undefined && identityOf(server) === state[`${side}Identity`];
}

export function catalogOf(observation: Observation, side: Side): Catalog | undefined {
  const structure = isOwnDatabase(observation, side) ? observation.snapshot[side]?.structure : undefined;
  return structure && Catalog.of(structure);
}

/** Only then does the absence of something mean that it is not there. */
export function isFullyObserved(observation: Observation): boolean {
  return catalogOf(observation, 'source') !== undefined && catalogOf(observation, 'subscriber') !== undefined;
}

/** Whether what the source lacks may be what it has lost: the stream has a gap, or the source is no longer the primary. */
export function isSourceInDoubt({ state, snapshot }: Observation): boolean {
  return state.gap !== undefined || snapshot.source?.lineage?.isFenced === true;
}

/** The same while a reading is taken in. A source that was restored from a snapshot looks like one that was only restarted. */
export function mayHaveLostChanges(observation: Observation): boolean {
  const { state, snapshot } = observation;
  const wasRestarted = state.sourceStartedAt !== undefined && state.sourceStartedAt !== snapshot.source?.startedAt;
  return wasRestarted || isSourceInDoubt(observation);
}

export function linkSlots(observation: Observation): Slot[] {
  const { source } = observation.snapshot;
  const pattern = new RegExp(observation.dialect.slotPattern(observation));
  return source?.slots.filter(({ name, database }) => database === source.database && pattern.test(name)) ?? [];
}

/** What is asked for, what is stored, and what was seen at `now`. */
export interface Observation {
  spec: LinkSpec;
  state: LinkState;
  snapshot: Snapshot;
  dialect: Dialect;
  now: number;
}

export function slotOf({ spec, snapshot: { source } }: Pick<Observation, 'spec' | 'snapshot'>): Slot | undefined {
  return source?.slots.find(({ name, database }) => name === spec.slotName && database === source.database);
}

/** Whether the subscription has ever existed. From then on a missing slot is a lost one. */
export function isEstablished({ spec, state }: Pick<Observation, 'spec' | 'state'>): boolean {
  return spec.adopt || state.subscriptionOid !== undefined;
}

export function sourcePosition({ snapshot, now }: Observation): Position {
  return { lsn: snapshot.source?.insertLsn ?? '0/0', at: now };
}

/** Whether the subscriber has applied everything that the source had committed at that position. */
export function isAppliedThrough(observation: Observation, position: Position | undefined): boolean {
  if (!position || !isEstablished(observation)) return true;
  const { source } = observation.snapshot;
  const confirmed = slotOf(observation)?.confirmedLsn;
  if (!source || !confirmed) return false;
  // An idle source may never flush up to it. Its commits before it do get flushed, within flushDelayMs.
  return (
    reached(confirmed, position.lsn) ||
    (observation.now - position.at > source.flushDelayMs && reached(confirmed, source.flushLsn))
  );
}

/** Whether a table can leave the publication without another reader losing it. A slot does not say what it reads. */
export function ownsPublicationAlone(context: Context): boolean {
  const { spec, state, snapshot } = context;
  const elsewhere = snapshot.neighbours?.filter(({ publicationName }) => publicationName !== spec.publicationName) ?? [];
  const accounted = [...linkSlots(context).map(({ name }) => name), ...elsewhere.map(({ slotName }) => slotName)];
  const slots =
    snapshot.source?.slots.filter(({ database, managed }) => database === snapshot.source?.database && !managed) ?? [];
  return state.owns.publication && slots.every(({ name }) => accounted.includes(name));
}

export function selectionsOf(spec: LinkSpec): Map<string, TableSelection> {
  return new Map((spec.tables ?? []).map(selectionOf).map((selection) => [selection.table, selection]));
}
