import { Catalog } from '../model/catalog.ts';
import type { Observation } from '../model/context.ts';
import { selectionOf } from '../model/spec.ts';
import type { LinkState } from '../model/state.ts';
import type { Table } from '../model/structure.ts';
import { formatTableName } from '../model/table-name.ts';

/** The observation as it would be of a link that had only the source's tables with these OIDs. */
export function subsetOf(observation: Observation, oids: readonly number[]): Observation {
  const { spec, state, snapshot } = observation;
  const { source, subscriber } = snapshot;
  if (!source?.structure || !subscriber?.structure) return observation;
  const [theirs, ours] = [Catalog.of(source.structure), Catalog.of(subscriber.structure)];
  const tables = someTables(state.tables, oids);
  const sources = withRelatives(
    theirs,
    oids.map((oid) => theirs.table(oid)),
  );
  const listed = new Set([...Object.values(tables).map(({ listedAs }) => listedAs), ...sources.map(formatTableName)]);
  const mapped = Object.values(tables).map(({ subscriberOid }) => ours.table(subscriberOid));
  const targets = withRelatives(ours, [...mapped, ...sources.map((table) => ours.named(table))]);
  const { subscription } = subscriber;
  return {
    ...observation,
    spec: { ...spec, tables: spec.tables?.filter((entry) => listed.has(selectionOf(entry).table)) },
    state: { ...state, tables },
    snapshot: {
      ...snapshot,
      source: { ...source, structure: { ...source.structure, tables: sources }, published: only(sources, source.published) },
      subscriber: {
        ...subscriber,
        structure: { ...subscriber.structure, tables: targets },
        subscription: subscription && { ...subscription, tables: only(targets, subscription.tables) },
      },
    },
  };
}

export function someTables(tables: LinkState['tables'], oids: readonly number[]): LinkState['tables'] {
  return Object.fromEntries(oids.flatMap((oid) => (tables[oid] ? [[oid, tables[oid]]] : [])));
}

/** With their partitions, and the tables that they are partitions of. */
function withRelatives(catalog: Catalog, tables: (Table | undefined)[]): Table[] {
  const all = tables.flatMap((table) => (table ? [...catalog.ancestors(table), ...catalog.withPartitions(table)] : []));
  return [...new Set(all)].sort((one, other) => one.oid - other.oid);
}

function only<Entry extends { oid: number }>(tables: Table[], entries: Entry[]): Entry[] {
  const oids = new Set(tables.map(({ oid }) => oid));
  return entries.filter(({ oid }) => oids.has(oid));
}
