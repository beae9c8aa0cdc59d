import type { Context } from '../model/context.ts';
import { onRows, onTable } from '../model/effect.ts';
import { INSUFFICIENT_PRIVILEGE } from '../model/grants.ts';
import { sideEffect } from '../model/hazard.ts';
import { onSubscriber, type Proposal } from '../model/proposal.ts';
import { suspectRows } from '../model/suspicion.ts';
import { keepsExtraRows, type MappedTable } from '../model/table-pair.ts';
import { isReplicated } from '../model/table-state.ts';
import { alterTable } from '../schema/alter-table.ts';
import { missingPartitions } from '../schema/partitions.ts';
import { identifier, qualified } from '../sql/quote.ts';
import { forgottenMapping } from './map-tables.ts';

/** Where the engine needs the same partitions on both sides, and no action can make them. */
function isDividedOtherwise(context: Context, pair: MappedTable): boolean {
  if (pair.published || context.state.phase !== 'running' || missingPartitions(context, pair).length > 0) return false;
  return context.dialect.checkTable(context, pair).some(({ code }) => code === 'table-missing');
}

/** The last resort for a table that can be neither given the source's shape nor repaired. It is made anew, and copied. */
export function replaceTable(context: Context, pair: MappedTable): Proposal[] {
  const { source, subscriber, stored } = pair;
  const failures = context.state.failures.filter(({ table, side }) => table === pair.name && side === 'subscriber');
  // A grant ends that, and without it the new table could not be made either.
  if (failures.some(({ sqlState }) => sqlState === INSUFFICIENT_PRIVILEGE)) return [];
  const hasFailed = failures.some(({ unblocks, transient }) => unblocks && !transient);
  const isBeyondRepair = isReplicated(stored) && (hasFailed || (stored.data.failedRepairs ?? 0) >= 2);
  if (!(isBeyondRepair || isDividedOtherwise(context, pair)) || subscriber.partitionOf || keepsExtraRows(context, pair))
    return [];
  const schema = identifier(`replorch_replaced_${subscriber.oid}`);
  const moves = context.catalogs.subscriber
    .withPartitions(subscriber)
    .flatMap((each) => alterTable(each, `set schema ${schema}`).statements);
  const parents = subscriber.parents.flatMap((oid) => context.catalogs.subscriber.table(oid) ?? []);
  return [
    {
      kind: 'replace-table',
      cause: 'judgement',
      table: pair.name,
      reason: `The subscriber's ${pair.name} cannot be brought in line as it is. A new one is made and filled from the source.`,
      hazards: [
        sideEffect(
          `The old table is kept, with its rows, in the schema ${schema}. Its grants, indexes, triggers and views stay with it.`,
        ),
        ...(context.snapshot.subscriber?.login.superuser
          ? []
          : [
              sideEffect(
                `Unless the role has CREATE on the schema ${identifier(source.schema)}, no new table is made until it gets that.`,
              ),
            ]),
      ],
      work: onSubscriber(
        `create schema ${schema}`,
        ...alterTable(subscriber, ...parents.map((each) => `no inherit ${qualified(each)}`)).statements,
        ...moves,
      ),
      after: [
        onTable(pair, { ...forgottenMapping(stored), admitted: true, data: { suspicions: stored.data.suspicions } }),
        ...onRows(suspectRows(source.oid, 'subscriber-replaced', { level: 'routine', leftovers: 'deleted' })),
      ],
    },
  ];
}
