import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { promisify } from 'node:util';
import { z } from 'zod';
import { readArchive } from '../../core/dump/archive.ts';
import type { DumpEntry } from '../../core/dump/entry.ts';
import { withoutAttver } from '../../core/dump/releases.ts';
import type { Endpoint } from '../../core/model/credential.ts';
import { describeError, redact } from '../../core/model/redact.ts';
import { conninfo } from '../../core/sql/conninfo.ts';
import { FENCE_SCHEMA } from '../../core/sql/fence.ts';
import { qualified } from '../../core/sql/quote.ts';
import { findPgDump } from '../../local/postgres/find-pg-dump.ts';
import { DatabaseFailure } from '../../supervisor/failure.ts';
import { passwordOf } from '../connect.ts';
import type { Unreadable } from './unreadable.ts';

const LOCK_WAIT_MS = 5000;
const CONNECT_TIMEOUT_SECONDS = 5;
const LARGEST_ARCHIVE = 2 ** 30;
const USUAL_TIMEOUT_MS = 600_000;

const OPTIONS = [
  '--format=custom',
  '--schema-only',
  '--no-subscriptions',
  '--encoding=UTF8',
  '--no-password',
  `--exclude-schema=${FENCE_SCHEMA}`,
  `--lock-wait-timeout=${LOCK_WAIT_MS}`,
];

/**
 * A database's schema as pg_dump prints it, in the order in which it restores. `major` is the newest server's that it is to fit.
 * pg_dump locks each table, and would give up at one that the login may not read, so those are left out. Others name them.
 */
export function dumpSchema(
  endpoint: Endpoint,
  major: number,
  unreadable: readonly Unreadable[],
  timeoutMs = USUAL_TIMEOUT_MS,
): Promise<DumpEntry[]> {
  return runPgDump(endpoint, major, unreadable.flatMap(exclusionsOf), timeoutMs);
}

/** Without tables, views and sequences it takes no lock, and no right to read any of them. */
export function dumpWithoutRelations(endpoint: Endpoint, major: number, timeoutMs: number): Promise<DumpEntry[]> {
  return runPgDump(endpoint, major, ['--exclude-table=*.*', '--no-publications', '--no-privileges', '--no-comments'], timeoutMs);
}

async function runPgDump(endpoint: Endpoint, major: number, options: string[], timeoutMs: number): Promise<DumpEntry[]> {
  const password = await passwordOf(endpoint);
  // libpq reads certificates only from files. As its home, the folder also keeps it from the user's own.
  const folder = await mkdtemp(join(tmpdir(), 'replorch-dump-'));
  try {
    const dbname = conninfo({ ...placeOf(endpoint), ...(await tlsSettings(endpoint, folder)) });
    const { PATH, LD_LIBRARY_PATH } = process.env;
    const { stdout } = await promisify(execFile)(findPgDump(major), [...OPTIONS, ...options, `--dbname=${dbname}`], {
      env: { PATH, LD_LIBRARY_PATH, HOME: folder, LC_ALL: 'C', PGPASSWORD: password },
      encoding: 'buffer',
      maxBuffer: LARGEST_ARCHIVE,
      timeout: Math.max(1, Math.round(timeoutMs)),
    });
    return readArchive(stdout).map(withoutAttver);
  } catch (error) {
    throw new DatabaseFailure(redact(causeOf(error), [password ?? '']));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

function exclusionsOf({ schema, tables }: Unreadable): string[] {
  return tables.map((name) => `--exclude-table=${qualified({ schema, name })}`);
}

function placeOf({ host, port, database, username, pgoptions }: Endpoint): Record<string, string | number | undefined> {
  return {
    host,
    port,
    dbname: database,
    user: username,
    options: pgoptions,
    application_name: 'replorch pg_dump',
    connect_timeout: CONNECT_TIMEOUT_SECONDS,
  };
}

async function tlsSettings(endpoint: Endpoint, folder: string): Promise<Record<string, string | undefined>> {
  const { sslmode, sslcert, sslkey, authentication } = endpoint;
  const verifies = sslmode.startsWith('verify');
  const file = async (name: string, text: string | undefined): Promise<string | undefined> => {
    if (text) await writeFile(join(folder, name), text, { mode: 0o600 });
    return text && join(folder, name);
  };
  return {
    // An IAM token is sent as it is, and lets in whoever reads it.
    sslmode: authentication === 'iam' && !verifies ? 'require' : sslmode,
    channel_binding: endpoint.channel_binding,
    sslrootcert: await file('root.crt', endpoint.sslrootcert ?? (verifies ? await nodesAuthorities() : undefined)),
    sslcert: await file('client.crt', sslcert),
    sslkey: await file('client.key', sslkey),
  };
}

/** Those that the service's own sessions trust where a credential names none. */
async function nodesAuthorities(): Promise<string> {
  const extra = process.env.NODE_EXTRA_CA_CERTS;
  return [...rootCertificates, extra ? await readFile(extra, 'utf8') : ''].join('\n');
}

const failedRunSchema = z.object({ killed: z.boolean(), stderr: z.instanceof(Buffer) });

/** pg_dump follows its error with the whole query that failed, which says nothing more. */
function causeOf(error: unknown): string {
  const run = failedRunSchema.safeParse(error).data;
  if (!run) return describeError(error);
  const [firstLine = ''] = run.stderr.toString().split('\n');
  return run.killed ? 'it ran out of time' : firstLine.replace(/^pg_dump: (error: )?/, '');
}
