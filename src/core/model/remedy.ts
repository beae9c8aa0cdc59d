import { isRds, PROVIDER_FACTS, type Provider } from './provider.ts';
import type { Server } from './snapshot.ts';

// A remedy ends in something to paste, with the real names in it. A command of the service's stands in a sentence that can be
// left out, since `move` has no service to ask, and the console has its own controls.

export const NO_REMEDY = 'None is needed.';

/** The remedy for what the plan already holds. */
export function approve({ spec }: { spec: { name: string } }, what: string): string {
  return `Approve the plan's ${what}: replorch heal ${spec.name}`;
}

/** The remedy for what a link's spec gets wrong. The same field can be set in a links file or through the API. */
export function withFlag(advice: string, flag: string): string {
  return `${advice}. On the command line, that is: ${flag}`;
}

/** The remedy for a credential that leads to the wrong place or role. */
export function correctCredential(advice: string, id: string): string {
  return `${advice}: replorch credentials set ${shellWord(id)} postgresql://USER@HOST/DATABASE`;
}

type Hosted = Pick<Server, 'hosting'> | undefined;

/** Where a provider has its settings changed, and how they then take effect. */
function throughProvider(provider: Provider, side: string, takes: 'reload' | 'restart'): string {
  const restart = isRds(provider) ? ', and reboot it' : ', and restart it';
  return `${PROVIDER_FACTS[provider].settingsPlace(side)}${takes === 'restart' ? restart : ''}`;
}

/** The remedy for a setting that is read only at start. */
export function raiseSetting(server: Hosted, side: string, ...names: string[]): string {
  const how = server?.hosting ? throughProvider(server.hosting, side, 'restart') : `and restart the ${side}`;
  return `Raise ${names.join(' and ')} ${how}. To see what is set now: ${names.map((name) => `SHOW ${name};`).join(' ')}`;
}

/** No provider allows ALTER SYSTEM. A parameter group of RDS writes `on` as 1. */
export function changeSetting(server: Hosted, side: string, name: string, value: string, takes: 'reload' | 'restart'): string {
  if (server?.hosting) {
    const written = value === 'on' && isRds(server.hosting) ? 1 : value;
    return `Set ${name} to ${written} ${throughProvider(server.hosting, side, takes)}. To see that it has taken effect: SHOW ${name};`;
  }
  const alter = `ALTER SYSTEM SET ${name} = ${value};`;
  return takes === 'restart'
    ? `Restart the ${side} once you have run there: ${alter}`
    : `Run on the ${side}: ${alter} SELECT pg_reload_conf();`;
}

export function enableLogicalWal(server: Hosted, side: string): string {
  switch (server?.hosting) {
    case 'rds':
    case 'aurora':
      return changeSetting(server, side, 'rds.logical_replication', 'on', 'restart');
    case 'cloudsql':
      return changeSetting(server, side, 'cloudsql.logical_decoding', 'on', 'restart');
    case 'neon':
      return `Enable logical replication in the settings of the ${side}'s Neon project, which restarts it. To see that it has taken effect: SHOW wal_level;`;
    case 'azure':
    case 'supabase':
      return changeSetting(server, side, 'wal_level', 'logical', 'restart');
    case undefined:
      return `On RDS, set rds.logical_replication to 1 and reboot. Elsewhere, restart the ${side} after: ALTER SYSTEM SET wal_level = logical;`;
  }
}

/** Column lists, row filters and addresses have no flag. */
export function editLinksFile(advice: string): string {
  return `${advice}. Do that in the links file, and try it: replorch apply --file links.yaml --dry-run`;
}

/** Controls steer terminals, and the marks that change the direction of text can make a command read as another. */
export const STEERING = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** A catalog's name as one word of a command that is to be pasted. What cannot be shown is given as bytes, in $'' quotes. */
export function shellWord(text: string): string {
  if (/^[\w.:-]+$/.test(text)) return text;
  const quoted = `'${text.replaceAll("'", "'\\''")}'`;
  return quoted.replace(STEERING, (character) => `'$'${encodeURIComponent(character).replaceAll('%', '\\x')}''`);
}

export const OLDEST_TRANSACTIONS = 'SELECT pid, usename, xact_start, state FROM pg_stat_activity ORDER BY xact_start LIMIT 5;';
