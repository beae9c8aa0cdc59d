import { connect, isIP } from 'node:net';
import { userInfo } from 'node:os';
import * as z from 'zod';
import { hostSchema, plainText, portSchema, sslModeSchema } from '../../core/model/credential.ts';
import { directAddressAdvice } from '../../core/model/provider.ts';
import { describeProblems, fieldProblems } from '../../core/model/strict-object.ts';
import { CommandError } from '../exit.ts';
import type { Settings } from './settings.ts';

const PROBE_MS = 5000;

const placeSchema = z.object({
  host: hostSchema,
  port: portSchema,
  database: plainText,
  username: plainText,
  sslmode: sslModeSchema.optional(),
});

/** Where to log in, and as whom. `hostName` is what the password file calls the server, where hostaddr gives the `host`. */
export type Place = z.infer<typeof placeSchema> & { hostName: string };

/** One for each host that the settings list. */
export function placesOf(settings: Settings, what: string): [Place, ...Place[]] {
  const refuse = (problem: string): never => {
    throw new CommandError('usage', `${what} ${problem}`);
  };
  const listed = (keyword: string): string[] =>
    settings
      .get(keyword)
      ?.split(',')
      .map((each) => each.trim()) ?? [];
  const [hosts, addresses, ports] = [listed('host'), listed('hostaddr'), listed('port')];
  const count = Math.max(1, hosts.length, addresses.length);
  if ([hosts, addresses, ports.length > 1 ? ports : []].some(({ length }) => length > 0 && length !== count))
    refuse('lists different numbers of host, hostaddr and port. Give one of each for every server.');

  const bySystem = settings.get('sslrootcert') === 'system';
  const sslmode = settings.get('sslmode')?.trim().toLowerCase() ?? (bySystem ? 'verify-full' : undefined);
  const username = settings.get('user') ?? userInfo().username;
  const placeAt = (index: number): Place => {
    const [name, address] = [hosts[index], addresses[index]];
    if (address && !isIP(address)) refuse('has a hostaddr that is no IP address. Give a name as host.');
    if (!address && /^[/@]/.test(name ?? ''))
      refuse('has a socket as its host, which is not supported. Give a host name, such as localhost.');
    if (address && name && name !== address && sslmode === 'verify-full')
      refuse('sets hostaddr beside host, which is not supported with sslmode=verify-full. Leave out hostaddr.');
    const host = address || name || 'localhost';
    const port = ports[ports.length > 1 ? index : 0] || 5432;
    const place = placeSchema.safeParse({ host, port, database: settings.get('dbname') ?? username, username, sslmode });
    if (!place.success) return refuse(`is wrong: ${describeProblems(fieldProblems(place.error.issues))}.`);
    const advice = directAddressAdvice({ host: name || host, port: place.data.port });
    if (advice) refuse(`leads to a connection pooler, which passes on neither replication nor a session's settings. ${advice}.`);
    return { ...place.data, hostName: name || host };
  };
  const first = placeAt(0);
  if (bySystem && sslmode !== 'verify-full') refuse('sets sslrootcert=system, which needs sslmode=verify-full. Set that.');
  return [first, ...Array.from({ length: count - 1 }, (_, index) => placeAt(index + 1))];
}

/** The first that takes a connection, as in libpq. If none before it does, the last is left to give the error. */
export async function firstListening([place, next, ...rest]: [Place, ...Place[]]): Promise<Place> {
  return !next || (await isListening(place)) ? place : firstListening([next, ...rest]);
}

function isListening({ host, port }: Place): Promise<boolean> {
  const socket = connect({ host, port, timeout: PROBE_MS });
  return new Promise<boolean>((resolve) => {
    socket.on('connect', () => resolve(true));
    for (const failure of ['error', 'timeout']) socket.on(failure, () => resolve(false));
  }).finally(() => socket.destroy());
}
