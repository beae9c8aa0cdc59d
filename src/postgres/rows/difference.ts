import { DIFFERENCE_KINDS, type DifferenceKind } from '../../core/model/row-task.ts';
import type { Comparison } from './comparison.ts';
import { type NullFill, nullFills } from './null-fills.ts';
import type { RowPair, RowVersion } from './row-versions.ts';

export interface Difference {
  missing: number;
  extra: number;
  changed: number;
}

export const NO_DIFFERENCE: Difference = { missing: 0, extra: 0, changed: 0 };

/** Copies of a row that have no equal on the other side. */
export interface Unmatched {
  rowVersion: RowVersion;
  copies: number;
}

export function sizeOf({ missing, extra, changed }: Difference): number {
  return missing + extra + changed;
}

export function sum(one: Difference, other: Difference): Difference {
  return { missing: one.missing + other.missing, extra: one.extra + other.extra, changed: one.changed + other.changed };
}

export function copiesIn(rows: { copies: number }[]): number {
  return rows.reduce((total, { copies }) => total + copies, 0);
}

/** The multiset `these` less the multiset `those`. */
export function unmatched(these: RowVersion[], those: RowVersion[]): Unmatched[] {
  if (these.length === 1 && those.length === 1 && these[0]?.copies === 1) {
    return these[0].digest === those[0]?.digest ? [] : [{ rowVersion: these[0], copies: 1 }];
  }
  const available = new Map<string, number>();
  for (const { digest, copies } of those) available.set(digest, (available.get(digest) ?? 0) + copies);
  return these.flatMap((rowVersion) => {
    const equals = available.get(rowVersion.digest) ?? 0;
    available.set(rowVersion.digest, Math.max(0, equals - rowVersion.copies));
    return rowVersion.copies > equals ? [{ rowVersion, copies: rowVersion.copies - equals }] : [];
  });
}

/** How the rows under one key differ, as far as the task cares. */
export function differenceOf(comparison: Comparison, { source, subscriber }: Omit<RowPair, 'key'>): Difference {
  const lacking = copiesIn(unmatched(source, subscriber));
  const surplus = copiesIn(unmatched(subscriber, source));
  const changed = Math.min(lacking, surplus);
  if (comparison.task.mode === 'prune') return { ...NO_DIFFERENCE, extra: source.length === 0 ? surplus : 0 };
  return relevantPart(comparison, { missing: lacking - changed, extra: surplus - changed, changed });
}

export function only(kinds: readonly DifferenceKind[], difference: Difference): Difference {
  const part = { ...NO_DIFFERENCE };
  for (const kind of kinds) part[kind] = difference[kind];
  return part;
}

export function relevantPart({ policy }: Comparison, difference: Difference): Difference {
  return only(policy.tracked, difference);
}

/** What a job reports of the differences found in a whole table. */
export function countedPart({ task, policy }: Comparison, found: Difference): Difference {
  if (!policy.countsFirst) return found;
  const changed = task.ignores.includes('changed') ? Math.min(found.missing, found.extra) : 0;
  const counted = DIFFERENCE_KINDS.filter((kind) => !task.ignores.includes(kind));
  return only(counted, { missing: found.missing - changed, extra: found.extra - changed, changed: found.changed + changed });
}

/** The part of the `difference` of `pair` that the task may repair. */
export function repairablePart(comparison: Comparison, pair: RowPair, difference: Difference): Difference {
  const part = only(comparison.policy.writable, difference);
  if (!comparison.policy.onlyNulls) return part;
  return { ...part, changed: Math.min(part.changed, copiesIn(nullFillsOf(comparison, pair))) };
}

export function nullFillsOf({ keyed }: Comparison, { source, subscriber }: RowPair): NullFill[] {
  return nullFills(unmatched(source, subscriber), unmatched(subscriber, source), keyed);
}
