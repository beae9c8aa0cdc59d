import { type Context, isAppliedThrough } from '../core/model/context.ts';
import { critical, type Finding, warning } from '../core/model/finding.ts';
import { sideEffect } from '../core/model/hazard.ts';
import { onSubscriber, type Proposal } from '../core/model/proposal.ts';
import { approve } from '../core/model/remedy.ts';
import type { Table } from '../core/model/structure.ts';
import { formatTableName } from '../core/model/table-name.ts';
import type { MappedTable } from '../core/model/table-pair.ts';
import { isReplicated } from '../core/model/table-state.ts';
import { STREAM_TO_REACH_IT } from '../core/model/waits.ts';
import { BRIEF_LOCK, createSchemas } from '../core/schema/alter-table.ts';
import { missingPartitions } from '../core/schema/partitions.ts';
import { moveTable } from '../core/schema/rename-tables.ts';
import { freeName, type QualifiedName } from '../core/sql/quote.ts';

// For where each partition is sent under its own name, rather than through its root.

/** As for a table, a rename waits until the stream has stalled on the new name or has passed the point where it was seen. */
function misnamedPartitions(context: Context, pair: MappedTable): { existing: Table; to: QualifiedName; ready: boolean }[] {
  const { catalogs, snapshot } = context;
  if (!pair.source.partitioning) return [];

  return catalogs.source.leaves(pair.source).flatMap((leaf) => {
    const existing = catalogs.subscriber.table(pair.stored.partitions[leaf.oid]);
    const stalledOn = snapshot.stalled?.relations.find(({ oid }) => oid === leaf.oid);
    const to = stalledOn ?? leaf;
    const ready =
      stalledOn !== undefined || !pair.published?.parts?.includes(leaf.oid) || isAppliedThrough(context, pair.stored.changed);
    return existing && formatTableName(to) !== formatTableName(existing) ? [{ existing, to, ready }] : [];
  });
}

export function renamePartitions(context: Context, pair: MappedTable): Proposal[] {
  if (!isReplicated(pair.stored)) return [];
  const { subscriber } = context.catalogs;
  return misnamedPartitions(context, pair).map(({ existing, to, ready }) => {
    const holder = subscriber.named(to);
    const isFormer = context.state.unpublishedTables.some((former) => former.subscriberOid === holder?.oid);
    const aside = holder && { ...holder, name: freeName(holder.name, `_dropped_${holder.oid}`, () => false) };
    return {
      kind: 'rename-table',
      cause: !holder || isFormer ? 'source-changed' : 'mismatch',
      table: pair.name,
      reason: `On the source, the partition ${formatTableName(existing)} is called ${formatTableName(to)}.`,
      hazards: [BRIEF_LOCK, ...(holder ? [sideEffect('The table that has the name now is kept under another.')] : [])],
      work: onSubscriber(...createSchemas(context, [to]), ...(aside ? moveTable(holder, aside) : []), ...moveTable(existing, to)),
      waitingFor: ready ? undefined : STREAM_TO_REACH_IT,
      unblocks: true,
    };
  });
}

/** Each partition travels under its own name, so the subscriber cannot arrange its rows another way. */
export function checkPartitionNames(context: Context, pair: MappedTable): Finding[] {
  const { source, subscriber } = context.catalogs;
  if (!pair.source.partitioning) return [];
  const names = new Set(subscriber.leaves(pair.subscriber).map(formatTableName));
  const sent = new Set(isReplicated(pair.stored) ? pair.published?.parts : []);
  const absent = source.leaves(pair.source).filter((leaf) => !sent.has(leaf.oid) && !names.has(formatTableName(leaf)));
  const isComing =
    missingPartitions(context, pair).length > 0 || (isReplicated(pair.stored) && misnamedPartitions(context, pair).length > 0);
  return absent.map((leaf) => ({
    ...critical(
      'table-missing',
      `The subscriber's ${pair.name} has no partition named ${formatTableName(leaf)}, and each partition is sent under its own name.`,
      isComing
        ? approve(context, 'create-partition')
        : `Give the subscriber's table the same partitions. To list them, run on the source: SELECT inhparent::regclass, inhrelid::regclass, pg_get_expr(relpartbound, inhrelid) FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid WHERE relispartition;`,
      { table: pair.name },
    ),
    ...(isComing && context.spec.createTables && { severity: 'warning' as const }),
  }));
}

export function checkRenamedPartitions(context: Context, pair: MappedTable): Finding[] {
  return misnamedPartitions(context, pair).map(({ existing, to }) =>
    warning(
      'renamed',
      `The subscriber's partition ${formatTableName(existing)} is called ${formatTableName(to)} on the source.`,
      approve(context, 'rename'),
      { table: pair.name },
    ),
  );
}
