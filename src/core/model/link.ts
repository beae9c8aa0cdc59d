import * as z from 'zod';
import { cutoverRecordSchema } from './cutover.ts';
import { findingSchema } from './finding.ts';
import { credentialIdsOf, directionSchema, type LinkSpec } from './spec.ts';
import { type LinkState, tableEntries } from './state.ts';
import { type Report, reportSchema } from './status.ts';

const locationSchema = z.object({ host: z.string(), port: z.number(), database: z.string() });

type Location = z.infer<typeof locationSchema>;

/** A clone or a restored snapshot has its original's identity, and only the address tells the two apart. */
export function isElsewhere(one: Location | undefined, other: Location | undefined): boolean {
  return one !== undefined && other !== undefined && (one.host !== other.host || one.port !== other.port);
}

/** Where the credentials pointed at the last check. */
export const locationsSchema = z.object({ source: locationSchema.optional(), subscriber: locationSchema.optional() });

export interface Link {
  /** Unique to this link in this installation, where a name can be used again. */
  id: string;
  createdAt: string;
  spec: LinkSpec;
  state: LinkState;
  /** The last tick's. */
  report: Report;
  locations: z.infer<typeof locationsSchema>;
}

/** What a cutover has done to the two servers, which tells where the writes go. */
export const fenceSchema = z.object({
  cutoverStep: cutoverRecordSchema.shape.step.optional().describe('Set while a cutover is under way'),
  fenced: z.boolean().optional().describe('True while a fence keeps writes off the old primary'),
});

export function fenceOf({ cutover, fenced }: LinkState): z.infer<typeof fenceSchema> {
  return { cutoverStep: cutover?.step, fenced };
}

/** What can be known about every link without opening each. */
export const linkSummarySchema = z.object({
  name: z.string(),
  ...reportSchema.pick({ status: true, lagBytes: true, slotRetainedBytes: true, checkedAt: true }).shape,
  ...locationsSchema.shape,
  direction: directionSchema.optional(),
  ...fenceSchema.shape,
  engine: z.string(),
  autoHeal: z.boolean(),
  healPolicy: z.string(),
  tableCount: z.number(),
  /** The codes of its warning and critical findings, worst first. */
  findingCodes: z.array(findingSchema.shape.code),
  slotName: z.string(),
  publicationName: z.string(),
  subscriptionName: z.string(),
  sourceIdentity: z.string().optional(),
  subscriberIdentity: z.string().optional(),

  credentialIds: z.array(z.string()),
  logGroups: z.array(z.string()),
});
export type LinkSummary = z.infer<typeof linkSummarySchema>;

export function summarize({ spec, state, report, locations }: Link): LinkSummary {
  return linkSummarySchema.parse({
    ...spec,
    ...report,
    ...fenceOf(state),
    source: locations.source,
    subscriber: locations.subscriber,
    tableCount: tableEntries(state).length,
    findingCodes: [...new Set(report.findings.filter(({ severity }) => severity !== 'info').map(({ code }) => code))],
    sourceIdentity: state.sourceIdentity,
    subscriberIdentity: state.subscriberIdentity,

    credentialIds: credentialIdsOf(spec),
    logGroups: [spec.source?.logGroup ?? [], spec.subscriber?.logGroup ?? []].flat(),
  });
}
