import type { Observation } from './context.ts';
import type { AwaitedDefinition } from './mirror-state.ts';
import { draftOf, type LinkState, type StreamState, type WorkingState } from './state.ts';
import { markSuspect, type NewSuspicion } from './suspicion.ts';
import type { ColumnPair, TablePair } from './table-pair.ts';
import type { ColumnState, TableState, UnpublishedTable } from './table-state.ts';

type Lists = Pick<TableState, 'addingColumns' | 'addingPartitions' | 'standIns'>;

/** A change to a link's state that goes with an action. */
export type Effect =
  | { on: 'link'; set: Partial<WorkingState> }
  | { on: 'stream'; set: Partial<StreamState> }
  | { on: 'table'; oid: number; set?: Partial<TableState>; append?: Partial<Lists> }
  | { on: 'column'; oid: number; attnum: number; set: Partial<ColumnState> }
  | { on: 'definition'; key: string; set: Partial<AwaitedDefinition> }
  | { on: 'refusal'; key: string; version: string; error: string }
  | { on: 'takeover'; id: string }
  | { on: 'rows'; suspect: NewSuspicion }
  | { on: 'unpublished'; table: UnpublishedTable };

const MOST_UNPUBLISHED_TABLES = 1000;

export const onLink = (set: Partial<WorkingState>): Effect => ({ on: 'link', set });
export const onStream = (set: Partial<StreamState>): Effect => ({ on: 'stream', set });
export const onTable = ({ source }: TablePair, set: Partial<TableState>): Effect => ({ on: 'table', oid: source.oid, set });
export const addToTable = ({ source }: TablePair, append: Partial<Lists>): Effect => ({ on: 'table', oid: source.oid, append });
export const onRows = (...suspicions: NewSuspicion[]): Effect[] => suspicions.map((suspect) => ({ on: 'rows', suspect }));
export const onColumn = ({ source }: TablePair, { stored }: ColumnPair, set: Partial<ColumnState>): Effect => ({
  on: 'column',
  oid: source.oid,
  attnum: stored.attnum,
  set,
});

/** Goes before a change to the subscription or its slot, so that it is not taken for a person's. */
export const OWN_CHANGE = onStream({ ownChange: true });
/** Goes after whatever may have ended a stall. */
export const TRY_AGAIN = onStream({ resumes: undefined, applyFailures: undefined, refusedLsn: undefined });

export function withEffects(observation: Observation, effects: readonly Effect[]): LinkState {
  if (effects.length === 0) return observation.state;
  const draft = { ...observation, state: draftOf(observation.state, effects.flatMap(tableOf)) };
  for (const effect of effects) applyEffect(draft, effect);
  return draft.state;
}

function tableOf(effect: Effect): number | [] {
  if (effect.on === 'rows') return effect.suspect.table;
  return 'oid' in effect ? effect.oid : [];
}

export function applyEffect(draft: Observation, effect: Effect): void {
  const { state } = draft;
  if (effect.on === 'link') Object.assign(state, effect.set);
  else if (effect.on === 'stream') Object.assign(state.stream, effect.set);
  else if (effect.on === 'rows') markSuspect(draft, [effect.suspect]);
  else if (effect.on === 'definition') {
    const awaited = state.mirror?.awaited[effect.key];
    if (state.mirror && awaited) state.mirror.awaited[effect.key] = { ...awaited, ...effect.set };
  } else if (effect.on === 'refusal') {
    const { key, version, error } = effect;
    if (state.mirror) state.mirror = { ...state.mirror, refused: { ...state.mirror.refused, [key]: { version, error } } };
  } else if (effect.on === 'takeover') {
    if (state.mirror) state.mirror = { ...state.mirror, own: state.mirror.own?.filter((id) => id !== effect.id) };
  } else if (effect.on === 'unpublished') {
    const others = state.unpublishedTables.filter(({ subscriberOid }) => subscriberOid !== effect.table.subscriberOid);
    state.unpublishedTables = [...others, effect.table].slice(-MOST_UNPUBLISHED_TABLES);
  } else if (effect.on === 'column') {
    Object.assign(state.tables[effect.oid]?.columns.find(({ attnum }) => attnum === effect.attnum) ?? {}, effect.set);
  } else {
    const table = state.tables[effect.oid];
    const { addingColumns, addingPartitions, standIns } = effect.append ?? {};
    if (!table) return;
    Object.assign(table, effect.set, effect.set?.data && { data: { ...effect.set.data } });
    if (addingColumns) table.addingColumns = [...(table.addingColumns ?? []), ...addingColumns];
    if (addingPartitions) table.addingPartitions = [...(table.addingPartitions ?? []), ...addingPartitions];
    if (standIns) table.standIns = [...table.standIns, ...standIns];
  }
}
