import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { postgresBinaries } from '../../../src/local/postgres/binaries.ts';
import { PASSWORD } from '../../support/servers.ts';

/** Objects whose SQL has line breaks, tabs, comments and spaces that matter. */
export const AWKWARD_OBJECTS = [
  `create function plain() returns text language plpgsql as $$\nbegin\n  -- why\n  return 'one\n  two';\nend $$`,
  `create function tabbed() returns text language plpgsql as $$\r\nbegin\r\n\treturn 'a\\b \u001b[2J\u202e'; -- why \r\nend $$`,
  `create view "two\nlines" as select id, 'a  b \n\tc'::text as "${'wide  '.repeat(9)}" from orders where total > 0`,
];

export const DEFINITIONS = `select pg_get_functiondef(oid) as text from pg_proc where pronamespace = 'public'::regnamespace
  union all select viewname || definition from pg_views where schemaname = 'public' order by 1`;

/** Gives the text to psql, and throws at its first error. */
export function paste({ url }, text) {
  const options = { input: text, env: { PGPASSWORD: PASSWORD, PGCLIENTENCODING: 'UTF8' }, stdio: 'pipe' as const };
  return String(execFileSync(join(postgresBinaries(), 'psql'), ['-XAt', '-v', 'ON_ERROR_STOP=1', url], options));
}
