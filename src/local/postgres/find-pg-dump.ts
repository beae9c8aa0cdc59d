import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { OLDEST_DEFAULT_MAJOR } from '../../core/model/versions.ts';
import { DEFAULT_MAJOR, majorOfProgram, postgresBinaries, versionedFolders } from './binaries.ts';

const found = new Map<number, string>();

/** A pg_dump refuses a newer server, so this is one of `major` or later. It is downloaded if the machine has none. */
export function findPgDump(major: number): string {
  const program = found.get(major) ?? installed(major) ?? downloaded(major);
  found.set(major, program);
  return program;
}

function downloaded(major: number): string {
  try {
    return join(postgresBinaries(Math.max(major, DEFAULT_MAJOR)), 'pg_dump');
  } catch {
    throw new Error(
      `no pg_dump of version ${major} or later was found, and micromamba could not download one. Install postgresql-client-${major}, or set REPLORCH_PG_BIN to the folder that holds it`,
    );
  }
}

function installed(major: number): string | undefined {
  const folders = [process.env.REPLORCH_PG_BIN ?? [], versionedFolders(), (process.env.PATH ?? '').split(delimiter)].flat();
  const programs = folders.map((folder) => join(folder, 'pg_dump')).filter((program) => existsSync(program));
  return programs.find((program) => majorOfProgram(program) >= Math.max(major, OLDEST_DEFAULT_MAJOR));
}
