import { mildest, strictest } from './action.ts';
import type { Catalog } from './catalog.ts';
import { type Observation, sourcePosition } from './context.ts';
import type { LinkState } from './state.ts';
import { columnAt, primaryKey, type Table } from './structure.ts';
import { isReplicated, type Suspicion, type TableState } from './table-state.ts';

export const UNPROVED_COPY = 'its first copy is not proved complete';

/** Why the rows of the source's table with this OID may differ. */
export type Grounds = { table: number } & Pick<
  Suspicion,
  'reason' | 'level' | 'attnum' | 'partition' | 'precaution' | 'leftovers'
>;

/** Rows may be missing or wrong. */
export function suspectRows(table: number, reason: string, rest: Partial<Grounds> = {}): Grounds {
  return { table, reason, level: 'follow', ...rest };
}

/** Something changed that is not known to be harmless. A verify finds out. */
export function unexplained(table: number, reason: string, leftovers: Grounds['leftovers'] = 'possible'): Grounds {
  return suspectRows(table, reason, { precaution: 'unexplained', leftovers });
}

/** The same for an everyday event that is no sign of a lost DELETE. A table that several sources feed then needs no person. */
export function routineCheck(table: number, reason: string): Grounds {
  return suspectRows(table, reason, { precaution: 'unexplained' });
}

/** One column's values may be wrong. If rows are found by that column, UPDATE and DELETE have missed theirs. */
export function suspectColumn(table: Table, attnum: number, reason: string, rest: Partial<Grounds> = {}): Grounds[] {
  const whole = suspectRows(table.oid, reason, { precaution: rest.precaution, leftovers: 'deleted' });
  if (table.identityColumns.includes(columnAt(table, attnum)?.name ?? '')) return [whole];
  const column = suspectRows(table.oid, reason, { ...rest, attnum });
  return table.identity === 'full' && !primaryKey(table) ? [column, whole] : [column];
}

/** A fill finds its rows by the key, so it cannot mend a column that has become part of that. It takes a repair of the table. */
export function suspectRowsOfKeyColumns(draft: Observation, source: Catalog): void {
  for (const [oid, stored] of Object.entries(draft.state.tables)) {
    const table = stored.data.suspicions.length > 0 && isReplicated(stored) && source.table(Number(oid));
    if (!table) continue;
    const key = table.identityColumns.length > 0 ? table.identityColumns : (primaryKey(table)?.columns ?? []);
    const ofKey = stored.data.suspicions.filter(({ attnum }) => attnum && key.includes(columnAt(table, attnum)?.name ?? ''));
    stored.data.suspicions = stored.data.suspicions.filter((suspicion) => !ofKey.includes(suspicion));
    for (const { reason, precaution, level } of ofKey)
      markSuspect(draft, suspectRows(table.oid, reason, { precaution, level: strictest(level, 'follow'), leftovers: 'deleted' }));
  }
}

/** Records in a draft that rows may differ. A job that is already under way cannot answer it. */
export function markSuspect(draft: Observation, ...grounds: Grounds[]): void {
  for (const { table, ...raised } of grounds) {
    const stored = draft.state.tables[table];
    if (!stored || !isReplicated(stored)) continue;
    const earlier = findSuspicion(stored, raised);
    const level = earlier ? mildest(earlier.level, raised.level) : raised.level;
    const leftovers = earlier?.leftovers === 'deleted' ? earlier.leftovers : (raised.leftovers ?? earlier?.leftovers);
    stored.data.suspicions = [
      ...stored.data.suspicions.filter((suspicion) => suspicion !== earlier),
      { ...raised, level, leftovers, position: sourcePosition(draft), serial: ++draft.state.lastSuspicion, tries: 0 },
    ];
  }
}

/** For a cause that lasts, and is seen again by every observation. */
export function keepSuspect(draft: Observation, ...grounds: Grounds[]): void {
  markSuspect(draft, ...grounds.filter((each) => !findSuspicion(draft.state.tables[each.table], each)));
}

export function tableOidsOf(state: LinkState): number[] {
  return Object.keys(state.tables).map(Number);
}

function findSuspicion(
  stored: TableState | undefined,
  { attnum, partition, reason }: Omit<Grounds, 'table'>,
): Suspicion | undefined {
  return stored?.data.suspicions.find((each) => each.attnum === attnum && each.partition === partition && each.reason === reason);
}

export const HISTORY_UNKNOWN = "a column's values in older rows were never replicated and cannot be derived";
export const NAMES_REUSED = 'columns changed names, so values may have gone to the wrong one';
