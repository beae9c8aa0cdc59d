import type { Context } from '../model/context.ts';
import { type Definition, is } from '../model/definition.ts';
import { TRY_AGAIN } from '../model/effect.ts';
import type { Proposal } from '../model/proposal.ts';
import { unquote } from '../model/table-name.ts';
import { BRIEF_LOCK } from '../schema/alter-table.ts';
import { isMirrored } from '../schema/dependents.ts';
import { functionsBehind, leaveOut, refusalOf } from '../schema/trials.ts';
import { type Scope, scopeOf } from './scope.ts';
import { drop } from './statements.ts';

/**
 * Takes back what the mirror has made and apply cannot evaluate. A trial finds that out when a function changes. But it cannot
 * take every branch of a function, so a row may still be the first to show it.
 */
export function withdrawFromApply(context: Context): Proposal[] {
  const { stalled, copyRefusal } = context.snapshot;
  const hasCause = stalled?.refusal ?? copyRefusal ?? context.state.mirror?.refused;
  const scope = hasCause && scopeOf(context);
  if (!scope) return [];
  const evaluated = scope.subscriber.all.filter((each) => each.trials && isMirrored(context, each));
  const culprits = new Map(evaluated.map((existing) => [existing, errorFrom(context, scope, existing)]));
  return evaluated.flatMap((existing) => {
    const stallsWith = culprits.get(existing);
    const error = stallsWith ?? refusalOf(context, existing);
    // A partition's index goes with its parent's.
    const sql = error === undefined || is(existing, 'inherited') ? undefined : drop(context, scope, existing);
    if (error === undefined || !sql || 'blocker' in sql) return [];
    return {
      kind: 'drop-object',
      cause: 'definition',
      object: existing.kind,
      reason: `Apply cannot evaluate ${existing.label}: ${error}.`,
      hazards: [BRIEF_LOCK],
      ...sql,
      ...(stallsWith === undefined ? { optional: true } : { unblocks: true, after: [TRY_AGAIN] }),
      before: [...culprits].flatMap(([each, cause]) => (cause === undefined ? [] : leaveOut(context, each, cause))),
    };
  });
}

/** What the subscriber said to the row that it refuses, if this definition is why. */
function errorFrom(
  { snapshot, catalogs, pairs }: Context,
  { source, subscriber }: Scope,
  existing: Definition,
): string | undefined {
  const { stalled, copyRefusal } = snapshot;
  const refusal = stalled?.refusal ?? copyRefusal;
  const target = stalled?.refusal
    ? stalled.relations[stalled.refusal.relation]?.target
    : pairs.find(({ name }) => name === copyRefusal?.table)?.subscriber;
  if (!refusal || !target) return undefined;
  const root = subscriber.root(existing);
  const isInReach = root.kind === 'type' || catalogs.subscriber.withPartitions(target).some(({ oid }) => oid === root.oid);
  const functions = functionsBehind(subscriber, existing);
  // If the source has changed it or one of them, the mirror has only to follow.
  const isCurrent = (each: Definition): boolean => source.namesake(each)?.version === each.version;
  if (!isInReach || !source.namesake(existing) || !functions.every(isCurrent)) return undefined;
  const texts = [existing, ...functions].flatMap(({ create }) => create);
  const wasRunning = refusal.functions?.some((name) =>
    texts.some((text) => text.includes(`${name}(`) || text.includes(`${name}"(`)),
  );
  const isViolated = is(existing, 'check') && refusal.constraint === unquote(existing.name ?? '');
  if (!wasRunning && !isViolated) return undefined;
  // The message is stored, and the server's own may quote the row.
  return `a row got SQLSTATE ${refusal.sqlState}`;
}
