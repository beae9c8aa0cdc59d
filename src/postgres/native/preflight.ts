import * as z from 'zod';
import { type Context, isEstablished } from '../../core/model/context.ts';
import { critical, type Finding, ringFinding } from '../../core/model/finding.ts';
import { awaitsPublishing, type TablePair } from '../../core/model/table-pair.ts';
import { supports } from '../../core/model/versions.ts';
import { identifier, qualified } from '../../core/sql/quote.ts';
import { rowFilterProblem } from '../../core/sql/row-filter.ts';
import { DatabaseFailure } from '../../supervisor/failure.ts';
import { subscriptions } from '../catalog/replication.ts';
import { compareFilters } from '../compare-filters.ts';
import type { Connections } from '../connections.ts';
import { runOperation } from '../operations.ts';
import { checkRoute, probeRoute } from '../route.ts';
import type { Session } from '../session.ts';
import { statements } from './statements.ts';

export function probeFromSubscriber(connections: Connections, context: Context): Promise<void> {
  return probeRoute(connections, context, context.snapshot.source?.publication && context.spec.publicationName);
}

export async function preflight(connections: Connections, context: Context, canReplicate: boolean): Promise<Finding[]> {
  const { source } = context.snapshot;
  if (!source) return [];
  const findings =
    canReplicate && !isEstablished(context) ? await checkRoute(context, () => probeFromSubscriber(connections, context)) : [];
  findings.push(...(await checkWayBack(connections, context)));
  for (const pair of supports(source, 'publicationFilters') ? context.pairs.filter(({ joining }) => joining) : []) {
    const where = pair.selection?.where;
    if (!where || rowFilterProblem(where)) continue;
    const isOurs = !source.publication || context.state.owns.publication;
    findings.push(
      ...(await (isOurs ? tryFilter(connections, context, pair) : compareFilters(connections, context, pair, where))),
    );
  }
  return findings;
}

const feedsOf = (session: Session): string => `
  select s.subname as name, s.subslotname as slot, r.srrelid::int8 as "table", ${supports(session, 'originFilter') ? "s.suborigin = 'none'" : 'false'} as "filtersOrigin"
  from ${subscriptions(session)} s join pg_subscription_rel r on r.srsubid = s.oid where r.srrelid = any($1::oid[]) and s.subslotname is not null`;
const feedSchema = z.object({ name: z.string(), slot: z.string(), table: z.coerce.number(), filtersOrigin: z.boolean() });

/** A subscription that was made by hand can lead back too. It is known by its slot, which is then in the subscriber's database. */
async function checkWayBack(connections: Connections, context: Context): Promise<Finding[]> {
  const pairs = context.pairs.filter(({ joining }) => joining);
  if (!context.snapshot.subscriber || pairs.length === 0) return [];
  const feeds = await connections.use('source', (session) =>
    session.rows(feedSchema, feedsOf(session), [pairs.map(({ source }) => source.oid)]),
  );
  if (feeds.length === 0) return [];
  const slots = await connections.use('subscriber', (session) =>
    session.value(
      z.array(z.string()),
      'select array(select slot_name::text from pg_replication_slots where database = current_database())',
    ),
  );
  const back = feeds.find(
    ({ slot, filtersOrigin }) => slots.includes(slot) && !(filtersOrigin && statements.filtersOrigin(context)),
  );
  const table = pairs.find(({ source }) => source.oid === back?.table)?.name;
  return back && table ? [ringFinding(table, [back.name], `DROP SUBSCRIPTION ${identifier(back.name)};`)] : [];
}

/** Only the server knows all that a filter may not do, so the table is published in a transaction that is rolled back. */
async function tryFilter(connections: Connections, context: Context, pair: TablePair): Promise<Finding[]> {
  const { admin } = context.snapshot;
  const hasIdentity = pair.source.identity === 'full' || pair.source.identityColumns.length > 0;
  if (!admin || !hasIdentity || !awaitsPublishing(context, pair)) return [];
  try {
    await connections.use('sourceAdmin', (session) =>
      runOperation(session, statements.publish(context, [pair]), undefined, 'rollback'),
    );
    return [];
  } catch (error) {
    if (!(error instanceof DatabaseFailure)) throw error;
    // Neither is the filter's fault. The same guard runs again when the table is really published.
    if (error.transient || error.lacksPrivilege) return [];
    const remedy = `A filter may use built-in immutable functions and the columns of the replica identity. For other columns, run on the source: ALTER TABLE ${qualified(pair.source)} REPLICA IDENTITY FULL;`;
    return [
      critical('bad-row-filter', `The row filter of ${pair.name} cannot be used: ${error.message}.`, remedy, {
        table: pair.name,
      }),
    ];
  }
}
