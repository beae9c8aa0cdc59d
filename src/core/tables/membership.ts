import { Catalog } from '../model/catalog.ts';
import { type Context, mayHaveLostChanges, type Observation, selectionsOf } from '../model/context.ts';
import { digest } from '../model/digest.ts';
import { isExcludedTable } from '../model/exclusions.ts';
import type { SourceState } from '../model/snapshot.ts';
import { type LinkSpec, listsSchema, selectionOf, type TableSelection } from '../model/spec.ts';
import { type LinkState, tableEntries, tableOidsOf } from '../model/state.ts';
import type { Table, TableScope } from '../model/structure.ts';
import { formatTableName, splitTableName } from '../model/table-name.ts';
import { awaitsPublishing, selectionDigest } from '../model/table-pair.ts';
import { isReplicated } from '../model/table-state.ts';
import type { QualifiedName } from '../sql/quote.ts';
import { isBeingCreated } from './phase.ts';
import { trackSourceTable } from './source-table.ts';
import { noteUnpublishedTable } from './unpublished-tables.ts';

/** Replicating one of these makes the subscriber's own migration tool skip DDL that it never ran. */
const MIGRATION_HISTORY = new Set(
  `schema_migrations ar_internal_metadata django_migrations _prisma_migrations flyway_schema_history schema_version
   databasechangelog databasechangeloglock alembic_version knex_migrations knex_migrations_lock sequelizemeta
   __efmigrationshistory __drizzle_migrations __diesel_schema_migrations _sqlx_migrations goose_db_version gorp_migrations
   atlas_schema_revisions doctrine_migration_versions typeorm_metadata mikro_orm_migrations kysely_migration
   kysely_migration_lock pgmigrations seaql_migrations refinery_schema_history`.split(/\s+/),
);

export function isMigrationHistory(table: Table): boolean {
  // Laravel and TypeORM use a name that an application could use too, so there the columns decide.
  const columns = table.columns.map(({ name }) => name).join();
  if (table.name === 'migrations') return ['id,migration,batch', 'id,timestamp,name'].includes(columns);
  return hasLedgersName(table);
}

export function hasLedgersName({ name }: QualifiedName): boolean {
  return MIGRATION_HISTORY.has(name.toLowerCase());
}

function lister(spec: LinkSpec): (name: string) => boolean {
  const selections = selectionsOf(spec);
  return (name) =>
    (selections.has(name) || listsSchema(spec, splitTableName(name).schema)) && !isExcludedTable(spec, splitTableName(name));
}

/** The source's tables that the link replicates or should: those that the spec asks for, and all that are published. */
function linkTables({ spec, state, snapshot }: Observation, catalog: Catalog): Table[] {
  const selections = selectionsOf(spec);
  const published = new Set(snapshot.source?.published.map(({ oid }) => oid));
  // A mirror runs the migrations' DDL, so there the ledger is true. It makes an unlogged table too, and leaves that empty.
  const comesWithSchema = (table: Table): boolean => (spec.mirror === 'all' ? !table.unlogged : !isMigrationHistory(table));
  const isInSchemas = (table: Table, name: string): boolean =>
    !table.partitionOf && comesWithSchema(table) && listsSchema(spec, splitTableName(name).schema);
  const isAskedFor = (table: Table): boolean => {
    const stored = state.tables[table.oid];
    if (isExcludedTable(spec, stored ? splitTableName(stored.listedAs) : table)) return false;
    if (!stored && state.excludedTables?.[table.oid] && !selections.has(formatTableName(table))) return false;
    // With the publication lost, the state is all that says what an adopted link replicated.
    if (stored?.published && !snapshot.source?.publication) return true;
    return [formatTableName(table), stored?.listedAs ?? []]
      .flat()
      .some((name) => selections.has(name) || isInSchemas(table, name));
  };
  const candidates = new Set(catalog.structure.tables.filter((table) => published.has(table.oid) || isAskedFor(table)));
  // A partitioned table travels either as one table or as its partitions, and a publication that exists has decided which.
  const travelsInParts = (table: Table): boolean =>
    !published.has(table.oid) && !state.owns.publication && catalog.partitions(table).some(({ oid }) => published.has(oid));
  const wholes = new Set([...candidates].filter((table) => !travelsInParts(table)));
  return [...wholes].filter((table) => !catalog.ancestors(table).some((ancestor) => wholes.has(ancestor)));
}

/** The requests that stand after a change of the spec. The tables that it takes out leave the publication too. */
export function requestsAfter(state: LinkState, before: LinkSpec, after: LinkSpec): Pick<LinkState, 'joining' | 'leaving'> {
  const [was, is] = [lister(before), lister(after)];
  const dropped = Object.values(state.tables).flatMap(({ listedAs }) => (was(listedAs) ? [listedAs] : []));
  const leaving = state.owns.publication ? [...new Set([...state.leaving, ...dropped])].filter((name) => !is(name)) : [];
  return { joining: state.joining.filter(is), leaving };
}

/** The tables that a change of the spec adds, or gives other columns or another filter. */
export function tablesJoining(context: Context, before: LinkSpec): string[] {
  const { pairs, spec } = context;
  const hasOtherExclusions = digest(before.excludeColumns ?? []) !== digest(spec.excludeColumns ?? []);
  const [was, is, selections] = [lister(before), lister(spec), selectionsOf(before)];
  const isChanged = (name: string, selection: TableSelection | undefined): boolean =>
    !was(name) ||
    selectionDigest(selections.get(name)) !== selectionDigest(selection) ||
    (selection !== undefined && !selections.has(name));
  return pairs
    .filter((pair) => isChanged(pair.stored.listedAs, pair.selection) || (hasOtherExclusions && awaitsPublishing(context, pair)))
    .map(({ stored }) => stored.listedAs)
    .filter(is);
}

function namedTables(spec: LinkSpec): QualifiedName[] {
  return (spec.tables ?? []).map((entry) => splitTableName(selectionOf(entry).table));
}

/** Known tables are asked for by OID, so that one which was renamed is still found. */
export function sourceScope(spec: LinkSpec, state: LinkState): TableScope {
  return { names: namedTables(spec), oids: tableOidsOf(state), schemas: spec.schemas ?? [] };
}

export function subscriberScope(spec: LinkSpec, state: LinkState, source: SourceState | undefined): TableScope {
  const names: QualifiedName[] = source?.structure?.tables ?? namedTables(spec);
  const [oids, others]: [number[], string[]] = [[], [...state.leaving]];
  for (const [, stored] of tableEntries(state)) {
    if (stored.subscriberOid !== undefined) oids.push(stored.subscriberOid);
    // A table that we have just created is known only by the name that the source's had then.
    else if (isBeingCreated(stored) && !(source?.structure && Catalog.of(source.structure).named(stored.name)))
      others.push(stored.name);
  }
  return { names: others.length === 0 ? names : [...names, ...others.map(splitTableName)], oids, schemas: [] };
}

export function trackSourceTables(draft: Observation, catalog: Catalog): void {
  const { state, snapshot } = draft;
  const tables = linkTables(draft, catalog);
  const oids = new Set(tables.map(({ oid }) => oid));
  for (const [oid, stored] of Object.entries(state.tables)) {
    if (oids.has(Number(oid))) continue;
    if (stored.subscriberOid !== undefined && (isReplicated(stored) || stored.created))
      noteUnpublishedTable(draft, stored.subscriberOid, stored, !catalog.table(Number(oid)));
    delete state.tables[oid];
  }
  const { tables: described, unlisted = [] } = catalog.structure;
  state.newestTableOid ??= [...described, ...unlisted].reduce((newest, { oid }) => Math.max(newest, oid), 0);
  // One that is renamed into a pattern leaves once the subscriber has followed the rename, which its queued changes need.
  const excluded = Object.values(state.tables).flatMap(({ listedAs }) =>
    isExcludedTable(draft.spec, splitTableName(listedAs)) ? listedAs : [],
  );
  if (excluded.length > 0 && state.owns.publication) state.leaving = [...new Set([...state.leaving, ...excluded])];
  const selections = selectionsOf(draft.spec);
  const published = new Map(snapshot.source?.published.map((table) => [table.oid, table]));
  for (const table of tables) {
    const selection = selections.get(state.tables[table.oid]?.listedAs ?? formatTableName(table));
    trackSourceTable(draft, { table, catalog, published: published.get(table.oid), selection });
  }
  if (mayHaveLostChanges(draft))
    for (const stored of Object.values(state.tables).filter(isReplicated)) stored.ownRows ??= 'possible';
  state.sourceStartedAt = snapshot.source?.startedAt;
}

/** Crosses off the tables that have joined or left as someone asked. */
export function settleRequests({ spec, state, snapshot }: Observation, subscriber: Catalog): void {
  if (state.joining.length + state.leaving.length === 0) return;
  const subscribed = new Set(snapshot.subscriber?.subscription?.tables.map(({ oid }) => oid));
  const published = new Set(snapshot.source?.published.map(({ oid }) => oid));
  const selections = selectionsOf(spec);
  const listed = new Map(Object.entries(state.tables).map(([oid, table]) => [table.listedAs, { ...table, oid: Number(oid) }]));
  state.joining = state.joining.filter((name) => {
    const table = listed.get(name);
    if (!table) return false;
    const isAsAsked = !state.owns.publication || table.published?.selection === selectionDigest(selections.get(name));
    return !(published.has(table.oid) && isAsAsked && subscribed.has(table.subscriberOid ?? 0));
  });
  state.leaving = state.leaving.filter((name) => listed.has(name) || subscribed.has(subscriber.named(name)?.oid ?? 0));
}
