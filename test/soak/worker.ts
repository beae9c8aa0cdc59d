// Runs the functions' own handlers, each call as it is asked for.
import { createHandler as api } from '../../lambdas/api.ts';
import { createHandler as check } from '../../lambdas/check.ts';
import { createHandler as dispatch } from '../../lambdas/dispatch.ts';
import { createHandler as job } from '../../lambdas/job.ts';
import { createHandler as rotation } from '../../lambdas/rotation.ts';

// A benchmark lets minutes pass without waiting for them.
const realNow = Date.now;
let skippedMs = 0;
Date.now = () => realNow() + skippedMs;

const handlers = {
  api: await api([]),
  check: await check([]),
  job: await job([]),
  dispatch: dispatch(),
  rotation: rotation(),
  skip: async (ms) => {
    skippedMs += ms;
  },
};

process.on('disconnect', () => process.exit());
process.on('message', async ({ id, name, event, endsAt }) => {
  const before = process.cpuUsage();
  const outcome = await handlers[name](event, { getRemainingTimeInMillis: () => endsAt - realNow() }).then(
    (result) => ({ result }),
    (error) => ({ error: String(error) }),
  );
  const { user, system } = process.cpuUsage(before);
  process.send({ id, ...outcome, cpuMs: (user + system) / 1000 });
});
process.send({ id: 'ready' });
