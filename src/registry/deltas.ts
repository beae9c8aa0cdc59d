// DynamoDB bills each started kilobyte of a write, and a link's state is written at every check, although little of it changes.
// So an earlier state is stored apart, as a base, and the link's item holds the present one deflated with the base as the dictionary.

import { deflateRawSync, inflateRawSync } from 'node:zlib';
import * as z from 'zod';
import { bytesSchema, type Documents, documentSchema, INLINE_BYTES, type StoredDocument } from './documents.ts';

/** A new base costs some five write units, so one that is younger than this many saves is kept even if its deltas are large. */
const LEAST_SAVES_OF_A_BASE = 10;

export const deltaOrDocumentSchema = z.union([
  z.object({ base: documentSchema, delta: bytesSchema, saves: z.number() }),
  documentSchema,
]);
export type DeltaOrDocument = z.infer<typeof deltaOrDocumentSchema>;

/** The document that must be kept for as long as `stored` is. */
export const documentBehind = (stored: DeltaOrDocument): StoredDocument => ('base' in stored ? stored.base : stored);

interface DeltaOptions {
  previous: DeltaOrDocument | undefined;
  /** Given for a value that has come to rest, which alone is worth a new base: the size that its deltas should stay within. */
  roomBytes: number | undefined;
}

export async function writeDelta(
  documents: Documents,
  pk: string,
  value: unknown,
  { previous, roomBytes }: DeltaOptions,
): Promise<DeltaOrDocument> {
  const text = JSON.stringify(value);
  const deltaFrom = (base: string): Uint8Array => deflateRawSync(text, { dictionary: Buffer.from(base) });
  if (previous && 'base' in previous) {
    const delta = deltaFrom(await documents.readText(pk, previous.base));
    const isOutgrown = roomBytes !== undefined && delta.length > roomBytes && previous.saves >= LEAST_SAVES_OF_A_BASE;
    if (delta.length <= INLINE_BYTES && !isOutgrown) return { base: previous.base, delta, saves: previous.saves + 1 };
  }
  // Deflate looks back no further than 32 KB, so a longer text gains nothing from a base.
  const delta = roomBytes === undefined ? undefined : deltaFrom(text);
  if (delta && delta.length <= INLINE_BYTES) return { base: await documents.write(pk, value, { apart: true }), delta, saves: 0 };
  return documents.write(pk, value, { previous: previous && !('base' in previous) ? previous : undefined });
}

export async function readDelta<Value>(
  documents: Documents,
  pk: string,
  stored: DeltaOrDocument,
  schema: z.ZodType<Value>,
): Promise<Value> {
  if (!('base' in stored)) return documents.read(pk, stored, schema);
  const dictionary = Buffer.from(await documents.readText(pk, stored.base));
  return schema.parse(JSON.parse(inflateRawSync(stored.delta, { dictionary }).toString()));
}
