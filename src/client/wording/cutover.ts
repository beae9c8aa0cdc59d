import type { CutoverStep } from '../../core/model/cutover.ts';
import type { Finding } from '../../core/model/finding.ts';
import type { JobView } from '../../core/model/job.ts';
import { formatNumber } from './quantities.ts';

const NOTICEABLE_MS = 50;

export const STEP_MEANING: Record<CutoverStep, string> = {
  assessing: 'finding out whether the link is ready',
  fencing: 'fencing the subscriber',
  verifying: 'comparing the rows',
  preparing: 'fencing the source, and setting up the way back',
  copying: 'copying what the stream does not carry, and refreshing materialized views',
  ready: 'ready for the pause',
  switching: 'writes stand still',
  finishing: 'taking down the old stream',
  tidying: 'taking the fence off the new primary',
  undoing: 'putting everything back',
  done: 'done',
};

const ACCEPTABLE: Finding['code'][] = ['schema-differs', 'left-behind', 'data-differs', 'grants-differ'];

/** What a cutover's `ignore` takes to accept this finding alone. */
export function acceptanceOf({ code, object, table }: Finding): string | undefined {
  return ACCEPTABLE.includes(code) && (object ?? table) ? `${code}:${object ?? table}` : undefined;
}

/** The event before a pause ends in the emergency SQL, which must keep its lines. This gives the sentence, and that SQL. */
export function withoutByHand(message: string): [sentence: string, byHand?: string] {
  const [, sentence, byHand] = /^(Writes are about to stand still\.)\n(.*)$/s.exec(message) ?? [];
  return sentence ? [sentence, byHand] : [message];
}

/** Where writes go, once that is settled. */
export function cutoverOutcome({ state, cutover }: Pick<JobView, 'state' | 'cutover'>): string | undefined {
  if (!cutover || state === 'queued' || state === 'running') return undefined;
  const { pauseMs, queuedMs = 0 } = cutover;
  const stood = pauseMs === null ? 'They never stood still.' : `They stood still for ${formatNumber(pauseMs)} ms.`;
  const queued = ` Some may have waited behind the fence's DDL, for ${formatNumber(queuedMs)} ms in all.`;
  const pause = queuedMs < NOTICEABLE_MS ? stood : stood + queued;
  if (state !== 'succeeded') return `Writes stay on the source. ${pause}`;
  return `Writes have moved. ${pause} The old primary refuses them${cutover.reverse ? ', and is now the replica' : ''}.`;
}
