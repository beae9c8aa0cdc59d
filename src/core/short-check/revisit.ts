import { catalogOf, type Observation } from '../model/context.ts';
import { isActive, type Job } from '../model/job.ts';
import { isSame } from '../model/same.ts';
import type { Answers } from '../model/snapshot.ts';
import { mirrors } from '../model/spec.ts';
import { type LinkState, tableEntries } from '../model/state.ts';
import type { Table } from '../model/structure.ts';
import type { TableState } from '../model/table-state.ts';
import { hasNewCounts } from '../suspicion/write-watch.ts';
import { alteredTables, hasInheritance, mappedTo, rootOf } from './altered-tables.ts';
import type { Conclusion } from './conclusion.ts';
import { areAtRest, definitionsToRevisit, type SomeDefinitions } from './some-definitions.ts';
import { steadySnapshot, steadyState } from './steady.ts';

/** A short check judges its tables twice, so it saves nothing unless they are few. */
const LARGEST_SHARE = 1 / 4;

export interface Selection {
  /** The OIDs of the source's tables, with the control among them. Some may have yet to join the link. */
  oids: number[];
  /** A table to which nothing has happened. If the check changes it all the same, the cause may reach every table. */
  control: number;
  /** Undefined if they are left out. They are then as they were, so all that was concluded from them stands. */
  definitions: SomeDefinitions | undefined;
}

/** The tables that a check may conclude something new about. Undefined if that could be any of them. */
export function tablesToRevisit(last: Conclusion, observation: Observation, jobs: readonly Job[]): number[] | undefined {
  const before = last.observation;
  const { spec, state } = observation;
  if (!last.unsettled || !isSame(before.spec, spec) || !isSame(steadyState(before.state), steadyState(state))) return undefined;
  if (!isSame(steadySnapshot(before), steadySnapshot(observation))) return undefined;
  const altered = alteredTables(before, observation);
  if (!altered) return undefined;

  const oids = new Set([...last.unsettled, ...altered, ...tablesOfJobs(observation, jobs)]);
  const mayStartRoutine = !jobs.some(isActive);
  let kept = 0;
  for (const [oid, stored] of tableEntries(state)) {
    const earlier = before.state.tables === state.tables ? stored : before.state.tables[oid];
    if (earlier) kept++;
    const isDue = hasNewCounts(observation, oid, stored) || (mayStartRoutine && awaitsRoutine(stored));
    if (isDue || !isSame(earlier, stored)) oids.add(oid);
  }
  if (kept !== tableEntries(before.state).length) return undefined;
  return areFew(observation, oids) ? [...oids] : undefined;
}

/** Adds the definitions that must be judged with these tables, the tables that those bring along, and a control. */
export function selectionAround(
  last: Conclusion,
  observation: Observation,
  read: Answers['definitions'],
  tables: readonly number[],
): Selection | undefined {
  const { spec, state } = observation;
  const [source, subscriber] = [catalogOf(observation, 'source'), catalogOf(observation, 'subscriber')];
  if (!source || !subscriber) return undefined;
  // The subscriber's table of a name may still be another table's, or a partition of one.
  const namesakes = tables.flatMap((oid) => {
    const table = source.table(oid);
    const namesake = table && subscriber.named(table);
    return namesake && namesake.oid !== state.tables[oid]?.subscriberOid ? namesake : [];
  });
  const oids = new Set([...tables, ...mappedTo(observation, subscriber, namesakes)]);
  let definitions: SomeDefinitions | undefined;
  // A new column with no default changes no definition, but the mirror must wait for it.
  if (last.definitions && (!areAtRest(last, observation, read) || alteredTables(last.observation, observation)?.length)) {
    // A mirror waits while any table has yet to follow a migration.
    for (const oid of mirrors(spec) ? plannedTables(last, state) : []) oids.add(oid);
    definitions = areFew(observation, oids) ? definitionsToRevisit(last, observation, read, [...oids]) : undefined;
    if (!definitions) return undefined;
    for (const oid of definitions.tables.map((each) => rootOf(source, each))) if (oid in state.tables) oids.add(oid);
  }
  const isControl = (table: Table): boolean =>
    table.oid in state.tables && !oids.has(table.oid) && !table.partitioning && !hasInheritance(table);
  const control = source.structure.tables.find(isControl)?.oid;
  return control && areFew(observation, oids) ? { oids: [...oids, control], control, definitions } : undefined;
}

/** The tables that the last check had an action for. An ANALYZE names none, and is for all that have yet to get one. */
function plannedTables({ steps }: Conclusion, state: LinkState): number[] {
  if (steps.length === 0) return [];
  const names = new Set(steps.map(({ table }) => table));
  const analyzes = steps.some(({ kind }) => kind === 'analyze');
  return tableEntries(state)
    .filter(([, { name, analyzed }]) => names.has(name) || (analyzes && !analyzed))
    .map(([oid]) => oid);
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
