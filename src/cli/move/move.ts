import { isExcludedTable } from '../../core/model/exclusions.ts';
import { listsSchema } from '../../core/model/spec.ts';
import type { QualifiedName } from '../../core/sql/quote.ts';
import type { Ends } from '../../postgres/move/contents.ts';
import type { Context } from '../context.ts';
import { cutoverUnderWay } from '../cutover/attend.ts';
import type { MoveOptions } from './options.ts';
import type { MoveRecord } from './record.ts';

export const CREDENTIALS = { sourceCredentialId: 'memory:source', subscriberCredentialId: 'memory:target' };

/** One run of the command. `ends` are the two URLs in their order, whichever way writes move. */
export interface Move extends Context {
  name: string;
  ends: Ends;
  options: MoveOptions;
  record: MoveRecord;
  signal: AbortSignal;
}

export type End = keyof Ends;

export const otherEnd = (end: End): End => (end === 'source' ? 'target' : 'source');

/** The two databases in the direction in which this run is to move the writes. */
export function heading({ ends, options }: Pick<Move, 'ends' | 'options'>): Ends {
  return options.back ? { source: ends.target, target: ends.source } : ends;
}

/** A cutover turns the link round once it has taken the old stream down, unless it keeps no way back. */
export async function primaryOf({ client, name }: Move): Promise<End> {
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
  return { schemas: options.schema ?? record.now.schemas, exclude: options.exclude ?? record.now.exclude };
}

export function isLeftOut(scope: Scope, table: QualifiedName): boolean {
  return !listsSchema(scope, table.schema) || isExcludedTable(scope, table);
}
