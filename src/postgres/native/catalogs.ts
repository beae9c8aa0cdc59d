import * as z from 'zod';
import type { Context } from '../../core/model/context.ts';
import { lsnSchema } from '../../core/model/lsn.ts';
import type { PublishedTable } from '../../core/model/snapshot.ts';
import { publicationsOf } from '../../core/model/spec.ts';
import { errorCounters, type Feature, originLimit, supports } from '../../core/model/versions.ts';
import { partitionAncestors } from '../../core/sql/portable.ts';
import { identifier, literal } from '../../core/sql/quote.ts';
import { catalogColumn, publishedOperations } from '../../core/sql/versioned.ts';
import {
  publicationStateSchema,
  publishedTableSchema,
  readWithKnownTables,
  SUBSCRIBED_TABLES,
  subscriptions,
  tablesUnlessKnown,
} from '../catalog/replication.ts';
import {
  blockedField,
  IS_SUPERUSER,
  MAY_READ_ORIGINS,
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
import { isMeantToSubscribe, maySetReplicaRole, maySubscribe } from '../rights.ts';
import type { Session } from '../session.ts';
import { filterColumns } from '../wanted-shape.ts';

/** Several count as one, which leaves out what any of them does, and is another if any of them is dropped. */
function publicationsNamed(session: Session, names: string[]): string {
  const wanted = `array[${names.map(literal)}]::name[]`;
  const isOfSequences = supports(session, 'publishedSequences') ? 'puballsequences and not puballtables' : 'false';
  const ofTables = `filter (where not (${isOfSequences}))`;
  const omits = publishedOperations(session, 'p').map(
    ([operation, isSent]) => `case when not bool_and(${isSent}) ${ofTables} then '${operation}' end`,
  );
  const viaRoot = catalogColumn(session, 'p', 'pubviaroot');
  return rowOf(`
    select sum(oid::int8) as oid, min(pg_get_userbyid(pubowner)) as owner,
      not bool_or(puballtables or (${isOfSequences} and pubname = (${wanted})[1])) as "listsTables",
      bool_and(${viaRoot}) ${ofTables} as "viaRoot", string_agg(xmin::text, ' ' order by oid) as xmin, array_remove(array[${omits}], null) as omits,
      count(distinct (pubinsert, pubupdate, pubdelete, ${viaRoot})) ${ofTables} > 1 as "isMixed",
      array(select unnest(${wanted}) except select pubname from pg_publication) as missing
    from pg_publication p where pubname = any(${wanted}) having count(*) > 0`);
}

export const readPublication: Driver['readPublication'] = (session, spec) => {
  const catalogs = ['pg_publication', ...(supports(session, 'publishedSchemas') ? ['pg_publication_namespace'] : [])];
  const fields = `${publicationsNamed(session, publicationsOf(spec))} as publication, ${catalogVersionOf(catalogs, ['pg_publication_rel'])} as "catalogVersion"`;
  return readFields(session, publicationStateSchema, fields);
};

export const readPublished: Driver['readPublished'] = async (session, spec, known) => {
  const [list, filter] = supports(session, 'publicationFilters')
    ? ['r.prattrs::int2[]', 'r.prqual']
    : ['null::int2[]', 'null::pg_node_tree'];
  const sendsStored = supports(session, 'publishedGeneratedColumns') ? "p.pubgencols = 's'" : 'false';
  const generation = catalogColumn(session, 'a', 'attgenerated');
  const names = (condition: string): string =>
    `array(select attname from pg_attribute a where attrelid = t.relid and attnum > 0 and not attisdropped and ${condition} order by attnum)`;
  const bySchema = supports(session, 'publishedSchemas')
    ? '(select oid from pg_publication_namespace where pnpubid = p.oid and pnnspid = c.relnamespace)'
    : 'null';
  const byAncestor = `case when c.relispartition then (
    select string_agg(concat(h.xmin, '/', above.oid), ' ' order by h.inhparent) from ${partitionAncestors('c.oid')} up
    join pg_inherits h on h.inhrelid = up.relid left join pg_publication_rel above on above.prpubid = p.oid and above.prrelid = h.inhparent) end`;
  // A table that is listed by name cannot be made unlogged, and a partition's own TRUNCATE is not sent through its root.
  const tables = rowsOf(`
    select t.relid::int8 as oid, ${list} is not null as "hasColumnList", coalesce(r.oid::text, '0') as membership,
      concat(${bySchema}, ${byAncestor}) as xmin, r.oid is not null and c.relkind = 'r' as "sendsTruncate",
      ${names(`coalesce(attnum = any(${list}), ${generation} = '' or (${generation} = 's' and ${sendsStored}))`)} as columns,
      pg_get_expr(${filter}, t.relid) as "rowFilter",
      case when ${filter} is null then '{}' else ${names(`attnum in ${filterColumns(filter)}`)} end as "filterColumns"
    from pg_publication p cross join lateral (select distinct relid from pg_get_publication_tables(p.pubname::text)) t
    join pg_class c on c.oid = t.relid left join pg_publication_rel r on r.prpubid = p.oid and r.prrelid = t.relid
    where p.pubname = any($1) and t.relid not in (select unnest($2::oid[])) order by t.relid, p.oid`);
  const byOid = new Map<number, PublishedTable>();
  for (const table of await session.value(z.array(publishedTableSchema), `select ${tables}`, [publicationsOf(spec), known]))
    byOid.set(table.oid, together(table, byOid.get(table.oid)));
  return [...byOid.values()];
};

/** A row is sent if any publication's filter lets it through. PostgreSQL refuses column lists that differ. */
function together(table: PublishedTable, other: PublishedTable | undefined): PublishedTable {
  if (!other) return table;
  return {
    ...other,
    rowFilter: table.rowFilter && other.rowFilter && `(${other.rowFilter}) OR (${table.rowFilter})`,
    filterColumns: [...new Set([...other.filterColumns, ...table.filterColumns])],
    membership: `${other.membership} ${table.membership}`,
    xmin: `${other.xmin} ${table.xmin}`,
  };
}

/**
 * A walsender mostly sends a keepalive as soon as it has the slot. An idle source may send none, and then only the worker's
 * wait event shows that it has got as far as its main loop.
 */
const IS_CONNECTING = `w.received_lsn is null
  and not exists(select from pg_stat_activity a where a.pid = w.pid and a.wait_event = 'LogicalApplyMain')`;

export const readSubscriber: Driver['readSubscriber'] = async (session, { subscriptionName }) => {
  const ours = `subname = ${literal(subscriptionName)} and subdbid = (select oid from pg_database where datname = current_database())`;
  const counters = errorCounters(session);
  const workers = 'from pg_stat_subscription w where w.subid = s.oid and w.pid is not null';
  // Parallel apply workers and the one that copies sequences have no table either.
  const leader = `${workers} and w.relid is null and to_jsonb(w) ->> 'leader_pid' is null
    and coalesce(to_jsonb(w) ->> 'worker_type', 'apply') = 'apply'`;
  // Without SELECT on the whole catalog, which holds passwords, a role may read only some of its columns.
  const [readsAll, readsOrigins] = await session.value(
    z.tuple([z.boolean(), z.boolean()]),
    `select array[has_table_privilege('pg_subscription', 'select'), ${MAY_READ_ORIGINS}]`,
  );
  const catalog = readsAll ? 'pg_subscription' : subscriptions(session);
  const since = (feature: Feature, expression: string): string => (supports(session, feature) ? expression : 'false');
  const filtersOrigin = since('originFilter', "s.suborigin = 'none'");
  const ownersApply = supports(session, 'applyAsTableOwner') || session.can('ownersApply');
  const owner = '(select rolname from pg_roles where oid = s.subowner and not rolsuper)';
  const outOfReach = "array(select rolname from pg_roles where not s.subrunasowner and not pg_has_role(s.subowner, oid, 'set'))";
  const subscription = rowOf(`
    select s.oid::int8, ${owner} as owner, ${supports(session, 'applyAsTableOwner') ? outOfReach : 'null'} as "cannotBecome",
      s.subenabled as enabled, s.subslotname as "slotName", s.subpublications as publications,
      ${since('disableOnError', 's.subdisableonerr')} as "disablesOnError", ${readsAll ? 's.xmin::text' : 'null'} as xmin,
      ${originField("'pg_' || s.oid", readsOrigins)}, ${since('skip', "s.subskiplsn <> '0/0'")} as skips,
      ${since('binaryTransfer', 's.subbinary')} as binary, ${since('twoPhaseSubscriptions', "s.subtwophasestate <> 'd'")} as "twoPhase", ${filtersOrigin} as "filtersOrigin",
      ${counters.length > 0 ? `(select ${counters.join(' + ')} from pg_stat_get_subscription_stats(s.oid))` : 'null'} as errors,
      (select min(w.pid) ${leader}) as "workerPid", (select w.latest_end_lsn::text ${leader} limit 1) as "workedThrough",
      exists(select ${leader} and ${IS_CONNECTING}) as connecting,
      (select min(w.pid) ${workers} and w.relid is not null) as "copyWorkerPid",
      array(select srrelid::int8 from pg_subscription_rel where srsubid = s.oid and srsubstate = 'f') as "catchingUp",
      ${blockedField(`select w.pid ${workers}`)} as blocked,
      ${tablesUnlessKnown(`select srrelid::int8 as oid, case srsubstate when 'i' then 'waiting' when 'r' then 'ready' when 's' then 'ready' else 'copying' end as state,
          case when srsubstate = 'r' then xmin::text end as xmin
        from ${SUBSCRIBED_TABLES} r where srsubid = s.oid`)} as tables
    from ${catalog} s where ${ours}`);
  const fields = `${serverFields(session)}, ${subscription} as subscription, (${IS_SUPERUSER} or ${maySetReplicaRole(session)}) as "bypassesTriggers",
    ${ownersApply} as "ownersApply",
    ${isMeantToSubscribe(session)} as "canSubscribe",
    least(${setting('max_logical_replication_workers')}, ${setting('max_worker_processes')} - 1)
      - (select count(pid) from pg_stat_subscription) as "freeWorkers",
    ${setting(originLimit(session))} - (select count(*) from pg_replication_origin) as "freeOrigins",
    ${setting('max_sync_workers_per_subscription')} as "copyWorkerLimit", ${STATS_RESET_FIELD},
    array(select distinct sent.relid::int8 from pg_publication p, pg_get_publication_tables(p.pubname::text) sent
      where exists(select from pg_subscription s where ${ours} and ${filtersOrigin})) as "carriedBack",
    array(select distinct srrelid::int8 from ${SUBSCRIBED_TABLES} r
      where srsubid not in (select oid from ${catalog} s where ${ours})) as "fedByOthers"`;
  const state = await readWithKnownTables(session, subscriptionName, fields);
  // The trial takes a transaction ID and fires event triggers, so a link that has its subscription is spared it.
  return state.subscription || state.login.superuser ? state : { ...state, canSubscribe: await maySubscribe(session) };
};

/** The subscription's owner may not read its origin. But SKIP refuses a position behind the origin, and says where that is. */
export async function readApplied(session: Session, { spec, snapshot }: Context): Promise<string> {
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
  return session.value(lsnSchema, "select current_setting('replorch.applied')");
}
