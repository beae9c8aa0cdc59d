import assert from 'node:assert/strict';
import { linkUp, runJob, withTables } from './many-tables.ts';
import { against, interleave, medians, secondsOf } from './measure.ts';
import { withServed } from './served.ts';

/** Each size has a service of its own, so that the peak of memory is its own too. */
const measure = (count) =>
  withServed({}, async (served, servers) => {
    const t = await withTables(served, servers, count);
    console.log(`  ${count} tables`);
    const linking = await secondsOf(() => linkUp(t, { schemas: ['public'], copyData: false }));
    const readHealth = () => secondsOf(async () => assert.equal((await t.health()).tables.length, count));
    const { health } = medians(await interleave({ health: readHealth }), 's');
    const verify = await secondsOf(async () => assert.equal((await runJob(t, 'verify', {})).state, 'succeeded'));
    return { linking, health, verify, ...(await served.usage()) };
  });

export default async () => {
  const [few, many] = [await measure(1000), await measure(10_000)];
  return [
    { what: 'time to link ten times the tables', ...against(many.linking, few.linking, 's'), atMost: 10 },
    { what: 'time of GET health', ...against(many.health, few.health, 's'), atMost: 10 },
    { what: 'time of a verify', ...against(many.verify, few.verify, 's'), atMost: 10 },
    { what: "the service's peak memory", ...against(many.megabytes, few.megabytes, 'MB'), atMost: 1.5 },
    { what: 'that peak with 10,000 tables', value: many.megabytes, unit: ' MB', atMost: 512 },
  ];
};
