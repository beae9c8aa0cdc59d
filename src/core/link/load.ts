import { type Context, isEstablished, type Observation, slotOf } from '../model/context.ts';
import { loss, sideEffect } from '../model/hazard.ts';
import { hasEnded, isActive, type Job } from '../model/job.ts';
import type { Proposal } from '../model/proposal.ts';
import { isShared, type TablePair } from '../model/table-pair.ts';
import { isReplicated } from '../model/table-state.ts';
import { supports } from '../model/versions.ts';

// A large first copy is made before there is a slot, so that the source keeps no WAL for it and it can be cut off anywhere.
// Its ranges are read at different times. A resync then makes the slot, and brings what has changed since.

/** Below this, the subscription's own copy is over before the loader's further passes would be. */
const LEAST_BYTES = 32 * 2 ** 20;
/** Those passes take as long for an empty table as copying this much does. */
const BYTES_PER_TABLE = 256 * 2 ** 10;

/** Whether the link has yet to begin its first copy, and could leave that to the loader. */
export function mayLoad(context: Context): boolean {
  const { spec, state, dialect } = context;
  const hasBegun = isEstablished(context) || state.resync || state.owns.slot || slotOf(context);
  return !hasBegun && spec.copyData && dialect.createSlot !== undefined && !context.pairs.some((pair) => isShared(context, pair));
}

export function usesLoader(context: Context): boolean {
  const { source, sizes } = context.snapshot;
  if (!mayLoad(context)) return false;
  // Reading by ctid takes SELECT on the whole table.
  const hasRanges = sizes?.isSelectable && supports(source, 'tidRangeScans');
  // What a publication of somebody else's leaves out would never be made up for.
  const isLarge =
    hasRanges &&
    sizes.bytes >= LEAST_BYTES + BYTES_PER_TABLE * context.pairs.length &&
    !source?.publication?.omits.some((each) => each !== 'truncate');
  return Boolean(context.spec.seeded || isLarge);
}

export function loadTables({ snapshot }: Context, pairs: readonly TablePair[], waitingFor: string | undefined): Proposal[] {
  const hasRows = pairs.some(({ subscriber }) => snapshot.nonEmpty?.includes(subscriber?.oid ?? 0));
  const replacesRows = loss(
    'deletes-rows',
    'subscriber',
    "The subscriber's rows become the source's, and any others are deleted.",
  );
  return pairs.map(({ name, source }) => ({
    kind: 'load-table',
    cause: 'requested',
    table: name,
    reason: 'The subscriber needs the rows. They are copied before the slot is made.',
    hazards: [
      sideEffect("Reads the whole table on the source. Rows that others write to the subscriber's table meanwhile are not kept."),
      ...(hasRows ? [replacesRows] : []),
    ],
    work: { job: 'resync', tableOid: source.oid, bytesToLoad: snapshot.sizes?.bytes ?? 0 },
    waitingFor,
  }));
}

/** Takes the job's tables into the link, and answers whether it has copied them all. */
export function trackLoad(draft: Observation, job: Job | undefined): boolean {
  for (const { oid } of job?.tables ?? []) {
    const stored = draft.state.tables[oid];
    if (stored && !isReplicated(stored)) stored.phase = 'copying';
  }
  if (!job || !isActive(job)) return true;
  return job.tables.map(({ oid }) => job.work.get(oid)).every((work) => work?.loaded || hasEnded(work));
}
