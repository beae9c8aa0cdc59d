import { setTimeout as sleep } from 'node:timers/promises';
import type { ConnectionOptions } from 'node:tls';
import pg from 'pg';
import type { Endpoint } from '../core/model/credential.ts';
import { describeError } from '../core/model/redact.ts';
import { DatabaseFailure } from '../supervisor/failure.ts';
import { within } from '../supervisor/patience.ts';
import { connectWithChannelBinding } from './channel-binding.ts';
import { isCertificateRefused, tlsAttempts } from './tls.ts';

const CONNECT_TIMEOUT_MS = 5000;
const KEEP_ALIVE_MS = 60_000;
const INVALID_AUTHORIZATION = '28000';
const INVALID_PASSWORD = '28P01';
const TOO_MANY_CONNECTIONS = '53300';
/** The service's own checks may be what fills a server, and each is over in a moment. */
const PAUSES_WHILE_FULL_MS = [50, 100, 200, 400, 800, 1600];

export interface ConnectOptions {
  applicationName?: string;
  /** Connects as a walsender, which takes only replication commands and simple queries. */
  replication?: boolean;
}

/** Logs in. What it throws is a DatabaseFailure that holds neither the password nor any of `secrets`. */
export async function connect(endpoint: Endpoint, options: ConnectOptions, secrets: string[]): Promise<pg.Client> {
  const password = await passwordOf(endpoint);
  const attempt = (): Promise<pg.Client> => logIn({ ...endpoint, password }, options, [...secrets, password ?? '']);
  // Walsenders have a limit of their own, which streams fill for good.
  for (const pauseMs of options.replication ? [] : PAUSES_WHILE_FULL_MS) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof DatabaseFailure && error.sqlState === TOO_MANY_CONNECTIONS)) throw error;
    }
    // At random, so that those who were refused together do not come back together.
    await sleep(pauseMs * (0.5 + Math.random()));
  }
  return attempt();
}

export async function passwordOf(endpoint: Endpoint): Promise<string | undefined> {
  return endpoint.authentication === 'iam' ? signedToken(endpoint) : endpoint.password;
}

async function signedToken(endpoint: Endpoint): Promise<string> {
  // Most commands never need the AWS SDK.
  const { iamToken } = await import('./iam-token.ts');
  try {
    return await within(CONNECT_TIMEOUT_MS, iamToken(endpoint), () => new Error('AWS gave no credentials in time'));
  } catch (error) {
    throw new DatabaseFailure(`no IAM token can be signed: ${describeError(error)}`, INVALID_AUTHORIZATION);
  }
}

async function logIn(endpoint: Endpoint, options: ConnectOptions, secrets: string[]): Promise<pg.Client> {
  const failures: DatabaseFailure[] = [];
  const silence = new DatabaseFailure('timeout expired');
  for (const ssl of tlsAttempts(endpoint)) {
    const client = newClient(endpoint, options, ssl);
    try {
      const connecting: Promise<unknown> = endpoint.channel_binding ? connectWithChannelBinding(client) : client.connect();
      await within(CONNECT_TIMEOUT_MS, connecting, () => silence);
      return client;
    } catch (error) {
      hangUp(client);
      failures.push(
        endpoint.sslcert && isCertificateRefused(error)
          ? new DatabaseFailure(`the server refused the client certificate (${error.reason})`, INVALID_AUTHORIZATION)
          : asFailure(error, secrets),
      );
      if (error === silence) break;
    }
  }
  // Of two attempts, the one that the server itself answered says more, and a wrong password says most.
  throw (
    failures.find(({ sqlState }) => sqlState === INVALID_PASSWORD) ?? failures.find(({ sqlState }) => sqlState) ?? failures[0]
  );
}

function newClient(endpoint: Endpoint, options: ConnectOptions, ssl: ConnectionOptions | false): pg.Client {
  const config = {
    host: endpoint.host,
    port: endpoint.port,
    database: endpoint.database,
    user: endpoint.username,
    // Given none, the driver would send this process's own PGPASSWORD.
    password: endpoint.password ?? noPassword,
    ssl,
    enableChannelBinding: endpoint.channel_binding === 'require',
    options: endpoint.pgoptions,
    // A build says nothing for hours, and a NAT forgets a connection that is silent.
    keepAlive: true,
    keepAliveInitialDelayMillis: KEEP_ALIVE_MS,
    application_name: options.applicationName ?? 'replorch',
    client_encoding: 'UTF8',
    ...(options.replication && { replication: 'database' }),
  };
  // The next statement reports a connection that broke while idle.
  return new pg.Client(config).on('error', () => undefined);
}

function noPassword(): never {
  throw new DatabaseFailure('the server asks for a password, and the credential has only a certificate', INVALID_PASSWORD);
}

export function hangUp(client: pg.Client): void {
  client.connection.stream.destroy();
}

export function asFailure(error: unknown, secrets: string[]): DatabaseFailure {
  if (error instanceof DatabaseFailure) return error;
  return new DatabaseFailure(describeError(error, secrets), error instanceof pg.DatabaseError ? error.code : undefined);
}
