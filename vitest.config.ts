import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** Parts of the paths of the files that take longest. */
const LONGEST = [
  'cases/cases',
  'cli/upgrade',
  'integration/cutover/',
  'cli/rehearse',
  'integration/follow/',
  'integration/pglogical/',
  'integration/crashes',
  'integration/failover',
  'package/',
  'infra/deployed',
  'cli/commands',
  'integration/jobs',
  'integration/api',
];

/** On a fresh clone Vitest starts with the largest files, and so would end with a long, small one running alone. */
class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification) => [...LONGEST, ''].findIndex((part) => moduleId.includes(`/test/${part}`));
    return (await super.sort(files)).toSorted((one, other) => rank(one) - rank(other));
  }
}

const FILES_BY_MODE: Record<string, string> = {
  test: 'test/**/*.test.ts',
  // These need more programs than PostgreSQL, or take a minute or so for one file.
  slow: 'test/**/*.slow.ts',
  // The quick and the slow ones, so that one command rewrites the outcome of all.
  cases: 'test/cases/*.{test,slow}.ts',
};

export default defineConfig(({ mode }) => ({
  test: {
    include: [FILES_BY_MODE[mode] ?? []].flat(),
    // Loading the service afresh for each file would take a tenth of the run.
    isolate: false,
    setupFiles: ['test/support/unstub.ts'],
    globalSetup: ['test/support/global-setup.ts'],
    // Integration tests mostly wait for PostgreSQL, so more files run at once than a small machine has cores.
    maxWorkers: 3,
    maxConcurrency: 4,
    sequence: { sequencer: LongestFirst },
    testTimeout: mode === 'test' ? 120_000 : 300_000,
    hookTimeout: mode === 'test' ? 180_000 : 900_000,
    env: {
      AWS_ACCESS_KEY_ID: 'testing',
      AWS_SECRET_ACCESS_KEY: 'testing',
      AWS_REGION: 'us-east-1',
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
      CDK_DISABLE_CLI_TELEMETRY: 'true',
    },
  },
}));
