import { AlarmStatusWidget, Dashboard, GraphWidget, type IAlarm, type IMetric } from 'aws-cdk-lib/aws-cloudwatch';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import type { FleetMetric } from '../src/aws/metrics.ts';
import { MINUTE, serviceMetric } from './alarms.ts';
import type { Options } from './options.ts';
import type { Storage } from './storage.ts';

interface Watched extends Storage {
  alarms: IAlarm[];
  functions: Record<string, IFunction>;
}

export function addDashboard(
  scope: Construct,
  options: Options,
  { alarms, functions, checkQueue, jobQueue }: Watched,
): Dashboard {
  const graph = (title: string, left: IMetric[]): GraphWidget =>
    new GraphWidget({ title, left, width: 8, leftYAxis: { min: 0 } });
  const fleet = (...names: FleetMetric[]): IMetric[] => names.map((name) => serviceMetric(options, name));
  const errors = Object.entries(functions).map(([label, each]) => each.metricErrors({ label, period: MINUTE }));
  const waits = Object.entries({ checks: checkQueue, jobs: jobQueue }).map(([label, queue]) =>
    queue.metricApproximateAgeOfOldestMessage({ label, period: MINUTE }),
  );
  return new Dashboard(scope, 'Dashboard', {
    widgets: [
      [new AlarmStatusWidget({ title: options.name, alarms, width: 24, height: 3 })],
      [
        graph('Links', fleet('Links', 'StalledLinks', 'DegradedLinks', 'ReleasedLinks')),
        graph('Findings', fleet('DriftedLinks', 'LinksRetainingWal', 'LinksWithSuspectData')),
        graph('Worst lag and retained WAL', fleet('MaxLagBytes', 'MaxRetainedBytes')),
      ],
      [
        graph('Oldest check', fleet('OldestCheckSeconds')),
        graph('Oldest queued message', waits),
        graph('Function errors', errors),
      ],
    ],
  });
}
