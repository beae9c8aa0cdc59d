import { type Context, isEstablished, isOwnDatabase, type Observation, slotOf } from '../model/context.ts';
import { credentialIdOf } from '../model/direction.ts';
import { critical, type Finding, info, warning } from '../model/finding.ts';
import { isRds } from '../model/provider.ts';
import { changeSetting, correctCredential } from '../model/remedy.ts';
import type { Lineage } from '../model/snapshot.ts';
import { supports } from '../model/versions.ts';
import { identifier, literal } from '../sql/quote.ts';

/** Whether the source credential leads to a standby that cannot serve the link. Its slots say nothing of the primary's. */
export function leadsToStandby(observation: Pick<Observation, 'spec' | 'snapshot'>): boolean {
  return observation.snapshot.source?.inRecovery === true && (slotOf(observation)?.managed ?? true);
}

/** A promoted standby or a restored backup has the source's identity, but maybe not all that the subscriber has applied. */
export function trackTimeline(observation: Observation): void {
  const { state, snapshot } = observation;
  const lineage = snapshot.source?.lineage;
  if (!lineage || snapshot.source?.inRecovery) return;
  if (lineage.timeline) trackPromotion(observation, lineage, lineage.timeline);
  else if (!state.resync && state.stream.progress && lineage.slotIsAhead) state.gap = 'timeline';
}

function trackPromotion(observation: Observation, lineage: Lineage, timeline: number): void {
  const { state } = observation;
  const { standbys, waitsForStandby, slotFailsOver, slotIsAhead } = lineage;
  const before = state.resync ? undefined : state.timeline;
  const slot = slotOf(observation);
  const wasPromoted = before !== undefined && timeline > before.id;
  // A subscription that is ahead of the source silently skips all that the source writes until it has got that far.
  if (before && (timeline < before.id || slotIsAhead || (wasPromoted && (!slot || slot.lost)))) state.gap = 'timeline';
  // A standby that is away for a moment holds the stream back all the same.
  const isGuarded = waitsForStandby && slotFailsOver && standbys <= 1;
  state.timeline = { id: timeline, isGuarded };
}

/** Would the link come through a promotion of one of the source's standbys? */
export function checkFailover(context: Context): Finding[] {
  const { source } = context.snapshot;
  if (!source?.lineage || !isOwnDatabase(context, 'source')) return [];
  if (isEstablished(context) && leadsToStandby(context)) {
    return [
      critical(
        'source-unreachable',
        'The source credential leads to a standby.',
        source.hosting
          ? correctCredential("Give it the writer's endpoint", credentialIdOf(context.spec, 'source'))
          : "Give it the primary's address, or promote this one: SELECT pg_promote();",
      ),
    ];
  }
  const { standbys, syncsSlots, waitsForStandby, slotFailsOver } = source.lineage;
  if (standbys === 0) return [];
  // Many a standby is only ever read from, so a link is not held to be sick for it. It is said loudly once, by preflight.
  const advise = isEstablished(context) ? info : warning;
  const isOld = !supports(source, 'failoverSlots');
  if (isRds(source.hosting) && (isOld || !syncsSlots)) {
    // The primary shows no difference between the two readers of a Multi-AZ DB cluster and two read replicas.
    const mayBeCluster = standbys >= 2;
    const message = `${mayBeCluster ? 'RDS copies the slot to the readers of a Multi-AZ DB cluster' : 'The source has a read replica'}. Promoting a read replica loses the slot.`;
    const remedy = isOld
      ? `Only if you promote a read replica, run afterwards: replorch resync ${context.spec.name}`
      : "In the read replica's parameter group, set rds.logical_replication, hot_standby_feedback and sync_replication_slots to 1, and rds.logical_slot_sync_dbname to a database. Then look there: SELECT slot_name, synced FROM pg_replication_slots;";
    return [(mayBeCluster ? info : advise)('failover-unsafe', message, remedy)];
  }
  if (isOld) {
    const message = 'The source has a standby, and before PostgreSQL 17 a failover to it loses the slot.';
    return [advise('failover-unsafe', message, `Upgrade, or after a failover run: replorch resync ${context.spec.name}`)];
  }
  if (!syncsSlots) {
    const remedy = source.hosting
      ? `The standby needs hot_standby_feedback too. ${changeSetting(source, 'standby', 'sync_replication_slots', 'on', 'reload')}`
      : 'Give the standby a primary_slot_name and a dbname in its primary_conninfo, and run there: ALTER SYSTEM SET sync_replication_slots = on; ALTER SYSTEM SET hot_standby_feedback = on; SELECT pg_reload_conf();';
    return [advise('failover-unsafe', "No standby of the source syncs its slots, so a failover loses the link's.", remedy)];
  }
  if (slotOf(context) && !slotFailsOver) {
    const remedy = `On a subscriber of version 17 or later, pause the link, run ALTER SUBSCRIPTION ${identifier(context.spec.subscriptionName)} SET (failover = true); and resume it. Or make a new slot: replorch resync ${context.spec.name}`;
    return [warning('failover-unsafe', "The source's standby syncs failover slots, and the link's slot is not one.", remedy)];
  }
  const message = 'The subscriber can get ahead of the standby, and would then keep changes that a failover loses.';
  const physical = source.slots.filter(({ database }) => database === null).map(({ name }) => name);
  const remedy = changeSetting(source, 'source', 'synchronized_standby_slots', literal(physical.join(', ')), 'reload');
  return waitsForStandby ? [] : [advise('failover-unsafe', message, `Name the standby's slot. ${remedy}`)];
}
