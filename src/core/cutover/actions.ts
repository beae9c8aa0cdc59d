import { provisionWithoutCopy } from '../link/provision.ts';
import type { Action, ActionKind } from '../model/action.ts';
import type { Context } from '../model/context.ts';
import type { CutoverRequest } from '../model/cutover.ts';
import { type Hazard, sideEffect } from '../model/hazard.ts';
import { type Operation, type Proposal, toStep } from '../model/proposal.ts';
import type { Side } from '../model/snapshot.ts';
import { createFence, fence, fenceTables } from '../sql/fence.ts';
import { type Copies, isFenceable, planCopies } from './copies.ts';
import type { Survey } from './readiness.ts';

export function installFence(linkId: string, { pairs }: Context, { tables }: Copies, side: Side): Operation {
  const copied = tables.map((table) => table[side]).filter(isFenceable);
  const oids = [...pairs.flatMap((pair) => pair[side]?.oid ?? []), ...copied.map(({ oid }) => oid)];
  const role = side === 'source' ? 'sourceAdmin' : side;
  return { role, statements: [createFence(linkId), fenceTables(oids)], outsideTransaction: true };
}

/** What a cutover would do, for a dry run. */
export function cutoverActions(
  { linkId, context, back, properties }: Survey,
  { reverse, maxPauseSeconds }: CutoverRequest,
): Action[] {
  const step = (kind: ActionKind, reason: string, work: Proposal['work'], ...hazards: Hazard[]): Action =>
    toStep({ kind, cause: 'requested', reason, hazards, work }, 'routine').action;
  const on = (role: Operation['role'], ...statements: string[]): Operation => ({ role, statements });
  const otherSide = (action: Action): Action => ({ ...action, side: action.side === 'source' ? 'subscriber' : 'source' });
  const copies = planCopies(context, properties);
  const pause = `Writes stand still for up to ${maxPauseSeconds} s. A write that is refused gets SQLSTATE 25006.`;
  return [
    step(
      'install-fence',
      'Nothing but the link may write to the subscriber from here on.',
      installFence(linkId, context, copies, 'subscriber'),
    ),
    step(
      'verify-tables',
      'The rows are proved equal while writes go on.',
      { job: 'verify', tableOid: 0 },
      sideEffect('Reads every table on both sides.'),
    ),
    step('install-fence', "The source's fence stays open until the pause.", installFence(linkId, context, copies, 'source')),
    ...(reverse ? provisionWithoutCopy(back).map((proposal) => otherSide(toStep(proposal, 'routine').action)) : []),
    step(
      'close-fence',
      "The stream is then drained, and every sequence moved. The old primary's sequences are set far ahead.",
      on('sourceAdmin', fence.closeFor(0, maxPauseSeconds * 1000)),
      sideEffect(pause),
    ),
    step('open-fence', 'The subscriber takes the writes.', on('subscriber', fence.open(0))),
    step(
      'drop-subscription',
      "The link's subscription and slot are no longer needed.",
      context.dialect.dropSubscription(context),
    ),
  ];
}
