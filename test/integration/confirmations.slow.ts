import { describe, expect, test } from 'vitest';
import { useScenarios } from '../support/scenario.ts';
import { PASSWORD, STORED_PASSWORD } from '../support/servers.ts';
import { until } from '../support/until.ts';
import { firstValue, linked, proposes, TABLE, tickSeveralTimes } from './probes.ts';

const shared = useScenarios();

// The write itself comes last. Apply would wait for an open one, and the link would then show no conflict.
const LOCK = 'begin; select from t where id = 2 for update';
const WRITE = "update t set v = 'written meanwhile' where id = 2; commit";

describe.concurrent('a confirmation', () => {
  test("to delete a row lapses when the row changes, also while it waits for that row's lock", async (context) => {
    const t = await linked(await shared.scenario(context));
    await t.subscriber("insert into t values (2, 'seen')");
    await t.source("insert into t values (2, 'theirs')");
    await proposes(t, 'remove-conflicting-rows');
    const { planId } = await t.plan();
    await t.subscriber("update t set v = 'unseen' where id = 2");
    expect(await t.call('POST', '/heal', { planId })).toMatchObject({ status: 409, body: { code: 'plan-changed' } });

    const writer = await t.to.server.connect(t.to.database);
    context.onTestFinished(() => writer.end());
    await writer.query(LOCK);
    await until('an approval to wait for the lock', async () => {
      await proposes(t, 'remove-conflicting-rows');
      return (await t.approve()).some(({ approvedBy, waitingFor }) => approvedBy && waitingFor === 'a lock');
    });
    await writer.query(WRITE);
    await tickSeveralTimes(t);
    const action = await proposes(t, 'remove-conflicting-rows');
    expect(action).not.toHaveProperty('approvedBy');
    expect(await firstValue(t.subscriber('select v from t where id = 2'))).toBe('written meanwhile');
    expect((await t.ok('POST', '/conflicts')).conflicts).toMatchObject([
      { actionId: action.id, rows: [{ subscriber: { v: 'written meanwhile' } }] },
    ]);
  });

  test('to delete a row spares one whose write commits while the deletion waits for it', async (context) => {
    const t = await linked(await shared.scenario(context));
    await t.subscriber("insert into t values (2, 'seen')");
    await t.source("insert into t values (2, 'theirs')");
    await proposes(t, 'remove-conflicting-rows');
    const writer = await t.to.server.connect(t.to.database);
    context.onTestFinished(() => writer.end());
    await writer.query(LOCK);
    const committed = writer.query(`do $$ begin
      while not exists(select from pg_stat_activity where pg_backend_pid() = any(pg_blocking_pids(pid)) and query ~ 'from only') loop
        perform pg_stat_clear_snapshot(), pg_sleep(0.01);
      end loop; end $$; ${WRITE}`);
    await until('the deletion to be refused', async () => {
      await proposes(t, 'remove-conflicting-rows');
      return (await t.approve()).some(({ error }) => error?.includes('written since it was shown'));
    });
    await committed;
    expect(await firstValue(t.subscriber('select v from t where id = 2'))).toBe('written meanwhile');
  });

  test('that was given for the other direction changes nothing', async (context) => {
    const t = await linked(await shared.scenario(context));
    const from = 'reversed';
    const refused = { status: 409, body: { code: 'direction-changed' } };
    for (const route of ['/repair', '/resync', '/release']) expect(await t.call('POST', route, { from })).toMatchObject(refused);
    expect(await t.call('POST', '/heal', { planId: (await t.plan()).planId, from })).toMatchObject(refused);
    expect(await t.call('DELETE', `?from=${from}`)).toMatchObject(refused);
    expect((await t.job('repair', { from: 'forward' })).state).toBe('succeeded');
  });

  test('of a preflight holds only for the logins that it tried', async (context) => {
    const t = await shared.scenario(context);
    await t.both(TABLE);
    const spec = await t.spec();
    const dryRun = async () => (await t.world.call('POST', '/replications?dryRun=true', spec)).body;
    const create = ({ preflightId }) => t.world.call('POST', `/replications?preflightId=${preflightId}`, spec);
    const tried = await dryRun();
    expect(tried.locations.subscriber.database).toBe(t.to.database);
    await t.credential('subscriber', t.to, 'postgres', { sslmode: 'prefer' });
    expect(await create(tried)).toMatchObject({ status: 409, body: { code: 'credential-changed' } });
    expect((await create(await dryRun())).status).toBe(201);
  });
});

test('a login replaces one in use only if it works, and only the one that was shown', async (context) => {
  const t = await linked(await shared.scenario(context));
  const describeId = async (id) => (await t.world.call('POST', '/credentials/describe', { id })).body;
  const store = (label, login, query = 'test=true') =>
    t.world.call('POST', `/credentials?${query}`, { id: `memory:${t.name}-${label}`, ...login });
  const rejected = (words) => ({ status: 422, body: { code: 'credential-rejected', error: expect.stringMatching(words) } });
  const logins = {
    source: t.from.server.endpoint(t.from.database, t.replicator),
    admin: t.from.server.endpoint(t.from.database, t.owner),
    subscriber: t.to.server.endpoint(t.to.database),
  };
  const before = await describeId(`memory:${t.name}-source`);
  expect(before).toMatchObject({ exists: true, links: [t.name], login: { username: t.replicator, sslmode: 'disable' } });
  expect(JSON.stringify(before)).not.toContain(PASSWORD);

  for (const [label, login] of Object.entries(logins))
    expect(await store(label, { ...login, password: 'wrong' })).toMatchObject(rejected(`${t.name}: .*password`));
  expect(await store('subscriber', { ...logins.subscriber, database: 'postgres' })).toMatchObject(rejected('another database'));
  await t.sourceRoot(`create role ${t.name}_plain login password '${STORED_PASSWORD}'`);
  expect(await store('source', { ...logins.source, username: `${t.name}_plain` })).toMatchObject(
    rejected(/replication|walsender/i),
  );
  expect(await describeId(before.credentialId)).toEqual(before);
  await t.converges();

  const asShown = `test=true&replaces=${before.version}`;
  expect((await store('source', { ...logins.source, sslmode: 'prefer' }, asShown)).status).toBe(201);
  expect(await store('source', logins.source, asShown)).toMatchObject({ status: 409, body: { code: 'credential-changed' } });
  await t.converges();
});

describe.concurrent('what would be deleted', () => {
  test('is shown for each action of a conflict, with a long value where it differs', async (context) => {
    const t = await linked(await shared.scenario(context), { autoHeal: false });
    await t.subscriber("insert into t select n, repeat('x', 900) || 'mine' from generate_series(2, 10) n");
    await t.behind(() =>
      t.source(
        "insert into t select n, repeat('x', 900) || 'theirs' from generate_series(2, 9) n",
        "insert into t values (10, 'next')",
      ),
    );
    await proposes(t, 'remove-conflicting-rows');
    const { conflicts, ahead } = await t.ok('POST', '/conflicts');
    expect(conflicts[0].rows.map(({ subscriber, source }) => [subscriber.v, source.v])).toEqual(
      Array(8).fill([`…${'x'.repeat(40)}mine`, `…${'x'.repeat(40)}theirs`]),
    );
    expect(ahead).toMatchObject([{ count: 1, rows: [{ subscriber: { id: '10' } }] }]);
    const planned = (await t.plan()).actions.filter(({ kind }) => kind === 'remove-conflicting-rows');
    expect([...conflicts, ...ahead].map(({ actionId }) => actionId)).toEqual(planned.map(({ id }) => id));
  });

  test('is listed key by key, each with how it differs, until a later job finds the table equal', async (context) => {
    const t = await shared.scenario(context);
    await t.both(TABLE);
    await t.source("insert into t select n, 'same' from generate_series(1, 30000) n");
    await t.link({ autoHeal: false });
    await t.subscriber(
      'delete from t where id <= 25000',
      "update t set v = 'other' where id = 28000",
      'insert into t values (31000)',
    );
    const listed = { missing: [], changed: [], extra: [] };
    let [cursor, pages] = [undefined, 0];
    do {
      const page = await t.ok('POST', '/differences', { table: 'public.t', cursor });
      for (const [place, { id }] of page.keys.entries()) listed[page.kinds[place]].push(Number(id));
      [cursor, pages] = [page.nextCursor, pages + 1];
    } while (cursor);
    expect(pages).toBeGreaterThan(1);
    expect(listed.missing.toSorted((one, other) => one - other)).toEqual(Array.from({ length: 25_000 }, (_, n) => n + 1));
    expect(listed).toMatchObject({ changed: [28_000], extra: [31_000] });
    expect((await t.call('POST', '/differences', { table: 'public.t', cursor: '!' })).status).toBe(400);
    expect((await t.call('POST', '/differences', { table: 'public.other' })).status).toBe(400);

    await t.job('verify');
    const { jobs, differences } = await t.ok('GET', '/job-summary');
    expect(jobs[0].totals).toEqual({ rows: 30_000, differing: 25_002, repaired: 0 });
    expect(differences).toMatchObject([{ table: 'public.t', missing: 25_000, sampleKinds: Array(10).fill('missing') }]);
    await t.both('truncate t');
    await t.job('repair');
    expect((await t.ok('GET', '/job-summary')).differences).toEqual([]);
  });

  test.for(['slot', 'publication'])(
    'by a resync can be verified once the %s is lost, which proves no table',
    async (lost, context) => {
      const t = await shared.scenario(context);
      await t.both(TABLE, 'create table calm (id int primary key)');
      await t.source("insert into t values (1, 'a'), (2, 'b')");
      await t.link({ tables: ['public.t', 'public.calm'] });
      await t.ok('POST', '/pause');
      const drop = lost === 'slot' ? `select pg_drop_replication_slot('${t.name}')` : `drop publication ${t.name}`;
      await t.ticksUntil(`the ${lost} to be dropped`, () => t.sourceRoot(drop).catch(() => false));
      await t.source('delete from t where id = 1');
      await t.ok('POST', '/resume');
      await t.finds(`${lost}-lost`);
      const proofs = async () => (await t.health()).tables.map(({ verifiedAt }) => verifiedAt);
      const before = await proofs();
      const { tables } = await t.job('verify');
      expect(tables.find(({ table }) => table === 'public.t')).toMatchObject({
        sampleKeys: [{ id: '1' }],
        sampleKinds: ['extra'],
      });
      await t.tick();
      expect(await proofs()).toEqual(before);
      await t.job('resync');
      await t.converges();
    },
  );
});
