import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { PASSWORD, startServer, VERSIONS } from '../../support/servers.ts';
import { run } from './program.ts';

/** An old and a new server of the test's own, and `move` between them. Roles belong to a whole server, so none is shared. */
export async function twoClusters({ login = 'postgres', database = 'postgres', settings = {} } = {}) {
  const [old, fresh, folder] = await Promise.all([
    startServer({ version: VERSIONS.source, settings, side: 'source' }),
    startServer({ version: VERSIONS.subscriber ?? 18, settings, side: 'subscriber' }),
    mkdtemp(join(tmpdir(), 'replorch-clusters-')),
  ]);
  onTestFinished(() => Promise.all([old.destroy(), fresh.destroy(), rm(folder, { recursive: true })]));
  const urlOf = ({ port }, user = login, name = database) => `postgres://${user}@127.0.0.1:${port}/${name}?sslmode=disable`;
  const env = { OLD: urlOf(old), NEW: urlOf(fresh), PGPASSWORD: PASSWORD, REPLORCH_DATA_DIR: folder };
  const move = (...flags) => run(['move', env.OLD, env.NEW, '--yes', ...flags], env);
  const findings = async (...flags) => JSON.parse((await move('--dry-run', '--json', ...flags)).stdout).findings;
  return { old, fresh, folder, env, urlOf, move, findings };
}

export const critical = (findings) => findings.filter(({ severity }) => severity === 'critical');

/** The SQLSTATE that the statements fail with, or `ok`. */
export const outcomeOf = (running) =>
  running.then(
    () => 'ok',
    ({ code }) => code,
  );
