import * as z from 'zod';
import { digest } from './digest.ts';

export const levelSchema = z.enum(['routine', 'additive', 'follow', 'manual']);
export type Level = z.infer<typeof levelSchema>;

/** These change the subscriber's schema. */
const DDL_KINDS = [
  'add-column',
  'add-constraint',
  'add-enum-labels',
  'add-generated-column',
  'add-stand-ins',
  'alter-object',
  'alter-type',
  'change-inheritance',
  'change-key',
  'change-type',
  'create-index',
  'create-object',
  'create-partition',
  'create-table',
  'create-type',
  'detach-partition',
  'drop-column',
  'drop-constraint',
  'drop-expression',
  'drop-object',
  'drop-stand-ins',
  'drop-table',
  'redefine-generated-column',
  'release-default',
  'rename-columns',
  'rename-enum-labels',
  'rename-object',
  'rename-table',
  'rename-type',
  'replace-object',
  'replace-table',
  'set-default',
  'set-privileges',
  'widen-type',
] as const;

/** What the planner can propose. An action that is stored may come from another release, so there the kind is any text. */
export type ActionKind =
  | (typeof DDL_KINDS)[number]
  | 'accept-rows'
  | 'advance-copy'
  | 'advance-slot'
  | 'analyze'
  | 'cancel-build'
  | 'close-fence'
  | 'create-publication'
  | 'create-slot'
  | 'create-subscription'
  | 'detach-tables'
  | 'disable-subscription'
  | 'drop-node'
  | 'drop-publication'
  | 'drop-slots'
  | 'drop-subscription'
  | 'drop-subscription-and-slot'
  | 'exclude-columns'
  | 'fence-tables'
  | 'fill-columns'
  | 'force-text-transfer'
  | 'freeze-rows'
  | 'install-fence'
  | 'load-table'
  | 'open-fence'
  | 'publish-sequences'
  | 'publish-tables'
  | 'read-own-publication'
  | 'refresh-connection'
  | 'refresh-subscription'
  | 'refresh-view'
  | 'remove-conflicting-rows'
  | 'repair-table'
  | 'restart-copy'
  | 'restore-conflict-mode'
  | 'restore-publication'
  | 'resume'
  | 'revive-copy'
  | 'scheduled-verify'
  | 'set-logged'
  | 'set-replica-identity'
  | 'skip-transaction'
  | 'unpublish-tables'
  | 'unpublish-unwritable'
  | 'unsubscribe-tables'
  | 'verify-table'
  | 'verify-tables';

export function isDdl(kind: ActionKind): boolean {
  return DDL_KINDS.some((each) => each === kind);
}

export const actionSchema = z.object({
  id: z.string(),
  kind: z.string(),
  level: levelSchema,
  side: z.enum(['source', 'subscriber']),
  table: z.string().optional(),
  /** For an action of the mirror: the kind of object, such as `view`. */
  object: z.string().optional(),
  sql: z.string(),
  reason: z.string(),
  hazards: z.array(z.string()),
  applied: z.boolean(),
  /** Why it cannot run yet. An approval is kept until it can. */
  waitingFor: z.string().optional(),
  /** Who has approved it, if it has yet to run. It is then tried at each check until it works, is refused or is withdrawn. */
  approvedBy: z.string().optional(),
  /** An offer: the link is as healthy without it, and it can be declined. */
  optional: z.boolean().optional(),
  error: z.string().optional(),
});
export type Action = z.infer<typeof actionSchema>;

export function strictest(...levels: Level[]): Level {
  return levelSchema.options.findLast((level) => levels.includes(level)) ?? 'routine';
}

export function mildest(...levels: Level[]): Level {
  return levelSchema.options.find((level) => levels.includes(level)) ?? 'manual';
}

/** Routine actions come and go with every retry and run unasked anyway, so they do not make a plan another plan. */
export function planIdOf(actions: readonly Action[]): string {
  return digest(actions.filter(({ level }) => level !== 'routine').map(({ id }) => id));
}
