import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import type { Definitions } from '../../core/model/definition.ts';
import { digest } from '../../core/model/digest.ts';
import { isSame } from '../../core/model/same.ts';
import type { PublishedTable } from '../../core/model/snapshot.ts';
import type { Structure, Table, TableScope } from '../../core/model/structure.ts';
import type { QualifiedName } from '../../core/sql/quote.ts';
import { DatabaseFailure } from '../../supervisor/failure.ts';
import { readDefinitions } from '../definitions/read.ts';
import type { Session } from '../session.ts';
import { despiteDrops, unlessOvertaken } from './dropped.ts';
import { readStructure } from './structure.ts';
import { readTableVersions } from './table-versions.ts';
import { DEFINITIONS_VERSION, sharedPartOf } from './version.ts';

const MOST_TABLES_CACHED = 40_000;
const READ_TRIES = 2;

export interface Request {
  /** Names the database and the role, which together decide what is seen. */
  place: string;
  /** Tells one side of one link from all others in that place. */
  key: string;
  scope: TableScope;
  /** As just read. */
  catalogVersion: string;
  readCatalogVersion(): Promise<string>;
  /** The published tables, but for those with these OIDs. */
  readPublished(known: number[]): Promise<PublishedTable[]>;
}

interface Described {
  catalogVersion: string;
  scope: TableScope;
  structure: Structure;
  published: PublishedTable[];
  /** By the OID of each table in the structure. */
  tableVersions: Map<number, number>;
  definitionsVersion: string;
  /** Which definitions have been asked for since it was read: a mirror's (true), or the fewer that other links need. */
  asked: Set<boolean>;
}

/** A structure, with those definitions that were read together with it. */
interface Reading {
  described?: Described | undefined;
  definitions: Map<boolean, Definitions | undefined>;
}

export interface Description {
  /** Undefined if a lock or a migration got in the way. The rest of the server's state is still worth having then. */
  structure: Structure | undefined;
  published: PublishedTable[];
  /** The definitions as they were then. Undefined if they have changed since, or a migration's lock is in the way. */
  readDefinitions(isMirror: boolean): Promise<Definitions | undefined>;
}

const cache = new LRUCache<string, Described>({
  maxSize: MOST_TABLES_CACHED,
  sizeCalculation: ({ structure }) => structure.tables.length + 5,
});

/** After a start, a check, its lanes and the console all ask at once, and would each hold a copy of every table. */
const firstReadings = new Map<string, Promise<unknown>>();

/** A table crosses the wire only when the server says that its catalog rows have changed. Until then it is the same object. */
export async function describe(session: Session, request: Request): Promise<Description> {
  const key = digest([request.place, request.key]);
  await firstReadings.get(key);
  const cached = cache.get(key);
  const reading =
    cached && answers(cached, request) ? { described: cached, definitions: new Map() } : readAtOnce(session, request, cached);
  if (!cached)
    firstReadings.set(
      key,
      Promise.allSettled([reading]).then(() => firstReadings.delete(key)),
    );
  const { described, definitions }: Reading = await reading;
  if (described) cache.set(key, Object.assign(described, { scope: request.scope }));
  return {
    structure: described?.structure,
    published: described?.published ?? [],
    readDefinitions: async (isMirror) => {
      if (!described) return undefined;
      described.asked.add(isMirror);
      if (definitions.has(isMirror)) return definitions.get(isMirror);
      return readDefinitions(session, request.place, described.definitionsVersion, isMirror).catch(unlessOvertaken);
    },
  };
}

function answers(cached: Described, { catalogVersion, scope }: Request): boolean {
  if (cached.catalogVersion !== catalogVersion) return false;
  if (cached.scope === scope) return true;
  const wasAskedFor = (oid: number): boolean => cached.tableVersions.has(oid) || cached.scope.oids.includes(oid);
  const { names, schemas } = cached.scope;
  const isInPlace = ({ schema, name }: QualifiedName, place: number): boolean =>
    names[place]?.schema === schema && names[place].name === name;
  const hasSameNames = names.length === scope.names.length && scope.names.every(isInPlace);
  return hasSameNames && isSame(schemas, scope.schemas) && scope.oids.every(wasAskedFor);
}

/**
 * Definitions are of use only if they match the structure. Those that were needed last time are read under the structure's own
 * snapshot, so that they do, however often the catalogs change.
 */
async function readAtOnce(session: Session, request: Request, cached: Described | undefined): Promise<Reading> {
  const definitions: Reading['definitions'] = new Map();
  for (let tries = 1; tries <= READ_TRIES; tries++) {
    try {
      return await session.transaction(async () => {
        await session.script('set transaction isolation level repeatable read read only');
        const found = await despiteDrops(session, () => readChanges(session, request, cached));
        const definitionsVersion = await session.repeatedValue(z.string(), `select ${DEFINITIONS_VERSION}`);
        for (const isMirror of cached?.asked ?? []) {
          const reading = despiteDrops(session, () => readDefinitions(session, request.place, definitionsVersion, isMirror));
          definitions.set(isMirror, await reading.catch(unlessOvertaken));
        }
        return { described: { ...found, definitionsVersion, asked: new Set() }, definitions };
      });
    } catch (error) {
      unlessOvertaken(error);
      if (error instanceof DatabaseFailure && error.transient) break;
    }
  }
  return { definitions };
}

async function readChanges(
  session: Session,
  request: Request,
  cached: Described | undefined,
): Promise<Omit<Described, 'definitionsVersion' | 'asked'>> {
  const { scope, catalogVersion } = request;
  const earlier = new Map<number, Table>(cached?.structure.tables.map((table) => [table.oid, table]));
  const versions = await readTableVersions(session, [...earlier.keys()]);
  // Only a version from this snapshot says that the tables which are kept fit those which are read.
  const seen = cached ? [cached.catalogVersion, catalogVersion, await request.readCatalogVersion()] : [];
  const isSharedAsBefore = new Set(seen.map(sharedPartOf)).size === 1;
  const unchanged = isSharedAsBefore
    ? [...versions.keys()].filter((oid) => versions.get(oid) === cached?.tableVersions.get(oid))
    : [];

  const kept = new Set(unchanged);
  const stillPublished = cached?.published.filter(({ oid }) => kept.has(oid)) ?? [];
  const published = [...stillPublished, ...(await request.readPublished(unchanged))].sort((one, other) => one.oid - other.oid);
  const oids = [...new Set([...scope.oids, ...published.map(({ oid }) => oid)])];
  const structure = await readStructure(session, { ...scope, oids }, { earlier, unchanged });

  const found = structure.tables.map(({ oid }) => oid);
  const ofNew = await readTableVersions(
    session,
    found.filter((oid) => !earlier.has(oid)),
  );
  const tableVersions = new Map(found.map((oid) => [oid, versions.get(oid) ?? ofNew.get(oid) ?? Number.NaN]));
  return { catalogVersion, scope, structure, published, tableVersions };
}
