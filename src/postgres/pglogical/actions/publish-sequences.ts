import type { Context } from '../../../core/model/context.ts';
import { sideEffect } from '../../../core/model/hazard.ts';
import type { Proposal } from '../../../core/model/proposal.ts';
import { formatTableName } from '../../../core/model/table-name.ts';
import { literal, qualified } from '../../../core/sql/quote.ts';
import { factsOf, returnFeeds, type Sequence } from '../facts.ts';

/**
 * Keeps the sequences of the link's tables in its set, where that is safe. pglogical sets the subscriber's by name and
 * regardless of its value, which stops the stream if there is none, and undoes a numbering that keeps writers apart.
 */
export function publishSequences(context: Context): Proposal[] {
  const { spec, state, snapshot, pairs } = context;
  const [source, subscriber] = [factsOf(context, 'source'), factsOf(context, 'subscriber')];
  if (!source || !subscriber || !snapshot.subscriber?.subscription || !state.owns.publication || state.gap) return [];
  const hasOtherWriters = subscriber.feeds.some(({ provider }) => provider !== source.node) || returnFeeds(context).length > 0;
  const tables = new Set(pairs.flatMap(({ source: { oid }, syncState, leaving }) => (syncState && !leaving ? [oid] : [])));
  const series = new Map(subscriber.sequences.map((sequence) => [formatTableName(sequence), sequence.series]));
  const belongs = (sequence: Sequence): boolean =>
    spec.copyData &&
    !hasOtherWriters &&
    tables.has(sequence.table) &&
    sequence.step === 1 &&
    series.get(formatTableName(sequence)) === sequence.series;

  const set = literal(spec.publicationName);
  const changes = source.sequences.filter((sequence) => belongs(sequence) !== sequence.inSet);
  // A value that is queued before the slot exists would never arrive.
  if (changes.length === 0 || snapshot.subscriber.subscription.starting) return [];
  const statements = changes.map((sequence) =>
    sequence.inSet
      ? `select pglogical.replication_set_remove_sequence(${set}, ${literal(qualified(sequence))})`
      : `select pglogical.replication_set_add_sequence(${set}, ${literal(qualified(sequence))}, true)`,
  );
  return [
    {
      kind: 'publish-sequences',
      cause: 'requested',
      reason: "The replication set should have each sequence of the link's tables that the subscriber has just like it.",
      hazards: [sideEffect("pglogical keeps the subscriber's sequences a thousand or more ahead of the source's.")],
      work: { role: 'sourceAdmin', statements },
    },
  ];
}
