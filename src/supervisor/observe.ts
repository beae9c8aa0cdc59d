import type { Context } from '../core/model/context.ts';
import type { Side, Snapshot } from '../core/model/snapshot.ts';
import { needsDefinitions } from '../core/plan.ts';
import { takeIn, takeInAnswers } from '../core/reconcile.ts';
import type { Evidence } from '../core/short-check/conclusion.ts';
import { tablesToCount } from '../core/suspicion/write-watch.ts';
import type { LinkConnections } from './connections.ts';
import { unsettledJobs } from './jobs/order.ts';
import { attempt } from './outages.ts';
import { askFurther } from './questions.ts';
import { scopeOnSource, scopeOnSubscriber } from './scopes.ts';

export type Reading = Omit<Evidence, 'answers'>;

/** Observes both sides and takes every table into `connections.link`, which the caller may store or throw away. */
export async function observe(connections: LinkConnections): Promise<Context> {
  const observeOnce = async (): Promise<Context> => (await takeInEveryTable(connections, await read(connections))).context;
  const context = await observeOnce();
  return (await isOvertaken(connections, context)) ? observeOnce() : context;
}

/**
 * The catalogs are read before the stream. A migration in between would show as a stall that they do not explain, and
 * cost a recovery where a quick remedy would do. A stall stays where it is, so the next reading is newer than its cause.
 * The first time that definitions are needed they come later too, and are of no use unless they match the catalogs.
 */
export async function isOvertaken({ databases }: LinkConnections, context: Context): Promise<boolean> {
  const { stalled, streamError, definitions } = context.snapshot;
  const lacksDefinitions = !definitions && needsDefinitions(context);
  if (!stalled && !streamError && !lacksDefinitions) return false;
  const hasMigrated = (side: Side): Promise<boolean> => databases.hasMigrated(side).catch(() => true);
  return (await Promise.all([hasMigrated('source'), hasMigrated('subscriber')])).includes(true);
}

export async function read(connections: LinkConnections): Promise<Reading> {
  const { link, engine, services } = connections;
  const [snapshot, jobs] = await Promise.all([takeSnapshot(connections), unsettledJobs(services, link)]);
  const { clock, showsValues } = services;
  const observation = { spec: link.spec, state: link.state, snapshot, now: clock(), dialect: engine.dialect, showsValues };
  return { observation, jobs };
}

export async function takeInEveryTable(
  connections: LinkConnections,
  { observation, jobs }: Reading,
): Promise<Pick<Evidence, 'answers'> & { context: Context }> {
  const draft = takeIn(observation, jobs);
  Object.assign(connections.link, { spec: draft.spec, state: draft.state });
  const answers = await askFurther(connections, draft);
  return { answers, context: takeInAnswers(draft, answers, observation.state) };
}

async function takeSnapshot(connections: LinkConnections): Promise<Snapshot> {
  const { link, databases, services } = connections;
  const toCount = tablesToCount(link.state, services.clock());
  const snapshot: Snapshot = { outages: [], writes: toCount && { isEveryTable: toCount.isEveryTable } };
  const observeSide = <State>(side: Side, read: () => Promise<State>): Promise<State | undefined> =>
    attempt(connections, snapshot.outages, side, async () => {
      if (toCount && snapshot.writes) snapshot.writes[side] = await databases.countWrites(side, toCount.oids[side]);
      return read();
    });
  const source = observeSide('source', () => databases.observeSource(scopeOnSource(link)));
  const scope = source.then(
    (seen) => scopeOnSubscriber(link, seen),
    () => scopeOnSubscriber(link, undefined),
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
