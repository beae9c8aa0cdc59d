import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { postgresBinaries } from '../../src/local/postgres/binaries.ts';

/** No machine has this version, so what is installed cannot stand in for it. */
const MAJOR = 90;

let root;
beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), 'replorch-binaries-'));
  mkdirSync(join(root, 'path'));
  vi.stubEnv('PATH', join(root, 'path'));
  vi.stubEnv('REPLORCH_CACHE_DIR', join(root, 'cache'));
  vi.stubEnv('REPLORCH_PG_BIN', '');
});
afterEach(() => {
  vi.unstubAllEnvs();
  rmSync(root, { recursive: true });
});

const writeProgram = (path, script) => writeFileSync(path, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
const writeMicromamba = (script) => writeProgram(join(root, 'path/micromamba'), `[ "$1" = --version ] && exit\n${script}`);

function serverIn(name, major = MAJOR) {
  const folder = join(root, name, 'bin');
  mkdirSync(folder, { recursive: true });
  for (const program of ['initdb', 'postgres']) writeProgram(join(folder, program), `echo '${program} (PostgreSQL) ${major}.1'`);
  return folder;
}

test('REPLORCH_PG_BIN comes before PATH, and PATH before the cache, if they have the version', () => {
  const cached = serverIn(`cache/postgresql-${MAJOR}`);
  vi.stubEnv('REPLORCH_PG_BIN', serverIn('other', MAJOR + 1));
  expect(postgresBinaries(MAJOR)).toBe(cached);
  symlinkSync(join(serverIn('linked'), 'initdb'), join(root, 'path/initdb'));
  expect(postgresBinaries(MAJOR)).toMatch(/\/linked\/bin$/);
  vi.stubEnv('REPLORCH_PG_BIN', serverIn('own'));
  expect(postgresBinaries(MAJOR)).toBe(join(root, 'own/bin'));
});

test('a missing version is asked of conda-forge, and of no other channel', () => {
  writeMicromamba(`echo "$@" > '${root}/asked'`);
  const prefix = join(root, `cache/postgresql-${MAJOR}`);
  expect(postgresBinaries(MAJOR)).toBe(join(prefix, 'bin'));
  expect(readFileSync(join(root, 'asked'), 'utf8')).toContain(`${prefix} --override-channels -c conda-forge postgresql=${MAJOR}`);
});

test('when it cannot be downloaded, the error has the cause and the remedies', () => {
  expect(() => postgresBinaries(MAJOR)).toThrow(/micromamba is not on PATH.*REPLORCH_PG_BIN.*apt-get install postgresql-90$/);
  writeMicromamba("echo 'no space left' >&2; exit 1");
  expect(() => postgresBinaries(MAJOR)).toThrow(/micromamba failed: no space left.*REPLORCH_PG_BIN/);
});
