import type { Context } from '../core/model/context.ts';
import { identityOf } from '../core/model/snapshot.ts';
import type { LinkConnections } from './connections.ts';

const UNHURRIED_MS = 10 * 60_000;

/**
 * The tables that other links write to, where the subscriber's catalog does not tell, when something is about to depend on it:
 * a repair must not delete another source's rows. A link of this installation knows its own tables. Any other
 * subscription that lists none may write to every table.
 */
export async function findSharedTables(
  { services, link }: LinkConnections,
  { snapshot, state, jobs, pairs }: Context,
): Promise<number[] | undefined> {
  const { subscriber, stalled } = snapshot;
  const feeds = subscriber?.looseFeeds ?? [];
  const isSuspect = pairs.some(({ stored }) => stored.data.suspicions.length > 0);
  // The write counts of a table that another link feeds would make it suspect.
  const mayRaiseAlarm = snapshot.writes && (feeds.length > 0 || Object.keys(state.writeWatch?.sightings ?? {}).length > 0);
  const matters =
    jobs.length > 0 ||
    isSuspect ||
    mayRaiseAlarm ||
    stalled !== undefined ||
    (feeds.length > 0 && pairs.some(({ joining }) => joining));
  if (!subscriber || !matters) return undefined;

  // Every busy link comes here at every check, and reading the whole fleet that often would cost more than the checks.
  // So a sibling may be noticed late where no other subscription shows and rows are only being compared.
  const onlyReads = feeds.length === 0 && !isSuspect && stalled === undefined && jobs.every(({ kind }) => kind === 'verify');
  const siblings = (await services.fleet.recent(onlyReads ? UNHURRIED_MS : undefined)).filter(
    ({ name, engine, subscriberIdentity, subscriptionName }) =>
      name !== link.spec.name &&
      subscriberIdentity === identityOf(subscriber) &&
      (engine !== link.spec.engine || feeds.some((feed) => feed.name === subscriptionName)),
  );
  const links = (await Promise.all(siblings.map(({ name }) => services.registry.get(name)))).filter((each) => each !== undefined);
  const hasStranger = feeds.some(({ name, blind }) => blind && !links.some(({ spec }) => spec.subscriptionName === name));
  const theirs = (hasStranger ? [link] : links).flatMap(({ state }) => Object.values(state.tables));
  return theirs.flatMap(({ subscriberOid }) => subscriberOid ?? []);
}
