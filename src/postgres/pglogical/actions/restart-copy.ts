import { firstCopyObstacle, freshStream } from '../../../core/link/provision.ts';
import type { Context } from '../../../core/model/context.ts';
import { OWN_CHANGE, onLink, onRows } from '../../../core/model/effect.ts';
import { sideEffect } from '../../../core/model/hazard.ts';
import type { Proposal } from '../../../core/model/proposal.ts';
import { backOff } from '../../../core/model/stream.ts';
import { suspectRows } from '../../../core/model/suspicion.ts';
import { notesOf, noting, ownFeed } from '../facts.ts';
import { statements } from '../statements.ts';

const FIRST_BACK_OFF_MS = 2000;
const LONGEST_BACK_OFF_MS = 120_000;

export function hasFailedCopy(context: Context): boolean {
  const subscription = context.snapshot.subscriber?.subscription;
  return subscription?.enabled === true && subscription.workerPid === null && ownFeed(context)?.midCopy === true;
}

/**
 * A subscription whose copy was cut off can only be made anew. The copy is one transaction, so it has left no rows.
 * If a second one fails too, a repair fetches the rows instead: it goes on after a fault, and says what the fault is.
 */
export function restartCopy(context: Context): Proposal[] {
  const { spec, state, pairs, now } = context;
  if (!hasFailedCopy(context) || state.gap) return [];
  const { count, at } = notesOf(state).copyRestarts ?? { count: 0, at: 0 };
  const subscribe = statements.subscribe(context, count === 0);
  const published = pairs.filter((pair) => pair.published);
  return [
    {
      kind: 'restart-copy',
      cause: spec.adopt ? 'judgement' : 'requested',
      reason: `The first copy has failed.${count === 0 ? '' : ' This time a repair fetches the rows.'}`,
      hazards: [
        sideEffect("The subscription is dropped and made again. A repair then makes the subscriber's rows equal the source's."),
      ],
      work: { ...subscribe, statements: [...statements.dropSubscription(context).statements, ...subscribe.statements] },
      waitingFor: published.map((pair) => firstCopyObstacle(context, pair)).find(Boolean),
      retryAt: backOff({ count, at }, FIRST_BACK_OFF_MS, LONGEST_BACK_OFF_MS),
      unblocks: true,
      before: [
        onLink({ awaitsSlot: true }),
        OWN_CHANGE,
        ...onRows(...published.map(({ source }) => suspectRows(source.oid, 'unproved-copy'))),
      ],
      after: [noting(state, { copyRestarts: { count: count + 1, at: now } }), freshStream(state, { troubleSince: now })],
    },
  ];
}
