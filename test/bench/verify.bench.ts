import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { PASSWORD } from '../support/servers.ts';
import { against, interleave, medians, secondsOf } from './measure.ts';
import { changeSomeRows, timeJob, withMixedRows } from './mixed-rows.ts';
import { canCompare, PGCOPYDB } from './pgcopydb.ts';
import { withServed } from './served.ts';

const ROWS = 1_000_000;
const WRONG_ROWS = 100;
const WRITE_PAUSE_MS = 10;

async function sumOfMd5(t) {
  const query = `select count(*), sum(('x' || left(md5(t::text), 16))::bit(64)::bigint) from t`;
  assert.deepEqual(...(await t.both(query)));
}

async function compareData({ from, to }) {
  const folder = await mkdtemp(join(tmpdir(), 'replorch-compare-'));
  const [source, target] = [from, to].map(({ server, database }) => `postgres://postgres@127.0.0.1:${server.port}/${database}`);
  const args = ['compare', 'data', '--source', source, '--target', target, '--dir', join(folder, 'work'), '--json'];
  try {
    const env = { PATH: process.env.PATH, HOME: folder, PGPASSWORD: PASSWORD };
    const [table] = JSON.parse((await promisify(execFile)(PGCOPYDB, args, { env })).stdout);
    assert.deepEqual([table.source.rowcount, table.source], [ROWS, table.target]);
  } finally {
    await rm(folder, { recursive: true });
  }
}

async function whileWriting(t, work) {
  const client = await t.from.server.connect(t.from.database);
  let isWriting = true;
  const write = async () => {
    for (let count = 0; isWriting; count++)
      await client.query(`update t set n = n + 1 where id = ${1 + ((count * 7919) % ROWS)}`).then(() => sleep(WRITE_PAUSE_MS));
  };
  const [result] = await Promise.all([work().finally(() => (isWriting = false)), write()]).finally(() => client.end());
  return result;
}

export default () =>
  withServed({}, async (served, servers) => {
    const t = await withMixedRows(served, servers, ROWS);
    if (!canCompare) console.log('  There is no pgcopydb with `compare data`. Name one in REPLORCH_BENCH_PGCOPYDB.');
    const samples = await interleave({
      md5: () => secondsOf(() => sumOfMd5(t)),
      ...(canCompare && { pgcopydb: () => secondsOf(() => compareData(t)) }),
      full: () => timeJob(t, 'verify', { incremental: false }),
      incremental: () => changeSomeRows(t).then(() => timeJob(t, 'verify', { incremental: true })),
      'under writes': () => whileWriting(t, () => timeJob(t, 'verify', { incremental: true })),
      async repair() {
        await t.subscriber(`update t set note = 'wrong' where id in (select generate_series(1, ${ROWS}, ${ROWS / WRONG_ROWS}))`);
        return timeJob(t, 'repair', {}, { changed: WRONG_ROWS });
      },
    });
    const s = medians(samples, 's');
    const speed = (ours, theirs) => ({ ...against(ours, theirs, 's'), value: theirs / ours });
    return [
      { what: 'speed of a full verify against a sum of md5', ...speed(s.full, s.md5), atLeast: 2.5 },
      { what: 'speed of an incremental verify against the same', ...speed(s.incremental, s.md5), atLeast: 16 },
      { what: 'the same while the source is written to', ...speed(s['under writes'], s.md5) },
      ...(canCompare ? [{ what: 'speed of a full verify against pgcopydb', ...speed(s.full, s.pgcopydb) }] : []),
      { what: `time to repair ${WRONG_ROWS} rows against a full verify`, ...against(s.repair, s.full, 's'), atMost: 2 },
    ];
  });
