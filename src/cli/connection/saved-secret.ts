import * as z from 'zod';
import { CommandError } from '../exit.ts';
import { CERTIFICATE_KEYWORDS, type CertificateKeyword, certificatesOf } from './certificates.ts';
import { isHonoured, KEYWORDS } from './keywords.ts';
import { parseSettings, type Settings, startupOf } from './settings.ts';

type Fields = Record<string, unknown>;
type Read = (path: string, keyword: CertificateKeyword) => Promise<string>;

const FIELD_OF = new Map(
  Object.entries({ host: 'host', port: 'port', dbname: 'database', user: 'username', password: 'password', sslmode: 'sslmode' }),
);
/** They stand for other files of the user's, or for an address that a secret has no field for. */
const FOR_COMMANDS_ONLY = ['service', 'passfile', 'hostaddr'];

/**
 * The fields of a secret that was saved as JSON or as a connection string. `read` gives the files that it names. Nothing
 * comes from the service's own PG* variables, and no error quotes the text.
 */
export async function parseSavedSecret(text: string, read: Read): Promise<Fields> {
  const trimmed = text.trim();
  if (trimmed === '') refuse('It is empty.');
  return trimmed.startsWith('{') ? fromJson(trimmed, read) : fromConnectionString(trimmed, read);
}

async function fromJson(text: string, read: Read): Promise<Fields> {
  const fields = parseJson(text);
  for (const keyword of CERTIFICATE_KEYWORDS) {
    const given = fields[keyword];
    if (typeof given === 'string' && given && !given.includes('-----BEGIN ')) fields[keyword] = await read(given, keyword);
  }
  return fields;
}

function parseJson(text: string): Fields {
  try {
    return z.record(z.string(), z.unknown()).parse(JSON.parse(text));
  } catch {
    return refuse('It is not valid JSON. Check its quotes, commas and braces.');
  }
}

async function fromConnectionString(text: string, read: Read): Promise<Fields> {
  if (!/^((jdbc:)?postgres.*:\/\/.*$|\w+\s*=)/i.test(text))
    refuse('It must hold a JSON object, or one URL such as postgres://user:password@host:5432/database.');
  const settings: Settings = new Map([...parseSettings(text, 'It')].filter(([, value]) => value !== ''));
  const fields: Fields = {};
  for (const [keyword, value] of settings) {
    if (!KEYWORDS.has(keyword)) refuse('It has a keyword that libpq does not know. Check their spelling.');
    if (!isHonoured(keyword, value) || FOR_COMMANDS_ONLY.includes(keyword))
      refuse(`It sets ${keyword}, which is not supported. Remove that.`);
    const field = FIELD_OF.get(keyword);
    if (field) fields[field] = field === 'sslmode' ? value.toLowerCase() : value;
  }
  if (settings.get('sslrootcert') === 'system') fields.sslmode ??= 'verify-full';
  return { ...fields, ...startupOf(settings), ...(await certificatesOf(settings, read)) };
}

function refuse(problem: string): never {
  throw new CommandError('usage', problem);
}
