import type { Context } from '../../../core/model/context.ts';
import { onRows, onTable, TRY_AGAIN } from '../../../core/model/effect.ts';
import { sideEffect } from '../../../core/model/hazard.ts';
import { isUnderWay } from '../../../core/model/job.ts';
import { onSubscriber, type Proposal } from '../../../core/model/proposal.ts';
import { isFailing } from '../../../core/model/stream.ts';
import { suspectRows } from '../../../core/model/suspicion.ts';
import type { MappedTable } from '../../../core/model/table-pair.ts';
import { SLOW_MS } from '../../../core/schema/alter-table.ts';
import { qualified } from '../../../core/sql/quote.ts';
import { DEFAULT_MODE, factsOf } from '../facts.ts';

/**
 * With commit timestamps, apply takes a row that we wrote for a local change. In every mode but the default, it may
 * then discard the source's next UPDATE of that row, or stop at it. A frozen row has no writer, and conflicts with nothing.
 */
export function freezeRows(context: Context, pair: MappedTable): Proposal[] {
  const { jobs } = context;
  const facts = factsOf(context, 'subscriber');
  if (!pair.stored.written || !facts?.commitTimestamps || facts.mode === DEFAULT_MODE) return [];
  const isStillWritten = isUnderWay(jobs, pair.source.oid, ['repair', 'fill', 'resync']) && !isFailing(context);
  return [
    {
      kind: 'freeze-rows',
      cause: 'requested',
      table: pair.name,
      reason: `Under ${facts.mode}, the rows that were just repaired would count as changes of the subscriber's own.`,
      hazards: [sideEffect("Reads the subscriber's table. pglogical forgets who last wrote each of its rows.")],
      work: { ...onSubscriber(`vacuum (freeze) ${qualified(pair.subscriber)}`), outsideTransaction: true, timeoutMs: SLOW_MS },
      waitingFor: isStillWritten ? 'the job to end' : undefined,
      before: onRows(
        suspectRows(pair.source.oid, 'settled-collision', { name: 'rows that were repaired may have kept a later change out' }),
      ),
      after: [onTable(pair, { written: undefined }), TRY_AGAIN],
    },
  ];
}
