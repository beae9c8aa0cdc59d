import { describe } from 'vitest';
import { CASE_NAMES, readCase } from '../../cases/case-file.ts';
import { testCases } from '../../cases/run-case.ts';
import { HAS_PGLOGICAL, usePglogical } from '../../support/pglogical.ts';
import { testTimedCases } from '../follow/timed-cases.ts';

/** Every second one, to save time, and those that end otherwise on this engine. */
const names = CASE_NAMES.filter((name) => name.startsWith('follow/')).filter(
  (name, place) => process.env.REPLORCH_EVERY_CASE || place % 2 === 1 || readCase(name).checks.pglogical,
);

describe.runIf(HAS_PGLOGICAL)('pglogical', () => {
  const shared = usePglogical();
  testCases(shared, names);
  testTimedCases('pglogical', shared);
});
