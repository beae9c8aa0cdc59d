import * as z from 'zod';
import type { Endpoint } from '../../core/model/credential.ts';
import type { Provider } from '../../core/model/provider.ts';
import { qualifiedNameSchema } from '../../core/model/structure.ts';
import { majorVersion } from '../../core/model/versions.ts';
import { FENCE_SCHEMA, FENCE_TRIGGER } from '../../core/sql/fence.ts';
import { partitionRoot } from '../../core/sql/portable.ts';
import { readFields, rowsOf, walLevel } from '../catalog/server.ts';
import { readUnreadable, type Unreadable } from '../dump/unreadable.ts';
import { type Session, withSession } from '../session.ts';
import { readLocale } from './locale.ts';

export type Ends = Record<'source' | 'target', Endpoint>;

/** A refresh or a copy takes as long as it takes. */
const PATIENT = { applicationName: 'replorch move', statementTimeoutMs: 86_400_000 };

const notInExtension = (catalog: string, oid: string): string =>
  `not exists(select from pg_depend where classid = '${catalog}'::regclass and objid = ${oid} and deptype = 'e')`;

const SCHEMAS = `from pg_namespace n where nspname !~ '^pg_' and nspname not in ('information_schema', '${FENCE_SCHEMA}')
  and ${notInExtension('pg_namespace', 'n.oid')}`;
const TABLES = `from pg_class c where relkind = 'r' and relnamespace in (select oid ${SCHEMAS}) and ${notInExtension('pg_class', 'c.oid')}`;
const BYTES = `(select coalesce(sum(pg_table_size(oid)), 0) ${TABLES})`;

const contentsSchema = z.object({
  version: z.number(),
  walLevel: z.string(),
  owner: z.string(),
  schemas: z.array(z.string()),
  /** A partition goes by the name of its root, and is counted with it. */
  tables: z.array(qualifiedNameSchema.extend({ bytes: z.number() })),
  largeObjects: z.number(),
  /** The logical slots, but for those of a table's first copy. */
  slots: z.array(z.string()),
  /** Those that fire for replicated rows too. */
  eagerTriggers: z.array(z.string()),
  hasFence: z.boolean(),
  roles: z.array(z.string()),
  extensions: z.array(z.string()),
  availableExtensions: z.array(z.string()),
});
export type Contents = z.infer<typeof contentsSchema> & {
  locale: string;
  unreadable: Unreadable[];
  provider: Provider | undefined;
};

const contents = (session: Session): string => `${majorVersion(session)} as version, ${walLevel(session)} as "walLevel",
  (select pg_get_userbyid(datdba) from pg_database where datname = current_database()) as owner,
  array(select nspname ${SCHEMAS} order by 1) as schemas,
  ${rowsOf(`select nspname as schema, root.relname as name, sum(pg_table_size(part.oid)) as bytes
    from pg_class part join pg_class root on root.oid = ${partitionRoot('part.oid')}
    join pg_namespace n on n.oid = root.relnamespace
    where part.oid in (select oid ${TABLES})
    group by root.oid, 1, 2 order by 1, 2`)} as tables,
  (select count(*) from pg_largeobject_metadata) as "largeObjects",
  array(select slot_name from pg_replication_slots where database = current_database() and not temporary
    and slot_name !~ '^pg_[0-9]+_sync_' order by 1) as slots,
  array(select format('%I on %s', tgname, tgrelid::regclass) from pg_trigger where tgenabled in ('A', 'R') and tgname <> '${FENCE_TRIGGER}'
    and tgrelid in (select oid ${TABLES}) order by 1) as "eagerTriggers",
  to_regnamespace('${FENCE_SCHEMA}') is not null as "hasFence",
  array(select rolname from pg_roles) as roles, array(select extname from pg_extension order by 1) as extensions,
  array(select name from pg_available_extensions) as "availableExtensions"`;

/** Sizing a table waits behind a migration's lock. */
export function patiently<Result>(endpoint: Endpoint, work: (session: Session) => Promise<Result>): Promise<Result> {
  return withSession(endpoint, PATIENT, async (session) => {
    await session.script('set lock_timeout = 0');
    return work(session);
  });
}

export function readContents(endpoint: Endpoint): Promise<Contents> {
  return patiently(endpoint, async (session) => ({
    ...(await readFields(session, contentsSchema, contents(session))),
    locale: await readLocale(session),
    provider: session.capabilities.hosting,
    unreadable: await readUnreadable(session),
  }));
}

export function tableBytes(endpoint: Endpoint): Promise<number> {
  return patiently(endpoint, (session) => session.value(z.coerce.number(), `select ${BYTES}`));
}

/** Whether the mirror is building an index or validating a constraint there. */
export function isBuilding(endpoint: Endpoint): Promise<boolean> {
  const builds = "from pg_stat_activity where datname = current_database() and application_name ~ '^replorch.*:build$'";
  return patiently(endpoint, (session) => session.value(z.boolean(), `select exists(select ${builds} and state = 'active')`));
}

/** Whether a transaction that has written has been open on that server for more than a moment. */
export function hasOldWriter(endpoint: Endpoint): Promise<boolean> {
  const writers = "from pg_stat_activity where backend_xid is not null and coalesce(xact_start < now() - interval '2 s', true)";
  return patiently(endpoint, (session) => session.value(z.boolean(), `select exists(select ${writers})`));
}
