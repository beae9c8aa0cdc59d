import * as z from 'zod';
import { identifier } from '../../core/sql/quote.ts';
import { IS_SUPERUSER, readFields } from '../catalog/server.ts';
import { runScripts } from '../dump/restore.ts';
import type { Session } from '../session.ts';
import { grantOf, loginSteps, type RoleStep, removalSteps, settingSteps } from './role-steps.ts';
import { readRoles, type ServerRole } from './roles.ts';

export interface WantedRoles {
  roles: ServerRole[];
  /** Of the database and its objects. */
  owners: string[];
  /** Those that this move has created before. They are kept as the source has them. */
  createdBefore: readonly string[];
  /** Whether the other roles that the server has are given what they lack. Otherwise they are left alone, for its other databases. */
  isWholeCluster: boolean;
  /** Run after the roles are there. */
  further: RoleStep[];
}

/** What came of making roles. */
export interface RolesMade {
  created: string[];
  refused: (RoleStep & { error: string })[];
}

const serverSchema = z.object({
  existing: z.array(z.string()),
  login: z.string(),
  isSuperuser: z.boolean(),
  hasOptions: z.boolean(),
});

const SERVER = `array(select rolname from pg_roles) as existing, current_user as login, ${IS_SUPERUSER} as "isSuperuser",
  exists(select from pg_attribute where attrelid = 'pg_auth_members'::regclass and attname = 'set_option') as "hasOptions"`;

/** Where the login may, this keeps the passwords' hashes out of the server's log. */
const UNLOGGED =
  "set local log_statement = 'none'; set local log_min_duration_statement = -1; set local log_min_error_statement = 'panic'";

const blank = (name: string): ServerRole => ({
  name,
  canLogIn: false,
  comment: null,
  attributes: [],
  settings: [],
  memberships: [],
});

/** Works in the caller's transaction. */
export async function createRoles(session: Session, wanted: WantedRoles): Promise<RolesMade> {
  const server = await readFields(session, serverSchema, SERVER);
  const names = wanted.roles.map(({ name }) => name);
  const steps = planRoles(wanted, await readRoles(session, names), server);
  if (steps.length === 0) return { created: [], refused: [] };
  await runScripts(session, [UNLOGGED]);
  const errors = await runScripts(
    session,
    steps.map(({ sql }) => sql),
  );
  const refused = steps.flatMap((step, place) => (errors[place] === undefined ? [] : { ...step, error: errors[place] }));
  const unmade = new Set(refused.filter(({ part }) => part === '').map(({ role }) => role));
  const followsFromUnmade = ({ role, part }: RoleStep): boolean =>
    part !== '' && (unmade.has(role) || [...unmade].some((each) => part === `membership in ${each}`));
  return {
    created: names.filter((name) => !server.existing.includes(name) && !unmade.has(name)),
    refused: refused.filter((step) => !followsFromUnmade(step)),
  };
}

function planRoles(wanted: WantedRoles, present: readonly ServerRole[], server: z.infer<typeof serverSchema>): RoleStep[] {
  const { roles, owners, createdBefore, isWholeCluster } = wanted;
  const { existing, login, isSuperuser, hasOptions } = server;
  const moved = new Set(roles.map(({ name }) => name));
  const isNew = (role: string): boolean => moved.has(role) && !existing.includes(role);
  const isOurs = (role: string): boolean => isNew(role) || createdBefore.includes(role);
  const pairs = roles.map((theirs) => ({ theirs, ours: present.find(({ name }) => name === theirs.name) ?? blank(theirs.name) }));

  const ofRoles = pairs.flatMap(({ theirs, ours }) => {
    const { name: role } = theirs;
    if (!isOurs(role) && !isWholeCluster) return [];
    // How the server's own administrators log in is not the source's to decide.
    const isAdministrator = role === login || (!isOurs(role) && ours.attributes.includes('SUPERUSER'));
    return [
      ...(isNew(role) ? [{ role, part: '', sql: `CREATE ROLE ${identifier(role)};` }] : []),
      ...(isOurs(role) && !isAdministrator ? removalSteps(theirs, ours, moved) : []),
      ...(isAdministrator ? [] : loginSteps(theirs, ours)),
      ...settingSteps(theirs, ours),
    ];
  });
  // The login gets none: as a member of rds_iam it would lose its password login. A provider's role that the server lacks is left.
  const memberships = pairs.flatMap(({ theirs: { name, memberships: all }, ours }) =>
    all
      .filter(({ role }) => name !== login && (isWholeCluster || isOurs(name) || isOurs(role)))
      .filter(({ role }) => moved.has(role) || existing.includes(role) || role.startsWith('pg_'))
      .filter(({ role, admin }) => !ours.memberships.some((each) => each.role === role && (each.admin || !admin)))
      .map((each) => ({ role: name, part: `membership in ${each.role}`, sql: grantOf(name, each, hasOptions) })),
  );
  const usesIam = (role: string): boolean =>
    roles.some(
      ({ name, memberships: all }) => name === role && all.some((each) => each.role === 'rds_iam' || usesIam(each.role)),
    );
  // A login that is no superuser could not give the owners their objects otherwise.
  const ownMemberships = (isSuperuser ? [] : owners.filter((owner) => isOurs(owner) && !usesIam(owner))).map((owner) => ({
    role: login,
    part: `membership in ${owner}`,
    sql: `GRANT ${identifier(owner)} TO ${identifier(login)};`,
  }));
  return [...ofRoles, ...memberships, ...ownMemberships, ...wanted.further];
}
