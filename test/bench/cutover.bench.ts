import { setTimeout as sleep } from 'node:timers/promises';
import { movable, NOTES, startWriter } from '../integration/cutover/support.ts';
import { Scenario } from '../support/scenario.ts';
import { until } from '../support/until.ts';
import { interleave, summarize } from './measure.ts';
import { withServed } from './served.ts';

const PATIENCE_MS = 900_000;
const WRITERS = 2;
const UNSTREAMED = 'create unlogged table cache (v text)';
/** Each write also goes where no stream carries it, so the pause has an unlogged table and large objects to copy. */
const WRITE = `with cached as (insert into cache values ($1)) insert into t (v) select $1 where lo_from_bytea(0, 'a scan') > 0`;

const healthy = (t) => until(`${t.name} to be healthy`, async () => (await t.ok('GET', '')).status === 'healthy', PATIENCE_MS);

/** Each table has a sequence that has been used. */
async function linkOf(served, servers, count) {
  const t = await Scenario.create(served, servers);
  const others = `do $$ begin for i in 2..${count} loop
    execute format('create table t%s (id serial primary key); select nextval(''t%1$s_id_seq'')', i); end loop; end $$`;
  t.converges = () => healthy(t);
  // The tables are empty, and a first copy of each would only take time.
  await t.subscriber(`create role ${t.replicator}`);
  await movable(t, `${NOTES}; ${others}; ${UNSTREAMED}`, { copyData: false, createTables: true, mirror: 'all' });
  await t.source(
    "insert into cache select n::text from generate_series(1, 10000) n; select lo_from_bytea(0, 'a scan') from generate_series(1, 1000)",
  );
  return t;
}

/** The longest that a writer waits for an acknowledgement, from the request until the job is done, and the pause that the job reports. */
async function cutOver(t) {
  await healthy(t);
  const ends = (await t.ok('GET', '')).direction === 'reversed' ? [t.to, t.from] : [t.from, t.to];
  const writers = Array.from({ length: WRITERS }, (_, index) => startWriter(ends, t.owner, index, () => 5, WRITE));
  await sleep(500);
  const { jobId } = await until(
    'the cutover to start',
    async () => (await t.call('POST', '/cutover', {})).body.jobId && (await t.ok('GET', '/jobs')).jobs[0],
  );
  const read = () => t.ok('GET', `/jobs/${jobId}`).then((job) => job.state !== 'running' && job);
  const job = await until('the cutover to end', read, PATIENCE_MS);
  const written = await Promise.all(writers.map(({ stop }) => stop()));
  if (job.state !== 'succeeded') throw new Error(job.error);
  const gaps = written.flatMap((all) => all.slice(1).map(({ at }, index) => at - all[index].at));
  return { gap: gaps.reduce((most, gap) => Math.max(most, gap)), pause: job.cutover.pauseMs };
}

export default () =>
  withServed({}, async (served, servers) => {
    const [few, many] = [await linkOf(served, servers, 10), await linkOf(served, servers, 1000)];
    const samples = await interleave({ 10: () => cutOver(few), 1000: () => cutOver(many) });
    const median = (count, figure) =>
      summarize(
        `${figure} with ${count} tables`,
        samples[count].map((each) => each[figure]),
        'ms',
      );
    const [, pause] = [median(10, 'pause'), median(1000, 'pause')];
    const [short, long] = [median(10, 'gap'), median(1000, 'gap')];
    return [
      { what: 'the pause with 1,000 tables', value: pause, unit: ' ms', atMost: 1000 },
      { what: "a writer's longest gap with 1,000 tables, against 10", value: long / short, atMost: 3 },
    ];
  });
