import { literal } from './quote.ts';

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

const msSince = (time: string): string => `extract(epoch from clock_timestamp() - ${time}) * 1000`;

/** A PL/pgSQL block that locks the table in the variable `target`, or sets the variable `busy`. */
function tryToLock(mode: LockMode, patienceMs: number, waitsMs: readonly number[]): string {
  const holders = `array(select virtualtransaction from pg_locks where locktype = 'relation' and relation = target
    and database = ${THIS_DATABASE} and pid is distinct from pg_backend_pid() and mode not in (${UNWATCHED_MODES[mode]}))`;
  return `<<tries>> declare wait int; earlier text[]; holders text[]; began timestamptz; asked timestamptz; begin
    busy := true;
    foreach wait in array array[${waitsMs}] loop
      began := clock_timestamp(); earlier := ${holders}; holders := earlier;
      while holders && earlier or holders <> '{}' and ${msSince('began')} < ${GAP_MS} loop
        exit tries when ${msSince('began')} > ${patienceMs};
        perform pg_sleep(0.005);
        holders := ${holders};
      end loop;
      asked := null;
      begin
        perform set_config('lock_timeout', '${AUTOVACUUM_YIELDS_MS}', true);
        execute format('lock table only %s in share update exclusive mode', target);
        perform set_config('lock_timeout', wait::text, true);
        asked := clock_timestamp();
        execute format('lock table only %s in ${mode} mode', target);
        busy := false;
      exception when lock_not_available or deadlock_detected then null;
      end;
      perform set_config('${QUEUED_MS}', (${QUEUED_SO_FAR} + coalesce(${msSince('asked')}, 0))::text, false);
      exit when not busy;
    end loop;
  end`;
}

const REFUSE = `raise exception using errcode = 'lock_not_available',
  message = format('a transaction that is still open holds a lock on %s', target)`;

/**
 * Runs `work`, which is PL/pgSQL, for each table that the query `tables` gives, with that table locked and in the variable `target`.
 * Each has a transaction of its own, so that no writer waits for long, and what is done stays done.
 */
export function onEachTable(tables: string, mode: LockMode, work: string): string {
  const waitsMs = mode === 'access exclusive' ? [50, 150] : [100, 300, 900];
  return `do $$ declare target regclass; busy bool; begin
  for target in ${tables} loop
    perform set_config('synchronous_commit', 'off', true);
    ${tryToLock(mode, 5000, waitsMs)};
    if not busy then ${work} end if;
    commit;
    if busy then ${REFUSE}; end if;
  end loop;
end $$`;
}

/** Locks a table until the caller's transaction ends. `table` is quoted. */
export function lockExclusively(table: string): string {
  return `do ${literal(`declare target regclass := ${literal(table)}; busy bool; begin
    ${tryToLock('access exclusive', AUTOVACUUM_YIELDS_MS, [50, 150])};
    if busy then ${REFUSE}; end if;
  end`)}`;
}

/** Waits for the transactions that now hold the locks which `condition` picks from pg_locks, and holds up no other. */
export function outlast(condition: string): string {
  const holders = `from pg_locks where ${condition} and database = ${THIS_DATABASE} and pid is distinct from pg_backend_pid()`;
  return `do $$ declare open text[] := array(select virtualtransaction ${holders}); begin
    while exists(select ${holders} and virtualtransaction = any(open)) loop perform pg_sleep(0.005); end loop; end $$`;
}
