import { Socket } from 'node:net';
import pg from 'pg';
import * as z from 'zod';
import type { Endpoint } from '../core/model/credential.ts';
import { digest } from '../core/model/digest.ts';
import { describeError } from '../core/model/redact.ts';
import type { ServerError } from '../core/model/server-error.ts';
import { literal, PINNED_SEARCH_PATH } from '../core/sql/quote.ts';
import { serverSupports } from '../core/sql/versioned.ts';
import { DatabaseFailure, StatementFailure } from '../supervisor/failure.ts';
import { within } from '../supervisor/patience.ts';
import { CAPABILITY_FIELDS, type Capabilities, type Capability, capabilitiesSchema, TRY_CAPABILITIES } from './capabilities.ts';
import { asFailure, type ConnectOptions, connect, hangUp } from './connect.ts';
import { loadIndexExpressions } from './index-expressions.ts';

const STATEMENT_TIMEOUT_MS = 10_000;
/** A frozen server cannot enforce statement_timeout, so the client hangs up this much later. */
const CLIENT_GRACE_MS = 2000;
const CLOSE_TIMEOUT_MS = 500;
export const LOCK_TIMEOUT_MS = 750;

/** Values must print the same on every server. */
const PINNED_SETTINGS = {
  search_path: PINNED_SEARCH_PATH,
  standard_conforming_strings: 'on',
  quote_all_identifiers: 'off',
  datestyle: 'ISO, YMD',
  intervalstyle: 'postgres',
  // The one zone that a server knows without a time zone database.
  timezone: 'GMT',
  extra_float_digits: '3',
  bytea_output: 'hex',
  lc_monetary: 'C',
  xmloption: 'content',
  array_nulls: 'on',
  default_transaction_isolation: 'read committed',
  // It would inline the functions of CHECK constraints, whose bodies may not work under this search_path.
  constraint_exclusion: 'off',
  // As in a dump: a function's body may name what is made after it.
  check_function_bodies: 'off',
  // Readers queue behind a waiting ALTER TABLE, so no statement of ours waits long for a lock.
  lock_timeout: String(LOCK_TIMEOUT_MS),
  idle_in_transaction_session_timeout: '30000',
};

const NO_JIT = `select set_config('jit', 'off', false) where ${serverSupports('jit')}`;

const READ_SETTINGS = `select json_object_agg(name, current_setting(name))::text from (
  select name from pg_settings where context in ('user', 'superuser') union all select 'role') settable`;
// It runs under whatever search_path was left, so it gives every schema.
const RESTORE_SETTINGS = `select pg_catalog.set_config(key, value, false) from pg_catalog.json_each_text($1)
  where pg_catalog.current_setting(key) operator(pg_catalog.<>) value`;

export interface SessionOptions extends ConnectOptions {
  statementTimeoutMs?: number;
  /** Passwords besides the session's own that must not show in errors. */
  secrets?: string[];
}

/** One connection. Every error that leaves it is a DatabaseFailure without a password. */
export class Session {
  /** server_version_num */
  version = 0;
  /** The time that its statements have taken. */
  busyMs = 0;
  /** The host and port that it was opened to. */
  address = '';
  capabilities: Capabilities = { hosting: undefined, has: [], firstRole: undefined };
  readonly #client: pg.Client;
  readonly #secrets: string[];
  #timeoutMs: number;
  #isInTransaction = false;

  private constructor(client: pg.Client, secrets: string[], timeoutMs: number) {
    this.#client = client;
    this.#secrets = secrets;
    this.#timeoutMs = timeoutMs;
  }

  /** The caller must `close` it. Prefer `withSession`. */
  static async open(endpoint: Endpoint, options: SessionOptions = {}): Promise<Session> {
    const secrets = [endpoint.password ?? '', ...(options.secrets ?? [])];
    const timeoutMs = options.statementTimeoutMs ?? STATEMENT_TIMEOUT_MS;
    const session = new Session(await connect(endpoint, options, secrets), secrets, timeoutMs);
    session.address = `${endpoint.host}:${endpoint.port}`;
    try {
      // An old walsender refuses several statements in one message, and ours is only ever asked who it is.
      if (options.replication) session.version = z.coerce.number().parse(await session.lastValue('SHOW server_version_num'));
      else await session.#prepare();
      return session;
    } catch (error) {
      await session.close();
      throw error;
    }
  }

  /** Pins the settings and learns what the server offers, in one round trip. */
  async #prepare(): Promise<void> {
    const settings = Object.entries({ ...PINNED_SETTINGS, statement_timeout: String(this.#timeoutMs) });
    const pins = settings.map(([name, value]) => `pg_catalog.set_config('${name}', ${literal(value)}, false)`);
    const ask = (trials: string): Promise<unknown> =>
      this.lastValue(`select ${pins}; ${NO_JIT}; ${trials};
        select to_json(found) from (select current_setting('server_version_num')::int as version, ${CAPABILITY_FIELDS}) found`);
    // A role may have been denied PL/pgSQL.
    const found = await ask(TRY_CAPABILITIES).catch((error: unknown) => {
      if (error instanceof DatabaseFailure && !error.transient) return ask('');
      throw error;
    });
    this.version = z.object({ version: z.number() }).parse(found).version;
    this.capabilities = capabilitiesSchema.parse(found);
  }

  can(capability: Capability): boolean {
    return this.capabilities.has.includes(capability);
  }

  /** Runs one statement. The extended protocol makes the server refuse a second one in the same text. */
  query(text: string, values: unknown[] = []): Promise<pg.QueryResult> {
    const config = { text, values, queryMode: 'extended' };
    return this.#despiteIndexes(() => this.#send(config));
  }

  /** Runs text that holds nothing from users or catalogs: several statements, or a replication command. */
  script(text: string): Promise<pg.QueryResult> {
    return this.#send({ text });
  }

  /**
   * As `script`, with no limit, and closes the session once it has ended. Until then the connection stays open, without keeping
   * the process alive.
   */
  async runToTheEnd(text: string): Promise<void> {
    const { stream } = this.#client.connection;
    if (stream instanceof Socket) stream.unref();
    try {
      await this.#client.query(text);
    } catch (error) {
      throw this.#asFailure(error);
    } finally {
      await this.close();
    }
  }

  /** For work that needs the driver itself, as a COPY stream does. A failure may leave that half done, so it ends the session. */
  async withClient<Result>(work: (client: pg.Client) => Promise<Result>): Promise<Result> {
    try {
      return await this.#watched(() => work(this.#client));
    } catch (error) {
      hangUp(this.#client);
      throw error;
    }
  }

  /** As `script`, and answers the last statement's first value. `timeoutMs` is one that the text sets for itself. */
  async lastValue(text: string, timeoutMs = this.#timeoutMs): Promise<unknown> {
    const results = [await this.#watched(() => this.#client.query(text), timeoutMs)].flat();
    return results.map(firstValue).at(-1);
  }

  async rows<Row>(schema: z.ZodType<Row>, text: string, values: unknown[] = []): Promise<Row[]> {
    return (await this.query(text, values)).rows.map((row) => schema.parse(row));
  }

  /** Hands over each row as it arrives, and keeps none. A statement with no parameters is planned once, as in `repeatedValue`. */
  async eachRow(text: string, values: unknown[], take: (row: Record<string, unknown>) => void): Promise<void> {
    const refusals: unknown[] = [];
    const ask = (): Promise<unknown> =>
      new Promise((resolve, reject) => {
        const query = new pg.Query({ text, values, ...(values.length === 0 && { name: digest(text) }) })
          .on('error', reject)
          .on('end', resolve);
        this.#client.query(query).on('row', (row) => {
          // Thrown here, an error would end the process from within the socket's listener.
          try {
            if (refusals.length === 0) take(row);
          } catch (error) {
            refusals.push(error);
          }
        });
      });
    await this.#despiteIndexes(() => this.#watched(ask));
    if (refusals.length > 0) throw refusals[0];
  }

  /** The first column of the first row. */
  async value<Value>(schema: z.ZodType<Value>, text: string, values: unknown[] = []): Promise<Value> {
    return schema.parse(firstValue(await this.query(text, values)));
  }

  /**
   * As `value`, for a statement that a session repeats. Planning a catalog query costs more than running it. The server
   * keeps the plan from the first run if the statement has no parameters, and otherwise may from the sixth.
   */
  async repeatedValue<Value>(schema: z.ZodType<Value>, text: string, values: unknown[] = []): Promise<Value> {
    return schema.parse(firstValue(await this.#send({ text, values, name: digest(text) })));
  }

  async transaction<Result>(work: () => Promise<Result>, ending: 'commit' | 'rollback' = 'commit'): Promise<Result> {
    await this.script('begin');
    this.#isInTransaction = true;
    try {
      const result = await work();
      await this.script(ending);
      return result;
    } catch (error) {
      await this.script('rollback').catch(() => undefined); // On a dead connection the first error is the one to report.
      throw error;
    } finally {
      this.#isInTransaction = false;
    }
  }

  /** Runs what may change the session's settings for good, as an extension's script can, and puts them back. */
  async keepingSettings(work: () => Promise<unknown>): Promise<void> {
    const before = await this.value(z.string(), READ_SETTINGS);
    await work();
    await this.query(RESTORE_SETTINGS, [before]);
  }

  async withTimeout<Result>(timeoutMs: number, work: () => Promise<Result>): Promise<Result> {
    const usual = this.#timeoutMs;
    await this.#setTimeout(Math.max(1, Math.round(timeoutMs)));
    try {
      return await work();
    } finally {
      await this.#setTimeout(usual).catch(() => undefined);
    }
  }

  async close(): Promise<void> {
    const timer = setTimeout(() => hangUp(this.#client), CLOSE_TIMEOUT_MS);
    await this.#client.end().catch(() => undefined);
    clearTimeout(timer);
  }

  async #setTimeout(timeoutMs: number): Promise<void> {
    await this.script(`set statement_timeout = ${timeoutMs}`);
    this.#timeoutMs = timeoutMs;
  }

  /** In a transaction the error has ended that, so its caller must load the indexes' expressions beforehand. */
  async #despiteIndexes<Answer>(ask: () => Promise<Answer>): Promise<Answer> {
    try {
      return await ask();
    } catch (error) {
      if (this.#isInTransaction || !(error instanceof StatementFailure && error.isUndefinedInFunction)) throw error;
      await loadIndexExpressions(this);
      return ask();
    }
  }

  #send(config: pg.QueryConfig): Promise<pg.QueryResult> {
    return this.#watched(() => this.#client.query(config));
  }

  async #watched<Answer>(ask: () => Promise<Answer>, timeoutMs = this.#timeoutMs): Promise<Answer> {
    const started = performance.now();
    const onSilence = (): Error => {
      hangUp(this.#client);
      return new DatabaseFailure('the server stopped answering');
    };
    try {
      return await within(timeoutMs + CLIENT_GRACE_MS, ask(), onSilence);
    } catch (error) {
      throw this.#asFailure(error);
    } finally {
      this.busyMs += performance.now() - started;
    }
  }

  #asFailure(error: unknown): DatabaseFailure {
    if (!(error instanceof pg.DatabaseError)) return asFailure(error, this.#secrets);
    const message = describeError(error, this.#secrets);
    return new StatementFailure(message, error.code, this.version, error.where !== undefined, authorOf(error));
  }
}

export async function withSession<Result>(
  endpoint: Endpoint,
  options: SessionOptions,
  work: (session: Session) => Promise<Result>,
): Promise<Result> {
  const session = await Session.open(endpoint, options);
  try {
    return await work(session);
  } finally {
    await session.close();
  }
}

/** The first line of an error's context names where a RAISE stands. Only the service runs DO blocks on its sessions. */
function authorOf({ routine, where = '' }: pg.DatabaseError): ServerError['wordedBy'] {
  if (routine !== 'exec_stmt_raise') return undefined;
  return where.split('\n')[0]?.includes('inline_code_block') ? 'service' : 'function';
}

function firstValue({ rows }: pg.QueryResult): unknown {
  return Object.values(rows[0] ?? {})[0];
}
