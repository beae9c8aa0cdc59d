import * as z from 'zod';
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

/** What can be known about every link without opening each. */
export const linkSummarySchema = z.object({
  name: z.string(),
  ...reportSchema.pick({ status: true, lagBytes: true, slotRetainedBytes: true, checkedAt: true }).shape,
  ...locationsSchema.shape,
  direction: directionSchema.optional(),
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
