import * as z from 'zod';
import type { Session } from '../session.ts';

const unreadableSchema = z.object({ schema: z.string(), tables: z.array(z.string()) });

/** A schema's tables that the login may not read. */
export type Unreadable = z.infer<typeof unreadableSchema>;

const UNREADABLE = `
  select nspname as schema, array_agg(relname::text order by relname) as tables from pg_class c join pg_namespace n on n.oid = relnamespace
  where relkind in ('r', 'p') and nspname !~ '^pg_' and nspname <> 'information_schema'
    and not (has_schema_privilege(n.oid, 'usage') and has_table_privilege(c.oid, 'select'))
  group by 1 order by 1`;

export function readUnreadable(session: Session): Promise<Unreadable[]> {
  return session.rows(unreadableSchema, UNREADABLE);
}
