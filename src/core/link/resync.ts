import { type Context, isEstablished, isOwnDatabase, type Observation, slotOf } from '../model/context.ts';
import { makesOwnSlot } from '../model/dialect.ts';
import { critical, type Finding } from '../model/finding.ts';
import { hasEnded, isActive, type Job } from '../model/job.ts';
import { publicationsOf } from '../model/spec.ts';
import { resumeAllowed } from '../model/stream.ts';
import { checkIdleSlot, fateOf } from './idle-slot.ts';
import { trackLoad } from './load.ts';

/**
 * Moves a resync on through its stages. `clear` takes down what is left of the old stream, or `load` makes a new link's first copy.
 * `build` makes a new stream and leaves it stopped. `prune` waits for the job to remove the rows that the source lost in the gap.
 * Then the stream starts and the job repairs.
 */
export function trackResync(draft: Observation, jobs: readonly Job[]): void {
  const { state, snapshot, now } = draft;
  if (!state.resync) return;
  const { jobId, isFirstCopy } = state.resync;
  const job = jobs.find(({ id }) => id === jobId);
  if (state.resync.stage === 'load' && trackLoad(draft, job)) state.resync = { jobId, isFirstCopy, stage: 'build' };
  const subscription = snapshot.subscriber?.subscription;
  const slot = slotOf(draft);
  if (state.resync.stage === 'clear' && !slot && !(subscription && (subscription.enabled || replacesSubscription(draft))))
    state.resync = { jobId, stage: 'build' };
  if (state.resync.stage === 'build' && slot && subscription && !subscription.starting && snapshot.source?.publication) {
    state.resync = { jobId, isFirstCopy, stage: 'prune' };
    Object.assign(state, { gap: undefined, publicationOid: snapshot.source.publication.oid });
  }
  const isPruning =
    job && isActive(job) && job.tables.some(({ oid }) => job.work.get(oid)?.pruned === undefined && !hasEnded(job.work.get(oid)));
  // A stream that has started by itself is past pruning. The repair removes those rows too.
  if (state.resync.stage === 'prune' && (!isPruning || makesOwnSlot(draft))) {
    state.resync = undefined;
    Object.assign(state.stream, resumeAllowed(now), { progress: undefined });
  }
}

/**
 * A subscription remembers how far it got, and skips whatever another server or timeline has written below that.
 * An adopted one is kept where it can be, with its owner's options.
 */
export function replacesSubscription(observation: Observation): boolean {
  const { owns, publicationOid, gap } = observation.state;
  return owns.subscription || gap === 'timeline' || publicationOid === undefined || makesOwnSlot(observation);
}

/** The link's state is then from before its own cutover, as after a restore of the registry. */
export function checkFencedSource({ spec, state, snapshot }: Context): Finding[] {
  if (!snapshot.source?.lineage?.isFenced || state.cutover) return [];
  const message =
    'A cutover has fenced the source for good, so the subscriber has the newer rows. Nothing is copied from the source any more.';
  const remedy = `Restore a backup of the registry from after the cutover, or forget this link: replorch delete ${spec.name}`;
  return [critical('slot-lost', message, remedy)];
}

/** Are the slot, the publication and the subscription still the ones that the link was running on, and will the slot stay? */
export function checkLostObjects(context: Context): Finding[] {
  const { spec, state, snapshot } = context;
  const { source, subscriber } = snapshot;
  const findings = checkFencedSource(context);
  if (findings.length > 0) return findings;
  const resync = `Rebuild the stream and repair the rows, which empties no table: replorch resync ${spec.name}`;
  const remedy = state.resync ? 'None: a resync is under way.' : resync;
  if (source && !isOwnDatabase(context, 'source')) {
    const message = `The source credential leads to another database than the link was set up with, and that has no slot ${spec.slotName}.`;
    findings.push(
      critical(
        'slot-lost',
        message,
        `Correct the credential. If that database is the source from now on, run: replorch resync ${spec.name}`,
      ),
    );
  }
  if (!isEstablished(context)) return findings;
  findings.push(...checkIdleSlot(context));
  if (state.gap === 'timeline') {
    const message = slotOf(context)
      ? 'The source has gone back to an earlier timeline or position, as after a failover or a restore, and lacks changes that the subscriber has.'
      : `The source has moved to another timeline, as in a failover, and does not have the slot ${spec.slotName}.`;
    findings.push(critical('slot-lost', message, state.resync ? remedy : `Make sure that this is the right server. ${resync}`));
  }
  if (state.gap === 'slot') {
    const fate = fateOf(slotOf(context), source);
    findings.push(critical('slot-lost', `The slot ${spec.slotName} ${fate}. The changes since then cannot be replayed.`, remedy));
  }
  const [missing] = source?.publication?.missing ?? [];
  if (missing !== undefined) {
    const again = `Create it again on the source, with its tables, and then: replorch resync ${spec.name}`;
    findings.push(critical('publication-lost', `The publication ${missing} was dropped.`, again));
  } else if (state.gap === 'publication' || (state.gap && isOwnDatabase(context, 'source') && !source?.publication)) {
    const message = `The publication ${publicationsOf(spec).join(' or ')} was dropped. Making it again does not bring back the changes since then.`;
    findings.push(critical('publication-lost', message, remedy));
  }
  if (subscriber && !state.resync) {
    const { subscription } = subscriber;
    const isRewired =
      subscription &&
      (subscription.slotName !== spec.slotName || publicationsOf(spec).some((name) => !subscription.publications.includes(name)));
    const fate = isRewired
      ? `no longer reads ${publicationsOf(spec).join(', ')} through ${spec.slotName}`
      : 'is gone from the subscriber';
    if (!subscription || isRewired)
      findings.push(critical('subscription-lost', `The subscription ${spec.subscriptionName} ${fate}.`, resync));
  }
  return findings;
}
