import { withOtherSource, withOtherSubscriber, withTablesOf } from '../core/link/identity.ts';
import { checkReturn, returning } from '../core/link/release.ts';
import { type Context, isFullyObserved, isOwnDatabase } from '../core/model/context.ts';
import type { Report } from '../core/model/status.ts';
import { beginRelease } from './begin-release.ts';
import type { LinkConnections } from './connections.ts';
import { Failure } from './failure.ts';
import { assertObserved } from './inspect.ts';
import { assertNoCutover, assertSetUp, inCutover, recordRequest, withLease } from './lease.ts';
import { observe } from './observe.ts';
import { refuseIfCritical } from './register.ts';
import type { Call, Services } from './services.ts';
import { tick } from './tick.ts';

/** Drops the link's objects and keeps the link. The wish is stored first, so later checks finish what this call does not. */
export function release(services: Services, name: string, evenIfAdopted: boolean, call: Call): Promise<Report> {
  return withLease(services, name, call, async (lease) => {
    const { link } = lease;
    const { spec, state } = link;
    assertNoCutover(link);
    // One that has failed may have yet to drop its way back.
    if (state.cutover) throw inCutover(link);
    assertSetUp(link);
    if (spec.adopt && !state.owns.subscription && !evenIfAdopted) {
      const message = `${name} was adopted, so the service did not make its slot and subscription. A resync makes them with the service's own options, and keeps only the owner and the origin filter. To drop them all the same: replorch release ${name} --adopted`;
      throw new Failure('refused', 'adopted', message);
    }
    // Whoever asks knows of a release that the limit has caused, so its alarm can end.
    state.releasedAtLimit = undefined;
    if (state.release !== 'done') {
      await beginRelease(services, lease);
      await recordRequest(services, link, call, 'Asked for the link to be released.');
    }
    const { context, attempted } = await tick(services, lease, call);
    if (link.state.release === 'done') return link.report;
    const cause = attempted.findLast(({ error }) => error)?.error ?? whyUnfinished(context);
    const message = `${name} is not released yet: ${cause}. Later checks go on with it, unless you bring the link back: replorch resync ${name}`;
    throw new Failure('upstream', 'release-incomplete', message);
  });
}

function whyUnfinished(context: Context): string {
  const { outages, source } = context.snapshot;
  const [outage] = outages;
  const other = (['source', 'subscriber'] as const).find((side) => !isOwnDatabase(context, side));
  if (outage) return `the ${outage.role} cannot be read (${outage.message})`;
  if (other) return `the ${other}'s credential now leads to another database, so the earlier one keeps what it has`;
  return source?.inRecovery ? 'the source is a standby' : 'it ran out of time';
}

/**
 * Ends a release, and takes the databases that the credentials lead to as the link's own. Nothing is stored until the
 * resync's job is. A subscriber is given up only after a release: by mistake, another database would lose rows.
 */
export async function observeForResync(connections: LinkConnections): Promise<Context> {
  const { link } = connections;
  const first = await observe(connections);
  assertObserved(first);
  const before = link.state;
  if (before.release) {
    refuseIfCritical(checkReturn(first), 'The link stays released.');
    link.state = returning(before);
  }
  const isNewSource = !isOwnDatabase(first, 'source');
  const isNewSubscriber = before.release !== undefined && !isOwnDatabase(first, 'subscriber');
  if (!isNewSource && !isNewSubscriber) return first;

  const { name, adopt, publicationName } = link.spec;
  if (adopt && !first.snapshot.source?.publication) {
    const message = `${name} was adopted, and only its publication says what it replicates. Create ${publicationName} on the source again, with its tables, and then: replorch resync ${name}`;
    throw new Failure('refused', 'publication-lost', message);
  }
  if (isNewSource) link.state = withOtherSource(link.state);
  if (isNewSubscriber) link.state = withOtherSubscriber(link.state);
  const context = await observe(connections);
  assertObserved(context);
  if (!isFullyObserved(context) && isOwnDatabase(context, 'subscriber'))
    throw new Failure(
      'conflict',
      'busy',
      "The tables' structure cannot be read, as behind a migration's lock. Try again after that.",
    );
  link.state = withTablesOf(before, link.state);
  return context;
}
