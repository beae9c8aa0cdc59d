import { takeJobResults } from './data/job-results.ts';
import { diagnose } from './diagnose.ts';
import { trackIdentity, trackObjects } from './link/identity.ts';
import { trackPublicationOptions } from './link/publication-options.ts';
import { withRelease } from './link/release.ts';
import { trackResync } from './link/resync.ts';
import { takeSample } from './link/retained-wal.ts';
import { trackStream } from './link/track-stream.ts';
import { withMirror } from './mirror/track.ts';
import { type Context, catalogOf, isEstablished, isOwnDatabase, type Observation } from './model/context.ts';
import type { Job } from './model/job.ts';
import type { Step } from './model/proposal.ts';
import type { Answers } from './model/snapshot.ts';
import { draftOf, type LinkState } from './model/state.ts';
import type { Report } from './model/status.ts';
import { START_PATIENCE_MS } from './model/stream.ts';
import { isMapped } from './model/table-pair.ts';
import { needsTrialCopy, plan } from './plan.ts';
import { computingFunctions } from './schema/generated-columns.ts';
import { suspectTables } from './suspicion/suspect.ts';
import { trackWrites } from './suspicion/write-watch.ts';
import { followSchemaRenames } from './tables/follow-spec.ts';
import { trackExcludedColumns, trackExcludedTables } from './tables/left-out.ts';
import { settleColumns } from './tables/map-columns.ts';
import { claimCreatedTables, mapTables } from './tables/map-tables.ts';
import { mapTypes } from './tables/map-types.ts';
import { settleRequests, trackSourceTables } from './tables/membership.ts';
import { contextOf } from './tables/pairs.ts';

export interface Reconciliation {
  /** The spec, whose names follow the source's renames, and the state, which has taken in the snapshot. */
  context: Context;
  steps: Step[];
  report: Report;
}

export interface Decision extends Reconciliation {
  /** The keys of the definitions that the mirror has yet to make, change or drop. */
  openDefinitions: string[];
}

/** All that the service decides about a link. It changes nothing that it is given, and reads no clock. */
export function reconcile(observation: Observation, jobs: readonly Job[], answers: Answers = {}): Decision {
  return decide(takeInAnswers(takeIn(observation, jobs), answers, observation.state));
}

/** The first step of `reconcile`. It tells which further questions are worth asking, and does not depend on their answers. */
export function takeIn(given: Observation, jobs: readonly Job[]): Context {
  const draft = { ...given, state: draftOf(given.state) };
  draft.dialect.interpret?.(draft);
  takeJobResults(draft.state, jobs);
  const isOtherDatabase = trackIdentity(draft);
  const subscriber = catalogOf(draft, 'subscriber');
  if (subscriber) claimCreatedTables(draft.state, subscriber);
  const before = draftOf(draft.state);

  trackObjects(draft);
  trackCatalogs(draft, jobs);
  trackSubscription(draft);
  takeSample(draft);

  const context = contextOf(draft, jobs);
  for (const pair of context.pairs.filter(isMapped)) pair.stored.computedBy = computingFunctions(context, pair);
  suspectTables(context, before, isOtherDatabase);
  // What has been judged just now need not be kept.
  for (const pair of context.pairs) {
    settleColumns(draft, pair);
    if (pair.stored.phase === 'streaming') pair.stored.rewrittenUnderCopy &&= undefined;
  }
  return context;
}

function trackCatalogs(draft: Observation, jobs: readonly Job[]): void {
  const [source, subscriber] = [catalogOf(draft, 'source'), catalogOf(draft, 'subscriber')];
  if (!source) return;
  trackExcludedColumns(draft, source);
  trackExcludedTables(draft, source);
  trackSourceTables(draft, source);
  trackPublicationOptions(draft);
  followSchemaRenames(draft, source.structure);
  if (!subscriber) return;
  mapTypes(draft, { source, subscriber });
  mapTables(draft, { source, subscriber });
  settleRequests(draft, subscriber);
  trackResync(draft, jobs);
  draft.state.restored &&= undefined;
}

function trackSubscription(draft: Observation): void {
  const { state, snapshot } = draft;
  const server = isOwnDatabase(draft, 'subscriber') && isEstablished(draft) ? snapshot.subscriber : undefined;
  if (server?.subscription) trackStream(draft, server, server.subscription);
  if (state.phase === 'provisioning' && server && hasStarted(draft)) state.phase = 'running';
}

/** The second step, which completes the draft that `takeIn` has made of the state `before`. */
export function takeInAnswers(draft: Context, answers: Answers, before: LinkState): Context {
  const context = { ...draft, snapshot: { ...draft.snapshot, ...answers } };
  trackWrites(context, before);
  return context;
}

/** The last step. */
export function decide(given: Context): Decision {
  const context = withAnswers(given);
  const planned = plan(context);
  const openDefinitions = planned.differences?.flatMap(({ keys = [] }) => keys) ?? [];
  return { context, steps: planned.steps, report: diagnose(context, planned), openDefinitions };
}

function withAnswers(given: Context): Context {
  const state = withRefusal({ ...given, state: withRelease(given) });
  return { ...given, state: withMirror({ ...given, state }) };
}

/** Once the subscriber takes what it refused, the cause is gone, and the next try need not wait. */
function withRefusal(context: Context): LinkState {
  const { state, snapshot } = context;
  const { stream } = state;
  const { stalled, copyRefusal } = snapshot;
  const isCured = stalled !== undefined && !stalled.refusal && stream.refusedLsn === stalled.endLsn;
  // No rows are tried while a copy is at work, and that is no sign that the subscriber takes them now.
  const isStillRefused = stream.copyRefused && stream.copyFailures !== undefined && !needsTrialCopy(context);
  const copyRefused = copyRefusal || isStillRefused ? true : undefined;
  const copyIsCured = stream.copyRefused && !copyRefused;
  const refusedLsn = stalled?.refusal ? stalled.endLsn : isCured ? undefined : stream.refusedLsn;
  const resumes = isCured || copyIsCured ? undefined : stream.resumes;
  const applyFailures = isCured ? undefined : stream.applyFailures;
  const failedOn = stream.failedOn && { ...stream.failedOn, endsBy: stalled?.endLsn ?? stream.failedOn.endsBy };
  return { ...state, stream: { ...stream, refusedLsn, copyRefused, resumes, applyFailures, failedOn } };
}

function hasStarted({ spec, state: { stream }, snapshot, now }: Observation): boolean {
  if (spec.adopt || !snapshot.subscriber?.subscription || stream.troubleSince === undefined) return true;
  return stream.stop ? stream.stop.by !== 'us' : now - stream.troubleSince > START_PATIENCE_MS;
}
