import type { Context } from '../model/context.ts';
import { grantReplicaRole } from '../model/grants.ts';
import { type Hazard, loss, sideEffect } from '../model/hazard.ts';
import { type Operation, onSubscriber } from '../model/proposal.ts';
import { type Column, columnNamed, type Table } from '../model/structure.ts';
import { identifier, literal, type QualifiedName, qualified } from '../sql/quote.ts';

export const BRIEF_LOCK = sideEffect("Takes a brief exclusive lock on the subscriber's table, and backs off if it is busy.");
export const REWRITE: Hazard = {
  code: 'rewrites-table',
  text: "May rewrite or scan the subscriber's table, which blocks its readers meanwhile.",
};
export const RUNS_SOURCE_SQL: Hazard = {
  code: 'runs-source-sql',
  text: 'Runs SQL text from the source on the subscriber. Read it first.',
};
export const UNUSUAL_TYPE: Hazard = {
  code: 'runs-source-sql',
  text: "A column's type is neither an ordinary one nor an enum. It may run the source's code, or mean something else here.",
};
export const OWNERS_RULE = loss('drops-object', 'subscriber', "The source never had this rule: it is the subscriber's owner's.");
export const OLD_NAME_FAILS = sideEffect('Queries on the subscriber that use the old name fail afterwards.');
/** For a statement that rewrites or scans a table. */
export const SLOW_MS = 120_000;
/** As for apply itself, the subscriber's triggers and cascades do not fire. */
export const AS_REPLICA = 'set local session_replication_role = replica';

/** One ALTER TABLE for each clause. */
export function alterTable(table: QualifiedName, ...clauses: string[]): Operation {
  return { ...onSubscriber(...clauses.map((clause) => `alter table ${qualified(table)} ${clause}`)), approvalKey: clauses };
}

/** The table in which a column of the subscriber's can be changed: a partition or a child has it only through its ancestor. */
export function definerOf({ catalogs }: Context, table: Table, column: Column | undefined): QualifiedName {
  const climb = (child: Table): Table => {
    const parents = child.parents.flatMap((oid) => catalogs.subscriber.table(oid) ?? []);
    const parent = column && parents.find((each) => columnNamed(each, column.name));
    return parent ? climb(parent) : child;
  };
  return table.partitionOf?.ancestors.at(-1) ?? climb(table);
}

/** What must come before rows of the subscriber's table are written, or why they cannot be. */
export function asReplica({ snapshot, catalogs }: Context, table: Table): { statements: string[]; waitingFor?: string } {
  const { subscriber } = snapshot;
  if (!subscriber || subscriber.bypassesTriggers) return { statements: [AS_REPLICA] };
  if (!catalogs.subscriber.withPartitions(table).some(({ firesTriggers }) => firesTriggers)) return { statements: [] };
  const grant = grantReplicaRole(subscriber);
  return { statements: [], waitingFor: `the right to keep triggers and cascades from firing. Run on the subscriber: ${grant}` };
}

/** One statement that runs `first`, and `otherwise` if the table's rows or types do not allow that. */
export function orElse(first: string[], otherwise: string[]): string {
  const unfit =
    'data_exception or integrity_constraint_violation or cannot_coerce or datatype_mismatch or undefined_column or undefined_object';
  return `do ${literal(`begin ${first.join('; ')}; exception when ${unfit} then ${otherwise.join('; ')}; end`)}`;
}

/** Renames that may swap names go through spare ones. */
export function inSafeOrder(
  renames: { from: string; to: string }[],
  spareName: (name: string) => string,
): { from: string; to: string }[] {
  if (!renames.some(({ to }) => renames.some(({ from }) => from === to))) return renames;
  return [
    ...renames.map(({ from }) => ({ from, to: spareName(from) })),
    ...renames.map(({ from, to }) => ({ from: spareName(from), to })),
  ];
}

/** Even with IF NOT EXISTS this needs CREATE on the database, so it is left out for schemas that are there. */
export function createSchemas({ catalogs }: Context, objects: QualifiedName[]): string[] {
  const missing = objects.map(({ schema }) => schema).filter((schema) => !catalogs.subscriber.structure.schemas.includes(schema));
  return [...new Set(missing)].map((schema) => `create schema if not exists ${identifier(schema)}`);
}
