import { isOwnDatabase } from '../core/model/context.ts';
import type { Secret } from '../core/model/credential.ts';
import { digest } from '../core/model/digest.ts';
import { credentialIdOf } from '../core/model/direction.ts';
import type { LinkSummary } from '../core/model/link.ts';
import type { Role } from '../core/model/snapshot.ts';
import { publicFieldsSchema, type StoredLogin } from '../core/model/stored-login.ts';
import { type LinkConnections, withConnections } from './connections.ts';
import { Failure, TooBusy } from './failure.ts';
import { observe } from './observe.ts';
import type { Call, Services } from './services.ts';

const LINKS_NAMED = 20;
/** Hundreds of links may share a login, and a call has only so long. */
const LINKS_TESTED = 8;
const ROLES: Role[] = ['source', 'sourceAdmin', 'subscriber'];

export async function describeCredential(services: Services, id: string): Promise<StoredLogin> {
  const [stored, users] = await Promise.all([services.credentials.readStored(id), usersOf(services, id)]);
  const links = users.map(({ name }) => name);
  const { secret } = stored ?? {};
  const login = secret && publicFieldsSchema.parse({ ...secret, database: secret.database ?? secret.dbname });
  return { credentialId: id, exists: stored !== undefined, login, links, version: digest([id, stored?.version, links]) };
}

interface Conditions {
  /** The login must work for the links that use the id. */
  test: boolean;
  /** The version that the caller was shown. */
  replaces?: string | undefined;
}

export async function storeCredential(
  services: Services,
  id: string,
  secret: Secret,
  { test, replaces }: Conditions,
  call: Call,
): Promise<void> {
  if (test) await assertWorks({ ...services, credentials: services.credentials.with(id, secret) }, id, call);
  // Asked after the test, which can take seconds.
  if (replaces !== undefined && (await describeCredential(services, id)).version !== replaces) {
    const message = `${id}, or the list of the links that use it, has changed since you looked. Nothing was stored. Look at it again.`;
    throw new Failure('conflict', 'credential-changed', message);
  }
  await services.credentials.put(id, secret);
}

/** Deletes a secret that no link uses. */
export async function deleteCredential(services: Services, id: string): Promise<void> {
  const users = (await usersOf(services, id)).map(({ name }) => name);
  if (users.length > 0) {
    const message = `${id} is used by ${users.slice(0, LINKS_NAMED).join(', ')}. Delete those links or give them another credential first.`;
    throw new Failure('conflict', 'credential-in-use', message);
  }
  if (!(await services.credentials.exists(id))) throw new Failure('not-found', 'not-found', `There is no credential ${id}.`);
  await services.credentials.delete(id);
}

async function usersOf({ fleet, credentials }: Services, id: string): Promise<LinkSummary[]> {
  return (await fleet.all()).filter(({ credentialIds }) => credentialIds.some((other) => credentials.isSame(id, other)));
}

async function assertWorks(services: Services, id: string, call: Call): Promise<void> {
  const users = (await usersOf(services, id)).slice(0, LINKS_TESTED);
  const faults = await Promise.all(
    users.map(async ({ name }) => {
      const link = await services.registry.get(name);
      const fault = link && (await withConnections(services, link, call.deadline, (connections) => faultOf(connections, id)));
      return fault && `The login does not work for ${name}: ${fault.replace(/\.$/, '')}.`;
    }),
  );
  const fault = faults.find(Boolean);
  if (fault) throw new Failure('refused', 'credential-rejected', `${fault} Nothing was stored.`);
}

/** Only what is this credential's fault: the link's other server may be down. */
async function faultOf(connections: LinkConnections, id: string): Promise<string | undefined> {
  const { link, databases, services } = connections;
  const roles = ROLES.filter((role) => services.credentials.isSame(id, credentialIdOf(link.spec, role)));
  const context = await observe(connections);
  const { snapshot, state } = context;
  const outage = snapshot.outages.find(({ role }) => roles.includes(role));
  if (outage) return outage.message;
  const hasStream = !state.release && state.phase !== 'cut-over';
  const other = (['source', 'subscriber'] as const).find((side) => roles.includes(side) && !isOwnDatabase(context, side));
  // A released link is meant to come back on other servers.
  if (other && hasStream) return `it leads to another database than the link's ${other}`;
  try {
    if (roles.includes('sourceAdmin')) await databases.observeAdmin();
    if (roles.includes('source') && hasStream && snapshot.outages.length === 0) await databases.testConnection(context);
    return undefined;
  } catch (error) {
    if (error instanceof Failure && !(error instanceof TooBusy)) return error.message;
    throw error;
  }
}
