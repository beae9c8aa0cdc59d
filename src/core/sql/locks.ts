import { literal } from './quote.ts';
import { serverSupports } from './versioned.ts';

// A statement that waits for a table's lock makes every later statement on that table wait behind it. So before DDL on a
// primary, the transactions that hold the table are watched in pg_locks, and the lock is asked for only once they have ended.

export type LockMode = 'share row exclusive' | 'access exclusive';

/** A session's setting, which adds up how long it has stood in the queue for such locks. */
const QUEUED_MS = 'replorch.queued_ms';
const QUEUED_SO_FAR = `coalesce(nullif(current_setting('${QUEUED_MS}', true), ''), '0')::float8`;
/** Answers that sum, and starts it anew. */
export const TAKE_QUEUED_MS = `select ${QUEUED_SO_FAR}, set_config('${QUEUED_MS}', '0', false)`;

/** Just over the default deadlock_timeout, after which an autovacuum that is in the way gives up its lock. */
export const AUTOVACUUM_YIELDS_MS = 1300;
/** On a busy table, a moment with no holder at all is awaited for this long. */
const GAP_MS = 200;

export const THIS_DATABASE = '(select oid from pg_database where datname = current_database())';

/** An autovacuum is not watched, since it gives way only to someone who asks. */
const UNWATCHED_MODES: Record<LockMode, string> = {
  'share row exclusive': "'AccessShareLock', 'RowShareLock', 'ShareUpdateExclusiveLock', 'SIReadLock'",
  'access exclusive': "'ShareUpdateExclusiveLock', 'SIReadLock'",
};

/** How long each try may stand in the queue. Readers wait behind the stronger lock too, so it is given less time. */
const WAITS_MS: Record<LockMode, number[]> = { 'share row exclusive': [100, 300, 900], 'access exclusive': [50, 150] };
/** How long an open transaction is waited for in one statement. */
const [FENCE_PATIENCE_MS, CHECK_PATIENCE_MS] = [5000, 1300];

const msSince = (time: string): string => `extract(epoch from clock_timestamp() - ${time}) * 1000`;

/** A PL/pgSQL block that waits for those who hold the table in the variable `target`. It sets the variable `busy` if they stay. */
function awaitHolders(mode: LockMode, patienceMs: number): string {
  const holders = `array(select virtualtransaction from pg_locks where locktype = 'relation' and relation = target
    and database = ${THIS_DATABASE} and pid is distinct from pg_backend_pid() and mode not in (${UNWATCHED_MODES[mode]}))`;
  return `declare began timestamptz := clock_timestamp(); earlier text[] := ${holders}; holders text[] := earlier; begin
    while holders <> '{}' and ${msSince('began')} < case when holders && earlier then ${patienceMs} else ${GAP_MS} end loop
      perform pg_sleep(0.005);
      holders := ${holders};
    end loop;
    busy := holders && earlier;
  end`;
}

/** A PL/pgSQL block that locks `target`, or sets `busy`. */
function tryToLock(mode: LockMode, patienceMs: number): string {
  return `declare wait int; asked timestamptz; begin
    foreach wait in array array[${WAITS_MS[mode]}] loop
      ${awaitHolders(mode, patienceMs)};
      exit when busy;
      asked := null;
      begin
        perform set_config('lock_timeout', '${AUTOVACUUM_YIELDS_MS}', true);
        execute format('lock table only %s in share update exclusive mode', target);
        perform set_config('lock_timeout', wait::text, true);
        asked := clock_timestamp();
        execute format('lock table only %s in ${mode} mode', target);
      exception when lock_not_available or deadlock_detected then busy := true;
      end;
      perform set_config('${QUEUED_MS}', (${QUEUED_SO_FAR} + coalesce(${msSince('asked')}, 0))::text, false);
      exit when not busy;
    end loop;
  end`;
}

const REFUSE = `raise exception using errcode = 'lock_not_available',
  message = format('a transaction that is still open holds a lock on %s', target)`;

/** A session's setting. A DO block that cannot commit stops after one table, and asks with this to be run again. */
const RUN_AGAIN = 'replorch.run_again';
/** Answers whether it has, and forgets that. */
export const TAKE_RUN_AGAIN = `select coalesce(current_setting('${RUN_AGAIN}', true) = 'on', false), set_config('${RUN_AGAIN}', 'off', false)`;

/**
 * Runs `work`, which is PL/pgSQL, for each table that the query `tables` gives, with that table locked and in the variable `target`.
 * Each has a transaction of its own, so that no writer waits for long, and what is done stays done. `tables` must not give
 * a table again once `work` has been done for it.
 */
export function onEachTable(tables: string, mode: LockMode, work: string): string {
  return `do $$ declare target regclass; busy bool; begin
  for target in ${tables} loop
    perform set_config('synchronous_commit', 'off', true);
    ${tryToLock(mode, FENCE_PATIENCE_MS)};
    if not busy then ${work} end if;
    if ${serverSupports('commitInDo')} then commit;
    elsif not busy then perform set_config('${RUN_AGAIN}', 'on', false); return; end if;
    if busy then ${REFUSE}; end if;
  end loop;
end $$`;
}

/** Locks these quoted tables until the caller's transaction ends. The holders of all are awaited before the first is locked. */
export function lockExclusively(tables: readonly string[]): string {
  const onEach = (block: string): string =>
    `foreach target in array targets loop ${block}; if busy then ${REFUSE}; end if; end loop;`;
  return `do ${literal(`declare targets regclass[] := array[${tables.map(literal)}]; target regclass; busy bool; begin
    ${onEach(awaitHolders('access exclusive', CHECK_PATIENCE_MS))}
    ${onEach(tryToLock('access exclusive', GAP_MS))}
  end`)}`;
}

/** Waits for the transactions that now hold the locks which `condition` picks from pg_locks, and holds up no other. */
export function outlast(condition: string): string {
  const holders = `from pg_locks where ${condition} and database = ${THIS_DATABASE} and pid is distinct from pg_backend_pid()`;
  return `do $$ declare open text[] := array(select virtualtransaction ${holders}); begin
    while exists(select ${holders} and virtualtransaction = any(open)) loop perform pg_sleep(0.005); end loop; end $$`;
}
