import type { ActionKind } from '../model/action.ts';
import type { Context } from '../model/context.ts';
import { onTable } from '../model/effect.ts';
import { type GateRequest, levelOn } from '../model/gate.ts';
import { sideEffect } from '../model/hazard.ts';
import { isUnderWay, type JobKind } from '../model/job.ts';
import { runsUnasked } from '../model/policy.ts';
import { type JobOrder, onSubscriber, type Proposal } from '../model/proposal.ts';
import { backOff } from '../model/stream.ts';
import type { Table } from '../model/structure.ts';
import { formatTableName } from '../model/table-name.ts';
import { keepsExtraRows, type MappedTable } from '../model/table-pair.ts';
import type { Suspicion } from '../model/table-state.ts';
import { lastingDamage, rowWorkObstacle } from './job-progress.ts';
import { suspectPartitions } from './partition-jobs.ts';
import { fillOf, READS_BOTH, repairOf } from './row-losses.ts';

const FIRST_BACK_OFF_MS = 5000;
const LONGEST_BACK_OFF_MS = 3_600_000;

export const WRITING_JOBS: JobKind[] = ['fill', 'repair', 'resync'];

/** The jobs that would settle what is suspected or known about a table's rows. */
export function repairRows(context: Context, pair: MappedTable): Proposal[] {
  const { data } = pair.stored;
  const suspicions = data.suspicions.filter(({ unprovable }) => !unprovable);
  if ((suspicions.length === 0 && !data.difference) || context.state.resync) return [];
  if (isUnderWay(context.jobs, pair.source.oid, WRITING_JOBS)) return [];
  const partitions = suspectPartitions(context, pair, suspicions);
  if (!partitions) return jobsFor(context, pair, suspicions);
  return partitions.flatMap((partition) => {
    const own = suspicions.filter((suspicion) => suspicion.partition === partition.oid);
    return jobsFor(context, pair, own, partition);
  });
}

/** With a `partition` of the source's, the jobs read only that. */
function jobsFor(context: Context, pair: MappedTable, suspicions: Suspicion[], partition?: Table): Proposal[] {
  const { spec, jobs } = context;
  const { oid } = pair.source;
  const { difference } = pair.stored.data;
  // Detaching keeps an old partition's rows, where a job before it would count or delete them.
  const awaitsDetach =
    pair.stored.removedPartitions.length > 0 && !keepsExtraRows(context, pair) ? 'an old partition to be detached' : undefined;
  const obstacle = rowWorkObstacle(context, pair) ?? lastingDamage(context, pair) ?? awaitsDetach;
  const propose = (kind: ActionKind, job: Omit<JobOrder, 'tableOid'>, answered: Suspicion[], request: GateRequest): Proposal => ({
    kind,
    cause: request.cause,
    table: pair.name,
    reason: answered[0] ? `Its rows may differ: ${answered[0].reason}.` : 'A verify found rows that differ.',
    hazards: [
      partition ? sideEffect(`Reads the partition ${formatTableName(partition)} on both sides.`) : READS_BOTH,
      ...request.hazards,
    ],
    work: { ...job, tableOid: oid, partitionOid: partition?.oid },
    waitingFor: obstacle,
    retryAt: Math.min(
      ...answered.map(({ tries, triedAt = 0 }) => backOff({ count: tries, at: triedAt }, FIRST_BACK_OFF_MS, LONGEST_BACK_OFF_MS)),
    ),
  });

  const proposals: Proposal[] = [];
  const ofColumns = suspicions.filter(({ attnum }) => attnum !== undefined);
  if (ofColumns.length > 0) proposals.push(propose('fill-columns', { job: 'fill' }, ofColumns, fillOf(pair, ofColumns)));

  // Suspicion only reads. It takes a known cause, or a verify that found a difference, to write.
  const toRepair = suspicions.filter((each) => each.attnum === undefined && (difference || !onlyReads(each)));
  if (toRepair.length > 0 || difference) {
    const { deletes, ...request } = repairOf(context, pair, toRepair, partition !== undefined);
    proposals.push(propose('repair-table', { job: 'repair', keepsExtra: !deletes }, toRepair, request));
  }

  // Where writing needs an approval, reading does not, and most suspicions turn out to be groundless.
  const unread = suspicions.filter(({ tries, precaution }) => tries === 0 || (precaution === 'unexplained' && !difference));
  const writesUnasked = proposals.some((proposal) => runsUnasked(levelOn(context, pair, proposal), spec));
  if (unread.length > 0 && !writesUnasked && !isUnderWay(jobs, oid, ['verify'])) {
    // A precaution is the link's own duty. The verify of a known fault goes with healing, under any policy.
    const cause = unread.some(({ precaution }) => precaution) ? 'requested' : 'source-added';
    proposals.push(propose('verify-table', { job: 'verify' }, unread, { cause, hazards: [] }));
  }
  return proposals;
}

function onlyReads({ precaution, leftovers, level }: Suspicion): boolean {
  return precaution === 'unexplained' || (leftovers === 'possible' && level === 'follow');
}

export function acceptRows(_context: Context, pair: MappedTable): Proposal[] {
  const { data } = pair.stored;
  const accepted = data.suspicions.filter(({ unprovable }) => unprovable);
  if (accepted.length === 0) return [];
  return [
    {
      kind: 'accept-rows',
      cause: 'judgement',
      table: pair.name,
      reason: 'The table may hold rows that this source has deleted, and only you can tell them from those of other sources.',
      hazards: [sideEffect('Changes nothing. The table is trusted afterwards, with whatever such rows it has.')],
      work: { ...onSubscriber(), approvalKey: accepted.map(({ serial }) => serial) },
      after: [onTable(pair, { data: { ...data, suspicions: data.suspicions.filter(({ unprovable }) => !unprovable) } })],
    },
  ];
}
