import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import type { Backlog, Conflict, Shape } from '../../core/backlog.ts';
import type { Lsn } from '../../core/lsn.ts';
import { droppedColumns, type Pair, twinColumns } from '../../core/pair.ts';
import type { Situation } from '../../core/situation.ts';
import { slotOf } from '../../core/stream-position.ts';
import { type Column, type TypeShape, typeShapeSchema } from '../../core/structure.ts';
import { rowsOf } from '../catalog/server.ts';
import { elementOf, typeShapeFields } from '../catalog/structure.ts';
import type { Connections } from '../connections.ts';
import type { Driver } from '../driver.ts';
import type { Session } from '../session.ts';
import { findConflicts, hasUnroutable } from './collisions.ts';
import type { Relation } from './events.ts';
import { countIdle } from './idle-transactions.ts';
import { ANY_TEXT, hasMisfit } from './misfit-values.ts';
import { peek } from './peek.ts';
import { readTargets } from './targets.ts';
import { type Change, groupByShape, type Transaction } from './transactions.ts';

const FIRST_TIMEOUT_MS = 3000;
const LONGEST_TIMEOUT_MS = 5 * 60_000;
const LEFT_FOR_THE_REST_MS = 8000;

/** Decoding a huge transaction costs the source real work, and a stalled stream does not change, so a peek is kept. */
const peeks = new LRUCache<string, Transaction[]>({
  maxSize: 100_000,
  sizeCalculation: (transactions) => transactions.reduce((sum, { changes }) => sum + changes.length, 1000),
  ttl: 60_000,
});
const failures = new LRUCache<string, { timeoutMs: number; retryAt: number; error: unknown }>({ max: 1000 });

export async function readBacklog(driver: Driver, connections: Connections, situation: Situation): Promise<Backlog | undefined> {
  const readApplied = (): Promise<Lsn> => connections.use('subscriber', (session) => driver.readApplied(session, situation));
  const applied = await readApplied();
  const translate = driver.protocol.translator?.(situation) ?? ((change: Change): Change[] => [change]);
  const queued = (await cachedPeek(driver, connections, situation, applied)).map((transaction) => ({
    ...transaction,
    changes: transaction.changes.flatMap(translate),
  }));
  const isAbsorbed = driver.protocol.absorbsCollisions?.(situation) ?? false;
  const idle = await connections.use('subscriber', (session) => countIdle(session, situation, queued));
  const transactions = queued.slice(idle);
  const [stalled] = transactions;
  if (!stalled) return undefined;

  // Apply starts again before the idle transactions, so one shape of the subscriber's tables must fit them too.
  const groups = groupByShape(queued.slice(0, idle + 1).flatMap(({ changes }) => changes));
  const relations = groups.map(({ relation }) => relation);
  const typeOf = await connections.use('source', (session) => readTypes(session, relations));
  const backlog = await connections.use('subscriber', async (session) => {
    const targets = await readTargets(session, situation, relations);
    const shapes: Shape[] = [];
    for (const { relation, changes } of groups) {
      const target = targets.named(relation);
      const unroutable = target !== undefined && (await hasUnroutable(session, target, targets.leaves(target), changes));
      const findsRows = changes.some(({ kind }) => kind === 'update' || kind === 'delete');
      const columns = describeColumns(situation, relation, changes, typeOf);
      const pair = situation.pairs.find(({ subscriber }) => target && subscriber?.oid === target.oid);
      const guessed = pair ? columnsOfGuessedType(pair, relation) : [];
      for (const column of [...guessed, ...(pair ? droppedColumns(pair) : [])]) {
        const values = changes.flatMap(({ after }) => after?.get(column.name) ?? []);
        const described = columns.find(({ name }) => name === column.name);
        if (described && (await hasMisfit(session, column, values))) Object.assign(described, { type: ANY_TEXT, misfit: true });
      }
      shapes.push({ ...relation, columns, findsRows, target, unroutable });
    }
    const conflicts: Conflict[] = [];
    for (const target of new Set(shapes.flatMap((shape) => shape.target ?? []))) {
      const hits = ({ changes }: Transaction): Change[] =>
        changes.filter(
          ({ kind, relation }) =>
            relation.name === target.name && relation.schema === target.schema && !(isAbsorbed && kind === 'insert'),
        );
      conflicts.push(...(await findConflicts(session, target, transactions.flatMap(hits), hits(stalled).length)));
    }
    return { lsn: stalled.lsn, endLsn: stalled.endLsn, xid: stalled.xid, followsIdle: idle > 0, shapes, conflicts };
  });
  // If apply has moved meanwhile, the rows that seem to be in the way are the transaction's own.
  return (await readApplied()) === applied ? backlog : undefined;
}

async function cachedPeek(driver: Driver, connections: Connections, situation: Situation, applied: Lsn): Promise<Transaction[]> {
  const { memory } = situation;
  const key = [connections.access.linkId, memory.subscriptionOid, applied, slotOf(situation)?.confirmedLsn].join(' ');
  const cached = peeks.get(key);
  if (cached) return cached;
  const failure = failures.get(key);
  if (failure && Date.now() < failure.retryAt) throw failure.error;
  const wantedMs = Math.min(failure ? failure.timeoutMs * 3 : FIRST_TIMEOUT_MS, LONGEST_TIMEOUT_MS);
  const timeoutMs = Math.max(1000, Math.min(wantedMs, connections.remainingMs - LEFT_FOR_THE_REST_MS));
  const startedAt = Date.now();
  try {
    const transactions = await connections.apart('source', { statementTimeoutMs: timeoutMs }, (session) =>
      peek(session, driver.protocol, situation, applied),
    );
    if (transactions.length > 0) peeks.set(key, transactions);
    return transactions;
  } catch (error) {
    // The source gets as much rest as the failed peek cost it.
    failures.set(key, { timeoutMs, retryAt: 2 * Date.now() - startedAt, error });
    throw error;
  }
}

type TypeLookUp = (column: Relation['columns'][number]) => TypeShape | undefined;

async function readTypes(session: Session, relations: Relation[]): Promise<TypeLookUp> {
  const wanted = relations.flatMap(({ columns }) => columns.flatMap(({ type }) => type ?? []));
  const query = rowsOf(`
    select distinct t.oid::int8, ${typeShapeFields('wanted.modifier')} from unnest($1::oid[], $2::int[]) wanted(oid, modifier)
    join pg_type t on t.oid = wanted.oid join pg_type e on e.oid = ${elementOf('t')}`);
  const values = [wanted.map(({ oid }) => oid), wanted.map(({ modifier }) => modifier)];
  const found = await session.value(z.array(typeShapeSchema.extend({ oid: z.number() })), `select ${query}`, values);
  return ({ type }) => found.find(({ oid, modifier }) => oid === type?.oid && modifier === type.modifier);
}

/** The subscriber's new columns for which the stream names no type. An earlier column may have had the name. */
function columnsOfGuessedType(pair: Pair, relation: Relation): Column[] {
  const untyped = relation.columns.flatMap(({ name, type }) => (type ? [] : [name]));
  return twinColumns(pair).flatMap(({ subscriber, known }) =>
    known.arrival && untyped.includes(subscriber.name) ? [subscriber] : [],
  );
}

/** Of the values, only enum labels leave this folder: they are catalog names. */
function describeColumns({ catalogs }: Situation, relation: Relation, changes: Change[], typeOf: TypeLookUp): Shape['columns'] {
  return relation.columns.map((column) => {
    const { name, key } = column;
    // Where the stream names no types, the column of that name that the source has now is the best that is known.
    const current = column.type ? undefined : catalogs.source.table(relation.oid)?.columns.find((each) => each.name === name);
    const type = typeOf(column) ?? current;
    const isEnum = catalogs.source.type(type?.customType)?.kind === 'enum';
    const values = isEnum ? changes.flatMap(({ before, after }) => [before?.get(name) ?? [], after?.get(name) ?? []].flat()) : [];
    const labels = [...new Set(type?.isArray ? values.flatMap(arrayElements) : values)];
    return { name, key, type, labels, sendsNull: changes.some(({ after }) => after?.get(name) === null) };
  });
}

/** The elements of an array as PostgreSQL prints it, at any depth, without its NULLs. */
export function arrayElements(text: string): string[] {
  const tokens = text.slice(text.indexOf('{')).match(/"(?:[^"\\]|\\.)*"|[^{},"]+/gs) ?? [];
  return tokens.flatMap((token) =>
    token === 'NULL' ? [] : token.startsWith('"') ? token.slice(1, -1).replace(/\\(.)/gs, '$1') : token,
  );
}
