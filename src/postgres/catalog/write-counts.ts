import * as z from 'zod';
import type { WriteCounts } from '../../core/model/write-counts.ts';
import type { Session } from '../session.ts';
import { oidArray } from './structure.ts';

const countsSchema = z.object({ epoch: z.string().nullable(), byTable: z.record(z.string(), z.number()) });

// A crash resets the statistics of the whole server, and pg_stat_reset() those of the database.
// The functions take no lock, and cost far less than pg_stat_all_tables, which joins and groups the catalogs.
const COUNTS = `
  select json_build_object(
    'epoch', case when current_setting('track_counts')::bool then concat_ws(' ', pg_postmaster_start_time(),
      pg_stat_get_bgwriter_stat_reset_time(),
      (select pg_stat_get_db_stat_reset_time(oid) from pg_database where datname = current_database())) end,
    'byTable', coalesce(json_object_agg(relation, writes) filter (where writes > 0), '{}'))
  from (
    select relation,
      pg_stat_get_tuples_inserted(relation) + pg_stat_get_tuples_updated(relation) + pg_stat_get_tuples_deleted(relation) as writes
    from unnest($1::oid[]) relation offset 0) counted`;

export function readWriteCounts(session: Session, oids: number[]): Promise<WriteCounts> {
  return session.repeatedValue(countsSchema, COUNTS, [oidArray(oids)]);
}
