import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import type { Builds } from '../core/model/definition.ts';
import type { Operation } from '../core/model/proposal.ts';
import type { Connections } from './connections.ts';
import { address } from './definitions/query.ts';
import { LOCK_TIMEOUT_MS, Session } from './session.ts';

/** Most builds end within this, and an error that comes at once can then be told. */
const WATCH_MS = 1500;

/** A Lambda function is frozen between invocations, and cannot close the session of a build that has ended. */
const FROZEN_CLIENT_MS = 30_000;

// With no limit and nothing to say to its client, a backend does not notice that the client has gone until it has committed.
const UNATTENDED = `select set_config(name, '0', false) from pg_settings
  where name in ('statement_timeout', 'lock_timeout', 'transaction_timeout', 'client_connection_check_interval');
  select set_config(name, '${FROZEN_CLIENT_MS}', false) from pg_settings where name = 'idle_session_timeout';
  set client_min_messages = error`;

const nameOf = ({ applicationName }: Connections): string => `${applicationName}:build`;

/**
 * Starts the last of these statements on the subscriber, and leaves it to the server if it takes long. It then outlasts the check, the
 * process and a Lambda invocation. A proxy may cancel the statement of a client that leaves, as Neon's does, so the connection is
 * kept for as long as the process lives. Returns whether it has ended.
 */
export async function runInBackground(connections: Connections, { statements, blocksTable }: Operation): Promise<boolean> {
  const session = await Session.open(await connections.access.endpoint('subscriber'), { applicationName: nameOf(connections) });
  try {
    await session.script(UNATTENDED);
    if (blocksTable) await session.script(`set lock_timeout = ${LOCK_TIMEOUT_MS}`);
    for (const setting of statements.slice(0, -1)) await session.query(setting);
  } catch (error) {
    await session.close();
    throw error;
  }
  // The simple protocol commits before it answers. The extended one would wait for the client's Sync.
  const running = session.runToTheEnd(statements.at(-1) ?? '').then(() => true);
  running.catch(() => undefined);
  const watch = new AbortController();
  return Promise.race([running, sleep(WATCH_MS, false, { signal: watch.signal })]).finally(() => watch.abort());
}

/**
 * In this order, an index that is invalid with nobody at work on it has failed for good. The state is hidden if the build
 * was started before a rotation, by the other login.
 */
export function readBuilds(connections: Connections): Promise<Builds> {
  return connections.use('subscriber', async (session) => ({
    pids: await session.value(
      z.array(z.number()),
      "select array(select pid from pg_stat_activity where application_name = $1 and coalesce(state, 'active') = 'active')",
      [nameOf(connections)],
    ),
    invalid: await session.value(
      z.array(z.string()),
      `select array(select ${address('pg_class', 'indexrelid')} from pg_index where not indisvalid)`,
    ),
  }));
}
