import { type Context, isAppliedThrough } from '../model/context.ts';
import { addToTable, onColumn, onRows, onTable } from '../model/effect.ts';
import { sideEffect } from '../model/hazard.ts';
import { reached } from '../model/lsn.ts';
import { approve } from '../model/remedy.ts';
import { type Column, columnNamed } from '../model/structure.ts';
import { suspectColumn, suspectRows } from '../model/suspicion.ts';
import {
  type ColumnPair,
  isDropped,
  isMapped,
  isStandIn,
  type MappedColumn,
  type MappedTable,
  mappedColumns,
  matchesWholeRows,
  missingValues,
  skipsCopy,
} from '../model/table-pair.ts';
import { isReplicated, type Position } from '../model/table-state.ts';
import { STREAM_TO_REACH_IT } from '../model/waits.ts';
import { identifier, literal, type QualifiedName, qualified } from '../sql/quote.ts';
import { alterTable, BRIEF_LOCK, definerOf, UNUSUAL_TYPE } from './alter-table.ts';
import { columnType } from './change-type.ts';
import { isPlainType } from './column-types.ts';
import { typeObstacle } from './custom-types.ts';
import type { Difference, Fix } from './difference.ts';
import { hasColumn, relationsOf } from './queued-changes.ts';
import { setAside } from './rename-columns.ts';

export function missingColumns(pair: MappedTable): ColumnPair[] {
  return pair.columns.filter(({ subscriber }) => !subscriber);
}

/** Does the subscriber have every column that the source sends? */
export function findMissingColumns(context: Context, pair: MappedTable): Difference[] {
  return missingColumns(pair).map((column) => {
    const { name, type } = column.source;
    const remedy = isReplicated(pair.stored)
      ? approve(context, 'add-column, which also gives older rows their value')
      : `Run on the subscriber: ALTER TABLE ${qualified(pair.subscriber)} ADD COLUMN ${identifier(name)} ${type};`;
    return {
      kind: 'missing-column',
      table: pair.name,
      column: name,
      text: `The subscriber's ${pair.name} has no column ${name} (${type}).`,
      harm: { code: 'column-missing', severity: 'critical', remedy },
      fix: addColumn(context, pair, column),
    };
  });
}

/** An enum's label means the same on both sides only while no rename lies between. Without its default, the column is filled. */
function isUsable(context: Context, pair: MappedTable, column: Column, constant: string): boolean {
  if (column.customType === null) return true;
  return !typeObstacle(context, column) && missingValues(context.catalogs.source, pair.source, column.name).has(constant);
}

/** A column that the source's table inherits goes to the subscriber's parent, from which the children get it. */
function tableToAddTo(context: Context, pair: MappedTable, name: string): QualifiedName {
  const parent = pair.source.parents
    .flatMap((oid) => context.pairs.filter(isMapped).find(({ source }) => source.oid === oid) ?? [])
    .find(
      (each) =>
        pair.subscriber.parents.includes(each.subscriber.oid) && missingColumns(each).some(({ source }) => source.name === name),
    );
  return parent ? tableToAddTo(context, parent, name) : definerOf(context, pair.subscriber, undefined);
}

/** What the rows that are older than the column hold on the source. It spares a seeded table's repair from writing them all. */
function likelyValue({ catalogs }: Context, pair: MappedTable, name: string): string | null {
  const [value = null] = missingValues(catalogs.source, pair.source, name);
  return value;
}

/** It is nullable whatever the source says: queued rows may be older than a NOT NULL. */
function addColumn(context: Context, pair: MappedTable, column: ColumnPair): Fix {
  const { source, stored } = column;
  const { attnum, name } = source;
  const isSeeded = context.spec.seeded && !isReplicated(pair.stored);
  const missing = isReplicated(pair.stored)
    ? stored.added?.missing
    : { value: isSeeded ? likelyValue(context, pair, name) : null };
  const constant = missing?.value != null && isUsable(context, pair, source, missing.value) ? missing.value : null;
  const typeKind = context.catalogs.source.type(source.customType)?.kind;
  // A domain may have a default of its own, which older rows would get.
  const noDefault = typeKind === 'domain' ? ' default null' : '';
  const preset = constant === null ? noDefault : ` default ${literal(constant)}`;
  const holder = columnNamed(pair.subscriber, name);
  const dropped = holder && isDropped(pair, holder) ? holder : undefined;
  const relations = relationsOf(context, pair);
  const needsTiming = matchesWholeRows(pair) && constant !== null && !isSeeded;
  const inStream = relations.filter((relation) => hasColumn(relation, name));
  const isTime =
    isAppliedThrough(context, stored.added?.position) || (dropped ? relations.length > 0 : !needsTiming || inStream.length > 0);
  const nameIsBusy =
    holder && !dropped && (isStandIn(pair, name) ? 'its stand-in to be dropped' : 'the column that has this name to be renamed');
  // Rows that the user has said are there were not said to be there with this column in them.
  const isUncopied = skipsCopy(context, pair) && !pair.stored.created;
  const fill = onRows(...suspectColumn(pair.source, attnum, 'unknown-history', { level: 'routine' }));
  const straddles = needsTiming && relations.some((relation) => relation.findsRows && !inStream.includes(relation));
  const clauses = [
    ...(dropped ? [setAside(pair, dropped)] : []),
    `add column ${identifier(name)} ${columnType(context, pair, source)}${preset}`,
  ];
  const table = tableToAddTo(context, pair, name);
  const adding = alterTable(table, ...clauses);
  // No stream needs the default, and the rows keep the value that it gave them.
  const release =
    isSeeded && constant !== null ? alterTable(table, `alter column ${identifier(name)} drop default`).statements : [];

  return {
    kind: 'add-column',
    cause: isPlainType(source) && !dropped ? 'source-added' : 'source-changed',
    hazards: [
      BRIEF_LOCK,
      ...(isPlainType(source) || typeKind === 'enum' ? [] : [UNUSUAL_TYPE]),
      ...(missing ? [] : [sideEffect("Older rows' values cannot be derived. A job fills them in from the source afterwards.")]),
      ...(dropped
        ? [sideEffect(`The subscriber's column of that name, which the source has dropped, is kept under another name.`)]
        : []),
    ],
    work: { ...adding, statements: [...adding.statements, ...release] },
    // A label's rename may be queued behind the transaction that needs this column.
    waitingFor:
      nameIsBusy ||
      typeObstacle(context, source, { anyLabels: relations.length > 0 }) ||
      (isTime ? undefined : STREAM_TO_REACH_IT),
    unblocks: true,
    before: [
      ...(stored.added ? [onColumn(pair, column, { added: { ...stored.added, ours: true } })] : []),
      addToTable(pair, { addingColumns: [{ name, attnum }] }),
      ...(isUncopied ? [onTable(pair, { phase: 'copying' }), ...fill] : []),
      ...onRows(
        ...mayHaveSharedAName(context, pair).flatMap((each) => suspectColumn(pair.source, each.source.attnum, 'reused-name')),
        ...(straddles ? [suspectRows(pair.source.oid, 'keyless-new-column')] : []),
      ),
    ],
    ifApproved: !missing || pair.stored.data.suspicions.some((each) => each.attnum === attnum) ? fill : [],
  };
}

/** The source's new columns, where the stream has yet to reach more than one of them. */
export function queuedTogether(context: Context, pair: MappedTable): ColumnPair[] {
  const workedThrough = context.snapshot.subscriber?.subscription?.workedThrough;
  const isQueued = (position: Position): boolean =>
    !isAppliedThrough(context, position) && !(workedThrough && reached(workedThrough, position.lsn));
  const queued = pair.columns.filter(({ stored: { added } }) => added && isQueued(added.position));
  return queued.length > 1 ? queued : [];
}

/**
 * No catalog shows that a new column was written under another name first. If a later one has that name now, apply gives it
 * those values without an error. Only a stalled transaction that has them all, in the order of their making, rules that out.
 */
function mayHaveSharedAName(context: Context, pair: MappedTable): ColumnPair[] {
  const queued = queuedTogether(context, pair);
  const presence = relationsOf(context, pair).map((relation) => queued.map(({ source }) => hasColumn(relation, source.name)));
  const isInOrder = presence.every((has) => has.every((isThere, index) => !isThere || index === 0 || has[index - 1]));
  return isInOrder && presence.some((has) => has.every(Boolean)) ? [] : queued;
}

/** Whether the column still has the default that we added it with: a constant, or NULL in place of a domain's own. */
export function holdsOurDefault({ stored: { added }, subscriber: { expression } }: MappedColumn): boolean {
  return (
    added?.ours === true && expression !== null && (typeof added.missing?.value === 'string' || /^\(*NULL\b/.test(expression))
  );
}

/** A constant default serves the queued rows that are older than the column. Once they are through, it goes. */
export function findTemporaryDefaults(context: Context, pair: MappedTable): Difference[] {
  return mappedColumns(pair)
    .filter((column) => holdsOurDefault(column) && isAppliedThrough(context, column.stored.added?.position))
    .map(({ subscriber: { name } }) => ({
      kind: 'temporary-default',
      table: pair.name,
      column: name,
      text: `Every row that is older than ${name} has arrived and has its value.`,
      fix: {
        kind: 'release-default',
        cause: 'requested',
        hazards: [BRIEF_LOCK],
        work: alterTable(definerOf(context, pair.subscriber, undefined), `alter column ${identifier(name)} drop default`),
      },
    }));
}
