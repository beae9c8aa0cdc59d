import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import { text as readAll } from 'node:stream/consumers';
import type { Endpoint } from '../../core/model/credential.ts';
import type { Dump, LinkDump } from '../../core/model/rehearsal.ts';
import { majorSupports } from '../../core/model/versions.ts';
import { identifier, literal } from '../../core/sql/quote.ts';
import { listsPlugins, majorOf } from '../../local/postgres/binaries.ts';
import { type ServerSettings, ThrowawayServer } from '../../local/postgres/throwaway-server.ts';
import { runStatement } from '../../postgres/operations.ts';
import { type Session, withSession } from '../../postgres/session.ts';
import { DatabaseFailure } from '../../supervisor/failure.ts';
import { CommandError } from '../exit.ts';
import type { SqlFile } from './migrations.ts';

export const SUBSCRIBER_DATABASE = 'replorch_subscriber';
const PATIENT = { statementTimeoutMs: 600_000 };
const MISSING_EXTENSION = /extension "([^"]+)" is not available|extension control file "[^"]*?([^"/]+)\.control"/;

/** An index or a generated column has its function's body parsed, which may name things without their schema. */
const SEARCH_EVERY_SCHEMA = `select set_config('search_path', string_agg(quote_ident(nspname), ', ' order by oid), false) from pg_namespace`;

const SETTINGS = {
  wal_level: 'logical',
  wal_retrieve_retry_interval: 5,
  wal_writer_delay: 10,
  max_locks_per_transaction: 1024,
  autovacuum: 'off',
  full_page_writes: 'off',
  lc_messages: 'C',
};
const FOR_PGLOGICAL = { shared_preload_libraries: 'pglogical', track_commit_timestamp: 'on' };

export interface PsqlFailure {
  line: number;
  message: string;
}

/** A server on loopback with a random password, which goes when this process does. */
export class ScratchServer {
  readonly #binaries: string;
  readonly #server: ThrowawayServer;
  readonly #password: string;
  readonly #signal: AbortSignal;

  private constructor(binaries: string, server: ThrowawayServer, password: string, signal: AbortSignal) {
    this.#binaries = binaries;
    this.#server = server;
    this.#password = password;
    this.#signal = signal;
  }

  static async start(binaries: string, needsPglogical: boolean, signal: AbortSignal): Promise<ScratchServer> {
    const password = randomBytes(18).toString('hex');
    const trusted = needsPglogical && listsPlugins(binaries) && { output_plugin_libraries: 'pgoutput,pglogical_output' };
    const settings: ServerSettings = { ...SETTINGS, ...(needsPglogical && FOR_PGLOGICAL), ...trusted };
    try {
      return new ScratchServer(binaries, await ThrowawayServer.create(binaries, password, settings), password, signal);
    } catch (error) {
      throw /could not access file "pglogical"/.test(String(error)) ? notInstalled(binaries, 'pglogical') : error;
    }
  }

  endpoint(database: string, username = 'postgres'): Endpoint {
    return { host: this.#server.host, port: this.#server.port, database, username, password: this.#password, sslmode: 'disable' };
  }

  use<Result>(target: string | Endpoint, work: (session: Session) => Promise<Result>): Promise<Result> {
    return withSession(typeof target === 'string' ? this.endpoint(target) : target, PATIENT, work);
  }

  destroy(): Promise<void> {
    return this.#server.destroy();
  }

  async createDatabase(name: string, template = 'template0'): Promise<void> {
    if (name === 'postgres') return;
    const strategy = majorSupports(majorOf(this.#binaries), 'databaseStrategy') ? ' strategy file_copy' : '';
    await this.use('template1', (session) =>
      session.query(`create database ${identifier(name)} template ${identifier(template)}${strategy}`),
    );
  }

  /** The owner runs the migration, as a superuser so that it can make any extension. What it makes gets its default privileges. */
  createRoles({ roles, replicator, owner }: Pick<LinkDump, 'roles' | 'replicator' | 'owner'>): Promise<void> {
    const others = roles.filter(({ name }) => name !== 'postgres');
    const login = `login password ${literal(this.#password)}`;
    return this.use('template1', async (session) => {
      for (const { name, superuser, bypassesRls } of others) {
        const rights = [
          superuser || name === owner ? 'superuser' : '',
          bypassesRls ? 'bypassrls' : '',
          name === replicator ? 'replication' : '',
        ];
        await session.query(
          `create role ${identifier(name)} ${rights.join(' ')} ${name === owner || name === replicator ? login : ''}`,
        );
      }
      const known = await session.query('select rolname from pg_roles');
      for (const { name, memberOf } of others)
        for (const group of memberOf.filter((each) => known.rows.some(({ rolname }) => rolname === each)))
          await session.query(`grant ${identifier(group)} to ${identifier(name)}`);
    });
  }

  /** Answers what could not be made. An extension that is not installed is an error only if more is missing than itself. */
  load(database: string, dump: Dump): Promise<string[]> {
    return this.use(database, async (session) => {
      let pending = dump;
      let failures: { label: string; message: string }[] = [];
      // No catalog says what a function's body needs, so what fails is tried again after the rest.
      for (let before = Number.POSITIVE_INFINITY; pending.length > 0 && pending.length < before; ) {
        [before, failures] = [pending.length, []];
        const failed: Dump = [];
        await session.query(SEARCH_EVERY_SCHEMA);
        for (const part of pending) {
          this.#signal.throwIfAborted();
          try {
            for (const statement of part.statements) await runStatement(session, statement);
          } catch (error) {
            if (!(error instanceof DatabaseFailure && error.sqlState)) throw error;
            failed.push(part);
            failures.push({ label: part.label, message: error.message });
          }
        }
        pending = failed;
      }
      if (failures.some(({ message }) => !MISSING_EXTENSION.test(message)))
        for (const { message } of failures) this.assertInstalled(message);
      return failures.map(({ label, message }) => `${label}: ${message}`);
    });
  }

  assertInstalled(error: string): void {
    const [, name, file] = MISSING_EXTENSION.exec(error) ?? [];
    if (name ?? file) throw notInstalled(this.#binaries, name ?? file ?? '');
  }

  /** psql knows where a statement ends, and reads a dump's COPY and meta-commands. */
  async psql(endpoint: Endpoint, { text }: SqlFile, flags: string[]): Promise<PsqlFailure[]> {
    const child = spawn(join(this.#binaries, 'psql'), ['-Xq', '-o', '/dev/null', ...flags, '-f', '-'], {
      env: { PATH: process.env.PATH, LC_ALL: 'C', PGCLIENTENCODING: 'UTF8', ...variablesOf(endpoint) },
      stdio: ['pipe', 'ignore', 'pipe'],
      signal: this.#signal,
    });
    // After an error, psql ends without reading the rest.
    child.stdin.on('error', () => undefined).end(text);
    const [said, [code]] = await Promise.all([readAll(child.stderr), once(child, 'close')]);
    const failures = [...said.matchAll(/^(?:psql:<stdin>:(\d+): )?(?:ERROR|FATAL|error): +(.*(?:\nDETAIL: .*)?)/gm)].map(
      ([, line, message = '']) => ({
        line: Number(line ?? text.trimEnd().split('\n').length),
        message: message.replace(/\nDETAIL: +/, ': '),
      }),
    );
    return failures.length === 0 && code !== 0 ? [{ line: 1, message: said.trim() }] : failures;
  }
}

export function variablesOf({ host, port, database, username, password = '' }: Endpoint): Record<string, string> {
  return {
    DATABASE_URL: `postgres://${encodeURIComponent(username)}:${password}@${host}:${port}/${encodeURIComponent(database)}?sslmode=disable`,
    ...{ PGHOST: host, PGPORT: String(port), PGDATABASE: database, PGUSER: username, PGPASSWORD: password, PGSSLMODE: 'disable' },
  };
}

function notInstalled(binaries: string, extension: string): CommandError {
  const major = majorOf(binaries);
  const name = { vector: 'pgvector', postgis: 'postgis-3' }[extension] ?? extension.replace(/^pg_/, '').replaceAll('_', '-');
  const remedy = `Install it, and point REPLORCH_PG_BIN at that server if it is another. On Debian or Ubuntu: sudo apt-get install postgresql-${major}-${name}`;
  return new CommandError('failed', `The PostgreSQL ${major} in ${binaries} lacks the extension ${extension}. ${remedy}`);
}
