import { createHash } from 'node:crypto';
import { gunzipSync, gzipSync } from 'node:zlib';
import isEqual from 'fast-deep-equal';
import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import type { Key, RegistryTable } from '../supervisor/ports/registry-table.ts';
import { shortId } from './items.ts';

/** DynamoDB bills a write by the size of the whole item, so anything larger is kept where a quiet tick does not rewrite it. */
export const INLINE_BYTES = 1500;
/** An item holds 400 KB at most. */
const CHUNK_BYTES = 350_000;
const CACHE_CHARACTERS = 48_000_000;

export const bytesSchema = z.custom<Uint8Array>((value) => value instanceof Uint8Array);

/** Gzipped JSON, either in place or in chunk items that never change. */
export const documentSchema = z.union([
  z.object({ hash: z.string(), inline: bytesSchema }),
  z.object({ hash: z.string(), id: z.string(), chunks: z.number() }),
]);
export type StoredDocument = z.infer<typeof documentSchema>;

interface WriteOptions {
  /** It is returned itself if the value has not changed. */
  previous?: StoredDocument | undefined;
  expiresAt?: number;
  /** Keeps even a small value out of the item that names it, for one that changes far less often than that item. */
  apart?: boolean;
}

/** The chunks were replaced between reading the item that names them and reading them. */
export class DocumentReplaced extends Error {}

interface Cached {
  text: string;
  /** Validating costs as much again as parsing, and a document that never changes needs it once. */
  isValid: boolean;
}

/** Stores values of any size in one partition. */
export class Documents {
  readonly #table: RegistryTable;
  readonly #cache = new LRUCache<string, Cached>({ maxSize: CACHE_CHARACTERS, sizeCalculation: ({ text }) => text.length });

  constructor(table: RegistryTable) {
    this.#table = table;
  }

  async write(pk: string, value: unknown, { previous, expiresAt, apart }: WriteOptions = {}): Promise<StoredDocument> {
    const text = JSON.stringify(value);
    if (previous && 'id' in previous && this.#cache.get(previous.id)?.text === text) return previous;
    const hash = hashOf(text);
    if (previous?.hash === hash) return previous;
    const packed = gzipSync(text);
    if (!apart && packed.length <= INLINE_BYTES) return { hash, inline: packed };
    const document = await this.#putChunks(pk, hash, packed, expiresAt);
    this.#cache.set(document.id, { text, isValid: false });
    return document;
  }

  /** For a caller who keeps the value itself, so that its text would only double the memory. */
  writeUncached(pk: string, value: unknown): Promise<StoredDocument> {
    const text = JSON.stringify(value);
    return this.#putChunks(pk, hashOf(text), gzipSync(text));
  }

  async readUncached<Value>(pk: string, document: StoredDocument, schema: z.ZodType<Value>): Promise<Value> {
    return schema.parse(JSON.parse(gunzipSync(await this.#bytesOf(pk, document)).toString()));
  }

  async readText(pk: string, document: StoredDocument): Promise<string> {
    return (await this.#cached(pk, document)).text;
  }

  async read<Value>(pk: string, document: StoredDocument, schema: z.ZodType<Value>): Promise<Value> {
    if ('inline' in document) return this.readUncached(pk, document, schema);
    const cached = await this.#cached(pk, document);
    const value: unknown = JSON.parse(cached.text);
    if (cached.isValid) return value as Value;
    const parsed = schema.parse(value);
    // Where the schema fills in or drops a field, it must do so every time.
    cached.isValid = isEqual(parsed, value);
    // The stored order of the fields is kept, so that a value which has not changed is not written again.
    return cached.isValid ? (value as Value) : parsed;
  }

  discard(pk: string, documents: readonly StoredDocument[]): Promise<void> {
    const chunked = documents.filter((document) => 'id' in document);
    for (const { id } of chunked) this.#cache.delete(id);
    return this.#table.deleteAll(chunked.flatMap((document) => chunkKeys(pk, document)));
  }

  async #putChunks(pk: string, hash: string, packed: Uint8Array, expiresAt?: number): Promise<StoredDocument & { id: string }> {
    const document = { hash, id: shortId(), chunks: Math.ceil(packed.length / CHUNK_BYTES) };
    const chunkAt = (place: number): Uint8Array => packed.subarray(place * CHUNK_BYTES, (place + 1) * CHUNK_BYTES);
    await this.#table.putAll(chunkKeys(pk, document).map((key, place) => ({ ...key, data: chunkAt(place), expiresAt })));
    return document;
  }

  async #cached(pk: string, document: StoredDocument): Promise<Cached> {
    const known = 'id' in document && this.#cache.get(document.id);
    if (known) return known;
    const cached = { text: gunzipSync(await this.#bytesOf(pk, document)).toString(), isValid: false };
    if ('id' in document) this.#cache.set(document.id, cached);
    return cached;
  }

  async #bytesOf(pk: string, document: StoredDocument): Promise<Uint8Array> {
    if ('inline' in document) return document.inline;
    const items = await Promise.all(chunkKeys(pk, document).map((key) => this.#table.get(key)));
    if (items.includes(undefined)) throw new DocumentReplaced(`the document ${document.id} is gone`);
    return Buffer.concat(items.map((item) => bytesSchema.parse(item?.data)));
  }
}

function hashOf(text: string): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, 16);
}

function chunkKeys(pk: string, { id, chunks }: { id: string; chunks: number }): Key[] {
  return Array.from({ length: chunks }, (_, index) => ({ pk, sk: `chunk#${id}#${index}` }));
}
