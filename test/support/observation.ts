import { withConnections } from '../../src/supervisor/connections.ts';
import { observe } from '../../src/supervisor/observe.ts';
import { linked } from '../integration/probes.ts';
import { Scenario } from './scenario.ts';
import { startPair } from './servers.ts';
import { startWorld } from './world.ts';

/** The arguments that `reconcile` would get for a native link now, in a copy that the caller may change. */
export async function observationOf({ world: { services }, name }) {
  const link = await services.registry.get(name);
  const stored = structuredClone({ spec: link.spec, state: link.state });
  const { snapshot, now, dialect, jobs } = await withConnections(services, link, Date.now() + 60_000, observe);
  return { observation: { ...stored, snapshot: structuredClone(snapshot), now, dialect }, jobs };
}

/** What a check sees of a healthy link of one table on real servers, for a test to edit. */
export async function healthyObservation() {
  const [servers, world] = await Promise.all([startPair(), startWorld()]);
  try {
    const t = await linked(await Scenario.create(world, servers));
    return (await observationOf(t)).observation;
  } finally {
    await world.stop().finally(servers.destroy);
  }
}
