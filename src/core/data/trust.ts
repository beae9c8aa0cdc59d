import { type ActionKind, type Level, mildest } from '../model/action.ts';
import type { Context } from '../model/context.ts';
import { onTable } from '../model/effect.ts';
import { critical, type Finding, info, warning } from '../model/finding.ts';
import { takesAPerson } from '../model/gate.ts';
import { type Hazard, loss, sideEffect } from '../model/hazard.ts';
import { isUnderWay, type JobKind } from '../model/job.ts';
import { runsUnasked } from '../model/policy.ts';
import { type JobOrder, onSubscriber, type Proposal } from '../model/proposal.ts';
import { approve, shellWord } from '../model/remedy.ts';
import { backOff } from '../model/stream.ts';
import type { Table } from '../model/structure.ts';
import { formatTableName } from '../model/table-name.ts';
import { keepsExtraRows, type MappedTable, originOfExtraRows } from '../model/table-pair.ts';
import { type Suspicion, storedColumnName } from '../model/table-state.ts';
import { lastingDamage, rowWorkObstacle } from './job-progress.ts';
import { suspectPartitions } from './partition-jobs.ts';

const FIRST_BACK_OFF_MS = 5000;
const LONGEST_BACK_OFF_MS = 3_600_000;
/** A precaution that no job has taken up for this long is overdue, and then worth a person's attention. */
const PRECAUTION_DUE_MS = 15 * 60_000;
export const READS_BOTH = sideEffect('Reads the whole table on both sides.');
const BRIEFLY_HOLDS_APPLY = sideEffect("Holds writes to the subscriber's table for a moment at a time. Readers go on.");
const WRITING_JOBS: JobKind[] = ['fill', 'repair', 'resync'];

/** Are any rows known or suspected to differ? This goes by the state, so it holds with either side down. */
export function checkData(context: Context): Finding[] {
  const { spec, state, jobs, now } = context;
  return Object.entries(state.tables).flatMap(([key, stored]) => {
    const [oid, { name: table, data }] = [Number(key), stored];
    if (data.suspicions.length === 0 && !data.difference) return [];
    const isBeingRepaired = isUnderWay(jobs, oid, WRITING_JOBS);
    const isOnTime = ({ precaution, tries, position }: Suspicion): boolean =>
      precaution !== undefined &&
      tries === 0 &&
      (now - position.at < PRECAUTION_DUE_MS || isBeingRepaired || isUnderWay(jobs, oid, ['verify']));
    const run = (command: string): string => `replorch ${command} ${spec.name} --table ${shellWord(table)}`;
    const suspects = data.suspicions.map((suspicion) => {
      const { attnum, reason, unprovable } = suspicion;
      const column = storedColumnName(stored, attnum);
      const subject = { table, column };
      if (isOnTime(suspicion))
        return info(
          'data-suspect',
          `${column ? `Values of ${column} in` : 'The rows of'} ${table} are being checked: ${reason}.`,
          'None: a job does that.',
          subject,
        );
      const message = `${column ? `Values of ${column} in` : 'Rows of'} ${table} may differ: ${reason}.`;
      if (unprovable) {
        const leftovers = 'Other sources write to it too, so rows that this source has deleted cannot be told from theirs.';
        return warning(
          'data-suspect',
          `${message} ${leftovers}`,
          `Delete those on the subscriber. Then: ${approve(context, 'accept-rows')}`,
          subject,
        );
      }
      const remedy = `Find out with \`${run('verify')}\`, or make them equal: ${run('repair')}`;
      return warning('data-suspect', message, isBeingRepaired ? 'None: a job is repairing it.' : remedy, subject);
    });
    // Rows that a table's first repair has yet to fetch are no fault.
    if (!data.difference || data.suspicions.some(({ precaution, tries }) => precaution === 'copy' && tries === 0))
      return suspects;
    const { missing, extra, changed, at } = data.difference;
    const message = `The subscriber's ${table} had ${missing} missing, ${extra} extra and ${changed} changed rows at ${new Date(at).toISOString()}.`;
    const remedy = isBeingRepaired
      ? 'None: a job is repairing it.'
      : `To make them equal, which deletes the extra ones, run: ${run('repair')}`;
    return [critical('data-differs', message, remedy, { table }), ...suspects];
  });
}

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
  const propose = (
    kind: ActionKind,
    work: Omit<JobOrder, 'tableOid'>,
    level: Level,
    answered: Suspicion[],
    hazards: Hazard[],
  ): Proposal => ({
    kind,
    level,
    table: pair.name,
    reason: answered[0] ? `Its rows may differ: ${answered[0].reason}.` : 'A verify found rows that differ.',
    hazards: [
      partition ? sideEffect(`Reads the partition ${formatTableName(partition)} on both sides.`) : READS_BOTH,
      ...hazards,
    ],
    work: { ...work, tableOid: oid, partitionOid: partition?.oid },
    waitingFor: obstacle,
    retryAt: Math.min(
      ...answered.map(({ tries, triedAt = 0 }) => backOff({ count: tries, at: triedAt }, FIRST_BACK_OFF_MS, LONGEST_BACK_OFF_MS)),
    ),
  });
  const levelOf = (answered: Suspicion[]): Level => mildest(...answered.map(({ level }) => level));
  const ofTable = suspicions.filter(({ attnum }) => attnum === undefined);
  const ofColumns = suspicions.filter(({ attnum }) => attnum !== undefined);
  // Suspicion only reads. It takes a known cause, or a verify that found a difference, to write.
  const toRepair = difference ? ofTable : ofTable.filter((each) => !onlyReads(each));
  const valuesFrom = pair.stored.ownRows === 'written' ? 'subscriber' : 'source';
  const isOwnersColumn = !pair.stored.created && ofColumns.some(({ level }) => level === 'manual');
  const proposals: Proposal[] = [];

  if (ofColumns.length > 0) {
    proposals.push(
      propose('fill-columns', { job: 'fill' }, levelOf(ofColumns), ofColumns, [
        BRIEFLY_HOLDS_APPLY,
        loss('overwrites-rows', isOwnersColumn ? 'subscriber' : valuesFrom, "Overwrites the columns' values with the source's."),
      ]),
    );
  }
  if (toRepair.length > 0 || difference) {
    // A row that only the subscriber has goes unasked only where the source is known to have deleted rows.
    const deleted = toRepair.filter(({ leftovers }) => leftovers === 'deleted');
    const origin = originOfExtraRows(context, pair);
    const costsNoApproval = origin === 'source' && (toRepair.length === 0 || levelOf(deleted) === levelOf(toRepair));
    const deletes = !partition && (Boolean(difference?.extra) || costsNoApproval);
    const text = `Overwrites rows that differ${deletes ? ' and removes those that the source lacks' : ', and removes none'}.`;
    const hazard = deletes ? loss('deletes-rows', origin, text) : loss('overwrites-rows', valuesFrom, text);
    proposals.push(
      propose('repair-table', { job: 'repair', keepsExtra: !deletes }, levelOf(deletes ? deleted : toRepair), toRepair, [
        BRIEFLY_HOLDS_APPLY,
        hazard,
      ]),
    );
  }
  // Where writing needs an approval, reading does not, and most suspicions turn out to be groundless.
  const unread = suspicions.filter(({ tries, precaution }) => tries === 0 || (precaution === 'unexplained' && !difference));
  if (
    unread.length > 0 &&
    !proposals.some(({ level, hazards }) => runsUnasked(level, spec) && !takesAPerson(context, hazards)) &&
    !isUnderWay(jobs, oid, ['verify'])
  ) {
    proposals.push(
      propose(
        'verify-table',
        { job: 'verify' },
        unread.some(({ precaution }) => precaution) ? 'routine' : 'additive',
        unread,
        [],
      ),
    );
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
      level: 'manual',
      table: pair.name,
      reason: 'The table may hold rows that this source has deleted, and only you can tell them from those of other sources.',
      hazards: [sideEffect('Changes nothing. The table is trusted afterwards, with whatever such rows it has.')],
      work: { ...onSubscriber(), approvalKey: accepted.map(({ serial }) => serial) },
      after: [onTable(pair, { data: { ...data, suspicions: data.suspicions.filter(({ unprovable }) => !unprovable) } })],
    },
  ];
}
