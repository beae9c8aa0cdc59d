import { Duration, Stack } from 'aws-cdk-lib';
import { Alarm, type AlarmProps, ComparisonOperator, Metric, TreatMissingData } from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { type ITopic, Topic } from 'aws-cdk-lib/aws-sns';
import { EmailSubscription } from 'aws-cdk-lib/aws-sns-subscriptions';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { type FleetMetric, type LinkMetric, METRIC_NAMESPACE } from '../src/aws/metrics.ts';
import type { Options } from './options.ts';

export const MINUTE = Duration.minutes(1);

export function addTopic(scope: Construct, { alarmEmail }: Options): Topic {
  const topic = new Topic(scope, 'Topic', { enforceSSL: true });
  // Enforcing TLS replaces the topic's default policy, which is what lets alarms publish.
  topic.addToResourcePolicy(
    new PolicyStatement({
      principals: [new ServicePrincipal('cloudwatch.amazonaws.com')],
      actions: ['sns:Publish'],
      resources: [topic.topicArn],
      conditions: { StringEquals: { 'aws:SourceAccount': Stack.of(scope).account } },
    }),
  );
  if (alarmEmail) topic.addSubscription(new EmailSubscription(alarmEmail));
  return topic;
}

export function serviceMetric({ name }: Options, metricName: FleetMetric | LinkMetric, link?: string): Metric {
  return new Metric({
    namespace: METRIC_NAMESPACE,
    metricName,
    dimensionsMap: { service: name, ...(link && { link }) },
    statistic: 'Maximum',
    period: MINUTE,
  });
}

export function addAlarms(scope: Construct, options: Options, topic: ITopic, deadLetterQueue: IQueue): Alarm[] {
  const alarm = (id: string, meaning: string, metric: Metric, props: Partial<AlarmProps> = {}): Alarm => {
    const created = new Alarm(scope, `${id}Alarm`, {
      alarmDescription: `${meaning} See "${id}" in repl-orchestrator's docs/runbook.md.`,
      metric,
      threshold: 0,
      comparisonOperator: ComparisonOperator.GREATER_THAN_THRESHOLD,
      evaluationPeriods: 1,
      // Silence is no news: the alarm keeps its state, and NoChecks tells of the silence.
      treatMissingData: TreatMissingData.IGNORE,
      ...props,
    });
    created.addAlarmAction(new SnsAction(topic));
    created.addOkAction(new SnsAction(topic));
    return created;
  };
  const fleet = (name: FleetMetric): Metric => serviceMetric(options, name);
  const overdue = Math.max(3 * options.intervalSeconds, options.intervalSeconds + options.checkTimeoutSeconds);
  return [
    alarm('Drift', 'The structure of a subscriber no longer fits its source.', fleet('DriftedLinks')),
    // A source restart stalls a link until the next check, which nobody needs to be woken for.
    alarm('Stalled', 'Rows do not flow on a link.', fleet('StalledLinks'), { evaluationPeriods: 3 }),
    alarm('RetainedWal', "A slot holds so much WAL that the source's disk is at risk.", fleet('LinksRetainingWal')),
    alarm('Released', "A link was released to save its source's disk, and needs a resync.", fleet('ReleasedLinks')),
    alarm('Lag', 'A link is far behind its source.', fleet('MaxRunningLagBytes'), {
      threshold: options.lagAlarmBytes,
      evaluationPeriods: 10,
    }),
    // A history fill makes a table suspect while it runs.
    alarm('SuspectData', "A subscriber's rows differ from the source's, or may.", fleet('LinksWithSuspectData'), {
      evaluationPeriods: 5,
    }),
    alarm(
      'DeadLetters',
      'A check, a job or a rotation event failed on every try.',
      deadLetterQueue.metricApproximateNumberOfMessagesVisible({ period: MINUTE }),
      { treatMissingData: TreatMissingData.NOT_BREACHING },
    ),
    alarm('NoChecks', 'A link is not being checked, so the other alarms may be out of date.', fleet('OldestCheckSeconds'), {
      threshold: overdue,
      evaluationPeriods: 3,
      treatMissingData: TreatMissingData.BREACHING,
    }),
  ];
}
