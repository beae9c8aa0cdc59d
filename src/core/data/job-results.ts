import { hasEnded, type Job, type TableWork } from '../model/job.ts';
import { NO_ROWS } from '../model/row-task.ts';
import type { LinkState } from '../model/state.ts';
import type { Suspicion, TableState } from '../model/table-state.ts';

/** A person who cancels a job does not want it back in a minute, so that counts as this many failed tries. */
const TRIES_FOR_CANCELLING = 8;

/** Where one table or partition of a job stands, and since when. */
interface Result {
  job: Job;
  oid: number;
  rootOid: number | undefined;
  work: TableWork | undefined;
  cancelled: boolean;
  at: number;
}

/** Takes in what jobs have found. Each result counts once, however many observations see it. */
export function takeJobResults(draft: LinkState, jobs: readonly Job[]): void {
  const results = jobs.flatMap((job) =>
    job.tables.map(({ oid, rootOid }): Result => {
      const work = job.work.get(oid);
      const cancelledAt = hasEnded(work) ? undefined : job.cancelledAt;
      return {
        job,
        oid,
        rootOid,
        work,
        cancelled: cancelledAt !== undefined,
        at: Math.max(cancelledAt ?? 0, work?.updatedAt ?? 0),
      };
    }),
  );
  for (const result of results.toSorted((one, other) => one.at - other.at)) {
    const { job, oid, rootOid, work, cancelled, at } = result;
    const stored = draft.tables[rootOid ?? oid];
    if (stored && rootOid !== undefined) takePartitionResult(stored, result);
    if (!stored || rootOid !== undefined || at <= (stored.data.comparedAt ?? 0)) continue;
    const { data } = stored;
    const progress = work?.progress;
    const isEqual = progress?.done && progress.equal;
    if (progress?.counts.repaired) stored.written = true;
    // Also while the job runs: from the first row that is known to differ, the link is not healthy.
    const { missing, extra, changed } = progress?.counts ?? NO_ROWS;
    const differs = job.kind !== 'fill' && !isEqual && missing + extra + changed > 0;
    if (differs) data.difference = { missing, extra, changed, at };
    if (differs && job.kind === 'verify') data.differedAt = at;
    // Nothing that the service has seen explains these, and the write counts can miss a write to a busy table.
    if (differs && job.routine && data.suspicions.length === 0) stored.ownRows = 'written';
    // A source that was restored has older values than the subscriber.
    if (differs && changed > 0 && stored.ownRows && data.suspicions.every(({ precaution }) => precaution))
      stored.ownRows = 'written';
    if (extra > 0 && !isEqual && !data.suspicions.some(({ leftovers }) => leftovers)) stored.ownRows ??= 'possible';
    if (!cancelled && !hasEnded(work)) continue;
    data.comparedAt = at;
    if (work && isEqual && progress.incremental) {
      // It answers nothing: what is suspected or known may concern values that it did not hash.
      if (data.proof && work.answers !== undefined && data.suspicions.length === 0 && !data.difference)
        Object.assign(data, { verifiedAt: at, proof: { ...data.proof, horizon: progress.horizon ?? data.proof.horizon } });
      continue;
    }
    if (work && isEqual && !isOutdated(data, work)) clearAnswered(data, work, at);
    if (data.verifiedAt === at && data.suspicions.length === 0) stored.ownRows = undefined;
    // An alarm that was right is no reason to put off the next.
    if (differs) stored.writeAlarms = undefined;
    if (job.routine) continue;
    if (job.kind !== 'verify' && progress?.done && !job.keepsExtra)
      data.failedRepairs = isEqual ? undefined : (data.failedRepairs ?? 0) + 1;
    // A verify that found a difference has done its part, and the repair need not wait.
    const triedAt = job.kind === 'verify' && progress?.done ? 0 : at;
    data.suspicions = data.suspicions.map((suspicion) => {
      const wasItsTask = suspicion.serial <= (work?.answers ?? Number.POSITIVE_INFINITY) && concerns(work, suspicion.attnum);
      return wasItsTask ? { ...suspicion, tries: suspicion.tries + (cancelled ? TRIES_FOR_CANCELLING : 1), triedAt } : suspicion;
    });
  }
}

/** It says nothing of the table's other rows, so it touches only the suspicions of that partition. */
function takePartitionResult(stored: TableState, { job, oid, work, cancelled, at }: Result): void {
  const { data } = stored;
  const progress = work?.progress;
  if (progress?.counts.repaired) stored.written = true;
  // One that was raised after the job was ordered gets a job of its own, and a result that is seen again must leave it alone.
  const wasItsTask = ({ partition, position, triedAt = 0 }: Suspicion): boolean =>
    partition === oid && position.at <= job.createdAt && triedAt < at;
  if (!(cancelled || hasEnded(work)) || !data.suspicions.some(wasItsTask)) return;
  const settle = (change: (suspicion: Suspicion) => Suspicion | []): void => {
    data.suspicions = data.suspicions.flatMap((each) => (wasItsTask(each) ? change(each) : each));
  };
  if (cancelled) settle((each) => ({ ...each, tries: each.tries + TRIES_FOR_CANCELLING, triedAt: at }));
  else if (progress?.done && progress.equal && work?.answers !== undefined) {
    const { answers, shared } = work;
    settle((each) => (each.serial > answers ? each : shared && each.leftovers ? { ...each, unprovable: true } : []));
  } else {
    // A verify that found a difference has done its part. After anything else, the whole table is read.
    const { missing, extra, changed } = progress?.counts ?? NO_ROWS;
    const differs = job.kind === 'verify' && missing + extra + changed > 0;
    if (differs) Object.assign(data, { difference: data.difference ?? { missing, extra, changed, at }, differedAt: at });
    settle((each) => ({ ...each, partition: undefined, tries: each.tries + Number(differs) }));
  }
}

/** Whether a verify has found a difference since this pass over the whole table began. */
function isOutdated({ difference, differedAt = 0 }: TableState['data'], work: TableWork): boolean {
  return difference !== undefined && differedAt > work.startedAt && !work.columns;
}

function concerns(work: TableWork | undefined, attnum: number | undefined): boolean {
  return !work?.columns || (attnum !== undefined && work.columns.includes(attnum));
}

function clearAnswered(data: TableState['data'], work: TableWork, at: number): void {
  const { answers } = work;
  if (answers === undefined) return;
  // Filling a column may have removed all of a known difference. Only a verify of the whole table can tell.
  const filled = data.suspicions.find(({ attnum }) => attnum !== undefined && work.columns?.includes(attnum));
  if (filled && data.difference?.missing === 0 && data.difference.extra === 0) {
    const { serial, position, code, reason } = filled;
    const proof: Suspicion = {
      serial,
      position: { ...position, at },
      code,
      reason,
      level: 'manual',
      precaution: 'unexplained',
      tries: 0,
    };
    data.suspicions = [...data.suspicions, proof];
    data.difference = undefined;
  }
  data.suspicions = data.suspicions.flatMap((suspicion) => {
    if (suspicion.serial > answers || !concerns(work, suspicion.attnum)) return [suspicion];
    // Where other sources write too, a job counts no extra row, and so says nothing about deletes that were lost.
    return work.shared && suspicion.leftovers ? [{ ...suspicion, unprovable: true }] : [];
  });
  if (work.columns) return;
  const horizon = work.progress?.horizon;
  Object.assign(data, {
    difference: undefined,
    differedAt: undefined,
    failedRepairs: undefined,
    verifiedAt: at,
    proof: horizon && { horizon, fullAt: at },
  });
}
