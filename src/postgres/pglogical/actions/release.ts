import { type Context, isOwnDatabase } from '../../../core/model/context.ts';
import { type Finding, info } from '../../../core/model/finding.ts';
import { onSubscriber, type Proposal } from '../../../core/model/proposal.ts';
import { literal } from '../../../core/sql/quote.ts';
import { factsOf, notesOf } from '../facts.ts';
import { isOwnNode, LOCK_NODE } from '../nodes.ts';
import { NODE_IS_IDLE } from '../read-facts.ts';
import { setConflictMode } from '../statements.ts';

/** Takes down what links share, if we made it and this was the last to use it. The extension stays. */
export function release(context: Context): Proposal[] {
  const nodes = (['subscriber', 'source'] as const).flatMap((side): Proposal[] => {
    const facts = isOwnDatabase(context, side) ? factsOf(context, side) : undefined;
    if (!facts?.node || !isOwnNode(facts.node) || !facts.idle) return [];
    const drop = `select pglogical.drop_node(${literal(facts.node)}, true) where ${NODE_IS_IDLE}`;
    return [
      {
        kind: 'drop-node',
        cause: 'requested',
        reason: `Nothing uses the ${side}'s node ${facts.node} any more.`,
        hazards: [],
        work: { role: side === 'source' ? 'sourceAdmin' : side, statements: [LOCK_NODE, drop] },
      },
    ];
  });
  return [...restoreMode(context), ...nodes];
}

/** The extension may serve others, so only a person drops it. */
export function checkReleased(context: Context): Finding[] {
  return (['source', 'subscriber'] as const)
    .filter((side) => isOwnDatabase(context, side) && factsOf(context, side)?.installed)
    .map((side) =>
      info(
        'caution',
        `The ${side} has the extension pglogical, which AWS wants gone before a Blue/Green deployment of that server is created.`,
        `A resync installs it again, and first names any grant that it needs. If nothing else uses it, run on the ${side}: DROP EXTENSION pglogical;`,
      ),
    );
}

function restoreMode(context: Context): Proposal[] {
  const { priorMode } = notesOf(context.state);
  const facts = isOwnDatabase(context, 'subscriber') ? factsOf(context, 'subscriber') : undefined;
  const isOurs = priorMode !== undefined && facts?.databaseMode === context.spec.pglogical?.conflictResolution;
  if (!isOurs || !facts || facts.feeds.length > 0) return [];
  const work = onSubscriber(setConflictMode(context, priorMode));
  return [
    {
      kind: 'restore-conflict-mode',
      cause: 'requested',
      reason: 'The link had set it for the whole database.',
      hazards: [],
      work,
    },
  ];
}
