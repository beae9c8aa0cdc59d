import { type Catalogs, NO_CATALOG } from '../model/catalog.ts';
import { type Context, catalogOf, isEstablished, type Observation, selectionsOf } from '../model/context.ts';
import { columnListOf } from '../model/exclusions.ts';
import type { Job } from '../model/job.ts';
import { tableOidsOf } from '../model/state.ts';
import { columnAt, type Table } from '../model/structure.ts';
import type { ColumnPair, TablePair } from '../model/table-pair.ts';
import type { TableState } from '../model/table-state.ts';
import { diff, diffTable, type Matching, type TableDiff } from '../schema/diff.ts';

/** Matches by what the state has mapped, so that a rename on one side shows as one. */
function byMapping(storedOf: (source: Table) => TableState | undefined): Matching<Table> {
  return {
    table: (source) => storedOf(source)?.subscriberOid,
    column: ({ attnum }, source) => storedOf(source)?.columns.find((column) => column.attnum === attnum)?.subscriberAttnum,
    constraint: ({ name }, { oid }, source) =>
      storedOf(source)?.sharedConstraints.some((shared) => shared.name === name && shared.oid === oid) ?? false,
  };
}

type Differences = Pick<TablePair, 'columns' | 'extraColumns' | 'extraConstraints'>;

function differencesOf(stored: TableState, source: Table, changes: TableDiff<Table> | undefined): Differences {
  const held = new Map(changes?.columns.kept.map(({ before, after }) => [after, before]));
  const columns: ColumnPair[] = [];
  for (const column of stored.columns) {
    const current = columnAt(source, column.attnum);
    if (current) columns.push({ source: current, subscriber: held.get(current), stored: column });
  }
  return {
    columns,
    extraColumns: changes?.columns.dropped ?? [],
    extraConstraints: changes?.constraints.dropped ?? [],
  };
}

export function pairColumns(stored: TableState, source: Table, subscriber: Table): Differences {
  return differencesOf(
    stored,
    source,
    diffTable(
      { before: subscriber, after: source },
      byMapping(() => stored),
    ),
  );
}

/** Sets the subscriber's tables against the source's, or only those with these OIDs. Expects a state that has taken in the snapshot. */
export function contextOf(observation: Observation, jobs: readonly Job[], oids?: number[]): Context {
  const catalogs = {
    source: catalogOf(observation, 'source') ?? NO_CATALOG,
    subscriber: catalogOf(observation, 'subscriber') ?? NO_CATALOG,
  };
  let pairs: TablePair[] | undefined;
  return {
    ...observation,
    jobs,
    catalogs,
    // Reading a stalled stream needs the whole link's catalogs, and seldom its pairs.
    get pairs() {
      pairs ??= pairsOf(observation, catalogs, oids ?? tableOidsOf(observation.state));
      return pairs;
    },
  };
}

function pairsOf(observation: Observation, catalogs: Catalogs, oids: number[]): TablePair[] {
  const { spec, state, snapshot } = observation;
  const selections = selectionsOf(spec);
  const published = new Map(snapshot.source?.published.map((table) => [table.oid, table]));
  const syncStates = new Map(snapshot.subscriber?.subscription?.tables.map((table) => [table.oid, table.state]));
  const [joining, leaving] = [new Set(state.joining), new Set(state.leaving)];
  const sources = oids.flatMap((oid) => catalogs.source.table(oid) ?? []);
  const { kept } = diff(
    catalogs.subscriber.structure.tables,
    sources,
    byMapping(({ oid }) => state.tables[oid]),
  );
  const changes = new Map(kept.map((table) => [table.after, table]));

  return sources.flatMap((source): TablePair[] => {
    const stored = state.tables[source.oid];
    if (!stored) return [];
    const subscriber = changes.get(source)?.before;
    return [
      {
        name: stored.name,
        source,
        subscriber,
        stored,
        selection: selections.get(stored.listedAs),
        columnList: columnListOf(observation, source, selections.get(stored.listedAs)),
        published: published.get(source.oid),
        syncState: subscriber && syncStates.get(subscriber.oid),
        ...differencesOf(stored, source, changes.get(source)),
        joining: !isEstablished(observation) || joining.has(stored.listedAs),
        leaving: leaving.has(stored.listedAs),
      },
    ];
  });
}
