import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import { type Definition, type Definitions, inOrder } from '../../core/model/definition.ts';
import { isSame } from '../../core/model/same.ts';
import { oidArray } from '../catalog/structure.ts';
import { readRelationVersions } from '../catalog/table-versions.ts';
import { DEFINITIONS_VERSION, sharedPartOf } from '../catalog/version.ts';
import type { Session } from '../session.ts';
import { access } from './access.ts';
import { assemble, type Edge, edgeSchema, type Row, rowSchema } from './assemble.ts';
import { attributes } from './attributes.ts';
import { ALL_EDGES, CALLS, SOME_EDGES } from './dependencies.ts';
import { DUMPED } from './dumped.ts';
import { objects } from './objects.ts';
import { parts } from './parts.ts';
import { shared } from './query.ts';

const MOST_DEFINITIONS_CACHED = 400_000;
const READ_TIMEOUT_MS = 60_000;
/** With more of the relations changed, it is as quick to read them all. */
const LARGEST_SHARE = 1 / 4;

const REST = `select json_build_object('version', ${DEFINITIONS_VERSION},
  'roles', (select json_object_agg(rolname, pg_has_role(oid, 'usage')) from pg_roles))`;

const restSchema = z.object({ version: z.string(), roles: z.record(z.string(), z.boolean()) });

interface Reading {
  version: string;
  /** By the OID of each table, view and sequence. */
  relations: Map<number, number>;
  definitions: Definitions;
}

const cache = new LRUCache<string, Reading>({
  maxSize: MOST_DEFINITIONS_CACHED,
  sizeCalculation: ({ definitions }) => definitions.all.length + 50,
});

/**
 * The definitions as of `version`, which the structure was read at. Those of a relation cross the wire only when that has changed.
 * Undefined if this session's snapshot shows another version.
 */
export async function readDefinitions(
  session: Session,
  place: string,
  version: string,
  isMirror: boolean,
): Promise<Definitions | undefined> {
  const key = `${place} ${isMirror}`;
  if (cache.get(key)?.version === version) return cache.get(key)?.definitions;
  return session.withTimeout(READ_TIMEOUT_MS, async () => {
    const request = { session, version, isMirror, relations: await readRelationVersions(session) };
    let definitions = await readChanges(request, cache.get(key));
    if (definitions === NEEDS_ALL) {
      cache.delete(key);
      definitions = await readAll(request);
    }
    if (definitions) cache.set(key, { version, relations: request.relations, definitions });
    return definitions;
  });
}

type Request = Omit<Reading, 'definitions'> & { session: Session; isMirror: boolean };

const NEEDS_ALL = Symbol();

async function readAll(request: Request): Promise<Definitions | undefined> {
  const found = await ask(request, `${listingsOf(request, 'true')} union all ${ALL_EDGES}`, []);
  return found && { all: assemble(found.rows, found.edges).sort(inOrder), roles: found.roles };
}

/** Reads the relations that have changed, and all that belongs to no relation. */
async function readChanges(request: Request, earlier: Reading | undefined): Promise<Definitions | undefined | typeof NEEDS_ALL> {
  const { version, relations } = request;
  // The name of a function, a type or a role can stand in any definition.
  if (!earlier || sharedPartOf(earlier.version) !== sharedPartOf(version)) return NEEDS_ALL;
  const isAsBefore = (oid: number): boolean => relations.has(oid) && relations.get(oid) === earlier.relations.get(oid);
  const changed = [...relations.keys()].filter((oid) => !isAsBefore(oid));
  if (changed.length > LARGEST_SHARE * relations.size) return NEEDS_ALL;

  const listed = await ask(request, listingsOf(request, 'c.oid = any($1::oid[])'), [oidArray(changed)]);
  const linked = listed && (await ask(request, SOME_EDGES, objectsIn(listed)));
  if (!listed || !linked) return undefined;

  const [known, outdated]: [Definition[], Map<string, Definition>] = [[], new Map()];
  for (const each of earlier.definitions.all)
    if (each.readWith !== undefined && isAsBefore(each.readWith)) known.push(each);
    else outdated.set(each.id, each);
  // One that reads as it did stays the same object, by which a check can tell so at a glance.
  const fresh = assemble(listed.rows, [...listed.edges, ...linked.edges], known).map((each) => {
    const before = outdated.get(each.id);
    outdated.delete(each.id);
    return before && isSame(before, each) ? before : each;
  });
  // An index that a constraint has taken over, say, goes by another id, and what needs it shows no change.
  const needsOutdated = ({ needs }: Definition): boolean => needs.some((id) => outdated.has(id));
  if (outdated.size > 0 && known.some(needsOutdated)) return NEEDS_ALL;
  return { all: known.concat(fresh).sort(inOrder), roles: linked.roles };
}

interface Found {
  rows: Row[];
  edges: Edge[];
  roles: Definitions['roles'];
}

/** The catalogs and the OIDs of all objects that it names. */
function objectsIn({ rows, edges }: Found): string[][] {
  const addresses = [...rows.flatMap(({ at, alias = at, uses = [] }) => [at, alias, ...uses]), ...edges.map(([, to]) => to)];
  const objects = [...new Set(addresses)].map((address) => address.slice(address.indexOf('@') + 1).split('/'));
  return [objects.map(([catalog = '']) => catalog), objects.map(([, oid = '']) => oid)];
}

function listingsOf({ session, isMirror }: Request, isWanted: string): string {
  const listings = [...objects(session), ...DUMPED, ...parts(session), ...attributes(session, isMirror), ...access(isMirror)];
  return `with ${shared(session, isWanted)} ${[...listings, CALLS].join(' union all ')}`;
}

/** Undefined if the catalogs are not those of the request's version. */
async function ask({ session, version }: Request, query: string, values: unknown[]): Promise<Found | undefined> {
  const [rows, edges]: [Row[], Edge[]] = [[], []];
  let rest: z.infer<typeof restSchema> | undefined;
  await session.eachRow(`${query} union all ${REST}`, values, (row) => {
    const [found] = Object.values(row);
    if (Array.isArray(found)) edges.push(edgeSchema.parse(found));
    else if (found instanceof Object && 'version' in found) rest = restSchema.parse(found);
    else rows.push(rowSchema.parse(found));
  });
  return rest?.version === version ? { rows, edges, roles: rest.roles } : undefined;
}
