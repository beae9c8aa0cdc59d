import { EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge';
import { PublishCommand, SNSClient } from '@aws-sdk/client-sns';
import { type Link, summarize } from '../core/model/link.ts';
import { describeError } from '../core/model/redact.ts';
import { describeStatus, isReleasedAtLimit, type Status } from '../core/model/status.ts';
import { statusChange } from '../core/model/status-change.ts';
import type { Monitor } from '../supervisor/ports/monitor.ts';
import { CLIENT_SETTINGS } from './client-settings.ts';
import { statusEventSource } from './events/status-event.ts';
import { publishLinkMetrics } from './metrics.ts';

const LONGEST_SUBJECT = 99;
/** SNS takes 256 KB, and a character can be four bytes. */
const LONGEST_MESSAGE = 50_000;
/** The link's lease is held meanwhile, and an API call may be waiting. */
const PATIENCE_MS = 3000;

interface MonitorSettings {
  installation: string;
  topicArn: string;
  hasOwnMetrics: (link: string) => boolean;
}

/** Sends each change of status to the SNS topic and to EventBridge, and a link's own metrics if they were asked for. */
export class AwsMonitor implements Monitor {
  readonly #sns = new SNSClient(CLIENT_SETTINGS);
  readonly #events = new EventBridgeClient(CLIENT_SETTINGS);
  readonly #settings: MonitorSettings;

  constructor(settings: MonitorSettings) {
    this.#settings = settings;
  }

  async checked(link: Link): Promise<void> {
    if (this.#settings.hasOwnMetrics(link.spec.name)) publishLinkMetrics(this.#settings.installation, summarize(link));
  }

  /** Each needs a VPC endpoint of its own, so one that cannot be reached must not keep the other from being told. */
  async statusChanged(link: Link, from: Status): Promise<void> {
    const outcomes = await Promise.allSettled([this.#publish(link, from), this.#putEvent(link, from)]);
    const failures = outcomes.flatMap((outcome, index) =>
      outcome.status === 'rejected' ? `${['SNS', 'EventBridge'][index]}: ${describeError(outcome.reason)}` : [],
    );
    if (failures.length > 0) throw new Error(`A change of status did not reach ${failures.join('; ')}`);
  }

  async #putEvent(link: Link, from: Status): Promise<void> {
    const change = statusChange(link, from);
    const entry = {
      Source: statusEventSource(this.#settings.installation),
      DetailType: change.type,
      Detail: JSON.stringify(change),
    };
    const command = new PutEventsCommand({ Entries: [entry] });
    const { Entries } = await this.#events.send(command, { abortSignal: AbortSignal.timeout(PATIENCE_MS) });
    // A refused entry comes with the status 200.
    if (Entries?.[0]?.ErrorCode) throw new Error(Entries[0].ErrorMessage ?? Entries[0].ErrorCode);
  }

  async #publish({ spec: { name }, report }: Link, from: Status): Promise<void> {
    const { installation, topicArn } = this.#settings;
    const isReleased = isReleasedAtLimit(report);
    const attributes = Object.entries({ link: name, status: report.status, from, ...(isReleased && { released: 'true' }) });
    const command = new PublishCommand({
      TopicArn: topicArn,
      Subject: `${name} is ${isReleased ? 'released' : report.status} (${installation})`.slice(0, LONGEST_SUBJECT),
      Message: `${describeStatus(name, report).slice(0, LONGEST_MESSAGE)}\n\nIt was ${from}. Checked at ${report.checkedAt} by ${installation}.`,
      MessageAttributes: Object.fromEntries(attributes.map(([key, StringValue]) => [key, { DataType: 'String', StringValue }])),
    });
    await this.#sns.send(command, { abortSignal: AbortSignal.timeout(PATIENCE_MS) });
  }
}
