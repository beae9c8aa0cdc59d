import * as z from 'zod';
import type { TableSizes } from '../../../core/model/snapshot.ts';
import type { Table } from '../../../core/model/structure.ts';
import type { Session } from '../../session.ts';

const SIZES = `select json_build_object(
  'bytes', (select coalesce(sum(pg_table_size(part)), 0) from (
    select given from unnest($1::oid[]) given union select relid from unnest($1::oid[]) given, pg_partition_tree(given)) parts(part)),
  'isSelectable', (select coalesce(bool_and(has_table_privilege(given, 'select')), true) from unnest($1::oid[]) given))`;

/** With their partitions and TOAST tables. */
export function readSizes(session: Session, tables: readonly Table[]): Promise<TableSizes> {
  return session.value(z.object({ bytes: z.number(), isSelectable: z.boolean() }), SIZES, [tables.map(({ oid }) => oid)]);
}
