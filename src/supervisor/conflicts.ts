import { rowConflicts } from '../core/data/row-conflicts.ts';
import { type ConflictView, ROWS_SHOWN } from '../core/model/collision.ts';
import type { Context } from '../core/model/context.ts';
import { excludedColumns, mayHaveExcludedColumns } from '../core/model/exclusions.ts';
import { type MappedTable, mappedColumns } from '../core/model/table-pair.ts';
import { withConnections } from './connections.ts';
import { assertObserved } from './inspect.ts';
import { assertActive, getLink } from './lease.ts';
import { observe } from './observe.ts';
import type { Call, Services } from './services.ts';

/** The rows that the stream is stalled on. They are read for this answer alone, and nothing keeps them. */
export async function readConflicts(services: Services, name: string, call: Call): Promise<ConflictView[]> {
  const link = await getLink(services, name);
  assertActive(link);
  return withConnections(services, link, call.deadline, async (connections) => {
    const context = await observe(connections);
    assertObserved(context);
    const { stalled } = context.snapshot;
    if (!stalled) return [];
    const views: ConflictView[] = [];
    for (const { pair, conflict } of rowConflicts(context)) {
      const { constraint, keys, sourceRows = [] } = conflict;
      const all = pair.subscriber.columns.map((column) => column.name);
      const columns = all.filter((column) => mayShow(context, pair, column));
      const withheld = all.filter((column) => !columns.includes(column));
      const query = { target: pair.subscriber, keys: keys.slice(0, ROWS_SHOWN), sourceRows, columns };
      const rows = await connections.databases.readCollisions(query);
      views.push({ table: pair.name, constraint, lsn: stalled.lsn, count: keys.length, columns, withheld, rows });
    }
    return views;
  });
}

/** A column that is not replicated may still hold, under any name, what was copied before it was excluded. */
function mayShow(context: Context, pair: MappedTable, name: string): boolean {
  if (pair.subscriber.unreadable.includes(name)) return false;
  if (!mayHaveExcludedColumns(context, pair.source)) return true;
  const source = mappedColumns(pair).find(({ subscriber }) => subscriber.name === name)?.source;
  return source !== undefined && !excludedColumns(context, pair.source).includes(source);
}
