import type { JSX } from 'preact';
import type { ReplorchClient } from '../../../client/client.ts';
import type { CredentialInput } from '../../../client/shapes.ts';
import { keep } from '../kept.ts';
import type { Change, Result } from '../parts/change.tsx';
import { type Binding, Text } from '../parts/fields.tsx';
import type { Session } from '../session.ts';
import { Login, type LoginProps, typedLoginKey } from './login.tsx';

/** Of the stores that come with the service, those that can be written and that outlast it, with where their paths begin by default. */
const LASTING_STORES = new Map([
  ['local', ''],
  ['secretsmanager', 'replorch/'],
]);

interface CredentialProps extends Pick<Session, 'client' | 'request'>, Binding<string> {
  label: string;
  help?: string | undefined;
  required?: boolean | undefined;
  /** Where a new credential is stored, unless the person says otherwise. */
  path: string;
  onLoginStored?: (() => void) | undefined;
}

/** A credential's id, with a way to store a login under it. */
export function CredentialField({ client, request, path, onLoginStored, ...field }: CredentialProps): JSX.Element {
  const begin = async (): Promise<Change> => {
    const { schemes } = await client.credentialStores();
    const id = field.value.trim() || (await unusedId(client, schemes, path));
    return client.describeCredential(id).then(
      (stored) => ask({ schemes, id, stored }),
      (error: unknown) => ask({ schemes, id, stored: undefined, error }),
    );
  };

  const ask = (login: LoginProps): Change => ({
    question: {
      title: `${field.label}: store a login`,
      verb: login.stored?.links.length ? 'Test and replace' : 'Store',
      details: <Login {...login} />,
    },
    run: (answers) => store(login, answers),
  });

  const store = async (login: LoginProps, answers: FormData): Promise<Result> => {
    const { untested, ...given } = Object.fromEntries([...answers].filter(([, value]) => value !== ''));
    const id = String(given.id).trim();
    try {
      const stored = login.stored?.credentialId === id ? login.stored : await client.describeCredential(id);
      // The id was edited into one that is taken, and the person has yet to see by whom.
      if (stored !== login.stored && stored.exists) return ask({ ...login, stored, error: undefined });
      // The service validates it.
      await client.putCredential({ ...given, id } as CredentialInput, { test: !untested, replaces: stored.version });
    } catch (error) {
      return ask({ ...login, stored: await client.describeCredential(id).catch(() => undefined), error });
    }
    keep(typedLoginKey(login.id), undefined);
    field.set(id);
    onLoginStored?.();
    return `Stored ${id}.`;
  };

  return (
    <Text {...field}>
      <button
        type="button"
        aria-label={`Store a login as the ${field.label.toLowerCase()}`}
        onClick={() => request({ run: begin })}
      >
        Store a login
      </button>
    </Text>
  );
}

/** One that is taken may be another link's. If the store cannot be asked, the dialog says why. */
async function unusedId(client: ReplorchClient, schemes: string[], path: string): Promise<string> {
  const scheme = [...LASTING_STORES.keys()].find((each) => schemes.includes(each)) ?? schemes[0] ?? '';
  for (let serial = 1; ; serial++) {
    const id = `${scheme}:${LASTING_STORES.get(scheme) ?? ''}${path}${serial > 1 ? `-${serial}` : ''}`;
    const answer = await client.credentialExists(id).catch(() => undefined);
    if (!answer?.exists) return id;
  }
}
