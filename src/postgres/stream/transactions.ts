import { type Lsn, reached } from '../../core/model/lsn.ts';
import type { Relation, StreamEvent, Tuple } from './events.ts';
import { MalformedMessage } from './message-reader.ts';

/** By column name. A value that was not sent is absent. */
export type Row = Map<string, string | null>;

export interface Change {
  kind: 'insert' | 'update' | 'delete' | 'truncate';
  /** As it was at the time of the change. */
  relation: Relation;
  before: Row | undefined;
  after: Row | undefined;
}

export interface Transaction {
  lsn: Lsn;
  endLsn: Lsn;
  xid: number;
  changes: Change[];
  /** It is too large to keep, so `changes` lacks some. */
  isCut?: boolean;
}

/** Gives each event's changes, to a caller that shows it every event in order. */
export function changeReader(): (event: StreamEvent) => Change[] {
  // A relation is described once, before its first change, and again whenever it has been altered.
  const relations = new Map<number, Relation>();
  const relationOf = (oid: number): Relation => {
    const relation = relations.get(oid);
    if (!relation) throw new MalformedMessage('a change comes before its relation');
    return relation;
  };
  return (event) => {
    if (event.kind === 'relation') relations.set(event.relation.oid, event.relation);
    if (event.kind === 'truncate')
      return event.oids.map((oid) => ({ kind: 'truncate', relation: relationOf(oid), before: undefined, after: undefined }));
    if (!('oid' in event)) return [];
    const relation = relationOf(event.oid);
    return [{ kind: event.kind, relation, before: byName(relation, event.before), after: byName(relation, event.after) }];
  };
}

/** The transactions that change something and commit at or after `applied`. Only the first `whole` events come with none left out. */
export function unappliedTransactions(events: StreamEvent[], applied: Lsn, whole = events.length): Transaction[] {
  const changesOf = changeReader();
  const transactions: Transaction[] = [];
  let open: Omit<Transaction, 'endLsn'> | undefined;

  for (const [place, event] of events.entries()) {
    const changes = changesOf(event);
    open?.changes.push(...changes);
    if (event.kind === 'begin') open = { lsn: event.lsn, xid: event.xid, changes: [] };
    if (event.kind !== 'commit') continue;
    if (open?.changes.length && reached(open.lsn, applied))
      transactions.push({ ...open, endLsn: event.endLsn, ...(place >= whole && { isCut: true }) });
    open = undefined;
  }
  return transactions;
}

/** A relation is sent again after any change to its catalog rows, often with nothing new in it. */
export function groupByShape(changes: Change[]): { relation: Relation; changes: Change[] }[] {
  const signatures = new Map<Relation, string>();
  const groups = new Map<string, { relation: Relation; changes: Change[] }>();
  for (const change of changes) {
    const { relation } = change;
    const signature = signatures.get(relation) ?? JSON.stringify(relation);
    const group = groups.get(signature) ?? { relation, changes: [] };
    group.changes.push(change);
    signatures.set(relation, signature);
    groups.set(signature, group);
  }
  return [...groups.values()];
}

function byName({ columns }: Relation, tuple: Tuple | undefined): Row | undefined {
  if (!tuple) return undefined;
  return new Map(columns.flatMap(({ name }, index) => (tuple[index] === undefined ? [] : [[name, tuple[index]]])));
}
