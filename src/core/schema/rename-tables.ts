import { type Context, isAppliedThrough, sourcePosition } from '../model/context.ts';
import { onTable } from '../model/effect.ts';
import { sideEffect } from '../model/hazard.ts';
import { onSubscriber } from '../model/proposal.ts';
import { approve } from '../model/remedy.ts';
import { formatTableName } from '../model/table-name.ts';
import { isMapped, type MappedTable } from '../model/table-pair.ts';
import { STREAM_TO_REACH_IT } from '../model/waits.ts';
import { freeName, identifier, type QualifiedName, qualified } from '../sql/quote.ts';
import { BRIEF_LOCK, createSchemas, OLD_NAME_FAILS } from './alter-table.ts';
import type { Difference, Fix } from './difference.ts';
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

/** Tables that take each other's names move in one action; any other has its own. */
export function findTableNames(context: Context): Difference[] {
  const moves = context.pairs.filter(isMapped).flatMap((pair) => {
    const rename = tableRename(context, pair);
    return rename ? [{ pair, to: rename.to ?? pair.source, ready: rename.to !== undefined }] : [];
  });
  const holders = new Map(moves.map((move) => [formatTableName(move.pair.subscriber), move]));
  const chainFrom = (move: Move | undefined, seen: Move[] = []): Move[] =>
    !move || seen.includes(move) ? seen : chainFrom(holders.get(formatTableName(move.to)), [...seen, move]);
  const fixes = new Map<Move, Fix>();
  const chains = moves
    .map((move) => chainFrom(move))
    .toSorted((one, other) => Number(other[0]?.ready) - Number(one[0]?.ready) || other.length - one.length);
  for (const chain of chains) {
    if (chain.some((move) => fixes.has(move))) continue;
    const fix = renameChain(context, chain);
    for (const move of chain) fixes.set(move, fix);
  }
  // The actions keep the chains' order.
  return [...new Set([...fixes.keys(), ...moves])].map((move) => {
    const { name: table, subscriber } = move.pair;
    // It may have the right name already, and need an earlier one for the queued changes.
    const isMisnamed = formatTableName(subscriber) !== table;
    const effect = 'A new table of that name would have its rows discarded.';
    return {
      kind: 'table-name',
      table,
      text: `The subscriber's ${formatTableName(subscriber)} is called ${table} on the source.`,
      harm: isMisnamed ? { code: 'renamed', severity: 'warning', effect, remedy: approve(context, 'rename-table') } : undefined,
      fix: fixes.get(move),
    };
  });
}

/** A later table in the chain has already given up its name on the source, so it moves when the first one must. */
function renameChain(context: Context, chain: Move[]): Fix {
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
  const isSourcesDoing = chain.every(({ pair, to }) => pair.stored.renamed || formatTableName(to) !== pair.name);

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
    cause: isSourcesDoing && (!blocker || isFormer) ? 'source-changed' : 'mismatch',
    table: chain[0]?.pair.name,
    reason: `On the source, ${chain.map(({ pair, to }) => `${formatTableName(pair.subscriber)} is called ${formatTableName(to)}`).join(' and ')}.`,
    hazards: [
      BRIEF_LOCK,
      OLD_NAME_FAILS,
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
