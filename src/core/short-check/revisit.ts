import { Catalog } from '../model/catalog.ts';
import type { Observation } from '../model/context.ts';
import { isActive, type Job } from '../model/job.ts';
import { isSame } from '../model/same.ts';
import type { Answers, Side } from '../model/snapshot.ts';
import { mirrors } from '../model/spec.ts';
import { tableEntries } from '../model/state.ts';
import type { Table } from '../model/structure.ts';
import type { TableState } from '../model/table-state.ts';
import { hasNewCounts } from '../suspicion/write-watch.ts';
import type { Conclusion } from './conclusion.ts';
import { areAtRest, definitionsToRevisit, type SomeDefinitions } from './some-definitions.ts';
import { steadySnapshot, steadyState } from './steady.ts';

/** A short check judges its tables twice, so it saves nothing unless they are few. */
const LARGEST_SHARE = 1 / 4;

export interface Selection {
  /** The OIDs of the source's tables, with the control among them. */
  oids: number[];
  /** A table to which nothing has happened. If the check changes it all the same, the cause may reach every table. */
  control: number;
  /** Undefined if they are left out. They are then as they were, so all that was concluded from them stands. */
  definitions: SomeDefinitions | undefined;
}

/** The tables that a check may conclude something new about. Undefined if that could be any of them. */
export function tablesToRevisit(last: Conclusion, observation: Observation, jobs: readonly Job[]): number[] | undefined {
  const before = last.observation;
  const { spec, state, snapshot } = observation;
  if (!last.unsettled || !isSame(before.spec, spec) || !isSame(steadyState(before.state), steadyState(state))) return undefined;
  if (!isSame(steadySnapshot(before.snapshot), steadySnapshot(snapshot))) return undefined;
  const altered = alteredTables(before, observation);
  if (!altered) return undefined;

  const oids = new Set([...last.unsettled, ...altered, ...tablesOfJobs(observation, jobs)]);
  const [earlier, tables] = [tableEntries(before.state), tableEntries(state)];
  if (earlier.length !== tables.length) return undefined;
  const mayStartRoutine = !jobs.some(isActive);
  for (const [place, [oid, stored]] of tables.entries()) {
    if (earlier[place]?.[0] !== oid) return undefined;
    const isDue = hasNewCounts(observation, oid, stored) || (mayStartRoutine && awaitsRoutine(stored));
    if (isDue || !isSame(earlier[place][1], stored)) oids.add(oid);
  }
  return areFew(observation, oids) ? [...oids] : undefined;
}

/** Adds the definitions that must be judged with these tables, the tables that those bring along, and a control. */
export function selectionAround(
  last: Conclusion,
  observation: Observation,
  read: Answers['definitions'],
  tables: readonly number[],
): Selection | undefined {
  const { spec, state, snapshot } = observation;
  const structure = snapshot.source?.structure;
  if (!structure) return undefined;
  const oids = new Set(tables);
  let definitions: SomeDefinitions | undefined;
  // A new column with no default changes no definition, but the mirror must wait for it.
  if (last.definitions && (!areAtRest(last, observation, read) || alteredTables(last.observation, observation)?.length)) {
    // A mirror waits while any table has yet to follow a migration.
    const planned = new Set(mirrors(spec) ? last.steps.map(({ table }) => table) : []);
    for (const [oid, { name }] of planned.size > 0 ? tableEntries(state) : []) if (planned.has(name)) oids.add(oid);
    definitions = areFew(observation, oids) ? definitionsToRevisit(last, observation, read, [...oids]) : undefined;
    if (!definitions) return undefined;
    for (const oid of definitions.tables.map((each) => rootOf(Catalog.of(structure), each)))
      if (oid in state.tables) oids.add(oid);
  }
  const isControl = (table: Table): boolean =>
    table.oid in state.tables && !oids.has(table.oid) && !table.partitioning && !hasInheritance(table);
  const control = structure.tables.find(isControl)?.oid;
  return control && areFew(observation, oids) ? { oids: [...oids, control], control, definitions } : undefined;
}

function areFew({ state }: Observation, oids: ReadonlySet<number>): boolean {
  return oids.size + 1 <= LARGEST_SHARE * tableEntries(state).length;
}

function awaitsRoutine({ routine, data }: TableState): boolean {
  return routine !== undefined && routine.at > (data.comparedAt ?? 0);
}

/** A verify only reads, so it matters to a table only when it has a result that the state has not taken in. */
function tablesOfJobs({ state }: Observation, jobs: readonly Job[]): number[] {
  return jobs.flatMap((job) =>
    job.tables.flatMap(({ oid, rootOid = oid }) => {
      const stored = state.tables[rootOid];
      const newest = Math.max(job.work.get(oid)?.updatedAt ?? 0, job.cancelledAt ?? 0);
      const matters = job.kind !== 'verify' || rootOid !== oid || newest > (stored?.data.comparedAt ?? 0);
      return stored && matters ? rootOid : [];
    }),
  );
}

/** The link's tables whose catalog rows have changed on either side. Undefined if a change can reach other tables. */
function alteredTables(before: Observation, now: Observation): number[] | undefined {
  const [source, subscriber] = [alteredOn('source', before, now), alteredOn('subscriber', before, now)];
  const republished = changed(before.snapshot.source?.published, now.snapshot.source?.published);
  const structure = now.snapshot.source?.structure;
  if (!source || !subscriber || !republished || !structure) return undefined;
  const { tables } = now.state;
  const sourceOids = [
    ...[...source, ...republished.map(([, { oid }]) => rootOf(Catalog.of(structure), oid))],
    ...subscriber.map((oid) => Number(Object.keys(tables).find((key) => tables[key]?.subscriberOid === oid))),
  ];
  return sourceOids.every((oid) => oid in tables) ? sourceOids : undefined;
}

/** A table that is made, dropped, renamed or attached can take another's place. Inheritance hands a change down. */
function alteredOn(side: Side, before: Observation, now: Observation): number[] | undefined {
  const structure = now.snapshot[side]?.structure;
  const tables = changed(before.snapshot[side]?.structure?.tables, structure?.tables);
  const placeOf = ({ schema, name, partitionOf }: Table): unknown => [schema, name, partitionOf?.parent];
  const isInPlace = ([one, other]: [Table, Table]): boolean =>
    isSame(placeOf(one), placeOf(other)) && !hasInheritance(one) && !hasInheritance(other);
  if (!structure || !tables?.every(isInPlace) || tables.length > LARGEST_SHARE * structure.tables.length) return undefined;
  return tables.map(([, { oid }]) => rootOf(Catalog.of(structure), oid));
}

/** The entries that differ, as they were and as they are. Undefined unless the lists have the same OIDs in the same order. */
function changed<Entry extends { oid: number }>(before: Entry[] = [], now: Entry[] = []): [Entry, Entry][] | undefined {
  if (before === now) return [];
  if (before.length !== now.length) return undefined;
  const pairs: [Entry, Entry][] = [];
  for (const [place, entry] of now.entries()) {
    const earlier = before[place];
    if (earlier?.oid !== entry.oid) return undefined;
    if (!isSame(earlier, entry)) pairs.push([earlier, entry]);
  }
  return pairs;
}

function rootOf(catalog: Catalog, oid: number): number {
  const table = catalog.table(oid);
  return (table && catalog.ancestors(table).at(-1)?.oid) ?? oid;
}

function hasInheritance({ parents, children }: Table): boolean {
  return parents.length + children.length > 0;
}
