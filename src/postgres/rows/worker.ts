import { NO_ROWS, type RowProgress, type RowTask } from '../../core/model/row-task.ts';
import { formatTableName } from '../../core/model/table-name.ts';
import type { EndpointOf, RowWorker } from '../../supervisor/ports/row-worker.ts';
import type { Session } from '../session.ts';
import { type Comparison, prepareComparison } from './comparison.ts';
import { Deadline, Stall } from './deadline.ts';
import { presentable } from './failures.ts';
import { narrow } from './horizon.ts';
import { countRemovals } from './load/figures.ts';
import { loadSlice } from './load/load.ts';
import { withOwnOrigin } from './repair/origin.ts';
import { bypassTriggers } from './repair/triggers.ts';
import { RowSessions } from './sessions.ts';
import { Slice } from './slice.ts';
import { Throttle } from './throttle.ts';

/** The planner cannot see that the ranges and lists of keys are small. */
const INDEXED = 'set enable_seqscan = off; set enable_bitmapscan = off';
const NOTHING_TO_DO: RowProgress = { counts: NO_ROWS, fraction: 1, done: true, equal: true };

export function openRowWorker(endpointOf: EndpointOf): RowWorker {
  const sessions = new RowSessions(endpointOf);
  /** A load does not wait for its commits to reach the disk, so its sessions serve nothing else. */
  const loaders: [RowSessions, ...RowSessions[]] = [new RowSessions(endpointOf)];
  const work = (task: RowTask, previous: RowProgress | undefined, deadline: Deadline): Promise<RowProgress> => {
    if (task.mode !== 'load')
      return (
        sessions
          .use((source, subscriber) => runSlice(task, source, subscriber, previous, deadline))
          // Only the end of its session is sure to let go of a replication origin.
          .finally(() => (task.carriedBack && task.mode !== 'verify' ? sessions.close() : undefined))
      );
    while (loaders.length < (task.sessions ?? 1)) loaders.push(new RowSessions(endpointOf));
    return loadSlice(task, loaders, previous, deadline);
  };
  return {
    async runSlice(task, previous, deadline) {
      if (previous?.done) return previous;
      if (task.mode === 'fill' && (task.fillColumns.length === 0 || task.ignores.includes('changed'))) return NOTHING_TO_DO;
      try {
        return await work(task, previous, new Deadline(deadline));
      } catch (error) {
        if (!(error instanceof Stall)) throw presentable(error, formatTableName(task.source));
        return { counts: NO_ROWS, fraction: 0, done: false, equal: false, ...previous, waitingFor: error.message };
      }
    },
    async close() {
      await Promise.all([sessions, ...loaders].map((each) => each.close()));
    },
  };
}

async function runSlice(
  task: RowTask,
  source: Session,
  subscriber: Session,
  previous: RowProgress | undefined,
  deadline: Deadline,
): Promise<RowProgress> {
  const throttle = new Throttle([source, subscriber], task.maxLoad);
  const prepare = async () => narrow(await prepareComparison(task, source, subscriber));
  const { comparison, horizon, fullBecause } = await deadline.despiteLocks(prepare);
  if (task.mode === 'prune' && !(await mayPrune(comparison))) return { ...NOTHING_TO_DO, equal: false };
  if (task.mode !== 'verify') await bypassTriggers(task, subscriber, comparison.subscriber.facts);
  await Promise.all([comparison.source, comparison.subscriber].map((side) => side.searchable && side.session.script(INDEXED)));
  const run = (): Promise<RowProgress> => new Slice(comparison, deadline, throttle).run(previous);
  const progress = await (task.carriedBack && task.mode !== 'verify' ? withOwnOrigin(comparison, deadline, run) : run());
  const incremental = previous?.incremental || comparison.source.recentChecksum !== undefined;
  return {
    ...progress,
    // A prune compares only keys, so it proves nothing about the rows.
    equal: progress.equal && task.mode !== 'prune',
    horizon: previous?.checkpoint ? previous.horizon : horizon,
    ...(incremental ? { incremental } : { fullBecause }),
    restsUntil: throttle.restsUntil(),
  };
}

/** A row that a prune would have removed is removed by the repair, or when the stream collides with it. */
async function mayPrune({ task, keyed, policy, source }: Comparison): Promise<boolean> {
  if (!keyed || !policy.writable.includes('extra')) return false;
  return task.removals === undefined || task.removals !== (await countRemovals(source.session, source.facts.relations));
}
