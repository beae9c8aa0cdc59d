import { type Context, isOwnDatabase, linkSlots, type Observation, slotOf } from '../model/context.ts';
import { critical, type Finding, info, warning } from '../model/finding.ts';
import { bytesBetween } from '../model/lsn.ts';
import { isRds } from '../model/provider.ts';
import { isRdsSlotName } from '../model/snapshot.ts';
import type { Sample } from '../model/state.ts';
import type { Report } from '../model/status.ts';
import { literal } from '../sql/quote.ts';

const RECENT_SAMPLES = 6;
const RECENT_SPACING_MS = 2000;
const OLDER_SPACING_MS = 5 * 60_000;
const HISTORY_MS = 2 * 3_600_000;

function sampleOf(observation: Observation): Sample | undefined {
  const slot = slotOf(observation);
  const { source } = observation.snapshot;
  if (!source || !slot?.confirmedLsn || slot.lost) return undefined;
  return { at: observation.now, lagBytes: bytesBetween(slot.confirmedLsn, source.flushLsn), retainedBytes: slot.retainedBytes };
}

/** Keeps the last few samples, for the growth rate, and before them the peak of each period. */
export function takeSample(observation: Observation): void {
  const { state, now } = observation;
  const sample = sampleOf(observation);
  if (!sample || now - (state.samples.at(-1)?.at ?? 0) < RECENT_SPACING_MS) return;
  const samples = [...state.samples, sample].filter(({ at }) => now - at <= HISTORY_MS);
  state.samples = [...peaksOf(samples.slice(0, -RECENT_SAMPLES)), ...samples.slice(-RECENT_SAMPLES)];
}

/** The highest of each figure in each period, at the time of its highest lag. */
function peaksOf(samples: readonly Sample[]): Sample[] {
  const peaks = new Map<number, Sample>();
  for (const sample of samples) {
    const period = Math.floor(sample.at / OLDER_SPACING_MS);
    const peak = peaks.get(period) ?? sample;
    const retainedBytes = Math.max(peak.retainedBytes, sample.retainedBytes);
    peaks.set(period, { ...(sample.lagBytes > peak.lagBytes ? sample : peak), retainedBytes });
  }
  return [...peaks.values()];
}

export type WalFigures = Pick<Report, 'lagBytes' | 'slotRetainedBytes' | 'walGrowthBytesPerSecond' | 'secondsUntilSlotLimit'>;

export function walFigures(observation: Observation): WalFigures {
  const sample = sampleOf(observation);
  const earlier = observation.state.samples
    .slice(-RECENT_SAMPLES)
    .find(({ at }) => observation.now - at >= RECENT_SPACING_MS / 2);
  const growth =
    sample && earlier ? Math.round(((sample.retainedBytes - earlier.retainedBytes) * 1000) / (sample.at - earlier.at)) : null;
  const room = slotOf(observation)?.safeBytes ?? null;
  return {
    lagBytes: sample?.lagBytes ?? null,
    slotRetainedBytes: sample?.retainedBytes ?? null,
    walGrowthBytesPerSecond: growth,
    secondsUntilSlotLimit: room !== null && growth !== null && growth > 0 ? Math.max(0, Math.round(room / growth)) : null,
  };
}

export function formatBytes(bytes: number): string {
  const units = ['bytes', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${units[power]}`;
}

function formatSeconds(seconds: number): string {
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} minutes` : `${Math.round(seconds / 3600)} hours`;
}

/** The most that one of the link's slots holds. A first copy has slots of its own. */
export function retainedBytesOf(context: Context): number {
  return Math.max(0, ...linkSlots(context).map(({ lost, retainedBytes }) => (lost ? 0 : retainedBytes)));
}

const LIMIT_IS_NEAR_SECONDS = 3600;

/** Is the link's slot filling the source's disk, or about to be invalidated or released? */
export function checkRetainedWal(context: Context): Finding[] {
  const { spec, state, snapshot } = context;
  const retained = retainedBytesOf(context);
  const { walGrowthBytesPerSecond: growth, secondsUntilSlotLimit: untilInvalid } = walFigures(context);
  const room = slotOf(context)?.safeBytes ?? null;
  const releaseAt = state.release ? undefined : spec.releaseAtBytes;
  const isGrowing = growth !== null && growth > 0;
  const untilRelease = releaseAt && isGrowing ? Math.max(0, Math.round((releaseAt - retained) / growth)) : null;

  // A flowing stream lets go of WAL in steps, so its growth in between says nothing about a limit.
  const isStopped = state.stream.troubleSince !== undefined || !snapshot.subscriber;
  const isDueSoon = [untilInvalid, untilRelease].some((seconds) => seconds !== null && seconds < LIMIT_IS_NEAR_SECONDS);
  const isLimitNear = (room !== null && room <= 0) || (isStopped && isDueSoon);
  // A release must not come unannounced where releaseAtBytes is the lower of the two.
  const isHalfwayToRelease = releaseAt !== undefined && retained > releaseAt / 2;
  if (retained === 0 || !(retained > spec.maxRetainedBytes || isHalfwayToRelease || isLimitNear)) return [];

  const message = [
    `The link's slot holds ${formatBytes(retained)} of WAL on the source; maxRetainedBytes is ${formatBytes(spec.maxRetainedBytes)}.`,
    isGrowing && `It grows by ${formatBytes(growth)} a second.`,
    untilInvalid !== null && `At that rate max_slot_wal_keep_size invalidates it in ${formatSeconds(untilInvalid)}.`,
    releaseAt && `The link will be released at ${formatBytes(releaseAt)}, which is its releaseAtBytes.`,
    untilRelease !== null && `At that rate the release comes in ${formatSeconds(untilRelease)}.`,
    room === null &&
      !releaseAt &&
      'Neither max_slot_wal_keep_size nor releaseAtBytes is set, so it grows until the disk is full.',
  ];
  const remedy = `Get the stream flowing, or end a long transaction on the source. If the disk is at risk, drop the slot now and resync later: replorch release ${spec.name}${spec.adopt ? ' --adopted' : ''}`;
  const isUrgent = isLimitNear || retained > 2 * spec.maxRetainedBytes;
  return [(isUrgent ? critical : warning)('wal-retained', message.filter(Boolean).join(' '), remedy)];
}

/** Does a slot that nobody reads hold WAL on the same server? */
export function checkOrphanSlots(context: Context): Finding[] {
  const { spec, snapshot } = context;
  if (!snapshot.source || !snapshot.neighbours || !isOwnDatabase(context, 'source')) return [];
  const owned = new Set([...snapshot.neighbours.map(({ slotName }) => slotName), ...linkSlots(context).map(({ name }) => name)]);
  return snapshot.source.slots
    .filter((slot) => slot.activePid === null && !slot.managed && !owned.has(slot.name))
    .map(({ name, retainedBytes }) => {
      const message = `The source's slot ${name} is inactive, belongs to no link and holds ${formatBytes(retainedBytes)} of WAL.`;
      const remedy =
        isRds(snapshot.source?.hosting) && isRdsSlotName(name)
          ? 'None here: RDS made it for a read replica or a deployment, and drops it with that.'
          : `If nothing will read it again, run on the source: SELECT pg_drop_replication_slot(${literal(name)});`;
      return (retainedBytes > spec.maxRetainedBytes ? warning : info)('orphan-slot', message, remedy);
    });
}
