import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { ClassicLevel } from 'classic-level';
import { unusableFolder } from './disk-error.ts';
import { makeFolder, replaceFile } from './durable-file.ts';

export function defaultDataFolder(): string {
  if (process.platform === 'darwin') return join(homedir(), 'Library', 'Application Support', 'replorch');
  return join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'replorch');
}

export class FolderInUse extends Error {}

/** Creates the folder and keeps other processes out of it. Returns the function that lets them in again. */
export async function lockDataFolder(folder: string): Promise<() => Promise<void>> {
  try {
    await makeFolder(join(folder, 'lock'));
    // LevelDB's file lock is the kernel's: it goes with the process, even after kill -9, and no stale pid can fool it.
    const lock = new ClassicLevel(join(folder, 'lock'));
    await lock.open();
    return () => lock.close();
  } catch (error) {
    if ((error as { cause?: { code?: string } }).cause?.code !== 'LEVEL_LOCKED') throw unusableFolder(folder, error);
    throw new FolderInUse(
      `The data folder ${folder} is in use by another replorch serve. Stop that one, or choose another --data-dir.`,
    );
  }
}

export const registryFolderOf = (folder: string): string => join(folder, 'registry');

export const tokenFileOf = (folder: string): string => join(folder, 'token');

/** The token from the environment or the data folder, if there is one. */
export const findToken = (folder: string): Promise<string | undefined> => readToken(folder).catch(() => undefined);

export async function findOrCreateToken(folder: string): Promise<string> {
  try {
    // A file that cannot be read is not replaced, since its token is in use.
    const found = await readToken(folder);
    if (found) return found;
    const token = randomBytes(32).toString('base64url');
    await replaceFile(tokenFileOf(folder), `${token}\n`);
    return token;
  } catch (error) {
    throw unusableFolder(tokenFileOf(folder), error);
  }
}

async function readToken(folder: string): Promise<string | undefined> {
  const file = tokenFileOf(folder);
  return process.env.REPLORCH_TOKEN?.trim() || (existsSync(file) && (await readFile(file, 'utf8')).trim()) || undefined;
}
