import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { majorOfProgram, postgresBinaries, versionedFolders } from './binaries.ts';

const found = new Map<number, string>();

/** A pg_dump refuses a newer server, so this is one of `major` or later. It is downloaded if the machine has none. */
export function findPgDump(major: number): string {
  const program = found.get(major) ?? installed(major) ?? join(postgresBinaries(major), 'pg_dump');
  found.set(major, program);
  return program;
}

function installed(major: number): string | undefined {
  const folders = [process.env.REPLORCH_PG_BIN ?? [], versionedFolders(), (process.env.PATH ?? '').split(delimiter)].flat();
  const programs = folders.map((folder) => join(folder, 'pg_dump')).filter((program) => existsSync(program));
  return programs.find((program) => majorOfProgram(program) >= major);
}
