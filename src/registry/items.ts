import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import { describeError } from '../core/model/redact.ts';
import { Failure } from '../supervisor/failure.ts';
import type { Item, NewItem } from '../supervisor/ports/registry-table.ts';

/** Raise it, with a migration, when a stored item changes in a way that this release could not read. */
const FORMAT_VERSION = 3;

const itemSchema = z.looseObject({ pk: z.string(), sk: z.string(), formatVersion: z.number() });

export const daysFromNow = (days: number): number => Math.floor(Date.now() / 1000) + days * 86_400;

/** Random, and less than half as long as a UUID. Every check writes a link's item, which holds several. */
export const shortId = (): string => randomBytes(12).toString('base64url');

/** All links share a partition, so that listing them is one consistent query with no index. */
export const LINKS = 'links';

/** The partition that holds a link's tables, events, jobs and large documents. */
export const partitionOf = (linkId: string): string => `link#${linkId}`;

export const versioned = (item: NewItem): Item => ({ ...item, formatVersion: FORMAT_VERSION });

export function readable(raw: unknown): Item {
  const item = itemSchema.parse(raw);
  if (item.formatVersion <= FORMAT_VERSION) return item;
  const message = `The registry holds format ${item.formatVersion}, and this release reads up to ${FORMAT_VERSION}. Run a newer release.`;
  throw new Failure('upstream', 'registry-too-new', message);
}

export function registryFailure(error: unknown): Failure {
  if (error instanceof Failure) return error;
  return new Failure('upstream', 'registry-failed', `The registry failed: ${describeError(error)}. Try again.`);
}
