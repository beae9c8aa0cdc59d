import * as z from 'zod';
import { findingSchema } from './finding.ts';
import { tablePhaseSchema } from './table-state.ts';

export const statusSchema = z.enum([
  'provisioning',
  'copying',
  'healthy',
  'degraded',
  'stalled',
  'paused',
  'deleting',
  'cut-over',
]);
export type Status = z.infer<typeof statusSchema>;

/** What a check concluded. A figure is null when the source could not be read. */
export const reportSchema = z.object({
  status: statusSchema,
  findings: z.array(findingSchema),
  lagBytes: z.number().nullable(),
  slotRetainedBytes: z.number().nullable(),
  walGrowthBytesPerSecond: z.number().nullable(),
  secondsUntilSlotLimit: z.number().nullable(),
  checkedAt: z.string(),
});
export type Report = z.infer<typeof reportSchema>;

export const tableStatusSchema = z.object({
  table: z.string(),
  state: z.enum(['missing', 'not-subscribed', 'waiting', 'copying', 'ready', 'unknown']),
  phase: tablePhaseSchema,
  data: z.enum(['trusted', 'suspect', 'differs']),
  /** When a job last proved its rows equal. */
  verifiedAt: z.string().optional(),
});
export type TableStatus = z.infer<typeof tableStatusSchema>;

export function unchecked(now: number): Report {
  const unknown = { lagBytes: null, slotRetainedBytes: null, walGrowthBytesPerSecond: null, secondsUntilSlotLimit: null };
  return { status: 'provisioning', findings: [], ...unknown, checkedAt: new Date(now).toISOString() };
}

export function isReleasedAtLimit({ findings }: Pick<Report, 'findings'>): boolean {
  return findings.some(({ code }) => code === 'released-at-limit');
}

/** The status in a sentence, with the worst finding and its remedy. */
export function describeStatus(name: string, { status, findings }: Pick<Report, 'status' | 'findings'>): string {
  const worst = findings.find(({ severity }) => severity !== 'info');
  return `${name} is ${status}.${worst ? ` ${worst.code}: ${worst.message} ${worst.remedy}` : ''}`;
}
