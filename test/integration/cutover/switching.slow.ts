import { describe, expect, test } from 'vitest';
import { Wire } from '../../soak/wire.ts';
import { HAS_PGLOGICAL, usePglogical } from '../../support/pglogical.ts';
import { useScenarios } from '../../support/scenario.ts';
import { until } from '../../support/until.ts';
import { firstValue, subscribeByHand, whileHolding } from '../probes.ts';
import { cutOver, intercepted, movable, NOTES, objectsAt, outcomeOf, reaches, readJob, startWriter, WRITE } from './support.ts';

const healthy = (t) => t.ticksUntil('the link to be healthy', ({ status }) => status === 'healthy');
const equal = (t) => t.ticksUntil('equal rows', () => t.rowsAreEqual());

describe('with built-in replication', () => {
  const shared = useScenarios();
  const linked = async (context, schema, fields, ends) => movable(await shared.scenario(context, ends), schema, fields);

  /** Starts a cutover whose service stops for good, or until `wake`, once it has sent the message of this moment. */
  async function stoppedAfter(t, moment, body, wake = Promise.reject(new Error('killed'))) {
    wake.catch(() => {});
    const { jobId } = await t.ok('POST', '/cutover', { ...body, hold: true });
    await reaches(t, jobId, 'ready');
    let isThere = false;
    const services = intercepted(shared.world, async (now, work) => {
      const result = await work();
      if (now !== moment || isThere) return result;
      isThere = true;
      return wake.then(() => result);
    });
    const call = shared.world
      .call('POST', `/replications/${t.name}/jobs/${jobId}/proceed`, undefined, services)
      .catch(() => undefined);
    await until(moment, () => isThere);
    return { jobId, call };
  }

  describe.concurrent('a cutover', () => {
    test('fences every way of writing, moves every sequence, and sends no row back', async (context) => {
      const t = await linked(
        context,
        `create table t (id serial primary key, v text) partition by range (id); create table t1 partition of t default;
        create table keyless (n int); alter table keyless replica identity full; create view w as table keyless;
        create sequence free; create sequence down increment -1; create sequence cached cache 20; create sequence round maxvalue 3 cycle;
        create sequence restarted`,
      );
      await t.source(
        "select nextval('free'), nextval('down'), nextval('cached'), nextval('round') from generate_series(1, 4)",
        'alter sequence restarted restart 500',
      );
      await t.target("select setval('round', 3)");
      const { jobId } = await t.ok('POST', '/cutover', { hold: true });
      await reaches(t, jobId, 'ready');
      expect(await outcomeOf(t.target(WRITE))).toBe('25006');
      await t.source(WRITE, 'insert into keyless values (1)');
      expect((await t.ok('POST', `/jobs/${jobId}/proceed`)).cutover).toMatchObject({
        step: 'finishing',
        pauseMs: expect.any(Number),
      });
      await reaches(t, jobId, 'done');

      const writes = [WRITE, 'delete from t1', 'truncate t1', 'insert into w values (2)', "copy keyless from '/dev/null'"];
      for (const write of writes) expect(await outcomeOf(t.sourceRoot(write)), write).toBe('25006');
      const next = ['t_id_seq', 'free', 'down', 'cached', 'round', 'restarted'].map((name) => `nextval('${name}')::int`);
      expect(await firstValue(t.target(`select array[${next}]`))).toEqual([2, 5, -5, 21, 2, 500]);
      await t.target('insert into keyless values (3)');
      await equal(t);
      expect(await t.source('select n from keyless order by n')).toEqual([{ n: 1 }, { n: 3 }]);
      expect([await objectsAt(t.from), await objectsAt(t.to)]).toEqual([
        ['fence', 'subscription'],
        ['publication', 'slot'],
      ]);
    });

    test('heals the old primary, fences its later tables, and leaves the fence when the link is deleted', async (context) => {
      const t = await linked(context, NOTES, { createTables: true, mirror: 'all' });
      const before = await t.ok('GET', '');
      await t.source(WRITE);
      await cutOver(t);
      await t.target(
        'alter table t alter v type int using length(v)',
        'create table later (id int primary key)',
        'insert into later values (1)',
      );
      await t.ticksUntil(
        'the fence on the new table',
        async () => (await outcomeOf(t.sourceRoot('delete from later where false'))) === '25006',
      );
      await equal(t);
      await healthy(t);
      const { sourceCredentialId, subscriberCredentialId, locations } = before;
      const turned = { direction: 'reversed', locations: { source: locations.subscriber } };
      expect(await t.ok('GET', '')).toMatchObject({ sourceCredentialId, subscriberCredentialId, ...turned });
      expect((await t.call('DELETE', '/fence')).status).toBe(409);

      const { leftovers } = await t.ok('DELETE', '');
      expect(leftovers).toMatchObject([{ kind: 'fence', side: 'subscriber' }]);
      await t.sourceRoot(leftovers[0].sql);
      expect([await objectsAt(t.from), await objectsAt(t.to)]).toEqual([[], []]);
    });

    test('turns an adopted link round and back, and keeps the publication that is not ours', async (context) => {
      const t = await shared.scenario(context);
      await t.both(NOTES);
      await t.sourceRoot(`create publication ${t.name} for all tables`);
      await subscribeByHand(t);
      const sourceAdminCredentialId = await t.credential('root', t.from, 'postgres');
      await t.link({ adopt: true, sourceAdminCredentialId, subscriberFromSource: { host: t.to.server.hostFromPeers } });
      for (const [direction, primary] of [
        ['reversed', t.subscriber],
        ['forward', t.source],
      ]) {
        expect(await cutOver(t)).toMatchObject({ state: 'succeeded' });
        await primary(WRITE);
        await equal(t);
        expect(await healthy(t).then(t.health)).toMatchObject({ direction });
      }
      await t.ok('DELETE', '');
      expect(await t.source('select pubname from pg_publication')).toEqual([{ pubname: t.name }]);
    });

    test('opens the source by itself if the service dies in the pause', async (context) => {
      const t = await linked(context);
      const { jobId, call } = await stoppedAfter(t, 'advance', { maxPauseSeconds: 3 });
      await call;
      expect(await firstValue(t.source('table replorch.state'))).toMatch(/^closed until/);
      await until('the source to take a write', async () => (await outcomeOf(t.source(WRITE))) === 'ok');
      expect(await reaches(t, jobId, 'done')).toMatchObject({ state: 'failed' });
      expect([await objectsAt(t.from), await objectsAt(t.to)]).toEqual([['publication', 'slot'], ['subscription']]);
      await t.converges();
    });

    test('that freezes in the pause and wakes after another check has undone it changes nothing', async (context) => {
      const t = await linked(context);
      let wake;
      const waking = new Promise((resolve) => {
        wake = resolve;
      });
      const { jobId, call } = await stoppedAfter(t, 'advance', { maxPauseSeconds: 3 }, waking);
      expect(await reaches(t, jobId, 'done')).toMatchObject({ state: 'failed' });
      await t.source(WRITE);
      wake();
      await call;
      await t.source(WRITE);
      await t.converges();
      expect((await readJob(t, jobId)).state).toBe('failed');
    });

    test('can be ended with the SQL that it printed', async (context) => {
      const t = await linked(context);
      const { byHand } = await t.ok('POST', '/cutover?dryRun=true');
      const [read, open] = byHand.split('\n').filter((line) => !line.startsWith('--'));
      const { jobId, call } = await stoppedAfter(t, 'decide', {});
      await call;
      expect(await firstValue(t.source(read))).toBe('closed');
      await t.subscriber(open);
      await t.target(WRITE);
      expect(await reaches(t, jobId, 'done')).toMatchObject({ state: 'succeeded' });
      await equal(t);
    });

    test('hands out no id twice if the service dies once the old sequences stand ahead', async (context) => {
      const t = await linked(context);
      await t.source(WRITE);
      const { jobId, call } = await stoppedAfter(t, 'hand-over', {});
      await call;
      expect(await reaches(t, jobId, 'done')).toMatchObject({ state: 'succeeded', cutover: { findings: [] } });
      const next = (run) => firstValue(run("select nextval('t_id_seq')::int"));
      expect([await next(t.target), await next(t.source)]).toEqual([2, 1_000_000_002]);
    });

    test('gives up if a migration slips in before the fence closes', async (context) => {
      const t = await linked(context);
      await t.source(WRITE);
      const { jobId } = await t.ok('POST', '/cutover', { hold: true });
      await reaches(t, jobId, 'ready');
      const services = intercepted(shared.world, async (now, work) => {
        if (now === 'close') await t.source('alter table t alter v type text using upper(v)');
        return work();
      });
      await shared.world.call('POST', `/replications/${t.name}/jobs/${jobId}/proceed`, undefined, services);
      await t.source(WRITE);
      expect(await reaches(t, jobId, 'done')).toMatchObject({ state: 'failed', error: expect.stringContaining('altered') });
      await t.converges();
    });

    test('does not pause for a transaction that stays open, and leaves nothing when it is cancelled', async (context) => {
      const t = await linked(context);
      const held = async () => reaches(t, (await t.ok('POST', '/cutover', { hold: true, maxPauseSeconds: 0.5 })).jobId, 'ready');
      const first = await held();
      for (const [method, route, body] of [
        ['POST', '/cutover'],
        ['PATCH', '', { autoHeal: false }],
        ['DELETE', ''],
      ])
        expect((await t.call(method, route, body)).body.code).toBe('cutover');
      await whileHolding(t.from, WRITE, () => t.ok('POST', `/jobs/${first.jobId}/proceed`));
      expect(await reaches(t, first.jobId, 'done')).toMatchObject({
        error: expect.stringContaining('open transactions'),
        cutover: { pauseMs: null },
      });
      expect(await t.ok('DELETE', `/jobs/${(await held()).jobId}`)).toMatchObject({ state: 'cancelled' });
      expect([await objectsAt(t.from), await objectsAt(t.to)]).toEqual([['publication', 'slot'], ['subscription']]);
      await t.converges();
    });

    test('that accepts wrong rows never calls the way back healthy', async (context) => {
      const t = await linked(context);
      await t.source(WRITE);
      await t.converges();
      await t.target('delete from t');
      expect(await cutOver(t)).toMatchObject({ state: 'failed', cutover: { findings: [{ code: 'data-differs' }] } });
      expect(await cutOver(t, { ignore: ['data-differs'] })).toMatchObject({ state: 'succeeded' });
      await t.ticksUntil('the difference to be found again', ({ status, findings }) => {
        expect(status).not.toBe('healthy');
        return findings.some(({ code }) => code === 'data-differs');
      });
      expect(await t.source('select v from t')).toEqual([{ v: 'late' }]);
    });
  });

  test('the pause takes as many round trips with 40 tables and sequences as with one', async (context) => {
    const trips = [];
    for (const count of [1, 40]) {
      const tables = Array.from({ length: count }, (_, index) => `t${index}`);
      const { source: from, subscriber: to } = shared.servers;
      const source = { hostFromSubscriber: from.hostFromPeers, portFromSubscriber: from.port };
      const t = await linked(context, tables.map((name) => `create table ${name} (id serial primary key)`).join(';'), { source });
      const wires = await Promise.all([Wire.to(from.port), Wire.to(to.port)]);
      context.onTestFinished(() => Promise.all(wires.map((wire) => wire.close())));
      await t.credential('source', t.from, t.replicator, { port: wires[0].port });
      await t.credential('root', t.from, 'postgres', { port: wires[0].port });
      await t.credential('subscriber', t.to, 'postgres', { port: wires[1].port });
      await t.converges();
      const { jobId } = await t.ok('POST', '/cutover', { hold: true });
      await reaches(t, jobId, 'ready');
      const services = intercepted(shared.world, async (now, work) => {
        if (now === 'close') {
          await t.source(...tables.map((name) => `insert into ${name} default values`));
          for (const wire of wires) wire.roundTrips = 0;
        }
        const result = await work();
        if (now === 'open') trips.push(wires.map((wire) => wire.roundTrips));
        return result;
      });
      await shared.world.call('POST', `/replications/${t.name}/jobs/${jobId}/proceed`, undefined, services);
      await reaches(t, jobId, 'done');
      await t.remove();
    }
    expect(trips).toEqual([
      [8, 9],
      [8, 9],
    ]);
  });
});

describe.runIf(HAS_PGLOGICAL)('with pglogical', () => {
  const shared = usePglogical();

  test('a cutover loses no write, and says why there is no way back', async (context) => {
    const t = await shared.scenario(context);
    await t.subscriber('create extension pglogical; grant usage on schema pglogical to public');
    await movable(t);
    const { status, body } = await t.call('POST', '/cutover', {});
    expect([status, body.findings[0].message]).toEqual([422, expect.stringContaining('no way back')]);
    const writer = startWriter([t.from, t.to], t.owner, 'w', () => 5);
    expect(await cutOver(t, { reverse: false })).toMatchObject({ state: 'succeeded' });
    await until('a write on the new primary', () => writer.acknowledged.at(-1).side === 1);
    const written = await writer.stop();
    expect((await t.subscriber('select v from t order by id')).map(({ v }) => v)).toEqual(written.map(({ v }) => v));
    expect([(await t.health()).status, await objectsAt(t.from), await objectsAt(t.to)]).toEqual(['cut-over', ['fence'], []]);
    expect((await t.call('POST', '/verify')).body.code).toBe('cut-over');
  });
});
