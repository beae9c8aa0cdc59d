import * as z from 'zod';
import type { Endpoint } from '../../core/model/credential.ts';
import { identifier } from '../../core/sql/quote.ts';
import { DatabaseFailure } from '../../supervisor/failure.ts';
import type { Session } from '../session.ts';
import { patiently } from './contents.ts';

const NO_SUCH_DATABASE = '3D000';

const isAbsent = (error: unknown): boolean => error instanceof DatabaseFailure && error.sqlState === NO_SUCH_DATABASE;

export async function databaseExists(endpoint: Endpoint): Promise<boolean> {
  try {
    return await patiently(endpoint, async () => true);
  } catch (error) {
    if (isAbsent(error)) return false;
    throw error;
  }
}

/** Works from where createdb does. */
async function onServer(endpoint: Endpoint, work: (session: Session) => Promise<unknown>): Promise<void> {
  await patiently({ ...endpoint, database: 'postgres' }, work).catch((error: unknown) => {
    if (!isAbsent(error)) throw error;
    return patiently({ ...endpoint, database: 'template1' }, work);
  });
}

/** It belongs to the login, until the roles are there. */
export function createDatabase(endpoint: Endpoint, locale: string): Promise<void> {
  return onServer(endpoint, async (session) => {
    // Unless it is named, the provider is that of the template.
    const hasProviders = await session.value(
      z.boolean(),
      "select exists(select from pg_attribute where attrelid = 'pg_database'::regclass and attname = 'datlocprovider')",
    );
    const provider = hasProviders && !locale.includes(' LOCALE_PROVIDER ') ? 'LOCALE_PROVIDER libc' : '';
    await session.query(`CREATE DATABASE ${identifier(endpoint.database)} TEMPLATE template0 ${locale} ${provider}`);
  });
}

/** Only for one that this very run has created. */
export function dropDatabase(endpoint: Endpoint): Promise<void> {
  return onServer(endpoint, (session) => session.query(`DROP DATABASE ${identifier(endpoint.database)} WITH (FORCE)`));
}
