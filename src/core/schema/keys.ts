import type { Level } from '../model/action.ts';
import { type Context, isAppliedThrough } from '../model/context.ts';
import { is } from '../model/definition.ts';
import { graphsOf } from '../model/definition-graph.ts';
import { type Effect, onRows } from '../model/effect.ts';
import { loss } from '../model/hazard.ts';
import type { Trial } from '../model/proposal.ts';
import { approve } from '../model/remedy.ts';
import { mirrors } from '../model/spec.ts';
import type { RelationMessage } from '../model/stalled-transaction.ts';
import { type Constraint, columnNamed, lookupKey, primaryKey, sameNames } from '../model/structure.ts';
import { suspectRows } from '../model/suspicion.ts';
import {
  type ColumnPair,
  hasSourcesColumns,
  isDropped,
  isStandIn,
  keepsExtraRows,
  type MappedTable,
  originOfExtraRows,
  sourceNames,
  type TablePair,
} from '../model/table-pair.ts';
import { supports } from '../model/versions.ts';
import { STREAM_TO_REACH_IT } from '../model/waits.ts';
import { identifier, identifiers, ownRows, qualified } from '../sql/quote.ts';
import { asReplica, REWRITE, RUNS_SOURCE_SQL, SLOW_MS } from './alter-table.ts';
import { around, keyBlockers } from './dependents.ts';
import type { Difference, Fix } from './difference.ts';
import { keyStatements } from './key-statements.ts';
import { prerequisites } from './prerequisites.ts';
import { relationsOf } from './queued-changes.ts';
import { refusalOf, trialOf } from './trials.ts';

type Columns = Pick<TablePair, 'columns' | 'extraColumns'>;

/** What the source calls the columns of a subscriber's key. A generated one is not sent, so it goes by its name. */
function keyOnSource(pair: Columns, names: readonly string[]): string[] {
  const isGenerated = (name: string): boolean => pair.extraColumns.some((each) => each.generated && each.name === name);
  return names.flatMap((name) => (isGenerated(name) ? name : sourceNames(pair, [name])));
}

export function isSameRule(pair: Columns, source: Constraint, subscriber: Constraint): boolean {
  if (isUniqueKey(source) && isUniqueKey(subscriber)) return sameNames(source.columns, keyOnSource(pair, subscriber.columns));
  const rule = ({ definition }: Constraint): string => definition.replace(/ NOT VALID$/, '');
  return source.kind === subscriber.kind && rule(source) === rule(subscriber);
}

export function isUniqueKey({ kind, plain }: Constraint): boolean {
  return plain && kind !== 'index';
}

/** Whether the subscriber looks rows up by something else than what the source sends to find them by. */
export function hasIdentityMismatch(pair: MappedTable): boolean {
  const { source, subscriber } = pair;
  if (source.identityColumns.length > 0) return !sameNames(keyOnSource(pair, lookupKey(subscriber)), source.identityColumns);
  const key = sourceNames(pair, lookupKey(subscriber));
  if (source.identity !== 'full' || key.length === 0) return false;
  // With whole rows sent, any key works, for as long as the source fills it and keeps it unique.
  const existing = subscriber.constraints.find((each) => isUniqueKey(each) && sameNames(each.columns, lookupKey(subscriber)));
  const wasShared = pair.stored.sharedConstraints.some(({ name }) => name === existing?.name);
  const isGone = existing !== undefined && wasShared && !source.constraints.some((each) => isSameRule(pair, each, existing));
  return isGone || key.some((name) => !columnNamed(source, name));
}

/** Do both sides find a row by the same columns? */
export function findKeys(context: Context, pair: MappedTable): Difference[] {
  const generated = unsentKeyColumn(context, pair);
  if (!hasIdentityMismatch(pair)) return generated;
  const { name: table, source, subscriber } = pair;
  const describe = (names: string[]): string => (names.length > 0 ? `(${names.join(', ')})` : 'no key');
  const remedy = approve(context, "change-key, which gives the subscriber's table the source's key");
  const canFollow = source.identityColumns.length > 0 || !context.dialect.traits.needsKey;
  const mismatch: Difference = {
    kind: 'key',
    table,
    text: `${table} has ${describe(lookupKey(source))} on the source and ${describe(lookupKey(subscriber))} on the subscriber.`,
    harm: { code: 'identity-mismatch', severity: 'critical', effect: 'Changes can miss their row or stop the stream.', remedy },
    fix: canFollow ? changeKey(context, pair) : undefined,
  };
  return [mismatch, ...generated];
}

/** From 18 on the source itself refuses such changes, which is a finding of its own. */
function unsentKeyColumn({ snapshot }: Context, { name: table, source }: MappedTable): Difference[] {
  const column = source.identityColumns.find((name) => columnNamed(source, name)?.generated);
  if (column === undefined || supports(snapshot.source, 'publishedGeneratedColumns')) return [];
  const text = `The replica identity of ${table} holds the generated column ${column}, which is not sent.`;
  const effect = 'Inserts arrive, but an UPDATE or DELETE stops the stream until the table is detached and repaired.';
  const remedy = `Make another unique index the replica identity, or run on the source: ALTER TABLE ${qualified(source)} REPLICA IDENTITY FULL;`;
  return [{ kind: 'key', table, column, text, harm: { code: 'identity-mismatch', severity: 'info', effect, remedy } }];
}

/** Whether the stream is stalled on the table and identifies its rows as the source now does. */
export function usesSourceKey(context: Context, pair: MappedTable): boolean {
  const relations = relationsOf(context, pair);
  const wanted = pair.columns.filter(({ source }) => pair.source.identityColumns.includes(source.name));
  const hasSourceKey = ({ columns }: RelationMessage): boolean => {
    const sent = columns.filter(({ key }) => key).map(({ name }) => name);
    if (pair.source.identity === 'full') return sent.length === columns.length;
    const isSent = ({ source, subscriber }: ColumnPair): boolean =>
      sent.includes(source.name) || sent.includes(subscriber?.name ?? '');
    return sent.length === wanted.length && wanted.every(isSent);
  };
  return relations.length > 0 && relations.every(hasSourceKey);
}

/** Queued changes find their rows by the old key, so this waits until the stream has stalled on the new one or passed it. */
function changeKey(context: Context, pair: MappedTable): Fix {
  const { source, subscriber, stored } = pair;
  const key = source.identityColumns;
  const keyColumns = pair.columns.filter((column) => key.includes(column.source.name));
  // A rename of a key column may still be queued behind the change of key.
  const names = key.map((name) => keyColumns.find((column) => column.source.name === name)?.subscriber?.name ?? name);
  const old = primaryKey(subscriber);
  const isPrimary = key.length > 0 && sameNames(key, primaryKey(source)?.columns ?? []);
  // Whole rows are sent without their generated columns, so apply cannot use a key on one.
  const isUnusable = key.length === 0 && old?.columns.some((name) => columnNamed(subscriber, name)?.generated);
  const dropsOld = old && (isPrimary || isUnusable || !source.constraints.some((each) => isSameRule(pair, each, old)));
  const unfit = unfitRows(pair, names);
  const replica = unfit.length > 0 ? asReplica(context, subscriber) : { statements: [] };
  const hasOwnColumns = pair.extraColumns.some(
    (column) => !isDropped(pair, column) && !isStandIn(pair, column.name) && !column.generated,
  );
  const holdsOthersData = hasOwnColumns || keepsExtraRows(context, pair);
  const generated = generatedKeyColumns(context, pair);
  const statements = around(context, dropsOld ? keyBlockers(context, subscriber, old.name) : [], [
    ...generated.statements,
    ...(unfit.length > 0 ? [...replica.statements, `delete from ${ownRows(subscriber)} where ${unfit.join(' or ')}`] : []),
    ...(dropsOld ? [`alter table ${qualified(subscriber)} drop constraint ${identifier(old.name)}`] : []),
    ...keyStatements(source, subscriber, names),
  ]);
  const isTime = isAppliedThrough(context, stored.keyChanged) || usesSourceKey(context, pair);
  const lacking = keyColumns.find((column) => !column.subscriber)?.source.name ?? generated.awaited;
  const isOwners = !stored.keyChanged || (dropsOld && !stored.sharedConstraints.some(({ name }) => name === old.name));
  // A key that was too wide or too narrow may have matched the wrong rows without an error.
  const suspect = (level: Level): Effect[] => onRows(suspectRows(source.oid, 'key-changed', { level, precaution: undefined }));
  const removal = loss(
    'deletes-rows',
    originOfExtraRows(context, pair),
    'Rows that lack the new key or share it are removed, and then fetched from the source again.',
  );
  const timing = isTime ? replica.waitingFor : STREAM_TO_REACH_IT;

  return {
    kind: 'change-key',
    cause: isOwners || (unfit.length > 0 && holdsOthersData) ? 'mismatch' : 'source-changed',
    hazards: [REWRITE, ...(generated.statements.length > 0 ? [RUNS_SOURCE_SQL] : []), ...(unfit.length > 0 ? [removal] : [])],
    work: { role: 'subscriber', statements, timeoutMs: SLOW_MS, approvalKey: [key, unfit.length, ...generated.statements] },
    waitingFor: lacking ? `the column ${lacking}` : timing,
    trials: generated.trials,
    unblocks: true,
    before: suspect('follow'),
    ifApproved: unfit.length > 0 ? suspect('routine') : [],
  };
}

/**
 * A mirror adds generated columns only once the tables have followed a migration, so one that the new key needs is added with
 * the key. Without a mirror it is `awaited`: that takes an approval of its own.
 */
function generatedKeyColumns(
  context: Context,
  { source, subscriber, columns }: MappedTable,
): { statements: string[]; trials?: Trial[]; awaited?: string } {
  const missing = source.columns
    .filter((column) => column.generated && source.identityColumns.includes(column.name))
    .filter((column) => !columnNamed(subscriber, column.name) && !columns.some((each) => each.source === column));
  if (missing.length === 0) return { statements: [] };
  const graphs = mirrors(context.spec) ? graphsOf(context) : undefined;
  const wanted = missing.flatMap(({ attnum }) => graphs?.source.generatedColumn(source.oid, attnum) ?? []);
  // The expression names the table's other columns as the source now does.
  const areAlike = hasSourcesColumns({ columns });
  if (
    !graphs ||
    !areAlike ||
    wanted.length < missing.length ||
    wanted.some((each) => is(each, 'inherited') || refusalOf(context, each))
  )
    return { statements: [], awaited: missing[0]?.name };
  const needs = prerequisites(graphs, wanted);
  const statements = [...needs, ...wanted.flatMap(({ create }) => create)];
  return { statements, trials: wanted.flatMap((each) => trialOf(each, needs)) };
}

/** Conditions for the rows that a history which never arrived leaves with no key, or with another row's. They are fetched anew. */
function unfitRows({ subscriber, stored }: MappedTable, key: string[]): string[] {
  if (key.length === 0 || stored.data.suspicions.length === 0) return [];
  const unfilled = key.filter((name) => !columnNamed(subscriber, name)?.notNull).map((name) => `${identifier(name)} is null`);
  const existing = lookupKey(subscriber);
  if (existing.length > 0 && existing.every((name) => key.includes(name))) return unfilled;
  const list = identifiers(key);
  return [...unfilled, `(${list}) in (select ${list} from ${ownRows(subscriber)} group by ${list} having count(*) > 1)`];
}
