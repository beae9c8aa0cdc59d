import { strictest } from '../model/action.ts';
import { type Context, isFullyObserved } from '../model/context.ts';
import { type LinkState, tableOidsOf } from '../model/state.ts';
import { columnAt, lookupKey } from '../model/structure.ts';
import { findSuspicion, markSuspect, type NewSuspicion, suspectRows } from '../model/suspicion.ts';
import type { SuspicionCode } from '../model/suspicion-reasons.ts';
import type { TablePair } from '../model/table-pair.ts';
import { suspicionsOfChanges } from './changed-catalogs.ts';
import { suspicionsOfColumns } from './changed-columns.ts';
import { suspicionsOfTypes } from './changed-types.ts';
import { suspicionsOfFirstRows } from './first-rows.ts';
import { lastingFaults, mergedRows } from './lasting-faults.ts';
import { suspicionsOfStream } from './moved-stream.ts';

// Taking in a snapshot only records what is there. What that means for the rows is judged here, from the state before and after.
// Besides this, only the write counters and an action's own effects make a table suspect.

/** Marks the tables of a draft that has taken in a snapshot. `isOtherDatabase` says that one side has just been replaced. */
export function suspectTables(draft: Context, before: LinkState, isOtherDatabase: boolean): void {
  const { state, pairs } = draft;
  const mark = (suspicions: readonly NewSuspicion[]): void => markSuspect(draft, suspicions);
  // A cause that lasts is seen again by every observation, and a job that is under way must still be able to answer it.
  const keep = (suspicions: readonly NewSuspicion[]): void =>
    mark(suspicions.filter((each) => !findSuspicion(state.tables[each.table], each)));
  const markAll = (code: SuspicionCode): void => mark(tableOidsOf(state).map((oid) => suspectRows(oid, code)));

  for (const pair of pairs) mark(suspicionsOfColumns(draft, before.tables[pair.source.oid], pair));
  mark(suspicionsOfTypes(draft, before));
  mark(suspicionsOfFirstRows(draft, before));
  // What was learned after the backup is lost, such as that a transaction was skipped or that a verify found a difference.
  if (before.restored && !state.restored) markAll('restored-registry');
  if (isOtherDatabase) markAll('other-database');
  mark(suspicionsOfStream(draft, before));
  for (const pair of pairs) {
    const earlier = before.tables[pair.source.oid];
    if (earlier) mark(suspicionsOfChanges(draft, earlier, pair));
    keep(lastingFaults(draft, pair));
    keep(mergedRows(draft, pair));
  }
  if (isFullyObserved(draft)) for (const pair of pairs) widenToRows(draft, pair);
}

/** A fill finds its rows by the key, so it cannot mend a column that has become part of that. It takes a repair of the table. */
function widenToRows(draft: Context, { source, stored: { data } }: TablePair): void {
  const ofKey = data.suspicions.filter(
    ({ attnum }) => attnum && lookupKey(source).includes(columnAt(source, attnum)?.name ?? ''),
  );
  if (ofKey.length === 0) return;
  data.suspicions = data.suspicions.filter((suspicion) => !ofKey.includes(suspicion));
  const ofRows = ofKey.map(
    ({ code, reason, precaution, level }): NewSuspicion => ({
      table: source.oid,
      code,
      reason,
      precaution,
      level: strictest(level, 'follow'),
      leftovers: 'deleted',
    }),
  );
  markSuspect(draft, ofRows);
}
