import { mildest } from './action.ts';
import { type Observation, sourcePosition } from './context.ts';
import { columnAt, primaryKey, type Table } from './structure.ts';
import { SUSPICION_REASONS, type SuspicionCode } from './suspicion-reasons.ts';
import { isReplicated, type Suspicion, type TableState } from './table-state.ts';
/** Why the rows of the source's table with this OID may differ. */
export type NewSuspicion = { table: number } & Pick<
  Suspicion,
  'code' | 'reason' | 'level' | 'attnum' | 'partition' | 'precaution' | 'leftovers'
>;

/** `name` takes the place of `%` in the reason's text. */
type Details = Partial<Omit<NewSuspicion, 'table' | 'code' | 'reason'>> & { name?: string };

export function suspectRows(table: number, code: SuspicionCode, { name = '', ...details }: Details = {}): NewSuspicion {
  const [known, text] = SUSPICION_REASONS[code];
  return { table, code, reason: text.replace('%', () => name), ...known, ...details };
}

/** One column's values may be wrong. If rows are found by that column, UPDATE and DELETE have missed theirs. */
export function suspectColumn(table: Table, attnum: number, code: SuspicionCode, details: Details = {}): NewSuspicion[] {
  const whole = suspectRows(table.oid, code, { ...details, level: 'follow', leftovers: 'deleted' });
  if (table.identityColumns.includes(columnAt(table, attnum)?.name ?? '')) return [whole];
  const column = suspectRows(table.oid, code, { ...details, attnum });
  return table.identity === 'full' && !primaryKey(table) ? [column, whole] : [column];
}

export function isFor({ code }: Suspicion, wanted: SuspicionCode): boolean {
  return code === wanted;
}

/** Records in a draft that rows may differ. A job that is already under way cannot answer it. */
export function markSuspect(draft: Observation, suspicions: readonly NewSuspicion[]): void {
  for (const { table, ...raised } of suspicions) {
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

export function findSuspicion(
  stored: TableState | undefined,
  { attnum, partition, code }: Omit<NewSuspicion, 'table'>,
): Suspicion | undefined {
  return stored?.data.suspicions.find((each) => each.attnum === attnum && each.partition === partition && each.code === code);
}
