import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Scenario } from '../support/scenario.ts';
import { createTables, linkUp } from './many-tables.ts';
import { against } from './measure.ts';
import { withServed } from './served.ts';

const SETTLING_MS = 60_000;
const WINDOW_MS = 120_000;
/** In the first, V8 still gives back the memory that making the link took. */
const WINDOWS = ['in minutes 2 and 3', 'in minutes 4 and 5'];

/** Each table has a row on both sides, so that it has write counts too. */
const measure = (count) =>
  withServed({}, async (served, servers) => {
    const t = await Scenario.create(served, servers);
    await createTables(t.both, count, 1);
    await Promise.all([t.sourceRoot('vacuum analyze'), t.subscriber('vacuum analyze')]);
    await linkUp(t, { schemas: ['public'], copyData: false });
    await sleep(SETTLING_MS);
    const usages = [await served.usage()];
    for (const _ of WINDOWS) usages.push(await sleep(WINDOW_MS).then(() => served.usage()));
    assert.equal((await t.ok('GET', '')).status, 'healthy');
    return usages.slice(1).map((usage, place) => ({ ...usage, cpuSeconds: usage.cpuSeconds - usages[place].cpuSeconds }));
  });

export default async () => {
  const [few, many] = await Promise.all([measure(10), measure(3000)]);
  return [
    ...WINDOWS.flatMap((window, place) => [
      {
        what: `processor time for 3,000 quiet tables against 10, ${window}`,
        ...against(many[place].cpuSeconds, few[place].cpuSeconds, 's'),
        atMost: 1.5,
      },
      {
        what: 'resident memory after that',
        ...against(many[place].residentMegabytes, few[place].residentMegabytes, 'MB'),
        atMost: 1.5,
      },
    ]),
    { what: 'peak memory, which includes making the link', ...against(many.at(-1).megabytes, few.at(-1).megabytes, 'MB') },
  ];
};
