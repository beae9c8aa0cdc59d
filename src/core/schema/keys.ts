import type { Level } from '../model/action.ts';
import { type Context, isAppliedThrough, STREAM_TO_REACH_IT } from '../model/context.ts';
import { is } from '../model/definition.ts';
import { graphsOf } from '../model/definition-graph.ts';
import { type Effect, onRows } from '../model/effect.ts';
import { critical, type Finding, info } from '../model/finding.ts';
import { loss } from '../model/hazard.ts';
import { mirrorLevel } from '../model/policy.ts';
import type { Proposal, Trial } from '../model/proposal.ts';
import { approve } from '../model/remedy.ts';
import { mirrors } from '../model/spec.ts';
import type { RelationMessage } from '../model/stalled-transaction.ts';
import { type Constraint, columnNamed, lookupKey, primaryKey, sameNames, type Table } from '../model/structure.ts';
import { suspectRows } from '../model/suspicion.ts';
import {
  type ColumnPair,
  isDropped,
  isMapped,
  isStandIn,
  keepsExtraRows,
  type MappedTable,
  originOfExtraRows,
  sourceNames,
  type TablePair,
} from '../model/table-pair.ts';
import { supports } from '../model/versions.ts';
import { freeName, identifier, identifiers, literal, ownRows, type QualifiedName, qualified } from '../sql/quote.ts';
import { asReplica, REWRITE, RUNS_SOURCE_SQL, SLOW_MS } from './alter-table.ts';
import { around, keyBlockers } from './dependents.ts';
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
  const held = subscriber.constraints.find((each) => isUniqueKey(each) && sameNames(each.columns, lookupKey(subscriber)));
  const wasShared = pair.stored.sharedConstraints.some(({ name }) => name === held?.name);
  const isGone = held !== undefined && wasShared && !source.constraints.some((each) => isSameRule(pair, each, held));
  return isGone || key.some((name) => !columnNamed(source, name));
}

/** Do both sides find a row by the same columns? */
export function checkIdentity(context: Context): Finding[] {
  const describe = (names: string[]): string => (names.length > 0 ? `(${names.join(', ')})` : 'no key');
  const pairs = context.pairs.filter(isMapped);
  const mismatches = pairs.filter(hasIdentityMismatch).map(({ name: table, source, subscriber }) => {
    const message = `${table} has ${describe(lookupKey(source))} on the source and ${describe(lookupKey(subscriber))} on the subscriber, so changes can miss their row or stop the stream.`;
    return critical(
      'identity-mismatch',
      message,
      approve(context, "change-key, which gives the subscriber's table the source's key"),
      { table },
    );
  });
  return [...mismatches, ...pairs.flatMap((pair) => checkGeneratedKey(context, pair))];
}

/** From 18 on the source itself refuses such changes, which is a finding of its own. */
function checkGeneratedKey({ snapshot }: Context, { name: table, source }: MappedTable): Finding[] {
  const column = source.identityColumns.find((name) => columnNamed(source, name)?.generated);
  if (column === undefined || supports(snapshot.source, 'publishedGeneratedColumns')) return [];
  const message = `The replica identity of ${table} holds the generated column ${column}, which is not sent. Inserts arrive, but an UPDATE or DELETE stops the stream until the table is detached and repaired.`;
  const remedy = `Make another unique index the replica identity, or run on the source: ALTER TABLE ${qualified(source)} REPLICA IDENTITY FULL;`;
  return [info('identity-mismatch', message, remedy, { table, column })];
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
export function changeKey(context: Context, pair: MappedTable): Proposal[] {
  if (!hasIdentityMismatch(pair)) return [];
  const { source, subscriber, stored } = pair;
  const key = source.identityColumns;
  if (key.length === 0 && context.dialect.traits.needsKey) return [];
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
  const suspect = (level: Level): Effect[] => onRows(suspectRows(source.oid, 'the key changed', { level, leftovers: 'deleted' }));
  return [
    {
      kind: 'change-key',
      level: isOwners || (unfit.length > 0 && holdsOthersData) ? 'manual' : generated.level,
      table: pair.name,
      reason: `The source finds rows by ${key.length > 0 ? `(${key.join(', ')})` : 'all their columns'}, and the subscriber by (${lookupKey(subscriber).join(', ')}).`,
      hazards: [
        REWRITE,
        ...(generated.statements.length > 0 ? [RUNS_SOURCE_SQL] : []),
        ...(unfit.length > 0
          ? [
              loss(
                'deletes-rows',
                originOfExtraRows(context, pair),
                'Rows that lack the new key or share it are removed, and then fetched from the source again.',
              ),
            ]
          : []),
      ],
      work: { role: 'subscriber', statements, timeoutMs: SLOW_MS, approvalKey: [key, unfit.length, ...generated.statements] },
      waitingFor: lacking ? `the column ${lacking}` : isTime ? replica.waitingFor : STREAM_TO_REACH_IT,
      trials: generated.trials,
      unblocks: true,
      before: suspect('follow'),
      ifApproved: unfit.length > 0 ? suspect('routine') : [],
    },
  ];
}

/**
 * A mirror adds generated columns only once the tables have followed a migration, so one that the new key needs is added with
 * the key. Without a mirror it is `awaited`: that takes an approval of its own.
 */
function generatedKeyColumns(
  context: Context,
  { source, subscriber, columns }: MappedTable,
): { statements: string[]; level: Level; trials?: Trial[]; awaited?: string } {
  const missing = source.columns
    .filter((column) => column.generated && source.identityColumns.includes(column.name))
    .filter((column) => !columnNamed(subscriber, column.name) && !columns.some((each) => each.source === column));
  if (missing.length === 0) return { statements: [], level: 'follow' };
  const graphs = mirrors(context.spec) ? graphsOf(context) : undefined;
  const wanted = missing.flatMap(({ attnum }) => graphs?.source.get(`pg_class/${source.oid}/${attnum}`) ?? []);
  // The expression names the table's other columns as the source now does.
  const areAlike = columns.every((column) => column.source.name === column.subscriber?.name);
  if (
    !graphs ||
    !areAlike ||
    wanted.length < missing.length ||
    wanted.some((each) => is(each, 'inherited') || refusalOf(context, each))
  )
    return { statements: [], level: 'follow', awaited: missing[0]?.name };
  const needs = prerequisites(graphs, wanted);
  const statements = [...needs, ...wanted.flatMap(({ create }) => create)];
  return { statements, level: mirrorLevel(context.spec), trials: wanted.flatMap((each) => trialOf(each, needs)) };
}

/** Conditions for the rows that a history which never arrived leaves with no key, or with another row's. They are fetched anew. */
function unfitRows({ subscriber, stored }: MappedTable, key: string[]): string[] {
  if (key.length === 0 || stored.data.suspicions.length === 0) return [];
  const unfilled = key.filter((name) => !columnNamed(subscriber, name)?.notNull).map((name) => `${identifier(name)} is null`);
  const held = lookupKey(subscriber);
  if (held.length > 0 && held.every((name) => key.includes(name))) return unfilled;
  const list = identifiers(key);
  return [...unfilled, `(${list}) in (select ${list} from ${ownRows(subscriber)} group by ${list} having count(*) > 1)`];
}

/** Gives a table that has no primary key the source's replica identity, whose columns it calls `key`. */
export function keyStatements(
  source: Table,
  target: Pick<Table, 'schema' | 'name' | 'constraints' | 'identity' | 'partitioning'>,
  key = source.identityColumns,
): string[] {
  const alter = `alter table ${qualified(target)}`;
  if (key.length === 0) return [`${alter} replica identity full`];
  if (sameNames(source.identityColumns, primaryKey(source)?.columns ?? [])) {
    return [
      `${alter} add primary key (${identifiers(key)})`,
      ...(target.identity === 'default' ? [] : [`${alter} replica identity default`]),
      ...(target.identity === 'index' && target.partitioning ? [defaultPartitionIdentities(target)] : []),
    ];
  }
  const existing = target.constraints.find(
    ({ kind, plain, deferrable, columns }) => plain && kind !== 'index' && !deferrable && sameNames(columns, key),
  );
  const index =
    existing?.name ?? freeName(target.name, '_identity', (name) => target.constraints.some((each) => each.name === name));
  return [
    `${alter} ${key.map((name) => `alter column ${identifier(name)} set not null`).join(', ')}`,
    ...(existing ? [] : [`create unique index ${identifier(index)} on ${qualified(target)} (${identifiers(key)})`]),
    `${alter} replica identity using index ${identifier(index)}`,
    ...(target.partitioning ? [partitionIdentities(target, target)] : []),
  ];
}

/**
 * A partition inherits its parent's indexes but not its replica identity, and apply finds a row by the partition's. This gives
 * the partitions at or below `top` the identity of `root`, if that is an index. The server has chosen their indexes' names.
 */
export function partitionIdentities(root: QualifiedName, top: QualifiedName): string {
  return runEach(`select format('alter table %s replica identity using index %I', own.indrelid::regclass, c.relname)
    from pg_index root, pg_partition_tree(root.indexrelid) tree
    join pg_index own on own.indexrelid = tree.relid join pg_class c on c.oid = tree.relid
    where root.indrelid = ${literal(qualified(root))}::regclass and root.indisreplident and tree.isleaf
      and own.indrelid in (select relid from pg_partition_tree(${literal(qualified(top))}))`);
}

/** Undoes that, for when the primary key is to find rows again. */
function defaultPartitionIdentities(root: QualifiedName): string {
  return runEach(`select format('alter table %s replica identity default', c.oid::regclass)
    from pg_partition_tree(${literal(qualified(root))}) tree join pg_class c on c.oid = tree.relid where c.relreplident = 'i'`);
}

/** Runs the statements that a query gives. */
function runEach(query: string): string {
  return `do ${literal(`declare statement text; begin foreach statement in array array(${query}) loop execute statement; end loop; end`)}`;
}
