import type { ActionKind } from '../model/action.ts';
import type { Context } from '../model/context.ts';
import { type Definition, underSearchPath } from '../model/definition.ts';
import { DEFINITIONS_TO_BE_READ, type Graphs, graphsOf } from '../model/definition-graph.ts';
import { onSubscriber } from '../model/proposal.ts';
import { mirrors } from '../model/spec.ts';
import { unquote } from '../model/table-name.ts';
import { type MappedTable, mappedColumns } from '../model/table-pair.ts';
import { identifier, qualified } from '../sql/quote.ts';
import { alterTable, REWRITE, RUNS_SOURCE_SQL, SLOW_MS } from './alter-table.ts';
import type { Difference, Fix } from './difference.ts';
import { isSameRule } from './keys.ts';
import { prerequisites } from './prerequisites.ts';
import { trialOf } from './trials.ts';

/** For a table that we created: the defaults, indexes and constraints that the stream does not need and a cut-over would. */
export function findOffers(context: Context, pair: MappedTable): Difference[] {
  const { source, subscriber, stored } = pair;
  if (!stored.created || subscriber.partitionOf || mirrors(context.spec)) return [];
  const graphs = graphsOf(context);
  const table = graphs?.source.relation(source.oid);
  const parts = (table && graphs?.source.parts(table)) ?? [];
  const offer = (kind: ActionKind, what: string, own: string[], definition: Definition | undefined): Difference => {
    const first = graphs && definition ? prerequisites(graphs, [definition]) : [];
    const statements = graphs && definition ? [...first, ...withOwnership(graphs, definition, own)] : own;
    const unread = graphs ? undefined : DEFINITIONS_TO_BE_READ;
    const fix: Fix = {
      kind,
      cause: 'definition',
      hazards: kind === 'set-default' ? [RUNS_SOURCE_SQL] : [REWRITE, RUNS_SOURCE_SQL],
      work: { ...onSubscriber(...statements), timeoutMs: SLOW_MS, approvalKey: [what, definition?.version] },
      waitingFor: pair.syncState === 'ready' ? unread : 'the first copy',
      trials: trialOf(definition, first),
      optional: true,
    };
    return { kind: 'offer', table: pair.name, text: `The source's table has ${what}. The stream does not need it.`, fix };
  };

  const defaults = mappedColumns(pair).flatMap(({ source: column, subscriber: existing, stored: { added } }) => {
    if (added || column.generated || existing.expression !== null || existing.identity || !(column.identity || column.expression))
      return [];
    const definition = parts.find(
      ({ kind, columns }) => ['default', 'identity'].includes(kind) && columns[0]?.attnum === column.attnum,
    );
    const own = column.identity
      ? (definition?.create ?? [])
      : alterTable(subscriber, `alter column ${identifier(existing.name)} set default ${column.expression}`).statements;
    return offer('set-default', `a default for ${column.name}`, own, definition);
  });

  const isSent = (name: string): boolean => mappedColumns(pair).some((column) => column.subscriber.name === name);
  const constraints = pair.missingConstraints
    .filter((wanted) => wanted.kind !== 'primary' && !wanted.inherited && wanted.columns.every(isSent))
    .filter((wanted) => !subscriber.constraints.some((each) => each.name === wanted.name || isSameRule(pair, wanted, each)))
    .map(({ name, kind, definition }) => {
      const part = parts.find((each) => each.on && unquote(each.name ?? '') === name);
      if (kind !== 'index' && kind !== 'unique-index') {
        const { statements } = alterTable(subscriber, `add constraint ${identifier(name)} ${definition}`);
        return offer('add-constraint', `the constraint ${name}`, statements, part);
      }
      const create = `create ${kind === 'index' ? '' : 'unique '}index ${identifier(name)} on ${qualified(subscriber)} ${definition}`;
      return offer('create-index', `the index ${name}`, [create], part);
    });
  return [...defaults, ...constraints];
}

/** A serial column's sequence also belongs to the column. */
function withOwnership({ source, subscriber }: Graphs, definition: Definition, own: string[]): string[] {
  const ownership = source
    .needs(definition)
    .filter((each) => each.kind === 'sequence' && each.needs.includes(definition.parent ?? '') && !subscriber.namesake(each))
    .flatMap((sequence) => source.parts(sequence).filter(({ kind }) => kind === 'setting'));
  return [...underSearchPath(definition, own), ...ownership.flatMap(({ create }) => create)];
}
