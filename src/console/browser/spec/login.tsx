import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { ApiError } from '../../../client/api-error.ts';
import type { Answer } from '../../../client/shapes.ts';
import { counted } from '../../../client/wording/quantities.ts';
import { isHostAllowed, LOOPBACK_HOSTS } from '../../../core/model/allowed-hosts.ts';
import { useKept } from '../kept.ts';
import { Problem } from '../parts/change.tsx';
import { Choice, Lines, Text, Tick } from '../parts/fields.tsx';
import { LOGIN_LABELS, optionsOf, SSL_MODES } from './fields.ts';

const AUTHENTICATIONS = { '': 'password or certificate', iam: 'iam: no password' };
const CHANNEL_BINDINGS = { '': 'not required', require: 'require' };
const LINKS_NAMED = 20;

export interface LoginProps {
  schemes: string[];
  /** The id that the dialog opened with. What is typed is kept under it. */
  id: string;
  /** What would be replaced. Undefined if the store could not be asked. */
  stored: Answer<'storedLogin'> | undefined;
  error?: unknown;
}

export const typedLoginKey = (id: string): string => `login ${id}`;

/** The fields of the dialog that stores a login. They start as the stored one, less its password and key. */
export function Login({ schemes, id, stored, error }: LoginProps): JSX.Element {
  const [typed, setTyped] = useKept<Record<string, string>>(typedLoginKey(id));
  const given: Record<string, string | number | undefined> = { id, ...stored?.login, ...typed };
  // A server on this machine, such as the demo's, often has no TLS.
  const sslmode = isHostAllowed(String(given.host), LOOPBACK_HOSTS) && !stored?.login ? 'prefer' : 'require';
  const values: typeof given = { sslmode, ...given };
  const named = (name: keyof typeof LOGIN_LABELS) => ({
    name,
    label: LOGIN_LABELS[name],
    value: String(values[name] ?? ''),
    set: (text: string) => setTyped({ ...typed, [name]: text }),
  });
  const [startsOpen] = useState(Boolean(given.sslrootcert || given.sslcert || given.sslkey || given.authentication));
  // A secret that RDS manages has no address, and its link's spec gives that.
  const needsAddress = !stored?.login || stored.login.host !== undefined;
  return (
    <>
      {error !== undefined && <Problem error={error} />}
      {stored?.exists && <Replaced {...stored} />}
      <div class="fields">
        <Text {...named('host')} required={needsAddress} />
        <Text {...named('port')} type="number" min={1} max={65535} placeholder="5432" />
        <Text {...named('database')} required={needsAddress && !stored?.login} />
        <Choice<string> {...named('sslmode')} options={optionsOf(SSL_MODES)} />
        <Text {...named('username')} required />
        <Text {...named('password')} type="password" />
      </div>
      <Text {...named('id')} help={`scheme:path. The schemes here are ${schemes.join(', ')}.`} required />
      <details open={startsOpen}>
        <summary>Certificates, IAM and options</summary>
        <div class="stack">
          <Lines {...named('sslrootcert')} help="As PEM text, like the two below." />
          <Lines {...named('sslcert')} />
          <Lines {...named('sslkey')} />
          <Choice<string> {...named('authentication')} options={AUTHENTICATIONS} />
          <Choice<string> {...named('channel_binding')} options={CHANNEL_BINDINGS} />
          <Text {...named('pgoptions')} help="libpq's options, such as Neon's endpoint=…" />
        </div>
      </details>
      {error instanceof ApiError && error.code === 'credential-rejected' && (
        <Tick name="untested" label="Store it without the test" help="For a server that is down or has been replaced." />
      )}
    </>
  );
}

function Replaced({ credentialId, links }: Answer<'storedLogin'>): JSX.Element {
  if (links.length === 0) return <p>This replaces {credentialId}, which no link uses.</p>;
  const others = links.length > LINKS_NAMED ? ` and ${counted(links.length - LINKS_NAMED, 'other')}` : '';
  return (
    <div class="notice warning">
      <p>
        This replaces {credentialId} at once, without Save, for <strong>{links.slice(0, LINKS_NAMED).join(', ') + others}</strong>
        . It is tested first.
      </p>
    </div>
  );
}
