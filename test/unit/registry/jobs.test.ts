import { describe, expect, test, vi } from 'vitest';
import { A_WHILE_AGO, emptyRegistry, inAMinute, TABLE_KINDS } from './embedded.ts';

const order = (id) => ({
  id,
  kind: 'verify',
  by: 'tester',
  createdAt: 1,
  tables: [1, 2].map((oid) => ({ oid, table: `public.t${oid}` })),
});
const work = (oid, updatedAt) => ({ oid, startedAt: 1, updatedAt });

describe.for(TABLE_KINDS)('in %s', (kind) => {
  test("lanes that save at once keep each other's tables, and a cancellation keeps both", async (context) => {
    const { jobs, open } = await emptyRegistry(context, kind);
    await jobs.put('link', order('j1'));
    await jobs.saveWork('link', 'j1', work(1, 2));
    await Promise.all([
      jobs.saveWork('link', 'j1', work(1, 3)),
      open().jobs.saveWork('link', 'j1', work(2, 4)),
      jobs.saveWork('link', 'j10', work(1, 99)),
      jobs.put('link', { ...order('j1'), cancelledAt: 5 }),
    ]);
    const job = await open().jobs.get('link', 'j1');
    expect(job).toMatchObject({ ...order('j1'), cancelledAt: 5 });
    expect(Object.fromEntries(job.work)).toEqual({ 1: work(1, 3), 2: work(2, 4) });
    expect(await jobs.get('another link', 'j1')).toBeUndefined();
  });

  test('a reader sees each table end, in whatever order, and reads only those after the ones that have', async (context) => {
    const { jobs, open, table } = await emptyRegistry(context, kind);
    const oids = [9, 10, 100, 11];
    await jobs.put('link', { ...order('j1'), tables: oids.map((oid) => ({ oid, table: `public.t${oid}` })) });
    const stored = new Map();
    const ended = (oid) => ({ ...work(oid, 9), error: 'it is gone' });
    for (const each of [ended(11), work(10, 2), ended(10), ended(9), work(100, 2), ended(100)]) {
      await open().jobs.saveWork('link', 'j1', each);
      expect((await jobs.get('link', 'j1')).work).toEqual(stored.set(each.oid, each));
    }
    const query = vi.spyOn(table, 'query');
    expect((await jobs.get('link', 'j1')).work).toEqual(stored);
    expect(await query.mock.results[0].value).toEqual([]);
  });

  test('the newest jobs are listed first', async (context) => {
    const { jobs } = await emptyRegistry(context, kind);
    for (const id of ['j2', 'j3', 'j1']) await jobs.put('link', order(id));
    expect(await jobs.recent('link', 2)).toEqual(['j3', 'j2']);
  });

  test('a lane has one worker, and one that ran out of time learns of its successor and cannot free it', async (context) => {
    const { jobs, open } = await emptyRegistry(context, kind);
    const stale = await jobs.acquireLane('link', 0, A_WHILE_AGO);
    const fresh = await open().jobs.acquireLane('link', 0, inAMinute());
    expect([await stale.extend(inAMinute()), await fresh.extend(inAMinute())]).toEqual([false, true]);
    await stale.release();
    expect(await jobs.acquireLane('link', 0, inAMinute())).toBeUndefined();
    expect(await jobs.acquireLane('link', 1, inAMinute())).toBeDefined();
    await fresh.release();
    expect(await jobs.acquireLane('link', 0, inAMinute())).toBeDefined();
  });
});
