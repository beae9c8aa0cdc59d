import * as z from 'zod';
import { isProvidersOwn } from '../../core/model/providers-own.ts';
import { rowsOf } from '../catalog/server.ts';
import type { Session } from '../session.ts';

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
  select array(select rolname::text from pg_roles where oid in (select oid from needed))`;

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

/** The roles that the database needs, or all of the server's. Left out are PostgreSQL's own and the provider's. */
export async function readMovableRoles(session: Session, owners: readonly string[] | 'all'): Promise<ServerRole[]> {
  const names = await (owners === 'all'
    ? session.value(z.array(z.string()), 'select array(select rolname::text from pg_roles)')
    : session.value(z.array(z.string()), NEEDED, [owners]));
  const { hosting } = session.capabilities;
  return readRoles(
    session,
    names.filter((name) => !name.startsWith('pg_') && !isProvidersOwn(hosting, 'role', name)),
  );
}
