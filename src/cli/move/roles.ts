import { sentence } from '../../core/link/reachability.ts';
import { critical, type Finding, warning } from '../../core/model/finding.ts';
import { identifier } from '../../core/sql/quote.ts';
import { patiently } from '../../postgres/move/contents.ts';
import { createRoles, grantOf, type RolesMade, readNeededRoles, readRoles, type ServerRole } from '../../postgres/move/roles.ts';
import type { Session } from '../../postgres/session.ts';
import { PASSWORD_OF } from './findings.ts';
import { heading, type Move } from './move.ts';

export interface WantedRoles {
  roles: ServerRole[];
  /** Of the database and its objects. */
  owners: string[];
}

export interface RoleReport {
  created: string[];
  withoutPassword: string[];
  findings: Finding[];
}

/** Creates the roles in the session's transaction, and says what the target then still lacks of them. */
export async function makeRoles(target: Session, wanted: WantedRoles, earlierWithout: readonly string[]): Promise<RoleReport> {
  const { created, refused } = await createRoles(target, wanted.roles, wanted.owners);
  const present = await readRoles(
    target,
    wanted.roles.map(({ name }) => name),
  );
  const pairs = wanted.roles.flatMap((theirs) => present.flatMap((ours) => (ours.name === theirs.name ? { theirs, ours } : [])));
  const usesPassword = ({ canLogIn, password, memberships }: ServerRole): boolean =>
    canLogIn && password !== null && !memberships.some(({ role }) => role === 'rds_iam');
  const withoutPassword = pairs
    .filter(({ theirs, ours }) => {
      // Where the target does not tell, all that is known is how the role was made.
      const wasMadeWithout = earlierWithout.includes(ours.name) || (created.includes(ours.name) && !theirs.password);
      return usesPassword(theirs) && ours.canLogIn && (ours.password === undefined ? wasMadeWithout : ours.password === null);
    })
    .map(({ ours }) => ours.name);
  const older = pairs.filter(({ ours }) => !created.includes(ours.name));
  const findings = [
    ...refused.map(describeRefusal),
    ...withoutPassword.map(describeMissingPassword),
    ...older.flatMap(({ theirs, ours }) => describeDifferences(theirs, ours)),
  ];
  return { created, withoutPassword, findings };
}

function describeRefusal({ role, part, sql, isSecret, error }: RolesMade['refused'][number]): Finding {
  const what = part ? `The role ${role} cannot be given ${part}` : `The role ${role} cannot be created`;
  const remedy =
    part && (isSecret || !part.startsWith('membership'))
      ? 'Create that role yourself, or log in as one that may. To see its SQL: pg_dumpall --roles-only'
      : `Have a role that may run on the target: ${sql}`;
  return critical('grants-differ', `${what}: ${sentence(error)}`, remedy, { object: `role:${role}${part && `:${part}`}` });
}

function describeMissingPassword(role: string): Finding {
  const message = `The login role ${role} is left without its password, so it could not log in to the target. This stops the switch, and not the copy.`;
  const remedy = `Set it on the target with psql's \\password ${identifier(role)}, once the copy has begun. Only a superuser can see that you have, so with another login accept this afterwards.`;
  return critical('grants-differ', message, remedy, { object: `${PASSWORD_OF}${role}` });
}

/** A role that the target had already may serve other databases there, so only a person alters it. */
function describeDifferences(theirs: ServerRole, ours: ServerRole): Finding[] {
  const { name } = theirs;
  const attributes = theirs.attributes.filter((each) => !ours.attributes.includes(each));
  const memberships = theirs.memberships.filter(({ role }) => !ours.memberships.some((each) => each.role === role));
  const settings = theirs.settings.filter((each) => !ours.settings.includes(each)).map((each) => each.split('=')[0]);
  const lacks = [
    ...attributes,
    ...memberships.map(({ role }) => `membership in ${role}`),
    ...settings.map((setting) => `the source's ${setting}`),
  ];
  if (lacks.length === 0) return [];
  const statements = [
    ...attributes.map((attribute) => `ALTER ROLE ${identifier(name)} ${attribute};`),
    ...memberships.map((membership) => grantOf(name, membership, false)),
  ];
  const remedy = [
    ...(settings.length > 0 ? ["psql's \\drds shows the settings on each side."] : []),
    ...(statements.length > 0 ? [`If it needs that, run on the target: ${statements.join(' ')}`] : []),
  ];
  const message = `The target has a role ${name} already, which is not altered. It lacks ${lacks.join(', ')}.`;
  return [warning('grants-differ', message, remedy.join(' '), { object: `role:${name}` })];
}

/** Brings the roles for good. It runs again before the switch, since a role may have been made, or a password set, meanwhile. */
export async function bringRoles(move: Move, owners: string[] = []): Promise<Finding[]> {
  const { source, target } = heading(move);
  const { record } = move;
  const roles = await patiently(source, (session) => readNeededRoles(session, owners));
  return patiently(target, (session) =>
    session.transaction(async () => {
      const { findings, withoutPassword } = await makeRoles(session, { roles, owners }, record.now.rolesWithoutPassword);
      // Before the commit: after a kill, the next run finds the roles there, and could not tell how they were made.
      await record.save({ rolesWithoutPassword: withoutPassword });
      return findings;
    }),
  );
}
