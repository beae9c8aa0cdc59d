import type { Context } from '../model/context.ts';
import { type Definition, is, isAttribute, isIndexed, underSearchPath } from '../model/definition.ts';
import type { Graphs } from '../model/definition-graph.ts';
import { digest } from '../model/digest.ts';
import { isLoadedAndIdle } from '../model/first-copy.ts';
import { type Operation, onSubscriber } from '../model/proposal.ts';
import { isMapped } from '../model/table-pair.ts';
import { definerOf, SLOW_MS } from '../schema/alter-table.ts';
import { around, columnBlockers, dropAll, isLookupKey, isMirrored } from '../schema/dependents.ts';
import { creation } from '../schema/prerequisites.ts';
import { identifier, qualified } from '../sql/quote.ts';
import type { MirrorChange } from './changes.ts';
import { hasSamePartitions, type Scope } from './scope.ts';

/** How a change is made, or what keeps it from ever being made. */
export type ChangeSql = { work: Operation; waitingFor?: string | undefined } | { blocker: Definition };

export function inBackground(...statements: string[]): Operation {
  return { ...onSubscriber(...statements), background: true };
}

const inTransaction = (statements: string[]): Operation => ({ ...onSubscriber(...statements), timeoutMs: SLOW_MS });

/**
 * For a rule that PostgreSQL can only add by scanning the table under a lock that holds up apply. Cut off at the end of each check,
 * a long scan would hold it up again and again, and never end.
 */
function scanning({ create, searchPath }: Definition): Operation {
  const [statement, ...more] = create;
  if (!statement || more.length > 0 || searchPath) return inTransaction(create);
  return { ...inBackground(statement), blocksTable: true };
}

export function sqlFor(context: Context, scope: Scope, change: MirrorChange): ChangeSql {
  switch (change.action) {
    case 'create':
      return { work: create(context, scope, change.wanted) };
    case 'drop':
      return drop(context, scope, change.existing);
    case 'rename':
      return rename(context, scope, change.wanted, change.existing);
    case 'replace':
      return replace(context, scope, change.wanted, change.existing);
    case 'complete':
      return { work: complete(change.wanted, change.existing) };
  }
}

function addNotValid(constraint: Definition): string[] {
  return underSearchPath(constraint, [
    `alter table ${constraint.on} add constraint ${constraint.name} ${constraint.clause} not valid`,
  ]);
}

/** Makes it in one step. A constraint that is NOT VALID on the source stays so, since older rows may break it. */
export function createAtOnce(wanted: Definition): string[] {
  return wanted.kind === 'constraint' && is(wanted, 'invalid') ? addNotValid(wanted) : wanted.create;
}

/** Whatever reads a table's rows does so under a lock that lets apply go on, where PostgreSQL has a way. */
function create(context: Context, { source, pairs }: Scope, wanted: Definition): Operation {
  const { kind, name, on, clause, using } = wanted;
  if (kind === 'population') return inBackground(wanted.create.join());
  if (kind === 'not null' && !is(wanted, 'invalid') && source.root(wanted).kind === 'table') return scanning(wanted);
  if (!on) return inTransaction(creation(source, wanted));
  const { oid } = source.root(wanted);
  const [pair, table] = [pairs.get(oid), context.catalogs.source.table(oid)];
  const existing = table && (context.catalogs.subscriber.named(table) ?? table);
  const index = (how: string, only = ''): string =>
    `create ${is(wanted, 'unique') ? 'unique ' : ''}index ${how}${name} on ${only}${on} ${using}`;
  if (is(wanted, 'invalid') || is(wanted, 'check')) return inTransaction(addNotValid(wanted));
  if (!existing?.partitioning) {
    if (using) return inBackground(...(wanted.searchPath ?? []), index(isLoadedAndIdle(context, pair) ? '' : 'concurrently '));
    if (is(wanted, 'foreign')) return inTransaction(addNotValid(wanted));
    return kind === 'constraint' ? scanning(wanted) : inTransaction(wanted.create);
  }
  // As pg_dump does it: the parent's index is empty, and each partition's is built by itself and attached.
  if (!pair || !hasSamePartitions(context, pair) || is(wanted, 'foreign'))
    return kind === 'constraint' || kind === 'index' ? scanning(wanted) : inTransaction(wanted.create);
  const onParent = kind === 'index' ? index('', 'only ') : `alter table only ${on} add constraint ${name} ${clause}`;
  return inTransaction(underSearchPath(wanted, [onParent]));
}

function complete(wanted: Definition, existing: Definition): Operation {
  const { on, name, clause = '' } = wanted;
  if (existing.kind !== 'index') return inBackground(`alter table ${on} validate constraint ${name}`);
  const timing = / DEFERRABLE( INITIALLY DEFERRED)?$/.exec(clause)?.[0] ?? '';
  return inTransaction([
    `alter table ${on} add constraint ${name} ${is(wanted, 'primary') ? 'primary key' : 'unique'} using index ${name}${timing}`,
  ]);
}

/** What the mirror brought goes with it, and comes back if the source still has it. What is the subscriber's own keeps it. */
export function drop(context: Context, { subscriber }: Graphs, existing: Definition, gone: Definition[] = []): ChangeSql {
  const dependents = subscriber.withDependents([existing]).filter((each) => each !== existing && !gone.includes(each));
  const goesAlong = (each: Definition): boolean =>
    isAttribute(each) || is(each, 'inherited') || isMirrored(context, each) || subscriber.root(each) === existing;
  const blocker = dependents.find((each) => !goesAlong(each));
  if (blocker) return { blocker };
  const user = dependents.find((each) => each.kind === 'table' || (existing.kind !== 'table' && isLookupKey(subscriber, each)));
  const isInUse = user ?? (isIndexed(existing) && isLookupKey(subscriber, existing) ? subscriber.root(existing) : undefined);
  return {
    work: inTransaction([...dropAll(dependents), ...existing.drop]),
    waitingFor: isInUse && `${isInUse.label} to do without it`,
  };
}

function rename(context: Context, { subscriber }: Scope, wanted: Definition, existing: Definition): ChangeSql {
  const holder = wanted.kind === 'not null' ? undefined : subscriber.namesake(wanted);
  if (holder && !isMirrored(context, holder) && !is(holder, 'primary', 'inherited')) return { blocker: holder };
  // Two may have swapped their names. The one that steps aside is renamed or dropped in the next round.
  const aside = holder?.rename ? [`${holder.rename}replorch_${digest(holder.id)}`] : [];
  return {
    work: inTransaction([...aside, `${existing.rename}${wanted.name}`]),
    waitingFor: holder && !holder.rename ? `${holder.label} to be dropped` : undefined,
  };
}

function replace(context: Context, scope: Scope, wanted: Definition, existing: Definition): ChangeSql {
  if (altersInPlace(wanted, existing)) return { work: inTransaction(wanted.alter ?? []) };
  if (isAttribute(existing) || existing.kind === 'default') {
    const goesFirst = ['setting', 'grant'].includes(existing.kind) || is(wanted, 'invalid');
    return { work: inTransaction([...(goesFirst ? existing.drop : []), ...wanted.create]) };
  }
  const tables = scope.subscriber.withDependents([existing]).filter((each) => each.kind === 'table' && each !== existing);
  if (tables.length > 0) return replaceColumnsType(context, scope, wanted, existing, tables);
  const statements = [...(existing.kind === 'table' ? existing.drop : []), ...wanted.create];
  return { work: inTransaction(around(context, [existing], statements, [existing])) };
}

export function altersInPlace(wanted: Definition, existing: Definition): boolean {
  return wanted.kind === existing.kind && wanted.alter !== undefined && (wanted.shape ?? '').startsWith(existing.shape ?? '');
}

/** An enum loses a label only by being swapped for a new type of the same name, and so it is done here too. */
function replaceColumnsType(
  context: Context,
  scope: Scope,
  wanted: Definition,
  existing: Definition,
  tables: Definition[],
): ChangeSql {
  const { subscriber } = scope;
  const pairs = context.pairs.filter(isMapped);
  const linked = new Set(
    pairs.flatMap((pair) => context.catalogs.subscriber.withPartitions(pair.subscriber)).map(({ oid }) => oid),
  );
  const usesItself = (table: Definition): boolean => table.needs.includes(existing.id);
  const blocker = tables.find(
    (table) => existing.kind !== 'type' || context.spec.mirror !== 'all' || !linked.has(table.oid ?? 0) || !usesItself(table),
  );
  if (blocker) return { blocker };
  const columns = pairs.flatMap(({ subscriber: table }) =>
    table.columns
      .filter(
        (column) =>
          column.customType === existing.oid &&
          !column.generated &&
          qualified(definerOf(context, table, column)) === qualified(table),
      )
      .map((column) => ({ table, column })),
  );
  const old = `replorch_${digest(existing.id)}`;
  const blockers = [
    ...subscriber.dependents(existing).filter((each) => each.kind !== 'table' && !isLookupKey(subscriber, each)),
    ...columns.flatMap(({ table, column }) => columnBlockers(context, table, column.name, 'convert')),
  ];
  const converted = columns.map(
    ({ table, column: { name, type } }) =>
      `alter table ${qualified(table)} alter column ${identifier(name)} type ${type} using ${identifier(name)}::text::${type}`,
  );
  const statements = [
    `${existing.rename}${old}`,
    ...wanted.create,
    ...converted,
    `drop type ${identifier(existing.schema ?? '')}.${old}`,
  ];
  return { work: inTransaction(around(context, blockers, statements)) };
}
