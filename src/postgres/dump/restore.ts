import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import { creationScript, type DumpEntry, lendingCreate, mayHoldSecrets } from '../../core/dump/entry.ts';
import { safeMessage } from '../../core/model/server-error.ts';
import { PINNED_SEARCH_PATH } from '../../core/sql/quote.ts';
import { StatementFailure } from '../../supervisor/failure.ts';
import type { Dumps } from '../../supervisor/ports/dumps.ts';
import { IS_SUPERUSER } from '../catalog/server.ts';
import type { Connections } from '../connections.ts';
import type { Session } from '../session.ts';
import { dumpSchema } from './pg-dump.ts';
import { readUnreadable } from './unreadable.ts';
import { readDumpVersion } from './version.ts';

/** Long enough for an index on a small table. One on a large table is the mirror's to build, or a person's. */
const TRIAL_TIMEOUT_MS = 20_000;

/** Runs scripts of pg_dump's in the caller's transaction. One that the server refuses is undone by itself, and its place has the error. */
async function refusalsOf(session: Session, scripts: readonly string[]): Promise<(StatementFailure | undefined)[]> {
  const errors: (StatementFailure | undefined)[] = [];
  for (const script of scripts) {
    // Apart from the script, since the server parses all of a message before it runs any of it.
    await session.script('savepoint entry');
    try {
      // An extension's script may leave another search_path behind.
      await session.script(`${script}\n; set local search_path = ${PINNED_SEARCH_PATH}; release entry`);
      errors.push(undefined);
    } catch (error) {
      if (!(error instanceof StatementFailure) || error.endsSession) throw error;
      await session.script('rollback to entry; release entry');
      errors.push(error);
    }
  }
  return errors;
}

/** The tables hold rows by now, which an error could quote. */
export async function runScripts(session: Session, scripts: readonly string[]): Promise<(string | undefined)[]> {
  return (await refusalsOf(session, scripts)).map((error) => error && safeMessage(error));
}

/** The entries that the server refuses, in the caller's transaction and its own words. What needs one of those fails too. */
export async function tryEntries(
  session: Session,
  entries: readonly DumpEntry[],
): Promise<{ entry: DumpEntry; error: string }[]> {
  const isSuperuser = await session.value(z.boolean(), `select ${IS_SUPERUSER}`);
  const scripts = entries.map((entry) => (isSuperuser ? creationScript(entry) : lendingCreate(entry, creationScript(entry))));
  const errors = await refusalsOf(session, scripts);
  return entries.flatMap((entry, place) => {
    const error = errors[place];
    return error ? [{ entry, error: mayHoldSecrets(entry) ? safeMessage(error) : error.message }] : [];
  });
}

/** A cutover asks for each side's dump several times within moments. */
const recent = new LRUCache<string, { version: string; entries: DumpEntry[] }>({ max: 8, ttl: 30_000, ttlAutopurge: true });

export function dumpsOf(connections: Connections): Dumps {
  return {
    version: (role) => connections.use(role, readDumpVersion),
    read: async (role, major) => {
      const endpoint = await connections.access.endpoint(role);
      const { version, unreadable } = await connections.use(role, async (session) => ({
        version: await readDumpVersion(session),
        unreadable: await readUnreadable(session),
      }));
      const key = JSON.stringify([endpoint.host, endpoint.port, endpoint.database, endpoint.username, major]);
      const known = recent.get(key);
      if (known?.version === version) return known.entries;
      const entries = await dumpSchema(endpoint, major, unreadable, connections.remainingMs);
      recent.set(key, { version, entries });
      return entries;
    },
    run: async (scripts, ending) => {
      if (scripts.length === 0) return [];
      // A foreign key can take long, and a call that is cut off keeps those that it has made.
      const [statementTimeoutMs, transactions] =
        ending === 'commit' ? [connections.remainingMs, scripts.map((script) => [script])] : [TRIAL_TIMEOUT_MS, [scripts]];
      return connections.apart('subscriber', { statementTimeoutMs }, async (session) => {
        const errors: (string | undefined)[] = [];
        for (const part of transactions) errors.push(...(await session.transaction(() => runScripts(session, part), ending)));
        return errors;
      });
    },
  };
}
