import { expect, test } from 'vitest';
import { useScenarios } from '../../support/scenario.ts';
import { until } from '../../support/until.ts';
import { intercepted, movable, outcomeOf, reaches, readJob, startWriter, WRITE } from './support.ts';

const SEED = Number(process.env.REPLORCH_SEED ?? 1);
const MOMENTS = ['ready', 'close', 'mark', 'drain', 'flush', 'decide', 'disable', 'hand-over', 'open', 'finishing', 'tidying'];

const shared = useScenarios();

/** Both links reach each moment. The service dies at the first or the second to do so, before its message or after it. */
const KILLS = MOMENTS.flatMap((moment) => [1, 2].flatMap((turn) => [false, true].map((isAfter) => ({ moment, turn, isAfter }))));
/** With REPLORCH_EVERY_CASE, all of them. Otherwise those around the decision, and one of each other moment by the seed. */
const CHOSEN = KILLS.filter(
  ({ moment }, place) =>
    process.env.REPLORCH_EVERY_CASE || moment === 'decide' || place % 4 === (Math.floor(place / 4) + SEED) % 4,
);

test.concurrent.for(CHOSEN)(
  'links that share a pause end on one side after a kill at %o',
  async ({ moment, turn, isAfter }, context) => {
    const { world } = shared;
    const links = [await movable(await shared.scenario(context)), await movable(await shared.scenario(context))];
    const request = { hold: true, reverse: false, maxPauseSeconds: 40 };
    const jobIds = [
      (await links[0].ok('POST', '/cutover', { ...request, with: [links[1].name] })).jobId,
      (await links[1].ok('POST', '/cutover', request)).jobId,
    ];
    const eachLink = (work) => Promise.all(links.map((t, place) => work(t, jobIds[place])));
    await eachLink((t, jobId) => reaches(t, jobId, 'ready'));
    const writers = links.map((t) => startWriter([t.from, t.to], t.owner, 'write', () => 80));

    let [arrivals, isDead] = [0, false];
    const services = intercepted(world, async (now, work) => {
      if (isDead) throw new Error('killed');
      if (now !== moment || ++arrivals !== turn) return work();
      if (isAfter) await work();
      isDead = true;
      throw new Error('killed');
    });
    const unlessKilled = (error) => expect(error.message).toMatch(/killed/);
    await world.call('POST', `/replications/${links[0].name}/jobs/${jobIds[0]}/proceed`, undefined, services).catch(unlessKilled);
    for (const t of links) if (!isDead) await world.tick(t.name, services).catch(unlessKilled);
    expect(isDead).toBe(true);

    // The second link is checked first, so that it has to wait for the first one's decision.
    const jobs = await until(
      'both cutovers to end',
      async () => {
        for (const t of links.toReversed()) await t.tick();
        const now = await eachLink(readJob);
        await eachLink(
          async (t, jobId) => (await readJob(t, jobId)).cutover.step === 'ready' && t.ok('DELETE', `/jobs/${jobId}`),
        );
        return now.every(({ cutover }) => cutover.step === 'done') && now;
      },
      90_000,
    );
    const hasMoved = jobs[0].state === 'succeeded';
    expect(jobs[1].state === 'succeeded').toBe(hasMoved);
    const isDecided = moment === 'decide' ? turn === 2 && isAfter : MOMENTS.indexOf(moment) > MOMENTS.indexOf('decide');
    expect(hasMoved).toBe(isDecided);

    const written = await Promise.all(writers.map(({ stop }) => stop()));
    for (const [place, t] of links.entries()) {
      const primary = hasMoved ? t.target : t.source;
      expect((await primary('select v from t')).map(({ v }) => v).toSorted()).toEqual(
        written[place].map(({ v }) => v).toSorted(),
      );
      expect(await outcomeOf(primary(WRITE))).toBe('ok');
      if (hasMoved) expect(await outcomeOf(t.source(WRITE))).toBe('25006');
      else expect(written[place].filter(({ side }) => side === 1)).toEqual([]);
    }
  },
);

test('a cutover is refused if the link has turned round since the caller looked', async (context) => {
  const t = await movable(await shared.scenario(context));
  await reaches(t, (await t.ok('POST', '/cutover', { from: 'forward' })).jobId, 'done');
  const stale = await shared.world.call('POST', `/replications/${t.name}/cutover`, { from: 'forward' });
  expect([stale.status, stale.body.code]).toEqual([409, 'direction-changed']);
  expect(await outcomeOf(t.target(WRITE))).toBe('ok');
});
