import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import { grantOriginFunctions } from '../../../core/model/grants.ts';
import { formatTableName } from '../../../core/model/table-name.ts';
import { originLimit, originSetupFunction, supports } from '../../../core/model/versions.ts';
import { DatabaseFailure, Failure } from '../../../supervisor/failure.ts';
import { IS_SUPERUSER } from '../../catalog/server.ts';
import type { Session } from '../../session.ts';
import type { Comparison } from '../comparison.ts';
import type { Deadline } from '../deadline.ts';

const PREFIX = 'replorch_rows_';
const originFunctions = (session: Session): string[] => [
  'pg_replication_origin_create(text)',
  originSetupFunction(session),
  'pg_replication_origin_session_reset()',
  'pg_replication_origin_drop(text)',
];

const mayUseOrigins = (session: Session): string => `
  select bool_and(has_function_privilege(name, 'execute')) and (${supports(session, 'grantsOnOriginFunctions')} or ${IS_SUPERUSER})
  from unnest($1::text[]) name`;

const OUR_ORIGINS = `select array(select roname from pg_replication_origin where roname ~ '^${PREFIX}[0-9a-f]{32}$')`;

/**
 * Runs `work` with the subscriber's writes marked as replicated, so that a subscription with `origin = none`, or pglogical
 * without forwarded origins, does not send them on. An origin serves one session at a time, so each slice has its own.
 */
export async function withOwnOrigin<Result>(
  comparison: Comparison,
  deadline: Deadline,
  work: () => Promise<Result>,
): Promise<Result> {
  const { session } = comparison.subscriber;
  await requirePrivilege(comparison);
  for (const stale of await session.value(z.array(z.string()), OUR_ORIGINS)) await dropIfUnused(session, stale);
  const name = PREFIX + randomBytes(16).toString('hex');
  await deadline.despiteLocks(() => takeOrigin(session, name));
  try {
    return await work();
  } finally {
    // If the connection is lost, the origin is free, and the next slice drops it.
    await session.query('select pg_replication_origin_session_reset()').catch(() => undefined);
    await dropIfUnused(session, name);
  }
}

async function requirePrivilege({ task, subscriber: { session } }: Comparison): Promise<void> {
  const functions = originFunctions(session);
  if (await session.value(z.boolean(), mayUseOrigins(session), [functions])) return;
  const login = { name: await session.value(z.string(), 'select current_user') };
  const remedy = grantOriginFunctions({ ...session.capabilities, version: session.version, login }, functions);
  throw new Failure(
    'refused',
    'missing-privilege',
    `Another link would carry writes to ${formatTableName(task.subscriber)} back to the source unless they have a replication ` +
      `origin, so nothing was changed. In the subscriber's database, run: ${remedy}`,
  );
}

/** In one transaction, so that no other slice can see the origin unused and drop it. */
async function takeOrigin(session: Session, name: string): Promise<void> {
  try {
    await session.transaction(async () => {
      await session.query('select pg_replication_origin_create($1)', [name]);
      await session.query('select pg_replication_origin_session_setup($1)', [name]);
    });
  } catch (error) {
    if (!(error instanceof DatabaseFailure && error.sqlState === '53400')) throw error;
    const remedy = `Raise ${originLimit(session)} there by one, and restart it.`;
    throw new Failure('refused', 'no-free-origin', `The subscriber has no room for another replication origin. ${remedy}`);
  }
}

/** The server refuses to drop an origin that a session holds, and another slice may have dropped it first. */
async function dropIfUnused(session: Session, name: string): Promise<void> {
  try {
    await session.query('select pg_replication_origin_drop($1)', [name]);
  } catch (error) {
    if (!(error instanceof DatabaseFailure)) throw error;
  }
}
