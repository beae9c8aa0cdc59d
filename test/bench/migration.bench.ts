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
/** Under the default policy a new table waits for an approval. */
const FOLLOW = { healPolicy: 'follow' };
const MIRROR = { ...FOLLOW, mirror: 'all' };

/** Otherwise the mirror would begin with two actions for each table. */
const withSourcesRoles = (t, count) =>
  t.subscriber(
    `create role ${t.owner}; create role ${t.replicator}`,
    `do $$ begin for i in 1..${count} loop
      execute format('alter table t%1$s owner to ${t.owner}; grant select on t%1$s to ${t.replicator}', i); commit; end loop; end $$`,
  );

/** Each ends in a row, which shows that the link has followed it. The new column's stalls the stream. */
const KINDS = {
  column: (n) => ({ table: `t${n}`, sql: [`alter table t${n} add c int`, `insert into t${n}(id, c) values (1, 1)`] }),
  table: (n) => ({
    table: `fresh${n}`,
    sql: [`create table fresh${n}(id int primary key, c int)`, `insert into fresh${n} values (1, 1)`],
  }),
};

/** By kind, the processor time of all the checks in each window, which begins with one migration. */
const measure = (count, fields) =>
  withServed({}, async (served, servers) => {
    const t = await withTables(served, servers, count);
    if (fields.mirror) await withSourcesRoles(t, count);
    await linkUp(t, { schemas: ['public'], copyData: false, ...fields });
    // A mirror has each table analyzed, which is no part of a migration.
    const isDone = async () => !(await t.ok('GET', '')).findings.some(({ code }) => code === 'not-mirrored');
    await until('the mirror to be complete', isDone, PATIENCE_MS);
    await sleep(2 * WINDOW_MS);
    const results = {};
    for (const [kind, migrationOf] of Object.entries(KINDS)) {
      const samples = [];
      for (let serial = 1; serial <= MIGRATIONS; serial++) {
        const { table, sql } = migrationOf(serial);
        const before = await served.usage();
        await t.source(...sql);
        await sleep(WINDOW_MS);
        samples.push((await served.usage()).cpuSeconds - before.cpuSeconds);
        assert.deepEqual(await t.subscriber(`select c from ${table}`), [{ c: 1 }]);
      }
      results[kind] = summarize(`a new ${kind} among ${count} tables`, samples, 's');
    }
    return results;
  });

export default async () => {
  const rows = [];
  for (const [under, fields] of [
    ['', FOLLOW],
    [', under a mirror of everything', MIRROR],
  ]) {
    const [few, many] = await Promise.all([measure(10, fields), measure(10_000, fields)]);
    for (const kind of Object.keys(KINDS)) {
      const what = `processor time for a new ${kind}, among 10,000 tables against 10${under}`;
      rows.push({ what, ...against(many[kind], few[kind], 's'), atMost: 1.5 });
    }
  }
  return rows;
};
