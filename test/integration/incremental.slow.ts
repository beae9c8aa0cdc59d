import { describe, expect, test } from 'vitest';
import { workLane } from '../../src/supervisor/jobs/lane.ts';
import { aroundSlices } from '../support/around-slices.ts';
import { useScenarios } from '../support/scenario.ts';
import { until } from '../support/until.ts';
import { linked } from './probes.ts';

const shared = useScenarios();
const QUICK = { incremental: true };
const DAY_MS = 86_400_000;

const verifiedAt = async (t) => Date.parse((await t.health()).tables[0].verifiedAt);
const reasonOf = ({ incremental, tables }) => (incremental ? 'incremental' : tables[0].fullBecause);

async function proved(context, fields = {}) {
  const t = await linked(await shared.scenario(context), fields);
  await t.job('verify');
  return t;
}

describe.concurrent('an incremental verify', () => {
  test('is a full one at first and after a difference, and finds rows that cancel in a count', async (context) => {
    const t = await linked(await shared.scenario(context));
    expect(reasonOf(await t.job('verify', QUICK))).toMatch(/no earlier verify/);
    const before = await verifiedAt(t);
    await t.source('insert into t (id) values (100)');
    expect(await t.job('verify', QUICK)).toMatchObject({ state: 'succeeded', incremental: true, tables: [QUICK] });
    expect(await verifiedAt(t)).toBeGreaterThan(before);

    await t.converges();
    await t.subscriber('delete from t where id = 1', 'insert into t (id) values (-1)');
    expect(await t.job('verify', QUICK)).toMatchObject({ incremental: true, tables: [{ missing: 1, extra: 1 }] });
    expect((await t.health()).status).toBe('degraded');
    expect(reasonOf(await t.job('verify', QUICK))).toMatch(/differed/);
    await t.job('repair');
    expect(reasonOf(await t.job('verify', QUICK))).toBe('incremental');
    expect((await t.job('verify')).incremental).toBe(false);
  });

  test('is a full one while the table is suspect', async (context) => {
    const t = await proved(context);
    await t.subscriber('vacuum full t');
    expect(reasonOf(await t.job('verify', QUICK))).toMatch(/suspect/);
  });

  test('is what the schedule runs, with a full one each week', async (context) => {
    const t = await proved(context, { verifyEverySeconds: 3600 });
    const { world } = shared;
    const scheduledAfter = async (days) => {
      const lanes = [];
      const services = { ...world.services, clock: () => Date.now() + days * DAY_MS };
      services.queue = {
        check: async () => {},
        work: async (...lane) => lanes.push(workLane(services, ...lane, Date.now() + 60_000)),
      };
      await world.tick(t.name, services);
      await Promise.all(lanes);
      await world.tick(t.name, services);
      return reasonOf((await t.ok('GET', '/jobs')).jobs[0]);
    };
    expect(await scheduledAfter(6)).toBe('incremental');
    expect(await scheduledAfter(8)).toMatch(/week/);
    expect(await scheduledAfter(9)).toBe('incremental');
  });
});

test('under verifyMaxLoad a job has one lane, which rests after a long statement', async (context) => {
  const t = await shared.scenario(context);
  await t.both('create table u (id int primary key)');
  await linked(t, { tables: ['public.t', 'public.u'] });
  expect((await t.call('PATCH', '', { verifyMaxLoad: 0.01 })).status).toBe(400);
  await t.ok('PATCH', '', { verifyMaxLoad: 0.25 });
  const { world } = shared;
  const slices = [];
  const lanes = [];
  const openRowWorker = aroundSlices(async (runSlice, task, previous) => {
    const startedAt = Date.now();
    // With no time left, the whole rest falls between the slices. The filter stands in for a large table.
    const slow = { ...task, rowFilter: '(select pg_sleep(0.1)) is not null' };
    const progress = await runSlice(slow, previous, startedAt);
    slices.push({ startedAt, ...progress });
    return progress;
  });
  const services = { ...world.services, openRowWorker };
  services.queue = {
    check: async () => {},
    work: async (...lane) => lanes.push(workLane(services, ...lane, Date.now() + 60_000)),
  };
  await world.call('POST', `/replications/${t.name}/verify`, {}, services);
  await Promise.all(lanes);
  expect([lanes.length, slices.map(({ equal }) => equal)]).toEqual([1, [true, true]]);
  expect(slices[1].startedAt - slices[0].startedAt).toBeGreaterThanOrEqual(100 / 0.25);
});

test('after a restart or a crash of a server, which can hand out a transaction ID again, a verify is full', async (context) => {
  const t = await proved(context);
  const { source } = shared.servers;
  const checkpointer = "select pid from pg_stat_activity where backend_type = 'checkpointer'";
  const pidOf = async () => (await source.run('postgres', 'postgres', [checkpointer]).catch(() => []))[0]?.pid;
  const crash = async () => {
    const before = await pidOf();
    await t.sourceRoot("copy (select) to program 'kill -9 $PPID'").catch(() => {});
    await until('the source to recover', async () => ![undefined, before].includes(await pidOf()));
  };
  await crash();
  await t.converges();
  expect(reasonOf(await t.job('verify', QUICK))).toMatch(/restarted/);

  await source.stop().then(source.start);
  await t.converges();
  expect((await t.ok('GET', '/jobs')).jobs[0]).toMatchObject({ kind: 'verify', by: 'replorch', incremental: false });
});
