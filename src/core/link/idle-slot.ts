import { type Context, slotOf } from '../model/context.ts';
import { critical, type Finding, warning } from '../model/finding.ts';
import { PROVIDER_FACTS } from '../model/provider.ts';
import type { Slot, SourceState } from '../model/snapshot.ts';

/** With less of its time left than this, the slot is worth waking someone for. */
const URGENT_SHARE = 1 / 4;

/** After how long the source gives up a slot that nothing reads, and what does that. */
function idleLimit({ hosting, idleSlotTimeoutSeconds }: SourceState): { seconds: number; by: string } | undefined {
  const provider = hosting && PROVIDER_FACTS[hosting];
  const limits = [
    { seconds: idleSlotTimeoutSeconds ?? 0, by: 'idle_replication_slot_timeout invalidates' },
    { seconds: provider?.idleSlotSeconds ?? 0, by: `${provider?.name} drops` },
  ];
  return limits.filter(({ seconds }) => seconds > 0).toSorted((one, other) => one.seconds - other.seconds)[0];
}

/** Will the source give up the slot if the link stays as it is? A stream that is paused or stalled leaves it inactive. */
export function checkIdleSlot(context: Context): Finding[] {
  const { spec, state, snapshot, now } = context;
  const slot = slotOf(context);
  const limit = snapshot.source && idleLimit(snapshot.source);
  if (!slot || !limit || slot.lost || slot.activePid !== null || state.resync || state.phase !== 'running') return [];
  // Before 17 the server does not say since when.
  const since = slot.inactiveSince ?? state.stream.stop?.at ?? state.stream.troubleSince;
  if (since === undefined) return [];
  const endsAt = since + limit.seconds * 1000;
  const message = `${limit.by} a slot that stays inactive for ${describeDuration(limit.seconds)}. The link's will have been by ${new Date(endsAt).toISOString()}, and it then takes a resync.`;
  const remedy = state.paused
    ? `Let the stream run before then: replorch resume ${spec.name}`
    : `Get the stream flowing before then. To see what stops it: replorch plan ${spec.name}`;
  const isUrgent = endsAt - now < URGENT_SHARE * limit.seconds * 1000;
  return [(isUrgent ? critical : warning)('wal-retained', message, remedy)];
}

function describeDuration(seconds: number): string {
  return seconds % 3600 === 0 ? `${seconds / 3600} h` : `${seconds} s`;
}

const INVALIDATIONS: Record<string, string> = {
  idle_timeout: 'for it was inactive for longer than idle_replication_slot_timeout',
  wal_removed: 'and the WAL that it needs is gone',
};

/** What has become of a slot that is lost. It follows the slot's name in a sentence. */
export function fateOf(slot: Slot | undefined, source: SourceState | undefined): string {
  if (slot?.lost) {
    const reason = slot.invalidationReason;
    const explanation = INVALIDATIONS[reason ?? 'wal_removed'];
    return `was invalidated${reason ? ` (${reason})` : ''}${explanation ? `, ${explanation}` : ''}`;
  }
  const provider = source?.hosting && PROVIDER_FACTS[source.hosting];
  return provider?.idleSlotSeconds
    ? `was dropped, as ${provider.name} does with one that stays inactive for ${describeDuration(provider.idleSlotSeconds)}`
    : 'was dropped';
}
