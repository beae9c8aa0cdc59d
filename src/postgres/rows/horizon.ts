import * as z from 'zod';
import { digest } from '../../core/model/digest.ts';
import type { Horizon, RowTask } from '../../core/model/row-task.ts';
import { FIRST_USER_OID } from '../catalog/structure.ts';
import type { ComparedTable, Comparison } from './comparison.ts';
import { checksum } from './sql/hashes.ts';

// If a key's row is older than the horizon on both sides, neither was written while or since a job found them equal. So
// only its key is hashed, which still shows a row that one side lacks. A subtransaction's ID is above its parent's, and
// freezing leaves the xmin that a query sees.

/** Half of the distance at which xmin, which has 32 bits, can no longer be told from a later one. */
const OLDEST_HORIZON = 2n ** 30n;

const standingSchema = z.object({
  xmin: z.string(),
  xmax: z.coerce.bigint(),
  server: z.string(),
  table: z.string(),
  /** A foreign table has no xmin, and a value such as a regclass prints differently once something else is renamed. */
  changesUnwritten: z.boolean(),
});
type Standing = z.infer<typeof standingSchema>;

/** A restore, a failover or a crash can hand out a transaction ID again. A crash keeps the postmaster, but resets the statistics. */
const SERVER = `concat_ws(' ', pg_postmaster_start_time(), (select oid from pg_database where datname = current_database()),
  pg_stat_get_bgwriter_stat_reset_time())`;

const STANDING = `
  with recursive used(type) as (
    select atttypid from pg_attribute where attrelid = $1 and attnum > 0
    union
    select part from used, lateral (
      select refobjid from pg_depend where classid = 'pg_type'::regclass and objid = type and refclassid = classid
      union all
      select unnest(array[typbasetype, typelem] || array(select atttypid from pg_attribute where attrelid = typrelid and attnum > 0))
      from pg_type where oid = type) parts(part)
    where type >= ${FIRST_USER_OID}),
  types as (select oid, typname, typrelid from pg_type where oid = any(array(select type from used))),
  tree as (select oid, relfilenode, relkind from pg_class where oid = any($2::oid[]))
  select txid_snapshot_xmin(now)::text as xmin, txid_snapshot_xmax(now)::text as xmax, ${SERVER} as server,
    concat(
      array(select (oid, relfilenode) from tree order by oid),
      array(select xmin from pg_inherits where inhrelid = any($2::oid[]) order by inhrelid, inhparent),
      array(select (attnum, xmin) from pg_attribute
        where attrelid = any($1::oid || array(select typrelid from types)) and attnum > 0 order by attrelid, attnum),
      array(select (oid, xmin) from pg_enum where enumtypid = any(array(select oid from types)) order by oid)) as table,
    exists(select from tree where relkind not in ('r', 'p'))
      or exists(select from types where oid < ${FIRST_USER_OID} and typname ~ '^_?(reg|aclitem)') as "changesUnwritten"
  from txid_current_snapshot() now`;

function readStanding({ session, facts }: ComparedTable, oid: number): Promise<Standing> {
  return session.repeatedValue(standingSchema, `select to_json(found) from (${STANDING}) found`, [oid, facts.relations]);
}

export interface Narrowed {
  comparison: Comparison;
  /** Where the servers stand before any row is read. */
  horizon: Horizon;
  /** Why the task's `since` is of no use. */
  fullBecause?: string;
}

/** Narrows a comparison to the rows written since its task's horizon, if that still holds. */
export async function narrow(comparison: Comparison): Promise<Narrowed> {
  const { task, source, subscriber } = comparison;
  const sides = await Promise.all([readStanding(source, task.source.oid), readStanding(subscriber, task.subscriber.oid)]);
  const horizon: Horizon = {
    source: sides[0].xmin,
    subscriber: sides[1].xmin,
    servers: digest(sides.map(({ server }) => server)),
    tables: digest([sides.map(({ table }) => table), whatIsCompared(task)]),
  };
  const { since } = task;
  if (!since) return { comparison, horizon };
  const fullBecause = reasonForFull(comparison, since, horizon, sides);
  if (fullBecause) return { comparison, horizon, fullBecause };
  return {
    comparison: {
      ...comparison,
      source: writtenSince(source, since.source),
      subscriber: writtenSince(subscriber, since.subscriber),
    },
    horizon,
  };
}

function whatIsCompared({ columns, key, rowFilter, ignores, computed }: RowTask): unknown {
  return [columns, key, rowFilter, ignores, ...computed];
}

function reasonForFull(comparison: Comparison, since: Horizon, now: Horizon, sides: [Standing, Standing]): string | undefined {
  if (!comparison.keyed) return 'it has no key';
  if (!comparison.source.facts.showsVersions || !comparison.subscriber.facts.showsVersions)
    return 'reading xmin takes SELECT on the whole table';
  if (sides.some(({ changesUnwritten }) => changesUnwritten)) return 'its values can change without a write';
  const ages = [sides[0].xmax - BigInt(since.source), sides[1].xmax - BigInt(since.subscriber)];
  if (since.servers !== now.servers || ages.some((age) => age < 0n)) return 'a server was restarted, restored or replaced';
  if (since.tables !== now.tables) return 'the table, or what is published of it, has changed';
  return ages.some((age) => age > OLDEST_HORIZON) ? 'over a billion transactions have run since its last verify' : undefined;
}

function writtenSince(side: ComparedTable, xid: string): ComparedTable {
  // As an OID an age is unsigned, so a frozen row from before a wraparound does not pass for one from the future.
  // In a subquery age() is not run while planning, which would fix its idea of now before the snapshot is taken.
  const isRecent = `age(r.row_xmin)::oid <= (select age('${BigInt.asUintN(32, BigInt(xid))}'::xid)::oid)`;
  return {
    ...side,
    recentChecksum: `case when ${isRecent} then ${side.checksum} else ${checksum(side.hashes, side.identity)} end`,
  };
}
