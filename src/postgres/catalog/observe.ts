import * as z from 'zod';
import { digest } from '../../core/model/digest.ts';
import type { Side, SourceState, SubscriberState } from '../../core/model/snapshot.ts';
import type { LinkSpec } from '../../core/model/spec.ts';
import type { Structure, Table, TableScope } from '../../core/model/structure.ts';
import type { Driver } from '../driver.ts';
import type { Session } from '../session.ts';
import { type Description, describe } from './describe.ts';
import { readWal } from './server.ts';
import { catalogVersionOf } from './version.ts';

export interface Observed<State> extends Pick<Description, 'readDefinitions'> {
  state: State;
  /** The version of the catalogs when the observation began. */
  catalogVersion: string;
}

/** `place` names the database and the role, which together decide what is seen. */
export async function observeSource(
  driver: Driver,
  session: Session,
  place: string,
  spec: LinkSpec,
  scope: TableScope,
): Promise<Observed<SourceState>> {
  const { publication, catalogVersion } = await driver.readPublication(session, spec);
  const { structure, published, readDefinitions } = await describe(session, {
    place,
    key: spec.name,
    scope,
    catalogVersion,
    readCatalogVersion: () => readCatalogVersion(driver, session, spec, 'source'),
    readPublished: async (known) => (publication ? driver.readPublished(session, spec, known) : []),
  });
  return { state: { ...(await readWal(session)), publication, published, structure }, catalogVersion, readDefinitions };
}

/** `scope` depends on the source's tables, and is awaited as late as it can be. */
export async function observeSubscriber(
  driver: Driver,
  session: Session,
  place: string,
  spec: LinkSpec,
  scope: Promise<TableScope>,
): Promise<Observed<SubscriberState>> {
  const readVersion = (): Promise<string> => readCatalogVersion(driver, session, spec, 'subscriber');
  const catalogVersion = await readVersion();
  const { structure, readDefinitions } = await describe(session, {
    place,
    key: `${spec.name} subscriber`,
    scope: await scope,
    catalogVersion,
    readCatalogVersion: readVersion,
    readPublished: async () => [],
  });
  const server = await driver.readSubscriber(session, spec);
  return {
    state: { ...server, structure, catalogVersion: structure ? digestOf(structure) : '' },
    catalogVersion,
    readDefinitions,
  };
}

export async function readCatalogVersion(driver: Driver, session: Session, spec: LinkSpec, side: Side): Promise<string> {
  if (side === 'source') return (await driver.readPublication(session, spec)).catalogVersion;
  return session.repeatedValue(z.string(), `select ${catalogVersionOf([])}`);
}

const digests = new WeakMap<Structure | Table, string>();

function digestOf(part: Structure | Table): string {
  const known = digests.get(part) ?? digest('tables' in part ? { ...part, tables: part.tables.map(digestOf) } : part);
  digests.set(part, known);
  return known;
}
