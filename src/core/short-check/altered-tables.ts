import type { Catalog } from '../model/catalog.ts';
import { catalogOf, type Observation } from '../model/context.ts';
import { isSame } from '../model/same.ts';
import type { Side } from '../model/snapshot.ts';
import { listsSchema } from '../model/spec.ts';
import { tableEntries } from '../model/state.ts';
import type { Table } from '../model/structure.ts';

/** With more changes than this, a full check is as quick. */
const MOST_CHANGES = 5000;

/**
 * The OIDs of the source's tables that have been made or altered, on either side, or are published or subscribed otherwise.
 * A partition goes by its root. Undefined if a change can reach other tables.
 */
export function alteredTables(before: Observation, now: Observation): number[] | undefined {
  const changesTo = <Entry extends { oid: number }>(entriesOf: (observation: Observation) => Entry[] | undefined): Entry[] =>
    differing(entriesOf(before) ?? [], entriesOf(now) ?? []);
  const [source, subscriber] = [
    changesTo(({ snapshot }) => snapshot.source?.structure?.tables),
    changesTo(({ snapshot }) => snapshot.subscriber?.structure?.tables),
  ];
  const published = changesTo(({ snapshot }) => snapshot.source?.published);
  const subscribed = changesTo(({ snapshot }) => snapshot.subscriber?.subscription?.tables);
  const count = source.length + subscriber.length + published.length + subscribed.length;
  if (count === 0) return [];
  // Inheritance hands a change down.
  if (count > MOST_CHANGES || [...source, ...subscriber].some(hasInheritance) || changesMirrorsSchemas(now, source))
    return undefined;

  const oids = new Set<number>();
  for (const observation of [before, now]) {
    const [theirs, ours] = [catalogOf(observation, 'source'), catalogOf(observation, 'subscriber')];
    if (!theirs || !ours) return undefined;
    const targets = [...subscriber, ...subscribed].flatMap(({ oid }) => ours.table(oid) ?? []);
    const sources = [...source, ...published].flatMap(({ oid }) => theirs.table(oid) ?? []);
    // Apply goes by name, so a table also concerns the one that has its name on the other side.
    const namesakes = {
      source: targets.flatMap((each) => theirs.named(each) ?? []),
      subscriber: sources.flatMap((each) => ours.named(each) ?? []),
    };
    for (const table of [...sources, ...namesakes.source]) oids.add(rootOf(theirs, table.oid));
    for (const oid of mappedTo(observation, ours, [...targets, ...namesakes.subscriber])) oids.add(oid);
  }
  const isUnknown = ({ oid }: { oid: number }, side: Side): boolean =>
    [before, now].every((observation) => !catalogOf(observation, side)?.table(oid));
  const isUnexplained =
    published.some((each) => isUnknown(each, 'source')) || subscribed.some((each) => isUnknown(each, 'subscriber'));
  return isUnexplained || [...oids].some((oid) => travelsInParts(now, oid)) ? undefined : [...oids];
}

/** The link's tables that these of the subscriber's belong to. */
export function mappedTo({ state }: Observation, subscriber: Catalog, tables: readonly Table[]): number[] {
  if (tables.length === 0) return [];
  const oids = new Set<number | undefined>(
    tables.flatMap((table) => [table, ...subscriber.ancestors(table)]).map(({ oid }) => oid),
  );
  return tableEntries(state)
    .filter(([, { subscriberOid }]) => oids.has(subscriberOid))
    .map(([oid]) => oid);
}

export function rootOf(catalog: Catalog, oid: number): number {
  const table = catalog.table(oid);
  return (table && catalog.ancestors(table).at(-1)?.oid) ?? oid;
}

export function hasInheritance({ parents, children }: Table): boolean {
  return parents.length + children.length > 0;
}

/** Whether partitions of the table are in the link by themselves. Their siblings then bear on them. */
function travelsInParts(observation: Observation, oid: number): boolean {
  const catalog = catalogOf(observation, 'source');
  const table = catalog?.table(oid);
  if (!catalog || !table) return false;
  return table.partitionOf !== null || catalog.partitions(table).some((each) => each.oid in observation.state.tables);
}

/** A mirror of everything takes in each schema that has one of the link's tables, also if the spec does not list it. */
function changesMirrorsSchemas({ spec }: Observation, changed: readonly Table[]): boolean {
  const unlisted = spec.mirror === 'all' ? changed.filter(({ schema }) => !listsSchema(spec, schema)) : [];
  return unlisted.some(
    (table) => !unlisted.some((other) => other !== table && other.oid === table.oid && other.schema === table.schema),
  );
}

/** The entries that only one of the lists has, and both forms of those that differ. */
function differing<Entry extends { oid: number }>(before: readonly Entry[], now: readonly Entry[]): Entry[] {
  if (before === now) return [];
  // Nearly all stand where they stood, and are the same objects.
  const isMoved = (entry: Entry, other: Entry | undefined): boolean => !isSame(entry, other);
  const earlier = new Map(before.filter((entry, place) => isMoved(entry, now[place])).map((entry) => [entry.oid, entry]));
  const later = new Map(now.filter((entry, place) => isMoved(entry, before[place])).map((entry) => [entry.oid, entry]));
  return [
    ...[...earlier.values()].filter((entry) => isMoved(entry, later.get(entry.oid))),
    ...[...later.values()].filter((entry) => isMoved(entry, earlier.get(entry.oid))),
  ];
}
