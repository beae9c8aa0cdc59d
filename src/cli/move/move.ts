import { formatLocation } from '../../client/wording/condition.ts';
import type { Endpoint } from '../../core/model/credential.ts';
import { digest } from '../../core/model/digest.ts';
import { isExcludedTable } from '../../core/model/exclusions.ts';
import { listsSchema } from '../../core/model/spec.ts';
import type { QualifiedName } from '../../core/sql/quote.ts';
import type { Ends } from '../../postgres/move/contents.ts';
import type { Context } from '../context.ts';
import { cutoverUnderWay, type Several } from '../cutover/attend.ts';
import type { MoveOptions } from './options.ts';
import type { ClusterRecord, MoveRecord } from './record.ts';

/** One run of the command. `ends` are the two URLs in their order, whichever way writes move. */
export interface Run extends Context {
  ends: Ends;
  options: MoveOptions;
  signal: AbortSignal;
  /** Set with --all-databases. */
  cluster: ClusterRecord | undefined;
}

/** The same for one database, which has a link of this name. */
export interface Move extends Run {
  name: string;
  record: MoveRecord;
}

/** The databases that switch together. What belongs to all of them is stored with the first. */
export type Moves = Several<Move>;

/** All that is needed to look at the two servers. */
export type Subject = Pick<Move, 'name' | 'ends' | 'options' | 'record'>;

export function linkNameOf({ source, target }: Ends): string {
  return `move_${digest([formatLocation(source), formatLocation(target)]).slice(0, 8)}`;
}

/** The same two logins, in another database. */
export function inDatabase({ source, target }: Ends, database: string): Ends {
  return { source: { ...source, database }, target: { ...target, database } };
}

export function credentialsOf({ name, options }: Pick<Move, 'name' | 'options'>): Record<End, string> {
  const prefix = options.allDatabases ? `memory:${name}-` : 'memory:';
  return { source: `${prefix}source`, target: `${prefix}target` };
}

export type End = keyof Ends;

export const otherEnd = (end: End): End => (end === 'source' ? 'target' : 'source');

/** The two databases in the direction in which this run is to move the writes. */
export function heading({ ends, options }: Pick<Move, 'ends' | 'options'>): Ends {
  return options.back ? { source: ends.target, target: ends.source } : ends;
}

/** A cutover turns the link round once it has taken the old stream down, unless it keeps no way back. */
export async function primaryOf({ client, name }: Pick<Move, 'client' | 'name'>): Promise<End> {
  // The job is read on both sides of the link, since the service may turn that round in between.
  const stepOf = async (): Promise<string | undefined> => (await cutoverUnderWay(client, name))?.cutover?.step;
  for (;;) {
    const [step, { direction, status }] = [await stepOf(), await client.get(name)];
    const hasLeftSource = status === 'cut-over' || step === 'finishing';
    if (step === (await stepOf())) return (direction === 'reversed') === hasLeftSource ? 'source' : 'target';
  }
}

export interface Scope {
  schemas: string[];
  exclude: string[];
}

/** A later run keeps the scope of the first, unless it names another. */
export function scopeOf({ options, record }: Pick<Move, 'options' | 'record'>): Scope {
  const exclude = new Set([...(options.exclude ?? record.now.exclude), ...record.now.providersOwn.exclude]);
  return { schemas: options.schema ?? record.now.schemas, exclude: [...exclude] };
}

export function ignoresOf({ options, record }: Pick<Move, 'options' | 'record'>): string[] {
  return [...(options.ignore ?? []), ...record.now.providersOwn.ignore];
}

/** What a question calls one side: the database, or with --all-databases the server. */
export function placeOf({ options }: Pick<Run, 'options'>, endpoint: Endpoint): string {
  return options.allDatabases ? `every database of ${endpoint.host}:${endpoint.port}` : formatLocation(endpoint);
}

export function isLeftOut(scope: Scope, table: QualifiedName): boolean {
  return !listsSchema(scope, table.schema) || isExcludedTable(scope, table);
}
