import type { Context } from '../../core/model/context.ts';
import type { Proposal } from '../../core/model/proposal.ts';
import { isMapped } from '../../core/model/table-pair.ts';
import { firstMajorWith, supports, type Versioned } from '../../core/model/versions.ts';
import { literal } from '../../core/sql/quote.ts';
import type { Driver } from '../driver.ts';
import { renamePartitions } from '../partition-names.ts';
import { freezeRows } from './actions/freeze-rows.ts';
import { publishSequences } from './actions/publish-sequences.ts';
import { checkReleased, release } from './actions/release.ts';
import { restartCopy } from './actions/restart-copy.ts';
import { advise } from './advice.ts';
import { readApplied, readPublication, readPublished, readSubscriber } from './catalogs.ts';
import { checkLink } from './check-link.ts';
import { forwardsAll } from './facts.ts';
import { interpret } from './interpret.ts';
import { preflight, probeFromSubscriber, secrets } from './preflight.ts';
import { probes } from './probes.ts';
import { protocol } from './protocol.ts';
import { readFacts } from './read-facts.ts';
import { checkSetUp, checkTable, mustStop } from './rules.ts';
import { statements } from './statements.ts';

function upkeep(context: Context): Proposal[] {
  return [
    ...restartCopy(context),
    ...publishSequences(context),
    ...context.pairs.filter(isMapped).flatMap((pair) => [...renamePartitions(context, pair), ...freezeRows(context, pair)]),
  ];
}

function refusesVersion(server: Versioned): string | undefined {
  return supports(server, 'pglogicalEngine')
    ? undefined
    : `the pglogical engine needs ${firstMajorWith('pglogicalEngine')} or later`;
}

/** The pglogical 2 extension. */
export const pglogicalDriver: Driver = {
  dialect: {
    ...statements,
    traits: { needsKey: true, copiesNeedProof: true, settlesCollisions: true, keepsOwnCredential: true },
    interpret,
    filtersOrigin: (context) => !forwardsAll(context),
    mustStop,
    checkSetUp,
    checkTable,
    checkLink,
    checkReleased,
    advise,
    upkeep,
    release,
  },
  protocol,
  refusesVersion,
  readSourceDetails: (session, spec) => readFacts(session, 'source', spec),
  readPublication,
  readPublished,
  readSubscriber,
  readApplied,
  // The worker reports what it has received only once it has applied that, and a flush up to a second later.
  appliedPosition: ({ slotName }) => ({
    role: 'sourceAdmin',
    query: () => `select greatest(confirmed_flush_lsn, (select write_lsn from pg_stat_get_wal_senders() where pid = active_pid))
      from pg_replication_slots where slot_name = ${literal(slotName)}`,
  }),
  secrets,
  preflight,
  probes,
  probeFromSubscriber,
};
