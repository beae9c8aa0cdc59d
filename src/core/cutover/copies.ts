import type { Context } from '../model/context.ts';
import type { DatabaseProperties, LateWrite, UnstreamedTable } from '../model/cutover.ts';
import { isExcludedTable } from '../model/exclusions.ts';
import { critical, type Finding, info, warning } from '../model/finding.ts';
import { grantReplicaRole } from '../model/grants.ts';
import { matchesAny, patternsOf } from '../model/patterns.ts';
import { NO_REMEDY } from '../model/remedy.ts';
import type { Side } from '../model/snapshot.ts';
import { listsSchema } from '../model/spec.ts';
import { formatTableName } from '../model/table-name.ts';
import { identifier, qualified } from '../sql/quote.ts';
import { acceptWith, LARGE_OBJECTS, stays } from './left-behind.ts';

// No stream carries unlogged tables, extensions' configuration tables and large objects. Under `mirror: all` a cutover copies them.

/** The `object` of a late write that can be anywhere. */
export const WHOLE_FENCE = 'fence';

export type TableCopy = Record<Side, UnstreamedTable>;

export interface Copies {
  tables: TableCopy[];
  largeObjects: boolean;
}

type Properties = Record<Side, DatabaseProperties>;

/** About how much of a changed table the pause compares in a second, and how much of pg_largeobject it looks through. */
const [TABLE_BYTES_PER_SECOND, LARGE_OBJECT_BYTES_PER_SECOND] = [25e6, 500e6];

/** pg_cron runs a job as soon as its row is there, so the subscriber gets those rows only once the switch is decided. */
export const actsAtOnce = ({ extension, name }: UnstreamedTable): boolean => extension === 'pg_cron' && name === 'job';

/** A trigger takes the table's owner. pg_cron's launcher would fail over and over if it could not write its log. */
export const isFenceable = ({ owned, extension, name }: UnstreamedTable): boolean =>
  owned && !(extension === 'pg_cron' && name === 'job_run_details');

const copiesAnything = ({ spec }: Context): boolean => spec.mirror === 'all' && !spec.merge;

/** Whether the link is meant to bring the table. An extension that the subscriber lacks has a finding of its own. */
function isAskedFor(context: Context, table: UnstreamedTable, { subscriber }: Properties): boolean {
  const { spec } = context;
  const isListed = table.extension === null ? listsSchema(spec, table.schema) : subscriber.extensions.includes(table.extension);
  return copiesAnything(context) && isListed && !isExcludedTable(spec, table);
}

/** Why a table cannot be copied, and what to do about it. */
function obstacleTo(context: Context, source: UnstreamedTable, subscriber: UnstreamedTable): [string, string] | undefined {
  const server = context.snapshot.subscriber;
  const patterns = patternsOf(context.spec.excludeColumns, 3);
  const lacking = source.columns.filter((column) => !subscriber.columns.includes(column));
  if (source.columns.some((column) => matchesAny(patterns, [source.schema, source.name, column])))
    return ['the link excludes one of its columns', 'Copy the others yourself'];
  if (lacking.length > 0)
    return [`the subscriber's lacks the columns ${lacking.join(', ')}`, 'Give both sides the same version of it'];
  if (!source.readable || (source.extension === null && !source.owned))
    return ["the source's administrator does not own it", "Give that login its owner's rights"];
  if (server && !subscriber.writable) {
    const grant = `GRANT SELECT, INSERT, DELETE ON ${qualified(subscriber)} TO ${identifier(server.login.name)};`;
    return [`${server.login.name} may not write it on the subscriber`, `Run there: ${grant} Then try again`];
  }
  if (server && subscriber.hasTriggers && !server.bypassesTriggers && !actsAtOnce(source))
    return [
      'copying it would fire its triggers or foreign keys',
      `Run on the subscriber: ${grantReplicaRole(server)} Then try again`,
    ];
  return undefined;
}

/** What the cutover copies, and a finding for each thing that it should copy and cannot. */
export function planCopies(context: Context, properties: Properties): Copies & { obstacles: Finding[] } {
  const theirs = new Map(properties.subscriber.unstreamed.map((table) => [formatTableName(table), table]));
  const [tables, obstacles]: [TableCopy[], Finding[]] = [[], []];
  for (const source of properties.source.unstreamed.filter((each) => isAskedFor(context, each, properties))) {
    const table = formatTableName(source);
    const subscriber = theirs.get(table);
    const [cause, advice] = subscriber
      ? (obstacleTo(context, source, subscriber) ?? [])
      : ['the subscriber has no such table yet', 'Wait for the mirror to make it'];
    if (cause) obstacles.push(stays(`The rows of ${table} would stay behind: ${cause}.`, advice ?? '', { table }));
    else if (subscriber) tables.push({ source, subscriber });
  }
  const ofLargeObjects = checkLargeObjects(context, properties.source);
  return { tables, largeObjects: ofLargeObjects === undefined, obstacles: [...obstacles, ...(ofLargeObjects ?? [])] };
}

/** Undefined if they are copied. An excluded column may be all that guards one. */
function checkLargeObjects(context: Context, { largeObjects, largeObjectOwners }: DatabaseProperties): Finding[] | undefined {
  const subject = { object: LARGE_OBJECTS };
  if (!copiesAnything(context) || context.spec.excludeColumns?.length) {
    const message = `The source has ${largeObjects} large objects, which logical replication does not carry.`;
    return largeObjects > 0 ? [stays(message, 'Copy them with pg_dump', subject)] : [];
  }
  return largeObjectOwners.length === 0 ? undefined : [unreadableLargeObjects(largeObjectOwners)];
}

export function unreadableLargeObjects(owners: readonly string[]): Finding {
  const message = `The large objects would stay behind: the source's administrator may not read those of ${owners.join(', ')}.`;
  return stays(message, `Grant that login the roles ${owners.join(', ')}`, { object: LARGE_OBJECTS });
}

/** Without a mirror of everything, nobody has asked for an extension's rows. Most extensions have none. */
export function checkExtensionTables(context: Context, { unstreamed }: DatabaseProperties): Finding[] {
  const tables = copiesAnything(context) ? [] : unstreamed.filter(({ extension, bytes }) => extension !== null && bytes > 0);
  return tables.map((table) =>
    warning(
      'left-behind',
      `What you have added to ${formatTableName(table)}, of the extension ${table.extension}, stays behind.`,
      `A link with mirror: all brings it. To see it, run on the source: SELECT * FROM ${qualified(table)} ${table.filter};`,
      { table: formatTableName(table) },
    ),
  );
}

/** The fence refuses a job's writes, but not what it does outside the database. */
export function checkScheduledJobs(tables: readonly UnstreamedTable[]): Finding[] {
  if (!tables.some((table) => actsAtOnce(table) && table.bytes > 0)) return [];
  const message =
    "pg_cron's jobs start on the new primary at the switch. The old one goes on starting them too, and refuses their writes.";
  return [warning('caution', message, "Afterwards, take pg_cron out of the old primary's shared_preload_libraries.")];
}

/** Says what is copied, and warns if that can make the pause long. */
export function forecastCopies(
  tables: readonly UnstreamedTable[],
  { largeObjects, largeObjectBytes }: DatabaseProperties,
): Finding[] {
  const largest = tables.toSorted((one, other) => other.bytes - one.bytes);
  const names = largest.slice(0, 5).map(formatTableName);
  const things = [
    ...names,
    ...(tables.length > names.length ? [`${tables.length - names.length} more tables`] : []),
    ...(largeObjects > 0 ? [`${largeObjects} large objects`] : []),
  ];
  if (things.length === 0) return [];
  const message = `No stream carries ${things.join(', ')}. They are copied before the pause, and what changes of them inside it.`;
  const tableSeconds = tables.reduce((sum, { bytes }) => sum + bytes, 0) / TABLE_BYTES_PER_SECOND;
  const seconds = tableSeconds + (largeObjects > 0 ? largeObjectBytes / LARGE_OBJECT_BYTES_PER_SECOND : 0);
  if (seconds < 0.5) return [info('caution', message, NO_REMEDY)];
  const [first] = largest;
  const logging = first && tableSeconds >= 0.25 ? `, or run on the source: ALTER TABLE ${qualified(first)} SET LOGGED;` : '.';
  const remedy = `Allow for it with --max-pause${logging}`;
  return [warning('caution', `${message} That can add about ${Math.ceil(seconds)} s to the pause.`, remedy)];
}

/**
 * What the copy would overwrite on the subscriber, and may exist nowhere else. `lateWrites` are given if the subscriber is an old
 * primary. Otherwise all that it holds is its own, unless an earlier cutover has put it there.
 */
export function checkOverwrites(
  copies: Copies,
  subscriber: DatabaseProperties,
  lateWrites: readonly LateWrite[] | undefined,
): Finding[] {
  const unlogged = copies.tables.map((table) => table.subscriber).filter(({ extension }) => extension === null);
  const held = [
    ...unlogged.filter(({ bytes }) => bytes > 0).map(formatTableName),
    ...(subscriber.largeObjects > 0 ? [LARGE_OBJECTS] : []),
  ].map((object) => ({
    object,
    message: `The subscriber has ${object === LARGE_OBJECTS ? 'large objects' : `rows in ${object}`} of its own.`,
  }));
  const replaced = new Set(copies.tables.map(({ source }) => formatTableName(source)));
  if (copies.largeObjects) replaced.add(LARGE_OBJECTS);
  // With its fence open, anything may have been written.
  if (held.length > 0) replaced.add(WHOLE_FENCE);
  return (lateWrites ?? held)
    .filter(({ object }) => replaced.has(object))
    .map(({ object, message }) =>
      critical(
        'data-differs',
        `${message} The cutover would put the source's in place of that.`,
        `Save what you need of it, and ${acceptWith('data-differs', object)}`,
        { object },
      ),
    );
}
