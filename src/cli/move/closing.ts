import { formatNumber } from '../../client/wording/quantities.ts';
import type { JobView } from '../../core/model/job.ts';
import { hanging, style } from '../terminal/style.ts';
import { findingsView } from '../views/health.ts';
import { forMove, withoutService } from './findings.ts';
import type { End } from './move.ts';
import type { MoveOptions } from './options.ts';

/** How a run has ended, with the job of the cutover that it saw through, if there was one. */
export type Ending = Partial<JobView> & { primary: End; accepted: string[]; databases: string[] | undefined };

/** Less than this is lost among the application's own waits. */
const NOTICEABLE_MS = 50;

function describePause({ pauseMs, queuedMs = 0 }: NonNullable<JobView['cutover']>): string {
  const stood = pauseMs === null ? 'They never stood still.' : `They stood still for ${formatNumber(pauseMs)} ms.`;
  return queuedMs < NOTICEABLE_MS
    ? stood
    : `${stood} Some may have waited behind the fence's DDL, for ${formatNumber(queuedMs)} ms in all.`;
}

export function closingView({ state, error, cutover, primary, accepted, databases }: Ending, options: MoveOptions): string[] {
  const findings = findingsView(cutover?.findings.filter(({ severity }) => severity !== 'info').map(forMove) ?? []);
  const pause = cutover ? describePause(cutover) : '';
  if (cutover && state !== 'succeeded') {
    const headline = error ? style.red(`✗ The switch failed. ${withoutService(error)}`) : 'The switch was cancelled.';
    return [headline, ...findings, '', `Writes stay on the ${primary}. ${pause} Run the same command to try again.`];
  }
  const outcome = cutover
    ? `Writes have moved to the ${primary}. ${pause} The old primary refuses them.`
    : `Writes go to the ${primary} already.`;
  const notes = [
    databases && `That holds for each of these databases: ${databases.join(', ')}.`,
    accepted.length > 0 && `These were accepted, and are left behind or different: ${accepted.join(', ')}.`,
    options.reverse && (options.back ? 'To move them again, leave out --back.' : 'To go back, add --back.'),
    'When you are done with the old primary, add --clean-up.',
  ];
  return [...findings, style.green(`✓ ${outcome}`), ...notes.flatMap((note) => (note ? hanging('', 0, note) : []))];
}
