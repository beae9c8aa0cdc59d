import { isAppliedThrough, type Observation } from '../model/context.ts';
import type { Subscription } from '../model/snapshot.ts';
import { isFor } from '../model/suspicion.ts';
import type { Suspicion, TableState } from '../model/table-state.ts';
import { supports } from '../model/versions.ts';

// Before 15, a walsender that has once found a table unpublished does not notice that it is attached to a published one. It
// drops that partition's changes without an error for as long as it lives. So the stream is started anew once it has passed
// the ATTACH, and only then are the rows compared.

/** The table's suspicions that tell of an ATTACH which the present walsender may have missed. */
export function unnoticedAttaches({ state, snapshot: { source } }: Observation, { data }: TableState): Suspicion[] {
  if (!source?.publication?.viaRoot || supports(source, 'senderNoticesAttach')) return [];
  const isAttach = (each: Suspicion): boolean =>
    (each.partition !== undefined && each.precaution === 'copy') || isFor(each, 'reattached-partition');
  return data.suspicions.filter((each) => isAttach(each) && each.serial > (state.stream.restartedFor ?? 0));
}

/** Notes which worker has to go, and when it has gone. Each worker has a walsender of its own. */
export function trackStaleSender(draft: Observation, { workerPid }: Subscription): void {
  const { stream, tables } = draft.state;
  const { staleWorker } = stream;
  if (staleWorker && staleWorker.pid !== workerPid) {
    stream.restartedFor = staleWorker.serial;
    stream.staleWorker = undefined;
  }
  if (stream.staleWorker || workerPid === null) return;
  const attaches = Object.values(tables).flatMap((stored) => unnoticedAttaches(draft, stored));
  if (attaches.length > 0 && attaches.every(({ position }) => isAppliedThrough(draft, position)))
    stream.staleWorker = { pid: workerPid, serial: Math.max(...attaches.map(({ serial }) => serial)) };
}
