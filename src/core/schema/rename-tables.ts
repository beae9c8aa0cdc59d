import { type Level, strictest } from '../model/action.ts';
import { type Context, isAppliedThrough, STREAM_TO_REACH_IT, sourcePosition } from '../model/context.ts';
import { onTable } from '../model/effect.ts';
import { type Finding, warning } from '../model/finding.ts';
import { sideEffect } from '../model/hazard.ts';
import { onSubscriber, type Proposal } from '../model/proposal.ts';
import { approve } from '../model/remedy.ts';
import { formatTableName } from '../model/table-name.ts';
import { isMapped, type MappedTable } from '../model/table-pair.ts';
import { freeName, identifier, type QualifiedName, qualified } from '../sql/quote.ts';
import { BRIEF_LOCK, createSchemas } from './alter-table.ts';
import { mentionsOf } from './queued-changes.ts';

interface Move {
  pair: MappedTable;
  to: QualifiedName;
  ready: boolean;
}

/** Undefined if the table needs no rename, now or later. `to` is undefined while queued changes may still use the name that it has. */
export function tableRename(context: Context, pair: MappedTable): { to: QualifiedName | undefined } | undefined {
  const own = mentionsOf(context, pair).filter(({ oid }) => oid === pair.source.oid);
  const names = new Map(own.map((relation) => [formatTableName(relation), relation]));
  const current = formatTableName(pair.subscriber);
  const [only] = names.size === 1 && !names.has(current) ? names.values() : [];
  if (only) return { to: only };
  if (current === pair.name) return undefined;
  return { to: names.size === 0 && isAppliedThrough(context, pair.stored.renamed) ? pair.source : undefined };
}

export function checkTableRenames(context: Context): Finding[] {
  return context.pairs.filter(isMapped).flatMap(({ name: table, subscriber }) => {
    const message = `The subscriber's ${formatTableName(subscriber)} is called ${table} on the source. A new table of that name would have its rows discarded.`;
    return formatTableName(subscriber) === table ? [] : warning('renamed', message, approve(context, 'rename'), { table });
  });
}

/** Tables that take each other's names move in one action; any other has its own. */
export function renameTables(context: Context): Proposal[] {
  const moves = context.pairs.filter(isMapped).flatMap((pair) => {
    const rename = tableRename(context, pair);
    return rename ? [{ pair, to: rename.to ?? pair.source, ready: rename.to !== undefined }] : [];
  });
  const holders = new Map(moves.map((move) => [formatTableName(move.pair.subscriber), move]));
  const chainFrom = (move: Move | undefined, seen: Move[] = []): Move[] =>
    !move || seen.includes(move) ? seen : chainFrom(holders.get(formatTableName(move.to)), [...seen, move]);
  const planned = new Set<Move>();
  return moves
    .map((move) => chainFrom(move))
    .toSorted((one, other) => Number(other[0]?.ready) - Number(one[0]?.ready) || other.length - one.length)
    .flatMap((chain) => {
      if (chain.some((move) => planned.has(move))) return [];
      for (const move of chain) planned.add(move);
      return [renameChain(context, chain)];
    });
}

/** A later table in the chain has already given up its name on the source, so it moves when the first one must. */
function renameChain(context: Context, chain: Move[]): Proposal {
  const { catalogs, state, pairs, snapshot } = context;
  const spare = (table: QualifiedName, suffix: string): QualifiedName => ({
    schema: table.schema,
    name: freeName(table.name, suffix, (name) => catalogs.subscriber.named({ schema: table.schema, name }) !== undefined),
  });
  const lastName = chain.at(-1)?.to;
  const holder =
    lastName &&
    (catalogs.subscriber.named(lastName) ?? snapshot.stalled?.relations.find((relation) => relation === lastName)?.target);
  const blocker = holder && !chain.some(({ pair }) => pair.subscriber.oid === holder.oid) ? holder : undefined;
  const isInLink = pairs.some(({ subscriber }) => blocker && subscriber?.oid === blocker.oid);
  const isFormer = state.unpublishedTables.some(({ subscriberOid }) => subscriberOid === blocker?.oid);
  const levels = chain.map(
    ({ pair, to }): Level => (pair.stored.renamed || formatTableName(to) !== pair.name ? 'follow' : 'manual'),
  );

  const viaSpare = (table: QualifiedName): QualifiedName => (chain.length > 1 ? spare(table, '_swapping') : table);
  const statements = [
    ...createSchemas(
      context,
      chain.map(({ to }) => to),
    ),
    ...(blocker ? moveTable(blocker, spare(blocker, `_dropped_${blocker.oid}`)) : []),
    ...chain.flatMap(({ pair }) => moveTable(pair.subscriber, viaSpare(pair.subscriber))),
    ...chain.flatMap(({ pair, to }) => moveTable(viaSpare(pair.subscriber), to)),
  ];
  return {
    kind: 'rename-table',
    level: strictest(...levels, blocker && !isFormer ? 'manual' : 'follow'),
    table: chain[0]?.pair.name,
    reason: `On the source, ${chain.map(({ pair, to }) => `${formatTableName(pair.subscriber)} is called ${formatTableName(to)}`).join(' and ')}.`,
    hazards: [
      BRIEF_LOCK,
      sideEffect('Queries on the subscriber that use the old name fail afterwards.'),
      ...(blocker ? [sideEffect('The table that has the name now is kept under another.')] : []),
    ],
    work: { ...onSubscriber(...statements), approvalKey: chain.map(({ pair }) => [pair.source.oid, pair.name, blocker?.oid]) },
    waitingFor: chain[0]?.ready && !isInLink ? undefined : STREAM_TO_REACH_IT,
    unblocks: true,
    // It may be a name that the table only went through, and then it must move again.
    before: chain.map(({ pair }) => onTable(pair, { renamed: pair.stored.renamed ?? sourcePosition(context) })),
  };
}

export function moveTable(from: QualifiedName, to: QualifiedName): string[] {
  return [
    ...(from.schema === to.schema ? [] : [`alter table ${qualified(from)} set schema ${identifier(to.schema)}`]),
    ...(from.name === to.name
      ? []
      : [`alter table ${qualified({ ...from, schema: to.schema })} rename to ${identifier(to.name)}`]),
  ];
}
