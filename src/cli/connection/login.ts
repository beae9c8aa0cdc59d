import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import type { Endpoint, SslMode } from '../../core/model/credential.ts';
import { describeProblems, fieldProblems } from '../../core/model/strict-object.ts';
import { secretSchema } from '../../supervisor/check-secret.ts';
import { CommandError } from '../exit.ts';
import { readText } from '../saved-text.ts';
import { askSecret, canAsk } from '../terminal/prompt.ts';
import { type CertificateKeyword, certificatesOf } from './certificates.ts';
import { gatherSettings } from './gather.ts';
import { passwordFromFile } from './pgpass.ts';
import { firstListening, type Place, placesOf } from './places.ts';
import { type Settings, startupOf } from './settings.ts';

/** An endpoint whose sslmode may be left to the default of whatever uses it. */
export type Login = Omit<Endpoint, 'sslmode'> & { sslmode?: SslMode | undefined };

export interface PasswordOptions {
  passwordStdin?: boolean | undefined;
  /** An IAM token takes the password's place. A `direct` login that has a password of its own keeps it. */
  iam?: boolean | undefined;
}

/**
 * Turns the URLs of a command line, by what each is called, into logins. With --password-stdin each takes a line of
 * standard input, and one line serves for all. A `direct` login is used at once, from this process.
 */
export async function resolveLogins<Name extends string>(
  urls: Record<Name, string>,
  { passwordStdin, iam }: PasswordOptions,
  use: 'stored' | 'direct' = 'stored',
): Promise<Record<Name, Login>> {
  // PGPASSWORD would stand for every URL, and leave none to IAM.
  const env = iam ? { ...process.env, PGPASSWORD: undefined } : process.env;
  // Every URL is checked before the first password is asked for.
  const parsed: { name: string; settings: Settings; places: [Place, ...Place[]] }[] = [];
  for (const [name, url] of Object.entries<string>(urls)) {
    const what = `The ${name} URL`;
    const settings = await gatherSettings(url, what, env);
    const places = placesOf(settings, what);
    if (places.length > 1 && use === 'stored')
      throw new CommandError(
        'usage',
        `${what} lists ${places.length} hosts, and a credential holds one. Give a name that follows the primary.`,
      );
    parsed.push({ name, settings, places });
  }
  const piped = passwordStdin ? await pipedPasswords(parsed.length) : [];
  const logins: [string, Login][] = [];
  for (const [index, { name, settings, places }] of parsed.entries()) {
    const { hostName, ...place } = await firstListening(places);
    const certificates = await certificatesOf(settings, readPem);
    const isNeeded = !iam && !certificates.sslcert;
    const password =
      iam && use === 'stored'
        ? undefined
        : (piped[index] ?? piped[0] ?? (await findPassword(settings, { ...place, host: hostName }, isNeeded)));
    const login: Login = {
      ...place,
      ...startupOf(settings),
      ...certificates,
      password,
      ...(iam && !password && { authentication: 'iam' }),
    };
    const { error } = secretSchema.safeParse(login);
    if (error) throw new CommandError('usage', `The ${name} URL is wrong: ${describeProblems(fieldProblems(error.issues))}.`);
    logins.push([name, login]);
  }
  return Object.fromEntries(logins) as Record<Name, Login>;
}

/** For a connection from this machine, where psql's default applies. */
export function asEndpoint(login: Login): Endpoint {
  return { ...login, sslmode: login.sslmode ?? 'prefer' };
}

async function readPem(path: string, keyword: CertificateKeyword): Promise<string> {
  const text = await readText(createReadStream(path), path);
  const [label, content] = keyword === 'sslkey' ? ['PRIVATE KEY-----', 'private key'] : ['BEGIN CERTIFICATE-----', 'certificate'];
  if (!text.includes(label))
    throw new CommandError('usage', `${path} holds no PEM ${content}. Give ${keyword} a file that does.`);
  if (keyword === 'sslkey' && (await isReadableByOthers(path)))
    throw new CommandError('usage', `Others may read the private key ${path}. Run chmod 600 on it.`);
  return text;
}

/** By libpq's rule, which lets root share a key with a group. */
async function isReadableByOthers(path: string): Promise<boolean> {
  const { mode, uid } = await stat(path);
  return process.platform !== 'win32' && (mode & (uid === 0 ? 0o037 : 0o077)) !== 0;
}

async function pipedPasswords(most: number): Promise<string[]> {
  // A terminal would show what is typed.
  if (process.stdin.isTTY) throw new CommandError('usage', '--password-stdin reads a pipe or a file. Leave it out to be asked.');
  const lines = (await readText(process.stdin, 'standard input')).split('\n').filter(Boolean);
  if (lines.length >= 1 && lines.length <= most) return lines;
  const wanted = most === 1 ? 'one line' : 'one line, or one for each URL';
  throw new CommandError('usage', `--password-stdin needs ${wanted}, and standard input has ${lines.length}.`);
}

async function findPassword(settings: Settings, place: Omit<Place, 'hostName'>, isNeeded: boolean): Promise<string | undefined> {
  const who = `${place.username} at ${place.host}:${place.port}/${place.database}`;
  const password =
    settings.get('password') ||
    (await passwordFromFile(place, settings.get('passfile'))) ||
    (isNeeded && canAsk() ? await askSecret(`Password for ${who}: `) : undefined);
  if (password || !isNeeded) return password;
  throw new CommandError(
    'usage',
    `There is no password for ${who}. Set PGPASSWORD, add it to ~/.pgpass, or pipe it to --password-stdin.`,
  );
}
