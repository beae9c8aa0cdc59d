import type { FindingCode } from '../../core/model/finding.ts';
import type { LinkSummary } from '../../core/model/link.ts';
import type { Side } from '../../core/model/snapshot.ts';
import type { Report, Status } from '../../core/model/status.ts';
import type { Answer } from '../shapes.ts';
import { formatBytes, formatSeconds } from './quantities.ts';

const SICKEST_FIRST: Status[] = ['stalled', 'degraded', 'paused', 'deleting', 'provisioning', 'copying', 'healthy', 'cut-over'];

/** Checks come every few seconds or every minute, so a stored status this old says that they have stopped. */
export const STALE_MS = 10 * 60_000;

export const STATUS_MEANING: Record<Status, string> = {
  stalled: 'rows are not reaching the subscriber',
  degraded: 'rows flow, but something needs attention',
  paused: 'nothing is applied or healed, and the source keeps WAL while it has the slot',
  deleting: 'what the service created is being dropped',
  provisioning: 'its publication, slot and subscription are being set up',
  copying: 'the rows that already exist are being copied or verified',
  healthy: 'rows flow, and nothing needs attention',
  'cut-over': 'writes have moved to the subscriber, and no rows flow any more',
};

/** With one of these, the service may not have been able to look at a server. */
const BLINDING: FindingCode[] = [
  'source-unreachable',
  'subscriber-unreachable',
  'credential-rejected',
  'query-failed',
  'missing-privilege',
  'unsupported',
];

/** What the status means for this link. It claims nothing about the rows that the check could not see. */
export function meaningOf({ status, findings }: Pick<Report, 'status' | 'findings'>): string {
  const has = (code: FindingCode): boolean => findings.some((finding) => finding.code === code);
  if (status === 'paused' && has('pause-pending'))
    return 'nothing is healed, but rows may still be applied until its subscription is disabled';
  if (status === 'stalled' && has('source-unreachable') && has('subscriber-unreachable'))
    return 'neither server answers, and rows may not be reaching the subscriber';
  if (status === 'degraded' && BLINDING.some(has))
    return 'something needs attention, and rows may not be reaching the subscriber';
  return STATUS_MEANING[status];
}

export function sickestFirst(links: readonly LinkSummary[]): LinkSummary[] {
  return links.toSorted(
    (one, other) =>
      SICKEST_FIRST.indexOf(one.status) - SICKEST_FIRST.indexOf(other.status) ||
      (other.status === 'healthy' ? 0 : (other.slotRetainedBytes ?? 0) - (one.slotRetainedBytes ?? 0)) ||
      one.name.localeCompare(other.name),
  );
}

/** How many links have each status, sickest first. */
export function tally(links: readonly LinkSummary[]): { status: Status; count: number }[] {
  const counts = SICKEST_FIRST.map((status) => ({ status, count: links.filter((link) => link.status === status).length }));
  return counts.filter(({ count }) => count > 0);
}

export function isSick(status: Status): boolean {
  return status === 'stalled' || status === 'degraded';
}

export function isStale({ checkedAt }: LinkSummary, now: number, staleMs = STALE_MS): boolean {
  return now - Date.parse(checkedAt) > staleMs;
}

/** Undefined in a cutover's pause. A link turns round only once its old stream is down, so until then the subscriber has them. */
export function sideWithWrites({ status, cutoverStep }: Pick<LinkSummary, 'status' | 'cutoverStep'>): Side | undefined {
  if (status === 'cut-over' || cutoverStep === 'finishing') return 'subscriber';
  return cutoverStep === 'switching' ? undefined : 'source';
}

export function formatLocation(location: LinkSummary['source']): string {
  return location ? `${location.host}:${location.port}/${location.database}` : 'unknown';
}

/** How far the first copy has come. */
export function copyProgress({ tables, firstCopy }: Pick<Answer<'health'>, 'tables' | 'firstCopy'>): {
  fraction: number;
  label: string;
} {
  if (firstCopy) {
    const { bytes, totalBytes, bytesPerSecond } = firstCopy;
    const pace =
      bytesPerSecond > 0
        ? `, at ${formatBytes(bytesPerSecond)}/s, about ${formatSeconds((totalBytes - bytes) / bytesPerSecond)} left`
        : '';
    return { fraction: bytes / totalBytes, label: `${formatBytes(bytes)} of ${formatBytes(totalBytes)} copied${pace}` };
  }
  const ready = tables.filter(({ state }) => state === 'ready').length;
  return { fraction: tables.length === 0 ? 0 : ready / tables.length, label: `${ready} of ${tables.length} tables copied` };
}
