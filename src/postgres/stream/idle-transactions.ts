import * as z from 'zod';
import type { Situation } from '../../core/situation.ts';
import { ownRows } from '../../core/sql/quote.ts';
import { columnNamed, lookupKey, sameNames, type Table } from '../../core/structure.ts';
import type { Session } from '../session.ts';
import { hasUnroutable } from './collisions.ts';
import type { Relation } from './events.ts';
import { hasMisfit } from './misfit-values.ts';
import { asArrays, keysOf, keyTable, matches } from './queued-keys.ts';
import { readTargets } from './targets.ts';
import { type Change, groupByShape, type Transaction } from './transactions.ts';

const findsRow = ({ kind }: Change): boolean => kind === 'update' || kind === 'delete';

/**
 * How many of the first transactions only update or delete rows that the subscriber lacks. Apply commits nothing for
 * those, so its position stays before them while it fails on a later one. The last is never counted: something has failed.
 */
export async function countIdle(session: Session, situation: Situation, queued: Transaction[]): Promise<number> {
  const firstWriter = queued.findIndex(({ changes }) => !changes.every(findsRow));
  const candidates = queued.slice(0, firstWriter < 0 ? -1 : firstWriter);
  const groups = groupByShape(candidates.flatMap(({ changes }) => changes));
  if (groups.length === 0) return 0;
  const relations = groups.map(({ relation }) => relation);
  const targets = await readTargets(session, situation, relations);
  const effective = new Set<Change | undefined>();
  for (const { relation, changes } of groups) {
    const target = targets.named(relation);
    const mayMiss =
      target &&
      (await fits(session, relation, target, changes)) &&
      !(await hasUnroutable(session, target, targets.leaves(target), changes));
    effective.add(changes[mayMiss ? await firstHit(session, target, changes) : 0]);
  }
  const first = candidates.findIndex(({ changes }) => changes.some((change) => effective.has(change)));
  return first < 0 ? candidates.length : first;
}

/** Apply checks the shape and reads the values before it looks for the row, so a change that would miss can still fail. */
async function fits(session: Session, relation: Relation, target: Table, changes: Change[]): Promise<boolean> {
  const identity = relation.columns.flatMap(({ name, key }) => (key ? [name] : []));
  if (identity.length === 0 || !sameNames(identity, lookupKey(target))) return false;
  for (const { name } of relation.columns) {
    const column = columnNamed(target, name);
    const values = changes.flatMap(({ before, after }) => (before ?? after)?.get(name) ?? []);
    if (!column || column.generated || (values.length > 0 && (await hasMisfit(session, column, values)))) return false;
  }
  return true;
}

/** The place of the first change whose row the subscriber has, or one past the last. */
function firstHit(session: Session, target: Table, changes: Change[]): Promise<number> {
  const key = lookupKey(target);
  const wanted = keysOf(changes, key, ({ before, after }) => before ?? after);
  // Past the reader's limits a change comes without its values, and may well have a row.
  const firstUnknown = wanted.filter(({ place }, index) => place === index).length;
  const query = `select least(min(wanted.place), ${firstUnknown}) from ${keyTable('wanted', key, 1)}
    join ${ownRows(target)} held on ${matches(target, 'wanted', key)}`;
  return session.value(z.number(), query, asArrays(wanted, key));
}
