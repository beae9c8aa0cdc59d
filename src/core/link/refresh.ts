import { weakestCause } from '../model/cause.ts';
import type { Context } from '../model/context.ts';
import { loss } from '../model/hazard.ts';
import type { Proposal } from '../model/proposal.ts';
import { formatTableName } from '../model/table-name.ts';
import {
  awaitsCopy,
  holdsForeignRows,
  isUncopyable,
  joiningCause,
  nameTables,
  skipsCopy,
  type TablePair,
} from '../model/table-pair.ts';
import { isReplicated } from '../model/table-state.ts';
import { admitRows, joiningObstacle, REPLACES_ROWS, replacingRows } from './publication.ts';

/** A refresh takes in every published table at once and copies all or none, so it runs only when each of them is fit. */
export function refreshSubscription(context: Context): Proposal[] {
  const { state, snapshot, pairs, dialect } = context;
  const subscription = snapshot.subscriber?.subscription;
  if (!dialect.refresh || !subscription || state.gap || state.resync) return [];
  const incoming = pairs.filter((pair) => pair.published && awaitsCopy(pair));
  const hasLeft = state.leaving.length > 0 && !pairs.some(({ leaving }) => leaving);
  if (incoming.length === 0 && !hasLeft) return [];

  const isNonEmpty = ({ subscriber }: TablePair): boolean => snapshot.nonEmpty?.includes(subscriber?.oid ?? 0) ?? false;
  // A merged table takes each source's first copy on top of its rows. With two_phase, REFRESH may copy nothing.
  const takesCopy = (pair: TablePair): boolean =>
    !isUncopyable(context, pair) && (!isNonEmpty(pair) || (context.spec.merge && !isReplicated(pair.stored)));
  const copy = !subscription.twoPhase && incoming.every((pair) => !skipsCopy(context, pair) && takesCopy(pair));
  const uncopied = copy ? [] : incoming.filter((pair) => !skipsCopy(context, pair));
  // It goes by name: a table that is called something else here would be an error, or be dropped from the subscription.
  const misnamed = pairs.find(
    ({ published, subscriber, name }) => published && (!subscriber || formatTableName(subscriber) !== name),
  );
  return [
    {
      kind: 'refresh-subscription',
      cause: weakestCause(...incoming.map((pair) => joiningCause(context, pair))),
      table: incoming.length === 1 ? incoming[0]?.name : undefined,
      reason:
        incoming.length > 0
          ? `The subscription does not list ${nameTables(incoming)}.`
          : 'The subscription lists tables that have left the link.',
      // The repair asks for itself before it deletes from a table that was in the link before.
      hazards: uncopied.some(isNonEmpty)
        ? [
            loss(
              'deletes-rows',
              incoming.some((pair) => holdsForeignRows(context, pair)) ? 'subscriber' : 'source',
              REPLACES_ROWS,
            ),
          ]
        : [],
      work: dialect.refresh(context, copy),
      waitingFor:
        (misnamed && `the subscriber to have ${misnamed.name}`) ||
        incoming.map((pair) => joiningObstacle(context, pair)).find(Boolean) ||
        (subscription.enabled ? undefined : 'the subscription to be enabled'),
      before: uncopied.flatMap((pair) =>
        isNonEmpty(pair) && isReplicated(pair.stored) && !pair.joining
          ? admitRows(pair, 'follow', 'possible')
          : admitRows(pair, 'routine', 'deleted'),
      ),
      ifApproved: uncopied.flatMap((pair) =>
        holdsForeignRows(context, pair) ? replacingRows(pair) : admitRows(pair, 'routine', 'deleted'),
      ),
    },
  ];
}
