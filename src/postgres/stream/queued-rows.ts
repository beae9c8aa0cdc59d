import type { Table } from '../../core/model/structure.ts';
import type { Change, Row } from './transactions.ts';

/** The columns of a queued change as the subscriber is given it, to look for the rows that it collides with. */
export const QUEUED_COLUMNS = 'place int8, target oid, inserts bool, before jsonb, after jsonb, unset jsonb';

/** Turns changes into JSON records of `QUEUED_COLUMNS`. They may come in several batches, and are numbered throughout. */
export class QueuedRows {
  /** The tables that the records so far write to. */
  readonly targets = new Set<Table>();
  readonly #truncated = new Set<Table>();
  readonly #targetOf: (change: Change) => Table | undefined;
  #place = 0;

  /** `targetOf` gives no table for a change that cannot collide. */
  constructor(targetOf: (change: Change) => Table | undefined) {
    this.#targetOf = targetOf;
  }

  toJson(changes: Change[]): string {
    return JSON.stringify(changes.flatMap((change) => this.#recordOf(change)));
  }

  #recordOf(change: Change): object[] {
    const { kind, before, after } = change;
    const [place, target] = [this.#place++, this.#targetOf(change)];
    if (!target) return [];
    // After a TRUNCATE none of the subscriber's rows is left to be in the way.
    if (kind === 'truncate') this.#truncated.add(target);
    if (this.#truncated.has(target)) return [];
    if (after) this.targets.add(target);
    const inserts = kind === 'insert';
    const unset = inserts && after ? unsetColumns(target, after) : {};
    return [{ place, target: target.oid, inserts, before: asObject(before), after: asObject(after), unset }];
  }
}

/** An INSERT leaves NULL in a column that is not sent and has no default, which a partial index may ask for. */
function unsetColumns({ columns }: Table, row: Row): Record<string, null> {
  const unset = columns.filter(({ name, expression, identity }) => !row.has(name) && expression === null && !identity);
  return Object.fromEntries(unset.map(({ name }) => [name, null]));
}

const asObject = (row: Row | undefined): object | undefined => row && Object.fromEntries(row);
