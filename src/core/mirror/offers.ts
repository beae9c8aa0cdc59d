import type { Context } from '../model/context.ts';
import { type Definition, is, isInvalidIndex } from '../model/definition.ts';
import { type Graphs, graphsOf } from '../model/definition-graph.ts';
import { onSubscriber } from '../model/proposal.ts';
import { columnAt } from '../model/structure.ts';
import { formatTableName, unquote } from '../model/table-name.ts';
import { hasSourcesColumns, isMapped, type MappedTable, mappedColumns, type TablePair } from '../model/table-pair.ts';
import { REWRITE, RUNS_SOURCE_SQL, SLOW_MS } from '../schema/alter-table.ts';
import { compareDefinitions } from '../schema/compare-definitions.ts';
import type { Difference } from '../schema/difference.ts';
import { prerequisites } from '../schema/prerequisites.ts';
import { trialOf } from '../schema/trials.ts';
import { kindOf } from './propose.ts';
import { createAtOnce } from './statements.ts';

// A table that we create gets only what the stream needs. Without a mirror, its defaults, indexes and constraints are offered.

/** Whether the definitions are worth reading for this table's sake. */
export function mayHaveOffers(pair: TablePair): pair is MappedTable {
  const { source, stored } = pair;
  if (!stored.created || !isMapped(pair) || pair.subscriber.partitionOf) return false;
  const hasDefault = source.columns.some(({ expression, generated, identity }) => identity || (expression && !generated));
  return hasDefault || source.constraints.some(({ kind }) => kind !== 'primary');
}

export function findOffers(context: Context): Difference[] {
  const graphs = graphsOf(context);
  if (!graphs) return [];
  // Definitions go by name, so all of a table's would seem to be missing until it has followed a rename.
  const hasSameNames = (pair: MappedTable): boolean =>
    formatTableName(pair.subscriber) === pair.name && hasSourcesColumns({ columns: mappedColumns(pair) });
  const pairs = context.pairs.filter(mayHaveOffers).filter(hasSameNames);
  const wanted = new Map(pairs.flatMap((pair) => offerable(graphs, pair).map((definition) => [definition, pair] as const)));
  if (wanted.size === 0) return [];
  return compareDefinitions(context, graphs, wanted.keys(), () => true).flatMap((difference) => {
    if (difference.kind !== 'missing') return [];
    const pair = wanted.get(difference.wanted);
    return pair ? offer(graphs, pair, difference.wanted) : [];
  });
}

function offerable({ source, subscriber }: Graphs, pair: MappedTable): Definition[] {
  const [table, existing] = [source.relation(pair.source.oid), subscriber.relation(pair.subscriber.oid)];
  if (!table || !existing) return [];
  const isSettled = ({ table: oid, attnum }: Definition['columns'][number]): boolean =>
    oid !== pair.source.oid || pair.columns.some(({ stored }) => stored.attnum === attnum && !stored.added);
  // The index that the link has made for a replica identity does the work of a unique constraint too.
  const keys = new Set(subscriber.parts(existing).flatMap((each) => (is(each, 'unique') ? (each.using ?? []) : [])));
  return source
    .parts(table)
    .filter(({ kind }) => ['default', 'identity', 'index', 'constraint'].includes(kind))
    .filter((each) => !is(each, 'primary', 'inherited') && !isInvalidIndex(each) && each.columns.every(isSettled))
    .filter((each) => !(is(each, 'unique') && keys.has(each.using ?? '')));
}

function offer(graphs: Graphs, pair: MappedTable, wanted: Definition): Difference {
  const kind = kindOf({ action: 'create', wanted });
  const what =
    kind === 'set-default'
      ? `a default for ${columnAt(pair.source, wanted.columns[0]?.attnum)?.name}`
      : `the ${wanted.kind} ${unquote(wanted.name ?? '')}`;
  const first = prerequisites(graphs, [wanted]);
  const statements = [...first, ...createAtOnce(wanted), ...sequenceOwnership(graphs, wanted)];
  return {
    kind: 'definition',
    table: pair.name,
    text: `The source's table has ${what}. The stream does not need it.`,
    fix: {
      kind,
      cause: 'definition',
      hazards: kind === 'set-default' ? [RUNS_SOURCE_SQL] : [REWRITE, RUNS_SOURCE_SQL],
      work: { ...onSubscriber(...statements), timeoutMs: SLOW_MS, approvalKey: [what, wanted.version] },
      waitingFor: pair.syncState === 'ready' ? undefined : 'the first copy',
      trials: trialOf(wanted, first),
      optional: true,
    },
  };
}

/** A serial column's sequence also belongs to the column. */
function sequenceOwnership({ source, subscriber }: Graphs, definition: Definition): string[] {
  return source
    .needs(definition)
    .filter((each) => each.kind === 'sequence' && each.needs.includes(definition.parent ?? '') && !subscriber.namesake(each))
    .flatMap((sequence) => source.parts(sequence).filter(({ kind }) => kind === 'setting'))
    .flatMap(({ create }) => create);
}
