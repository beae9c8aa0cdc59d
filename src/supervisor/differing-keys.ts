import * as z from 'zod';
import { nextTask } from '../core/data/job-progress.ts';
import type { Context } from '../core/model/context.ts';
import type { Job } from '../core/model/job.ts';
import type { DifferingKeys } from '../core/model/job-summary.ts';
import { NO_ROWS, type RowProgress, type RowTask } from '../core/model/row-task.ts';
import { formatTableName } from '../core/model/table-name.ts';
import { withConnections } from './connections.ts';
import { Failure } from './failure.ts';
import { assertObserved } from './inspect.ts';
import { assertActive, assertNotReleased, getLink } from './lease.ts';
import { observe } from './observe.ts';
import type { Call, Services } from './services.ts';

const KEYS_PER_PAGE = 1000;
const PAGE_MS = 5000;

/** One slice of a verify that is stored nowhere. The caller holds its place in the table, as the cursor. */
export async function listDifferingKeys(
  services: Services,
  name: string,
  { table, cursor }: { table: string; cursor?: string | undefined },
  call: Call,
): Promise<DifferingKeys> {
  const link = await getLink(services, name);
  assertActive(link);
  assertNotReleased(link);
  const previous = cursor === undefined ? undefined : progressAt(cursor);
  return withConnections(services, link, call.deadline, async (connections) => {
    const context = await observe(connections);
    assertObserved(context);
    const task = { ...verifyOf(context, table, call), keysWanted: KEYS_PER_PAGE };
    const rows = services.openRowWorker((side) => connections.endpoint(side));
    const { counts, done, checkpoint, waitingFor } = await rows
      .runSlice(task, previous, Date.now() + PAGE_MS)
      .finally(() => rows.close());
    if (waitingFor && counts.sampleKeys.length === 0) throw notNow(table, `it waits for ${waitingFor}`);
    const nextCursor = done ? undefined : Buffer.from(JSON.stringify(checkpoint)).toString('base64url');
    return { keys: counts.sampleKeys, kinds: counts.sampleKinds ?? [], nextCursor };
  });
}

/** `table` may also be a partition, which a job can have read by itself. */
function verifyOf(context: Context, table: string, { by }: Call): RowTask {
  const { spec, now, pairs, catalogs } = context;
  for (const { source } of pairs) {
    const read = catalogs.source.withPartitions(source).find((each) => formatTableName(each) === table);
    if (!read) continue;
    const job: Job = { id: '', kind: 'verify', by, createdAt: now, tables: [], work: new Map() };
    const next = nextTask(context, { job, tableOid: source.oid }, { oid: read.oid, startedAt: now, updatedAt: now }, 0);
    if ('task' in next) return next.task;
    throw notNow(table, next.error ?? `it waits for ${next.waiting?.for}`);
  }
  throw new Failure('malformed', 'malformed', `table: ${spec.name} does not replicate ${table}.`);
}

function notNow(table: string, cause: string): Failure {
  return new Failure('conflict', 'not-comparable', `${table} cannot be compared now: ${cause}. Try again after that.`);
}

function progressAt(cursor: string): RowProgress {
  try {
    const checkpoint = z.json().parse(JSON.parse(Buffer.from(cursor, 'base64url').toString()));
    return { counts: NO_ROWS, fraction: 0, done: false, equal: false, checkpoint };
  } catch {
    throw new Failure('malformed', 'bad-cursor', 'cursor: must be the nextCursor of the page before.');
  }
}
