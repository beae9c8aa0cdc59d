import { AS_REPLICA, FENCE_TRIGGER, isClosedBy } from './fence.ts';

// No trigger stops nextval, and an application may fetch an id from the old primary and insert it on the new one. So at the
// switch the old primary's sequences are set far ahead, or to their end. That takes no DDL on them, and leaves the old primary
// usable for someone who opens its fence by hand. The view replorch.sequences keeps where each of them stood.

/** The larger leap stays below 2^53, where JavaScript's numbers end. */
const [LEAP, BIGINT_LEAP] = ['1e9', '1e15'];
/** A transaction that has called nextval holds the sequence until it ends. */
const LOCK_WAIT_MS = 20;

const RECORD = `execute format('create or replace view replorch.sequences as select * from
  unnest(%L::oid[], %L::int8[], %L::bool[], %L::int8[]) found(sequence, last_value, is_called, set_to)', oids, lasts, calleds, aheads)`;

/** The sequences that a table without the fence owns or calls. It has no join, whose plan could be quadratic on a new catalog. */
const OF_OPEN_TABLES = `select sequence from (
    select objid, refobjid from pg_depend
    where classid = 'pg_class'::regclass and refclassid = 'pg_class'::regclass and deptype in ('a', 'i')
    union all select refobjid, (select adrelid from pg_attrdef where oid = objid) from pg_depend
    where classid = 'pg_attrdef'::regclass and refclassid = 'pg_class'::regclass) served(sequence, relation)
  where relation not in (select tgrelid from pg_trigger where tgname = '${FENCE_TRIGGER}')
    and (select relkind from pg_class where oid = relation) in ('r', 'p')`;

/** Into `last` and `called`. Only its own row tells where a sequence stands that has not been called. */
const READ_POSITION = `last := pg_sequence_last_value(oids[place]); called := true;
  if last is null then execute format('select last_value, is_called from %s', oids[place]::regclass) into last, called; end if`;

/**
 * It can be run again. A rollback does not undo setval, so the record is committed first. Each sequence is then read once more
 * and set under its lock, which a change of owner takes without rewriting it. A sequence that cycles repeats itself anyway.
 */
export function fenceSequences(number: number, oids: readonly number[]): string[] {
  const guard = `if not ${isClosedBy(number)} then raise 'this cutover has been given up'; end if`;
  const record = `do $$ declare oids oid[]; directions int[]; ends int8[]; earlier jsonb := '{}'; kept jsonb;
  lasts int8[] := '{}'; calleds bool[] := '{}'; aheads int8[] := '{}'; last int8; called bool; room numeric; begin
  ${guard};
  select coalesce(array_agg(seqrelid), '{}'), array_agg(sign(seqincrement)), array_agg(case when seqincrement > 0 then seqmax else seqmin end)
    into oids, directions, ends
    from unnest('{${oids}}'::oid[]) listed join pg_sequence on seqrelid = listed join pg_class c on c.oid = seqrelid
    where not seqcycle and has_sequence_privilege(seqrelid, 'update') and has_sequence_privilege(seqrelid, 'select')
      and has_schema_privilege(relnamespace, 'usage') and seqrelid not in (${OF_OPEN_TABLES});
  if to_regclass('replorch.sequences') is not null then
    select jsonb_object_agg(sequence, to_jsonb(recorded)) into earlier from replorch.sequences recorded;
  end if;
  for place in 1..cardinality(oids) loop
    ${READ_POSITION};
    kept := earlier -> oids[place]::text;
    if (last::numeric - (kept ->> 'set_to')::int8) * directions[place] >= 0 then
      lasts[place] := kept ->> 'last_value'; calleds[place] := kept ->> 'is_called'; aheads[place] := kept ->> 'set_to';
    else
      room := abs(ends[place]::numeric - last);
      lasts[place] := last; calleds[place] := called;
      aheads[place] := last + directions[place] * least(room, case when room > 2 * ${BIGINT_LEAP} then ${BIGINT_LEAP} else ${LEAP} end);
    end if;
  end loop;
  ${AS_REPLICA};
  ${RECORD};
  grant select on replorch.sequences to public;
end $$`;
  const setAhead = `do $$ declare oids oid[]; directions int[]; owners regrole[]; lasts int8[]; calleds bool[]; aheads int8[];
  last int8; called bool; locks bool; begin
  ${guard};
  select array_agg(sequence), array_agg(last_value), array_agg(is_called), array_agg(set_to),
      array_agg((select sign(seqincrement) from pg_sequence where seqrelid = sequence)),
      array_agg((select relowner from pg_class where oid = sequence))
    into oids, lasts, calleds, aheads, directions, owners from replorch.sequences;
  if oids is null then return; end if;
  ${AS_REPLICA};
  perform set_config('lock_timeout', '${LOCK_WAIT_MS}', true), set_config('synchronous_commit', 'on', true);
  for place in 1..cardinality(oids) loop
    foreach locks in array array[true, false] loop
      begin
        if locks then execute format('alter table %s owner to %s', oids[place]::regclass, owners[place]); end if;
        ${READ_POSITION};
        if (last::numeric - aheads[place]) * directions[place] < 0 then
          lasts[place] := last; calleds[place] := called;
          perform setval(oids[place], aheads[place]);
        end if;
        raise sqlstate 'RO001'; -- This gives the lock back.
      exception when sqlstate 'RO001' then exit; when others then if not locks then raise; end if;
      end;
    end loop;
  end loop;
  ${RECORD};
end $$`;
  return [record, setAhead];
}
