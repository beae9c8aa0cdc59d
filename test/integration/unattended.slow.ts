import { describe, expect, test } from 'vitest';
import { ENGINES } from '../support/pglogical.ts';
import { useScenarios } from '../support/scenario.ts';
import { startPair } from '../support/servers.ts';
import { mortalWorld } from './mortal-world.ts';
import { codesOf, eventsOf, linked, replicationObjects, TABLE, tickSeveralTimes } from './probes.ts';

// WAL belongs to the whole server, so these tests run one at a time.

const releaseAtBytes = 24 * 2 ** 20;

const writeWal = (t, megabytes) =>
  t.sourceRoot(
    `select count(pg_logical_emit_message(true, 'filler', repeat('x', 1048576))) from generate_series(1, ${megabytes})`,
  );
const slotsOf = (t) => t.sourceRoot('select from pg_replication_slots where database = current_database()');
const losesSlot = (t) => t.ticksUntil('the slot to go', async () => (await slotsOf(t)).length === 0);

/** Keeps what the monitor is told from now on. */
function listen({ world: { services } }) {
  const told = [];
  services.monitor.statusChanged = async ({ report }, from) => void told.push([from, report.status, codesOf(report)[0]]);
  return told;
}

async function comesBack(t) {
  expect(await t.job('resync')).toMatchObject({ state: 'succeeded' });
  await t.converges();
  expect(codesOf(await t.health())).not.toContain('released-at-limit');
}

describe.for(ENGINES)('a $engine link whose subscriber is down', ({ use }) => {
  const shared = use();

  test('says when it will be released, is released, and comes back by a resync', async (context) => {
    const t = await linked(await shared.scenario(context), { releaseAtBytes });
    await t.to.server.stop('fast');
    try {
      await t.finds('subscriber-unreachable');
      await t.source('delete from t', "insert into t values (2, 'in the gap')");
      await writeWal(t, 13);
      const forecast = /will be released at 24 MiB.* the release comes in \d+ /;
      await t.ticksUntil('a forecast', ({ findings }) => findings.some(({ message }) => forecast.test(message)));
      expect(await slotsOf(t)).toHaveLength(1);

      const told = listen(t);
      await writeWal(t, 12);
      await losesSlot(t);
      await tickSeveralTimes(t);
      expect(told).toEqual([['stalled', 'paused', 'released-at-limit']]);
      expect((await eventsOf(t)).filter(({ message }) => message.includes('releaseAtBytes was 24 MiB'))).toHaveLength(1);
    } finally {
      await t.to.server.start();
    }
    await t.ticksUntil('the rest to go', async () => (await replicationObjects(t)).length === 0);
    await comesBack(t);
  });
});

describe('releaseAtBytes', () => {
  const shared = useScenarios(() => startPair({ max_slot_wal_keep_size: -1 }));

  test("is asked for once by preflight, as is more memory where Lambda's would not do", async (context) => {
    const t = await shared.scenario(context);
    await t.both(...Array.from({ length: 11 }, (_, place) => `create table t${place} (id int primary key)`));
    const warnings = async (fields, memoryMegabytes = undefined) => {
      const spec = await t.spec({ schemas: ['public'], ...fields });
      const { body } = await t.world.call('POST', '/replications?dryRun=true', spec, { ...t.world.services, memoryMegabytes });
      return body.findings.filter(({ severity }) => severity === 'warning').map(({ remedy }) => remedy);
    };
    expect(await warnings({})).toEqual([expect.stringContaining('--release-at')]);
    expect(await warnings({ releaseAtBytes }, 2)).toEqual([]);
    expect(await warnings({ releaseAtBytes }, 1)).toEqual([expect.stringContaining('memoryMegabytes=2')]);
  });

  test('releases a paused link once it is set, tells of that once, and stops alarming when answered', async (context) => {
    const t = await linked(await shared.scenario(context));
    await t.ok('POST', '/pause');
    await writeWal(t, 25);
    await tickSeveralTimes(t);
    expect(await slotsOf(t)).toHaveLength(1);

    const told = listen(t);
    await t.ok('PATCH', '', { releaseAtBytes });
    const { world } = t;
    t.world = mortalWorld(world, 'statements');
    await t.ticksUntil('the release', (link) => codesOf(link).includes('released-at-limit'));
    t.world = world;
    await tickSeveralTimes(t);
    expect(await replicationObjects(t)).toEqual([]);
    expect(told).toEqual([['paused', 'paused', 'released-at-limit']]);
    expect(codesOf(await t.ok('POST', '/release'))).toEqual(['released']);
    await comesBack(t);
  });

  test('releases a link that has its slot and no subscription yet', async (context) => {
    const t = await shared.scenario(context);
    await t.both(TABLE);
    await t.source("insert into t values (1, 'a')");
    const request = await t.spec({ releaseAtBytes });
    const engine = t.world.services.engines.native;
    const { subscribe } = engine.dialect;
    engine.dialect.subscribe = (...given) => ({ ...subscribe(...given), statements: ['select 1 / 0'] });
    try {
      expect(await t.world.call('POST', '/replications', request)).toMatchObject({ body: { status: 'provisioning' } });
      expect(await slotsOf(t)).toHaveLength(1);
      await writeWal(t, 25);
      await losesSlot(t);
    } finally {
      engine.dialect.subscribe = subscribe;
    }
    await comesBack(t);
  });

  test('ends a cutover that is held, and leaves the source open for writes', async (context) => {
    const t = await linked(await shared.scenario(context), { releaseAtBytes });
    const { jobId } = await t.ok('POST', '/cutover', { hold: true, reverse: false, ignore: ['schema-differs', 'grants-differ'] });
    const job = () => t.ok('GET', `/jobs/${jobId}`);
    await t.ticksUntil('the cutover to be held', async () => (await job()).cutover.step === 'ready');
    await t.subscriber(`alter subscription ${t.name} disable`);
    await writeWal(t, 25);
    await losesSlot(t);
    await t.ticksUntil('the cutover to end', async () => (await job()).cutover.step === 'done');
    expect(await job()).toMatchObject({ state: 'failed', error: expect.stringContaining('releaseAtBytes') });
    await t.source("insert into t values (2, 'afterwards')");
    await comesBack(t);
  });
});
