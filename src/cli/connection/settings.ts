import type { Secret } from '../../core/model/credential.ts';
import { CommandError } from '../exit.ts';

/** libpq's keywords, with their values. An empty value counts: it keeps a service file or a variable from giving another. */
export type Settings = Map<string, string>;

type Refuse = (problem: string) => never;

/** With a driver's name, as SQLAlchemy writes it. */
const SCHEME = /^postgres(?:ql)?(?:\+\w+)?:\/\//i;
const URL_PARTS = /^(?:([^/]*)@)?([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/s;
const HOST_AND_PORT = /^(?:\[([^\]]+)\]|([^:[\]]*))(?::(.*))?$/s;
/** Providers' pages offer the string within a command. */
const PSQL_COMMAND = /^psql\s+(['"])(.*)\1$/s;
const ENCODING_HINT = 'In a URL, write / ? @ & and % in a name or password as %2F %3F %40 %26 and %25.';
const FORMS = 'must look like postgres://user@host:5432/database or "host=... dbname=... user=...".';

/** Reads a connection URL or a keyword=value string, as psql does. No error quotes the text, which may hold a password. */
export function parseSettings(text: string, what: string): Settings {
  const trimmed = text
    .trim()
    .replace(PSQL_COMMAND, '$2')
    .replace(/^jdbc:/, '');
  const refuse: Refuse = (problem) => {
    throw new CommandError('usage', `${what} ${problem}`);
  };
  const pairs = SCHEME.test(trimmed) ? fromUrl(trimmed.replace(SCHEME, ''), refuse) : fromKeywords(trimmed, refuse);
  return new Map(pairs.map(modern));
}

/** The fields of a secret that say how its sessions start. */
export function startupOf(settings: Settings): Pick<Secret, 'channel_binding' | 'pgoptions'> {
  const [binding, pgoptions] = [settings.get('channel_binding'), settings.get('options')];
  return { ...(binding?.trim().toLowerCase() === 'require' && { channel_binding: 'require' }), ...(pgoptions && { pgoptions }) };
}

/** Two older ways to ask for TLS, which libpq still reads. */
function modern([keyword, value]: [string, string]): [string, string] {
  if (keyword === 'requiressl') return ['sslmode', value.startsWith('1') ? 'require' : 'prefer'];
  return keyword === 'ssl' && value === 'true' ? ['sslmode', 'require'] : [keyword, value];
}

function fromUrl(url: string, refuse: Refuse): [string, string][] {
  const [, login = '', servers = '', dbname = '', query = ''] = URL_PARTS.exec(url) ?? refuse(FORMS);
  const [user = '', ...password] = login.split(':');
  const parameters = query.split('&').filter(Boolean);
  // A slash in a password ends the login early, and the rest of the password would be shown as the host or the database.
  if ([dbname, ...parameters.filter((each) => !/^(user|password)=[^/]*$/.test(each))].some((part) => part.includes('@')))
    refuse(`has an @ out of place. ${ENCODING_HINT}`);
  const places = servers.split(',').map((server) => HOST_AND_PORT.exec(server) ?? refuse('has a [ or ] out of place.'));
  const host = places.map(([, address, name]) => address ?? name).join();
  const port = places.map(([, , , number]) => number).join();
  const parts = Object.entries({ user, password: password.join(':'), host, port, dbname }).filter(([, value]) => value !== '');
  const named = parameters.map((parameter): [string, string] => {
    const [name = '', ...value] = parameter.split('=');
    return value.length > 0 ? [name, value.join('=')] : refuse(`has a parameter without an =. ${ENCODING_HINT}`);
  });
  return [...parts, ...named].map(([name, value]) => [decode(name, refuse), decode(value, refuse)]);
}

function decode(text: string, refuse: Refuse): string {
  if (text.includes('%00')) refuse('holds %00, which no name or password can. Remove it.');
  try {
    return decodeURIComponent(text);
  } catch {
    return refuse(`has a % that starts no escape. ${ENCODING_HINT}`);
  }
}

function fromKeywords(text: string, refuse: Refuse): [string, string][] {
  const pair = /(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|(?!')((?:[^\s\\]|\\.)*))\s*/sy;
  const pairs: [string, string][] = [];
  do {
    const [, keyword = '', quoted, bare = ''] = pair.exec(text) ?? refuse(FORMS);
    // In either case libpq would take the next setting, perhaps the password, as part of a name that is then shown.
    if (keyword !== 'password' && /;($|\w+=|User$)/i.test(bare))
      refuse('separates its settings with semicolons, as .NET and ODBC do. Write "host=... port=... dbname=... user=...".');
    if (keyword !== 'password' && bare.startsWith('password='))
      refuse("has a keyword without a value before password. Leave it out, or give it ''.");
    pairs.push([keyword, (quoted ?? bare).replace(/\\(.)/gs, '$1')]);
  } while (pair.lastIndex < text.length);
  return pairs;
}
