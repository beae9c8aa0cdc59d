import type { ActionKind } from '../model/action.ts';
import type { Context } from '../model/context.ts';
import { underSearchPath } from '../model/definition.ts';
import { graphsOf } from '../model/definition-graph.ts';
import { excludedColumns } from '../model/exclusions.ts';
import { critical, type Finding, warning } from '../model/finding.ts';
import { sideEffect } from '../model/hazard.ts';
import type { Proposal } from '../model/proposal.ts';
import { approve } from '../model/remedy.ts';
import { mirrors } from '../model/spec.ts';
import { type Column, columnNamed, type Table } from '../model/structure.ts';
import { markSuspect, routineCheck } from '../model/suspicion.ts';
import { isMapped, type MappedColumn, type MappedTable, mappedColumns } from '../model/table-pair.ts';
import type { TableState } from '../model/table-state.ts';
import { identifier, qualified } from '../sql/quote.ts';
import { alterTable, BRIEF_LOCK, definerOf, REWRITE, RUNS_SOURCE_SQL, SLOW_MS } from './alter-table.ts';
import { typeObstacle } from './custom-types.ts';
import { around, columnBlockers } from './dependents.ts';
import { prerequisites } from './prerequisites.ts';
import { trialOf } from './trials.ts';

/** Apply cannot write to a generated column, so that is as good as missing. */
function sentButGenerated(pair: MappedTable): MappedColumn[] {
  return mappedColumns(pair).filter(({ subscriber }) => subscriber.generated);
}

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

/** A function is never replaced on both sides at the same place in the stream, so rows in between are computed two ways. */
export function suspectReplacedFunctions(context: Context): void {
  for (const pair of context.pairs.filter(isMapped)) {
    const { stored } = pair;
    const entries = computedColumns(context, pair)
      .filter(({ source, subscriber }) => source.functions || subscriber.functions)
      .map(({ source, subscriber }) => [source.name, `${source.functions} ${subscriber.functions}`] as const);
    if (entries.some(([name, functions]) => (stored.computedBy?.[name] ?? functions) !== functions))
      markSuspect(context, routineCheck(pair.source.oid, 'a function of a generated column was replaced'));
    stored.computedBy = entries.length > 0 ? Object.fromEntries(entries) : undefined;
  }
}

export function checkGeneratedColumns(context: Context): Finding[] {
  return context.pairs.filter(isMapped).flatMap((pair) => [
    ...sentButGenerated(pair).map(({ source: { name } }) => {
      const message = `The source sends ${name} of ${pair.name}, but on the subscriber that column is generated.`;
      const remedy = `Run on the subscriber: ALTER TABLE ${qualified(pair.subscriber)} ALTER COLUMN ${identifier(name)} DROP EXPRESSION;`;
      return critical('column-missing', message, remedy, { table: pair.name, column: name });
    }),
    ...redefined(pair).map(({ name, expression }) => {
      const message = `The source computes ${name} of ${pair.name} as ${expression} now, and the subscriber still computes it the old way.`;
      return warning('type-mismatch', message, approve(context, 'redefine-generated-column'), { table: pair.name, column: name });
    }),
  ]);
}

/** The source does not send a generated column, so the subscriber may compute its own or do without. */
export function alignGeneratedColumns(context: Context, pair: MappedTable): Proposal[] {
  const unsent = pair.source.columns.filter(
    (column) => column.generated && !pair.columns.some(({ source }) => source === column),
  );
  const isListed = pair.columnList || pair.published?.hasColumnList;
  // A mirror adds them with the rest of the schema.
  const absent = isListed || mirrors(context.spec) ? [] : unsent.filter(({ name }) => !columnNamed(pair.subscriber, name));
  const common = { level: 'manual', table: pair.name } as const;
  const isRenaming = pair.columns.some(({ source, subscriber }) => source.name !== subscriber?.name);
  const compute = (kind: ActionKind, column: Column, reason: string): Proposal => {
    const [name, held] = [identifier(column.name), columnNamed(pair.subscriber, column.name)];
    const add = `add column ${name} ${column.type} generated always as (${column.expression}) stored`;
    const work = alterTable(definerOf(context, pair.subscriber, held), ...(held ? [`drop column ${name}`] : []), add);
    const graphs = graphsOf(context);
    const wanted = graphs?.source.get(`pg_class/${pair.source.oid}/${column.attnum}`);
    const users = held ? columnBlockers(context, pair.subscriber, held.name, 'drop') : [];
    const needs = graphs && wanted ? prerequisites(graphs, [wanted]) : [];
    const statements = [...needs, ...around(context, users, underSearchPath(wanted, work.statements))];
    return {
      ...common,
      kind,
      reason,
      hazards: [REWRITE, RUNS_SOURCE_SQL, ...(held ? [sideEffect("The subscriber's indexes on the column go with it.")] : [])],
      work: { ...work, statements, timeoutMs: SLOW_MS },
      waitingFor:
        typeObstacle(context, column) ?? (isRenaming ? 'the other columns to be the same on the subscriber' : undefined),
      trials: trialOf(wanted, needs),
      optional: !held,
    };
  };
  return [
    ...sentButGenerated(pair).map(({ source, subscriber }) => ({
      ...common,
      kind: 'drop-expression' as const,
      reason: `The source sends ${source.name}, which apply cannot write to while it is generated.`,
      hazards: [BRIEF_LOCK, sideEffect('The subscriber stops computing the column.')],
      work: alterTable(
        definerOf(context, pair.subscriber, subscriber),
        `alter column ${identifier(subscriber.name)} drop expression`,
      ),
      unblocks: true,
    })),
    ...redefined(pair).map((column) =>
      compute('redefine-generated-column', column, `The source computes ${column.name} another way now.`),
    ),
    ...absent.map((column) =>
      compute(
        'add-generated-column',
        column,
        `The source computes ${column.name} and does not send it. The stream does not need it.`,
      ),
    ),
  ];
}
