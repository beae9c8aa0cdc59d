import * as z from 'zod';
import type { WriteCounts } from '../../core/model/write-counts.ts';
import type { Session } from '../session.ts';
import { oidArray } from './structure.ts';
import { KnownValues, unlessKnown, unlessKnownSchema } from './unless-known.ts';

const countsSchema = z.object({ epoch: z.string().nullable(), byTable: unlessKnownSchema });
const lastCounts = new KnownValues(z.record(z.string(), z.number()));

// The functions take no lock, and cost far less than pg_stat_all_tables, which joins and groups the catalogs.
const BY_TABLE = `(
  select coalesce(json_object_agg(relation, writes) filter (where writes > 0), '{}') from (
    select relation,
      pg_stat_get_tuples_inserted(relation) + pg_stat_get_tuples_updated(relation) + pg_stat_get_tuples_deleted(relation) as writes
    from unnest($1::oid[]) relation offset 0) counted)`;

// A crash resets the statistics of the whole server, and pg_stat_reset() those of the database.
const COUNTS = `
  select json_build_object(
    'epoch', case when current_setting('track_counts')::bool then concat_ws(' ', pg_postmaster_start_time(),
      pg_stat_get_bgwriter_stat_reset_time(),
      (select pg_stat_get_db_stat_reset_time(oid) from pg_database where datname = current_database())) end,
    'byTable', ${unlessKnown(BY_TABLE, '$2')})`;

/** `key` tells this side of this link from others. */
export async function readWriteCounts(session: Session, key: string, oids: number[]): Promise<WriteCounts> {
  const known = lastCounts.recall(key);
  const { epoch, byTable } = await session.repeatedValue(countsSchema, COUNTS, [oidArray(oids), known.digest]);
  return { epoch, byTable: known.take(byTable) };
}
