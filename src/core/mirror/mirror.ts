import { type Context, isFullyObserved } from '../model/context.ts';
import type { Effect } from '../model/effect.ts';
import { mirrorsUnasked } from '../model/policy.ts';
import { isJobOrder, onSubscriber, type Proposal } from '../model/proposal.ts';
import { OLDEST_TRANSACTIONS } from '../model/remedy.ts';
import { mirrors } from '../model/spec.ts';
import { type Difference, type Fix, proposalsOf } from '../schema/difference.ts';
import { findWithheld, fixedBy, notMirrored } from './differences.ts';
import { findOffers } from './offers.ts';
import { planMirror } from './propose.ts';
import { scopeOf } from './scope.ts';
import { analyzeTables, dropOrphanedKeys, dropTables, renamePartitions } from './tables.ts';

const MOST_NAMED = 100;
/** The `object` of the finding that counts the mirror's actions. */
export const MIRRORS_PLAN = 'plan';

const UNREAD = notMirrored(
  "The definitions could not be read at this check, as behind a migration's lock, so the mirror waits.",
  `If that lasts, look for a long transaction on each side: ${OLDEST_TRANSACTIONS}`,
);

/** How the rest of the subscriber's schema differs from the source's. `structure` is what the link has planned for its tables. */
export function findMirrorDifferences(context: Context, structure: readonly Proposal[]): Difference[] {
  if (!isFullyObserved(context)) return [];
  if (!mirrors(context.spec)) return findOffers(context);
  const scope = scopeOf(context);
  if (!scope) return [UNREAD];
  // Making a table or a type changes no name.
  const isMigrating =
    structure.some(
      ({ kind, optional, waitingFor }) => kind !== 'create-table' && kind !== 'create-type' && (!optional || waitingFor),
    ) ||
    context.pairs.some(
      ({ stored, subscriber }) => subscriber && (stored.standIns.length > 0 || stored.columns.some(({ added }) => added)),
    );
  const ofDefinitions = withPrivilegesGrouped(planMirror(context, scope, isMigrating));
  const differences = [
    ...dropOrphanedKeys(context, scope).map(fixedBy),
    ...(isMigrating ? [] : renamePartitions(context).map(fixedBy)),
    ...dropTables(context, scope),
    ...ofDefinitions,
    ...(isMigrating ? [] : analyzeTables(context, proposalsOf(ofDefinitions)).map(fixedBy)),
  ];
  return [...countActions(context, differences), ...withFewNamed([...differences, ...findWithheld(scope)])];
}

/** The others keep their fixes, and get no finding. */
function withFewNamed(differences: readonly Difference[]): Difference[] {
  const unnamed = new Set(differences.filter(({ harm }) => harm).slice(MOST_NAMED));
  return differences.map((each) => (unnamed.has(each) ? { ...each, harm: undefined } : each));
}

function countActions({ spec }: Context, differences: readonly Difference[]): Difference[] {
  const count = proposalsOf(differences).filter(({ kind }) => kind !== 'analyze' || mirrorsUnasked(spec)).length;
  const text = `The mirror has ${count} ${count === 1 ? 'action' : 'actions'} to go.`;
  return count > 0 ? [{ ...notMirrored(text, `To see them: replorch plan ${spec.name}`), object: MIRRORS_PLAN }] : [];
}

/** Each privilege of each role is a definition, and a table has dozens. Those of one table share a fix. */
function withPrivilegesGrouped(differences: readonly Difference[]): Difference[] {
  const groups = new Map<string, Fix[]>();
  for (const { fix } of differences) {
    if (fix?.kind !== 'set-privileges' || !fix.table) continue;
    const key = [fix.table, fix.cause, fix.waitingFor].join();
    groups.set(key, [...(groups.get(key) ?? []), fix]);
  }
  const joint = new Map<Fix | undefined, Fix>();
  for (const [first, ...rest] of groups.values()) {
    if (!first || rest.length === 0) continue;
    const all = [first, ...rest];
    const effects = (when: 'before' | 'ifApproved' | 'after'): Effect[] => all.flatMap((each) => each[when] ?? []);
    const fix: Fix = {
      ...first,
      reason: `The source has other privileges on ${first.table}.`,
      work: onSubscriber(...all.flatMap(({ work }) => (isJobOrder(work) ? [] : work.statements))),
      before: effects('before'),
      ifApproved: effects('ifApproved'),
      after: effects('after'),
    };
    for (const each of all) joint.set(each, fix);
  }
  return differences.map((each) => ({ ...each, fix: joint.get(each.fix) ?? each.fix }));
}
