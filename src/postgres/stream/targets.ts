import { Catalog } from '../../core/catalog.ts';
import type { Situation } from '../../core/situation.ts';
import { readStructure } from '../catalog/structure.ts';
import type { Session } from '../session.ts';
import type { Relation } from './events.ts';

/** The subscriber's tables that apply would write to. The stream can name some that are no longer the link's. */
export async function readTargets(session: Session, { catalogs }: Situation, relations: Relation[]): Promise<Catalog> {
  if (relations.every((relation) => catalogs.subscriber.named(relation))) return catalogs.subscriber;
  return Catalog.of(await readStructure(session, { names: relations, oids: [], schemas: [] }));
}
