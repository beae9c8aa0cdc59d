import type { DumpEntry } from './entry.ts';

// What pg_dump prints for one release of PostgreSQL and another release refuses.

/** pg_dump gives each column's options a line of their own. */
const COLUMN_OPTIONS = /^(ALTER (?:FOREIGN )?TABLE ONLY .* SET \()(.*)\);\n/gm;
const PRIVILEGES = /^((?:ALTER DEFAULT PRIVILEGES .* )?(?:GRANT|REVOKE) )([A-Z,]+)( ON TABLES? .*\n)/gm;
/** All that a table had before MAINTAIN, in the order in which pg_dump lists them. */
const ALL_BUT_MAINTAIN = 'SELECT,INSERT,REFERENCES,DELETE,TRIGGER,TRUNCATE,UPDATE';

/** Some minor releases keep `pg_attver` among each column's options. It is the server's own, but another release's pg_dump prints it. */
export function withoutAttver(entry: DumpEntry): DumpEntry {
  const create = entry.create.replace(COLUMN_OPTIONS, (_line, start: string, options: string) => {
    const others = options.split(', ').filter((option) => !option.startsWith('pg_attver='));
    return others.length > 0 ? `${start}${others.join(', ')});\n` : '';
  });
  return create === entry.create ? entry : { ...entry, create };
}

/** The grants as a server before 17 would have them. */
export function withoutMaintain(entry: DumpEntry): DumpEntry {
  if (!entry.type.endsWith('ACL')) return entry;
  const create = entry.create.replace(PRIVILEGES, (_line, start: string, list: string, rest: string) => {
    const others = list
      .split(',')
      .filter((privilege) => privilege !== 'MAINTAIN')
      .join(',');
    return others && `${start}${others === ALL_BUT_MAINTAIN ? 'ALL' : others}${rest}`;
  });
  return { ...entry, create };
}
