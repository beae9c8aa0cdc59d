import type { Catalog } from '../model/catalog.ts';
import { type Cause, strongestCause } from '../model/cause.ts';
import type { Context } from '../model/context.ts';
import { DEFINITIONS_TO_BE_READ, graphsOf } from '../model/definition-graph.ts';
import { onSubscriber, type Trial } from '../model/proposal.ts';
import type { Column, CustomType } from '../model/structure.ts';
import { formatTableName } from '../model/table-name.ts';
import { creationCause, type TablePair } from '../model/table-pair.ts';
import { identifier, literal, qualified } from '../sql/quote.ts';
import { createSchemas, OLD_NAME_FAILS, RUNS_SOURCE_SQL } from './alter-table.ts';
import type { Difference, Fix } from './difference.ts';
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
    for (const { source: column, subscriber: existing } of pair.columns) {
      // A subscriber that keeps the values as text has no need of the type.
      const isText = existing?.builtIn === 'text' || existing?.builtIn === 'varchar';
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
  const existing = catalogs.subscriber.type(state.types[source.oid]?.subscriberOid);
  const sameName = existing?.schema === source.schema && existing.name === source.name;
  const hasLabels = source.labels.every(({ oid, label }) =>
    existing?.labels.some((each) => each.oid === state.labels[oid]?.subscriberOid && each.label === label),
  );
  return sameName && (hasLabels || anyLabels)
    ? undefined
    : `the type ${source.schema}.${source.name} to be the same on the subscriber`;
}

export function causeOfUsers(context: Context, { users }: TypePair): Cause {
  return strongestCause(...users.map(({ pair }) => creationCause(context, pair)));
}

/** A finding about a type names one column that has it. */
export function firstUseOf({ users: [first] }: TypePair): Pick<Difference, 'table' | 'column'> {
  return { table: first?.pair.name, column: first?.column.name };
}

/** An enum is only a list of names, and so runs nothing of the source's. */
export function isInert({ kind, extension }: CustomType): boolean {
  return kind === 'enum' && !extension;
}

export function findMissingTypes(context: Context): Difference[] {
  return typePairs(context)
    .filter(({ subscriber }) => !subscriber)
    .map((type) => {
      const { table, column } = firstUseOf(type);
      const text = `${column} of ${table} needs the type ${formatTableName(type.source)}, which the subscriber lacks.`;
      return { kind: 'missing-type', text, fix: createType(context, type) };
    });
}

function createType(context: Context, type: TypePair): Fix {
  const { source } = type;
  const { statements, trials, own } = creationOf(context, source);
  const awaitsAnother =
    source.uses.some((oid) => !context.state.types[oid]?.subscriberOid) || context.catalogs.subscriber.typeNamed(source);
  const unread = statements.length === 0 ? DEFINITIONS_TO_BE_READ : undefined;
  const hazard = source.extension ? { ...RUNS_SOURCE_SQL, text: 'Installs an extension on the subscriber.' } : RUNS_SOURCE_SQL;
  return {
    kind: 'create-type',
    cause: causeOfUsers(context, type),
    hazards: isInert(source) ? [] : [hazard],
    work: {
      ...onSubscriber(...createSchemas(context, [source]), ...statements),
      approvalKey: plainCreation(source) ?? [source.oid, own],
    },
    waitingFor: awaitsAnother ? 'another type to be created or renamed' : unread,
    trials,
    unblocks: true,
  };
}

/** `statements` bring the functions and extensions that it needs too, and `own` make only the type. */
function creationOf(context: Context, type: CustomType): { statements: string[]; trials: Trial[]; own?: string[] } {
  const graphs = graphsOf(context);
  const definition = graphs?.source.type(type.oid);
  if (!graphs || !definition || isInert(type)) return { statements: [plainCreation(type) ?? []].flat(), trials: [] };
  const checks = graphs.source.parts(definition).filter((each) => each.kind === 'constraint' && !refusalOf(context, each));
  const needs = prerequisites(graphs, [definition, ...checks]);
  const own = [definition, ...checks].flatMap(({ create }) => create);
  return {
    own,
    statements: [...needs, ...own],
    trials: checks.flatMap((check) => trialOf(check, needs)),
  };
}

/** An extension's type and an enum can be made without reading the definitions. */
function plainCreation(type: CustomType): string | undefined {
  if (type.extension) return `create extension if not exists ${identifier(type.extension)} schema ${identifier(type.schema)}`;
  if (type.kind === 'enum')
    return `create type ${qualified(type)} as enum (${type.labels.map(({ label }) => literal(label)).join(', ')})`;
  return undefined;
}

/** Values travel as text and name no type, so a type can be renamed at any time. */
export function findTypeNames(context: Context): Difference[] {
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
    const fix: Fix = {
      kind: 'rename-type',
      cause: 'source-changed',
      hazards: [OLD_NAME_FAILS],
      work: { ...onSubscriber(...statements), approvalKey: [source.oid, formatTableName(source)] },
      waitingFor: context.catalogs.subscriber.typeNamed(source) && 'the type that has this name to be renamed',
    };
    const text = `On the source, the type ${formatTableName(subscriber)} is called ${formatTableName(source)}.`;
    return { kind: 'type-name', text, fix };
  });
}
