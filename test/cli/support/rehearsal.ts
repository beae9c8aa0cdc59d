import { chmod, mkdir, mkdtemp, readdir, symlink, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { cleanEnvironment, launch, PROGRAM } from './program.ts';

/** A folder with these files, in which the program runs and keeps its scratch server. */
export async function projectIn(folder, files, env = {}) {
  const cwd = await mkdtemp(join(folder, 'project-'));
  await Promise.all([chmod(cwd, 0o1777), symlink(resolve('node_modules'), join(cwd, 'node_modules'))]);
  for (const [name, content] of Object.entries(files)) {
    await mkdir(dirname(join(cwd, name)), { recursive: true });
    await writeFile(join(cwd, name), content);
  }
  const start = (...words) =>
    launch(process.execPath, [PROGRAM, 'rehearse', ...words], {
      cwd,
      env: cleanEnvironment({ ...env, TMPDIR: cwd }),
    });
  return {
    cwd,
    start,
    servers: async () => (await readdir(cwd)).filter((name) => name.startsWith('replorch-pg-')),
    async rehearse(...words) {
      const { code, stdout, text } = await start('--json', ...words).ended;
      return { ...JSON.parse(stdout), code, text };
    },
  };
}

export const verdictsOf = ({ changes }) => changes.map(({ table, verdict, file, line }) => `${file}:${line} ${table} ${verdict}`);
