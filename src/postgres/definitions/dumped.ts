import { LRUCache } from 'lru-cache';
import type { DumpEntry } from '../../core/dump/entry.ts';
import type { Definition, DefinitionKind, Definitions } from '../../core/model/definition.ts';
import { digest } from '../../core/model/digest.ts';
import { describeError } from '../../core/model/redact.ts';
import { statementsOf } from '../../core/sql/tokens.ts';
import { versionOf } from './assemble.ts';
import { inUsersSchema, isUsers, listing } from './query.ts';

// The objects that the server cannot print. The catalogs say which there are and when one has changed, and pg_dump gives the SQL.

const MOST_DUMPS_KEPT = 200;
/** Someone may have installed pg_dump by then. */
const RETRY_AFTER_MS = 60_000;

/** The definition of the row `o` holds the names of these. */
const NAMES_USED = `array(select pg_describe_object(refclassid, refobjid, 0) from pg_depend
  where classid = o.tableoid and objid = o.oid order by 1)`;

const membersOf = (family: string): string => `
  array(select concat(xmin, amopopr::regoperator) from pg_amop where amopfamily = ${family} order by oid) ||
  array(select concat(xmin, amproc::regprocedure) from pg_amproc where amprocfamily = ${family} order by oid)`;

interface Kept {
  /** The column with its schema, or else an expression for the schema that it counts as part of. */
  namespace: string;
  where?: string;
  /** What else of it lies in other catalogs. */
  members?: string;
}

function dumped(kind: DefinitionKind, catalog: string, { namespace, where = 'true', members = "''" }: Kept): string {
  return listing({
    kind,
    of: [catalog, 'o.oid'],
    fields: `${namespace}::regnamespace::text as "inSchema",
      json_build_object('type', upper(i.type), 'stamp', md5(concat(o.xmin, ${NAMES_USED}, ${members}))) as dumped`,
    from: `${catalog} o`,
    where: `${isUsers(catalog, 'o.oid')} and ${where} and ${catalog === 'pg_cast' ? 'true' : inUsersSchema(namespace)}`,
  });
}

export const DUMPED = [
  dumped('function', 'pg_proc', { namespace: 'pronamespace', where: 'o.oid in (select aggfnoid from pg_aggregate)' }),
  // One with no function was only named as another's commutator or negator.
  dumped('operator', 'pg_operator', { namespace: 'oprnamespace', where: 'oprcode <> 0' }),
  dumped('operator', 'pg_opfamily', { namespace: 'opfnamespace', members: membersOf('o.oid') }),
  dumped('operator', 'pg_opclass', { namespace: 'opcnamespace', members: membersOf('o.opcfamily') }),
  // A cast is in no schema. It counts as part of the one that holds its function or one of its types.
  dumped('cast', 'pg_cast', {
    namespace: `coalesce((select pronamespace from routines where oid = castfunc),
      (select max(typnamespace) from types where oid in (castsource, casttarget)))`,
  }),
  dumped('conversion', 'pg_conversion', { namespace: 'connamespace' }),
  dumped('text search', 'pg_ts_parser', { namespace: 'prsnamespace' }),
  dumped('text search', 'pg_ts_template', { namespace: 'tmplnamespace' }),
  dumped('text search', 'pg_ts_dict', { namespace: 'dictnamespace' }),
  dumped('text search', 'pg_ts_config', {
    namespace: 'cfgnamespace',
    members: 'array(select xmin::text from pg_ts_config_map where mapcfg = o.oid order by maptokentype, mapseqno)',
  }),
];

/** Each object's script by its type and OID, or why there are none. */
type Scripts = { byObject: Map<string, string>; error?: string };

const dumps = new LRUCache<string, Scripts>({ max: MOST_DUMPS_KEPT });
/** Every check asks, so definitions that have not changed are not searched again. */
const stampsOf = new WeakMap<Definitions, string[]>();
const completed = new WeakMap<Definitions, { scripts: Scripts; definitions: Definitions }>();

/**
 * The definitions with pg_dump's SQL for those that need it. It runs only if there are such objects, and again only when one of
 * them has changed. `place` names the database.
 */
export async function withDumpedSql(read: Definitions, place: string, dump: () => Promise<DumpEntry[]>): Promise<Definitions> {
  const stamps = stampsOf.get(read) ?? read.all.flatMap(({ id, dumped }) => (dumped ? `${id} ${dumped.stamp}` : []));
  stampsOf.set(read, stamps);
  if (stamps.length === 0) return read;
  const key = digest([place, stamps]);
  let scripts = dumps.get(key);
  if (!scripts) {
    scripts = await readScripts(dump);
    dumps.set(key, scripts, scripts.error ? { ttl: RETRY_AFTER_MS } : {});
  }
  // What is worked out from the definitions is kept for as long as they are the same object.
  const earlier = completed.get(read);
  if (earlier?.scripts === scripts) return earlier.definitions;
  const definitions = { ...read, all: withScripts(read.all, scripts) };
  completed.set(read, { scripts, definitions });
  return definitions;
}

async function readScripts(dump: () => Promise<DumpEntry[]>): Promise<Scripts> {
  try {
    return { byObject: new Map((await dump()).map(({ type, oid, create }) => [`${type} ${oid}`, create])) };
  } catch (error) {
    // The rest of the schema is mirrored all the same.
    return { byObject: new Map(), error: describeError(error) };
  }
}

function withScripts(all: readonly Definition[], { byObject, error = 'it is not in the dump' }: Scripts): Definition[] {
  return all.map((definition) => {
    if (!definition.dumped) return definition;
    const script = byObject.get(`${definition.dumped.type} ${definition.oid}`);
    if (script === undefined) return { ...definition, flags: ['unprinted'], reason: `pg_dump could not print it (${error})` };
    const create = [...statementsOf(script)];
    return { ...definition, create, version: versionOf(definition.kind, create) };
  });
}
