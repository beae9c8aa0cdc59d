import { spawnSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

export type Report = (line: string) => void;

const TIMEOUT_MS = 10 * 60_000;
const MOST_LINES_OF_CAUSE = 4;

export const runsAsRoot = process.getuid?.() === 0;

/** Root's home is closed to the account that runs the servers, so root's downloads go where that account can read them. */
export function cacheFolder(): string {
  if (process.env.REPLORCH_CACHE_DIR) return resolve(process.env.REPLORCH_CACHE_DIR);
  return runsAsRoot ? '/var/cache/replorch' : join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'replorch');
}

/** Puts conda-forge's packages in a folder of the cache, or throws the reason why it could not. `platform` is another than this machine's. */
export function downloadFromConda(folder: string, packages: string[], report: Report, platform?: string): void {
  if (spawnSync('micromamba', ['--version']).status !== 0) throw new Error('micromamba is not on PATH');
  const prefix = join(cacheFolder(), folder);
  report(`Downloading ${packages.join(', ')} from conda-forge into ${prefix}. No system package is installed.`);
  mkdirSync(cacheFolder(), { recursive: true });
  const args = ['create', '--yes', '--prefix', prefix, '--override-channels', '-c', 'conda-forge', ...packages];
  const { status, stderr, error } = spawnSync('micromamba', platform ? [...args, '--platform', platform] : args, {
    // For another platform, micromamba cannot see which C library there is. This is that of Amazon Linux 2023.
    env: { ...process.env, ...(platform && { CONDA_OVERRIDE_GLIBC: '2.34' }) },
    stdio: ['ignore', 'ignore', 'pipe'],
    encoding: 'utf8',
    timeout: TIMEOUT_MS,
  });
  if (status === 0) return;
  const cause =
    error?.message ??
    stderr
      .trim()
      .split(/\s*\n\s*/)
      .slice(0, MOST_LINES_OF_CAUSE)
      .join(' ');
  throw new Error(`micromamba failed: ${cause}`);
}
