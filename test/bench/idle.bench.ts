import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Scenario } from '../support/scenario.ts';
import { createTables, linkUp } from './many-tables.ts';
import { against } from './measure.ts';
import { withServed } from './served.ts';

const SETTLING_MS = 60_000;
const WATCHED_MS = 120_000;

/** Each table has a row on both sides, so that it has write counts too. */
const measure = (count) =>
  withServed({}, async (served, servers) => {
    const t = await Scenario.create(served, servers);
    await createTables(t.both, count, 1);
    await Promise.all([t.sourceRoot('vacuum analyze'), t.subscriber('vacuum analyze')]);
    await linkUp(t, { schemas: ['public'], copyData: false });
    await sleep(SETTLING_MS);
    const before = await served.usage();
    await sleep(WATCHED_MS);
    const after = await served.usage();
    assert.equal((await t.ok('GET', '')).status, 'healthy');
    return { ...after, cpuSeconds: after.cpuSeconds - before.cpuSeconds };
  });

export default async () => {
  const [few, many] = await Promise.all([measure(10), measure(3000)]);
  return [
    { what: 'processor time for 3,000 quiet tables against 10', ...against(many.cpuSeconds, few.cpuSeconds, 's'), atMost: 1.5 },
    { what: 'resident memory at the end', ...against(many.residentMegabytes, few.residentMegabytes, 'MB'), atMost: 1.5 },
    { what: 'peak memory, which includes making the link', ...against(many.megabytes, few.megabytes, 'MB') },
  ];
};
