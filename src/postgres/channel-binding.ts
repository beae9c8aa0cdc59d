import type pg from 'pg';
import { DatabaseFailure } from '../supervisor/failure.ts';

const BOUND_MECHANISM = 'SCRAM-SHA-256-PLUS';
const INVALID_AUTHORIZATION = '28000';

/**
 * Logs in as libpq does under channel_binding=require. The driver only prefers channel binding, and would give the password to a
 * server that asks for it in another way. These listeners come before its own, so the connection is gone by then.
 */
export async function connectWithChannelBinding(client: pg.Client): Promise<void> {
  const { connection } = client;
  const refusal = new DatabaseFailure('channel_binding is require, and the server did not use it', INVALID_AUTHORIZATION);
  const refuse = (): void => void connection.stream.destroy(refusal);
  let isProved = false;
  connection
    .on('authenticationCleartextPassword', refuse)
    .on('authenticationMD5Password', refuse)
    .on('authenticationSASL', ({ mechanisms }: { mechanisms: string[] }) => mechanisms.includes(BOUND_MECHANISM) || refuse())
    .on('authenticationSASLFinal', () => {
      isProved = true;
    });
  await client.connect();
  if (!isProved) throw refusal;
}
