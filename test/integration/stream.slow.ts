import { describe, expect, test } from 'vitest';
import { copySlotName } from '../../src/postgres/native/slots.ts';
import { useScenarios } from '../support/scenario.ts';
import { until } from '../support/until.ts';
import {
  appliedActions,
  codesOf,
  columnsOf,
  cutStream,
  eventsOf,
  firstValue,
  isEnabled,
  linked,
  replicationObjects,
  statementsIn,
  TABLE,
  tickSeveralTimes,
  whileHolding,
} from './probes.ts';

const shared = useScenarios();

/** Makes apply and the first copy fail in a way that no catalog explains. */
const REFUSE_ROWS = [
  "create function refuse() returns trigger language plpgsql as $$ begin raise 'refused'; end $$",
  'create trigger refuse before insert on t for each row execute function refuse()',
  'alter table t enable always trigger refuse',
];

describe.concurrent('a stream that stops', () => {
  test('behind a lock is apply-blocked, and the remedy ends the holder', async (context) => {
    const t = await linked(await shared.scenario(context));
    await whileHolding(t.to, 'lock table t in share mode', async (pid) => {
      await t.source("insert into t values (2, 'b')");
      const waited = "select count(*) > 0 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
      await until('apply to wait', () => firstValue(t.subscriber(waited)));
      await t.tick();
      expect(codesOf(await t.health())).not.toContain('apply-blocked');
      // The server counts the 30 seconds, so it may as well do the waiting.
      await t.subscriber('select pg_sleep(28)');
      const finding = await t.finds('apply-blocked');
      expect(finding.message).toContain(`a lock on public.t that the subscriber's process ${pid} holds`);
      expect((await t.health()).status).toBe('stalled');
      await t.subscriber(...statementsIn(finding));
      await t.converges();
    });
  });

  test('on an error that no catalog explains is apply-error, and resumes once the cause is gone', async (context) => {
    const t = await linked(await shared.scenario(context), { autoHeal: false });
    await t.subscriber(...REFUSE_ROWS);
    await t.source("insert into t values (2, 'b')");
    await t.finds('apply-error');
    const statuses = (await eventsOf(t)).flatMap(({ to }) => to ?? []);
    expect(statuses.slice(statuses.indexOf('stalled'))).toEqual(['stalled']);
    await t.subscriber('drop trigger refuse on t');
    await t.converges();
  });

  test('in the first copy is copy-stuck, and deleting the link leaves no slot of that copy', async (context) => {
    const t = await shared.scenario(context);
    await t.both(TABLE);
    await t.source("insert into t values (1, 'a')");
    await t.subscriber(...REFUSE_ROWS);
    await t.request();
    expect(await t.finds('copy-stuck')).toMatchObject({ table: 'public.t' });
    // 13 copies through a temporary slot.
    if (t.to.server.major >= 14) {
      await until('a slot of the copy', async () => (await replicationObjects(t)).some((name) => name.includes('_sync_')));
    }
    expect(await t.ok('DELETE', '')).toMatchObject({ leftovers: [] });
    expect(await replicationObjects(t)).toEqual([]);
  });

  test('because its publication was dropped and made again stays lost until a resync', async (context) => {
    const t = await linked(await shared.scenario(context), { healPolicy: 'follow' });
    await t.source(
      `drop publication ${t.name}`,
      'delete from t',
      "insert into t values (2, 'in the gap')",
      `create publication ${t.name} for table t`,
    );
    await t.finds('publication-lost');
    await tickSeveralTimes(t);
    expect((await t.health()).status).toBe('stalled');
    expect(await t.call('POST', '/repair')).toMatchObject({ status: 422, body: { code: 'publication-lost' } });
    expect(await t.job('resync')).toMatchObject({ state: 'succeeded', tables: [{ missing: 1, extra: 1 }] });
    await t.source("insert into t values (1, 'the key again')");
    await t.converges();
  });

  test('because someone dropped the subscription is not subscribed again unasked', async (context) => {
    const t = await linked(await shared.scenario(context), { healPolicy: 'follow' });
    await t.subscriber(`drop subscription ${t.name}`);
    await t.source("insert into t values (2, 'b')");
    await t.finds('subscription-lost');
    await tickSeveralTimes(t);
    expect(await replicationObjects(t)).toEqual([`publication ${t.name}`]);
    expect((await t.health()).status).toBe('stalled');
    await t.job('resync');
    await t.converges();
  });

  test("by a person's DISABLE on top of an error's stays stopped", async (context) => {
    context.skip(shared.servers.subscriber.major < 15, 'an error disables a subscription from 15 on');
    const t = await linked(await shared.scenario(context), { autoHeal: false });
    await t.source('alter table t add c int', "insert into t values (2, 'b', 2)");
    await t.ticksUntil('the error to disable it', async ({ findings }) => {
      const resumes = (await appliedActions(t)).filter(({ kind }) => kind === 'resume');
      return resumes.length > 1 && findings.some(({ message }) => message.startsWith('An error')) && !(await isEnabled(t));
    });
    await t.subscriber(`alter subscription ${t.name} disable`);
    await t.ok('PATCH', '', { autoHeal: true });
    await t.finds('disabled-externally');
    await tickSeveralTimes(t);
    expect([await isEnabled(t), await columnsOf(t)]).toEqual([false, ['id', 'v']]);
    await t.ok('POST', '/resume');
    await t.converges();
  });

  test("by a person's DISABLE after an earlier error is not taken for that error", async (context) => {
    const t = await linked(await shared.scenario(context));
    await cutStream(t);
    await t.source("insert into t values (2, 'b')");
    await t.converges();
    await t.subscriber(`alter subscription ${t.name} disable`);
    await t.finds('disabled-externally');
    await tickSeveralTimes(t);
    expect(await isEnabled(t)).toBe(false);
  });

  test('on a conflict names it, and keeps other values out of what is stored', async (context) => {
    const t = await linked(await shared.scenario(context), { healPolicy: 'follow' });
    await t.subscriber("insert into t values (7, 'confidential')");
    await t.source("insert into t values (6, 'applied')", "insert into t values (7, 'confidential too')");
    const { lsn, key } = await t.finds('row-conflict');
    expect(key).toEqual({ id: '7' });
    const stored = [await shared.world.services.registry.get(t.name), await eventsOf(t), await t.plan(), shared.world.log];
    expect(JSON.stringify(stored)).not.toContain('confidential');
    const refused = await t.call('POST', '/skip', { lsn: 'FF/0' });
    expect(refused).toMatchObject({ status: 422, body: { error: expect.stringContaining(lsn) } });
  });

  test.for(['approved', 'skipped'])(
    'behind changes to rows that the subscriber lacks is found, and can be %s',
    async (way, context) => {
      const t = await linked(await shared.scenario(context));
      await t.source('insert into t select generate_series(2, 5)');
      await t.converges();
      await t.subscriber('delete from t where id > 1', 'insert into t values (7)');
      const idle = ["update t set v = 'b' where id = 2", 'delete from t where id = 3', 'delete from t where id > 3'];
      await t.behind(() => t.source(...idle, "insert into t values (7, 'c')", 'insert into t values (8)'));
      const { key, lsn } = await t.finds('row-conflict');
      expect(key).toEqual({ id: '7' });
      await (way === 'approved' ? t.approve() : t.ok('POST', '/skip', { lsn }));
      await t.ticksUntil('the next row', async () => (await t.subscriber('select from t where id = 8')).length > 0);
      expect(await t.subscriber('select v from t where id = 7')).toEqual([{ v: way === 'approved' ? 'c' : null }]);
    },
  );

  test('in a huge transaction is followed, though its cause lies past what the reader keeps', async (context) => {
    const t = await linked(await shared.scenario(context), { healPolicy: 'follow' });
    await t.source(`insert into t select n, repeat('x', 300) from generate_series(2, 40000) n;
      alter table t add passing int; insert into t values (0, 'last', 1); alter table t drop passing`);
    await t.converges();
    expect((await appliedActions(t)).map(({ kind }) => kind)).toContain('add-stand-ins');
    expect(await columnsOf(t)).toEqual(['id', 'v']);
  });
});

describe.concurrent('a slot that nobody reads', () => {
  test("is an orphan unless it is another link's", async (context) => {
    const [t, paused] = await Promise.all([shared.scenario(context).then(linked), shared.scenario(context).then(linked)]);
    await paused.ok('POST', '/pause');
    await t.sourceRoot("select pg_create_logical_replication_slot('forgotten', 'pgoutput')");
    const orphans = ({ findings }) => findings.filter(({ code }) => code === 'orphan-slot');
    const named = (state, slot) => orphans(state).find(({ message }) => message.includes(`slot ${slot} `));
    const health = await t.health();
    expect(health.status).toBe('healthy');
    expect(named(health, 'forgotten')).toMatchObject({ severity: 'info' });
    expect(named(health, paused.name)).toBeUndefined();

    await t.ok('PATCH', '', { maxRetainedBytes: 1 });
    const finding = named(await t.health(), 'forgotten');
    expect(finding.severity).toBe('warning');
    await t.sourceRoot(...statementsIn(finding));
    expect(named(await t.health(), 'forgotten')).toBeUndefined();
  });
});

describe.concurrent('a first copy that has yet to catch up', () => {
  /** The catalogs as they are between the copy of t's rows and the end of its catching up. */
  const CATCHING_UP = [
    "update pg_subscription_rel set srsubstate = 'f', srsublsn = null where srrelid = 't'::regclass",
    "insert into pg_replication_origin select 1000 + srsubid::int % 60000, format('pg_%s_%s', srsubid, srrelid) from pg_subscription_rel where srsubstate = 'f'",
  ];
  const NAME_PARTS = `select srsubid, srrelid, system_identifier
    from pg_subscription_rel, pg_control_system() where srrelid = 't'::regclass`;
  const copySlots = async (t) => (await replicationObjects(t)).filter((name) => name.includes('_sync_'));

  test('and has lost its slot in a crash is finished, and its table repaired', async (context) => {
    context.skip(shared.servers.subscriber.major < 14, "a copy's slot is temporary");
    const t = await linked(await shared.scenario(context));
    await t.behind(async () => {
      await t.subscriber(...CATCHING_UP);
      await t.source("insert into t values (2, 'missed')");
    });
    await t.converges();
    expect((await appliedActions(t)).map(({ kind }) => kind)).toContain('revive-copy');
    expect(await copySlots(t)).toEqual([]);
  });

  test("and was overtaken by another table's migration is moved on, and its table repaired", async (context) => {
    context.skip(shared.servers.subscriber.major < 14, "a copy's slot is temporary");
    const t = await shared.scenario(context);
    await t.both('create table t(id int primary key)', 'create table u(id int primary key, v text)');
    await t.link({ schemas: ['public'], healPolicy: 'follow' });
    const slot = copySlotName(...Object.values((await t.subscriber(NAME_PARTS))[0]));
    await t.sourceRoot(`select pg_create_logical_replication_slot('${slot}', 'pgoutput')`);
    await t.source("insert into u values (1, 'a')", 'insert into t values (1)', 'alter table u rename v to w');
    await t.ticksUntil('the rename', async () => (await columnsOf(t, 'u')).includes('w'));

    await t.behind(() => t.subscriber(...CATCHING_UP, 'delete from t'));
    await t.converges();
    expect(await t.subscriber('select id from t')).toEqual([{ id: 1 }]);
    expect((await appliedActions(t)).filter(({ kind }) => kind === 'advance-copy')).toHaveLength(1);
    expect(await copySlots(t)).toEqual([]);
  });
});
