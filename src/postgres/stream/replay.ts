import * as z from 'zod';
import type { Catalog } from '../../core/model/catalog.ts';
import type { Context } from '../../core/model/context.ts';
import { redact } from '../../core/model/redact.ts';
import type { Refusal } from '../../core/model/stalled-transaction.ts';
import { AS_REPLICA } from '../../core/schema/alter-table.ts';
import { unlessServerRefused } from '../../supervisor/failure.ts';
import { FIRST_USER_OID } from '../catalog/structure.ts';
import type { Session } from '../session.ts';
import { type Attempt, attemptsOf } from './attempts.ts';
import type { StreamProtocol } from './events.ts';
import type { Change, Transaction } from './transactions.ts';

const REPLAY_TIMEOUT_MS = 4000;
/** A lock or a deadlock. */
const PASSING = /^(55P03|40)/;
/** What SQL meets and apply does not: an operator outside pg_catalog, and an UPDATE of an identity column. */
const OF_OUR_SQL = ['42883', '428C9'];

// One round trip. The handler keeps the error, with the row's values, out of the server's log. Apply picks a partition
// even for a row that it only looks for, so a change that finds none is also tried as an INSERT.
const REPLAY = `do $$
declare attempt record; place int := -1; written int; found int8; state text; message text; rule text; field text; detail text;
  context text;
begin
  begin
    for attempt in select * from json_to_recordset(current_setting('replorch.attempts')::json) as each(transaction int, sql text, routing text) loop
      exit when attempt.transaction > written;
      place := place + 1;
      execute attempt.sql;
      get diagnostics found = row_count;
      if found > 0 or attempt.sql like 'truncate %' then written := attempt.transaction;
      elsif attempt.routing is not null then
        begin
          execute attempt.routing;
          raise exception 'undo it';
        exception when others then
          get stacked diagnostics rule = constraint_name;
          if sqlstate = '23514' and rule = '' then raise; end if;
        end;
      end if;
    end loop;
  exception when others then
    get stacked diagnostics state = returned_sqlstate, message = message_text, rule = constraint_name, field = column_name,
      detail = pg_exception_detail, context = pg_exception_context;
    -- The context ends with our own statement, and before that names each function that was running.
    context := split_part(context, attempt.sql, 1);
    -- Only this error's detail, which names the table that refers to the truncated one, is sure to hold no row.
    if state = '0A000' and detail <> '' then message := message || '. ' || detail; end if;
  end;
  perform set_config('replorch.outcome', json_build_object('place', place, 'written', written, 'sqlState', state,
    'message', message, 'constraint', nullif(rule, ''), 'column', nullif(field, ''),
    'functions', array(select distinct proname from pg_proc where context <> '' and oid >= ${FIRST_USER_OID}
      and (proname = any(regexp_split_to_array(context, '\\W+')::name[]) or (proname ~ '\\W' and strpos(context, proname) > 0))))::text, true);
end $$`;

const absent = z
  .string()
  .nullable()
  .transform((text) => text ?? undefined);
const outcomeSchema = z.object({
  place: z.number(),
  written: z.number().nullable(),
  sqlState: absent,
  message: absent,
  constraint: absent,
  column: absent,
  functions: z.array(z.string()),
});

export interface Verdict {
  /** The place in the queue of the transaction that apply cannot get past. Those before it change nothing on the subscriber. */
  transaction: number;
  refused?: { change: Change; error: Pick<Refusal, 'sqlState' | 'message' | 'constraint' | 'column' | 'functions'> };
}

/**
 * No view holds apply's error. So the queued changes are made on the subscriber as apply would make them, up to the first
 * transaction that writes anything, and rolled back.
 */
export async function replay(
  session: Session,
  context: Context,
  protocol: StreamProtocol,
  queued: Transaction[],
  targets: Catalog,
  copyingInto?: number,
): Promise<Verdict> {
  const { attempts, ending } = attemptsOf(context, protocol, queued, targets, copyingInto);
  const outcome = attempts.length > 0 ? await run(session, context, attempts).catch(unlessServerRefused) : undefined;
  if (attempts[0] && !outcome) return { transaction: attempts[0].transaction };
  const attempt = attempts[outcome?.place ?? -1];
  if (attempt && outcome?.sqlState) {
    const { transaction, change } = attempt;
    const error = {
      sqlState: outcome.sqlState,
      message: redact(outcome.message ?? ''),
      constraint: outcome.constraint,
      column: outcome.column,
      functions: outcome.functions,
    };
    const isOursAlone = OF_OUR_SQL.includes(error.sqlState) && error.functions.length === 0;
    return isOursAlone || PASSING.test(error.sqlState) ? { transaction } : { transaction, refused: { change, error } };
  }
  const written = outcome?.written ?? ending.transaction;
  return written < ending.transaction ? { transaction: written } : ending;
}

function run(session: Session, { snapshot }: Context, attempts: Attempt[]): Promise<z.infer<typeof outcomeSchema>> {
  const role = snapshot.subscriber?.bypassesTriggers ? `; ${AS_REPLICA}` : '';
  return session.transaction(async () => {
    await session.script(`set transaction read write; set local statement_timeout = ${REPLAY_TIMEOUT_MS}${role}`);
    const text = JSON.stringify(attempts.map(({ transaction, sql, routing }) => ({ transaction, sql, routing })));
    await session.query("select set_config('replorch.attempts', $1, true) is null, set_config('search_path', '', true)", [text]);
    await session.script(REPLAY);
    return session.value(outcomeSchema, "select current_setting('replorch.outcome')::json");
  }, 'rollback');
}
