import { removals } from '../core/data/row-conflicts.ts';
import { type ConflictView, ROWS_SHOWN } from '../core/model/collision.ts';
import type { Context } from '../core/model/context.ts';
import { excludedColumns, mayHaveExcludedColumns } from '../core/model/exclusions.ts';
import { actionIdOf } from '../core/model/proposal.ts';
import { type MappedTable, mappedColumns } from '../core/model/table-pair.ts';
import { withConnections } from './connections.ts';
import { assertObserved } from './inspect.ts';
import { assertActive, getLink } from './lease.ts';
import { observe } from './observe.ts';
import type { Call, Services } from './services.ts';

/** The rows that the stream is stalled on, and those that it will meet next. They are read for this answer alone, and nothing keeps them. */
export async function readConflicts(
  services: Services,
  name: string,
  call: Call,
): Promise<Record<'conflicts' | 'ahead', ConflictView[]>> {
  const link = await getLink(services, name);
  assertActive(link);
  return withConnections(services, link, call.deadline, async (connections) => {
    const context = await observe(connections);
    assertObserved(context);
    const lsn = context.snapshot.stalled?.lsn ?? '';
    const conflicts: ConflictView[] = [];
    const ahead: ConflictView[] = [];
    for (const { pair, conflict, keys, isAhead, proposal } of removals(context)) {
      const all = pair.subscriber.columns.map((column) => column.name);
      const columns = all.filter((column) => mayShow(context, pair, column));
      const withheld = all.filter((column) => !columns.includes(column));
      const sourceRows = isAhead ? [] : (conflict.sourceRows ?? []);
      const query = { target: pair.subscriber, keys: keys.slice(0, ROWS_SHOWN), sourceRows, columns };
      const rows = await connections.databases.readCollisions(query);
      const subject = { table: pair.name, constraint: conflict.constraint, actionId: actionIdOf(proposal), lsn };
      (isAhead ? ahead : conflicts).push({ ...subject, count: keys.length, columns, withheld, rows });
    }
    return { conflicts, ahead };
  });
}

/** A column that is not replicated may still hold, under any name, what was copied before it was excluded. */
function mayShow(context: Context, pair: MappedTable, name: string): boolean {
  if (pair.subscriber.unreadable.includes(name)) return false;
  if (!mayHaveExcludedColumns(context, pair.source)) return true;
  const source = mappedColumns(pair).find(({ subscriber }) => subscriber.name === name)?.source;
  return source !== undefined && !excludedColumns(context, pair.source).includes(source);
}
