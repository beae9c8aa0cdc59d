import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { describeError } from '../../core/model/redact.ts';
import { OLDEST_DEFAULT_MAJOR } from '../../core/model/versions.ts';
import { cacheFolder, downloadFromConda, type Report } from './downloads.ts';

/** What is downloaded when any version will do. */
export const DEFAULT_MAJOR = 18;
/** Debian and Ubuntu keep the server's programs off PATH. */
const DEBIAN = '/usr/lib/postgresql';

/** The folder that holds initdb, pg_ctl and postgres, of `major` if one is given. Downloads them into the cache if need be. */
export function postgresBinaries(major?: number, report: Report = () => undefined): string {
  const configured = process.env.REPLORCH_PG_BIN;
  if (configured && isSuitable(configured, major)) return configured;
  if (configured && major === undefined) {
    throw new Error(
      `REPLORCH_PG_BIN is ${configured}, which holds no PostgreSQL server of version ${OLDEST_DEFAULT_MAJOR} or later. Point it at the folder that holds initdb, or unset it.`,
    );
  }
  const installed = [...foldersOnPath(), ...versionedFolders()];
  return installed.find((folder) => isSuitable(folder, major)) ?? download(major, report);
}

function download(major: number | undefined, report: Report): string {
  const version = major ?? DEFAULT_MAJOR;
  const folder = `postgresql-${version}`;
  try {
    // The builds before 13 read the time zones of that package, and do not ask for it.
    downloadFromConda(folder, [`postgresql=${version}`, 'tzdata'], report);
    return join(cacheFolder(), folder, 'bin');
  } catch (error) {
    throw new Error(
      `No PostgreSQL ${major ?? `${OLDEST_DEFAULT_MAJOR} or later`} server was found, and none could be downloaded (${describeError(error)}). ` +
        'Set REPLORCH_PG_BIN to the folder that holds initdb, or let micromamba download it (https://mamba.readthedocs.io). ' +
        `Or install it, on Debian or Ubuntu with: sudo apt-get install postgresql${major ? `-${major}` : ''}`,
    );
  }
}

/** A link to initdb is followed, since the other programs may have none. */
function foldersOnPath(): string[] {
  const programs = (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, 'initdb'));
  return programs.filter((program) => existsSync(program)).map((program) => dirname(realpathSync(program)));
}

/** Where Debian's packages and our downloads keep each version's programs. */
export function versionedFolders(): string[] {
  return [...binFolders(DEBIAN), ...binFolders(cacheFolder())];
}

/** The newest version comes first. */
function binFolders(root: string): string[] {
  const names = existsSync(root) ? readdirSync(root).filter((name) => /^(postgresql-)?\d+$/.test(name)) : [];
  return names.toSorted((one, other) => other.localeCompare(one, 'en', { numeric: true })).map((name) => join(root, name, 'bin'));
}

export function majorOf(folder: string): number {
  return majorOfProgram(join(folder, 'postgres'));
}

export function majorOfProgram(program: string): number {
  const { stdout } = spawnSync(program, ['--version'], { encoding: 'utf8' });
  return Number(/\) (\d+)/.exec(stdout ?? '')?.[1]);
}

function isSuitable(folder: string, major?: number): boolean {
  if (!existsSync(join(folder, 'initdb'))) return false;
  const found = majorOf(folder);
  return major === undefined ? found >= OLDEST_DEFAULT_MAJOR : found === major;
}

/** Whether this minor release restricts the output plugins. */
export function listsPlugins(folder: string): boolean {
  return spawnSync(join(folder, 'postgres'), ['--describe-config'], { encoding: 'utf8' }).stdout.includes(
    'output_plugin_libraries',
  );
}
