import type { Finding } from './finding.ts';
import type { Link } from './link.ts';
import { describeStatus, isReleasedAtLimit, type Status } from './status.ts';

/** At four bytes a character, these keep the whole within the 256 KB of an EventBridge event. */
const MOST_FINDINGS = 10;
const LONGEST_TEXT = 2000;

const SLACK_ESCAPES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

/** The body of a webhook, and the detail of an EventBridge event. */
export interface StatusChange {
  type: 'status-changed';
  link: string;
  from: Status;
  to: Status;
  /** `releaseAtBytes` has released the link. If it was paused before, `from` and `to` are the same. */
  released?: true;
  /** When the check ran that found it. */
  at: string;
  /** The worst ones. */
  findings: Omit<Finding, 'key'>[];
  /** For Slack, which would take a table named `<!channel>` for a mention if it were not escaped. */
  text: string;
}

export function statusChange({ spec: { name }, report }: Pick<Link, 'spec' | 'report'>, from: Status): StatusChange {
  const findings = report.findings
    .slice(0, MOST_FINDINGS)
    .map(({ key: _, ...finding }) => ({ ...finding, message: shortened(finding.message), remedy: shortened(finding.remedy) }));
  const text = shortened(describeStatus(name, report)).replace(/[&<>]/g, (sign) => SLACK_ESCAPES[sign] ?? sign);
  const released = isReleasedAtLimit(report) && { released: true as const };
  return { type: 'status-changed', link: name, from, to: report.status, ...released, at: report.checkedAt, findings, text };
}

function shortened(text: string): string {
  const characters = [...text];
  return characters.length > LONGEST_TEXT ? `${characters.slice(0, LONGEST_TEXT).join('')}…` : text;
}
