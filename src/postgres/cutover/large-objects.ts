import * as z from 'zod';
import { AS_REPLICA } from '../../core/sql/fence.ts';
import { literal } from '../../core/sql/quote.ts';
import type { Session } from '../session.ts';
import { inTransactions, isWrittenSince, type Sides } from './sides.ts';

const OBJECTS_AT_ONCE = 200;
/** The first bytes of all objects of a batch travel together. For most objects that is all. */
const HEAD_BYTES = 2 ** 16;
const CHUNK_BYTES = 2 ** 22;

const oidsSchema = z.array(z.number());

/** Without this right, only reading a large object shows that it has changed. */
export const SEES_PAGES = "has_table_privilege('pg_largeobject', 'select')";

const changedSince = (xid: string): string => `select array(
  select loid from pg_largeobject where ${isWrittenSince(xid)}
  union select oid from pg_largeobject_metadata where ${isWrittenSince(xid)}
  union select objoid from pg_description where classoid = 'pg_largeobject'::regclass and ${isWrittenSince(xid)})`;

const DIGESTS = `
  select coalesce(json_object_agg(oid, md5(concat_ws(' ', lomowner::regrole, lomacl, obj_description(oid, 'pg_largeobject'), (
    with recursive chunks(start, digest, length) as (
      select -${CHUNK_BYTES}::int8, '', ${CHUNK_BYTES}
      union all select start + ${CHUNK_BYTES}, md5(bytes), octet_length(bytes)
      from chunks, lo_get(m.oid, start + ${CHUNK_BYTES}, ${CHUNK_BYTES}) bytes where length = ${CHUNK_BYTES})
    select string_agg(digest, '' order by start) from chunks)))), '{}')
  from pg_largeobject_metadata m where oid = any($1::oid[])`;

// The owner comes last, since the login may have no right to the object after that.
const ACCESS = `
  select statement, role from pg_largeobject_metadata m, lateral (
    select 1, format('grant %s on large object %s to %s%s', privilege_type, oid, coalesce(nullif(grantee, 0)::regrole::text, 'public'),
      case when is_grantable then ' with grant option' end), (select rolname from pg_roles r where r.oid = grantee) from aclexplode(lomacl)
    union all select 2, format('comment on large object %s is %L', oid, description), null from pg_description
      where classoid = 'pg_largeobject'::regclass and objoid = m.oid
    union all select 3, format('alter large object %s owner to %s', oid, lomowner::regrole), pg_get_userbyid(lomowner)
  ) access(place, statement, role) where oid = any($1::oid[]) order by place`;

/** Makes the subscriber's large objects the source's. It has what was written before the transaction `xid`, if that is given. */
export async function copyLargeObjects(sides: Sides, xid: string | undefined): Promise<void> {
  const { source, subscriber } = sides;
  const list = async (session: Session): Promise<Set<number>> =>
    new Set(await session.value(oidsSchema, 'select array(select oid from pg_largeobject_metadata)'));
  const [theirs, ours] = await Promise.all([list(source), list(subscriber)]);
  if (theirs.size + ours.size === 0) return;
  const knowsChanges = xid !== undefined && (await source.value(z.boolean(), `select ${SEES_PAGES}`));
  const changed = knowsChanges ? new Set(await source.value(oidsSchema, changedSince(xid))) : theirs;
  const doubtful = [...new Set([...theirs, ...ours])].filter((oid) => changed.has(oid) || theirs.has(oid) !== ours.has(oid));
  for (let start = 0; start < doubtful.length; start += OBJECTS_AT_ONCE) {
    const batch = doubtful.slice(start, start + OBJECTS_AT_ONCE);
    await inTransactions(sides, async () => {
      const equal = await findEqual(
        sides,
        batch.filter((oid) => ours.has(oid) && theirs.has(oid)),
      );
      const differing = batch.filter((oid) => !equal.has(oid));
      if (differing.length > 0) await replace(sides, differing);
    });
  }
}

async function findEqual({ source, subscriber }: Sides, oids: number[]): Promise<Set<number>> {
  if (oids.length === 0) return new Set();
  const digests = (session: Session): Promise<Record<string, string>> =>
    session.value(z.record(z.string(), z.string()), DIGESTS, [oids]);
  const [theirs, ours] = await Promise.all([digests(source), digests(subscriber)]);
  return new Set(oids.filter((oid) => theirs[oid] === ours[oid]));
}

async function replace({ source, subscriber }: Sides, oids: number[]): Promise<void> {
  await subscriber.script(`do $$ begin ${AS_REPLICA}; end $$`);
  await subscriber.query('select lo_unlink(oid) from pg_largeobject_metadata where oid = any($1::oid[])', [oids]);
  const heads = await source.rows(
    z.object({ oid: z.number(), bytes: z.instanceof(Buffer) }),
    `select oid, lo_get(oid, 0, ${HEAD_BYTES}) as bytes from pg_largeobject_metadata where oid = any($1::oid[])`,
    [oids],
  );
  await subscriber.query('select lo_from_bytea(oid, bytes) from unnest($1::oid[], $2::bytea[]) heads(oid, bytes)', [
    heads.map(({ oid }) => oid),
    heads.map(({ bytes }) => bytes),
  ]);
  for (const { oid } of heads.filter(({ bytes }) => bytes.length === HEAD_BYTES)) {
    for (let start = HEAD_BYTES, isFull = true; isFull; start += CHUNK_BYTES) {
      const chunk = await source.value(z.instanceof(Buffer), `select lo_get($1, $2, ${CHUNK_BYTES})`, [oid, start]);
      await subscriber.query('select lo_put($1, $2, $3)', [oid, start, chunk]);
      isFull = chunk.length === CHUNK_BYTES;
    }
  }
  const [access, roles] = await Promise.all([
    source.rows(z.object({ statement: z.string(), role: z.string().nullable() }), ACCESS, [oids]),
    subscriber.value(z.array(z.string()), 'select array(select rolname::text from pg_roles)'),
  ]);
  // A role that the subscriber lacks has a finding of its own.
  const statements = access.filter(({ role }) => role === null || roles.includes(role));
  const executions = statements.map(({ statement }) => `execute ${literal(statement)};`);
  await subscriber.query(`do ${literal(`begin ${executions.join(' ')} end`)}`);
}
