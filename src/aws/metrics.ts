import { Metrics, MetricUnit } from '@aws-lambda-powertools/metrics';
import type { FindingCode } from '../core/model/finding.ts';
import type { LinkSummary } from '../core/model/link.ts';

export const METRIC_NAMESPACE = 'ReplOrchestrator';

const DRIFT: FindingCode[] = [
  'table-missing',
  'table-missing-on-source',
  'table-not-subscribed',
  'column-missing',
  'column-extra',
  'type-mismatch',
  'enum-label-missing',
  'constraint-stricter',
  'identity-mismatch',
  'renamed',
  'stream-column-missing',
];

const finds =
  (...codes: FindingCode[]) =>
  (link: LinkSummary): boolean =>
    link.findingCodes.some((code) => codes.includes(code));
const isDrifted = finds(...DRIFT);
const retainsWal = finds('wal-retained', 'orphan-slot');
const hasSuspectData = finds('data-suspect', 'data-differs');
const isStalled = (link: LinkSummary): boolean => link.status === 'stalled';

type Readings = Record<string, number | null>;

export type FleetMetric =
  | 'Links'
  | 'StalledLinks'
  | 'DegradedLinks'
  | 'DriftedLinks'
  | 'LinksRetainingWal'
  | 'ReleasedLinks'
  | 'LinksWithSuspectData'
  | 'MaxLagBytes'
  | 'MaxRunningLagBytes'
  | 'MaxRetainedBytes'
  | 'OldestCheckSeconds';

export type LinkMetric = 'Stalled' | 'Drifted' | 'SuspectData' | 'LagBytes' | 'RetainedBytes';

/** From stored state, so that the figures are whole whichever function checked which link. */
export function publishFleetMetrics(installation: string, links: readonly LinkSummary[], now: number): void {
  const most = (figure: (link: LinkSummary) => number | null): number =>
    links.reduce((max, link) => Math.max(max, figure(link) ?? 0), 0);
  publish(installation, {}, {
    Links: links.length,
    StalledLinks: links.filter(isStalled).length,
    DegradedLinks: links.filter(({ status }) => status === 'degraded').length,
    DriftedLinks: links.filter(isDrifted).length,
    LinksRetainingWal: links.filter(retainsWal).length,
    ReleasedLinks: links.filter(finds('released-at-limit')).length,
    LinksWithSuspectData: links.filter(hasSuspectData).length,
    MaxLagBytes: most(({ lagBytes }) => lagBytes),
    MaxRunningLagBytes: most((link) => (isStalled(link) || link.status === 'paused' ? 0 : link.lagBytes)),
    MaxRetainedBytes: most(({ slotRetainedBytes }) => slotRetainedBytes),
    OldestCheckSeconds: most(({ checkedAt }) => Math.round((now - Date.parse(checkedAt)) / 1000)),
  } satisfies Record<FleetMetric, number>);
}

export function publishLinkMetrics(installation: string, link: LinkSummary): void {
  publish(installation, { link: link.name }, {
    Stalled: Number(isStalled(link)),
    Drifted: Number(isDrifted(link)),
    SuspectData: Number(hasSuspectData(link)),
    LagBytes: link.lagBytes,
    RetainedBytes: link.slotRetainedBytes,
  } satisfies Record<LinkMetric, number | null>);
}

/** Powertools prints them for CloudWatch to pick up, with the installation as the dimension `service`. */
function publish(serviceName: string, defaultDimensions: Record<string, string>, readings: Readings): void {
  const metrics = new Metrics({ namespace: METRIC_NAMESPACE, serviceName, defaultDimensions });
  for (const [name, value] of Object.entries(readings)) {
    const unit = name.endsWith('Bytes') ? MetricUnit.Bytes : name.endsWith('Seconds') ? MetricUnit.Seconds : MetricUnit.Count;
    // What could not be read is left out, and never shown as zero.
    if (value !== null) metrics.addMetric(name, unit, value);
  }
  metrics.publishStoredMetrics();
}
