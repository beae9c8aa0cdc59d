import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { DatabaseFailure } from '../../../src/supervisor/failure.ts';
import { Wire } from '../../soak/wire.ts';
import { useScenarios } from '../../support/scenario.ts';
import { until } from '../../support/until.ts';
import { intercepted, movable, NOTES, objectsAt, outcomeOf, reaches, readJob, startWriter, WRITE } from './support.ts';

const SEED = Number(process.env.REPLORCH_SEED ?? 1);
const MOMENTS = [
  ...['fencing', 'verifying', 'preparing', 'copying', 'ready'],
  ...['close', 'mark', 'drain', 'copy', 'flush', 'advance', 'decide', 'disable', 'script', 'hand-over', 'open'],
  ...['finishing', 'tidying'],
];

/** Each write also goes where no stream carries it: to an unlogged table and a large object. */
const WRITE_ALL = `with unstreamed as (insert into cache values ($1))
  insert into t (v, scan) values ($1, lo_from_bytea(0, convert_to($1, 'utf8')))`;
const AUDIT = `create function audit() returns event_trigger language plpgsql as 'begin end';
  create event trigger audit on ddl_command_end execute function audit()`;

const shared = useScenarios();
let wires;
let state = SEED;

function random(below) {
  state = (state * 48271) % 2147483647;
  return state % below;
}

beforeAll(async () => {
  wires = await Promise.all([Wire.to(shared.servers.source.port), Wire.to(shared.servers.subscriber.port)]);
});
afterAll(() => Promise.all(wires.map((wire) => wire.close())));

/** The service reaches both servers through the wires. */
async function wiredLink(context) {
  const { hostFromPeers, port } = shared.servers.source;
  const t = await shared.scenario(context);
  await t.subscriber(`create role ${t.replicator}`);
  await movable(t, `${NOTES}; alter table t add scan oid; create unlogged table cache (v text)`, {
    createTables: true,
    mirror: 'all',
    source: { hostFromSubscriber: hostFromPeers, portFromSubscriber: port },
  });
  await t.sourceRoot(AUDIT);
  await t.credential('source', t.from, t.replicator, { port: wires[0].port });
  await t.credential('root', t.from, 'postgres', { port: wires[0].port });
  await t.credential('subscriber', t.to, 'postgres', { port: wires[1].port });
  await t.converges();
  return t;
}

const crash = async (server) => {
  await server.stop('immediate');
  return () => server.start();
};

/** Each strikes, and answers with what ends the fault. */
const PARTIES = {
  'the service': async () => undefined,
  'the network': async () => {
    for (const wire of wires) wire.cut();
  },
  'the source': () => crash(shared.servers.source),
  'the subscriber': () => crash(shared.servers.subscriber),
};

/** Runs a cutover up to its moment, waits there for the fault, and goes on. */
async function cutOverThrough(t, moment, dies, arrive, struck) {
  const { world } = shared;
  // Whether the fault comes before the message is sent or before its answer is acted on.
  const isAfter = random(2) === 1;
  let [hasArrived, isDead] = [false, false];
  const services = intercepted(world, async (now, work) => {
    if (isDead) throw new Error('killed');
    if (now !== moment || hasArrived) return work();
    hasArrived = true;
    const result = isAfter ? await work() : undefined;
    arrive();
    await struck;
    isDead = dies;
    if (dies) throw new Error('killed');
    return isAfter ? result : work();
  });
  const unlessKilled = (error) => expect(error.message).toMatch(/killed/);
  await world
    .call('POST', `/replications/${t.name}/cutover`, { maxPauseSeconds: 40, wholeDatabase: true }, services)
    .catch(unlessKilled);
  const [{ jobId }] = (await t.ok('GET', '/jobs')).jobs.filter(({ kind }) => kind === 'cutover');
  const describe = async () => `${moment}: ${JSON.stringify(await readJob(t, jobId))}`;
  const isDone = async () => {
    await (hasArrived ? t.tick() : world.tick(t.name, services).catch(unlessKilled));
    const job = await readJob(t, jobId);
    return job.cutover.step === 'done' && job;
  };
  const job = await until('the cutover to end', isDone, 120_000).catch(async () => expect.fail(await describe()));
  expect(hasArrived, await describe()).toBe(true);
  return job;
}

/** With REPLORCH_EVERY_CASE each party fails at every moment. Otherwise the seed shares the moments out. */
const momentsOf = (party) =>
  MOMENTS.filter((_, place) => process.env.REPLORCH_EVERY_CASE || Object.keys(PARTIES)[(place + SEED) % 4] === party);

// One link for each moment, so that one crash of a server meets a cutover at each.
test.for(Object.keys(PARTIES))(`no write is lost or doubled when %s fails (seed ${SEED})`, async (party, context) => {
  const [moments, links] = [momentsOf(party), []];
  for (const _ of moments) links.push(await wiredLink(context));
  const writers = links.map((t) => startWriter([t.from, t.to], t.owner, party, () => 60 + random(120), WRITE_ALL));
  const arrivals = links.map(() => deferred());
  const striking = Promise.all(arrivals.map(({ promise }) => promise)).then(PARTIES[party]);
  const ending = striking.then((end) => sleep(end ? 500 : 0).then(end));
  const jobs = await Promise.all(
    links.map((t, index) =>
      cutOverThrough(t, moments[index], party === 'the service', arrivals[index].resolve, striking).finally(
        arrivals[index].resolve,
      ),
    ),
  );
  await ending;

  const ended = performance.now();
  await until('each writer to write again', () => writers.every(({ acknowledged }) => acknowledged.at(-1)?.at > ended));
  const written = await Promise.all(writers.map(({ stop }) => stop()));
  await Promise.all(
    links.map(async (t, index) => {
      const [hasMoved, about] = [jobs[index].state === 'succeeded', `${moments[index]}: ${JSON.stringify(jobs[index])}`];
      const sides = written[index].map(({ side }) => side).join('');
      expect(sides, about).toMatch(hasMoved ? /^0*1+$/ : /^0+$/);
      const rows = await (hasMoved ? t.subscriber : t.sourceRoot)(
        `select v, count(*)::int from t where v like '${party}%' group by v`,
      );
      expect(
        rows.filter(({ count }) => count > 1),
        about,
      ).toEqual([]);
      expect(
        rows.map(({ v }) => v),
        about,
      ).toEqual(expect.arrayContaining(written[index].map(({ v }) => v)));
      const primary = hasMoved ? t.subscriber : t.sourceRoot;
      expect(await primary("select v from t where convert_from(lo_get(scan), 'utf8') <> v"), about).toEqual([]);
      // A crash empties an unlogged table, with or without a cutover.
      if (party === 'the service' || party === 'the network')
        expect(await primary('select v from t except all table cache'), about).toEqual([]);
      expect(await primary('select evtname from pg_event_trigger'), about).toEqual([{ evtname: 'audit' }]);
      // Nothing that is due at the switch was left to a person.
      if (hasMoved)
        expect(
          jobs[index].cutover.findings.filter(({ code }) => code === 'cutover'),
          about,
        ).toEqual([]);
      const [{ isAhead }] = await t.sourceRoot(`select nextval('t_id_seq') > 1e9 as "isAhead"`);
      expect(isAhead, about).toBe(hasMoved);
      // A crash wipes the record of what disabled a subscription. Anything more to approve would be a row that came back.
      await t.ticksUntil(`equal rows after ${about}`, async () => {
        expect(
          (await t.approveNeeded()).filter(({ kind }) => kind !== 'resume'),
          about,
        ).toEqual([]);
        return t.rowsAreEqual(['table t']);
      });
      expect(await objectsAt(hasMoved ? t.to : t.from), about).toEqual(['publication', 'slot']);
      // Once the source is closed for good, nothing undoes the cutover.
      if (MOMENTS.indexOf(moments[index]) > MOMENTS.indexOf('decide')) expect(hasMoved, about).toBe(true);
    }),
  );
});

test('no row comes back when the new primary crashes before its slot has been written down', async (context) => {
  const t = await movable(await shared.scenario(context), 'create table t (v text); alter table t replica identity full');
  const { jobId } = await t.ok('POST', '/cutover', { hold: true });
  await reaches(t, jobId, 'ready');
  await t.source(WRITE);
  await t.ok('POST', `/jobs/${jobId}/proceed`);
  await (await crash(shared.servers.subscriber))();
  await t.target("insert into t values ('after')");
  await t.ticksUntil('the way back', async () => (await t.source("select from t where v = 'after'")).length > 0);
  expect(await t.source('select v from t order by v')).toEqual([{ v: 'after' }, { v: 'late' }]);
});

test('an undo that was held up still leaves a refused client time to return to the source', async (context) => {
  const t = await movable(await shared.scenario(context));
  const failing = intercepted(shared.world, async (moment, work) => {
    const job = (await t.ok('GET', '/jobs')).jobs.find(({ kind }) => kind === 'cutover');
    const isPausing = ['switching', 'undoing'].includes(job?.cutover.step) && moment !== 'close';
    if (isPausing) throw new DatabaseFailure('the network is cut');
    return work();
  });
  const { jobId } = (await shared.world.call('POST', `/replications/${t.name}/cutover`, {}, failing)).body;
  await until('an undo to fail', async () => {
    await shared.world.tick(t.name, failing);
    return (await readJob(t, jobId)).state === 'failed';
  });

  // The source may have refused a write until just now.
  const refusedAt = performance.now();
  const undone = reaches(t, jobId, 'done');
  await until('the subscriber to take writes', async () => (await outcomeOf(t.target('delete from t where false'))) === 'ok');
  expect(performance.now() - refusedAt).toBeGreaterThanOrEqual(2000);
  await undone;
});

function deferred() {
  let resolve;
  const promise = new Promise((settle) => {
    resolve = settle;
  });
  return { promise, resolve };
}
