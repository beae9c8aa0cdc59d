import * as z from 'zod';
import type { Situation } from '../../core/situation.ts';
import { identifier, literal } from '../../core/sql/quote.ts';
import { publicationStateSchema, publishedTableSchema, subscriberSchema } from '../catalog/replication.ts';
import {
  actsAs,
  blockedField,
  bypassesTriggers,
  IS_SUPERUSER,
  originLimit,
  readFields,
  rowOf,
  rowsOf,
  SERVER_FIELDS,
  setting,
} from '../catalog/server.ts';
import { catalogVersionOf } from '../catalog/version.ts';
import type { Driver } from '../driver.ts';
import type { Session } from '../session.ts';
import { filterColumns } from '../wanted-shape.ts';

export const FILTERS_SINCE = 150000;
export const LATCH_SINCE = 150000;

const publicationNamed = (name: string): string =>
  rowOf(`
  select oid::int8, pg_get_userbyid(pubowner) as owner, not puballtables as "listsTables",
    array_remove(array[case when not pubinsert then 'insert' end, case when not pubupdate then 'update' end,
      case when not pubdelete then 'delete' end, case when not pubtruncate then 'truncate' end], null) as omits
  from pg_publication where pubname = ${literal(name)}`);

export const readPublication: Driver['readPublication'] = (session, { publicationName }) => {
  const catalogs = [
    'pg_publication',
    'pg_publication_rel',
    ...(session.version >= FILTERS_SINCE ? ['pg_publication_namespace'] : []),
  ];
  const fields = `${publicationNamed(publicationName)} as publication, ${catalogVersionOf(catalogs)} as "catalogVersion"`;
  return readFields(session, publicationStateSchema, fields);
};

export const readPublished: Driver['readPublished'] = (session, { publicationName }) => {
  const [list, filter] =
    session.version >= FILTERS_SINCE ? ['r.prattrs::int2[]', 'r.prqual'] : ['null::int2[]', 'null::pg_node_tree'];
  const sendsStored = session.version >= 180000 ? "p.pubgencols = 's'" : 'false';
  const names = (condition: string): string =>
    `array(select attname from pg_attribute where attrelid = t.relid and attnum > 0 and not attisdropped and ${condition} order by attnum)`;
  const tables = rowsOf(`
    select t.relid::int8 as oid, ${list} is not null as "hasColumnList", coalesce(r.oid::text, '0') as membership,
      ${names(`coalesce(attnum = any(${list}), attgenerated = '' or (attgenerated = 's' and ${sendsStored}))`)} as columns,
      pg_get_expr(${filter}, t.relid) as "rowFilter",
      case when ${filter} is null then '{}' else ${names(`attnum in ${filterColumns(filter)}`)} end as "filterColumns"
    from pg_publication p cross join lateral (select distinct relid from pg_get_publication_tables(p.pubname::text)) t
    left join pg_publication_rel r on r.prpubid = p.oid and r.prrelid = t.relid
    where p.pubname = $1 order by t.relid`);
  return session.value(z.array(publishedTableSchema), `select ${tables}`, [publicationName]);
};

export const readSubscriber: Driver['readSubscriber'] = async (session, { subscriptionName }) => {
  const ours = `subname = ${literal(subscriptionName)} and subdbid = (select oid from pg_database where datname = current_database())`;
  const latches = session.version >= LATCH_SINCE;
  const workers = 'from pg_stat_subscription w where w.subid = s.oid and w.pid is not null';
  const leader = `${workers} and w.relid is null and to_jsonb(w) ->> 'leader_pid' is null`;
  // Without SELECT on the whole catalog, which holds passwords, a role may read only some of its columns.
  const readsAll = await session.value(z.boolean(), "select has_table_privilege('pg_subscription', 'select')");
  const subscription = rowOf(`
    select s.oid::int8, s.subenabled as enabled, s.subslotname as "slotName", s.subpublications as publications,
      ${latches ? 's.subdisableonerr' : 'false'} as latches, ${readsAll ? 's.xmin::text' : 'null'} as version,
      ${latches ? '(select apply_error_count + sync_error_count from pg_stat_get_subscription_stats(s.oid))' : 'null'} as errors,
      (select min(w.pid) ${leader}) as "workerPid", (select w.latest_end_lsn::text ${leader} limit 1) as "workedThrough",
      (select min(w.pid) ${workers} and w.relid is not null) as "copyWorkerPid",
      array(select srrelid::int8 from pg_subscription_rel where srsubid = s.oid and srsubstate = 'f') as "catchingUp",
      ${blockedField(`select w.pid ${workers}`)} as blocked,
      ${rowsOf(`select srrelid::int8 as oid, case srsubstate when 'i' then 'waiting' when 'r' then 'ready' when 's' then 'ready' else 'copying' end as state
        from pg_subscription_rel where srsubid = s.oid`)} as tables
    from pg_subscription s where ${ours}`);
  const fields = `${SERVER_FIELDS}, ${subscription} as subscription, ${bypassesTriggers(session)} as "bypassesTriggers",
    ${IS_SUPERUSER} or ${actsAs('pg_create_subscription')} or ${actsAs('rds_superuser')} as "canSubscribe",
    least(${setting('max_logical_replication_workers')}, ${setting('max_worker_processes')} - 1)
      - (select count(pid) from pg_stat_subscription) as "freeWorkers",
    ${setting(originLimit(session))} - (select count(*) from pg_replication_origin) as "freeOrigins",
    ${setting('max_sync_workers_per_subscription')} as "copyWorkerLimit",
    array(select distinct srrelid::int8 from pg_subscription_rel
      where srsubid not in (select oid from pg_subscription where ${ours})) as "fedByOthers"`;
  return readFields(session, subscriberSchema, fields);
};

/** The subscription's owner may not read its origin. But SKIP refuses a position behind the origin, and says where that is. */
export async function readApplied(session: Session, { spec, snapshot }: Situation): Promise<string> {
  await session.query(`do $$ declare applied text; begin
    begin
      applied := (select remote_lsn from pg_show_replication_origin_status() where external_id = 'pg_${snapshot.subscriber?.subscription?.oid}');
    exception when insufficient_privilege then
      begin
        execute 'alter subscription ${identifier(spec.subscriptionName)} skip (lsn = ''0/1'')';
        raise exception using errcode = 'RO001', message = 'undo it';
      exception when invalid_parameter_value or sqlstate 'RO001' then
        applied := (select max(hit[1]::pg_lsn) from regexp_matches(sqlerrm, '([0-9A-F]+/[0-9A-F]+)', 'g') hit);
      end;
    end;
    perform set_config('replorch.applied', coalesce(applied, '0/0'), false);
  end $$`);
  return session.value(z.string(), "select current_setting('replorch.applied')");
}
