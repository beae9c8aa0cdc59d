import { describe, expect, test } from 'vitest';
import { createApp } from '../../src/api/app.ts';
import { useScenarios } from '../support/scenario.ts';
import { eventsOf, linked, TABLE } from './probes.ts';

const shared = useScenarios();

const VALUE = 'hidden@example.com';

/** It borrows the SQLSTATE of an error whose text never holds a value. */
const REFUSING_TRIGGER = [
  `create function refuse() returns trigger language plpgsql as
    $$ begin raise check_violation using message = new.v, constraint = 'mine'; end $$`,
  'create trigger refuses before insert on t for each row execute function refuse()',
  'alter table t enable always trigger refuses',
];

/** A null role is a caller on AWS. */
async function readAs(role, t, route, method = 'GET') {
  const app = createApp(shared.world.services, () => ({ name: 'ann', role }));
  return (await app.request(`/api/v1/replications/${t.name}${route}`, { method })).text();
}

async function expectWithheld(t) {
  const answers = await Promise.all(['', '/health', '/plan', '/jobs'].map((route) => readAs('viewer', t, route)));
  const kept = [await shared.world.services.registry.get(t.name), await eventsOf(t), shared.world.log];
  expect(JSON.stringify([answers, await readAs(null, t, '/health'), kept])).not.toContain(VALUE);
}

async function expectShownOnlyToOperators(t) {
  await t.ticksUntil('the value in a live answer', async () => (await readAs('operator', t, '/health')).includes(VALUE));
  await t.ticksUntil('the same on AWS', async () => (await readAs(null, t, '/health', 'POST')).includes(VALUE));
  await expectWithheld(t);
}

describe.concurrent("a row's values reach only a role that may repair, when", () => {
  test('its type refuses a change', async (context) => {
    const t = await shared.scenario(context);
    await t.both('create table t (id int primary key, v int)');
    await t.link({ autoHeal: false });
    await t.behind(() =>
      t.source(
        'alter table t alter v type text',
        `insert into t values (2, '${VALUE}')`,
        'alter table t alter v type int using 0',
      ),
    );
    expect((await t.finds('apply-error')).message).toMatch(/\(id\) = \(2\).*not valid for its column's type.*22P02/);
    await expectShownOnlyToOperators(t);
  });

  test('a trigger refuses a first copy', async (context) => {
    const t = await shared.scenario(context);
    await t.both(TABLE);
    await t.source(`insert into t values (1, '${VALUE}')`);
    await t.subscriber(...REFUSING_TRIGGER);
    await t.request();
    await t.finds('copy-stuck');
    await expectShownOnlyToOperators(t);
  });

  test('it collides on a second unique key', async (context) => {
    const t = await shared.scenario(context);
    await t.both(TABLE, 'alter table t add unique (v)');
    await t.link();
    await t.subscriber(`insert into t values (7, '${VALUE}')`);
    await t.source(`insert into t values (1, '${VALUE}')`);
    await t.finds('row-conflict');
    await expectShownOnlyToOperators(t);
  });

  test('an action fails on it', async (context) => {
    const t = await linked(await shared.scenario(context), { autoHeal: false });
    await t.source("update t set v = '1'");
    await t.converges();
    await t.subscriber(`insert into t values (7, '${VALUE}')`);
    await t.ok('PATCH', '', { mirror: 'all' });
    await t.source('alter table t add n int generated always as (v::int) stored');
    await t.ticksUntil('the column in the plan', async () => (await t.plan()).actions.some(({ sql }) => /generated/i.test(sql)));
    expect(JSON.stringify(await t.approve())).toContain(VALUE);
    expect((await t.finds('action-failed')).message).toContain('22P02');
    await expectWithheld(t);
  });

  test('a repair fails on it', async (context) => {
    const t = await linked(await shared.scenario(context), { autoHeal: false });
    await t.source(`insert into t values (2, '${VALUE}')`);
    await t.converges();
    await t.subscriber('delete from t where id = 2', ...REFUSING_TRIGGER);
    expect(JSON.stringify(await t.job('repair'))).toContain('23514');
    await expectWithheld(t);
  });
});
