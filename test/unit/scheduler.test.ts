import { expect, test, vi } from 'vitest';
import { Scheduler } from '../../src/local/scheduler.ts';

test('a lane that is asked for while it runs is run once more, without waiting for the next check', async () => {
  const scheduler = new Scheduler();
  // A lane begins by reading its link, and ends if there is none.
  const endings = [];
  const registry = { getBrief: () => new Promise((resolve) => endings.push(resolve)) };
  scheduler.start({ registry, fleet: { all: async () => [] }, log: console, jobLanes: 2 }, 86_400);
  for (let times = 0; times < 3; times++) await scheduler.work('orders', 0);
  expect(endings).toHaveLength(1);
  endings[0]();
  await vi.waitFor(() => expect(endings).toHaveLength(2), 30_000);
  endings[1]();
  await scheduler.stop();
});

test('a large link that is being copied is checked less often, and no other', async () => {
  const scheduler = new Scheduler();
  const linkOf = (name, status, tableCount) => ({
    name,
    status,
    tableCount,
    checkedAt: new Date(0).toISOString(),
    findingCodes: [],
  });
  const links = [linkOf('large', 'copying', 5000), linkOf('small', 'copying', 10), linkOf('healthy', 'healthy', 5000)];
  const checked = new Set();
  const registry = { acquire: async (name) => checked.add(name) && 'busy' };
  let [now, dispatches] = [1000, 0];
  const fleet = { all: async () => ++dispatches && links };
  scheduler.start({ registry, fleet, clock: () => now, log: console, jobLanes: 2 }, 0.01);
  await vi.waitFor(() => expect([dispatches > 3, checked]).toEqual([true, new Set(['small', 'healthy'])]), 30_000);
  now = 5000;
  await vi.waitFor(() => expect(checked).toContain('large'), 30_000);
  await scheduler.stop();
});
