import * as z from 'zod';
import type { Endpoint } from '../../core/model/credential.ts';
import { formatTableName, splitTableName } from '../../core/model/table-name.ts';
import { lockExclusively } from '../../core/sql/locks.ts';
import { partitionTree } from '../../core/sql/portable.ts';
import { identifier, qualified } from '../../core/sql/quote.ts';
import { StatementFailure } from '../../supervisor/failure.ts';
import { patiently } from './contents.ts';

const TABLES = `
  select c.oid, nspname as schema, relname as name, relreplident::text as kind,
    (select relname from pg_index join pg_class i on i.oid = indexrelid where indrelid = c.oid and indisreplident) as index
  from pg_class c join pg_namespace n on n.oid = relnamespace where relkind in ('r', 'p')`;

const CLAUSES: Record<string, string> = { d: 'DEFAULT', n: 'NOTHING', f: 'FULL' };

const tableSchema = z
  .object({ oid: z.number(), schema: z.string(), name: z.string(), kind: z.string(), index: z.string().nullable() })
  .transform(({ oid, schema, name, kind, index }) => ({
    oid,
    table: formatTableName({ schema, name }),
    /** What follows REPLICA IDENTITY. An index that was dropped leaves none. */
    clause: CLAUSES[kind] ?? (index === null ? 'NOTHING' : `USING INDEX ${identifier(index)}`),
  }));
export type TableIdentity = z.infer<typeof tableSchema>;

export function readUnusualIdentities(endpoint: Endpoint): Promise<TableIdentity[]> {
  return patiently(endpoint, (session) =>
    session.rows(tableSchema, `${TABLES} and relreplident <> 'd' and nspname !~ '^pg_' and nspname <> 'information_schema'`),
  );
}

/** Of these tables and their partitions. */
export function readIdentitiesOf(endpoint: Endpoint, tables: readonly string[]): Promise<TableIdentity[]> {
  const family = `select relid from unnest($1::text[]) listed, ${partitionTree('to_regclass(listed)')} tree`;
  const names = tables.map((table) => qualified(splitTableName(table)));
  return patiently(endpoint, (session) => session.rows(tableSchema, `${TABLES} and c.oid in (${family})`, [names]));
}

/** Gives each table, by its OID, that identity again. It answers the statements that failed, each with the server's error. */
export function restoreIdentities(
  endpoint: Endpoint,
  clauses: Record<string, string>,
): Promise<{ sql: string; error: string }[]> {
  return patiently(endpoint, async (session) => {
    const tables = await session.rows(tableSchema, `${TABLES} and c.oid = any($1)`, [Object.keys(clauses)]);
    // An event trigger of the application's is not to hear of this, and behind a fence it would fail. Not every login may say so.
    await session.script('set session_replication_role = replica').catch(() => undefined);
    const failures = [];
    for (const { oid, table, clause } of tables) {
      if (clause === clauses[oid]) continue;
      const sql = `ALTER TABLE ONLY ${qualified(splitTableName(table))} REPLICA IDENTITY ${clauses[oid]};`;
      try {
        await session.transaction(async () => {
          await session.query(lockExclusively([qualified(splitTableName(table))]));
          await session.query(sql);
        });
      } catch (error) {
        if (!(error instanceof StatementFailure)) throw error;
        failures.push({ sql, error: error.message });
      }
    }
    return failures;
  });
}
