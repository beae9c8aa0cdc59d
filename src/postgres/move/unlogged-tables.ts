import * as z from 'zod';
import { splitTableName } from '../../core/model/table-name.ts';
import { identifiers, qualified } from '../../core/sql/quote.ts';
import { loadIndexExpressions } from '../index-expressions.ts';
import { type Ends, withBothEnds } from './contents.ts';

const ROWS_AT_ONCE = 5000;

const COLUMNS = `select attname as name, format_type(atttypid, atttypmod) as type from pg_attribute
  where attrelid = $1::regclass and attnum > 0 and not attisdropped and attgenerated = '' order by attnum`;

/** Their rows never reach the WAL, so they are copied as they are now, as text. */
export async function copyUnloggedTables(ends: Ends, names: readonly string[]): Promise<void> {
  if (names.length === 0) return;
  await withBothEnds(ends, async (source, target) => {
    await Promise.all([source.script('set row_security = off'), target.script('set session_replication_role = replica')]);
    await loadIndexExpressions(source);
    for (const table of names.map((name) => qualified(splitTableName(name)))) {
      const columns = await source.rows(z.object({ name: z.string(), type: z.string() }), COLUMNS, [table]);
      const texts = columns.map(({ name }) => `${identifiers([name])}::text`);
      const values = columns.map(({ type }, index) => `(found ->> ${index})::${type}`);
      const insert = `insert into ${table} (${identifiers(columns.map(({ name }) => name))}) overriding system value
        select ${values} from json_array_elements($1) found`;
      await source.transaction(() =>
        target.transaction(async () => {
          await source.query(`declare unlogged cursor for select to_json(array[${texts}]) as texts from only ${table}`);
          await target.query(`delete from only ${table}`);
          for (;;) {
            const { rows } = await source.query(`fetch ${ROWS_AT_ONCE} from unlogged`);
            if (rows.length === 0) return;
            await target.query(insert, [JSON.stringify(rows.map((row) => row.texts))]);
          }
        }),
      );
    }
  });
}
