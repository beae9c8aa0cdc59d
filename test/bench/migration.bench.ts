import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../support/until.ts';
import { linkUp, withTables } from './many-tables.ts';
import { against, summarize } from './measure.ts';
import { DEFAULT_INTERVAL_SECONDS, withServed } from './served.ts';

const MIGRATIONS = 5;
/** Time for a check to find the stall, for PostgreSQL to start a worker again, and for a check to see that. */
const WINDOW_MS = 4 * DEFAULT_INTERVAL_SECONDS * 1000;

const PATIENCE_MS = 1_200_000;
const MIRROR = { mirror: 'all', healPolicy: 'follow' };

/** Otherwise the mirror would begin with two actions for each table. */
const withSourcesRoles = (t, count) =>
  t.subscriber(
    `create role ${t.owner}; create role ${t.replicator}`,
    `do $$ begin for i in 1..${count} loop
      execute format('alter table t%1$s owner to ${t.owner}; grant select on t%1$s to ${t.replicator}', i); commit; end loop; end $$`,
  );

/** The processor time of all the checks in each window, which begins with a new column and a row that stalls on it. */
const measure = (count, fields = {}) =>
  withServed({}, async (served, servers) => {
    const t = await withTables(served, servers, count);
    if (fields.mirror) await withSourcesRoles(t, count);
    await linkUp(t, { schemas: ['public'], copyData: false, ...fields });
    // A mirror has each table analyzed, which is no part of a migration.
    const isDone = async () => !(await t.ok('GET', '')).findings.some(({ code }) => code === 'not-mirrored');
    await until('the mirror to be complete', isDone, PATIENCE_MS);
    await sleep(2 * WINDOW_MS);
    const samples = [];
    for (let table = 1; table <= MIGRATIONS; table++) {
      const before = await served.usage();
      await t.source(`alter table t${table} add c int`, `insert into t${table}(id, c) values (1, 1)`);
      await sleep(WINDOW_MS);
      samples.push((await served.usage()).cpuSeconds - before.cpuSeconds);
      assert.deepEqual(await t.subscriber(`select c from t${table}`), [{ c: 1 }]);
    }
    return summarize(`${count} tables`, samples, 's');
  });

export default async () => {
  const [few, many] = await Promise.all([measure(10), measure(10_000)]);
  const [fewMirrored, manyMirrored] = await Promise.all([measure(10, MIRROR), measure(10_000, MIRROR)]);
  return [
    { what: "processor time for one table's migration, among 10,000 tables against 10", ...against(many, few, 's'), atMost: 1.5 },
    { what: 'the same under a mirror of everything', ...against(manyMirrored, fewMirrored, 's'), atMost: 1.5 },
  ];
};
