import { sentence } from '../../core/link/reachability.ts';
import { critical, type Finding, warning } from '../../core/model/finding.ts';
import { identifier } from '../../core/sql/quote.ts';
import { readClusterSteps } from '../../postgres/move/cluster.ts';
import { patiently } from '../../postgres/move/contents.ts';
import { createRoles, type RolesMade, type WantedRoles } from '../../postgres/move/create-roles.ts';
import { grantOf, nameOfSetting } from '../../postgres/move/role-steps.ts';
import { readMovableRoles, readRoles, type ServerRole } from '../../postgres/move/roles.ts';
import type { Session } from '../../postgres/session.ts';
import { listed, PASSWORD_OF } from './findings.ts';
import { heading, type Subject } from './move.ts';

export interface RoleReport {
  created: string[];
  withoutPassword: string[];
  findings: Finding[];
}

/** Creates the roles in the session's transaction, and says what the target then still lacks of them. */
export async function makeRoles(target: Session, wanted: WantedRoles, earlierWithout: readonly string[]): Promise<RoleReport> {
  const { created, refused } = await createRoles(target, wanted);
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
  const isAltered = (name: string): boolean => wanted.isWholeCluster || [...created, ...wanted.createdBefore].includes(name);
  const older = pairs.filter(({ ours }) => !isAltered(ours.name));
  const withMd5 = pairs.filter(({ ours }) => isAltered(ours.name) && ours.canLogIn && ours.password?.startsWith('md5'));
  const findings = [
    ...refused.map(describeRefusal),
    ...withoutPassword.map(describeMissingPassword),
    ...older.flatMap(({ theirs, ours }) => describeDifferences(theirs, ours)),
    ...describeMd5(withMd5.map(({ ours }) => ours.name)),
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

function describeMd5(roles: readonly string[]): Finding[] {
  const message = `These roles have MD5 passwords, with which they cannot log in where pg_hba.conf asks for scram-sha-256: ${listed(roles)}.`;
  const remedy = "Once the copy has begun, set each anew on the target with psql's \\password. Or have its pg_hba.conf say md5.";
  return roles.length > 0 ? [warning('caution', message, remedy, { object: 'password:md5' })] : [];
}

/** A role that the target had already may serve other databases there, so only a person alters it. */
function describeDifferences(theirs: ServerRole, ours: ServerRole): Finding[] {
  const { name } = theirs;
  const attributes = theirs.attributes.filter((each) => !ours.attributes.includes(each));
  const memberships = theirs.memberships.filter(({ role }) => !ours.memberships.some((each) => each.role === role));
  const settings = theirs.settings.filter((each) => !ours.settings.includes(each)).map(nameOfSetting);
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

export function readWantedRoles(move: Subject, owners: string[]): Promise<WantedRoles> {
  const isWholeCluster = Boolean(move.options.allDatabases);
  return patiently(heading(move).source, async (session) => ({
    roles: await readMovableRoles(session, isWholeCluster ? 'all' : owners),
    further: isWholeCluster ? await readClusterSteps(session) : [],
    owners,
    createdBefore: move.record.now.rolesCreated,
    isWholeCluster,
  }));
}

/** Brings the roles for good. It runs again before the switch, since a role may have been made, or a password set, meanwhile. */
export async function bringRoles(move: Subject, owners: string[] = []): Promise<Finding[]> {
  const { target } = heading(move);
  const { record } = move;
  const wanted = await readWantedRoles(move, owners);
  return patiently(target, (session) =>
    session.transaction(async () => {
      const { findings, withoutPassword, created } = await makeRoles(session, wanted, record.now.rolesWithoutPassword);
      // Before the commit: after a kill, the next run finds the roles there, and could not tell how they were made.
      await record.save({ rolesWithoutPassword: withoutPassword, rolesCreated: [...wanted.createdBefore, ...created] });
      return findings;
    }),
  );
}
