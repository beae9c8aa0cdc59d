import { weakestCause } from '../model/cause.ts';
import type { Context } from '../model/context.ts';
import { OWN_CHANGE, onStream, TRY_AGAIN } from '../model/effect.ts';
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
  const isDoomed = copiesFormerTable(context);
  if (incoming.length === 0 && !hasLeft && !isDoomed) return [];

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
  const refresh = dialect.refresh(context, copy);
  // REFRESH is refused while the subscription is disabled, and that copy disables it again before the next round could come.
  const enables = isDoomed && (subscription.enabled || state.stream.stop?.by === 'error');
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
      work: enables ? { ...refresh, statements: [...dialect.enable(context).statements, ...refresh.statements] } : refresh,
      waitingFor:
        (misnamed && `the subscriber to have ${misnamed.name}`) ||
        incoming.map((pair) => joiningObstacle(context, pair)).find(Boolean) ||
        (subscription.enabled || enables ? undefined : 'the subscription to be enabled'),
      before: [
        ...(enables ? [OWN_CHANGE] : []),
        ...uncopied.flatMap((pair) =>
          isNonEmpty(pair) && isReplicated(pair.stored) && !pair.joining
            ? admitRows(pair, 'follow', 'possible')
            : admitRows(pair, 'routine', 'deleted'),
        ),
      ],
      after: enables ? [TRY_AGAIN, onStream({ stop: undefined, troubleSince: context.now })] : [],
      ifApproved: uncopied.flatMap((pair) =>
        holdsForeignRows(context, pair) ? replacingRows(pair) : admitRows(pair, 'routine', 'deleted'),
      ),
    },
  ];
}

/** Whether the subscription has yet to copy a table that the source has dropped or no longer publishes. That copy can only fail. */
function copiesFormerTable({ state, snapshot, pairs }: Context): boolean {
  const former = new Set(state.unpublishedTables.map(({ subscriberOid }) => subscriberOid));
  const isFormer = (oid: number): boolean => former.has(oid) && !pairs.some(({ subscriber }) => subscriber?.oid === oid);
  return snapshot.subscriber?.subscription?.tables.some((table) => table.state !== 'ready' && isFormer(table.oid)) ?? false;
}
