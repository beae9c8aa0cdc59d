import { fingerprintsOf } from '../data/fingerprint.ts';
import type { Catalog, Catalogs } from '../model/catalog.ts';
import { isAppliedThrough, type Observation } from '../model/context.ts';
import type { LinkState } from '../model/state.ts';
import { columnNamed, primaryKey, type Table } from '../model/structure.ts';
import { formatTableName } from '../model/table-name.ts';
import { mappedColumns } from '../model/table-pair.ts';
import { type Fingerprint, storedColumnName, type TableState } from '../model/table-state.ts';
import { keepsOrRefuses, typeFit } from '../schema/column-types.ts';
import { BY_OID, diff } from '../schema/diff.ts';
import { isSameRule } from '../schema/keys.ts';
import { followTableRename } from './follow-spec.ts';
import { type BothTables, mapColumns } from './map-columns.ts';
import { mapPartitions } from './map-partitions.ts';
import { pairColumns } from './pairs.ts';
import { advancePhase, isBeingCreated } from './phase.ts';
import { unmapped } from './source-table.ts';
import { takeOverUnpublishedTable } from './unpublished-tables.ts';

/** Maps each source table to the subscriber's: by name at first, and from then on by OID, so that renames show. */
export function mapTables(draft: Observation, catalogs: Catalogs): void {
  const { state, snapshot } = draft;
  const subscription = snapshot.subscriber?.subscription;
  const subscribed = new Map(subscription?.tables.map((table) => [table.oid, table]));
  const claimed = new Set(Object.values(state.tables).map(({ subscriberOid }) => subscriberOid));
  const published = new Set(snapshot.source?.published.map(({ oid }) => oid));
  const followed: TableState[] = [];

  for (const [oid, stored] of Object.entries(state.tables)) {
    const source = catalogs.source.table(Number(oid));
    if (!source) continue;
    const namesake = catalogs.subscriber.named(source);
    let subscriber = catalogs.subscriber.table(stored.subscriberOid);
    // Apply goes by name, so a table that someone has swapped in for ours is the one that gets the rows.
    const isSwapped = namesake !== undefined && !claimed.has(namesake.oid) && !stored.renamed;
    if ((!subscriber || isSwapped) && stored.subscriberOid !== undefined) {
      subscriber = undefined;
      Object.assign(stored, forgottenMapping(stored), isSwapped && { ownRows: 'possible' });
    }
    if (!subscriber && namesake && !claimed.has(namesake.oid) && !isPartOfAnother(catalogs.subscriber, namesake, claimed)) {
      subscriber = namesake;
      claimed.add(subscriber.oid);
      mapByName(stored, subscriber);
      if (draft.spec.adopt && state.phase === 'provisioning') noteTypesByChoice(draft, stored, source, subscriber);
      takeOverUnpublishedTable(draft, stored, { source, subscriber, catalog: catalogs.subscriber });
    }
    if (!subscriber) {
      stored.renamed = undefined;
      if (stored.listedAs !== stored.name) followed.push(stored);
      continue;
    }

    const tables = { source, subscriber, catalog: catalogs.subscriber };
    const listing = subscribed.get(subscriber.oid);
    advancePhase(draft, stored, { isPublished: published.has(source.oid), syncState: listing?.state });
    if (formatTableName(subscriber) === stored.name) {
      if (stored.listedAs !== stored.name) followed.push(stored);
      if (isAppliedThrough(draft, stored.renamed)) stored.renamed = undefined;
    }
    mapPartitions(draft, stored, tables, catalogs);
    trackSubscriberTable(stored, tables, listing?.xmin ?? undefined);
    mapColumns(draft, stored, tables);
    mapConstraints(stored, source, subscriber);
  }
  for (const [oid, stored] of Object.entries(state.tables)) mapParents(state, stored, catalogs, Number(oid));
  for (const stored of followed) followTableRename(draft, stored);
}

export function forgottenMapping({ columns, fingerprint }: TableState): Partial<TableState> {
  const unset = {
    subscriberOid: undefined,
    addingColumns: undefined,
    addingPartitions: undefined,
    generation: undefined,
    ownRows: undefined,
  };
  return { ...unmapped(columns), ...unset, fingerprint: { ...fingerprint, subscriber: undefined, subscribedXmin: undefined } };
}

function trackSubscriberTable(stored: TableState, { subscriber, catalog }: BothTables, subscribedXmin: string | undefined): void {
  const { fingerprint } = stored;
  const fingerprints = fingerprintsOf(catalog, subscriber, subscriber.columns, fingerprint.subscriber);
  const changes = diff<Fingerprint>(fingerprint.subscriber ?? fingerprints, fingerprints, BY_OID);
  const retyped = changes.kept[0]?.columns.retyped.map(({ after }) => after.attnum) ?? [];
  for (const column of stored.columns) if (retyped.includes(column.subscriberAttnum ?? 0)) column.typeByChoice = undefined;
  stored.fingerprint = { ...fingerprint, subscriber: fingerprints, subscribedXmin };
}

/** A partition that the source has detached is its root's until the subscriber has detached it too. */
export function isPartOfAnother(catalog: Catalog, table: Table, mapped: ReadonlySet<number | undefined>): boolean {
  return catalog.ancestors(table).some(({ oid }) => mapped.has(oid));
}

/** Maps the tables that we have just created, before the state takes in what the source has done to its own since. */
export function claimCreatedTables(state: LinkState, subscriber: Catalog): void {
  const tables = Object.values(state.tables);
  const claimed = new Set(tables.map(({ subscriberOid }) => subscriberOid));
  for (const stored of tables.filter(isBeingCreated)) {
    const made = subscriber.named(stored.name);
    if (made && !claimed.has(made.oid) && !isPartOfAnother(subscriber, made, claimed)) mapByName(stored, made);
  }
}

function mapByName(stored: TableState, subscriber: Table): void {
  Object.assign(stored, { subscriberOid: subscriber.oid, subscriberRelnatts: subscriber.relnatts });
  for (const column of stored.columns) {
    column.subscriberAttnum = columnNamed(subscriber, storedColumnName(stored, column.attnum) ?? '')?.attnum;
    if (column.subscriberAttnum !== undefined) column.added = undefined;
  }
  const ownKey = stored.addingColumns ? primaryKey(subscriber) : undefined;
  if (ownKey) stored.sharedConstraints = [{ name: ownKey.name, oid: 0 }];
}

/** A subscriber may keep json as jsonb, say. A narrower type is no choice: it is a migration that was missed. */
function noteTypesByChoice({ state }: Observation, stored: TableState, source: Table, subscriber: Table): void {
  for (const column of mappedColumns(pairColumns(stored, source, subscriber))) {
    const isOther = typeFit(column.source, column.subscriber, state) === 'different';
    if (isOther && keepsOrRefuses(column.source, column.subscriber)) column.stored.typeByChoice = true;
  }
}

/** Notes which of the subscriber's constraints the source has too. Only those may be dropped when the source drops its own. */
function mapConstraints(stored: TableState, source: Table, subscriber: Table): void {
  const pair = pairColumns(stored, source, subscriber);
  stored.sharedConstraints = subscriber.constraints
    .filter(({ kind }) => kind !== 'index')
    .flatMap((constraint) => {
      const earlier = stored.sharedConstraints.find(({ name }) => name === constraint.name);
      // The OID keeps the two together while a rename makes their definitions differ.
      if (earlier && source.constraints.some(({ oid }) => oid === earlier.oid)) return [earlier];
      const match = source.constraints.find((candidate) => isSameRule(pair, candidate, constraint));
      return match ? [{ name: constraint.name, oid: match.oid }] : (earlier ?? []);
    });
}

/** The same for the tables that it inherits from. */
function mapParents(state: LinkState, stored: TableState, catalogs: Catalogs, oid: number): void {
  const wanted = catalogs.source.table(oid)?.parents.map((parent) => state.tables[parent]?.subscriberOid) ?? [];
  const existing = catalogs.subscriber.table(stored.subscriberOid)?.parents ?? [];
  const shared = existing.filter((parent) => wanted.includes(parent) || stored.sharedParents?.includes(parent));
  stored.sharedParents = shared.length > 0 ? shared : undefined;
}
