import * as z from 'zod';
import type { LinkSummary } from '../core/model/link.ts';
import { linkNameSchema } from '../core/model/spec.ts';
import { type CheckRequest, checkRequestSchema } from '../supervisor/triggers/check-request.ts';

// One invocation takes one message, and checks its links side by side. They share the time spent waiting, which Lambda bills.
// They also share its memory, so a large link has a message to itself.

export const MOST_LINKS = 25;
const MOST_TABLES = 2000;

export const checkMessageSchema = z.union([
  checkRequestSchema,
  checkRequestSchema.omit({ link: true }).extend({ links: z.array(linkNameSchema) }),
]);
export type CheckMessage = z.infer<typeof checkMessageSchema>;

export function requestsIn(message: CheckMessage): CheckRequest[] {
  if ('link' in message) return [message];
  const { links, ...rest } = message;
  return links.map((link) => ({ link, ...rest }));
}

/** The names of the links, in groups that each make one message. */
export function groupLinks(links: readonly Pick<LinkSummary, 'name' | 'tableCount'>[]): string[][] {
  const groups: { names: string[]; tables: number }[] = [];
  for (const { name, tableCount } of links) {
    const last = groups.at(-1);
    if (last && last.names.length < MOST_LINKS && last.tables + tableCount <= MOST_TABLES) {
      last.names.push(name);
      last.tables += tableCount;
    } else groups.push({ names: [name], tables: tableCount });
  }
  return groups.map(({ names }) => names);
}
