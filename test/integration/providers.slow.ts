import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { describe, expect, test } from 'vitest';
import { examine } from '../../src/postgres/doctor/examine.ts';
import { drivers } from '../../src/postgres/engines.ts';
import { useScenarios } from '../support/scenario.ts';
import { STORED_PASSWORD, startServer } from '../support/servers.ts';
import { shareRoles, WHOLE } from './mirror/support.ts';
import { firstValue, TABLE, tickSeveralTimes, whileHolding } from './probes.ts';
import { answer } from './rds/imitate.ts';

// What the providers document, imitated on stock PostgreSQL. Roles belong to a whole server, so these tests run one at a time.

const shared = useScenarios(async () => {
  const [source, subscriber] = await Promise.all([
    startServer({ version: 18, side: 'source' }),
    startServer({ version: 18, side: 'subscriber', settings: { wal_level: 'replica' } }),
  ]);
  return { source, subscriber, destroy: () => Promise.all([source.destroy(), subscriber.destroy()]) };
});

/** Has the role that marks a provider's server for as long as the test runs. */
async function hostedBy({ onTestFinished }, server, role) {
  await server.run('postgres', 'postgres', [`create role ${role}`]);
  onTestFinished(() => server.run('postgres', 'postgres', [`drop role ${role}`]));
}

/** A proxy like Neon's, which cancels the statement of a client that has left. */
async function cancellingProxy({ onTestFinished }, server) {
  const proxy = createServer((client) => {
    const upstream = connect({ host: '127.0.0.1', port: server.port });
    for (const socket of [client, upstream]) socket.on('error', () => {});
    client.pipe(upstream, { end: false });
    upstream.pipe(client);
    client.on('close', async () => {
      const cancel = `select pg_cancel_backend(pid) from pg_stat_activity where client_port = ${upstream.localPort ?? 0}`;
      await server.probe('postgres', cancel).catch(() => {});
      upstream.destroy();
    });
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  return proxy.address().port;
}

test.for([
  ['rds', 'rds_superuser', "Set rds.logical_replication to 1 in the source's parameter group", 'rds_superuser'],
  ['cloudsql', 'cloudsqlsuperuser', "Set cloudsql.logical_decoding to on in the source's database flags", 'cloudsqlsuperuser'],
  ['azure', 'azure_pg_admin', "Set wal_level to logical in the source's server parameters", 'azure_pg_admin'],
  ['neon', 'neon_superuser', "in the settings of the source's Neon project", 'neon_superuser'],
  ['supabase', 'supabase_admin', 'supabase postgres-config update', 'postgres'],
])("on %s, doctor's remedies use the provider's means", async ([provider, marker, forWalLevel, admin], context) => {
  const server = shared.servers.subscriber;
  await hostedBy(context, server, marker);
  await server.run('postgres', 'postgres', [`create role on_${provider} login password '${STORED_PASSWORD}'`]);
  const found = await examine(server.endpoint('postgres', `on_${provider}`), drivers.native, ['source', 'subscriber']);
  const remedies = Object.fromEntries(found.trials.map(({ name, remedy }) => [name, remedy]));
  expect(found.server.hosting).toBe(provider);
  expect(remedies.wal_level).toContain(forWalLevel);
  expect(remedies.session_replication_role).toBe(`GRANT ${admin} TO "on_${provider}";`);
  expect(Object.values(remedies).join()).not.toMatch(/ALTER SYSTEM|SUPERUSER/);
});

test('rights that no catalog shows are found by trying, so the mirror brings foreign keys', async (context) => {
  const t = await shared.scenario(context);
  await Promise.all([shareRoles(t), t.source(TABLE, 'create table child (id int primary key, t int references t)')]);
  const admin = `${t.name}_admin`;
  await t.subscriber(
    `create role ${admin} login password '${STORED_PASSWORD}' in role ${t.owner}, pg_create_subscription`,
    `alter database ${t.to.database} owner to ${t.owner}; grant set on parameter session_replication_role to ${admin}`,
    // The server knows this role by its OID.
    "update pg_authid set rolname = 'pg_hidden' where rolname = 'pg_create_subscription'",
  );
  await answer(t.subscriber, 'has_parameter_privilege(text, text)', 'boolean', 'false');
  await t.link({ ...WHOLE, subscriberCredentialId: await t.credential('hooked', t.to, admin) });
  await t.ticksUntil('the foreign key', () => firstValue(t.subscriber("select conname from pg_constraint where contype = 'f'")));
});

test('a build outlasts its check behind a proxy that cancels the statement of a client that leaves', async (context) => {
  const t = await shared.scenario(context);
  await Promise.all([shareRoles(t), t.source(TABLE)]);
  const port = await cancellingProxy(context, t.to.server);
  await t.link({ ...WHOLE, subscriberCredentialId: await t.credential('proxied', t.to, 'postgres', { port }) });
  const builder = () =>
    firstValue(t.subscriber("select pid from pg_stat_activity where application_name like '%:build' and state = 'active'"));
  // A concurrent build waits for every older snapshot.
  await whileHolding(t.to, 'set transaction isolation level repeatable read; select 1', async () => {
    await t.source('create index by_v on t (v)');
    const pid = await t.ticksUntil('the build to start', builder);
    await tickSeveralTimes(t);
    expect(await builder()).toBe(pid);
  });
  await t.ticksUntil('the index', () =>
    firstValue(t.subscriber("select indisvalid from pg_index where indexrelid = 'by_v'::regclass")),
  );
});

describe('a paused link', () => {
  async function paused(context) {
    const t = await shared.scenario(context);
    await t.both(TABLE);
    await t.link();
    await t.ok('POST', '/pause');
    return t;
  }

  test('is told when Neon will drop its slot', async (context) => {
    await hostedBy(context, shared.servers.source, 'neon_superuser');
    const t = await paused(context);
    const finding = await t.finds('wal-retained');
    expect(finding).toMatchObject({
      severity: 'warning',
      message: expect.stringContaining('Neon drops a slot that stays inactive for 40 h'),
    });
  });

  test('is told of idle_replication_slot_timeout beforehand, and as the cause afterwards', async (context) => {
    const t = await paused(context);
    const limit = (seconds) =>
      t.sourceRoot(`alter system set idle_replication_slot_timeout = ${seconds}`, 'select pg_reload_conf()');
    context.onTestFinished(() => limit(0));
    await limit(600);
    expect((await t.finds('wal-retained')).message).toContain('invalidates a slot that stays inactive for 600 s');
    await limit(1);
    const lost = await t.ticksUntil('the slot to be invalidated', async ({ findings }) => {
      await t.sourceRoot('checkpoint');
      return findings.find(({ code }) => code === 'slot-lost');
    });
    expect(lost.message).toContain('was invalidated (idle_timeout)');
  });
});
