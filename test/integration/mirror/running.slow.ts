import { describe, expect, test } from 'vitest';
import { Wire } from '../../soak/wire.ts';
import { useScenarios } from '../../support/scenario.ts';
import { until } from '../../support/until.ts';
import { appliedActions, eventsOf, firstValue, proposes, TABLE, tickSeveralTimes, whileHolding } from '../probes.ts';
import { messagesOf, mirrored, shareRoles, WHOLE } from './support.ts';

const shared = useScenarios();
const ROWS = `${TABLE}; insert into t values (1, 'a'), (2, 'b')`;
const BUILDS =
  "from pg_stat_activity where datname = current_database() and state = 'active' and query ilike 'create%index conc%'";
/** A concurrent build waits for every older snapshot in its database. */
const OLD_SNAPSHOT = 'set transaction isolation level repeatable read; select 1';

async function mirrorOf(context, schema = ROWS, fields = {}) {
  const t = await shared.scenario(context);
  await Promise.all([shareRoles(t), t.source(schema)]);
  await t.link({ ...WHOLE, ...fields });
  return t;
}

const building = (t) => t.ticksUntil('the build to start', async () => (await t.subscriber(`select pid ${BUILDS}`))[0]);
const indexesOn = (t) =>
  t.subscriber("select indexrelid::regclass::text as name, indisvalid from pg_index where indrelid = 't'::regclass order by 1");

test('a plan says that it is incomplete while the definitions cannot be read', async (context) => {
  const t = await mirrorOf(context);
  expect(await mirrored(t)).toEqual([]);
  await t.source('create view values_of_t as select v from t');
  await whileHolding(t.from, 'lock table values_of_t', async () => {
    expect(await t.plan()).toMatchObject({ actions: [], incomplete: true });
  });
  const plan = await until('a whole plan', () => t.plan().then((each) => !each.incomplete && each));
  expect(plan.actions).toContainEqual(expect.objectContaining({ kind: 'create-object' }));
  expect(plan).not.toHaveProperty('incomplete');
});

test('a migration in the middle of a reading does not leave the plan incomplete', async (context) => {
  const t = await mirrorOf(context);
  expect(await mirrored(t)).toEqual([]);
  await t.source('create view first as select 1');
  const { services } = shared.world;
  let migrated;
  const open = (access) => {
    const databases = services.engines.native.open(access);
    const readDefinitions = async (...asked) => {
      migrated ??= t.source('create view second as select 2');
      await migrated;
      return databases.readDefinitions(...asked);
    };
    return { ...databases, readDefinitions };
  };
  const through = { ...services, engines: { native: { ...services.engines.native, open } } };
  const { body: plan } = await shared.world.call('GET', `/replications/${t.name}/plan`, undefined, through);
  expect(plan).not.toHaveProperty('incomplete');
  expect(plan.actions).toContainEqual(expect.objectContaining({ sql: expect.stringContaining('first') }));
});

describe.concurrent('an index build', () => {
  test('outlasts the check that began it, holds up no row, and is begun only once', async (context) => {
    const t = await mirrorOf(context);
    await whileHolding(t.to, OLD_SNAPSHOT, async () => {
      await t.source('create index on t (v)');
      const { pid } = await building(t);
      await t.source("insert into t values (3, 'c')");
      await t.ticksUntil('the row', () => t.rowsAreEqual());
      await tickSeveralTimes(t);
      expect(await t.subscriber(`select pid ${BUILDS}`)).toEqual([{ pid }]);
      expect((await t.health()).status).toBe('healthy');
    });
    expect(await mirrored(t)).toEqual([]);
  });

  test('that dies leaves no invalid index', async (context) => {
    const t = await mirrorOf(context);
    await whileHolding(t.to, OLD_SNAPSHOT, async () => {
      await t.source('create index on t (v)');
      await t.subscriber(`select pg_terminate_backend(${(await building(t)).pid})`);
      expect(await indexesOn(t)).toContainEqual({ name: 't_v_idx', indisvalid: false });
    });
    expect(await mirrored(t)).toEqual([]);
    expect(await indexesOn(t)).toEqual(['t_pkey', 't_v_idx'].map((name) => ({ name, indisvalid: true })));
  });

  test('gives way to a migration that the stream needs', async (context) => {
    const t = await mirrorOf(context);
    await whileHolding(t.to, OLD_SNAPSHOT, async () => {
      await t.source('create index on t (v)');
      await building(t);
      await t.source("alter table t add n int; insert into t values (3, 'c', 1)");
      await t.ticksUntil('the row', () => t.rowsAreEqual());
    });
    expect(await mirrored(t)).toEqual([]);
  });

  test('that cannot succeed is named, and the link stays healthy', async (context) => {
    const picky = `create function picky(v text) returns text immutable language plpgsql as
      $$ begin if pg_catalog.current_database() like '%_to' then raise 'not here'; end if; return v; end $$`;
    const t = await mirrorOf(context);
    await t.source(picky, 'create index on t (picky(v))');
    await t.ticksUntil('the failure to be named', ({ status, findings }) => {
      expect(status).toBe('healthy');
      return findings.some(({ message }) => /could not be given the index public.t_picky_idx/.test(message));
    });
    await t.source("insert into t values (3, 'c')");
    await t.converges();
    await t.ticksUntil('the invalid index to go', async () => (await indexesOn(t)).length === 1);
    expect(await indexesOn(t)).toEqual([{ name: 't_pkey', indisvalid: true }]);
  });
});

describe.concurrent('a mirror', () => {
  test("keeps the subscriber's own index, view and grant through a change of type", async (context) => {
    const t = await mirrorOf(context, 'create table t (id int primary key, n int); insert into t values (1, 1)');
    const reader = `${t.name}_reader`;
    await t.subscriber(
      `create role ${reader}; create index mine on t (n); create view totals as select sum(n) from t`,
      `grant select on totals, t to ${reader}`,
    );
    await t.source('alter table t alter n type bigint', 'insert into t values (2, 5000000000)');
    const difference = await mirrored(t);
    expect(difference.filter((line) => !/^\+ (mine|totals|TABLE (totals|t));/.test(line))).toEqual([]);
    expect(await indexesOn(t)).toContainEqual({ name: 'mine', indisvalid: true });
    expect(await t.subscriber(`set role ${reader}`, 'select sum, (select count(*) from t) from totals')).toEqual([
      { sum: '5000000001', count: '2' },
    ]);
  });

  test('names at most 100 objects that it cannot change', async (context) => {
    const each = (sql) => `do $$ begin for n in 1..101 loop execute format('${sql}', n); end loop; end $$`;
    const t = await mirrorOf(context, `${ROWS}; ${each('create view v%s as select 1 as n')}`);
    await mirrored(t);
    await t.subscriber(each('create view mine%1$s as table v%1$s'));
    await t.source(each('drop view v%s'));
    await mirrored(t);
    expect(await messagesOf(t, 'not-mirrored')).toEqual(Array(100).fill(expect.stringContaining('is in the way')));
  });

  test('copies a trigger that is ENABLE ALWAYS so that it does not fire again', async (context) => {
    const t = await mirrorOf(
      context,
      `${ROWS}; create function shout() returns trigger language plpgsql as $$ begin new.v := new.v || '!'; return new; end $$;
      create trigger shout before insert on t for each row execute function shout(); alter table t enable always trigger shout`,
    );
    expect(await mirrored(t)).toEqual([expect.stringMatching(/^- .*ENABLE ALWAYS TRIGGER shout/)]);
    expect(await messagesOf(t, 'not-mirrored')).toEqual([expect.stringContaining('shout')]);
    await t.source("insert into t values (3, 'c')");
    await t.converges();
    expect(await t.subscriber('select v from t where id = 3')).toEqual([{ v: 'c!' }]);
  });

  test("runs none of the source's definitions without autoHeal, until a person approves", async (context) => {
    const t = await mirrorOf(context);
    await t.ok('PATCH', '', { autoHeal: false });
    await t.source("create function f() returns int language sql as 'select 1'");
    expect(await proposes(t, 'create-object')).toMatchObject({ object: 'function', optional: true });
    await tickSeveralTimes(t);
    const made = () => firstValue(t.subscriber("select to_regproc('f')"));
    expect([await made(), (await t.health()).status]).toEqual([null, 'healthy']);
    await t.approve();
    expect(await made()).toBe('f');
  });

  test('of the indexes brings what they need and statistics, and no trigger or foreign key', async (context) => {
    const t = await mirrorOf(
      context,
      `${ROWS}; create function twice(v text) returns text immutable language sql as 'select v || v'; create index on t (twice(v));
      create table u (id int primary key references t); create view w as table t;
      create trigger quiet before update on t for each row execute function suppress_redundant_updates_trigger()`,
      { mirror: 'indexes' },
    );
    await mirrored(t);
    const held = `select (select count(*)::int from pg_trigger where tgrelid in ('t'::regclass, 'u'::regclass)) as triggers,
      to_regclass('w') as view, to_regclass('t_twice_idx') as index, exists (select from pg_stats where tablename = 't') as analyzed`;
    await until('the statistics', async () => (await t.subscriber(held))[0].analyzed);
    expect(await t.subscriber(held)).toEqual([{ triggers: 0, view: null, index: 't_twice_idx', analyzed: true }]);
    expect((await appliedActions(t)).map(({ kind }) => kind)).toContain('analyze');
  });
});

test('a quiet check of a mirror makes no more round trips than that of another link', async (context) => {
  const trips = {};
  for (const mirror of ['tables', 'all']) {
    const source = { hostFromSubscriber: shared.servers.source.hostFromPeers, portFromSubscriber: shared.servers.source.port };
    const t = await mirrorOf(context, `${ROWS}; create view w as table t`, { mirror, source });
    if (mirror === 'all') await mirrored(t);
    const wires = await Promise.all([Wire.to(t.from.server.port), Wire.to(t.to.server.port)]);
    context.onTestFinished(() => Promise.all(wires.map((wire) => wire.close())));
    await t.credential('source', t.from, t.replicator, { port: wires[0].port });
    await t.credential('subscriber', t.to, 'postgres', { port: wires[1].port });
    await t.converges();
    await tickSeveralTimes(t);
    // Each check reads the write counts until they have a baseline, and from then on one every few seconds does.
    await t.ticksUntil('a baseline of the write counts', async () =>
      Object.values((await t.world.services.registry.get(t.name)).state.tables).every(({ writes }) => writes),
    );
    const counts = [];
    for (let check = 0; check < 5; check++) {
      for (const wire of wires) wire.roundTrips = 0;
      await t.tick();
      counts.push(wires.map((wire) => wire.roundTrips));
    }
    trips[mirror] = wires.map((_, side) => Math.min(...counts.map((count) => count[side])));
    await t.remove();
  }
  expect(Math.min(...trips.tables)).toBeGreaterThan(0);
  expect(trips.all).toEqual(trips.tables);
});

describe.concurrent('a rule that scans its table under a lock', () => {
  const SCANS =
    "select pid from pg_stat_activity where datname = current_database() and state = 'active' and query ilike 'alter table%'";

  test('outlasts the check that began it, and is begun only once', async (context) => {
    const slow = `create function slow(v text) returns text immutable language plpgsql as $$ begin
      while pg_catalog.current_database() like '%_to' and pg_catalog.current_query() ilike 'alter table%'
        and exists(select from pg_catalog.pg_locks where locktype = 'advisory' and objid = 4242)
      loop perform pg_catalog.pg_sleep(0.05); end loop; return v; end $$`;
    const t = await mirrorOf(context);
    await whileHolding(t.to, 'select pg_advisory_xact_lock(4242)', async () => {
      await t.source(slow, 'alter table t add exclude (slow(v) with =)');
      const scan = await t.ticksUntil('the scan to start', async () => (await t.subscriber(SCANS))[0]);
      await tickSeveralTimes(t);
      expect(await t.subscriber(SCANS)).toEqual([scan]);
    });
    expect(await mirrored(t)).toEqual([]);
  });

  test('does not stay in the queue behind a reader', async (context) => {
    const t = await mirrorOf(context);
    await whileHolding(t.to, 'select from t', async () => {
      await t.source('alter table t alter v set not null');
      await t.ticksUntil('a try', async () => (await eventsOf(t)).some(({ action }) => action?.sql.includes('set not null')));
      await until('the try to give up', async () => (await t.subscriber(SCANS)).length === 0);
    });
    expect(await mirrored(t)).toEqual([]);
  });
});

test('without a mirror, the offers give a table that the link has made all that pg_dump prints of it', async (context) => {
  const t = await shared.scenario(context);
  await shareRoles(t);
  await t.source(
    `create table parent(id int generated always as identity primary key, code text collate "C" not null unique);
    create table t(id serial, parent int references parent, n int default 3, low text, unique (id), exclude (low with =));
    alter table t replica identity using index t_id_key;
    create index on t (lower(low)) where n > 0;
    insert into t (n) values (-1);
    alter table t add constraint positive check (n > 0) not valid`,
  );
  await t.link({ schemas: ['public'], createTables: true });
  await t.source('alter table parent add label text collate "C" generated always as (upper(code)) stored');
  await proposes(t, 'add-generated-column');
  await t.ticksUntil('every offer to be taken', async () => {
    const { planId, actions } = await t.plan();
    if (actions.length > 0) await t.call('POST', '/heal', { planId, actions: actions.map(({ id }) => id) });
    return actions.length === 0;
  });
  const differing = (await mirrored(t)).filter((line) => !/OWNER TO|GRANT |REVOKE /.test(line));
  const withoutOwner = (sign) =>
    differing.filter((line) => line[0] === sign).map((line) => line.slice(1).replace(/Owner: \w+/, ''));
  const only = (these, those) => these.filter((line) => !those.includes(line));
  // The link's own index for the replica identity stands in for the unique constraint, and only a mirror copies a collation.
  expect(only(withoutOwner('-'), withoutOwner('+')).filter((line) => !/t_id_key|code text/.test(line))).toEqual([]);
});
