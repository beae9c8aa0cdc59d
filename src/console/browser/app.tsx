import type { JSX } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { ReplorchClient } from '../../client/client.ts';
import { currentPlace, currentToken, keepToken, type Place } from './address.ts';
import { FleetPage } from './fleet/fleet-page.tsx';
import { Frame } from './frame.tsx';
import { forgetAll } from './kept.ts';
import { LinkPage } from './link/link-page.tsx';
import { useChanges } from './parts/change.tsx';
import { Loaded } from './parts/panel.tsx';
import type { Session } from './session.ts';
import { SignIn } from './sign-in.tsx';
import { CreatePage } from './spec/create-page.tsx';
import { SettingsPage } from './spec/settings-page.tsx';
import { usePolled } from './use-polled.ts';

/** Other calls may wait long for a database. `me` waits for nothing, so its silence is the service's. */
const HEARTBEAT_MS = 3000;
const HEARTBEAT_TIMEOUT_MS = 8000;

export function App(): JSX.Element {
  const [token, setToken] = useState(currentToken);
  const [place, setPlace] = useState(currentPlace);
  const [refused, setRefused] = useState(false);

  const changeToken = (next: string | undefined, wasRefused = false): void => {
    keepToken(next);
    forgetAll();
    setToken(next);
    setRefused(wasRefused);
  };

  useEffect(() => {
    const follow = (): void => {
      setToken(currentToken());
      setPlace(currentPlace());
    };
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);

  if (token)
    return <SignedIn key={token} token={token} place={place} onSignOut={(why) => changeToken(undefined, why === 'refused')} />;
  return (
    <Frame title="Sign in">
      <SignIn refused={refused} onToken={changeToken} />
    </Frame>
  );
}

interface SignedInProps {
  token: string;
  place: Place;
  onSignOut(why: 'asked' | 'refused'): void;
}

function SignedIn({ token, place, onSignOut }: SignedInProps): JSX.Element {
  const [client, heartbeat] = useMemo(() => {
    const send = async (request: Request): Promise<Response> => {
      const response = await fetch(request);
      if (response.status === 401 && token === currentToken()) onSignOut('refused');
      return response;
    };
    const options = { url: new URL('.', location.href).href, token, fetch: send };
    return [new ReplorchClient(options), new ReplorchClient({ ...options, timeoutMs: HEARTBEAT_TIMEOUT_MS })] as const;
  }, [token]);
  const caller = usePolled(() => heartbeat.me(), HEARTBEAT_MS, []);
  const [changesMade, setChangesMade] = useState(0);
  const { request, view } = useChanges(() => setChangesMade((count) => count + 1), caller.error !== undefined);
  const epoch = `${changesMade} ${caller.error === undefined}`;

  const tools = (
    <div class="caller">
      {caller.data && <small>{[caller.data.name, caller.data.role].filter(Boolean).join(', ')}</small>}
      <button type="button" class="quiet" onClick={() => onSignOut('asked')}>
        Sign out
      </button>
    </div>
  );
  return (
    <>
      <Frame title={titleOf(place)} trail={place.page !== 'fleet'} tools={tools}>
        {!caller.data && <h1>{titleOf(place)}</h1>}
        <Loaded from={caller} isHeartbeat>
          {({ role }) => (
            // On AWS there is no role to go by: IAM answers each call.
            <Page
              {...{ client, epoch, request, place }}
              isOperator={role !== 'viewer'}
              isAdmin={role === 'admin' || role === null}
            />
          )}
        </Loaded>
      </Frame>
      {view}
    </>
  );
}

function titleOf(place: Place): string {
  if (place.page === 'fleet') return 'Links';
  return place.page === 'new' ? 'New link' : place.name;
}

function Page({ place, ...session }: Session & { place: Place }): JSX.Element {
  if (place.page === 'fleet') return <FleetPage {...session} />;
  if (place.page === 'link') return <LinkPage key={place.name} {...session} name={place.name} />;
  if (!session.isAdmin) {
    return (
      <div class="panel welcome">
        <h1>This page is for admins</h1>
        <p>
          Your token may not create or change links. <a href="#/">See all links</a>.
        </p>
      </div>
    );
  }
  return place.page === 'new' ? <CreatePage {...session} /> : <SettingsPage key={place.name} {...session} name={place.name} />;
}
