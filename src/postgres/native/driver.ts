import type { Context } from '../../core/model/context.ts';
import type { Proposal } from '../../core/model/proposal.ts';
import { literal } from '../../core/sql/quote.ts';
import { subscriptions } from '../catalog/replication.ts';
import type { Driver } from '../driver.ts';
import { renamePartitions } from '../partition-names.ts';
import { sourceSecrets } from '../source-address.ts';
import { readApplied, readPublication, readPublished, readSubscriber } from './catalogs.ts';
import { advise, interpret, sentInParts } from './old-servers.ts';
import { pgoutput } from './pgoutput.ts';
import { preflight, probeFromSubscriber } from './preflight.ts';
import { probes } from './probes.ts';
import { checkLink, checkSetUp, checkTable } from './rules.ts';
import { statements } from './statements.ts';
import { freeStuckCopies } from './stuck-copies.ts';

function upkeep(context: Context): Proposal[] {
  return [...freeStuckCopies(context), ...sentInParts(context).flatMap((pair) => renamePartitions(context, pair))];
}

/** PostgreSQL's own publications and subscriptions. */
export const nativeDriver: Driver = {
  dialect: { ...statements, traits: { readsSeveral: true }, interpret, advise, checkSetUp, checkTable, checkLink, upkeep },
  protocol: pgoutput,
  readPublication,
  readPublished,
  readSubscriber,
  readApplied,
  // The worker takes one message at a time, so it has applied all that came before the last.
  appliedPosition: ({ subscriptionName }) => ({
    role: 'subscriber',
    query: (session) => `select greatest(received_lsn, latest_end_lsn)
      from pg_stat_subscription w join ${subscriptions(session)} s on s.oid = w.subid
      where s.subname = ${literal(subscriptionName)} and relid is null and subdbid = (select oid from pg_database where datname = current_database())
      order by 1 desc nulls last limit 1`,
  }),
  secrets: sourceSecrets,
  preflight,
  probes,
  probeFromSubscriber,
};
