import { onEachTable, outlast, THIS_DATABASE } from './locks.ts';
import { partitionTree } from './portable.ts';
import { literal } from './quote.ts';
import { consumeSlot, serverSupports } from './versioned.ts';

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

export const isClosedBy = (number: number): string =>
  `(${FLAG} = ${CLOSED} and (select last_value from replorch.cutover) = ${number})`;

/**
 * PL/pgSQL that keeps the application's triggers and event triggers from firing in this transaction, if the role may.
 * A provider's hook can allow SET where set_config is refused.
 */
export const AS_REPLICA = `begin set local session_replication_role = replica;
  exception when insufficient_privilege then null; end`;

/** A view of this name and a table's OID says that the table was written behind the closed fence. */
export const WRITTEN_VIEW = 'written_';

/**
 * A writer that passes after the time is up opens the fence for all, so that a clock which is set back cannot close it again.
 * The service's own sessions pass, since their DDL may fire an event trigger that writes to a table. So does apply, which has no
 * query. Any other session in the role `replica` is refused in the pause. After it, that is the way to write on purpose, and is noted.
 */
const REFUSE_WRITES = `declare flag int8; begin
  perform pg_advisory_xact_lock_shared(${LOCK_SPACE}, 1);
  flag := ${FLAG};
  if flag = ${OPEN} then return null; end if;
  if flag <> ${CLOSED} and flag <= ${NOW} then perform setval('replorch.fence', ${OPEN}); return null; end if;
  if current_setting('application_name') ~ '^replorch(:| rows$)' then return null; end if;
  if current_setting('session_replication_role') = 'replica' and (flag = ${CLOSED} or current_query() is null) then
    if current_query() is not null and to_regclass('replorch.${WRITTEN_VIEW}' || tg_relid) is null then
      begin execute format('create view replorch.${WRITTEN_VIEW}%s as select', tg_relid);
      exception when unique_violation or duplicate_table then null; end;
    end if;
    return null;
  end if;
  raise exception using errcode = 'read_only_sql_transaction', message = format('cannot write to %s on this server', tg_relid::regclass),
    detail = 'A cutover has fenced it.', hint = 'Write to the other server. To see the fence: TABLE replorch.state;';
end`;

/** The function of an earlier release would refuse apply's TRUNCATE if its triggers fired always. */
const KNOWS_REPLICA_ROLE = `exists(select from pg_proc
  where oid = to_regprocedure('replorch.refuse_writes()') and prosrc like '%session_replication_role%')`;

/** Anyone may read it, as pg_dump must. */
export function createFence(linkId: string): string {
  return `do $$ begin
  if not ${isOurs(linkId)} then
    create schema replorch;
    comment on schema replorch is ${literal(fenceComment(linkId))};
    create sequence replorch.fence minvalue ${CLOSED} start ${OPEN};
    create sequence replorch.cutover minvalue 0 start 0;
    create view replorch.state as select case when last_value = ${CLOSED} then 'closed'
      when last_value > ${NOW} then 'closed until ' || to_timestamp(last_value / 1000.0) else 'open' end as fence from replorch.fence;
    grant usage on schema replorch to public;
    grant select on replorch.fence, replorch.cutover, replorch.state to public;
  end if;
  if not ${KNOWS_REPLICA_ROLE} then
    create or replace function replorch.refuse_writes() returns trigger language plpgsql security definer
      set search_path = pg_catalog, pg_temp as $fence$ ${REFUSE_WRITES} $fence$;
  end if;
end $$`;
}

/** Only the table that a statement names fires its trigger, so every partition and every parent gets one. */
export function fenceTables(oids: readonly number[]): string {
  const family = `with recursive family(oid) as (
      select relid from unnest('{${oids}}'::oid[]) listed, ${partitionTree('listed')} part
      union select inhparent from pg_inherits join family on inhrelid = family.oid)
    select c.oid from family join pg_class c on c.oid = family.oid where relkind in ('r', 'p')
      and not exists(select from pg_trigger where tgrelid = c.oid and tgname = '${FENCE_TRIGGER}') order by c.oid`;
  const create = `execute format('create trigger ${FENCE_TRIGGER} before insert or update or delete or truncate on %s
      execute procedure replorch.refuse_writes()', target);
    if ${KNOWS_REPLICA_ROLE} then execute format('alter table only %s enable always trigger ${FENCE_TRIGGER}', target); end if;`;
  return onEachTable(family, 'share row exclusive', create);
}

/** Sets the old primary's sequences to where they stood at the switch, or far ahead again. See sequence-fence.ts. */
function setSequences(where: 'back' | 'ahead', condition: string): string {
  const isAhead = 'coalesce((pg_sequence_last_value(seqrelid)::numeric - set_to) * sign(seqincrement::numeric) >= 0, false)';
  const [position, isDue] = where === 'back' ? ['last_value', isAhead] : ['set_to', `not ${isAhead}`];
  return `do $$ begin if to_regclass('replorch.sequences') is not null and (${condition}) then
    perform setval(seqrelid, ${position}, ${where === 'back' ? 'is_called' : 'true'}) from replorch.sequences
      join pg_sequence on seqrelid = sequence where case when ${position} between seqmin and seqmax then ${isDue} end;
  end if; end $$`;
}

/** Only a person has a closed fence removed. */
export function removeFence(linkId: string, evenIfClosed = false): string[] {
  const mayGo = evenIfClosed ? isOurs(linkId) : `${isOurs(linkId)} and not ${isClosedForGood(linkId)}`;
  const fenced = `select tgrelid from pg_trigger where tgname = '${FENCE_TRIGGER}' and (select ${mayGo}) order by tgrelid`;
  return [
    ...(evenIfClosed ? [setSequences('back', isClosedForGood(linkId))] : []),
    onEachTable(fenced, 'access exclusive', `execute format('drop trigger ${FENCE_TRIGGER} on %s', target);`),
    `do $$ begin if (${mayGo}) then drop schema replorch cascade; end if; end $$`,
  ];
}

// Each of the following is one message, and so one round trip and one transaction. Its answer is its last value.

const message = (...statements: string[]): string => statements.join(';\n');
const within = (ms: number): string =>
  `set local lock_timeout = ${Math.ceil(ms)}; set local statement_timeout = ${Math.ceil(ms)}`;
const onlyFor = (number: number): string =>
  `do $$ begin if (select last_value from replorch.cutover) <> ${number} then raise 'this cutover has been given up'; end if; end $$`;

/** It changes when a schema, a table or a sequence is made, altered, rewritten or dropped. The fence stops none of that. */
const TABLES_VERSION = `(select concat_ws(' ', count(*), sum(xmin::text::int8)) from (
  select xmin from pg_class where relkind in ('r', 'p', 'S') and relpersistence <> 't'
  union all select xmin from pg_namespace where nspname !~ '^pg_') found)`;

/** Others cannot see a table before its transaction commits, but they see its locks: its own, and one on its schema. */
const MAKES_TABLE = `exists(with locks as (select * from pg_locks where database = ${THIS_DATABASE})
  select from locks made join locks on_schema using (virtualtransaction)
  where made.locktype = 'relation' and made.mode = 'AccessExclusiveLock' and not exists(select from pg_class where oid = made.relation)
    and on_schema.classid = 'pg_namespace'::regclass and exists(select from pg_namespace where oid = on_schema.objid and nspname !~ '^pg_'))`;

export const TABLES_CHANGED = 'A schema, a table or a sequence of the source was made, altered or truncated as the pause began.';

/** No trigger fences a large object, but a transaction that has written one holds this lock. */
const WRITES_LARGE_OBJECT = `locktype = 'relation' and relation = 'pg_largeobject'::regclass and mode = 'RowExclusiveLock'`;

export const fence = {
  exists: (linkId: string): string => `select ${isOurs(linkId)}`,
  read: `select ${FLAG}`,
  entrustTo: (number: number): string =>
    message(DURABLY, TAKE_TURN, `select setval('replorch.cutover', ${number})`, `select ${TABLES_VERSION}`),
  closeForGood: (number: number, ms: number): string =>
    message(within(ms), DURABLY, AWAIT_WRITERS, TAKE_TURN, onlyFor(number), `select setval('replorch.fence', ${CLOSED})`),
  /** Waits for the transactions that are writing now, and holds up no other. */
  outlastWriters: (ms: number): string =>
    message(within(ms), outlast(`locktype = 'advisory' and classid = ${LOCK_SPACE} and objid = 1 and objsubid = 2`)),
  outlastLargeObjectWriters: (ms: number): string => message(within(ms), outlast(WRITES_LARGE_OBJECT)),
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
   * This decides the cutover. It answers false if the time is up, since a write may have got through, and fails if the tables
   * are no longer at `version`. A slot's advance is lost in a crash before the next checkpoint, so the way back's origin is told
   * where to start as well.
   */
  keepClosed: (number: number, version: string, start?: { subscriptionOid: number; lsn: string }): string =>
    message(
      DURABLY,
      AWAIT_WRITERS,
      TAKE_TURN,
      onlyFor(number),
      `do $$ begin if ${MAKES_TABLE} then raise 'A transaction that is still open on the source is making a table or an index.'; end if;
        if ${TABLES_VERSION} <> ${literal(version)} then raise '${TABLES_CHANGED}'; end if; end $$`,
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
  /** For an old primary that is about to be the primary again, and for when that has failed. */
  setSequences: (number: number, where: 'back' | 'ahead'): string => message(DURABLY, setSequences(where, isClosedBy(number))),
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
      `do $$ begin if ${serverSupports('slotAdvance')} then perform pg_replication_slot_advance(${literal(slot)}, pg_current_wal_lsn());
        else perform ${consumeSlot(literal(slot), 'pg_current_wal_lsn()')}; end if; end $$`,
      `select confirmed_flush_lsn from pg_replication_slots where slot_name = ${literal(slot)}`,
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
