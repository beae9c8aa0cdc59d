import type { Cause } from '../model/cause.ts';
import type { Context } from '../model/context.ts';
import { onRows, TRY_AGAIN } from '../model/effect.ts';
import { critical, type Finding } from '../model/finding.ts';
import { loss } from '../model/hazard.ts';
import { isUnderWay } from '../model/job.ts';
import { onSubscriber, type Proposal } from '../model/proposal.ts';
import { approve } from '../model/remedy.ts';
import type { Conflict } from '../model/stalled-transaction.ts';
import { lookupKey, sameNames, type Table } from '../model/structure.ts';
import { suspectRows } from '../model/suspicion.ts';
import { isMapped, isShared, type MappedTable, originOfExtraRows } from '../model/table-pair.ts';
import { asReplica } from '../schema/alter-table.ts';
import { stricterRules } from '../schema/constraints.ts';
import { hasIdentityMismatch, usesSourceKey } from '../schema/keys.ts';
import { relationsOf } from '../schema/queued-changes.ts';
import { type ColumnRename, columnRenames } from '../schema/rename-columns.ts';
import { tableRename } from '../schema/rename-tables.ts';
import { identifiers, literal, ownRows } from '../sql/quote.ts';
import { causeOfRepair } from './row-losses.ts';

/** The server runs out of stack on a much longer list of keys that have several columns. */
const KEYS_PER_STATEMENT = 1000;

interface RowConflict {
  pair: MappedTable;
  conflict: Conflict;
}

/** Collisions that are about rows. One with a constraint or key that the source has dropped or changed is about structure. */
export function rowConflicts(context: Context, conflicts = context.snapshot.stalled?.conflicts ?? []): RowConflict[] {
  return conflicts.flatMap((conflict) => {
    const pair = context.pairs.filter(isMapped).find(({ subscriber }) => subscriber.oid === conflict.target);
    if (!pair || tableRename(context, pair)?.to) return [];
    // After a swap of names, the value that collides may be another column's.
    const isMisread = ({ source, stored }: ColumnRename): boolean =>
      stored.changed !== undefined && indexColumns(conflict).includes(source.name);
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

function indexColumns({ otherIndex, keys, laterKeys }: Conflict): string[] {
  return otherIndex?.columns ?? Object.keys(keys[0] ?? laterKeys[0] ?? {});
}

/** Is the stream stalled on a row that the subscriber already has? */
export function checkRowConflicts(context: Context): Finding[] {
  const { stalled } = context.snapshot;
  return rowConflicts(context).map(({ pair, conflict: { constraint, keys, otherIndex } }) => {
    const [key = {}] = keys;
    const others = keys.length > 1 ? `, and ${keys.length - 1} more` : '';
    const entry = otherIndex && context.showsValues ? `, where both have ${describeKey(otherIndex.firstEntry)}` : '';
    const message = `The subscriber's ${pair.name} already has a row with ${describeKey(key)}${others}. Transaction ${stalled?.xid} at ${stalled?.lsn} collides with it on ${constraint}${entry}.`;
    const remedy = `Keep the subscriber's row with \`replorch skip ${context.spec.name} ${stalled?.lsn}\`, or replace it. ${approve(context, 'remove-conflicting-rows')}`;
    return critical('row-conflict', message, remedy, { table: pair.name, lsn: stalled?.lsn, key });
  });
}

export function describeKey(key: Record<string, string>): string {
  return `(${Object.keys(key).join(', ')}) = (${Object.values(key).join(', ')})`;
}

/** Rows of the subscriber that one action deletes. */
export interface Removal extends RowConflict {
  /** Only transactions behind the stalled one collide with them. */
  isAhead: boolean;
  keys: Conflict['keys'];
  proposal: Proposal;
}

/**
 * The rows that the next transactions will meet are offered too, to spare a stall and an approval for each. They are an action
 * of their own, so that a person can still decide on one transaction at a time.
 */
export function removals(context: Context): Removal[] {
  const met = rowConflicts(context);
  if (met.length === 0) return [];
  const ofStalled = met.map((each) => {
    const cause = causeFor(context, each);
    // A table that will be repaired anyway needs no such choice.
    return removal(context, each, cause, cause === 'judgement' ? ['keys'] : ['keys', 'laterKeys']);
  });
  const ahead = [
    ...met.filter((each) => causeFor(context, each) === 'judgement'),
    ...rowConflicts(context, context.snapshot.stalled?.laterConflicts ?? []),
  ];
  // Behind a migration, the table as it is now does not tell which rows will be in the way.
  const ofLater = ahead
    .filter(({ pair, conflict }) => conflict.laterKeys.length > 0 && pair.stored.changed === undefined)
    .map((each) => removal(context, each, 'judgement', ['laterKeys']));
  return [...ofStalled, ...ofLater];
}

export function removeConflictingRows(context: Context): Proposal[] {
  return removals(context).map(({ proposal }) => proposal);
}

function removal(context: Context, found: RowConflict, cause: Cause, lists: ('keys' | 'laterKeys')[]): Removal {
  const { pair, conflict } = found;
  const keys = lists.flatMap((list) => conflict[list]);
  const isAhead = !lists.includes('keys');
  const subject = isAhead ? 'Transactions behind the stalled one collide' : 'The stalled transaction collides';
  const { source, subscriber } = pair;
  const { statements, waitingFor } = asReplica(context, subscriber);
  // A row that collided on another index may be one that the source has too, with another value there.
  const removed = suspectRows(source.oid, 'removed-rows', cause === 'judgement' ? { level: 'manual' } : {});
  const deletingJobs = context.jobs.filter(({ keepsExtra }) => !keepsExtra);
  const areGivenUp = isUnderWay(deletingJobs, source.oid, ['repair', 'resync']) || originOfExtraRows(context, pair) === 'source';
  const origin = cause !== 'judgement' && areGivenUp ? 'source' : 'subscriber';
  const batches = rowsInBatches(subscriber, keys);
  const work = onSubscriber(...statements, ...batches.map((rows) => `delete from ${rows}`));
  // An approval is for the rows as the person saw them, so it lapses when one of them is written.
  const versions = lists.flatMap((list) => conflict.versions[list]);
  const approvalKey = [work.statements, versions];
  const preconditions = versions.length === 0 ? [] : batches.map((rows) => lockIfUnchanged(rows, versions));
  const proposal: Proposal = {
    kind: 'remove-conflicting-rows',
    cause,
    table: pair.name,
    reason: `${subject} on ${conflict.constraint} with ${keys.length === 1 ? 'a row' : `${keys.length} rows`} of the subscriber.`,
    hazards: [loss('deletes-rows', origin, "The subscriber's version is lost for good, and the source's takes its place.")],
    work: { ...work, approvalKey, preconditions },
    waitingFor,
    before: cause === 'judgement' && isOnKey(found) ? [] : onRows(removed),
    after: [TRY_AGAIN],
  };
  return { ...found, isAhead, keys, proposal };
}

/** Each is what follows FROM in a statement on some of the rows. */
function rowsInBatches(table: Table, keys: Conflict['keys']): string[] {
  const columns = Object.keys(keys[0] ?? {});
  const rows = keys.map((key) => `(${columns.map((name) => literal(key[name] ?? '')).join(', ')})`);
  return Array.from({ length: Math.ceil(rows.length / KEYS_PER_STATEMENT) }, (_, batch) => {
    const some = rows.slice(batch * KEYS_PER_STATEMENT, (batch + 1) * KEYS_PER_STATEMENT);
    return `${ownRows(table)} where (${identifiers(columns)}) in (${some.join(', ')})`;
  });
}

/** A write can commit after the check has read the row, and even while the DELETE waits for that write's lock. */
function lockIfUnchanged(rows: string, versions: readonly string[]): string {
  const isWritten = `(select bool_or(xmin::text <> all('{${versions}}')) from (select xmin from ${rows} for update) locked)`;
  return `do ${literal(`begin if ${isWritten} then raise 'a row has been written since it was shown, so none was deleted'; end if; end`)}`;
}

function isOnKey({ pair, conflict }: RowConflict): boolean {
  return !conflict.otherIndex && sameNames(indexColumns(conflict), lookupKey(pair.subscriber));
}

/**
 * A conflict is a person's to decide. The exception is a table known to hold leftovers of the source's own, from a
 * migration or a gap in the stream, whose repair is allowed anyway: that repair cannot pass the stall.
 */
function causeFor(context: Context, found: RowConflict): Cause {
  const { pair } = found;
  const stale = pair.stored.data.suspicions.filter(
    ({ leftovers, precaution }) => leftovers === 'deleted' || (leftovers && isOnKey(found) && !precaution),
  );
  if (stale.length === 0 || isShared(context, pair)) return 'judgement';
  if (isUnderWay(context.jobs, pair.source.oid, ['repair', 'resync'])) return 'approved';
  const cause = causeOfRepair(stale);
  return cause === 'mismatch' ? 'judgement' : cause;
}
