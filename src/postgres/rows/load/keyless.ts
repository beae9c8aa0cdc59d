import * as z from 'zod';
import type { RowTask } from '../../../core/model/row-task.ts';
import { NEXT_XID } from '../../../core/sql/portable.ts';
import { ownRows } from '../../../core/sql/quote.ts';
import type { Session } from '../../session.ts';
import type { TableFacts } from '../table-facts.ts';

// Without a key, nothing refuses a range that is copied a second time. So a slice ends by marking where the subscriber stands,
// and the next one takes back what a killed slice has added since.

export const markSchema = z.object({ xid: z.string().regex(/^\d+$/), bytes: z.number() });
export type Mark = z.infer<typeof markSchema>;

const MARK = `select json_build_object('xid', ${NEXT_XID}::text,
  'bytes', (select coalesce(sum(pg_relation_size(part)), 0) from unnest($1::oid[]) part))`;

export function readMark(subscriber: Session, { relations }: TableFacts): Promise<Mark> {
  return subscriber.value(markSchema, MARK, [relations]);
}

/** With no mark, it takes back every row. A table that has not grown is not read. */
export async function takeBackSince(
  subscriber: Session,
  task: RowTask,
  facts: TableFacts,
  mark: Mark | undefined,
): Promise<void> {
  if ((await readMark(subscriber, facts)).bytes <= (mark?.bytes ?? 0)) return;
  const isLater = mark ? `age(xmin) <= (select age('${mark.xid}'::xid))` : 'true';
  await subscriber.query(`delete from ${ownRows(task.subscriber)} where ${isLater}`);
}
