import type { Context } from '../model/context.ts';
import { onTable } from '../model/effect.ts';
import { excludedColumns } from '../model/exclusions.ts';
import { sideEffect } from '../model/hazard.ts';
import type { Proposal } from '../model/proposal.ts';
import { type Constraint, columnNamed, sameNames, type Table } from '../model/structure.ts';
import { isReplicated } from '../model/table-state.ts';
import { SLOW_MS } from '../schema/alter-table.ts';
import { isUniqueKey } from '../schema/keys.ts';
import { identifier, qualified } from '../sql/quote.ts';
import { tableObstacles } from './readiness.ts';
import { checkPublishable, partsWithoutIdentity } from './replica-identity.ts';
import { publishedAsAsked } from './source-table.ts';

// The source's writes come first. These actions go by the source alone, and some run even while the link is paused.

/** A unique index on columns that are all NOT NULL serves as well as a primary key. */
function identityClause({ dialect }: Context, part: Table, root: Table): string | undefined {
  const isRequired = (name: string): boolean => columnNamed(part, name)?.notNull === true && !columnNamed(part, name)?.generated;
  const fitsRoot = ({ columns }: Constraint): boolean => part === root || sameNames(columns, root.identityColumns);
  const usable = part.constraints.filter(
    (each) => isUniqueKey(each) && !each.deferrable && each.columns.every(isRequired) && fitsRoot(each),
  );
  const index = usable.find(({ kind }) => kind === 'primary') ?? usable[0];
  if (index) return index.kind === 'primary' ? 'default' : `using index ${identifier(index.name)}`;
  return dialect.traits.needsKey || part.identity === 'full' ? undefined : 'full';
}

export function setReplicaIdentities(context: Context): Proposal[] {
  return context.pairs.flatMap((pair) => {
    const lacking = pair.leaving ? [] : partsWithoutIdentity(context, pair);
    // A partition's identity goes by its root's, so the root is given one first.
    const parts =
      lacking.includes(pair.source) && identityClause(context, pair.source, pair.source) !== 'full' ? [pair.source] : lacking;
    const changes = parts.flatMap((part) => {
      const clause = identityClause(context, part, pair.source);
      return clause ? [{ part, clause }] : [];
    });
    const statements = changes.map(({ part, clause }) => `alter table only ${qualified(part)} replica identity ${clause}`);
    const isFull = changes.some(({ clause }) => clause === 'full');
    // With a column list, FULL would make the source refuse its own writes.
    if (statements.length === 0 || (isFull && (pair.columnList || pair.published?.hasColumnList))) return [];
    return {
      kind: 'set-replica-identity',
      cause: context.spec.setReplicaIdentity ? 'requested' : 'judgement',
      table: pair.name,
      reason: `${pair.name} has no replica identity, without which its UPDATEs and DELETEs cannot be published.`,
      hazards: [
        sideEffect("Takes a brief exclusive lock on the source's table, and backs off if it is busy."),
        ...(isFull
          ? [sideEffect('Each UPDATE and DELETE then writes the whole old row to the WAL, and the subscriber scans for it.')]
          : []),
      ],
      work: { role: 'sourceAdmin', statements, locks: changes.map(({ part: { schema, name } }) => ({ schema, name })) },
      ifApproved: [onTable(pair, { admitted: true })],
    };
  });
}

export function setLogged({ pairs, catalogs }: Context): Proposal[] {
  return pairs.flatMap((pair) => {
    const unlogged = pair.leaving ? [] : catalogs.source.leaves(pair.source).filter((leaf) => leaf.unlogged);
    if (unlogged.length === 0) return [];
    return {
      kind: 'set-logged',
      cause: 'judgement',
      table: pair.name,
      reason: `${pair.name} is unlogged, so its changes never reach the WAL.`,
      hazards: [
        sideEffect(
          "Rewrites the source's table, which blocks its readers and writers meanwhile. Writes to it are slower from then on.",
        ),
      ],
      work: {
        role: 'sourceAdmin',
        statements: unlogged.map((leaf) => `alter table ${qualified(leaf)} set logged`),
        locks: unlogged.map(({ schema, name }) => ({ schema, name })),
        timeoutMs: SLOW_MS,
      },
    };
  });
}

/** The table comes back by itself once it can be published safely, and is then compared. */
export function unpublishUnwritable(context: Context): Proposal[] {
  if (!context.state.owns.publication || context.dialect.traits.needsKey) return [];
  // Giving the table an identity loses no change, so where that is allowed it gets one try first.
  const isUntried = ({ table }: Proposal): boolean => !context.state.failures.some((failure) => failure.table === table);
  const spared = context.spec.setReplicaIdentity
    ? setReplicaIdentities(context)
        .filter(isUntried)
        .map(({ table }) => table)
    : [];
  return context.pairs
    .filter(
      (pair) =>
        pair.published && !spared.includes(pair.name) && checkPublishable(context, pair).some(({ stopsWrites }) => stopsWrites),
    )
    .map((pair) => ({
      kind: 'unpublish-unwritable',
      cause: 'requested',
      table: pair.name,
      reason: `While ${pair.name} is published, the source refuses UPDATE and DELETE on it.`,
      hazards: [sideEffect('Its changes are not sent until it is fit to be published again. It is suspect meanwhile.')],
      work: context.dialect.unpublish(context, [pair.source]),
      before: [
        onTable(pair, { admitted: true, ...(isReplicated(pair.stored) && { phase: 'detached', detached: { discards: false } }) }),
      ],
    }));
}

/** Whatever the policy: a column that is excluded and still published is taken out of the list. If it cannot be, the table is. */
export function excludeColumns(context: Context): Proposal[] {
  const { state, dialect } = context;
  return (state.owns.publication ? context.pairs : []).flatMap((pair) => {
    const sent = excludedColumns(context, pair.source).filter(({ name }) => pair.published?.columns.includes(name));
    if (sent.length === 0 || pair.leaving) return [];
    const narrowed = { ...pair, columnList: pair.columnList?.filter((name) => pair.published?.columns.includes(name)) };
    const canStay = tableObstacles(context, pair).length === 0;
    return {
      kind: 'exclude-columns',
      cause: 'requested',
      table: pair.name,
      reason: `The publication sends ${sent.map(({ name }) => name).join(', ')} of ${pair.name}, which is excluded.`,
      hazards: [sideEffect('The values that the subscriber already has stay there.')],
      work: canStay ? dialect.publish(context, [narrowed]) : dialect.unpublish(context, [pair.source]),
      after: canStay ? publishedAsAsked(pair) : [],
    };
  });
}
