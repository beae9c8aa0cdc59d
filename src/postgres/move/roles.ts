import * as z from 'zod';
import { identifier, literal } from '../../core/sql/quote.ts';
import { IS_SUPERUSER, rowsOf } from '../catalog/server.ts';
import { runScripts } from '../dump/restore.ts';
import type { Session } from '../session.ts';

/** Each server has its own. */
const BUILT_IN = "'^(pg_|rds_|rdsadmin$|rdsrepladmin$|rdstopmgr$)'";
/** These hold a list that is stored with its quotes, and would become one name if it were quoted again. */
const LIST_SETTINGS = ['search_path', 'temp_tablespaces', 'session_preload_libraries', 'local_preload_libraries'];

/**
 * Those that the database names, their members, and the roles that any of these is a member of. pg_shdepend leaves out the
 * first superuser, so the owners that pg_dump prints are given as well.
 */
const NEEDED = `
  with recursive this as (select oid, datdba from pg_database where datname = current_database()),
  named(oid) as (
    select refobjid from pg_shdepend, this
    where refclassid = 'pg_authid'::regclass and (dbid = this.oid or (classid = 'pg_database'::regclass and objid = this.oid))
    union select datdba from this
    union select setrole from pg_db_role_setting, this where setdatabase = this.oid
    union select oid from pg_roles where rolname = any($1) or rolname in ('pg_read_all_data', 'pg_write_all_data')),
  members(oid) as (select oid from named union select member from pg_auth_members join members on roleid = members.oid),
  needed(oid) as (select oid from members union select roleid from pg_auth_members join needed on member = needed.oid)
  select array(select rolname::text from pg_roles join needed using (oid) where rolname !~ ${BUILT_IN})`;

const MEMBERSHIPS = `
  select pg_get_userbyid(roleid) as role, bool_or(admin_option) as admin,
    bool_or((to_jsonb(m) ->> 'inherit_option')::bool) as inherit, bool_or((to_jsonb(m) ->> 'set_option')::bool) as set
  from pg_auth_members m where member = r.oid group by roleid order by 1`;

const roles = (mayReadPasswords: boolean): string => `
  select rolname as name, rolcanlogin as "canLogIn", shobj_description(oid, 'pg_authid') as comment,
    array_remove(array[case when rolsuper then 'SUPERUSER' end, case when not rolinherit then 'NOINHERIT' end,
      case when rolcreaterole then 'CREATEROLE' end, case when rolcreatedb then 'CREATEDB' end, case when rolcanlogin then 'LOGIN' end,
      case when rolreplication then 'REPLICATION' end, case when rolbypassrls then 'BYPASSRLS' end,
      'CONNECTION LIMIT ' || nullif(rolconnlimit, -1), 'VALID UNTIL ' || quote_literal(rolvaliduntil)], null) as attributes,
    coalesce(rolconfig, '{}') as settings, ${rowsOf(MEMBERSHIPS)} as memberships
    ${mayReadPasswords ? ', (select rolpassword from pg_authid a where a.oid = r.oid) as password' : ''}
  from pg_roles r where rolname = any($1) order by 1`;

const membershipSchema = z.object({
  role: z.string(),
  admin: z.boolean(),
  /** Null before 16. */
  inherit: z.boolean().nullable(),
  set: z.boolean().nullable(),
});

const roleSchema = z.object({
  name: z.string(),
  canLogIn: z.boolean(),
  comment: z.string().nullable(),
  attributes: z.array(z.string()),
  /** Each as `name=value`. */
  settings: z.array(z.string()),
  memberships: z.array(membershipSchema),
  /** Its hash, or null if it has none. It is absent if the login may not read that. It must never be shown or stored. */
  password: z.string().nullable().optional(),
});
export type ServerRole = z.infer<typeof roleSchema>;

export async function readRoles(session: Session, names: readonly string[]): Promise<ServerRole[]> {
  const mayReadPasswords = await session.value(z.boolean(), "select has_table_privilege('pg_authid', 'select')");
  return session.rows(roleSchema, roles(mayReadPasswords), [names]);
}

export async function readNeededRoles(session: Session, owners: readonly string[]): Promise<ServerRole[]> {
  return readRoles(session, await session.value(z.array(z.string()), NEEDED, [owners]));
}

/** One statement about a role. */
export interface RoleStep {
  role: string;
  /** What it gives the role, such as `CREATEDB` or `the setting work_mem`. Empty for the role itself. */
  part: string;
  sql: string;
  /** A password or a setting's value is not to be shown. */
  isSecret?: boolean;
}

export function grantOf(
  member: string,
  { role, admin, inherit, set }: ServerRole['memberships'][number],
  hasOptions: boolean,
): string {
  const options = hasOptions && inherit !== null ? [`INHERIT ${inherit}`, `SET ${set}`] : [];
  const all = [...(admin ? ['ADMIN OPTION'] : []), ...options];
  return `GRANT ${identifier(role)} TO ${identifier(member)}${all.length > 0 ? ` WITH ${all.join(', ')}` : ''};`;
}

function stepsFor({ name: role, attributes, settings, comment, password }: ServerRole): RoleStep[] {
  const alter = `ALTER ROLE ${identifier(role)}`;
  const setting = (text: string): RoleStep => {
    const [name, value] = [text.slice(0, text.indexOf('=')), text.slice(text.indexOf('=') + 1)];
    // Set for the transaction alone, the list is taken over as it is.
    const sql = LIST_SETTINGS.includes(name.toLowerCase())
      ? `SELECT pg_catalog.set_config(${literal(name)}, ${literal(value)}, true); ${alter} SET ${identifier(name)} FROM CURRENT; RESET ${identifier(name)};`
      : `${alter} SET ${identifier(name)} = ${literal(value)};`;
    return { role, part: `the setting ${name}`, sql, isSecret: true };
  };
  return [
    { role, part: '', sql: `CREATE ROLE ${identifier(role)};` },
    ...attributes.map((part) => ({ role, part, sql: `${alter} ${part};` })),
    ...settings.map(setting),
    ...(comment === null
      ? []
      : [{ role, part: 'its comment', sql: `COMMENT ON ROLE ${identifier(role)} IS ${literal(comment)};` }]),
    ...(password ? [{ role, part: 'its password', sql: `${alter} PASSWORD ${literal(password)};`, isSecret: true }] : []),
  ];
}

/** What came of making roles. */
export interface RolesMade {
  created: string[];
  refused: (RoleStep & { error: string })[];
}

/**
 * Creates those that the server lacks, in the caller's transaction. One that it has may serve other databases, so that is not
 * altered. A login that is no superuser is made a member of the new `owners`, or it could not give them their objects.
 */
export async function createRoles(
  session: Session,
  wanted: readonly ServerRole[],
  owners: readonly string[],
): Promise<RolesMade> {
  const existing = await session.value(z.array(z.string()), 'select array(select rolname::text from pg_roles)');
  const lacking = wanted.filter(({ name }) => !existing.includes(name));
  if (lacking.length === 0) return { created: [], refused: [] };
  const isNew = (role: string): boolean => lacking.some(({ name }) => name === role);
  const isSuperuser = await session.value(z.boolean(), `select ${IS_SUPERUSER}`);
  const hasOptions = await session.value(
    z.boolean(),
    "select exists(select from pg_attribute where attrelid = 'pg_auth_members'::regclass and attname = 'set_option')",
  );
  const login = await session.value(z.string(), 'select current_user::text');
  const memberships = wanted.flatMap(({ name, memberships: all }) =>
    all
      // The login's own rights are not the source's to decide: as a member of rds_iam it would lose its password login.
      .filter(({ role }) => name !== login && (isNew(name) || isNew(role)))
      .map((each) => ({ role: name, part: `membership in ${each.role}`, sql: grantOf(name, each, hasOptions) })),
  );
  const usesIam = (role: string): boolean =>
    wanted.some(
      ({ name, memberships: all }) => name === role && all.some((each) => each.role === 'rds_iam' || usesIam(each.role)),
    );
  const ownMemberships = (isSuperuser ? [] : owners.filter((owner) => isNew(owner) && !usesIam(owner))).map((owner) => ({
    role: login,
    part: `membership in ${owner}`,
    sql: `GRANT ${identifier(owner)} TO ${identifier(login)};`,
  }));
  const steps: RoleStep[] = [...lacking.flatMap(stepsFor), ...memberships, ...ownMemberships];

  // Where the login may, this keeps the passwords' hashes out of the server's log too.
  await runScripts(session, [
    "set local log_statement = 'none'; set local log_min_duration_statement = -1; set local log_min_error_statement = 'panic'",
  ]);
  const errors = await runScripts(
    session,
    steps.map(({ sql }) => sql),
  );
  const refused = steps.flatMap((step, place) => (errors[place] === undefined ? [] : { ...step, error: errors[place] }));
  const unmade = new Set(refused.filter(({ part }) => part === '').map(({ role }) => role));
  const followsFromUnmade = ({ role, part }: RoleStep): boolean =>
    part !== '' && (unmade.has(role) || [...unmade].some((each) => part === `membership in ${each}`));
  return {
    created: lacking.map(({ name }) => name).filter((name) => !unmade.has(name)),
    refused: refused.filter((step) => !followsFromUnmade(step)),
  };
}
