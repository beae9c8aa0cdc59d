import { execFile } from 'node:child_process';
import { chmod, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { postgresBinaries } from '../../src/local/postgres/binaries.ts';
import { run } from '../cli/support/program.ts';
import { PASSWORD, startPair } from '../support/servers.ts';
import { farAway } from './far-away.ts';
import { secondsOf } from './measure.ts';
import { canCompare, hasPgcopydb, PGCOPYDB } from './pgcopydb.ts';
import { SERVER_DEFAULTS } from './served.ts';

export const PEER = canCompare ? 'pgcopydb clone and compare data' : 'pgcopydb clone';
export const DUMP = 'pg_dump | psql';

/** Fills a source with `schema`, and gives `work` the contenders. Each copies it to an empty database, and answers its seconds. */
export async function withContenders(schema, work, roundTripMs = 0) {
  const servers = await startPair(SERVER_DEFAULTS);
  const folder = await mkdtemp(join(tmpdir(), 'replorch-move-'));
  await chmod(folder, 0o755);
  const source = roundTripMs > 0 ? await farAway(servers.source.port, roundTripMs) : servers.source;
  const [from, to] = [source, servers.subscriber].map(({ port }) => `postgres://postgres@127.0.0.1:${port}/shop?sslmode=disable`);
  const env = { PATH: `${postgresBinaries(servers.subscriber.major)}:${process.env.PATH}`, PGPASSWORD: PASSWORD, HOME: folder };
  const shell = (line) => promisify(execFile)('bash', ['-o', 'pipefail', '-c', line], { env, maxBuffer: 2 ** 28 });
  const onSource = (...sql) => servers.source.run('shop', 'postgres', sql);
  const dump = () => shell(`pg_dump '${from}' | psql -qX -v ON_ERROR_STOP=1 '${to}'`);
  const pgcopydb = (command) => `${PGCOPYDB} ${command} --source '${from}' --target '${to}' --dir '${folder}/copy'`;
  const move = async (...more) => {
    const { code, text } = await run(['move', from, to, '--yes', ...more], { PGPASSWORD: PASSWORD, REPLORCH_DATA_DIR: folder });
    if (code !== 0) throw new Error(text);
  };
  const cleanUp = () => move('--clean-up').then(() => onSource('drop schema replorch cascade'));
  const timed =
    (copy, { before, after } = {}) =>
    async () => {
      await servers.subscriber.run('postgres', 'postgres', ['drop database if exists shop with (force)', 'create database shop']);
      await before?.();
      await servers.subscriber.run('postgres', 'postgres', ['checkpoint']);
      const seconds = await secondsOf(copy);
      await after?.();
      return seconds;
    };
  const contenders = {
    move: timed(move, { after: cleanUp }),
    [DUMP]: timed(dump),
    ...(hasPgcopydb && {
      [PEER]: timed(() => shell(`${pgcopydb('clone')} --restart ${canCompare ? `&& ${pgcopydb('compare data')}` : ''}`)),
    }),
  };
  const seeded = (change) => timed(() => move('--seeded'), { before: () => dump().then(() => onSource(change)), after: cleanUp });
  try {
    await servers.source.run('postgres', 'postgres', ['create database shop']);
    await onSource(...schema, 'vacuum analyze');
    return await work(contenders, seeded);
  } finally {
    await servers.destroy();
    await rm(folder, { recursive: true, force: true });
  }
}
