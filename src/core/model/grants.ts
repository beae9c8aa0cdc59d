import { identifier } from '../sql/quote.ts';
import { isRds, PROVIDER_FACTS } from './provider.ts';
import type { Server } from './snapshot.ts';
import { supports } from './versions.ts';

// What gives a login a right. A provider has no superuser to grant what is built in, and gives what it allows to its admin role.

export const INSUFFICIENT_PRIVILEGE = '42501';

export type Grantee = Pick<Server, 'version' | 'hosting' | 'iamRoles'> & { login: { name: string } };

export function grantSuperuser({ hosting, login }: Grantee): string {
  const role = identifier(login.name);
  return hosting ? `GRANT ${PROVIDER_FACTS[hosting].adminRole} TO ${role};` : `ALTER ROLE ${role} SUPERUSER;`;
}

export function asSuperuser(grantee: Grantee): string {
  const who = grantee.hosting ? `a member of ${PROVIDER_FACTS[grantee.hosting].adminRole}` : 'a superuser';
  return `That takes ${who}. Use one, or run there: ${grantSuperuser(grantee)}`;
}

export function grantReplication({ hosting, login }: Grantee): string {
  const role = identifier(login.name);
  return isRds(hosting) ? `GRANT rds_replication TO ${role};` : `ALTER ROLE ${role} REPLICATION;`;
}

/** The right to set session_replication_role. */
export function grantReplicaRole(grantee: Grantee): string {
  if (grantee.hosting || !supports(grantee, 'grantsOnParameters')) return grantSuperuser(grantee);
  return `GRANT SET ON PARAMETER session_replication_role TO ${identifier(grantee.login.name)};`;
}

export function grantOriginFunctions(grantee: Grantee, functions: readonly string[]): string {
  if (grantee.hosting || !supports(grantee, 'grantsOnOriginFunctions')) return grantSuperuser(grantee);
  return `GRANT EXECUTE ON FUNCTION ${functions.join(', ')} TO ${identifier(grantee.login.name)};`;
}

/** A member of rds_iam, also through another role, can no longer log in with a password. */
export function wouldLockOut({ login, iamRoles = [] }: Grantee, role: string): boolean {
  return iamRoles.includes(role) && !iamRoles.includes(login.name);
}

/** Gives the login the rights of whoever owns something in this database. */
export function grantOwnersRights(grantee: Grantee, owner: string): string {
  const [from, login] = [identifier(owner), identifier(grantee.login.name)];
  // A rotation's clone is a member of the first role, so the reverse would be a circle.
  if (owner === `${grantee.login.name}_clone`) return `REASSIGN OWNED BY ${from} TO ${login};`;
  if (!wouldLockOut(grantee, owner)) return `GRANT ${from} TO ${login};`;
  const shared = identifier(`${owner}_objects`);
  return `/* A member of the present owner would get rds_iam, and lose its password login. */ CREATE ROLE ${shared}; GRANT ${shared} TO ${from}, ${login}; REASSIGN OWNED BY ${from} TO ${shared};`;
}
