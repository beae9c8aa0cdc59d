import type { Level } from './action.ts';
import type { Cause } from './cause.ts';
import { type Context, isSourceInDoubt } from './context.ts';
import { type Hazard, loss } from './hazard.ts';
import { mirrorsUnasked } from './policy.ts';
import { isJobOrder, type Proposal, type Step, toStep } from './proposal.ts';
import { holdsForeignRows, keepsExtraRows, type TablePair } from './table-pair.ts';
import { isRecovering } from './table-state.ts';

// A planner says why its action is due, and what it can do. Only the gate turns that into the level at which it may run.

const USUAL_LEVEL: Record<Cause, Level> = {
  approved: 'routine',
  requested: 'routine',
  'source-added': 'additive',
  'source-changed': 'follow',
  definition: 'manual',
  mismatch: 'manual',
  judgement: 'manual',
};

/** The subscriber keeps a column's values although the source has let them go, unless it is a mirror of everything. */
const OF_A_COLUMN: Hazard['code'][] = ['drops-column', 'converts-column'];

const TAKES_TABLE_OVER = loss('takes-over', 'subscriber', "The subscriber's table is its users' own, and holds their rows.");

/** What the gate needs to know of an action. */
export type GateRequest = Pick<Proposal, 'cause' | 'hazards'>;

interface Decision {
  level: Level;
  /** It would take a person, but the spec's `mirror` stands for their approval. */
  isApprovedByMirror?: boolean;
}

/** `isShared` says that the table also holds rows which the source lacks, so that the source alone cannot decide its shape. */
function decide(context: Context, { cause, hazards }: GateRequest, isShared: boolean): Decision {
  const { spec } = context;
  if (takesAPerson(context, hazards) || cause === 'judgement') return { level: 'manual' };
  if (cause === 'approved') return { level: 'routine' };
  if (cause === 'definition' && mirrorsUnasked(spec)) return { level: 'follow' };

  const needsWholeMirror = cause === 'mismatch' || hazards.some(({ code }) => OF_A_COLUMN.includes(code));
  const needsMirror = needsWholeMirror || hazards.some(({ code }) => code === 'runs-source-sql');
  if (!needsMirror) return { level: USUAL_LEVEL[cause] };
  const isCovered = mirrorsUnasked(spec) && (!needsWholeMirror || (spec.mirror === 'all' && !isShared));
  return isCovered ? { level: 'follow', isApprovedByMirror: true } : { level: 'manual' };
}

/** No policy and no earlier approval covers the loss of what may exist nowhere else, or letting an excluded value out. */
function takesAPerson(context: Context, hazards: readonly Hazard[]): boolean {
  return hazards.some(
    ({ code, origin }) =>
      code === 'publishes-excluded-column' || origin === 'subscriber' || (origin === 'source' && isSourceInDoubt(context)),
  );
}

/** The level that an action on this table would get, for a planner whose own action depends on that. */
export function levelOn(context: Context, pair: TablePair, request: GateRequest): Level {
  return decide(context, request, keepsExtraRows(context, pair)).level;
}

/** `recovery` holds the steps past a stall that are due now. */
export function gateOf(context: Context, recovery: readonly Proposal[] = []): (proposal: Proposal) => Step {
  const { state, pairs } = context;
  const namesOf = (some: TablePair[]): Set<string | undefined> => new Set(some.map(({ name }) => name));
  const subscribersOwn = namesOf(pairs.filter((pair) => !pair.joining && holdsForeignRows(context, pair)));
  const detached = namesOf(pairs.filter(({ stored }) => isRecovering(stored)));
  const shared = namesOf(pairs.filter((pair) => keepsExtraRows(context, pair)));

  return (proposal) => {
    const { table, work, cause, before = [], ifApproved = [] } = proposal;
    const altersOwnTable = subscribersOwn.has(table) && !isJobOrder(work) && work.role === 'subscriber';
    const saysSo = proposal.hazards.some(({ origin }) => origin === 'subscriber');
    const hazards = altersOwnTable && !saysSo ? [...proposal.hazards, TAKES_TABLE_OVER] : proposal.hazards;
    const isShared = table === undefined ? shared.size > 0 : shared.has(table);
    const { level, isApprovedByMirror } = decide(context, { cause, hazards }, isShared);

    // An approved recovery covers its own later steps, and whatever a policy could do to the tables that it has detached.
    const isPartOfRecovery = recovery.includes(proposal) || (detached.has(table) && level !== 'manual');
    const isApproved = state.recovery?.approved && isPartOfRecovery && !takesAPerson(context, hazards);
    return toStep(
      { ...proposal, hazards, before: isApprovedByMirror ? [...before, ...ifApproved] : before },
      isApproved ? 'routine' : level,
    );
  };
}
