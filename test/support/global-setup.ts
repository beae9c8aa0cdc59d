import { spawnSync } from 'node:child_process';
import { rm } from 'node:fs/promises';
import { postgresBinaries } from '../../src/local/postgres/binaries.ts';
import { temporaryServerFolder } from '../../src/local/postgres/throwaway-server.ts';
import { reportMissingPglogical } from './pglogical-package.ts';

/** Decides once where servers come from, so that test files do not race to download them. */
export default async function setUp() {
  const chosen = process.env.REPLORCH_PG_BIN || process.env.REPLORCH_TEST_DOCKER === 'false';
  const docker = !chosen && spawnSync('docker', ['info'], { timeout: 10_000 }).status === 0;
  process.env.REPLORCH_TEST_DOCKER = String(docker);
  for (const version of docker ? [] : [process.env.REPLORCH_TEST_SOURCE, process.env.REPLORCH_TEST_SUBSCRIBER]) {
    postgresBinaries(version ? Number(version) : undefined, console.log);
  }
  reportMissingPglogical();
  const templates = await temporaryServerFolder();
  process.env.REPLORCH_TEST_TEMPLATES = templates;
  return () => rm(templates, { recursive: true, force: true });
}
