import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import type { Definitions } from '../../core/model/definition.ts';
import { FIRST_USER_OID } from '../catalog/structure.ts';
import { DEFINITIONS_VERSION } from '../catalog/version.ts';
import type { Session } from '../session.ts';
import { access } from './access.ts';
import { assemble, type Edge, edgeSchema, type Row, rowSchema } from './assemble.ts';
import { attributes } from './attributes.ts';
import { DUMPED } from './dumped.ts';
import { objects } from './objects.ts';
import { parts } from './parts.ts';
import { address, shared } from './query.ts';

const MOST_DEFINITIONS_CACHED = 400_000;
const READ_TIMEOUT_MS = 60_000;

// An operator or a function that was added to a family by itself is a part of that, as one that came with a class is of the class.
const EDGES = `
  select json_build_array(concat(classid::regclass, '/', objid, '/', objsubid), concat(refclassid::regclass, '/', refobjid, '/', refobjsubid),
    case when classid in ('pg_amop'::regclass, 'pg_amproc'::regclass) and refclassid = 'pg_opfamily'::regclass and deptype = 'a' then 'i' else deptype end)
  from pg_depend where objid >= ${FIRST_USER_OID} and deptype in ('n', 'a', 'i', 'e')`;

// A word before a parenthesis is taken for a call.
const CALLS = `
  select json_build_array(${address('pg_proc', 'p.oid')}, ${address('pg_proc', 'called.oid')}, 'call')
  from routines p cross join lateral (select distinct regexp_matches(p.prosrc, '(\\w+)"?\\s*\\(', 'g') as hit) words
  join pg_proc called on called.proname in (hit[1]::name, lower(hit[1])::name) and called.oid >= ${FIRST_USER_OID}
  where p.prolang not in (select oid from pg_language where lanname in ('c', 'internal'))`;

const EQUALITIES = `
  select json_build_array(concat(classid::regclass, '/', objid, '/', objsubid), oprnamespace::regnamespace, 'equality')
  from pg_depend join pg_operator o on refclassid = 'pg_operator'::regclass and refobjid = o.oid
  where o.oid >= ${FIRST_USER_OID} and oprname = '=' and deptype = 'n'`;

const REST = `select json_build_object('version', ${DEFINITIONS_VERSION},
  'roles', (select json_object_agg(rolname, pg_has_role(oid, 'usage')) from pg_roles))`;

const restSchema = z.object({ version: z.string(), roles: z.record(z.string(), z.boolean()) });

const cache = new LRUCache<string, { version: string; definitions: Definitions }>({
  maxSize: MOST_DEFINITIONS_CACHED,
  sizeCalculation: ({ definitions }) => definitions.all.length + 50,
});

/**
 * The definitions as of `version`, which the structure was read at. They cross the wire only when that has changed.
 * Undefined if this session's snapshot shows another.
 */
export async function readDefinitions(
  session: Session,
  place: string,
  version: string,
  isMirror: boolean,
): Promise<Definitions | undefined> {
  const key = `${place} ${isMirror}`;
  if (cache.get(key)?.version === version) return cache.get(key)?.definitions;
  cache.delete(key);
  const listings = [...objects(session), ...DUMPED, ...parts(session), ...attributes(session, isMirror), ...access(isMirror)];
  const query = `with ${shared(session)} ${[...listings, EDGES, CALLS, EQUALITIES, REST].join(' union all ')}`;
  const [rows, edges]: [Row[], Edge[]] = [[], []];
  let rest: z.infer<typeof restSchema> | undefined;
  const take = ({ to_json: found }: Record<string, unknown>): void => {
    if (Array.isArray(found)) edges.push(edgeSchema.parse(found));
    else if (found instanceof Object && 'version' in found) rest = restSchema.parse(found);
    else rows.push(rowSchema.parse(found));
  };
  await session.withTimeout(READ_TIMEOUT_MS, () => session.eachRow(query, [], take));
  if (rest?.version !== version) return undefined;
  const definitions = { all: assemble(rows, edges), roles: rest.roles };
  cache.set(key, { version, definitions });
  return definitions;
}
