import { type Level, mildest } from '../model/action.ts';
import type { Catalog } from '../model/catalog.ts';
import type { Context } from '../model/context.ts';
import { DEFINITIONS_TO_BE_READ, graphsOf } from '../model/definition-graph.ts';
import { sideEffect } from '../model/hazard.ts';
import { onSubscriber, type Proposal, type Trial } from '../model/proposal.ts';
import type { Column, CustomType } from '../model/structure.ts';
import { formatTableName } from '../model/table-name.ts';
import { creationLevel, type TablePair } from '../model/table-pair.ts';
import { identifier, literal, qualified } from '../sql/quote.ts';
import { createSchemas, RUNS_SOURCE_SQL } from './alter-table.ts';
import { prerequisites } from './prerequisites.ts';
import { refusalOf, trialOf } from './trials.ts';

/** A custom type that replicated columns use, on both sides. */
export interface TypePair {
  source: CustomType;
  subscriber: CustomType | undefined;
  users: { pair: TablePair; column: Column }[];
}

/** A column's custom type and those that it is built from, each after the ones that it needs. */
export function typesOf(catalog: Catalog, oid: number | null): CustomType[] {
  const type = catalog.type(oid);
  return type ? [...type.uses.flatMap((used) => typesOf(catalog, used)), type] : [];
}

export function typePairs({ spec, pairs, catalogs, state }: Context): TypePair[] {
  const found = new Map<number, TypePair>();
  for (const pair of pairs.filter(({ leaving }) => !leaving)) {
    for (const { source: column, subscriber: held } of pair.columns) {
      // A subscriber that keeps the values as text has no need of the type.
      const isText = held?.builtIn === 'text' || held?.builtIn === 'varchar';
      if (column.customType === null || (isText && spec.mirror !== 'all')) continue;
      for (const source of typesOf(catalogs.source, column.customType)) {
        const subscriber = catalogs.subscriber.type(state.types[source.oid]?.subscriberOid);
        const entry = found.get(source.oid) ?? { source, subscriber, users: [] };
        entry.users.push({ pair, column });
        found.set(source.oid, entry);
      }
    }
  }
  return [...found.values()];
}

/** Why a column of this type cannot be made on the subscriber yet. */
export function typeObstacle(
  { catalogs, state }: Context,
  { customType }: Column,
  { anyLabels = false } = {},
): string | undefined {
  const source = catalogs.source.type(customType);
  if (!source) return customType === null ? undefined : "a type that is a table's row type, which must be made by hand";
  const held = catalogs.subscriber.type(state.types[source.oid]?.subscriberOid);
  const sameName = held?.schema === source.schema && held.name === source.name;
  const hasLabels = source.labels.every(({ oid, label }) =>
    held?.labels.some((each) => each.oid === state.labels[oid]?.subscriberOid && each.label === label),
  );
  return sameName && (hasLabels || anyLabels)
    ? undefined
    : `the type ${source.schema}.${source.name} to be the same on the subscriber`;
}

export function levelForUsers(context: Context, { users }: TypePair): Level {
  return mildest(...users.map(({ pair }) => creationLevel(context, pair)));
}

/** An enum is only a list of names, and so runs nothing of the source's. */
export function isInert({ kind, extension }: CustomType): boolean {
  return kind === 'enum' && !extension;
}

export function createTypes(context: Context): Proposal[] {
  return typePairs(context).flatMap((type) => {
    const { source, subscriber, users } = type;
    if (subscriber) return [];
    const { statements, trials } = creationOf(context, source);

    const awaitsAnother =
      source.uses.some((oid) => !context.state.types[oid]?.subscriberOid) || context.catalogs.subscriber.typeNamed(source);
    return {
      kind: 'create-type',
      level: isInert(source) ? levelForUsers(context, type) : 'manual',
      reason: `${users[0]?.column.name} of ${users[0]?.pair.name} needs the type ${formatTableName(source)}, which the subscriber lacks.`,
      hazards: isInert(source)
        ? []
        : [source.extension ? sideEffect('Installs an extension on the subscriber.') : RUNS_SOURCE_SQL],
      work: {
        ...onSubscriber(...createSchemas(context, [source]), ...statements),
        approvalKey: definitionOf(source) ?? source.oid,
      },
      waitingFor: awaitsAnother
        ? 'another type to be created or renamed'
        : statements.length === 0
          ? DEFINITIONS_TO_BE_READ
          : undefined,
      trials,
      unblocks: true,
    };
  });
}

/** With the functions and extensions that it needs. Only the definitions have a range's, or a collation. */
function creationOf(context: Context, type: CustomType): { statements: string[]; trials: Trial[] } {
  const graphs = graphsOf(context);
  const definition = graphs?.source.type(type.oid);
  if (!graphs || !definition || isInert(type)) return { statements: [definitionOf(type) ?? []].flat(), trials: [] };
  const checks = graphs.source.parts(definition).filter((each) => each.kind === 'constraint' && !refusalOf(context, each));
  const needs = prerequisites(graphs, [definition, ...checks]);
  return {
    statements: [...needs, ...[definition, ...checks].flatMap(({ create }) => create)],
    trials: checks.flatMap((check) => trialOf(check, needs)),
  };
}

function definitionOf(type: CustomType): string | undefined {
  if (type.extension) return `create extension if not exists ${identifier(type.extension)} schema ${identifier(type.schema)}`;
  if (type.kind === 'enum')
    return `create type ${qualified(type)} as enum (${type.labels.map(({ label }) => literal(label)).join(', ')})`;
  return type.definition
    ? `create ${type.kind === 'domain' ? 'domain' : 'type'} ${qualified(type)} as ${type.definition}`
    : undefined;
}

/** Values travel as text and name no type, so a type can be renamed at any time. */
export function renameTypes(context: Context): Proposal[] {
  return typePairs(context).flatMap(({ source, subscriber }) => {
    if (!subscriber || formatTableName(subscriber) === formatTableName(source)) return [];
    const moved = { ...subscriber, schema: source.schema };
    const statements = [
      ...createSchemas(context, [source]),
      ...(subscriber.schema === source.schema
        ? []
        : [`alter type ${qualified(subscriber)} set schema ${identifier(source.schema)}`]),
      ...(subscriber.name === source.name ? [] : [`alter type ${qualified(moved)} rename to ${identifier(source.name)}`]),
    ];
    return {
      kind: 'rename-type',
      level: 'follow',
      reason: `On the source, the type ${formatTableName(subscriber)} is called ${formatTableName(source)}.`,
      hazards: [sideEffect('Queries on the subscriber that use the old name fail afterwards.')],
      work: { ...onSubscriber(...statements), approvalKey: [source.oid, formatTableName(source)] },
      waitingFor: context.catalogs.subscriber.typeNamed(source) && 'the type that has this name to be renamed',
    };
  });
}
