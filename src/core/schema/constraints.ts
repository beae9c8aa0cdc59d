import type { Context } from '../model/context.ts';
import { onRows } from '../model/effect.ts';
import { type Operation, onSubscriber } from '../model/proposal.ts';
import { mirrors } from '../model/spec.ts';
import { type Column, type Constraint, columnNamed, lookupKey, primaryKey, sameNames, type Table } from '../model/structure.ts';
import { suspectRows } from '../model/suspicion.ts';
import { type MappedTable, mappedColumns } from '../model/table-pair.ts';
import { identifier, qualified } from '../sql/quote.ts';
import { alterTable, BRIEF_LOCK, definerOf, OWNERS_RULE } from './alter-table.ts';
import { around, keyBlockers } from './dependents.ts';
import { type Difference, type Fix, type Harm, harmless } from './difference.ts';
import { hasIdentityMismatch } from './keys.ts';
import { hasColumn, refusalOn, relationsOf } from './queued-changes.ts';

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

export function keyColumnsOf(table: Table): string[] {
  return [...lookupKey(table), ...(primaryKey(table)?.columns ?? [])];
}

export function dropNotNull(context: Context, { subscriber }: MappedTable, column: Column): Operation {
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
export function findStricterConstraints(context: Context, pair: MappedTable): Difference[] {
  return stricterRules(context, pair).map((rule) => ({
    kind: 'stricter-constraint',
    table: pair.name,
    column: rule.column,
    text: rule.shared
      ? `The source has dropped ${rule.description} from ${pair.name}.`
      : `Only the subscriber's ${pair.name} has ${rule.description}.`,
    harm: harmOfRule(rule),
    // A rule that only the subscriber ever had is to be dropped only while it is what stalls the stream.
    fix: rule.shared || rule.isCause ? dropRule(context, pair, rule) : undefined,
  }));
}

function harmOfRule({ shared, stopsStream, isCause, lift }: StricterRule): Harm {
  const code = 'constraint-stricter';
  if (!stopsStream) return harmless(code, 'Apply does not check it.');
  const effect = isCause ? 'The stream is stalled on a change to this table.' : 'A row that breaks it stops the stream.';
  if (shared || isCause) return { code, severity: 'warning', effect };
  const remedy = `Unless the source never holds such a row, run on the subscriber: ${lift.statements[0]};`;
  return { code, severity: 'info', effect, remedy };
}

function dropRule({ dialect }: Context, { source }: MappedTable, { lift, shared, stopsStream, unique }: StricterRule): Fix {
  const merged = suspectRows(source.oid, 'settled-collision', { name: 'rows that collided on a dropped constraint were merged' });
  return {
    kind: 'drop-constraint',
    cause: 'source-changed',
    hazards: shared ? [BRIEF_LOCK] : [BRIEF_LOCK, OWNERS_RULE],
    work: lift,
    // The owner's rule was found by reading the stream, which must go on being read for the proposal to stand.
    unblocks: shared && stopsStream,
    before: unique && dialect.traits.settlesCollisions ? onRows(merged) : [],
  };
}
