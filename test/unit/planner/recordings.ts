import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import { reconcile } from '../../../src/core/reconcile.ts';
import { engines } from '../../../src/postgres/engines.ts';

const FILE = join(import.meta.dirname, 'recordings.json.br');

/** By title, the frames of each case: the spec, state, snapshot, time and jobs at each point where its plan changed. */
export const readRecordings = () => JSON.parse(brotliDecompressSync(readFileSync(FILE)).toString());

export function writeRecordings(recordings) {
  const sorted = Object.fromEntries(Object.entries(recordings).toSorted(([one], [other]) => one.localeCompare(other)));
  const params = { [constants.BROTLI_PARAM_QUALITY]: 9, [constants.BROTLI_PARAM_LGWIN]: 24 };
  writeFileSync(FILE, brotliCompressSync(JSON.stringify(sorted), { params }));
}

export function reconcileFrame({ spec, state, snapshot, now, jobs }) {
  const restored = jobs.map((job) => ({ ...job, work: new Map(job.work) }));
  return reconcile({ spec, state, snapshot, now, dialect: engines[spec.engine].dialect }, restored);
}

/** A frame's status, the steps that the link needs, and both as one line without the numbers that differ from run to run. */
export function planOf(frame) {
  const { steps, report } = reconcileFrame(frame);
  const needed = steps.filter(({ optional }) => !optional);
  const described = needed.map(
    ({ kind, level, table, waitingFor }) => `${kind} ${table ?? ''} (${level}${waitingFor ? ', waits' : ''})`,
  );
  return { status: report.status, needed, text: [report.status, ...described].join('; ').replaceAll('  ', ' ') };
}
