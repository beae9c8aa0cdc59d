import { spawnSync } from 'node:child_process';

export const PGCOPYDB = process.env.REPLORCH_BENCH_PGCOPYDB ?? 'pgcopydb';

const help = spawnSync(PGCOPYDB, ['help'], { encoding: 'utf8' });
export const hasPgcopydb = help.error === undefined;
/** `compare` came with pgcopydb 0.13. */
export const canCompare = hasPgcopydb && help.output.join().includes('pgcopydb compare');
