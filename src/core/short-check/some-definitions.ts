// A definition is judged together with its table or view, with all that depends on it, and with all that those need. Nothing
// else bears on it, as long as no function, type or schema has changed.

import { Catalog } from '../model/catalog.ts';
import type { Observation } from '../model/context.ts';
import { type Definition, type DefinitionKind, inOrder } from '../model/definition.ts';
import { DefinitionGraph } from '../model/definition-graph.ts';
import { isSame } from '../model/same.ts';
import type { Answers, Side } from '../model/snapshot.ts';
import { listsSchema, mirrors } from '../model/spec.ts';
import type { Conclusion } from './conclusion.ts';
import { differingEntries, isEmpty, type MirrorEntries } from './mirror-entries.ts';

type BothSides = NonNullable<Answers['definitions']>;

const SIDES: Side[] = ['source', 'subscriber'];
const RELATIONS: DefinitionKind[] = ['table', 'view', 'materialized view', 'sequence'];

export interface SomeDefinitions {
  /** Those about which a check may conclude something new. */
  subjects: MirrorEntries;
  /** Those, and the ones that bear on them. */
  all: MirrorEntries;
  /** The OIDs of the source's tables among them. */
  tables: number[];
}

/** Whether all that was concluded from the definitions stands, so that a check can leave them out. */
export function areAtRest(last: Conclusion, { state }: Observation, definitions: BothSides | undefined): boolean {
  const isMirrorAsBefore = isEmpty(differingEntries(last.observation.state.mirror, state.mirror));
  return last.definitions?.areAtRest === true && isMirrorAsBefore && isSame(last.answers.definitions, definitions);
}

/** What to judge along with the source's tables that have these OIDs. Undefined if that could be anything. */
export function definitionsToRevisit(
  last: Conclusion,
  observation: Observation,
  now: BothSides | undefined,
  oids: readonly number[],
): SomeDefinitions | undefined {
  const { spec, state } = observation;
  const before = last.answers.definitions;
  // Whatever the subscriber gets may be what apply has lacked.
  if (!before || !now || !last.definitions || state.mirror?.refused || mirrors(spec) !== Boolean(state.mirror)) return undefined;
  if (SIDES.some((side) => !isSame(before[side].roles, now[side].roles))) return undefined;
  const graphsOn = (side: Side): DefinitionGraph[] => [...new Set([before[side], now[side]])].map(DefinitionGraph.of);
  const [ofSource, ofSubscriber] = [graphsOn('source'), graphsOn('subscriber')];
  const graphs = [...ofSource, ...ofSubscriber];

  const stored = [last.definitions.changed, differingEntries(last.observation.state.mirror, state.mirror)];
  const storedIds = stored.flatMap(({ ids }) => [...ids]);
  const named = [
    ...changedIn(ofSource),
    ...changedIn(ofSubscriber),
    ...ofTables(observation, 'source', ofSource, oids),
    ...ofTables(
      observation,
      'subscriber',
      ofSubscriber,
      oids.flatMap((oid) => state.tables[oid]?.subscriberOid ?? []),
    ),
    ...ofSubscriber.flatMap((graph) => storedIds.flatMap((id) => graph.get(id) ?? [])),
  ];
  const subjects = withFamilies(graphs, [...keysOf(named), ...last.definitions.open, ...stored.flatMap(({ keys }) => [...keys])]);
  const roots = graphs.flatMap((graph) => withKeys(graph, subjects).map((each) => graph.root(each)));
  if (!roots.every(({ kind }) => RELATIONS.includes(kind))) return undefined;

  const dependents = graphs.flatMap((graph) => graph.withDependents(withKeys(graph, subjects)));
  const all = withFamilies(graphs, [...subjects, ...keysOf(dependents)], (graph, each) =>
    [...each.needs, ...each.calls].flatMap((id) => graph.get(id) ?? []),
  );
  const tables = ofSource.flatMap((graph) => withKeys(graph, all)).filter(({ kind }) => kind === 'table');
  // A mirror takes in the schemas of the link's tables, and a table that is not judged may be the only one in its schema.
  const schemas = new Set(tables.flatMap(({ oid = 0, schema }) => (oid in state.tables ? [schema] : [])));
  if (spec.mirror === 'all' && !roots.every(({ schema = '' }) => schemas.has(schema) || listsSchema(spec, schema)))
    return undefined;

  const entriesOf = (keys: Set<string>): MirrorEntries => ({
    keys,
    ids: new Set([...storedIds, ...ofSubscriber.flatMap((graph) => withKeys(graph, keys).map(({ id }) => id))]),
  });
  return { subjects: entriesOf(subjects), all: entriesOf(all), tables: tables.flatMap(({ oid }) => oid ?? []) };
}

/** The definitions as they would be if each database had only those with these keys. */
export function onlyDefinitions(both: BothSides, keys: ReadonlySet<string>): BothSides {
  const only = (side: Side): BothSides[Side] => ({
    ...both[side],
    all: withKeys(DefinitionGraph.of(both[side]), keys).sort(inOrder),
  });
  return { source: only('source'), subscriber: only('subscriber') };
}

function keysOf(definitions: readonly Definition[]): string[] {
  return definitions.map(({ key }) => key);
}

function withKeys(graph: DefinitionGraph, keys: ReadonlySet<string>): Definition[] {
  return [...keys].flatMap((key) => graph.namesake({ key }) ?? []);
}

/** Between one side's two readings, as they were and as they are. */
function changedIn([before, now]: DefinitionGraph[]): Definition[] {
  if (!before || !now) return [];
  const alone = (graph: DefinitionGraph, other: DefinitionGraph): Definition[] =>
    graph.all.filter((each) => !isSame(each, other.get(each.id)));
  return [...alone(before, now), ...alone(now, before)];
}

/** With their partitions. */
function ofTables({ snapshot }: Observation, side: Side, graphs: DefinitionGraph[], oids: readonly number[]): Definition[] {
  const structure = snapshot[side]?.structure;
  const catalog = structure && Catalog.of(structure);
  const tables = oids.flatMap((oid) => catalog?.table(oid) ?? []).flatMap((table) => catalog?.withPartitions(table) ?? []);
  return graphs.flatMap((graph) => tables.flatMap(({ oid }) => graph.relation(oid) ?? []));
}

/** These keys, and in every graph those of the object that each belongs to, of all its parts, and of what `further` leads to. */
function withFamilies(
  graphs: readonly DefinitionGraph[],
  given: readonly string[],
  further: (graph: DefinitionGraph, definition: Definition) => Definition[] = () => [],
): Set<string> {
  const keys = new Set(given);
  // A Set is iterated through what is added to it meanwhile.
  for (const key of keys)
    for (const graph of graphs) {
      const definition = graph.namesake({ key });
      const related = definition ? [graph.root(definition), ...graph.parts(definition), ...further(graph, definition)] : [];
      for (const each of related) keys.add(each.key);
    }
  return keys;
}
