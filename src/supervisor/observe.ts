import { tablesToCount, trackWrites } from '../core/data/write-watch.ts';
import type { Context } from '../core/model/context.ts';
import { credentialIdOf } from '../core/model/direction.ts';
import { isElsewhere } from '../core/model/link.ts';
import { safeMessage } from '../core/model/server-error.ts';
import type { Neighbour, Outage, Role, Side, Snapshot, SourceState } from '../core/model/snapshot.ts';
import { mirrors } from '../core/model/spec.ts';
import { awaitsCopy, awaitsPublishing, isCopiedByQuery } from '../core/model/table-pair.ts';
import { mayBeBuilding, needsDefinitions, needsPeek, needsTrialCopy } from '../core/plan.ts';
import { takeIn } from '../core/reconcile.ts';
import { sourceScope, subscriberScope } from '../core/tables/membership.ts';
import type { LinkConnections } from './connections.ts';
import { DatabaseFailure, Failure, StatementFailure, TooBusy } from './failure.ts';
import { unsettledJobs } from './jobs/order.ts';
import { UnreadableStream } from './ports/engine.ts';
import { findSharedTables } from './shared-tables.ts';

/** Observes both sides and takes what it sees into `connections.link`, which the caller may store or throw away. */
export async function observe(connections: LinkConnections): Promise<Context> {
  const context = await observeOnce(connections);
  return (await isOvertaken(connections, context)) ? observeOnce(connections) : context;
}

/**
 * The catalogs are read before the stream. A migration in between would show as a stall that they do not explain, and
 * cost a recovery where a quick remedy would do. A stall stays where it is, so the next reading is newer than its cause.
 * The first time that definitions are needed they come later too, and are of no use unless they match the catalogs.
 */
async function isOvertaken({ databases }: LinkConnections, context: Context): Promise<boolean> {
  const { stalled, streamError, definitions } = context.snapshot;
  const lacksDefinitions = !definitions && needsDefinitions(context);
  if (!stalled && !streamError && !lacksDefinitions) return false;
  const hasMigrated = (side: Side): Promise<boolean> => databases.hasMigrated(side).catch(() => true);
  return (await Promise.all([hasMigrated('source'), hasMigrated('subscriber')])).includes(true);
}

async function observeOnce(connections: LinkConnections): Promise<Context> {
  const { link, engine, services } = connections;
  const [snapshot, jobs] = await Promise.all([takeSnapshot(connections), unsettledJobs(services, link)]);
  const before = link.state;
  const first = takeIn({ spec: link.spec, state: before, snapshot, now: services.clock(), dialect: engine.dialect }, jobs);
  Object.assign(link, { spec: first.spec, state: first.state });
  const outages = await Promise.all(first.snapshot.outages.map((outage) => withExpiry(connections, outage)));
  const context = { ...first, showsValues: services.showsValues, snapshot: { ...first.snapshot, outages } };
  await askFurther(connections, context);
  context.snapshot.fedBySiblings = await findSharedTables(connections, context);
  trackWrites(context, before);
  return context;
}

async function takeSnapshot(connections: LinkConnections): Promise<Snapshot> {
  const { link, databases, services } = connections;
  const toCount = tablesToCount(link.state, services.clock());
  const snapshot: Snapshot = { outages: [], writes: toCount && { isEveryTable: toCount.isEveryTable } };
  const observeSide = <State>(side: Side, read: () => Promise<State>): Promise<State | undefined> =>
    attempt(connections, snapshot, side, async () => {
      if (toCount && snapshot.writes) snapshot.writes[side] = await databases.countWrites(side, toCount.oids[side]);
      return read();
    });
  const source = observeSide('source', () => databases.observeSource(sourceScope(link.spec, link.state)));
  const scope = source.then(
    (seen) => subscriberScope(link.spec, link.state, seen),
    () => subscriberScope(link.spec, link.state, undefined),
  );
  const subscriber = observeSide('subscriber', () => databases.observeSubscriber(scope));
  [snapshot.source, snapshot.subscriber] = await Promise.all([source, subscriber]);
  for (const side of ['source', 'subscriber'] as const) {
    const resolved = await connections.resolve(side).catch(() => undefined);
    if (!resolved) continue;
    const { host, port, database } = resolved.endpoint;
    link.locations[side] = { host, port, database };
    if (side === 'source') snapshot.connection = resolved.fingerprint;
    else if (connections.engine.dialect.traits.keepsOwnCredential) snapshot.ownConnection = resolved.fingerprint;
  }
  return snapshot;
}

/** Asks the questions that cost more, and only where the snapshot calls for them. */
async function askFurther(connections: LinkConnections, context: Context): Promise<void> {
  const { databases, services, link } = connections;
  const { snapshot, pairs, state } = context;
  const { source } = snapshot;
  if (!source) return;
  const unknown = (error: unknown): undefined => {
    if (!(error instanceof DatabaseFailure) || error instanceof TooBusy) throw error;
    services.log.error('a further question to a server failed', { link: link.spec.name, error: safeMessage(error) });
  };

  const isNew = link.report.status === 'provisioning';
  const isTearingDown = state.phase === 'deleting' || state.release === 'dropping';
  if (isNew || isTearingDown || source.slots.some((slot) => slot.activePid === null && slot.name !== link.spec.slotName)) {
    snapshot.neighbours = await neighbours(connections, source, isNew || isTearingDown);
  }
  if (isTearingDown || state.release) return;
  if (source.publication ? pairs.some((pair) => awaitsPublishing(context, pair)) : !state.gap || state.resync) {
    snapshot.admin = await attempt(connections, snapshot, 'sourceAdmin', () => databases.observeAdmin());
  }
  const uncopied = pairs.flatMap((pair) => (pair.subscriber && awaitsCopy(pair) ? [pair.subscriber] : []));
  snapshot.nonEmpty = uncopied.length === 0 ? [] : await databases.nonEmpty(uncopied).catch(unknown);
  const queried = pairs.flatMap((pair) => (isCopiedByQuery(context, pair) ? [pair.source] : []));
  if (queried.length > 0) snapshot.uncopyable = await databases.uncopyable(queried).catch(unknown);
  if (needsDefinitions(context)) {
    const read = (side: Side) => databases.readDefinitions(side, mirrors(context.spec)).catch(unknown);
    const [theirs, ours] = await Promise.all([read('source'), read('subscriber')]);
    snapshot.definitions = theirs && ours && { source: theirs, subscriber: ours };
    if (mayBeBuilding(context)) snapshot.builds = await databases.readBuilds().catch(unknown);
  }
  if (needsTrialCopy(context)) snapshot.copyRefusal = await databases.tryCopies(context).catch(unknown);
  if (!needsPeek(context)) return;
  snapshot.stalled = await databases.readStalled(context).catch((error: unknown) => {
    if (error instanceof UnreadableStream) snapshot.streamError = { message: error.message, sqlState: error.sqlState };
    return unknown(error);
  });
}

async function attempt<State>(
  connections: LinkConnections,
  snapshot: Snapshot,
  role: Role,
  read: () => Promise<State>,
): Promise<State | undefined> {
  try {
    return await connections.as(role, read);
  } catch (error) {
    if (!(error instanceof Failure) || error instanceof TooBusy) throw error;
    const login = await loginOf(connections, role);
    const statement = error instanceof StatementFailure ? { sqlState: error.sqlState, version: error.version } : undefined;
    const remedy = error.findings?.[0]?.remedy;
    snapshot.outages.push({ role, kind: outageKind(error), message: error.message, remedy, login, statement });
    return undefined;
  }
}

async function loginOf(connections: LinkConnections, role: Role): Promise<Outage['login']> {
  const endpoint = await connections.endpoint(role).catch(() => undefined);
  if (!endpoint) return undefined;
  const { host, port, database, username } = endpoint;
  const url = `postgres://${encodeURIComponent(username)}@${host.includes(':') ? `[${host}]` : host}:${port}/${encodeURIComponent(database)}`;
  const credentialId = credentialIdOf(connections.link.spec, role);
  const by = endpoint.authentication ?? (endpoint.sslcert ? 'certificate' : undefined);
  return { credentialId, url, username, by, isReadOnly: connections.services.credentials.isReadOnly(credentialId) };
}

/** The server tells a role that is past VALID UNTIL only that its password is wrong. The admin login can see why. */
async function withExpiry({ link, databases }: LinkConnections, outage: Outage): Promise<Outage> {
  if (outage.role !== 'source' || outage.kind !== 'rejected') return outage;
  if (credentialIdOf(link.spec, 'sourceAdmin') === credentialIdOf(link.spec, 'source')) return outage;
  const admin = await databases.observeAdmin().catch(() => undefined);
  return { ...outage, expiredAt: admin?.expired[outage.login?.username ?? ''] };
}

function outageKind(failure: Failure): Outage['kind'] {
  if (failure.code === 'unsupported') return 'unsupported';
  if (failure.code === 'missing-privilege') return 'forbidden';
  if (failure instanceof StatementFailure && !failure.endsSession) return 'failed';
  if (failure instanceof DatabaseFailure) return failure.loginRejected ? 'rejected' : 'unreachable';
  return failure.kind === 'upstream' ? 'unreachable' : 'rejected';
}

async function neighbours({ services, link }: LinkConnections, source: SourceState, current: boolean): Promise<Neighbour[]> {
  const summaries = await (current ? services.fleet.all() : services.fleet.recent());
  // One server can have several addresses. A link that reads it by another has its slot here, and that is not our own.
  const slots = source.slots.map(({ name }) => name).filter((name) => !(link.state.owns.slot && name === link.spec.slotName));
  return summaries.flatMap(({ name, sourceIdentity, slotName, publicationName, source: location }) =>
    name !== link.spec.name &&
    sourceIdentity?.startsWith(`${source.cluster}/`) &&
    (!isElsewhere(location, link.locations.source) || slots.includes(slotName))
      ? [{ name, sourceIdentity, slotName, publicationName }]
      : [],
  );
}
