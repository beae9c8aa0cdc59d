import { type Context, isEstablished, slotOf } from '../model/context.ts';
import { makesOwnSlot } from '../model/dialect.ts';
import { credentialIdOf } from '../model/direction.ts';
import { critical, type Finding } from '../model/finding.ts';
import { isRds, PROVIDER_FACTS } from '../model/provider.ts';
import { correctCredential, enableLogicalWal, withFlag } from '../model/remedy.ts';
import { identityOf, isRdsSlotName, type SourceState, unreservedSlotName } from '../model/snapshot.ts';
import { identifier } from '../sql/quote.ts';

/** Can the link's publication, slot and subscription be made? */
export function checkSetUp(context: Context): Finding[] {
  const { source } = context.snapshot;
  // A server that has taken the source's place may have been started with other settings.
  if (isEstablished(context)) return source ? checkWalLevel(source) : [];
  return [...(source ? checkSource(context, source) : []), ...checkSubscriber(context), ...context.dialect.checkSetUp(context)];
}

/** Each table that is being copied takes a slot, a sender and a worker besides the link's own. */
export function copiesAtOnce({ spec, pairs, snapshot }: Context): number {
  return spec.copyData ? Math.min(pairs.length, Math.max(1, snapshot.subscriber?.copyWorkerLimit ?? 1)) : 0;
}

function checkWalLevel(source: SourceState): Finding[] {
  if (source.walLevel === 'logical') return [];
  return [critical('wal-level', `The source's wal_level is ${source.walLevel}.`, enableLogicalWal(source, 'source'))];
}

function checkSource(context: Context, source: SourceState): Finding[] {
  const { spec, state, snapshot } = context;
  const { admin } = snapshot;
  const findings = checkWalLevel(source);
  if (source.inRecovery)
    findings.push(
      critical(
        'unsupported',
        'The source is a standby.',
        correctCredential('Point its credential at the primary', credentialIdOf(spec, 'source')),
      ),
    );
  // Only one of the two roles may have been told the system identifier.
  const isSame =
    admin &&
    (identityOf(admin) === identityOf(source) ||
      (admin.startedAt === source.startedAt && admin.databaseOid === source.databaseOid));
  if (admin && !isSame) {
    const message = "The administrator's credential leads to another database than the source credential does.";
    findings.push(
      critical(
        'cannot-connect',
        message,
        correctCredential('Give both the same host, port and database', credentialIdOf(spec, 'sourceAdmin')),
      ),
    );
  } else if (admin && !source.publication && !admin.login.canCreate) {
    const grant = `GRANT CREATE ON DATABASE ${identifier(source.database)} TO ${identifier(admin.login.name)};`;
    const remedy = `Use a login that owns the tables as the source's admin, create the publication beforehand, or run: ${grant}`;
    findings.push(critical('missing-privilege', `${admin.login.name} may not create a publication on the source.`, remedy));
  }

  const neighbour = snapshot.neighbours?.find(({ slotName }) => slotName === spec.slotName);
  if (!state.owns.slot && !makesOwnSlot(context) && (neighbour || source.slots.some(({ name }) => name === spec.slotName))) {
    const holder = neighbour ? `The link ${neighbour.name} has` : 'The source already has';
    findings.push(
      critical(
        'name-taken',
        `${holder} a slot named ${spec.slotName}.`,
        withFlag('Set adopt to supervise a link that exists, or choose another slotName', `--slot ${spec.slotName}_2`),
      ),
    );
  }
  if (isRds(source.hosting) && !makesOwnSlot(context) && isRdsSlotName(spec.slotName)) {
    const remedy = withFlag('Choose another slotName', `--slot ${unreservedSlotName(spec.slotName)}`);
    findings.push(
      critical('name-taken', `RDS keeps the slot names that start with rds for itself, and ${spec.slotName} is one.`, remedy),
    );
  }
  const needed = slotOf(context) && state.owns.slot ? 0 : 1 + copiesAtOnce(context);
  const place = source.hosting ? ` ${PROVIDER_FACTS[source.hosting].settingsPlace('source')}` : '';
  const limits = { max_replication_slots: source.freeSlots, max_wal_senders: source.freeSenders };
  for (const [setting, free] of Object.entries(limits).filter(([, left]) => left < needed)) {
    const message = `The source's ${setting} leaves ${free} free, and the link needs ${needed} while it copies.`;
    findings.push(
      critical(
        'no-free-slots',
        message,
        `Drop slots that are not used, or raise ${setting} by ${needed - free} or more${place} and restart the source. See what it is now: SHOW ${setting};`,
      ),
    );
  }
  return findings;
}

export function checkSubscriber({ spec, state, snapshot: { source, subscriber } }: Context): Finding[] {
  if (!subscriber) return [];
  const findings: Finding[] = [];
  if (subscriber.inRecovery)
    findings.push(
      critical(
        'unsupported',
        'The subscriber is a standby.',
        correctCredential('Point its credential at the primary', credentialIdOf(spec, 'subscriber')),
      ),
    );
  // A server restored from the source's backup has its identity, but not its start time.
  if (source && identityOf(source) === identityOf(subscriber) && source.startedAt === subscriber.startedAt) {
    findings.push(
      critical(
        'unsupported',
        'The source and the subscriber are the same database.',
        correctCredential('Point one of the credentials at another database', credentialIdOf(spec, 'subscriber')),
      ),
    );
  }
  if (subscriber.subscription && !state.owns.subscription) {
    const remedy = withFlag(
      'Set adopt to supervise that one, or choose another subscriptionName',
      `--subscription ${spec.subscriptionName}_2`,
    );
    findings.push(critical('name-taken', `The subscriber already has a subscription named ${spec.subscriptionName}.`, remedy));
  }
  return findings;
}
