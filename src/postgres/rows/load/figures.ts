import * as z from 'zod';
import type { TableSizes } from '../../../core/model/snapshot.ts';
import type { Table } from '../../../core/model/structure.ts';
import { partitionTree } from '../../../core/sql/portable.ts';
import type { Session } from '../../session.ts';

const SIZES = `select json_build_object(
  'bytes', (select coalesce(sum(pg_table_size(part)), 0) from (
    select distinct relid from unnest($1::oid[]) given, ${partitionTree('given')} tree) parts(part)),
  'isSelectable', (select coalesce(bool_and(has_table_privilege(given, 'select')), true) from unnest($1::oid[]) given))`;

/** With their partitions and TOAST tables. */
export function readSizes(session: Session, tables: readonly Table[]): Promise<TableSizes> {
  return session.value(z.object({ bytes: z.number(), isSelectable: z.boolean() }), SIZES, [tables.map(({ oid }) => oid)]);
}

const REMOVALS = `select coalesce(sum(pg_stat_get_tuples_updated(part) + pg_stat_get_tuples_deleted(part)), 0)::float8
  from unnest($1::oid[]) part`;

/** How often a key may have left these tables. The counts come late and miss a TRUNCATE, so they can only spare work. */
export function countRemovals(session: Session, oids: readonly number[]): Promise<number> {
  return session.value(z.number(), REMOVALS, [oids]);
}
