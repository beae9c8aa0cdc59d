import { FIRST_ROUTINE_MS, markForRoutine, ROUTINE_EVERY_MS, runsRoutine } from '../data/scheduled-verify.ts';
import { type Context, isAppliedThrough, isFullyObserved, type Observation, sourcePosition } from '../model/context.ts';
import { digest } from '../model/digest.ts';
import type { Side } from '../model/snapshot.ts';
import { type LinkState, tableEntries } from '../model/state.ts';
import { backOff } from '../model/stream.ts';
import { markSuspect, suspectRows } from '../model/suspicion.ts';
import { isShared, type TablePair } from '../model/table-pair.ts';
import type { Fingerprint, TableState } from '../model/table-state.ts';
import type { Sighting, WriteCounts, WriteWatch } from '../model/write-counts.ts';

// A table's surplus is the subscriber's count of writes less the source's. While only apply writes there, the surplus falls
// when the source writes, and comes back when the change arrives. It never stays above its baseline, the value that it had at rest.

const READ_EVERY_MS = 10_000;
/** A session that is at work reports its counts once a second. */
const AT_REST_MS = 1200;
/** One that has gone idle reports the rest within 10 s. */
const REPORTED_WITHIN_MS = 15_000;
const LONGEST_PATIENCE_MS = 3_600_000;
const ALARMS_FORGOTTEN_MS = 86_400_000;

type Counts = Record<Side, number>;

/** The OIDs of the tables and partitions whose counts are due to be read. Between full readings, most checks read none. */
export function tablesToCount(
  state: LinkState,
  now: number,
): { isEveryTable: boolean; oids: Record<Side, number[]> } | undefined {
  const isEveryTable = now - (state.writeWatch?.readAt ?? 0) >= READ_EVERY_MS;
  const oids: Record<Side, number[]> = { source: [], subscriber: [] };
  for (const [, stored] of tableEntries(state)) {
    if (!isEveryTable && !awaitsBaseline(stored)) continue;
    for (const { oid } of stored.fingerprint.source) oids.source.push(oid);
    for (const { oid } of stored.fingerprint.subscriber ?? []) oids.subscriber.push(oid);
  }
  return oids.source.length > 0 ? { isEveryTable, oids } : undefined;
}

function awaitsBaseline({ writes }: TableState): boolean {
  return writes === undefined;
}

/** Takes the snapshot's counts into the context's state, and makes a table suspect if someone else has written to it. */
export function trackWrites(context: Context, before: LinkState): void {
  const { state, snapshot, pairs, now } = context;
  const disturbed = disturbedTables(context);
  for (const { source, stored } of pairs) if (disturbed.has(source.oid)) stored.writes = undefined;
  // A stall can come and go between two readings, so every check looks for one.
  state.writeWatch &&= withRetries(context, state.writeWatch);
  const { isEveryTable, source, subscriber } = snapshot.writes ?? {};
  if (!source || !subscriber || !isFullyObserved(context)) return;

  const isCounting = source.epoch !== null && subscriber.epoch !== null;
  const epoch = digest([source.epoch, subscriber.epoch]);
  const earlier = state.writeWatch;
  const isSameEpoch = earlier?.epoch === epoch;
  if (!isSameEpoch) for (const { stored } of pairs) stored.writes = undefined;
  const watch: WriteWatch = {
    workerPid: snapshot.subscriber?.subscription?.workerPid ?? undefined,
    ...earlier,
    epoch,
    readAt: isEveryTable ? now : (earlier?.readAt ?? 0),
    nextRoutineAt: earlier?.nextRoutineAt ?? now + FIRST_ROUTINE_MS,
    sightings: {},
  };
  const linkTotal = Object.values(subscriber.byTable).reduce((sum, count) => sum + count, 0);
  const isRoutineDue = isEveryTable && now >= watch.nextRoutineAt && runsRoutine(context);
  if (isRoutineDue) watch.nextRoutineAt = now + ROUTINE_EVERY_MS;

  for (const pair of pairs) {
    const { oid } = pair.source;
    const { stored } = pair;
    // The tables to read were chosen by the state as it was, so a partition that has just been found is not among them.
    const asked = before.tables[oid];
    const seen = isSameEpoch && !disturbed.has(oid) ? earlier.sightings[oid] : undefined;
    if (!asked || !(isEveryTable || awaitsBaseline(asked))) {
      if (seen) watch.sightings[oid] = seen;
      continue;
    }
    const counts = { source: countOf(source, asked, 'source'), subscriber: countOf(subscriber, asked, 'subscriber') };
    if (isRoutineDue) markForRoutine(stored, isCounting ? digest([epoch, counts]) : String(now), now);
    if (disturbed.has(oid) || (!seen && isAtBaseline(stored, counts) && partsOf(asked) === partsOf(stored))) continue;
    const parts = partsOf(stored);
    const isComparable = parts === partsOf(asked) && parts === (stored.writes?.parts ?? parts);
    if (!isComparable) stored.writes = undefined;
    else if (!isCounting || hasOtherWriters(context, pair)) stored.writes = { parts };
    else {
      const sighting = judge({ context, watch, linkTotal }, pair, counts, seen);
      if (sighting) watch.sightings[oid] = sighting;
    }
  }
  if (isEveryTable && watch.retriedUntil && now - watch.retriedUntil.at > REPORTED_WITHIN_MS) watch.retriedUntil = undefined;
  state.writeWatch = watch;
}

/** Whether `trackWrites` has anything to say of this table. Most stand at their baseline, however busy the source is. */
export function hasNewCounts({ state, snapshot }: Observation, oid: number, stored: TableState): boolean {
  if (awaitsBaseline(stored) || state.writeWatch?.sightings[oid]) return true;
  const { isEveryTable, source, subscriber } = snapshot.writes ?? {};
  if (!isEveryTable || !source || !subscriber) return false;
  return !isAtBaseline(stored, {
    source: countOf(source, stored, 'source'),
    subscriber: countOf(subscriber, stored, 'subscriber'),
  });
}

function isAtBaseline(stored: TableState, counts: Counts): boolean {
  return stored.writes?.baseline?.surplus === counts.subscriber - counts.source && stored.writes.parts === partsOf(stored);
}

function countOf({ byTable }: WriteCounts, { fingerprint }: TableState, side: Side): number {
  return (fingerprint[side] ?? []).reduce((sum, { oid }) => sum + (byTable[oid] ?? 0), 0);
}

/** Changes when either side's table is replaced, or gains or loses a partition, which takes its counts along. */
function partsOf({ fingerprint: { source, subscriber = [] } }: TableState): number {
  const addOid = (sum: number, { oid }: Fingerprint): number => sum + oid;
  return source.reduce(addOid, 0) + subscriber.reduce(addOid, 0);
}

/** The tables that a first copy, a job or a remedy of ours may be writing to. Their baselines are taken anew afterwards. */
function disturbedTables(context: Context): Set<number> {
  const repaired = context.jobs.filter(({ kind }) => kind !== 'verify').flatMap(({ tables }) => tables);
  const isCopied = ({ syncState, stored }: TablePair): boolean =>
    stored.phase === 'streaming' && (syncState === 'ready' || !isFullyObserved(context));
  const hasKnownCause = ({ stored }: TablePair): boolean =>
    stored.data.suspicions.some(({ precaution, unprovable }) => !precaution && !unprovable);
  return new Set([
    ...repaired.map(({ oid, rootOid = oid }) => rootOid),
    ...context.pairs.filter((pair) => !isCopied(pair) || hasKnownCause(pair)).map(({ source }) => source.oid),
  ]);
}

/** Another source feeds the table, or the subscriber's own writes are meant, and go back to the source. */
function hasOtherWriters(context: Context, pair: TablePair): boolean {
  return isShared(context, pair) || (context.snapshot.subscriber?.carriedBack.includes(pair.subscriber?.oid ?? 0) ?? false);
}

/** A worker that ends rolls back the transaction that it was in, and so do our own tries of a stalled one. */
function withRetries(context: Context, watch: WriteWatch): WriteWatch {
  const { state, snapshot, now } = context;
  const subscription = snapshot.subscriber?.subscription;
  if (!subscription) return watch;
  const workerPid = subscription.workerPid ?? watch.workerPid;
  const hasEnded = watch.workerPid !== undefined && subscription.workerPid !== watch.workerPid;
  const isAtRest = state.paused && subscription.workerPid === null;
  if ((hasEnded && !isAtRest) || snapshot.stalled) return { ...watch, workerPid, retriedUntil: sourcePosition(context) };
  const { retriedUntil } = watch;
  // The time counts from when the stream gets there, since that is when the last of those changes is counted.
  const isAhead = retriedUntil && !isAppliedThrough(context, retriedUntil);
  return { ...watch, workerPid, retriedUntil: isAhead ? { ...retriedUntil, at: now } : retriedUntil };
}

interface Reading {
  context: Context;
  watch: WriteWatch;
  linkTotal: number;
}

/** Moves one table on by its present counts, and returns what the next reading has to know of them. */
function judge(reading: Reading, pair: TablePair, counts: Counts, seen: Sighting | undefined): Sighting | undefined {
  const { context, watch } = reading;
  const { stored } = pair;
  const fresh = { ...counts, since: sourcePosition(context) };
  const standing = seen?.source === counts.source && seen.subscriber === counts.subscriber ? seen : undefined;
  const surplus = counts.subscriber - counts.source;
  const takeBaseline = (value: number): undefined => {
    stored.writes = { parts: partsOf(stored), baseline: { surplus: value, source: counts.source } };
  };
  const baseline = stored.writes?.baseline;

  if (!baseline) {
    stored.writes = undefined;
    // Apply may still owe some counts. A baseline that is too high only delays an alarm, where a low one would raise a false one.
    const highest = Math.max(surplus, seen?.highest ?? surplus);
    const isAtRest = standing && context.now - standing.since.at >= AT_REST_MS && isAppliedThrough(context, standing.since);
    return isAtRest ? takeBaseline(highest) : { ...(standing ?? fresh), highest };
  }
  if (surplus === baseline.surplus) return undefined;

  if (surplus < baseline.surplus) {
    // The source has counted writes that never arrive, since they were rolled back or filtered out. Or apply has yet to report
    // its own, which it may put off until its next transaction. A rise of another table's count shows that it has had one.
    if (!standing || !isAppliedThrough(context, standing.since)) return standing ?? fresh;
    const { linkTotal = reading.linkTotal } = standing;
    return linkTotal === reading.linkTotal ? { ...standing, linkTotal } : takeBaseline(surplus);
  }

  if (watch.retriedUntil && counts.source !== baseline.source) {
    stored.writes = undefined;
    return undefined;
  }
  // The subscriber's earlier count is set against the source's present one, which by now includes all that was sent until then.
  if (!seen || seen.subscriber - counts.source <= baseline.surplus) return fresh;
  if (context.now < alarmDueAt(stored, seen)) return seen;
  raiseAlarm(context, pair);
  return undefined;
}

/** Some tables are written to for good reason, as in a column that only the subscriber has. Each alarm puts the next one off. */
function alarmDueAt({ writeAlarms }: TableState, { since }: Sighting): number {
  const rested = writeAlarms ? backOff(writeAlarms, REPORTED_WITHIN_MS, LONGEST_PATIENCE_MS) : 0;
  return Math.max(since.at + REPORTED_WITHIN_MS, rested);
}

function raiseAlarm(context: Context, { source, stored }: TablePair): void {
  const { now } = context;
  const recent = stored.writeAlarms && now - stored.writeAlarms.at < ALARMS_FORGOTTEN_MS ? stored.writeAlarms.count : 0;
  markSuspect(context, [suspectRows(source.oid, 'subscriber-written')]);
  // A clean verify takes this back. Until then, no repair overwrites or deletes what may have been written.
  stored.ownRows = 'written';
  stored.writeAlarms = { count: recent + 1, at: now };
  stored.writes = undefined;
}
