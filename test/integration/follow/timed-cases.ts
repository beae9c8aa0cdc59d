import { expect, test } from 'vitest';
import { until } from '../../support/until.ts';
import { mortalWorld } from '../mortal-world.ts';
import { eventsOf, firstValue, isEnabled, linked } from '../probes.ts';

/** Declares the tests of migrations that need checks to fall at certain points within them. */
export function testTimedCases(engine, shared) {
  test.concurrent.for([
    ['swapped in', ['alter table t add x text; update t set x = v; alter table t drop v; alter table t rename x to v']],
    ['dropped', ['alter table t add x text; update t set x = v', 'alter table t drop x']],
    ['renamed', ['alter table t add x text; update t set x = v', 'alter table t rename x to y']],
  ])('a name is used again in a later check than the queued column that had it was %s', async ([, steps], context) => {
    const t = await linked(await shared.scenario(context), { healPolicy: 'follow' });
    await t.behind(async () => {
      for (const step of [...steps, "alter table t add x text default 'new'"]) {
        await t.source(step);
        await t.tick();
      }
    });
    await t.converges();
    expect(await t.subscriber('select x from t')).toEqual([{ x: 'new' }]);
  });

  test.concurrent('a table is made again with another key while the subscriber has a stand-in', async (context) => {
    const t = await linked(await shared.scenario(context), { healPolicy: 'follow', schemas: ['public'] });
    await t.ok('POST', '/pause');
    await t.source('alter table t add x int; update t set x = 1; alter table t drop x');
    // A call ends at the first statement that is new, so that the stand-in cannot come and go unseen.
    const mortal = mortalWorld(shared.world, 'statements');
    await mortal.call('POST', `/replications/${t.name}/resume`);
    const hasStandIn = () =>
      firstValue(t.subscriber("select count(*) > 0 from pg_attribute where attrelid = 't'::regclass and attname = 'x'"));
    await until('the stand-in', async () => (await hasStandIn()) || mortal.tick(t.name).then(() => false));
    await t.source('drop table t cascade', 'create table t(k int primary key)', 'insert into t values (7)');
    await t.converges(['select k from t']);
    expect(await t.subscriber('select k from t')).toEqual([{ k: 7 }]);
  });

  test.concurrent('a key is widened, and is back as it was by the next check', async (context) => {
    const t = await linked(await shared.scenario(context), { healPolicy: 'follow' });
    await t.behind(async () => {
      await t.source('alter table t drop constraint t_pkey, add primary key (id, v)', "insert into t values (1, 'b')");
      await t.tick();
      await t.source("delete from t where v = 'b'", 'alter table t drop constraint t_pkey, add primary key (id)');
    });
    await t.converges();
    expect(await t.subscriber('select id from t')).toEqual([{ id: 1 }]);
  });

  test.concurrent('a table is renamed right behind an update of a row that the subscriber lacks', async (context) => {
    const t = await linked(await shared.scenario(context), { healPolicy: 'follow' });
    await t.subscriber('delete from t');
    await t.behind(() => t.source("update t set v = 'b'", 'alter table t rename to u', "insert into u values (2, 'c')"));
    await t.ticksUntil('the row behind the rename', () =>
      firstValue(t.subscriber('select 1 from u where id = 2')).catch(() => false),
    );
    expect((await eventsOf(t)).filter(({ action }) => action?.kind === 'rename-table')).toHaveLength(1);
  });

  test.concurrent("a new column's default is renamed after a check has seen it", async (context) => {
    const t = await shared.scenario(context);
    await t.both("create type mood as enum ('calm'); create table t(id int primary key, m mood)");
    await t.source('insert into t values (1)');
    await t.link({ healPolicy: 'follow' });
    await t.behind(async () => {
      await t.source("alter table t add k mood default 'calm'");
      await t.tick();
      await t.source("alter type mood rename value 'calm' to 'still'");
    });
    await t.converges();
    expect(await t.subscriber('select k from t')).toEqual([{ k: 'still' }]);
  });

  test.concurrent('two new columns need no fill when the stalled transaction has them both', async (context) => {
    context.skip(engine !== 'native' || shared.servers.subscriber.major < 15, 'only disable_on_error shows a stall at once');
    const t = await linked(await shared.scenario(context));
    await t.source("alter table t add x int, add y int default 3; insert into t values (2, 'b', 1, 2)");
    await until('the stall', async () => !(await isEnabled(t)));
    await t.converges();
    expect((await t.ok('GET', '/jobs')).jobs).toEqual([]);
  });

  test.concurrent('a table that we made and had yet to publish is made again with another key', async (context) => {
    const t = await linked(await shared.scenario(context), { healPolicy: 'follow', schemas: ['public'] });
    await t.source('create table n(id int primary key)');
    const owner = await t.from.server.connect(t.from.database, t.owner);
    context.onTestFinished(() => owner.end());
    // This lock keeps the table from being published.
    await owner.query('begin; lock table n in share mode');
    await t.ticksUntil('the table to be made', () => firstValue(t.subscriber("select to_regclass('n')")));
    await owner.query(
      'drop table n; create table n(id int, k int, primary key (id, k)); insert into n values (1, 1), (1, 2); commit',
    );
    await t.converges();
    expect(await t.subscriber('select k from n order by k')).toEqual([{ k: 1 }, { k: 2 }]);
  });
}
