import { literal } from './quote.ts';

// The fence is a statement trigger on each table, and a flag that it reads. The flag is a sequence, because no snapshot
// hides a sequence's value. It is 0 while the fence is open and -1 once it is closed for good. Any other value is the time
// at which a closed fence opens by itself, so that a service which dies in the pause does not keep writes standing still.
// A second sequence holds the number of the cutover that may work the fence, which shuts out a check that froze and woke.

export const FENCE_SCHEMA = 'replorch';
export const FENCE_TRIGGER = 'replorch_fence';
export const [OPEN, CLOSED] = [0, -1];

/** Each writer holds the first lock shared until it commits. The second keeps two who work the fence apart. */
const LOCK_SPACE = 1919250540;
const AWAIT_WRITERS = `select pg_advisory_xact_lock(${LOCK_SPACE}, 1)`;
const TAKE_TURN = `select pg_advisory_xact_lock(${LOCK_SPACE}, 2)`;
const DURABLY = 'set local synchronous_commit = on';
const FLAG = '(select last_value from replorch.fence)';
const epochMs = (time: string): string => `(extract(epoch from ${time}) * 1000)::int8`;
const NOW = epochMs('clock_timestamp()');

export function fenceComment(linkId: string): string {
  return `The write fence of the repl-orchestrator link ${linkId}`;
}

const isOurs = (linkId: string): string =>
  `obj_description(to_regnamespace('replorch'), 'pg_namespace') is not distinct from ${literal(fenceComment(linkId))}`;

/** An SQL condition that any role can evaluate, also where there is no fence. */
export const isClosedForGood = (linkId: string): string =>
  `case when ${isOurs(linkId)} then pg_sequence_last_value(to_regclass('replorch.fence')) is not distinct from ${CLOSED} else false end`;

/** A writer that passes after the time is up opens the fence for all, so that a clock which is set back cannot close it again. */
const REFUSE_WRITES = `declare flag int8; begin
  perform pg_advisory_xact_lock_shared(${LOCK_SPACE}, 1);
  flag := ${FLAG};
  if flag = ${OPEN} then return null; end if;
  if flag <> ${CLOSED} and flag <= ${NOW} then perform setval('replorch.fence', ${OPEN}); return null; end if;
  raise exception using errcode = 'read_only_sql_transaction', message = format('cannot write to %s on this server', tg_relid::regclass),
    detail = 'A cutover has fenced it.', hint = 'Write to the other server. To see the fence: TABLE replorch.state;';
end`;

/** Anyone may read it, as pg_dump must. */
export function createFence(linkId: string): string {
  return `do $$ begin
  if ${isOurs(linkId)} then return; end if;
  create schema replorch;
  comment on schema replorch is ${literal(fenceComment(linkId))};
  create sequence replorch.fence minvalue ${CLOSED} start ${OPEN};
  create sequence replorch.cutover minvalue 0 start 0;
  create view replorch.state as select case when last_value = ${CLOSED} then 'closed'
    when last_value > ${NOW} then 'closed until ' || to_timestamp(last_value / 1000.0) else 'open' end as fence from replorch.fence;
  create function replorch.refuse_writes() returns trigger language plpgsql security definer set search_path = pg_catalog, pg_temp
    as $fence$ ${REFUSE_WRITES} $fence$;
  grant usage on schema replorch to public;
  grant select on replorch.fence, replorch.cutover, replorch.state to public;
end $$`;
}

/**
 * One table at a time, so that no writer waits for long, and what is done stays done. The first lock holds up no
 * writer, and is waited for until an autovacuum gives way.
 */
function onEachTable(tables: string, statements: string[], waitsMs: number[]): string {
  return `do $$ declare target regclass; wait int; begin
  for target in ${tables} loop
    foreach wait in array array[${waitsMs}] loop
      begin
        perform set_config('synchronous_commit', 'off', true), set_config('lock_timeout', '1300', true);
        execute format('lock table only %s in share update exclusive mode', target);
        perform set_config('lock_timeout', wait::text, true);
        ${statements.map((statement) => `execute format(${literal(statement)}, target);`).join(' ')}
        exit;
      exception when lock_not_available or deadlock_detected then
        if wait = ${waitsMs.at(-1)} then
          raise exception using errcode = sqlstate, message = format('a transaction that is still open holds a lock on %s', target);
        end if;
        perform pg_sleep(0.05);
      end;
    end loop;
    commit;
  end loop;
end $$`;
}

/** Only the table that a statement names fires its trigger, so every partition and every parent gets one. */
export function fenceTables(oids: readonly number[]): string {
  const family = `with recursive family(oid) as (
      select coalesce(part.relid::oid, listed) from unnest('{${oids}}'::oid[]) listed left join pg_partition_tree(listed) part on true
      union select inhparent from pg_inherits join family on inhrelid = family.oid)
    select c.oid from family join pg_class c using (oid) where relkind in ('r', 'p')
      and not exists(select from pg_trigger where tgrelid = c.oid and tgname = '${FENCE_TRIGGER}') order by c.oid`;
  const create = `create trigger ${FENCE_TRIGGER} before insert or update or delete or truncate on %s execute function replorch.refuse_writes()`;
  return onEachTable(family, [create], [100, 300, 900]);
}

/** DROP TRIGGER waits for readers too, so it is given less time. Only a person has a closed fence removed. */
export function removeFence(linkId: string, evenIfClosed = false): string[] {
  const mayGo = evenIfClosed ? isOurs(linkId) : `${isOurs(linkId)} and not ${isClosedForGood(linkId)}`;
  const fenced = `select tgrelid from pg_trigger where tgname = '${FENCE_TRIGGER}' and (select ${mayGo}) order by tgrelid`;
  return [
    onEachTable(fenced, [`drop trigger ${FENCE_TRIGGER} on %s`], [50, 150]),
    `do $$ begin if (${mayGo}) then drop schema replorch cascade; end if; end $$`,
  ];
}

// Each of the following is one message, and so one round trip and one transaction. Its answer is its last value.

const message = (...statements: string[]): string => statements.join(';\n');
const within = (ms: number): string =>
  `set local lock_timeout = ${Math.ceil(ms)}; set local statement_timeout = ${Math.ceil(ms)}`;
const onlyFor = (number: number): string =>
  `do $$ begin if (select last_value from replorch.cutover) <> ${number} then raise 'this cutover has been given up'; end if; end $$`;

/** It changes when a table or a sequence is made, altered, rewritten or dropped. The fence stops none of that. */
const TABLES_VERSION = `(select concat_ws(' ', count(*), sum(xmin::text::int8), exists(select from pg_largeobject_metadata))
  from pg_class where relkind in ('r', 'p', 'S') and relpersistence <> 't')`;

export const fence = {
  exists: (linkId: string): string => `select ${isOurs(linkId)}`,
  read: `select ${FLAG}`,
  entrustTo: (number: number): string =>
    message(DURABLY, TAKE_TURN, `select setval('replorch.cutover', ${number})`, `select ${TABLES_VERSION}`),
  closeForGood: (number: number, ms: number): string =>
    message(within(ms), DURABLY, AWAIT_WRITERS, TAKE_TURN, onlyFor(number), `select setval('replorch.fence', ${CLOSED})`),
  /** Waits for the transactions that are writing now, and holds up no other. */
  outlastWriters: (ms: number): string => {
    const writers = `from pg_locks where locktype = 'advisory' and classid = ${LOCK_SPACE} and objid = 1 and objsubid = 2
      and database = (select oid from pg_database where datname = current_database())`;
    return message(
      within(ms),
      `do $$ declare open text[] := array(select virtualtransaction ${writers}); begin
        while exists(select ${writers} and virtualtransaction = any(open)) loop perform pg_sleep(0.005); end loop; end $$`,
    );
  },
  /** Answers a position after the last commit that got through, if the server tells that, and the version of the tables. */
  closeFor: (number: number, ms: number, tellsPosition = true): string =>
    message(
      within(ms),
      DURABLY,
      AWAIT_WRITERS,
      TAKE_TURN,
      onlyFor(number),
      `select setval('replorch.fence', ${epochMs('now()')} + ${Math.ceil(ms)})`,
      `select json_build_object('lsn', ${tellsPosition ? 'pg_current_wal_insert_lsn()' : 'null'}, 'version', ${TABLES_VERSION})`,
    ),
  /**
   * This decides the cutover. It answers false if the time is up, since a write may have got through. A slot's advance is lost in
   * a crash before the next checkpoint, so the way back's origin is told where to start as well.
   */
  keepClosed: (number: number, start?: { subscriptionOid: number; lsn: string }): string =>
    message(
      DURABLY,
      AWAIT_WRITERS,
      TAKE_TURN,
      onlyFor(number),
      ...(start ? [`select pg_replication_origin_advance('pg_${start.subscriptionOid}', ${literal(start.lsn)})`] : []),
      `select case when ${FLAG} > ${NOW} then setval('replorch.fence', ${CLOSED}) = ${CLOSED} else false end`,
    ),
  /** Opens it unless it is closed for good, and answers whether it is. Either is written again, since setval shows before it is flushed. */
  settle: message(
    DURABLY,
    TAKE_TURN,
    `select case when ${FLAG} = ${CLOSED} then setval('replorch.fence', ${CLOSED}) = ${CLOSED}
      else setval('replorch.cutover', 0) + setval('replorch.fence', ${OPEN}) < 0 end`,
  ),
  open: (number: number): string => message(DURABLY, TAKE_TURN, onlyFor(number), `select setval('replorch.fence', ${OPEN})`),
  /** The same where this cutover may never have closed it. */
  release: (number: number): string =>
    message(DURABLY, TAKE_TURN, `select setval('replorch.fence', ${OPEN}) from replorch.cutover where last_value = ${number}`),
  /** Apply commits without waiting for the disk. This commit flushes all before it. */
  flush: (number: number): string => message(DURABLY, onlyFor(number), `select setval('replorch.cutover', ${number})`),
  /** Takes the slot past what the other direction has brought, and answers how far. Once the fence is open, that would skip writes. */
  advanceSlot: (number: number, slot: string, ms: number): string =>
    message(
      within(ms),
      TAKE_TURN,
      onlyFor(number),
      `do $$ begin if ${FLAG} <> ${CLOSED} then raise 'someone has opened the fence on the subscriber'; end if; end $$`,
      // The server goes no further than it has flushed.
      `select end_lsn from pg_replication_slot_advance(${literal(slot)}, pg_current_wal_lsn())`,
    ),
};

export const READ_FENCE = 'TABLE replorch.state;';
export const OPEN_FENCE = `SELECT setval('replorch.fence', ${OPEN});`;
export const DROP_FENCE = 'DROP SCHEMA replorch CASCADE;';

/** For a person who has only psql. */
export const BY_HAND = `-- If the service is gone and neither server takes writes, run this on the source:
${READ_FENCE}
-- "open" or "closed until": the cutover has not happened, and the source opens by itself.
-- "closed": the subscriber has every row. Open it by running this on the subscriber:
${OPEN_FENCE}`;
