import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cacheFolder, downloadFromConda } from '../../../src/local/postgres/downloads.ts';
import { until } from '../../support/until.ts';

const PROGRAMS = {
  node: { folder: 'nodejs-24', packages: ['nodejs=24'] },
  vault: { folder: 'vault-2', packages: ['vault=2'] },
  // Without jsonpath-ng, moto answers 500 when a rule delivers an event.
  moto_server: {
    folder: 'moto-5',
    packages: 'python=3.14 moto=5.1.22 flask flask-cors jsonpath-ng docker-py joserfc openapi-spec-validator pyparsing'.split(
      ' ',
    ),
  },
};
const INSTALL_MS = 11 * 60_000;

/** The path of a program from conda-forge, installed if need be. Undefined means: skip its tests. */
export async function findProgram(name) {
  const { folder, packages } = PROGRAMS[name];
  const prefix = join(cacheFolder(), folder);
  const [program, ready] = [join(prefix, 'bin', name), join(prefix, '.installed')];
  if (existsSync(ready)) return program;
  try {
    await oneAtATime(() => {
      if (existsSync(ready)) return;
      // An install that was cut off leaves a program that does not run.
      rmSync(prefix, { recursive: true, force: true });
      downloadFromConda(folder, packages, console.log);
      writeFileSync(ready, '');
    });
    return program;
  } catch (error) {
    const message = `${name} could not be installed from conda-forge: ${error.message}`;
    if (process.env.CI && process.env.CI !== 'false') throw new Error(message);
    process.stderr.write(`\n*** SKIPPING TESTS: ${message} ***\n\n`);
    return undefined;
  }
}

/** Test files run in processes of their own, and several want the same program. */
async function oneAtATime(install) {
  const lock = join(cacheFolder(), 'installing');
  mkdirSync(cacheFolder(), { recursive: true });
  const take = () => {
    if (isAbandoned(lock)) rmSync(lock, { force: true });
    try {
      writeFileSync(lock, String(process.pid), { flag: 'wx' });
      return true;
    } catch (error) {
      if (error.code === 'EEXIST') return false;
      throw error;
    }
  };
  await until(`another install to end, or ${lock} to be removed`, take, 2 * INSTALL_MS);
  try {
    install();
  } finally {
    rmSync(lock, { force: true });
  }
}

function isAbandoned(lock) {
  try {
    // Signal 0 sends nothing. The file is empty for a moment after it is made.
    process.kill(Number(readFileSync(lock, 'utf8')) || process.pid, 0);
    return false;
  } catch (error) {
    return error.code === 'ESRCH';
  }
}
