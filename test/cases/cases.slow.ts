import { useScenarios } from '../support/scenario.ts';
import { CASE_NAMES } from './case-file.ts';
import { QUICK_CASES } from './quick.ts';
import { testCases } from './run-case.ts';

testCases(
  useScenarios(),
  CASE_NAMES.filter((name) => !QUICK_CASES.includes(name)),
);
