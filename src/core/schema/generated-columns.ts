import type { Context } from '../model/context.ts';
import { underSearchPath } from '../model/definition.ts';
import { graphsOf } from '../model/definition-graph.ts';
import { excludedColumns } from '../model/exclusions.ts';
import { sideEffect } from '../model/hazard.ts';
import { mirrors } from '../model/spec.ts';
import { type Column, columnNamed, type Table } from '../model/structure.ts';
import { hasSourcesColumns, type MappedTable, mappedColumns } from '../model/table-pair.ts';
import type { TableState } from '../model/table-state.ts';
import { columnSql } from '../sql/create-table.ts';
import { identifier, qualified } from '../sql/quote.ts';
import { alterTable, BRIEF_LOCK, definerOf, REWRITE, RUNS_SOURCE_SQL, SLOW_MS } from './alter-table.ts';
import { typeObstacle } from './custom-types.ts';
import { around, columnBlockers } from './dependents.ts';
import type { Difference, Fix } from './difference.ts';
import { prerequisites } from './prerequisites.ts';
import { trialOf } from './trials.ts';

/**
 * The expressions that go together. Two servers print one expression differently, and an owner may choose another, so a
 * difference counts only from when the source changes its own, until the subscriber's changes too.
 */
export function agreedGeneration(stored: TableState, source: Table, subscriber: Table): TableState['generation'] {
  const entries = subscriber.columns.flatMap(({ name, generated, expression }) => {
    const theirs = generated ? columnNamed(source, name) : undefined;
    const earlier = stored.generation?.[name];
    if (!theirs?.generated) return generated && earlier ? [[name, earlier] as const] : [];
    const now = { source: theirs.expression ?? '', subscriber: expression ?? '' };
    return [[name, earlier?.subscriber === now.subscriber && now.source !== now.subscriber ? earlier : now] as const];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

function redefined({ source, stored, extraColumns }: MappedTable): Column[] {
  const isStale = ({ name, expression }: Column): boolean => (stored.generation?.[name]?.source ?? expression) !== expression;
  return source.columns.filter(
    (column) => column.generated && isStale(column) && extraColumns.some(({ name }) => name === column.name),
  );
}

/** The generated columns that are not sent, and that both sides compute from the same row. */
export function computedColumns(context: Context, pair: MappedTable): { source: Column; subscriber: Column }[] {
  const generated = pair.extraColumns.filter((column) => column.generated);
  // Under a column list the subscriber may lack what they are computed from.
  if (generated.length === 0 || pair.columnList || pair.published?.hasColumnList) return [];
  const leftOut = [...redefined(pair), ...excludedColumns(context, pair.source)];
  return generated.flatMap((subscriber) => {
    const source = columnNamed(pair.source, subscriber.name);
    const isReadable = ![pair.source, pair.subscriber].some(({ unreadable }) => unreadable.includes(subscriber.name));
    return source?.generated && !source.readsTableoid && isReadable && !leftOut.includes(source) ? [{ source, subscriber }] : [];
  });
}

/** By name, a digest of the functions that compute each of those columns on the two sides. */
export function computingFunctions(context: Context, pair: MappedTable): TableState['computedBy'] {
  const entries = computedColumns(context, pair)
    .filter(({ source, subscriber }) => source.functions || subscriber.functions)
    .map(({ source, subscriber }) => [source.name, `${source.functions} ${subscriber.functions}`] as const);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

export function findGeneratedColumns(context: Context, pair: MappedTable): Difference[] {
  const about = ({ name }: Column) => ({ kind: 'generated-column', table: pair.name, column: name }) as const;
  // Apply cannot write to a generated column, so one that the source sends is as good as missing.
  const unwritable = mappedColumns(pair)
    .filter(({ subscriber }) => subscriber.generated)
    .map(({ source, subscriber }): Difference => {
      const remedy = `Run on the subscriber: ALTER TABLE ${qualified(pair.subscriber)} ALTER COLUMN ${identifier(source.name)} DROP EXPRESSION;`;
      return {
        ...about(source),
        text: `The source sends ${source.name} of ${pair.name}, but on the subscriber that column is generated.`,
        harm: { code: 'column-missing', severity: 'critical', remedy },
        fix: dropExpression(context, pair, subscriber),
      };
    });
  const outdated = redefined(pair).map(
    (column): Difference => ({
      ...about(column),
      text: `The source computes ${column.name} of ${pair.name} as ${column.expression} now, and the subscriber still computes it the old way.`,
      harm: { code: 'type-mismatch', severity: 'warning' },
      fix: compute(context, pair, column),
    }),
  );
  const offered = unsentAndAbsent(context, pair).map((column) => ({
    ...about(column),
    text: `The source computes ${column.name} and does not send it. The stream does not need it.`,
    fix: compute(context, pair, column),
  }));
  return [...unwritable, ...outdated, ...offered];
}

/** The subscriber may compute these itself, or do without. A mirror adds them with the rest of the schema. */
function unsentAndAbsent({ spec }: Context, pair: MappedTable): Column[] {
  if (pair.columnList || pair.published?.hasColumnList || mirrors(spec)) return [];
  const isSent = (column: Column): boolean => pair.columns.some(({ source }) => source === column);
  return pair.source.columns.filter(
    (column) => column.generated && !isSent(column) && !columnNamed(pair.subscriber, column.name),
  );
}

function dropExpression(context: Context, { subscriber }: MappedTable, column: Column): Fix {
  return {
    kind: 'drop-expression',
    cause: 'mismatch',
    hazards: [BRIEF_LOCK, sideEffect('The subscriber stops computing the column.')],
    work: alterTable(definerOf(context, subscriber, column), `alter column ${identifier(column.name)} drop expression`),
    unblocks: true,
  };
}

/** Has the subscriber compute the source's column as the source does, in place of any column of that name. */
function compute(context: Context, pair: MappedTable, column: Column): Fix {
  const [name, existing] = [identifier(column.name), columnNamed(pair.subscriber, column.name)];
  const add = `add column ${columnSql(column)} generated always as (${column.expression}) stored`;
  const work = alterTable(definerOf(context, pair.subscriber, existing), ...(existing ? [`drop column ${name}`] : []), add);
  const graphs = graphsOf(context);
  const wanted = graphs?.source.generatedColumn(pair.source.oid, column.attnum);
  const users = existing ? columnBlockers(context, pair.subscriber, existing.name, 'drop') : [];
  const needs = graphs && wanted ? prerequisites(graphs, [wanted]) : [];
  const statements = [...needs, ...around(context, users, underSearchPath(wanted, work.statements))];
  return {
    kind: existing ? 'redefine-generated-column' : 'add-generated-column',
    cause: existing ? 'source-changed' : 'definition',
    hazards: [REWRITE, RUNS_SOURCE_SQL, ...(existing ? [sideEffect("The subscriber's indexes on the column go with it.")] : [])],
    work: { ...work, statements, timeoutMs: SLOW_MS },
    waitingFor:
      typeObstacle(context, column) ??
      (hasSourcesColumns(pair) ? undefined : 'the other columns to be the same on the subscriber'),
    trials: trialOf(wanted, needs),
    optional: !existing,
  };
}
