import * as z from 'zod';

export const FINDING_CODES = [
  'cannot-connect',
  'wal-level',
  'table-missing-on-source',
  'table-missing',
  'no-replica-identity',
  'unlogged-table',
  'target-not-empty',
  'row-security',
  'missing-privilege',
  'no-free-slots',
  'no-free-workers',
  'name-taken',
  'bad-row-filter',
  'unsupported',
  'loop',
  'caution',
  'column-missing',
  'column-extra',
  'type-mismatch',
  'enum-label-missing',
  'constraint-stricter',
  'identity-mismatch',
  'renamed',
  'inheritance-differs',
  'table-not-subscribed',
  'left-out',
  'not-excluded',
  'not-mirrored',
  'stream-column-missing',
  'source-unreachable',
  'subscriber-unreachable',
  'credential-rejected',
  'query-failed',
  'disabled-externally',
  'pause-pending',
  'stream-interrupted',
  'apply-error',
  'apply-blocked',
  'copy-stuck',
  'row-conflict',
  'slot-lost',
  'publication-lost',
  'subscription-lost',
  'released',
  'released-at-limit',
  'wal-retained',
  'orphan-slot',
  'failover-unsafe',
  'action-failed',
  'structure-unreadable',
  'data-suspect',
  'data-differs',
  'schema-differs',
  'left-behind',
  'grants-differ',
  'cutover',
] as const;
export type FindingCode = (typeof FINDING_CODES)[number];

export const findingSchema = z.object({
  code: z.enum(FINDING_CODES),
  severity: z.enum(['info', 'warning', 'critical']),
  message: z.string(),
  remedy: z.string(),
  table: z.string().optional(),
  column: z.string().optional(),
  /** What it is about, where that is no table. */
  object: z.string().optional(),
  lsn: z.string().optional(),
  key: z.record(z.string(), z.string()).optional(),
  /** The source refuses the application's writes because of it. */
  stopsWrites: z.boolean().optional(),
  /** It would refuse a cutover, but the request has accepted it. */
  accepted: z.boolean().optional(),
  /** A server has refused the statement that would remove it. */
  refused: z.boolean().optional(),
});
export type Finding = z.infer<typeof findingSchema>;

type Subject = Pick<Finding, 'table' | 'column' | 'object' | 'lsn' | 'key'>;
type FindingMaker = (code: FindingCode, message: string, remedy: string, subject?: Subject) => Finding;

function withSeverity(severity: Finding['severity']): FindingMaker {
  return (code, message, remedy, subject) => ({ code, severity, message, remedy, ...subject });
}

export const info = withSeverity('info');
export const warning = withSeverity('warning');
export const critical = withSeverity('critical');

const RANK = { critical: 0, warning: 1, info: 2 };

const STOP_ROWS: FindingCode[] = [
  'released-at-limit',
  'source-unreachable',
  'subscriber-unreachable',
  'credential-rejected',
  'slot-lost',
  'publication-lost',
  'subscription-lost',
  'disabled-externally',
  'apply-blocked',
  'copy-stuck',
];

/** What harms the source comes first, and then what stops the rows. */
export function worstFirst(findings: readonly Finding[]): Finding[] {
  const stopsRows = ({ severity, code, lsn }: Finding): boolean =>
    severity === 'critical' && (lsn !== undefined || STOP_ROWS.includes(code));
  const rank = (finding: Finding): number => (finding.stopsWrites ? -2 : stopsRows(finding) ? -1 : RANK[finding.severity]);
  return findings.toSorted((one, other) => rank(one) - rank(other));
}

/** `through` names the links or subscriptions that lead from the subscriber back to the source. */
export function ringFinding(table: string, through: string[], undo: string): Finding {
  const message = `Changes to ${table} would come back to the source through ${through.join(', ')}, and go round for ever.`;
  const remedy = `Make every subscription in the ring filter by origin and adopt them, leave the table out, or open the ring: ${undo}`;
  return critical('loop', message, remedy, { table });
}
