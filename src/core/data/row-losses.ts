import { type Cause, strongestCause } from '../model/cause.ts';
import type { Context } from '../model/context.ts';
import type { GateRequest } from '../model/gate.ts';
import { loss, type Origin, sideEffect } from '../model/hazard.ts';
import { originOfExtraRows, type TablePair } from '../model/table-pair.ts';
import type { Suspicion } from '../model/table-state.ts';
// What a job that writes rows can lose, and on whose say it would run.

export const READS_BOTH = sideEffect('Reads the whole table on both sides.');
const BRIEFLY_HOLDS_APPLY = sideEffect("Holds writes to the subscriber's table for a moment at a time. Readers go on.");

const CAUSE_OF_SUSPICION: Record<Suspicion['level'], Cause> = {
  routine: 'approved',
  additive: 'source-added',
  follow: 'source-changed',
  manual: 'mismatch',
};

/** Any one of the suspicions is enough for a job that answers them all. With none, only a verify has told of a difference. */
export function causeOfRepair(suspicions: readonly Suspicion[]): Cause {
  return strongestCause(...suspicions.map(({ level }) => CAUSE_OF_SUSPICION[level]));
}

function originOfValues({ stored }: TablePair): Origin {
  return stored.ownRows === 'written' ? 'subscriber' : 'source';
}

export function fillOf(pair: TablePair, suspicions: readonly Suspicion[]): GateRequest {
  const isOwnersColumn = !pair.stored.created && suspicions.some(({ level }) => level === 'manual');
  const origin = isOwnersColumn ? 'subscriber' : originOfValues(pair);
  const overwrites = loss('overwrites-rows', origin, "Overwrites the columns' values with the source's.");
  return { cause: causeOfRepair(suspicions), hazards: [BRIEFLY_HOLDS_APPLY, overwrites] };
}

/** A row that only the subscriber has goes unasked only where the source is known to have deleted rows. */
export function repairOf(
  context: Context,
  pair: TablePair,
  suspicions: readonly Suspicion[],
  isOfPartition: boolean,
): GateRequest & { deletes: boolean } {
  const causeOfDeleting = causeOfRepair(suspicions.filter(({ leftovers }) => leftovers === 'deleted'));
  const origin = originOfExtraRows(context, pair);
  const costsNoApproval = origin === 'source' && causeOfDeleting === causeOfRepair(suspicions);
  if (!isOfPartition && (pair.stored.data.difference?.extra || costsNoApproval)) {
    const deletion = loss('deletes-rows', origin, 'Overwrites rows that differ and removes those that the source lacks.');
    return { deletes: true, cause: causeOfDeleting, hazards: [BRIEFLY_HOLDS_APPLY, deletion] };
  }
  const overwriting = loss('overwrites-rows', originOfValues(pair), 'Overwrites rows that differ, and removes none.');
  return { deletes: false, cause: causeOfRepair(suspicions), hazards: [BRIEFLY_HOLDS_APPLY, overwriting] };
}
