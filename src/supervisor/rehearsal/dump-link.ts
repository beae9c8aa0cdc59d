import { Catalog } from '../../core/model/catalog.ts';
import type { Context } from '../../core/model/context.ts';
import { DefinitionGraph } from '../../core/model/definition-graph.ts';
import { excludedColumns } from '../../core/model/exclusions.ts';
import type { Dump, Extras, LinkDump } from '../../core/model/rehearsal.ts';
import type { Side } from '../../core/model/snapshot.ts';
import { formatTableName } from '../../core/model/table-name.ts';
import { majorVersion } from '../../core/model/versions.ts';
import { dumpSchema, subscribersOwn } from '../../core/rehearsal/dump.ts';
import { isMigrationHistory } from '../../core/tables/membership.ts';
import { type LinkConnections, withConnections } from '../connections.ts';
import { Failure } from '../failure.ts';
import { assertObserved } from '../inspect.ts';
import { assertActive, getLink } from '../lease.ts';
import { observe } from '../observe.ts';
import type { Call, Services } from '../services.ts';

const MOST_READS = 4;

interface SideDump {
  graph: DefinitionGraph;
  extras: Extras;
  dump: Dump;
}

/** Both sides' schemas, for a rehearsal. It only reads. */
export async function dumpLink(services: Services, name: string, call: Call): Promise<LinkDump> {
  const link = await getLink(services, name);
  assertActive(link);
  return withConnections(services, link, call.deadline, async (connections) => {
    for (let reads = 1; reads <= MOST_READS; reads++) {
      const context = await observe(connections);
      assertObserved(context);
      const [source, subscriber] = await Promise.all([
        dumpSide(connections, context, 'source'),
        dumpSide(connections, context, 'subscriber'),
      ]);
      if (source && subscriber) return assemble(context, source, subscriber);
    }
    throw new Failure('upstream', 'structure-unreadable', 'The catalogs keep changing, as in a migration. Try again after it.');
  });
}

async function dumpSide({ databases }: LinkConnections, context: Context, side: Side): Promise<SideDump | undefined> {
  const definitions = await databases.readDefinitions(side, true);
  if (!definitions) return undefined;
  const oids = definitions.all.flatMap(({ kind, oid }) => (kind === 'table' && oid ? oid : []));
  const [graph, structure] = [DefinitionGraph.of(definitions), await databases.readTables(side, oids)];
  const extras = await databases.readExtras(side);
  const ledgers: Dump = [];
  for (const table of structure.tables.filter(isMigrationHistory)) {
    if (table.unreadable.length > 0 || excludedColumns(context, table).length > 0) continue;
    ledgers.push({ label: `the rows of ${formatTableName(table)}`, statements: await databases.dumpLedger(side, table) });
  }
  return { graph, extras, dump: [...dumpSchema(graph, Catalog.of(structure)), ...ledgers] };
}

function assemble({ snapshot, state, pairs }: Context, source: SideDump, subscriber: SideDump): LinkDump {
  const { roles, defaultPrivileges, searchPaths, publications, rows } = source.extras;
  const { version = 0, database = '', login } = snapshot.source ?? {};
  const owned = new Map<string, number>();
  for (const { source: table } of pairs) owned.set(table.owner, (owned.get(table.owner) ?? 0) + 1);
  const [owner = login?.name ?? ''] = [...owned].toSorted((one, other) => other[1] - one[1])[0] ?? [];
  return {
    version: majorVersion({ version }),
    database,
    roles: [...roles, ...subscriber.extras.roles.filter(({ name }) => !source.graph.roles.has(name))],
    replicator: login?.name ?? '',
    owner,
    source: [
      ...source.dump,
      { label: 'the default privileges', statements: defaultPrivileges },
      { label: 'the search paths', statements: searchPaths },
      { label: "the link's publication", statements: publications },
    ],
    subscriber: subscriber.dump,
    ownsPublication: state.owns.publication,
    tables: pairs.flatMap(({ name: table, published, source: { oid } }) =>
      published
        ? {
            table,
            columns: published.hasColumnList ? published.columns : undefined,
            where: published.rowFilter ?? undefined,
            rows: rows[oid],
          }
        : [],
    ),
    subscribersOwn: subscribersOwn({ source: source.graph, subscriber: subscriber.graph }),
  };
}
