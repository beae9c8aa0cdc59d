import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import type { Definitions } from '../../core/model/definition.ts';
import { digest } from '../../core/model/digest.ts';
import type { PublishedTable, Side, SourceState, SubscriberState } from '../../core/model/snapshot.ts';
import type { LinkSpec } from '../../core/model/spec.ts';
import type { Structure, TableScope } from '../../core/model/structure.ts';
import { DatabaseFailure } from '../../supervisor/failure.ts';
import { readDefinitions } from '../definitions/read.ts';
import type { Driver } from '../driver.ts';
import type { Session } from '../session.ts';
import { despiteDrops, unlessOvertaken } from './dropped.ts';
import { readWal } from './server.ts';
import { readStructure } from './structure.ts';
import { catalogVersionOf, DEFINITIONS_VERSION } from './version.ts';

const MOST_TABLES_CACHED = 40_000;
const READ_TRIES = 2;

interface Described {
  /** Of the catalogs, and of the names and schemas that were asked for. */
  version: string;
  /** Those that were asked for or found. */
  oids: Set<number>;
  structure: Structure;
  published: PublishedTable[];
  digest: string;
  definitionsVersion: string;
  /** Which definitions have been asked for since it was read: a mirror's (true), or the fewer that other links need. */
  asked: Set<boolean>;
}

/** A structure, with those definitions that were read together with it. */
interface Reading {
  described?: Described | undefined;
  definitions: Map<boolean, Definitions | undefined>;
}

export interface Observed<State> {
  state: State;
  /** The version of the catalogs that it was read at. */
  catalogVersion: string;
  /** The definitions as they were then. Undefined if they have changed since, or a migration's lock is in the way. */
  readDefinitions(isMirror: boolean): Promise<Definitions | undefined>;
}

/** Structures cross the wire only when the server says that its catalogs have changed. */
const cache = new LRUCache<string, Described>({
  maxSize: MOST_TABLES_CACHED,
  sizeCalculation: ({ structure }) => structure.tables.length + 5,
});

/** `place` names the database and the role, which together decide what is seen. */
export async function observeSource(
  driver: Driver,
  session: Session,
  place: string,
  spec: LinkSpec,
  scope: TableScope,
): Promise<Observed<SourceState>> {
  const { publication, catalogVersion } = await driver.readPublication(session, spec);
  const { described, readDefinitions } = await describe(
    session,
    place,
    digest([place, spec.name]),
    catalogVersion,
    scope,
    async () => {
      const published = publication ? await driver.readPublished(session, spec) : [];
      const structure = await readStructure(session, { ...scope, oids: [...scope.oids, ...published.map(({ oid }) => oid)] });
      return { published, structure };
    },
  );
  const state = {
    ...(await readWal(session)),
    publication,
    published: described?.published ?? [],
    structure: described?.structure,
  };
  return { state, catalogVersion, readDefinitions };
}

export async function observeSubscriber(
  driver: Driver,
  session: Session,
  place: string,
  spec: LinkSpec,
  scope: TableScope,
): Promise<Observed<SubscriberState>> {
  const catalogVersion = await readCatalogVersion(driver, session, spec, 'subscriber');
  const { described, readDefinitions } = await describe(
    session,
    place,
    digest([place, spec.name, 'subscriber']),
    catalogVersion,
    scope,
    async () => ({
      published: [],
      structure: await readStructure(session, scope),
    }),
  );
  const state = {
    ...(await driver.readSubscriber(session, spec)),
    structure: described?.structure,
    catalogVersion: described?.digest ?? '',
  };
  return { state, catalogVersion, readDefinitions };
}

export async function readCatalogVersion(driver: Driver, session: Session, spec: LinkSpec, side: Side): Promise<string> {
  if (side === 'source') return (await driver.readPublication(session, spec)).catalogVersion;
  return session.repeatedValue(z.string(), `select ${catalogVersionOf([])}`);
}

type Read = () => Promise<Pick<Described, 'structure' | 'published'>>;

/** `described` is undefined if a lock or a migration got in the way. The rest of the server's state is still worth having then. */
async function describe(
  session: Session,
  place: string,
  key: string,
  catalogVersion: string,
  scope: TableScope,
  read: Read,
): Promise<Pick<Reading, 'described'> & Pick<Observed<unknown>, 'readDefinitions'>> {
  const version = digest([catalogVersion, scope.names, scope.schemas]);
  const answers = (cached?: Described): boolean => cached?.version === version && scope.oids.every((oid) => cached.oids.has(oid));
  const asked = [...(cache.get(key)?.asked ?? [])];
  // So that the old structure and the new are not in memory together.
  if (!answers(cache.get(key))) cache.delete(key);
  const reading: Reading = cache.has(key)
    ? { described: cache.get(key), definitions: new Map() }
    : await readAtOnce(session, place, { version, oids: new Set(scope.oids) }, asked, read);
  const { described, definitions } = reading;
  if (described) cache.set(key, described);
  return {
    described,
    readDefinitions: async (isMirror) => {
      if (!described) return undefined;
      described.asked.add(isMirror);
      if (definitions.has(isMirror)) return definitions.get(isMirror);
      return readDefinitions(session, place, described.definitionsVersion, isMirror).catch(unlessOvertaken);
    },
  };
}

/**
 * Definitions are of use only if they match the structure. Those that were needed last time are read under the structure's own
 * snapshot, so that they do, however often the catalogs change.
 */
async function readAtOnce(
  session: Session,
  place: string,
  { version, oids }: Pick<Described, 'version' | 'oids'>,
  asked: boolean[],
  read: Read,
): Promise<Reading> {
  const definitions: Reading['definitions'] = new Map();
  for (let tries = 1; tries <= READ_TRIES; tries++) {
    try {
      return await session.transaction(async () => {
        await session.script('set transaction isolation level repeatable read read only');
        const found = await despiteDrops(session, read);
        const definitionsVersion = await session.repeatedValue(z.string(), `select ${DEFINITIONS_VERSION}`);
        for (const isMirror of asked) {
          const reading = despiteDrops(session, () => readDefinitions(session, place, definitionsVersion, isMirror));
          definitions.set(isMirror, await reading.catch(unlessOvertaken));
        }
        const { tables } = found.structure;
        for (const { oid } of tables) oids.add(oid);
        const whole = digest({ ...found.structure, tables: tables.map(digest) });
        return { described: { ...found, version, oids, digest: whole, definitionsVersion, asked: new Set() }, definitions };
      });
    } catch (error) {
      unlessOvertaken(error);
      if (error instanceof DatabaseFailure && error.transient) break;
    }
  }
  return { definitions };
}
