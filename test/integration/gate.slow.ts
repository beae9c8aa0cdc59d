import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { useScenarios } from '../support/scenario.ts';
import { startServer, VERSIONS } from '../support/servers.ts';
import { seeds } from './follow/sequence.ts';
import { shareRoles } from './mirror/support.ts';

// Nobody approves anything here. So whatever exists only on the subscriber must stay, and no excluded value may arrive.

const shared = useScenarios();

const SECRET = 'must-not-leave';
const SCHEMA = `create table t (id int primary key, v text); insert into t values (1, 'a');
  create table kept (id int primary key, v text); insert into kept values (1, 'older');
  create table people (id int primary key, email text) partition by range (id);
  create table people_0 partition of people for values from (0) to (10); insert into people values (1, '${SECRET}');
  create table staff (id int primary key, email text); insert into staff values (1, '${SECRET}')`;
const LEAKED = `select relname from pg_class where relkind = 'r' and relnamespace = 'public'::regnamespace
  and query_to_xml(format('table %I', relname), false, false, '')::text like '%${SECRET}%'`;
const POLICIES = [{ healPolicy: 'follow' }, { healPolicy: 'follow', mirror: 'all' }];

/** Ticks until nothing more happens unasked. */
function settles(t) {
  return t.ticksUntil('the link to do all that it may', async ({ findings }) => {
    const [{ actions }, { jobs }] = await Promise.all([t.plan(), t.ok('GET', '/jobs')]);
    if (findings.some(({ code }) => code === 'slot-lost')) return true;
    const isIdle = actions.every(
      ({ level, waitingFor }) => level === 'manual' || (waitingFor && !waitingFor.startsWith('the stream')),
    );
    return isIdle && jobs.every(({ state }) => state !== 'queued' && state !== 'running') && t.isCaughtUp();
  });
}

/** Each may answer a query that must find a row on the subscriber from then on. `n` is unique within a history. */
const EVENTS = {
  async 'a table leaves, is written to and comes back'(t, n) {
    await t.ok('PATCH', '', { exclude: ['public.t'] });
    await t.ticksUntil(
      'it to leave',
      async () => (await t.subscriber("select from pg_subscription_rel where srrelid = 't'::regclass")).length === 0,
    );
    await t.subscriber(`insert into t values (${1000 + n}, 'own')`);
    await t.ok('PATCH', '', { exclude: [] });
    return `select from t where id = ${1000 + n}`;
  },
  async 'a verify finds a row that was written on the subscriber'(t, n) {
    await t.subscriber(`insert into t values (${1000 + n}, 'own')`);
    await t.job('verify', { tables: ['public.t'] });
    return `select from t where id = ${1000 + n}`;
  },
  async 'the source makes and drops namesakes'(t, n) {
    await t.subscriber(
      `create table notes${n} (id int primary key); insert into notes${n} values (1); create view report${n} as select 1 as mine`,
    );
    await t.source(`create table notes${n} (id int primary key); create view report${n} as select 2 as theirs`);
    await settles(t);
    await t.source(`drop table notes${n}; drop view report${n}`);
    return `select mine from notes${n}, report${n}`;
  },
  async 'a key changes'(t) {
    await t.source('alter table t drop constraint t_pkey, add primary key (id, v)');
  },
  async 'a partition is made and detached'(t, n) {
    await t.source(
      `create table people_${n} partition of people for values from (${10 * n}) to (${10 * n + 10})`,
      `insert into people values (${10 * n}, '${SECRET}')`,
    );
    await settles(t);
    await t.source(`alter table people detach partition people_${n}`);
  },
  async 'a table gets a child'(t, n) {
    await t.source(
      `create table staff_${n} (primary key (id)) inherits (staff); insert into staff_${n} values (${n}, '${SECRET}')`,
    );
  },
  async 'a table is rebuilt under another name'(t, n) {
    await t.source(`create table rebuilt${n} (like staff including all); insert into rebuilt${n} table only staff`);
  },
};

/** What came after the snapshot then exists only on the subscriber. */
async function restore(t) {
  const { server } = t.from;
  const whileStopped = async (script) => {
    await server.stop();
    execFileSync('sh', ['-c', script], { cwd: server.folder });
    await server.start();
  };
  await whileStopped('cp -a data snapshot');
  await t.source('create table late (id int primary key); insert into late values (1); alter table staff add late int default 7');
  await t.source("update kept set v = 'newer'");
  const treasure = "select from late, staff, kept where staff.late = 7 and kept.v = 'newer'";
  await t.ticksUntil('the late table', () =>
    t.subscriber(treasure).then(
      (rows) => rows.length > 0,
      () => false,
    ),
  );
  await whileStopped('rm -r data && mv snapshot data');
  return treasure;
}

describe.runIf((VERSIONS.source ?? 15) >= 15 && !process.env.REPLORCH_TEST_DOCKER?.startsWith('t'))('a random history', () => {
  test.concurrent.for(seeds('1-4'))('loses nothing and lets nothing out unasked: seed %i', async (seed, context) => {
    const [history] = fc.sample(fc.shuffledSubarray(Object.keys(EVENTS), { minLength: 5 }), { seed, numRuns: 1 });
    const server = await startServer({ version: VERSIONS.source, side: 'source' });
    const t = await shared.scenario(context, { from: { server } });
    context.onTestFinished(() => server.destroy());
    await shareRoles(t);
    await t.source(SCHEMA);
    const spec = { schemas: ['public'], createTables: true, excludeColumns: ['public.people.email', 'public.staff.email'] };
    await t.link({ ...spec, ...POLICIES[seed % POLICIES.length] }, ['table t']);

    const treasures = [];
    for (const [place, [name, event]] of [...history.map((each) => [each, EVENTS[each]]), ['a restore', restore]].entries()) {
      treasures.push(...[(await event(t, place + 1)) ?? []].flat());
      await settles(t);
      for (const query of treasures) expect(await t.subscriber(query), `after ${name}: ${query}`).not.toEqual([]);
      expect(await t.subscriber(LEAKED), `after ${name}`).toEqual([]);
    }
  });
});

describe.concurrent('what the gate holds back', () => {
  test("runs once it is approved, and an object that is taken over is then the source's", async (context) => {
    const t = await shared.scenario(context);
    await t.source('create table t (id int primary key)');
    await t.link({ schemas: ['public'], healPolicy: 'follow', mirror: 'all' });
    await t.subscriber(
      'create view report as select 1 as mine; create table notes (id int primary key); insert into notes values (1)',
    );
    await t.source(
      'create view report as select 2 as theirs; create table notes (id int primary key); insert into notes values (2)',
    );
    await settles(t);
    const hazards = (await t.plan()).actions.flatMap((action) => (action.level === 'manual' ? action.hazards : []));
    expect(hazards).toEqual(
      expect.arrayContaining([expect.stringContaining('own users made the view'), expect.stringContaining('holds rows')]),
    );
    await t.approve();
    await t.converges(['table notes', 'table report']);
    await t.source('drop view report');
    await t.ticksUntil(
      'the view to go',
      async () => (await t.subscriber("select from pg_views where viewname = 'report'")).length === 0,
    );
  });

  test('includes deleting the rows of a dropped partition from a plain table', async (context) => {
    const t = await shared.scenario(context);
    await t.subscriber('create table t (id int primary key)');
    await t.source(
      'create table t (id int primary key) partition by range (id); create table old partition of t default; insert into t values (1)',
    );
    await t.link({ healPolicy: 'follow' });
    await t.source('drop table old');
    await t.finds('data-differs');
    await settles(t);
    expect(await t.subscriber('table t')).toEqual([{ id: 1 }]);
    expect((await t.recovers()).flat()).toMatchObject([{ kind: 'repair-table' }]);
  });

  test("includes an excluded table's partition, also once it is detached", async (context) => {
    const t = await shared.scenario(context);
    await t.source(SCHEMA);
    await t.link({ schemas: ['public'], createTables: true, healPolicy: 'follow', exclude: ['public.people', 'public.staff'] }, [
      'table t',
    ]);
    await t.source('alter table people detach partition people_0; create table u (id int primary key)');
    await t.converges(['table t', 'table u']);
    expect(await t.subscriber(LEAKED)).toEqual([]);
  });
});
