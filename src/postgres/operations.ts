import * as z from 'zod';
import { INSUFFICIENT_PRIVILEGE } from '../core/model/grants.ts';
import type { Operation, Trial } from '../core/model/proposal.ts';
import { redact } from '../core/model/redact.ts';
import { supports } from '../core/model/versions.ts';
import { CLOSED } from '../core/sql/fence.ts';
import { AUTOVACUUM_YIELDS_MS, lockExclusively, TAKE_RUN_AGAIN } from '../core/sql/locks.ts';
import { identifier, qualified } from '../core/sql/quote.ts';
import { inWordsOf } from '../core/sql/versioned.ts';
import { DatabaseFailure, StatementFailure, unlessServerRefused } from '../supervisor/failure.ts';
import type { Session } from './session.ts';

const TRIAL_TIMEOUT_MS = 2000;

/** Each keeps the server from writing a statement or its parameters down. Only a privileged role may set them. */
const QUIET_SETTINGS = {
  log_min_messages: 'panic',
  log_parameter_max_length: '0',
  'pg_stat_statements.track': 'none',
  'pgaudit.log': 'none',
};

const GO_QUIET = `do $$ declare wanted record; begin
  for wanted in select * from json_each_text('${JSON.stringify(QUIET_SETTINGS)}') loop
    begin perform set_config(wanted.key, wanted.value, true); exception when others then null; end;
  end loop; end $$`;

// The server logs a failed statement whole, and also a nested one in the error's context. The handler drops that context,
// and a connection string that the message itself quotes.
const RUN_HIDDEN = `do $$ begin execute current_setting('replorch.statement');
  exception when others or query_canceled then raise exception using errcode = sqlstate,
    message = regexp_replace(sqlerrm, 'password *=.*', 'password=[redacted]'); end $$`;

export interface Secrets {
  /** Puts connection strings in place of a statement's placeholders. */
  reveal(statement: string): string;
  passwords: string[];
}

type Ending = 'commit' | 'rollback';

const RUNS_SCRIPT = /^(create|alter) extension /;
/** The role lacks a privilege, does not exist, or may not subscribe without a password. */
const UNFIT_ROLE = [INSUFFICIENT_PRIVILEGE, '22023', '2F003'];

const FIRES_BEHIND_FENCE = `select case when exists(select from pg_event_trigger where evtenabled = 'O')
  and current_setting('session_replication_role') <> 'replica'
  then pg_sequence_last_value(to_regclass('replorch.fence')) = ${CLOSED} end is true`;

async function silenceEventTriggers(session: Session): Promise<boolean> {
  if (!(await session.value(z.boolean(), FIRES_BEHIND_FENCE))) return false;
  await session.script('set session_replication_role = replica');
  return true;
}

/** Behind a closed fence, an event trigger that keeps a log of DDL would add rows that the primary does not have. */
export async function runOperation(
  session: Session,
  operation: Operation,
  secrets?: Secrets,
  ending: Ending = 'commit',
): Promise<void> {
  const isSilenced = await silenceEventTriggers(session).catch(unlessServerRefused);
  try {
    await runFirstOffered(session, operation, secrets, ending);
  } finally {
    if (isSilenced) await session.script('reset session_replication_role').catch(() => undefined);
  }
}

async function runFirstOffered(
  session: Session,
  operation: Operation,
  secrets: Secrets | undefined,
  ending: Ending,
): Promise<void> {
  const refusals: unknown[] = [];
  for (const statements of [operation.statements, ...(operation.otherwise ?? [])]) {
    try {
      return await runAsOwner(session, { ...operation, statements }, secrets, ending);
    } catch (error) {
      if (!(error instanceof DatabaseFailure && error.unavailable)) throw error;
      refusals.push(error);
    }
  }
  throw refusals[0];
}

/**
 * What a rotation's clone creates belongs to the clone, and is out of the first role's reach. So the work is done as the first
 * role, and as the login only if that role may not do it. The source's replication role creates nothing that has an owner.
 */
async function runAsOwner(session: Session, operation: Operation, secrets: Secrets | undefined, ending: Ending): Promise<void> {
  const owner = operation.owner ?? session.capabilities.firstRole;
  if (owner !== undefined && operation.role !== 'source') {
    try {
      return await runAs(owner, session, operation, secrets, ending);
    } catch (error) {
      if (!(error instanceof DatabaseFailure && UNFIT_ROLE.includes(error.sqlState ?? ''))) throw error;
    }
  }
  return runAs(undefined, session, operation, secrets, ending);
}

async function runAs(
  role: string | undefined,
  session: Session,
  operation: Operation,
  secrets: Secrets | undefined,
  ending: Ending,
): Promise<void> {
  const runAll = async (): Promise<void> => {
    if (role) await session.query(`set role ${identifier(role)}`);
    if (operation.locks?.length) await session.query(lockExclusively(operation.locks.map(qualified)));
    for (const precondition of operation.preconditions ?? []) await session.query(precondition);
    for (const statement of operation.statements) {
      await (secrets ? runHidden(session, secrets.reveal(statement), secrets.passwords) : runStatement(session, statement));
    }
  };
  try {
    if (operation.outsideTransaction) return await runAll();
    await session.transaction(async () => {
      await session.script(`set local lock_timeout = ${AUTOVACUUM_YIELDS_MS}${secrets ? `; ${GO_QUIET}` : ''}`);
      await runAll();
      if (operation.guard) await session.query(operation.guard);
    }, ending);
  } finally {
    // It fails only on a connection that is lost.
    if (role) await session.script('reset role').catch(() => undefined);
  }
}

export async function runStatement(session: Session, statement: string): Promise<void> {
  const run = (): Promise<unknown> => session.query(inWordsOf(session, statement));
  do await (RUNS_SCRIPT.test(statement) ? session.keepingSettings(run) : run());
  while (!supports(session, 'commitInDo') && (await session.value(z.boolean(), TAKE_RUN_AGAIN)));
}

/** The server's error if a function cannot find what it names. Our search_path finds as little as apply's empty one. */
export async function tryOut(session: Session, { setUp, queries }: Trial): Promise<string | undefined> {
  for (const [place, query] of queries.entries()) {
    try {
      await session.transaction(async () => {
        for (const statement of setUp) await runStatement(session, statement);
        await session.script(`set local statement_timeout = ${TRIAL_TIMEOUT_MS}`);
        await session.query(query);
      }, 'rollback');
    } catch (error) {
      // Only the first query's row is made up. Dynamic SQL can put a real one's value into a name, and the error is stored.
      if (error instanceof StatementFailure && error.isUndefinedInFunction)
        return place === 0 ? error.message : `a row got SQLSTATE ${error.sqlState}`;
      // A function may refuse a made-up value, or be slow, which proves nothing.
      unlessServerRefused(error);
    }
  }
  return undefined;
}

/** Whether a warning, whose context quotes the statement that raised it, can be kept out of the server's log. */
export function canHideWarnings(session: Session): Promise<boolean> {
  return session.transaction(async () => {
    await session.script(GO_QUIET);
    return session.value(z.boolean(), "select current_setting('log_min_messages') = 'panic'");
  }, 'rollback');
}

/** The statement travels as a parameter, so it is in neither pg_stat_activity nor the log. */
async function runHidden(session: Session, statement: string, passwords: string[]): Promise<void> {
  try {
    await session.query("select set_config('replorch.statement', $1, true) is null", [statement]);
    await session.script(RUN_HIDDEN);
  } catch (error) {
    throw error instanceof DatabaseFailure ? new DatabaseFailure(redact(error.message, passwords), error.sqlState) : error;
  }
}
