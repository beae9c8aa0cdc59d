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
