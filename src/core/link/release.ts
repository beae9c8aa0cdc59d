import { type Context, isOwnDatabase } from '../model/context.ts';
import { isSwitching } from '../model/cutover.ts';
import { critical, type Finding, info, warning } from '../model/finding.ts';
import type { Proposal } from '../model/proposal.ts';
import { isRds } from '../model/provider.ts';
import { isRdsSlotName } from '../model/snapshot.ts';
import type { LinkState } from '../model/state.ts';
import type { TableState } from '../model/table-state.ts';
import { literal } from '../sql/quote.ts';
import { formatBytes, retainedBytesOf } from './retained-wal.ts';
import { checkSetUp, checkSubscriber } from './set-up.ts';
import { isTornDown, tearDown } from './tear-down.ts';

// A Blue/Green deployment refuses a server that publishes or subscribes, and Aurora's major upgrade one that has a logical slot.
// A slot that nobody reads fills the source's disk. A release takes down what a deletion would, and keeps the link for a resync.

/** From here on an adopted link's slot and subscription are the service's to drop, and to make again. */
export function releasing(state: LinkState, releasedAtLimit?: LinkState['releasedAtLimit']): LinkState {
  const owns = { ...state.owns, slot: true, subscription: true };
  return { ...state, release: 'dropping', releasedAtLimit, paused: true, owns, resync: undefined, failures: [], approved: [] };
}

/** Set if the slot holds more than `releaseAtBytes` allows. While writes are being switched, the slot may hold the last of them. */
export function exceededLimit(context: Context): LinkState['releasedAtLimit'] {
  const { spec, state, now } = context;
  const limitBytes = spec.releaseAtBytes;
  if (limitBytes === undefined || state.release || state.phase === 'deleting' || isSwitching(state.cutover)) return undefined;
  // Until the link has made or adopted its slot, one of that name is somebody else's.
  if (!isOwnDatabase(context, 'source') || !(state.owns.slot || spec.adopt)) return undefined;
  const retainedBytes = retainedBytesOf(context);
  return retainedBytes > limitBytes ? { at: now, retainedBytes, limitBytes } : undefined;
}

/** Ends a release, for a resync. If it came before the first copy, the resync brings those tables' rows too. */
export function returning(state: LinkState): LinkState {
  const awaitsRows = (table: TableState): boolean =>
    state.phase === 'provisioning' && table.phase === 'pending' && table.subscriberOid !== undefined;
  const tables = Object.entries(state.tables).map(([oid, table]) => [
    oid,
    awaitsRows(table) ? { ...table, phase: 'copying' } : table,
  ]);
  return { ...state, release: undefined, releasedAtLimit: undefined, paused: false, tables: Object.fromEntries(tables) };
}

/** Once it is done, nothing that turns up under the link's names is known to be the link's. */
export function withRelease(context: Context): LinkState {
  const { state, snapshot } = context;
  // A standby would not show the primary's slot.
  const isDone = state.release === 'dropping' && isTornDown(context) && !snapshot.source?.inRecovery;
  return isDone ? { ...state, release: 'done' } : state;
}

export function release(context: Context): Proposal[] {
  return context.state.release === 'dropping' ? tearDown(context) : [];
}

export function checkReleaseAtLimit({ spec, state: { releasedAtLimit } }: Context): Finding[] {
  if (!releasedAtLimit) return [];
  const { at, retainedBytes, limitBytes } = releasedAtLimit;
  const message = `The link was released at ${new Date(at).toISOString()} to save the source's disk: its slot held ${formatBytes(retainedBytes)} of WAL, and releaseAtBytes was ${formatBytes(limitBytes)}. The queued changes will not be replayed.`;
  const remedy = `Mend what stopped the rows. Then rebuild the stream, which makes the subscriber's rows equal to the source's: replorch resync ${spec.name}`;
  return [critical('released-at-limit', message, remedy)];
}

export function checkRelease(context: Context): Finding[] {
  const { spec, state, dialect } = context;
  if (state.release === 'dropping') {
    const message = 'The link is being released, and its slot or its subscription may still be there.';
    const remedy = `Both credentials must lead to the databases that the link ran on. Checks go on trying. To try now: replorch release ${spec.name}`;
    return [critical('released', message, remedy)];
  }
  const message = 'The link is released: it has no slot and no subscription, and no rows flow.';
  const remedy = `Once the servers are ready, rebuild the stream and repair the rows: replorch resync ${spec.name}`;
  return [warning('released', message, remedy), ...checkOtherSlots(context), ...(dialect.checkReleased?.(context) ?? [])];
}

/** A server that has taken another's place may lack a setting or a grant, and a stream that is half made would help nobody. */
export function checkReturn(context: Context): Finding[] {
  return [
    ...checkSetUp(context),
    ...checkSubscriber(context),
    ...context.dialect.checkSetUp(context).filter(({ code }) => code === 'missing-privilege'),
  ];
}

function checkOtherSlots(context: Context): Finding[] {
  const slots = isOwnDatabase(context, 'source') ? (context.snapshot.source?.slots ?? []) : [];
  return slots
    .filter(
      (slot) => slot.database !== null && !slot.managed && !(isRds(context.snapshot.source?.hosting) && isRdsSlotName(slot.name)),
    )
    .map(({ name }) =>
      info(
        'caution',
        `The source also has the logical slot ${name}, which would stop a Blue/Green switchover or Aurora's major upgrade.`,
        `Release the link that reads it. If nothing will read it again, run on the source: SELECT pg_drop_replication_slot(${literal(name)});`,
      ),
    );
}
