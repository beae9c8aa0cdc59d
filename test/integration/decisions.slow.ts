import { describe, expect, test } from 'vitest';
import { withSession } from '../../src/postgres/session.ts';
import { useScenarios } from '../support/scenario.ts';
import { until } from '../support/until.ts';
import { codesOf, columnsOf, eventsOf, firstValue, linked, proposes, tickSeveralTimes } from './probes.ts';

const shared = useScenarios();

/** Runs `work` while a transaction on the subscriber holds what `sql` has locked. */
const whileLocked = (t, sql, work) =>
  withSession(t.to.server.endpoint(t.to.database), {}, (session) =>
    session.transaction(async () => {
      await session.script(`set local idle_in_transaction_session_timeout = 0; ${sql}`);
      await work();
    }),
  );

async function approveOnly(t, kind) {
  const { id } = await proposes(t, kind);
  const { actions } = await t.ok('POST', '/heal', { planId: (await t.plan()).planId, actions: [id] });
  return actions.find((action) => action.id === id);
}

describe.concurrent('an approval', () => {
  test('that meets a lock says so, does nothing once withdrawn, and otherwise runs when the lock is gone', async (context) => {
    const t = await linked(await shared.scenario(context));
    await t.subscriber("insert into t values (2, 'mine')");
    await t.source("insert into t values (2, 'theirs')");
    // On 18 apply locks the row that it collides with, so it must have failed before the row is locked here.
    await proposes(t, 'remove-conflicting-rows');
    const lock = 'select from public.t where id = 2 for update';
    const waiting = { applied: false, approvedBy: 'tester', waitingFor: 'a lock' };

    await whileLocked(t, lock, async () => {
      const action = await approveOnly(t, 'remove-conflicting-rows');
      expect(action).toMatchObject(waiting);
      expect(await proposes(t, action.kind)).toMatchObject(waiting);
      await t.ok('DELETE', `/approvals/${action.id}`);
      expect(await t.call('DELETE', `/approvals/${action.id}`)).toMatchObject({ status: 409, body: { code: 'not-approved' } });
    });
    await tickSeveralTimes(t);
    expect(await proposes(t, 'remove-conflicting-rows')).not.toHaveProperty('approvedBy');
    expect(codesOf(await t.health())).not.toContain('action-failed');
    expect(await firstValue(t.subscriber('select v from t where id = 2'))).toBe('mine');
    expect(await eventsOf(t)).toContainEqual(
      expect.objectContaining({ by: 'tester', message: expect.stringMatching(/^Withdrew/) }),
    );

    await whileLocked(t, lock, async () => expect(await approveOnly(t, 'remove-conflicting-rows')).toMatchObject(waiting));
    await t.converges();
  });

  test('is not said to be withdrawn where the policy would run the action anyway', async (context) => {
    const t = await linked(await shared.scenario(context));
    await whileLocked(t, 'lock public.t in access share mode', async () => {
      await t.source('alter table t add c int');
      const { id } = await approveOnly(t, 'add-column');
      expect(await t.call('DELETE', `/approvals/${id}`)).toMatchObject({ status: 422, body: { code: 'needs-no-approval' } });
    });
    await t.converges();
    expect(await columnsOf(t)).toEqual(['id', 'v', 'c']);
  });
});

describe.concurrent("a conflict's rows", () => {
  test('are those of the subscriber and of the stalled transaction, and reach no event, log or stored state', async (context) => {
    const t = await shared.scenario(context);
    await t.both('create table t (id int primary key, "a ""b" text, flag bool, long text)');
    await t.link();
    expect((await t.ok('POST', '/conflicts')).conflicts).toEqual([]);
    await t.subscriber("insert into t select n, 'kept-here', true, repeat('😀', 600) from generate_series(1, 7) n");
    await t.source(
      "insert into t select n, 'sent-over', false, null from generate_series(1, 7) n",
      `update t set "a ""b" = 'later'`,
    );
    const { lsn } = await t.finds('row-conflict');

    const [conflict] = (await t.ok('POST', '/conflicts')).conflicts;
    expect(conflict).toMatchObject({ table: 'public.t', constraint: 't_pkey', lsn, count: 7, withheld: [] });
    expect(conflict.rows).toEqual(
      ['1', '2', '3', '4', '5', '6', '7'].map((id) => ({
        subscriber: { id, 'a "b': 'kept-here', flag: 't', long: `${'😀'.repeat(500)}…` },
        source: { id, 'a "b': 'sent-over', flag: 'f', long: null },
      })),
    );
    await t.tick();
    const kept = [await t.world.services.registry.get(t.name), await eventsOf(t), t.world.log, await t.health(), await t.plan()];
    expect(JSON.stringify(kept)).not.toMatch(/kept-here|sent-over/);
  });

  test('lack an excluded column, also one that the subscriber holds under an older name', async (context) => {
    const t = await shared.scenario(context);
    context.skip(Number(await firstValue(t.source('show server_version_num'))) < 150_000, 'column lists came in 15');
    await t.both('create table t (id int primary key, v text, email text, card text)');
    await t.source('alter table t rename card to pan');
    await t.link({ excludeColumns: ['*.*.email', 'public.t.pan'] }, ['select id, v from t']);
    await t.subscriber("insert into t values (1, 'mine', 'secret', 'secret')");
    await t.source("insert into t values (1, 'theirs', 'secret', 'secret')");
    await t.finds('row-conflict');
    const { conflicts } = await t.ok('POST', '/conflicts');
    expect(conflicts).toMatchObject([{ columns: ['id', 'v'], withheld: ['email', 'card'] }]);
    expect(conflicts[0].rows).toEqual([{ subscriber: { id: '1', v: 'mine' }, source: { id: '1', v: 'theirs' } }]);
  });
});

test('a verify of a paused link says what it waits for, and gives no time', async (context) => {
  const t = await shared.scenario(context);
  await t.both('create table t (id int primary key)', 'create table quiet (id int primary key)');
  await t.link({ tables: ['public.quiet', 'public.t'] });
  await t.ok('POST', '/pause');
  await t.source('insert into t values (1)');
  const { jobId } = await t.ok('POST', '/verify');
  const job = await until('the job to wait', async () => {
    await t.tick();
    const read = await t.ok('GET', `/jobs/${jobId}`);
    return read.waitingFor && read;
  });
  expect(job).toMatchObject({ waitingFor: expect.stringContaining('to apply'), estimatedSecondsLeft: null });
  await t.ok('DELETE', `/jobs/${jobId}`);
});
