import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { OLDEST_MAJOR } from '../../core/model/versions.ts';
import { cacheFolder, debianBinaries, downloadFromConda, downloadFromDebian, type Report } from './downloads.ts';

const CONDA_DEFAULT = 18;

/** The folder that holds initdb, pg_ctl and postgres, of `major` if one is given. Downloads them into the cache if need be. */
export function postgresBinaries(major?: number, report: Report = () => undefined): string {
  const configured = process.env.REPLORCH_PG_BIN;
  if (configured && major === undefined) {
    if (isSuitable(configured)) return configured;
    throw new Error(
      `REPLORCH_PG_BIN is ${configured}, which holds no PostgreSQL server of version ${OLDEST_MAJOR} or later. Point it at the folder that holds initdb, or unset it.`,
    );
  }
  const find = (): string | undefined => candidates().find((folder) => isSuitable(folder, major));
  const version = major ?? CONDA_DEFAULT;
  const found =
    find() ||
    (downloadFromConda(`postgresql-${version}`, [`postgresql=${version}`], report) && find()) ||
    // A distribution ships one version, so a particular one comes only from conda-forge.
    (major === undefined && downloadFromDebian([], report) && find());
  if (found) return found;
  throw new Error(
    `No PostgreSQL ${major ?? `${OLDEST_MAJOR} or later`} server was found, and none could be downloaded. Install one ` +
      `(Debian or Ubuntu: sudo apt-get install postgresql${major ? `-${major}` : ''}; macOS: brew install postgresql@${version}; ` +
      'anywhere: put micromamba on PATH), or set REPLORCH_PG_BIN to the folder that holds initdb.',
  );
}

function candidates(): string[] {
  const onPath = (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, 'initdb'));
  return [
    ...(process.env.REPLORCH_PG_BIN ? [process.env.REPLORCH_PG_BIN] : []),
    ...onPath.filter((program) => existsSync(program)).map((program) => dirname(realpathSync(program))),
    ...binFolders('/usr/lib/postgresql', /^\d+$/),
    ...binFolders('/opt/homebrew/opt', /^postgresql/),
    ...binFolders('/usr/local/opt', /^postgresql/),
    ...binFolders('/usr', /^pgsql-/),
    ...binFolders(cacheFolder(), /^postgresql-/),
    debianBinaries([]),
  ];
}

function binFolders(root: string, pattern: RegExp): string[] {
  const names = existsSync(root) ? readdirSync(root).filter((name) => pattern.test(name)) : [];
  return names.toSorted((one, other) => other.localeCompare(one, 'en', { numeric: true })).map((name) => join(root, name, 'bin'));
}

export function majorOf(folder: string): number {
  const { stdout } = spawnSync(join(folder, 'postgres'), ['--version'], { encoding: 'utf8' });
  return Number(/\) (\d+)/.exec(stdout ?? '')?.[1]);
}

function isSuitable(folder: string, major?: number): boolean {
  if (!existsSync(join(folder, 'initdb'))) return false;
  const found = majorOf(folder);
  return major === undefined ? found >= OLDEST_MAJOR : found === major;
}

/** Whether this minor release restricts the output plugins. */
export function listsPlugins(folder: string): boolean {
  return spawnSync(join(folder, 'postgres'), ['--describe-config'], { encoding: 'utf8' }).stdout.includes(
    'output_plugin_libraries',
  );
}
