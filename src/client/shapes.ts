import type * as z from 'zod';
import type { answers, requests } from '../api/schemas.ts';
import type { cutoverRequestSchema } from '../core/model/cutover.ts';
import type { linkPatchSchema, linkRequestSchema } from '../core/model/spec.ts';

/** What a route answers, by the name of its schema: `Answer<'health'>`. */
export type Answer<Name extends keyof typeof answers> = z.infer<(typeof answers)[Name]>;

/** A spec as users write it, with the defaults left out. */
export type LinkInput = Omit<z.input<typeof linkRequestSchema>, 'tables'> & { tables?: Answer<'link'>['tables'] };

/** The fields to change; null removes an optional one. */
export type LinkChanges = z.infer<typeof linkPatchSchema>;

export type CutoverOptions = z.input<typeof cutoverRequestSchema>;

export type CredentialInput = z.input<typeof requests.credential>;

/** The direction that the caller saw. If a cutover has turned the link round since, the call is refused. */
export interface SeenDirection {
  from?: Answer<'health'>['direction'] | undefined;
}

export interface Approval extends SeenDirection {
  planId: string;
  /** Action ids. By default, the whole plan. */
  actions?: string[] | undefined;
}

export interface PageOptions {
  limit?: number | undefined;
  cursor?: string | undefined;
}
