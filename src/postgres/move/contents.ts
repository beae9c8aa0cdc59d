import * as z from 'zod';
import type { Endpoint } from '../../core/model/credential.ts';
import { qualifiedNameSchema } from '../../core/model/structure.ts';
import { formatTableName } from '../../core/model/table-name.ts';
import { majorVersion } from '../../core/model/versions.ts';
import { FENCE_SCHEMA } from '../../core/sql/fence.ts';
import { readFields, rowsOf, walLevel } from '../catalog/server.ts';
import { type Session, withSession } from '../session.ts';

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
  schemas: z.array(z.string()),
  roles: z.array(z.string()),
  bytes: z.number(),
  largeObjects: z.number(),
  unlogged: z.array(qualifiedNameSchema.transform(formatTableName)),
});
export type Contents = z.infer<typeof contentsSchema>;

const contents = (session: Session): string => `${majorVersion(session)} as version, ${walLevel(session)} as "walLevel",
  array(select nspname ${SCHEMAS} order by 1) as schemas, array(select rolname from pg_roles where rolname !~ '^(pg_|rds)' order by 1) as roles,
  ${BYTES} as bytes, (select count(*) from pg_largeobject_metadata) as "largeObjects",
  ${rowsOf(`select (select nspname from pg_namespace where oid = relnamespace) as schema, relname as name ${TABLES}
    and relpersistence = 'u' and not relispartition order by 1, 2`)} as unlogged`;

/** Sizing a table waits behind a migration's lock. */
function patiently<Result>(endpoint: Endpoint, work: (session: Session) => Promise<Result>): Promise<Result> {
  return withSession(endpoint, PATIENT, async (session) => {
    await session.script('set lock_timeout = 0');
    return work(session);
  });
}

export function readContents(endpoint: Endpoint): Promise<Contents> {
  return patiently(endpoint, (session) => readFields(session, contentsSchema, contents(session)));
}

export function tableBytes(endpoint: Endpoint): Promise<number> {
  return patiently(endpoint, (session) => session.value(z.coerce.number(), `select ${BYTES}`));
}

// Each view after those that it reads, also through plain views.
const FILLED_VIEWS = `
  with recursive chain(oid, path) as (
    select oid, array[oid] from pg_class where relkind = 'm'
    union all
    select w.ev_class, path || w.ev_class from chain join pg_depend d on d.refclassid = 'pg_class'::regclass and d.refobjid = chain.oid
    join pg_rewrite w on d.classid = 'pg_rewrite'::regclass and w.oid = d.objid where w.ev_class <> all(path))
  select array(select c.oid::regclass::text from chain join pg_class c using (oid) where relkind = 'm' and relispopulated
    group by c.oid order by max(cardinality(path)), c.oid)`;

export function refreshViews(endpoint: Endpoint): Promise<void> {
  return patiently(endpoint, async (session) => {
    const views = await session.value(z.array(z.string()), FILLED_VIEWS);
    // Their functions expect the database's own.
    await session.script('reset search_path');
    for (const view of views) {
      await session.query(`refresh materialized view ${view}`);
      await session.query(`analyze ${view}`);
    }
  });
}

export function withBothEnds<Result>(ends: Ends, work: (source: Session, target: Session) => Promise<Result>): Promise<Result> {
  return patiently(ends.source, (source) => patiently(ends.target, (target) => work(source, target)));
}
