import { existsSync, readdirSync } from 'node:fs';

const DEBIAN = '/usr/lib/postgresql';

export const PGLOGICAL_SETTINGS = { shared_preload_libraries: 'pglogical', track_commit_timestamp: 'on' };

const debianVersions = () => (existsSync(DEBIAN) ? readdirSync(DEBIAN).filter((name) => Number(name) >= 13) : []);

/** The folder of a server that has the extension. Only Debian packages it. */
export function findPglogical() {
  const version = debianVersions().find((name) => existsSync(`${DEBIAN}/${name}/lib/pglogical.so`));
  return version && `${DEBIAN}/${version}/bin`;
}

/** Without it, its tests are skipped, which CI does not allow. */
export function reportMissingPglogical() {
  if (findPglogical()) return;
  const command = `sudo apt-get install postgresql-${debianVersions()[0] ?? '<version>'}-pglogical`;
  const message = `pglogical was not found. To run its tests on Debian or Ubuntu: ${command}`;
  if (process.env.CI && process.env.CI !== 'false') throw new Error(message);
  process.stderr.write(`\n*** SKIPPING TESTS: ${message} ***\n\n`);
}
