const TOKEN_KEY = 'replorch-token';

/**
 * The token of this tab. One that comes in the address's fragment, which no server or log ever sees, is taken out of the
 * address, so that it is not copied along with a link to a page.
 */
export function currentToken(): string | undefined {
  const given = new URLSearchParams(location.hash.slice(1)).get('token');
  if (given) {
    keepToken(given);
    history.replaceState(null, '', '#/');
  }
  return sessionStorage.getItem(TOKEN_KEY) ?? undefined;
}

export function keepToken(token: string | undefined): void {
  if (token) sessionStorage.setItem(TOKEN_KEY, token);
  else sessionStorage.removeItem(TOKEN_KEY);
}

export function linkAddress(name: string): string {
  return `#/links/${name}`;
}

export function settingsAddress(name: string): string {
  return `${linkAddress(name)}/settings`;
}

export type Place = { page: 'fleet' } | { page: 'new' } | { page: 'link' | 'settings'; name: string };

export function currentPlace(): Place {
  const [, name, settings] = /^#\/links\/([\w-]+)(\/settings)?$/.exec(location.hash) ?? [];
  if (name) return { page: settings ? 'settings' : 'link', name };
  return { page: location.hash === '#/new' ? 'new' : 'fleet' };
}

/** Tells the page at once, where setting `location.hash` would tell it later and clear what has been said since. */
export function goTo(address: string): void {
  history.pushState(null, '', address);
  dispatchEvent(new HashChangeEvent('hashchange'));
}
