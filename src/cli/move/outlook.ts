import { counted, formatBytes } from '../../client/wording/quantities.ts';
import type { Finding } from '../../core/model/finding.ts';
import { formatTableName } from '../../core/model/table-name.ts';
import type { Contents } from '../../postgres/move/contents.ts';
import { hanging } from '../terminal/style.ts';
import { findingsView } from '../views/health.ts';
import { isLeftOut, type Scope } from './move.ts';
import type { MoveOptions } from './options.ts';

const MOST_NAMED = 10;

/** What a move is going to do, and what is in its way. */
export interface Outlook {
  source: Contents;
  target: Contents;
  scope: Scope;
  createsDatabase: boolean;
  roles: string[];
  /** The tables that will be given a replica identity. */
  keyless: string[];
  findings: Finding[];
}

function listed(names: readonly string[]): string {
  const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : '';
  return `${names.slice(0, MOST_NAMED).join(', ')}${more}`;
}

const bytesOf = (tables: Contents['tables']): number => tables.reduce((sum, { bytes }) => sum + bytes, 0);

export function outlookView(outlook: Outlook, options: MoveOptions): string[] {
  const { source, target, scope, createsDatabase, roles, keyless, findings } = outlook;
  const tables = source.tables.filter((table) => !isLeftOut(scope, table));
  const leftOut = source.tables.filter((table) => !tables.includes(table)).map(formatTableName);
  const afterwards = options.stay
    ? 'Keep the old primary as a replica until Ctrl-C, and then drop the slot and the publication.'
    : 'Drop the slot and the publication.';
  const steps = [
    createsDatabase && `Create the database, with the owner ${source.owner} and ${source.locale}.`,
    roles.length > 0 && `Create the roles ${listed(roles)}.`,
    keyless.length > 0 && `Give ${listed(keyless)} a replica identity on the source, until --clean-up.`,
    options.seeded
      ? "Bring the target's schema and rows up to date, which deletes the rows that the source lacks, and follow the changes."
      : 'Copy the schema and the rows, and follow the changes.',
    'Compare the rows, and have pg_dump compare the schema.',
    `Stop writes for at most ${options.maxPause} s, and move them.`,
    afterwards,
  ].filter((step) => typeof step === 'string');
  const largeObjects = source.largeObjects > 0 ? `, and ${counted(source.largeObjects, 'large object')}` : '';
  return [
    `From PostgreSQL ${source.version} to ${target.version}: ${formatBytes(bytesOf(tables))} in ${counted(tables.length, 'table')}${largeObjects}.`,
    ...steps.map((step, place) => hanging(`  ${place + 1}. `, 5, step)),
    ...(leftOut.length > 0 ? [hanging('', 0, `These are left out: ${listed(leftOut)}.`)] : []),
    ...findingsView(findings),
  ];
}
