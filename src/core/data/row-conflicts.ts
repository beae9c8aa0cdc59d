import { type Level, mildest } from '../model/action.ts';
import type { Context } from '../model/context.ts';
import { onRows, TRY_AGAIN } from '../model/effect.ts';
import { critical, type Finding } from '../model/finding.ts';
import { loss } from '../model/hazard.ts';
import { isUnderWay } from '../model/job.ts';
import { onSubscriber, type Proposal } from '../model/proposal.ts';
import { approve } from '../model/remedy.ts';
import type { Conflict } from '../model/stalled-transaction.ts';
import { lookupKey, sameNames } from '../model/structure.ts';
import { suspectRows } from '../model/suspicion.ts';
import { isMapped, isShared, type MappedTable, originOfExtraRows } from '../model/table-pair.ts';
import { asReplica } from '../schema/alter-table.ts';
import { stricterRules } from '../schema/constraints.ts';
import { hasIdentityMismatch, usesSourceKey } from '../schema/keys.ts';
import { relationsOf } from '../schema/queued-changes.ts';
import { type ColumnRename, columnRenames } from '../schema/rename-columns.ts';
import { tableRename } from '../schema/rename-tables.ts';
import { identifiers, literal, ownRows } from '../sql/quote.ts';

/** Collisions that are about rows. One with a constraint or key that the source has dropped or changed is about structure. */
export function rowConflicts(context: Context): { pair: MappedTable; conflict: Conflict }[] {
  return (context.snapshot.stalled?.conflicts ?? []).flatMap((conflict) => {
    const pair = context.pairs.filter(isMapped).find(({ subscriber }) => subscriber.oid === conflict.target);
    if (!pair || tableRename(context, pair)?.to) return [];
    // After a swap of names, the value that collides may be another column's.
    const isMisread = ({ source, stored }: ColumnRename): boolean =>
      stored.changed !== undefined && source.name in (conflict.keys[0] ?? {});
    if (columnRenames(context, pair).some((rename) => rename.isDue || isMisread(rename))) return [];
    const isDroppedRule = stricterRules(context, pair).some(({ shared, isCause }) => shared && isCause);
    const sentKeys = relationsOf(context, pair).map(({ columns }) => columns.flatMap(({ name, key }) => (key ? [name] : [])));
    const hasOtherKey = pair.source.identity !== 'full' && sentKeys.some((key) => !sameNames(key, lookupKey(pair.subscriber)));
    const isAboutKey = hasOtherKey
      ? pair.stored.changed !== undefined
      : hasIdentityMismatch(pair) && usesSourceKey(context, pair);
    // A generated column of the key is not sent. An UPDATE then names no row, and seems to collide with the one that it changes.
    const isKeyUnsent = pair.source.identityColumns.some((name) => !pair.columns.some(({ source }) => source.name === name));
    const namesNoRow = isKeyUnsent && context.snapshot.stalled?.refusal?.operation !== 'insert';
    return isDroppedRule || isAboutKey || namesNoRow ? [] : [{ pair, conflict }];
  });
}

/** Is the stream stalled on a row that the subscriber already has? */
export function checkRowConflicts(context: Context): Finding[] {
  const { stalled } = context.snapshot;
  return rowConflicts(context).map(({ pair, conflict: { constraint, keys } }) => {
    const [key = {}] = keys;
    const others = keys.length > 1 ? `, and ${keys.length - 1} more` : '';
    const message = `The subscriber's ${pair.name} already has a row with ${describeKey(key)}${others}. Transaction ${stalled?.xid} at ${stalled?.lsn} collides with it on ${constraint}.`;
    const remedy = `Keep the subscriber's row with \`replorch skip ${context.spec.name} ${stalled?.lsn}\`, or replace it. ${approve(context, 'remove-conflicting-rows')}`;
    return critical('row-conflict', message, remedy, { table: pair.name, lsn: stalled?.lsn, key });
  });
}

export function describeKey(key: Record<string, string>): string {
  return `(${Object.keys(key).join(', ')}) = (${Object.values(key).join(', ')})`;
}

export function removeConflictingRows(context: Context): Proposal[] {
  return rowConflicts(context).map(({ pair, conflict }) => {
    const { source, subscriber } = pair;
    const columns = Object.keys(conflict.keys[0] ?? {});
    const isOnKey = sameNames(columns, lookupKey(subscriber));
    const level = levelFor(context, pair, isOnKey);
    // A table that will be repaired anyway is also cleared for the transactions that come next, to spare a stall for each.
    const keys = level === 'manual' ? conflict.keys : [...conflict.keys, ...conflict.laterKeys];
    const rows = keys.map((key) => `(${columns.map((name) => literal(key[name] ?? '')).join(', ')})`);
    const { statements, waitingFor } = asReplica(context, subscriber);
    // A row that collided on another index may be one that the source has too, with another value there.
    const removed = suspectRows(source.oid, 'rows were removed to let the stream through', {
      level: level === 'manual' ? level : 'follow',
    });
    const deletingJobs = context.jobs.filter(({ keepsExtra }) => !keepsExtra);
    const areGivenUp =
      isUnderWay(deletingJobs, source.oid, ['repair', 'resync']) || originOfExtraRows(context, pair) === 'source';
    const origin = level !== 'manual' && areGivenUp ? 'source' : 'subscriber';
    return {
      kind: 'remove-conflicting-rows',
      level,
      table: pair.name,
      reason: `The stalled transaction collides on ${conflict.constraint} with ${keys.length === 1 ? 'a row' : `${keys.length} rows`} of the subscriber.`,
      hazards: [loss('deletes-rows', origin, "The subscriber's version is lost for good, and the source's takes its place.")],
      work: onSubscriber(
        ...statements,
        `delete from ${ownRows(subscriber)} where (${identifiers(columns)}) in (${rows.join(', ')})`,
      ),
      waitingFor,
      before: level === 'manual' && isOnKey ? [] : onRows(removed),
      after: [TRY_AGAIN],
    };
  });
}

/**
 * A conflict is a person's to decide. The exception is a table known to hold leftovers of the source's own, from a
 * migration or a gap in the stream, whose repair is allowed anyway: that repair cannot pass the stall.
 */
function levelFor(context: Context, pair: MappedTable, isOnKey: boolean): Level {
  const stale = pair.stored.data.suspicions.filter(
    ({ leftovers, precaution }) => leftovers === 'deleted' || (leftovers && isOnKey && !precaution),
  );
  if (stale.length === 0 || isShared(context, pair)) return 'manual';
  return isUnderWay(context.jobs, pair.source.oid, ['repair', 'resync'])
    ? 'routine'
    : mildest(...stale.map(({ level }) => level));
}
