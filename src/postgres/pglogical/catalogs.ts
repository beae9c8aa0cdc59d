import * as z from 'zod';
import type { Context } from '../../core/model/context.ts';
import { originLimit } from '../../core/model/versions.ts';
import { literal } from '../../core/sql/quote.ts';
import { publicationStateSchema, publishedTableSchema, subscriberSchema } from '../catalog/replication.ts';
import {
  blockedField,
  IS_SUPERUSER,
  originField,
  readFields,
  rowOf,
  rowsOf,
  STATS_RESET_FIELD,
  serverFields,
  setting,
} from '../catalog/server.ts';
import { catalogVersionOf } from '../catalog/version.ts';
import type { Driver } from '../driver.ts';
import { isProvidersAdmin, maySetReplicaRole } from '../rights.ts';
import type { Session } from '../session.ts';
import { filterColumns } from '../wanted-shape.ts';
import { readFacts, SET_UP_STEP, SYNCED_TABLE } from './read-facts.ts';

const setNamed = (name: string): string =>
  rowOf(`
  select set_id::int8 as oid, '' as owner, true as "listsTables", null as "viaRoot", xmin::text as xmin,
    array_remove(array[case when not replicate_insert then 'insert' end, case when not replicate_update then 'update' end,
      case when not replicate_delete then 'delete' end, case when not replicate_truncate then 'truncate' end], null) as omits
  from pglogical.replication_set where set_name = ${literal(name)}`);

/** A replication set plays the publication's part. */
export const readPublication: Driver['readPublication'] = async (session, { publicationName }) => {
  const installed = await session.value(z.boolean(), "select exists(select from pg_extension where extname = 'pglogical')");
  const version = catalogVersionOf(installed ? ['pglogical.replication_set', 'pglogical.replication_set_table'] : []);
  const fields = `${installed ? setNamed(publicationName) : 'null'} as publication, ${version} as "catalogVersion"`;
  return readFields(session, publicationStateSchema, fields);
};

const columnNames = (condition: string): string =>
  `array(select attname from pg_attribute where attrelid = t.set_reloid and attnum > 0 and not attisdropped and ${condition} order by attnum)`;

const PUBLISHED = rowsOf(`
  select t.set_reloid::oid::int8 as oid, t.set_att_list is not null as "hasColumnList", t.xmin::text as membership,
    '' as xmin, false as "sendsTruncate",
    ${columnNames('coalesce(attname = any(t.set_att_list), true)')} as columns,
    case when t.set_row_filter is not null then pg_get_expr(t.set_row_filter, t.set_reloid) end as "rowFilter",
    case when t.set_row_filter is null then '{}' else ${columnNames(`attnum in ${filterColumns('t.set_row_filter')}`)} end as "filterColumns"
  from pglogical.replication_set_table t join pglogical.replication_set using (set_id)
  where set_name = $1 and t.set_reloid::oid not in (select unnest($2::oid[])) order by 1`);

export const readPublished: Driver['readPublished'] = (session, { publicationName }, known) =>
  session.value(z.array(publishedTableSchema), `select ${PUBLISHED}`, [publicationName, known]);

/** A worker is named after its database and its subscription, and a copy worker after its table too. */
const workers = (kind: string): string => `from pg_stat_activity w where w.datname = current_database()
  and w.application_name ~ ('^pglogical ${kind} (.* )?' || w.datid || ':' || s.sub_id || '$')`;

/** An apply worker first reports a state once it streams. A role that may not see the state does not see `backend_start` either. */
const HAS_NO_STATE = "w.backend_start is not null and coalesce(w.state, 'starting') = 'starting'";

// The subscription's own state says only that a worker runs, and never why one does not. No error disables it or is counted.
const subscriptionIn = (ours: string, readsOrigins: boolean): string =>
  rowOf(`
  select s.sub_id::int8 as oid, s.sub_enabled as enabled, s.sub_slot_name as "slotName", false as "disablesOnError", null as errors,
    coalesce(s.sub_replication_sets, '{}') as publications, s.xmin::text as xmin, ${originField('s.sub_slot_name', readsOrigins)},
    false as skips, not s.sub_force_text_transfer as binary, false as "twoPhase", not coalesce('all' = any(s.sub_forward_origins), false) as "filtersOrigin",
    (select min(w.pid) ${workers('apply')}) as "workerPid", (select min(w.pid) ${workers('sync')}) as "copyWorkerPid",
    exists(select ${workers('apply')} and ${HAS_NO_STATE}) as connecting,
    ${blockedField(`select w.pid ${workers('(apply|sync)')}`)} as blocked,
    ${rowsOf(`select c.oid::int8, case y.sync_status when 'i' then 'waiting' else 'copying' end as state
      from ${SYNCED_TABLE} where y.sync_subid = s.sub_id and y.sync_status not in ('r', 'y')`)} as tables
  ${ours}`);

const startingIn = (ours: string): string => `coalesce((select ${SET_UP_STEP} <> 'r' ${ours}), false)`;
const stateSchema = subscriberSchema.extend({ starting: z.boolean() });

const ORDINARY_PROCESSES = `{client backend,autovacuum launcher,autovacuum worker,background writer,checkpointer,walwriter,
  walsender,walreceiver,archiver,startup,walsummarizer,io worker,slotsync worker,parallel worker}`;

export const readSubscriber: Driver['readSubscriber'] = async (session, spec) => {
  const details = await readFacts(session, 'subscriber', spec);
  const ours = `from pglogical.subscription s where s.sub_name = ${literal(spec.subscriptionName)}`;
  const fields = `${serverFields(session)}, (${IS_SUPERUSER} or ${maySetReplicaRole(session)}) as "bypassesTriggers", 1 as "copyWorkerLimit",
    ${details.installed ? subscriptionIn(ours, details.readsOrigins) : 'null'} as subscription, ${details.installed ? startingIn(ours) : 'false'} as starting,
    ${IS_SUPERUSER} or ${isProvidersAdmin(session)} as "canSubscribe", array[]::int8[] as "fedByOthers",
    array[]::int8[] as "carriedBack", ${STATS_RESET_FIELD},
    ${setting('max_worker_processes')} - (select count(*) from pg_stat_activity where backend_type <> all('${ORDINARY_PROCESSES}')) as "freeWorkers",
    ${setting(originLimit(session))} - (select count(*) from pg_replication_origin) as "freeOrigins"`;
  const { subscription, starting, ...state } = await readFields(session, stateSchema, fields);
  const others = details.feeds.filter(({ name }) => name !== spec.subscriptionName);
  return {
    ...state,
    details,
    subscription: subscription && { ...subscription, starting },
    fedByOthers: [...details.nativelyFed, ...others.flatMap(({ tables }) => tables)],
    looseFeeds: others.map(({ name, tables }) => ({ name, blind: tables.length === 0 })),
  };
};

/** The origin has the slot's name. RDS opens the function to rds_superuser, and says nothing of the view on it. */
export function readApplied(session: Session, { spec }: Context): Promise<string> {
  const query =
    "select coalesce((select remote_lsn::text from pg_show_replication_origin_status() where external_id = $1), '0/0')";
  return session.value(z.string(), query, [spec.slotName]);
}
