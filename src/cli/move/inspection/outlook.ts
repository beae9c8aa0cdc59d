import { counted, formatBytes } from '../../../client/wording/quantities.ts';
import type { Finding } from '../../../core/model/finding.ts';
import { EVERY_SCHEMA } from '../../../core/model/spec.ts';
import { formatTableName } from '../../../core/model/table-name.ts';
import { hanging } from '../../terminal/style.ts';
import { findingsView } from '../../views/health.ts';
import { listed } from '../findings.ts';
import { isLeftOut, type Subject, scopeOf } from '../move.ts';
import type { MoveOptions } from '../options.ts';
import type { Inspection } from './inspect.ts';

/** What a move is going to do with one database. */
export interface DatabaseOutlook {
  name: string;
  versions: { source: number; target: number };
  tables: number;
  bytes: number;
  largeObjects: number;
  leftOut: string[];
  /** Set if the target has yet to get the database. */
  creation?: { owner: string; locale: string } | undefined;
  /** The roles that the target will get. */
  roles: string[];
  /** The tables that will be given a replica identity. */
  keyless: string[];
}

/** What a move is going to do, and what is in its way. */
export interface Outlook {
  databases: DatabaseOutlook[];
  findings: Finding[];
}

export function outlookOf(
  move: Subject,
  { source, target, roles }: Inspection,
  isNew = false,
  keyless: string[] = [],
): DatabaseOutlook {
  const scope = scopeOf(move);
  const tables = source.tables.filter((table) => !isLeftOut(scope, table));
  const byProvider = { schemas: [EVERY_SCHEMA], exclude: move.record.now.providersOwn.exclude };
  return {
    name: move.ends.source.database,
    versions: { source: source.version, target: target.version },
    tables: tables.length,
    bytes: tables.reduce((sum, { bytes }) => sum + bytes, 0),
    largeObjects: source.largeObjects,
    leftOut: source.tables.filter((table) => isLeftOut(scope, table) && !isLeftOut(byProvider, table)).map(formatTableName),
    creation: isNew ? { owner: source.owner, locale: source.locale } : undefined,
    roles,
    keyless,
  };
}

function sizeOf({ bytes, tables, largeObjects }: DatabaseOutlook): string {
  return `${formatBytes(bytes)} in ${counted(tables, 'table')}${largeObjects > 0 ? `, and ${counted(largeObjects, 'large object')}` : ''}`;
}

export function outlookView({ databases, findings }: Outlook, options: MoveOptions): string[] {
  const [first] = databases;
  if (!first) return findingsView(findings);
  const namesOf = (field: 'keyless' | 'leftOut'): string[] =>
    databases.flatMap((database) =>
      database[field].map((table) => (options.allDatabases ? `${table} in ${database.name}` : table)),
    );
  const [keyless, leftOut] = [namesOf('keyless'), namesOf('leftOut')];
  const roles = [...new Set(databases.flatMap((database) => database.roles))];
  const afterwards = options.stay
    ? 'Keep the old primary as a replica until Ctrl-C, and then drop the slot and the publication.'
    : 'Drop the slot and the publication.';
  const steps = [
    ...databases.map(
      ({ name, creation }) =>
        creation &&
        `Create the database${options.allDatabases ? ` ${name}` : ''}, with the owner ${creation.owner} and ${creation.locale}.`,
    ),
    roles.length > 0 && `Create the roles ${listed(roles)}.`,
    keyless.length > 0 && `Give ${listed(keyless)} a replica identity on the source, until --clean-up.`,
    options.seeded
      ? "Bring the target's schema and rows up to date, which deletes the rows that the source lacks, and follow the changes."
      : 'Copy the schema and the rows, and follow the changes.',
    'Compare the rows, and have pg_dump compare the schema.',
    `Stop writes for at most ${options.maxPause} s, and move them${options.allDatabases ? ', in all databases at once' : ''}.`,
    afterwards,
  ].filter((step) => typeof step === 'string');
  const versions = `From PostgreSQL ${first.versions.source} to ${first.versions.target}:`;
  return [
    ...(options.allDatabases
      ? [versions, ...databases.map((each) => `  ${each.name}: ${sizeOf(each)}`), '']
      : [`${versions} ${sizeOf(first)}.`]),
    ...steps.map((step, place) => hanging(`  ${place + 1}. `, 5, step)),
    ...(leftOut.length > 0 ? [hanging('', 0, `These are left out: ${listed(leftOut)}.`)] : []),
    ...findingsView(findings),
  ];
}
