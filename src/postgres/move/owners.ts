import * as z from 'zod';
import type { Grantee } from '../../core/model/grants.ts';
import { qualifiedNameSchema } from '../../core/model/structure.ts';
import { identifier } from '../../core/sql/quote.ts';
import { runScripts } from '../dump/restore.ts';
import type { Session } from '../session.ts';

/** The session's login, as the remedies need it. */
export async function granteeOf(session: Session): Promise<Grantee> {
  const name = await session.value(z.string(), 'select current_user::text');
  const iamRoles = await session.value(
    z.array(z.string()),
    "select array(select rolname::text from pg_roles where not rolsuper and pg_has_role(oid, to_regrole('rds_iam'), 'member'))",
  );
  return { version: session.version, hosting: session.capabilities.hosting, iamRoles, login: { name } };
}

const foreignTableSchema = qualifiedNameSchema.extend({ owner: z.string() });

/** The tables whose owner's rights the login lacks. An extension's are left out, since they are neither published nor made. */
export function readOthersTables(session: Session): Promise<z.infer<typeof foreignTableSchema>[]> {
  return session.rows(
    foreignTableSchema,
    `select nspname as schema, relname as name, pg_get_userbyid(relowner) as owner from pg_class c join pg_namespace n on n.oid = relnamespace
    where relkind in ('r', 'p') and not relispartition and nspname !~ '^pg_' and nspname <> 'information_schema' and not pg_has_role(relowner, 'usage')
      and not exists(select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e') order by 1, 2`,
  );
}

/** Those of these roles that the login cannot act as, or give an object to. It is in a transaction, which this leaves as it was. */
export async function findOutOfReach(session: Session, roles: readonly string[]): Promise<string[]> {
  const known = await session.rows(
    z.object({ name: z.string(), isInherited: z.boolean() }),
    `select rolname as name, pg_has_role(oid, 'usage') as "isInherited" from pg_roles where rolname = any($1) and rolname !~ '^pg_' order by 1`,
    [roles],
  );
  const errors = await runScripts(
    session,
    known.map(({ name }) => `set local role ${identifier(name)}; reset role`),
  );
  return known.filter(({ isInherited }, place) => !isInherited || errors[place] !== undefined).map(({ name }) => name);
}
