import type { Context } from '../model/context.ts';
import { isFullyObserved } from '../model/context.ts';
import { is } from '../model/definition.ts';
import type { Effect } from '../model/effect.ts';
import { type Finding, info } from '../model/finding.ts';
import { mirrorsUnasked } from '../model/policy.ts';
import { isJobOrder, onSubscriber, type Proposal } from '../model/proposal.ts';
import { hidePasswords } from '../model/redact.ts';
import { NO_REMEDY, OLDEST_TRANSACTIONS } from '../model/remedy.ts';
import { mirrors } from '../model/spec.ts';
import { subjectOf } from './changes.ts';
import { type MirrorPlan, planMirror } from './propose.ts';
import { type Scope, scopeOf } from './scope.ts';
import { analyzeTables, dropOrphanedKeys, dropTables, renamePartitions } from './tables.ts';

const MOST_NAMED = 100;
/** The `object` of the finding that counts the mirror's actions. */
export const MIRRORS_PLAN = 'plan';

export type Mirror = MirrorPlan & { scope: Scope };

/**
 * What gives the subscriber the rest of the source's schema. The link is as healthy without it. `structure` is what the
 * link has planned for its tables.
 */
export function mirrorSchema(context: Context, structure: readonly Proposal[]): Mirror | undefined {
  const scope = scopeOf(context);
  if (!scope) return undefined;
  // Making a table or a type changes no name.
  const isMigrating =
    structure.some(
      ({ kind, optional, waitingFor }) => kind !== 'create-table' && kind !== 'create-type' && (!optional || waitingFor),
    ) ||
    context.pairs.some(
      ({ stored, subscriber }) => subscriber && (stored.standIns.length > 0 || stored.columns.some(({ added }) => added)),
    );
  const { proposals, blocked, failing, open } = planMirror(context, scope, isMigrating);
  const tables = dropTables(context, scope);
  const all = [
    ...dropOrphanedKeys(context, scope),
    ...(isMigrating ? [] : renamePartitions(context)),
    ...tables.proposals,
    ...groupPrivileges(proposals),
    ...(isMigrating ? [] : analyzeTables(context, proposals)),
  ];
  return { scope, proposals: all, blocked: [...tables.blocked, ...blocked], failing, open };
}

/** Each privilege of each role is a definition, and a table has dozens. */
function groupPrivileges(proposals: readonly Proposal[]): Proposal[] {
  const groups = new Map<unknown, Proposal[]>();
  for (const proposal of proposals) {
    const { kind, table, cause, waitingFor } = proposal;
    const key = kind === 'set-privileges' && table ? [table, cause, waitingFor].join() : proposal;
    groups.set(key, [...(groups.get(key) ?? []), proposal]);
  }
  return [...groups.values()].flatMap(([first, ...rest]) => {
    if (!first || rest.length === 0) return first ?? [];
    const all = [first, ...rest];
    const effects = (when: 'before' | 'ifApproved' | 'after'): Effect[] => all.flatMap((each) => each[when] ?? []);
    return {
      ...first,
      reason: `The source has other privileges on ${first.table}.`,
      work: onSubscriber(...all.flatMap(({ work }) => (isJobOrder(work) ? [] : work.statements))),
      before: effects('before'),
      ifApproved: effects('ifApproved'),
      after: effects('after'),
    };
  });
}

/** Names what the subscriber does not have, or not yet. */
export function checkMirror(context: Context, mirror: Mirror | undefined): Finding[] {
  if (!mirror) {
    const message = "The definitions could not be read at this check, as behind a migration's lock, so the mirror waits.";
    const remedy = `If that lasts, look for a long transaction on each side: ${OLDEST_TRANSACTIONS}`;
    return mirrors(context.spec) && isFullyObserved(context) ? [info('not-mirrored', message, remedy)] : [];
  }
  const { scope, proposals, blocked, failing } = mirror;
  const { name } = context.spec;
  const notCopied = (message: string, remedy: string): Finding => info('not-mirrored', message, remedy);
  const withheld = [...scope.withheld].filter(([each, { reason }]) => reason && !scope.subscriber.namesake(each));
  const ofRoles = [...scope.withheld.values()].filter(({ role }) => role !== undefined);
  const unlogged = [...scope.wanted].filter((each) => is(each, 'unlogged') && !scope.pairs.has(each.oid));
  const open = proposals.filter(({ kind }) => kind !== 'analyze' || mirrorsUnasked(context.spec)).length;
  const toGo = `The mirror has ${open} ${open === 1 ? 'action' : 'actions'} to go.`;
  const named = [
    ...failing.map(({ wanted, proposal: { work } }) => ({
      ...notCopied(
        `The subscriber could not be given ${wanted.label}. It is tried again, less and less often.`,
        `To see the server's error, run there: ${isJobOrder(work) ? '' : hidePasswords(work.statements.join('; '))};`,
      ),
      refused: true,
    })),
    ...blocked.map(({ change, blocker }) =>
      notCopied(
        `The source has ${change.wanted ? 'changed' : 'dropped'} ${subjectOf(change).label}, but on the subscriber ${blocker.label} is in the way.`,
        `Change that or, if it can go, run there: ${blocker.drop.join('; ')};`,
      ),
    ),
    ...[...new Map(ofRoles.map((each) => [each.role, each])).values()].map(({ role, reason, remedy = NO_REMEDY }) =>
      notCopied(`The grants, policies and ownership that name the role ${role} are not copied: ${reason}.`, remedy),
    ),
    ...withheld.flatMap(([{ label }, { role, reason, remedy = NO_REMEDY }]) =>
      role === undefined ? notCopied(`The subscriber does not get ${label}: ${reason}.`, remedy) : [],
    ),
    ...unlogged.map(({ label }) =>
      notCopied(`The subscriber gets the rows of ${label} only at a cutover: it is unlogged.`, NO_REMEDY),
    ),
  ].slice(0, MOST_NAMED);
  return open > 0 ? [{ ...notCopied(toGo, `To see them: replorch plan ${name}`), object: MIRRORS_PLAN }, ...named] : named;
}
