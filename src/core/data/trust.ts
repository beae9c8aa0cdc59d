import type { Context } from '../model/context.ts';
import { critical, type Finding, info, warning } from '../model/finding.ts';
import { isUnderWay } from '../model/job.ts';
import { approve, shellWord } from '../model/remedy.ts';
import { type Suspicion, storedColumnName } from '../model/table-state.ts';
import { WRITING_JOBS } from './repairs.ts';

/** A precaution that no job has taken up for this long is overdue, and then worth a person's attention. */
const PRECAUTION_DUE_MS = 15 * 60_000;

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
