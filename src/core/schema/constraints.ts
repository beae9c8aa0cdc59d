import type { Context } from '../model/context.ts';
import { onRows } from '../model/effect.ts';
import { type Finding, info, warning } from '../model/finding.ts';
import { loss } from '../model/hazard.ts';
import { type Operation, onSubscriber, type Proposal } from '../model/proposal.ts';
import { approve, NO_REMEDY } from '../model/remedy.ts';
import { mirrors } from '../model/spec.ts';
import { type Column, type Constraint, columnNamed, lookupKey, primaryKey, sameNames, type Table } from '../model/structure.ts';
import { suspectRows } from '../model/suspicion.ts';
import { isDropped, isMapped, type MappedTable, mappedColumns } from '../model/table-pair.ts';
import { identifier, qualified } from '../sql/quote.ts';
import { alterTable, BRIEF_LOCK, definerOf } from './alter-table.ts';
import { around, keyBlockers } from './dependents.ts';
import { refusesInserts } from './extra-columns.ts';
import { hasIdentityMismatch } from './keys.ts';
import { hasColumn, refusalOn, relationsOf } from './queued-changes.ts';

const OWNERS_RULE = loss('drops-object', 'subscriber', "The source never had this rule: it is the subscriber's owner's.");

export interface StricterRule {
  description: string;
  lift: Operation;
  column?: string;
  /** The source had it too and has let go of it. Otherwise it is the subscriber's owner's own. */
  shared: boolean;
  /** Two rows can collide on it. */
  unique?: boolean;
  /** Apply ignores a foreign key. */
  stopsStream: boolean;
  /** The stream is stalled on a change that breaks it. */
  isCause: boolean;
}

export function stricterRules(context: Context, pair: MappedTable): StricterRule[] {
  return [...stricterConstraints(context, pair), ...stricterColumns(context, pair)];
}

function stricterConstraints(context: Context, pair: MappedTable): StricterRule[] {
  const { subscriber, stored } = pair;
  // The key that rows are found by is changed as a whole, and only when the stream gets there.
  const isKey = ({ plain, columns }: Constraint): boolean =>
    plain && sameNames(columns, lookupKey(subscriber)) && hasIdentityMismatch(pair);
  return pair.extraConstraints.flatMap((constraint) => {
    const { name, kind, definition } = constraint;
    const shared = stored.sharedConstraints.some((each) => each.name === name);
    if (kind === 'index' || constraint.inherited || (kind === 'foreign' && !shared) || isKey(constraint)) return [];
    const collides = context.snapshot.stalled?.conflicts.some(
      (each) => each.target === subscriber.oid && each.constraint === name,
    );
    const lift =
      kind === 'unique-index'
        ? onSubscriber(`drop index ${qualified({ schema: subscriber.schema, name })}`)
        : alterTable(subscriber, `drop constraint ${mirrors(context.spec) ? 'if exists ' : ''}${identifier(name)}`);
    return {
      description: `${name} (${kind === 'unique-index' ? `UNIQUE ${definition}` : definition})`,
      lift: { ...lift, statements: around(context, keyBlockers(context, subscriber, name), lift.statements) },
      shared,
      unique: ['primary', 'unique', 'unique-index'].includes(kind),
      stopsStream: kind !== 'foreign',
      isCause: collides || refusalOn(context, pair)?.constraint === name,
    };
  });
}

function keyColumnsOf(table: Table): string[] {
  return [...lookupKey(table), ...(primaryKey(table)?.columns ?? [])];
}

function dropNotNull(context: Context, { subscriber }: MappedTable, column: Column): Operation {
  // A child may have a NOT NULL of its own on a column that it inherits.
  const definer = definerOf(context, subscriber, column);
  const isInherited = columnNamed(context.catalogs.subscriber.named(definer) ?? subscriber, column.name)?.notNull;
  return alterTable(isInherited ? definer : subscriber, `alter column ${identifier(column.name)} drop not null`);
}

function stricterColumns(context: Context, pair: MappedTable): StricterRule[] {
  const [inKey, refusal] = [keyColumnsOf(pair.subscriber), refusalOn(context, pair)];
  return mappedColumns(pair).flatMap(({ source, subscriber, stored }) => {
    const { name } = subscriber;
    if (!subscriber.notNull || subscriber.identity || inKey.includes(name)) return [];
    // The source may have dropped NOT NULL and set it again, with the rows in between still queued.
    const isCause =
      refusal?.sqlState === '23502' &&
      refusal.column === name &&
      relationsOf(context, pair).every((each) => hasColumn(each, name));
    if (source.notNull && !isCause) return [];
    const lift = dropNotNull(context, pair, subscriber);
    return {
      description: `NOT NULL on ${name}`,
      lift,
      column: source.name,
      shared: stored.wasNotNull === true,
      stopsStream: true,
      isCause,
    };
  });
}

/** Would the subscriber refuse a row that the source accepts? */
export function checkConstraints(context: Context): Finding[] {
  return context.pairs.filter(isMapped).flatMap((pair) =>
    stricterRules(context, pair).map(({ description, column, shared, stopsStream, isCause, lift }) => {
      const subject = { table: pair.name, column };
      const origin = shared
        ? `The source has dropped ${description} from ${pair.name}`
        : `Only the subscriber's ${pair.name} has ${description}`;
      if (!stopsStream) return info('constraint-stricter', `${origin}. Apply does not check it.`, NO_REMEDY, subject);
      const message = `${origin}. ${isCause ? 'The stream is stalled on a change to this table.' : 'A row that breaks it stops the stream.'}`;
      return shared || isCause
        ? warning('constraint-stricter', message, approve(context, 'drop-constraint'), subject)
        : info(
            'constraint-stricter',
            message,
            `Unless the source never holds such a row, run on the subscriber: ${lift.statements[0]};`,
            subject,
          );
    }),
  );
}

/** A rule that only the subscriber ever had is proposed only while it is what stalls the stream. */
export function dropConstraints(context: Context, pair: MappedTable): Proposal[] {
  const merged = suspectRows(pair.source.oid, 'rows that collided on a dropped constraint were merged');
  return stricterRules(context, pair)
    .filter(({ shared, isCause }) => shared || isCause)
    .map(({ description, lift, shared, stopsStream, unique }) => ({
      kind: 'drop-constraint',
      level: shared ? 'follow' : 'manual',
      table: pair.name,
      reason: shared ? `The source has dropped ${description}.` : `The stalled change breaks ${description}.`,
      hazards: shared ? [BRIEF_LOCK] : [BRIEF_LOCK, OWNERS_RULE],
      work: lift,
      // The owner's rule was found by reading the stream, which must go on being read for the proposal to stand.
      unblocks: shared && stopsStream,
      before: unique && context.dialect.traits.settlesCollisions ? onRows(merged) : [],
    }));
}

/** New rows have no value for a column that the source does not send. */
export function relaxExtraColumns(context: Context, pair: MappedTable): Proposal[] {
  return pair.extraColumns
    .filter((column) => refusesInserts(context, pair, column) && !keyColumnsOf(pair.subscriber).includes(column.name))
    .map((column) => ({
      kind: 'drop-constraint',
      level: isDropped(pair, column) ? 'follow' : 'manual',
      table: pair.name,
      reason: `The source does not send ${column.name}, so new rows have no value for it.`,
      hazards: isDropped(pair, column) ? [BRIEF_LOCK] : [BRIEF_LOCK, OWNERS_RULE],
      work: dropNotNull(context, pair, column),
      unblocks: true,
    }));
}
