import { pipeline } from 'node:stream/promises';
import { from as copyFrom, to as copyTo } from 'pg-copy-streams';
import * as z from 'zod';
import { splitTableName } from '../../core/model/table-name.ts';
import { identifiers, qualified } from '../../core/sql/quote.ts';
import { loadIndexExpressions } from '../index-expressions.ts';
import type { Session } from '../session.ts';
import { type Ends, withBothEnds } from './contents.ts';

const COLUMNS = `select array(select attname::text from pg_attribute
  where attrelid = $1::regclass and attnum > 0 and not attisdropped and attgenerated = '' order by attnum)`;

/** Their rows never reach the WAL, so they are copied as they are now. A table whose copy fails keeps the rows that it had. */
export async function copyUnloggedTables(ends: Ends, names: readonly string[]): Promise<void> {
  if (names.length === 0) return;
  await withBothEnds(ends, async (source, target) => {
    await Promise.all([source.script('set row_security = off'), target.script('set session_replication_role = replica')]);
    await loadIndexExpressions(target);
    for (const name of names) await copyTable(source, target, qualified(splitTableName(name)));
  });
}

async function copyTable(source: Session, target: Session, table: string): Promise<void> {
  // They are named because the target may have them in another order. SQL has no empty list.
  const columns = await source.value(z.array(z.string()), COLUMNS, [table]);
  const copy = `copy ${table} ${columns.length > 0 ? `(${identifiers(columns)})` : ''}`;
  await target.transaction(async () => {
    await target.query(`delete from only ${table}`);
    await source.withClient((reader) =>
      target.withClient((writer) =>
        pipeline(reader.query(copyTo(`${copy} to stdout`)), writer.query(copyFrom(`${copy} from stdin`))),
      ),
    );
  });
}
