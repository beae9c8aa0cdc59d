import * as z from 'zod';
import { NO_ROWS, type RowProgress, type RowTask } from '../../../core/model/row-task.ts';
import { supports } from '../../../core/model/versions.ts';
import { ownRows } from '../../../core/sql/quote.ts';
import { DatabaseFailure } from '../../../supervisor/failure.ts';
import { loadIndexExpressions } from '../../index-expressions.ts';
import type { Session } from '../../session.ts';
import type { Deadline } from '../deadline.ts';
import { bypassTriggers } from '../repair/triggers.ts';
import type { RowSessions } from '../sessions.ts';
import { readTableFacts, type TableFacts } from '../table-facts.ts';
import { Throttle } from '../throttle.ts';
import { countRemovals, readSizes } from './figures.ts';
import { markSchema, readMark, takeBackSince } from './keyless.ts';
import { copyOptions, copyRange, type PageRange, type Pair } from './ranges.ts';

// A load need not be exact: the repair that follows it is. So it takes no snapshot, and what a server refuses is left to that
// repair, which can name the row.

const RANGE_BYTES = 16 * 2 ** 20;
/** A table with a partition that is truncated every hour would otherwise never be done. */
const MOST_RESTARTS = 2;
const UNIQUE_VIOLATION = '23505';
/** A value that does not fit, a broken constraint, what COPY does not support, and a missing right. */
const REFUSED = /^(22|23|0A|42501|55000)/;

/** `page` is where the next range begins. `files` changes when the table is rewritten, which moves its rows to other pages. */
const checkpointSchema = z.object({ page: z.number(), files: z.string(), restarts: z.number(), mark: markSchema.nullable() });

const FILES = 'select coalesce(sum(relfilenode::int8 - oid::int8), 0)::text from pg_class where oid = any($1::oid[])';

interface Layout {
  facts: Record<keyof Pair, TableFacts>;
  bytes: number;
  files: string;
  removals: number;
  /** The table is left to the repair. */
  isSkipped: boolean;
}

/** Copies ranges of a table's pages until the deadline, over as many of `lanes` as there are ranges. */
export async function loadSlice(
  task: RowTask,
  lanes: readonly [RowSessions, ...RowSessions[]],
  previous: RowProgress | undefined,
  deadline: Deadline,
): Promise<RowProgress> {
  const { facts, bytes, files, removals, isSkipped } = await deadline.despiteLocks(() =>
    lanes[0].use((source, subscriber) => readLayout(task, { source, subscriber }, previous === undefined)),
  );
  const { pages } = facts.source;
  const checkpoint = checkpointSchema.safeParse(previous?.checkpoint).data;
  const isRestarted = checkpoint !== undefined && checkpoint.files !== files && checkpoint.restarts < MOST_RESTARTS;
  const stored = isRestarted ? undefined : checkpoint;
  const isKeyless = task.key.length === 0 && !isSkipped;
  const onSubscriber = <Result>(ask: (subscriber: Session) => Promise<Result>): Promise<Result> =>
    deadline.despiteLocks(() => lanes[0].use((_, subscriber) => ask(subscriber)));
  if (isKeyless)
    await onSubscriber(async (subscriber) => {
      await prepareToWrite(task, subscriber, facts.subscriber);
      await takeBackSince(subscriber, task, facts.subscriber, stored?.mark ?? undefined);
    });
  let page = stored?.page ?? 0;
  const step = Math.max(1, Math.round((pages * RANGE_BYTES) / Math.max(1, bytes)));
  const options = copyOptions(task, facts.source, facts.subscriber);
  let [rows, done, restsUntil]: [number, boolean, number | undefined] = [previous?.counts.rows ?? 0, isSkipped, undefined];
  const unfinished = new Set<PageRange>();

  const work = async (sessions: RowSessions): Promise<void> => {
    do {
      const range = { from: page, to: page + step < pages ? page + step : undefined };
      [page, done] = [page + step, range.to === undefined];
      unfinished.add(range);
      const copied = await deadline.despiteLocks(() => loadRange(task, sessions, facts.subscriber, options, range));
      unfinished.delete(range);
      rows += copied.rows;
      restsUntil = copied.restsUntil;
    } while (!done && !restsUntil && Date.now() < deadline.at);
  };
  const outcomes = await Promise.allSettled(lanes.map((sessions) => (done ? undefined : work(sessions))));
  const failure = outcomes.find((outcome) => outcome.status === 'rejected');
  const reached = Math.min(page, ...[...unfinished].map(({ from }) => from));
  // What was copied before a failure is stored first, and the next slice begins with the range that failed. The ranges after
  // that one then come again, which takes a key.
  if (failure && (isKeyless || reached === (stored?.page ?? 0))) throw failure.reason;
  const mark = isKeyless ? await onSubscriber((subscriber) => readMark(subscriber, facts.subscriber)) : null;
  return {
    counts: { ...NO_ROWS, rows },
    fraction: Math.min(1, reached / Math.max(1, pages)),
    done: done && !failure,
    equal: false,
    bytes,
    removals: isSkipped ? undefined : (previous?.removals ?? removals),
    restsUntil,
    checkpoint: { page: reached, files, mark, restarts: (checkpoint?.restarts ?? 0) + Number(isRestarted) },
  };
}

async function readLayout(task: RowTask, pair: Pair, isFirstSlice: boolean): Promise<Layout> {
  const [source, subscriber] = await Promise.all([
    readTableFacts(pair.source, task.source),
    readTableFacts(pair.subscriber, task.subscriber),
  ]);
  const { bytes } = await readSizes(pair.source, [task.source]);
  const files = await pair.source.value(z.string(), FILES, [source.relations]);
  const removals = await countRemovals(pair.source, source.relations);
  const hasRanges = source.showsVersions && supports(pair.source, 'tidRangeScans');
  const isSeeded =
    isFirstSlice &&
    task.load?.isSeeded === true &&
    (await pair.subscriber.value(z.boolean(), `select exists(select from ${ownRows(task.subscriber)})`));
  return {
    facts: { source, subscriber },
    bytes,
    files,
    removals,
    isSkipped: isSeeded || !hasRanges || task.columns.length === 0,
  };
}

const withIndexesLoaded = new WeakSet<Session>();

async function prepareToRead(session: Session): Promise<void> {
  if (!withIndexesLoaded.has(session)) await loadIndexExpressions(session);
  withIndexesLoaded.add(session);
}

async function prepareToWrite(task: RowTask, subscriber: Session, facts: TableFacts): Promise<void> {
  await prepareToRead(subscriber);
  await bypassTriggers(task, subscriber, facts);
  // A range that a crash takes back is missing like any other row, and is repaired.
  await subscriber.script('set synchronous_commit = off');
}

async function loadRange(
  task: RowTask,
  sessions: RowSessions,
  facts: TableFacts,
  options: string,
  range: PageRange,
): Promise<{ rows: number; restsUntil?: number | undefined }> {
  const attempt = (staged: boolean): ReturnType<typeof loadRange> =>
    sessions.use(async (source, subscriber) => {
      const throttle = new Throttle([source], task.maxLoad);
      await Promise.all([prepareToRead(source), prepareToWrite(task, subscriber, facts)]);
      const rows = await copyRange({ source, subscriber }, task, options, range, staged);
      return { rows, restsUntil: throttle.restsUntil() };
    });
  const hasState = (error: unknown, pattern: RegExp | string): boolean =>
    error instanceof DatabaseFailure && error.sqlState?.match(pattern) != null;
  return attempt(false)
    .catch((error: unknown) => (hasState(error, UNIQUE_VIOLATION) ? attempt(true) : Promise.reject(error)))
    .catch((error: unknown) => (hasState(error, REFUSED) ? { rows: 0 } : Promise.reject(error)));
}
