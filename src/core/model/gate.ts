import type { ActionKind } from './action.ts';
import { type Context, isSourceInDoubt } from './context.ts';
import { type Hazard, loss } from './hazard.ts';
import { hasStandingApproval } from './policy.ts';
import { isJobOrder, type Proposal } from './proposal.ts';
import { holdsForeignRows, keepsExtraRows } from './table-pair.ts';
import { isRecovering } from './table-state.ts';

// A planner says how far its action goes, and what it can do. Every action then passes here, and gets the level at which it may run.

/** These run the source's definitions, which any mirror approves. */
const DEFINING: ActionKind[] = ['create-type', 'create-table', 'create-partition', 'add-column', 'redefine-generated-column'];

/**
 * These change the subscriber to match the source, which a mirror of `all` approves. Passing over a transaction for a cause
 * that is not known, and setting a whole table aside, are not among them.
 */
const MATCHING: ActionKind[] = [
  'change-type',
  'alter-type',
  'change-key',
  'change-inheritance',
  'drop-column',
  'drop-constraint',
  'drop-expression',
  'rename-columns',
  'rename-table',
  'rename-enum-labels',
  'detach-partition',
  'fill-columns',
  'repair-table',
  'publish-tables',
  'refresh-subscription',
];

const TAKES_TABLE_OVER = loss('takes-over', 'subscriber', "The subscriber's table is its users' own, and holds their rows.");

/** No policy and no earlier approval covers the loss of what may exist nowhere else, or letting an excluded value out. */
export function takesAPerson(context: Context, hazards: readonly Hazard[]): boolean {
  return hazards.some(
    ({ code, origin }) =>
      code === 'publishes-excluded-column' || origin === 'subscriber' || (origin === 'source' && isSourceInDoubt(context)),
  );
}

/** `recovery` holds the steps past a stall that are due now. */
export function gateOf(context: Context, recovery: readonly Proposal[] = []): (proposal: Proposal) => Proposal {
  const { state, pairs } = context;
  const namesOf = (some: Context['pairs']): Set<string | undefined> => new Set(some.map(({ name }) => name));
  const unasked = namesOf(pairs.filter((pair) => !pair.joining && holdsForeignRows(context, pair)));
  const detached = namesOf(pairs.filter(({ stored }) => isRecovering(stored)));
  const shared = namesOf(pairs.filter((pair) => keepsExtraRows(context, pair)));
  return (given) => {
    const altersOwnTable =
      unasked.has(given.table) &&
      !isJobOrder(given.work) &&
      given.work.role === 'subscriber' &&
      !given.hazards.some(({ origin }) => origin === 'subscriber');
    const hazards = altersOwnTable ? [...given.hazards, TAKES_TABLE_OVER] : given.hazards;
    if (takesAPerson(context, hazards)) return { ...given, hazards, level: 'manual' };
    const isShared = given.table === undefined ? shared.size > 0 : shared.has(given.table);
    const proposal = isApprovedByMirror(context, given, isShared) ? asIfApproved(given) : given;
    // An approved recovery covers its own later steps, and whatever a policy could do to the tables that it has detached.
    const isPartOfRecovery = recovery.includes(given) || (detached.has(given.table) && proposal.level !== 'manual');
    return state.recovery?.approved && isPartOfRecovery ? { ...proposal, level: 'routine' } : proposal;
  };
}

function isApprovedByMirror({ spec, state }: Context, { kind, level, object }: Proposal, isShared: boolean): boolean {
  if (level !== 'manual' || object || !hasStandingApproval(spec)) return false;
  if (DEFINING.includes(kind)) return true;
  return spec.mirror === 'all' && MATCHING.includes(kind) && !isShared && (kind !== 'publish-tables' || state.owns.publication);
}

function asIfApproved(proposal: Proposal): Proposal {
  return { ...proposal, level: 'follow', before: [...(proposal.before ?? []), ...(proposal.ifApproved ?? [])] };
}
