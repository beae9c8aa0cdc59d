import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { type Link, type LinkSummary, linkSummarySchema, summarize } from '../core/model/link.ts';
import { bytesSchema } from './documents.ts';

/**
 * The words that most summaries have, which then take no room in each. It is part of the stored format, and must never change.
 * Formats 1 and 2 used no dictionary, and what was deflated without one can be inflated with any.
 */
export const SUMMARY_WORDS = Buffer.from(
  '.us-east-1.rds.amazonaws.com/aws/rds/instance/postgresql"secretsmanager:arn:aws:secretsmanager:{"name":"","status":"healthy",' +
    '"lagBytes":0,"slotRetainedBytes":,"checkedAt":"Z","source":{"host":"","port":5432,"database":""},"subscriber":{"host":"",' +
    '"engine":"native","autoHeal":true,"healPolicy":"additive","tableCount":,"findingCodes":[],"slotName":"","publicationName":"",' +
    '"subscriptionName":"","sourceIdentity":"","subscriberIdentity":"","credentialIds":["secretsmanager:replorch/"],"logGroups":[]}',
);

export function packSummary(link: Link): Uint8Array {
  return deflateRawSync(JSON.stringify(summarize(link)), { dictionary: SUMMARY_WORDS });
}

export function unpackSummary(packed: unknown): LinkSummary {
  return linkSummarySchema.parse(JSON.parse(inflateRawSync(bytesSchema.parse(packed), { dictionary: SUMMARY_WORDS }).toString()));
}
