import { FIRST_USER_OID } from '../catalog/structure.ts';
import { RELATION_KINDS } from '../catalog/table-versions.ts';
import { identified } from './identity.ts';
import { address, COLUMNS, isUsers, listing } from './query.ts';

// Owners, grants and comments.

interface Securable {
  catalog: string;
  /** Its rows, as `o`. */
  from: string;
  owner: string;
  acl: string;
  /** The kind, as acldefault takes it and as GRANT does. */
  code: string;
  keyword: string;
  hasOwner?: string;
}

function securables(isMirror: boolean): Securable[] {
  const relation = { catalog: 'pg_class', owner: 'relowner', acl: 'relacl' };
  const kinds = isMirror ? "'r', 'p', 'v', 'm'" : "'v', 'm'";
  const remade = [
    { ...relation, from: `(select * from relations where relkind in (${kinds})) o`, code: 'r', keyword: 'table' },
    { catalog: 'pg_proc', from: 'routines o', owner: 'proowner', acl: 'proacl', code: 'f', keyword: 'routine' },
  ];
  const ofColumn =
    "select from pg_depend where classid = 'pg_class'::regclass and objid = o.oid and deptype in ('a', 'i') offset 0";
  const rest = [
    {
      ...relation,
      from: "(select * from relations where relkind = 'S') o",
      code: 's',
      keyword: 'sequence',
      hasOwner: `not exists(${ofColumn})`,
    },
    { catalog: 'pg_type', from: 'types o', owner: 'typowner', acl: 'typacl', code: 'T', keyword: 'type' },
    // Who owns public, and whether all may create in it, depends on the version that made the database.
    {
      catalog: 'pg_namespace',
      from: 'schemas o',
      owner: 'nspowner',
      acl: 'nspacl',
      code: 'n',
      keyword: 'schema',
      hasOwner: "nspname <> 'public'",
    },
  ];
  return isMirror ? [...remade, ...rest] : remade;
}

const GRANTEE = "case grantee when 0 then 'public' else grantee::regrole::text end";
const GRANTEE_NAMES = 'array(select rolname from pg_roles where oid = grantee)';

/** A privilege may have been granted by several roles. */
const privileges = (acl: string): string =>
  `lateral (select grantee, privilege_type as privilege, bool_or(is_grantable) as grantable from aclexplode(${acl}) group by 1, 2) p`;

function granting(object: string, prefix = "''", columns = "''"): { grant: string; revoke: string } {
  const what = `privilege, ${columns}, ' on ', ${object}`;
  return {
    grant: `array[concat(${prefix}, 'grant ', ${what}, ' to ', ${GRANTEE}, case when grantable then ' with grant option' end)]`,
    revoke: `array[concat(${prefix}, 'revoke ', ${what}, ' from ', ${GRANTEE})]`,
  };
}

function ownerOf(catalog: string, from: string, owner: string, where: string): string {
  return listing({
    kind: 'owner',
    of: [catalog, 'o.oid'],
    fields: `'the owner' as attribute, array[pg_get_userbyid(${owner})] as roles, pg_get_userbyid(${owner}) as "actAs",
      array[format('alter %s %s owner to %s', replace(i.type, ' object', ''), i.identity, ${owner}::regrole)] as create`,
    from,
    where,
  });
}

const WITHOUT_PRIVILEGES = Object.entries({
  pg_collation: 'collowner',
  pg_conversion: 'conowner',
  pg_operator: 'oprowner',
  pg_opclass: 'opcowner',
  pg_opfamily: 'opfowner',
  pg_ts_config: 'cfgowner',
  pg_ts_dict: 'dictowner',
  pg_statistic_ext: 'stxowner',
}).map(([catalog, owner]) => ownerOf(catalog, `${catalog} o`, owner, isUsers(catalog, 'o.oid')));

/** Grants are what an object has beyond a new one of its kind, and revocations what it lacks. */
function accessTo({ catalog, from, owner, acl, code, keyword, hasOwner = 'true' }: Securable): string[] {
  const of: [string, string] = [catalog, 'o.oid'];
  const { grant, revoke } = granting(`'${keyword} ', i.identity`);
  const usual = `acldefault('${code}', ${owner})`;
  const isIn = (list: string): string =>
    `exists(select from aclexplode(${list}) e where e.grantee = p.grantee and e.privilege_type = p.privilege)`;
  const isPublicCreate = `('${keyword}', i.identity, grantee, privilege) = ('schema', 'public', 0, 'CREATE')`;
  return [
    ownerOf(catalog, from, owner, hasOwner),
    listing({
      kind: 'grant',
      of,
      fields: `concat(privilege, ' for ', ${GRANTEE}) as attribute, privilege, ${GRANTEE_NAMES} as roles, ${grant} as create, ${revoke} as drop`,
      from: `${from}, ${privileges(acl)}`,
      where: `${acl} is not null and not ${isIn(usual)} and not ${isPublicCreate}`,
    }),
    listing({
      kind: 'revocation',
      of,
      fields: `concat('no ', privilege, ' for ', ${GRANTEE}) as attribute, privilege, ${GRANTEE_NAMES} as roles,
        ${revoke} as create, ${grant} as drop, case when grantee <> 0 then array['the owner@' || ${address(...of)}] end as uses`,
      from: `${from}, ${privileges(usual)}`,
      where: `${acl} is not null and not ${isIn(acl)}`,
    }),
  ];
}

const onColumn = granting("'table ', quoted", "''", "format(' (%I)', attname)");

const COLUMN_GRANTS = listing({
  kind: 'grant',
  of: ['pg_class', 'r.oid', 'a.attnum'],
  fields: `concat(privilege, ' for ', ${GRANTEE}) as attribute, privilege, ${GRANTEE_NAMES} as roles,
    ${onColumn.grant} as create, ${onColumn.revoke} as drop`,
  from: `${COLUMNS}, ${privileges('attacl')}`,
  where: 'attacl is not null',
});

const FUTURE_OBJECTS =
  "case defaclobjtype when 'r' then 'tables' when 'S' then 'sequences' when 'f' then 'functions' else 'types' end";
const byDefault = granting(
  FUTURE_OBJECTS,
  "format('alter default privileges for role %s in schema %s ', defaclrole::regrole, i.identity)",
);

const DEFAULT_GRANTS = listing({
  kind: 'grant',
  of: ['pg_namespace', 's.oid'],
  fields: `concat(privilege, ' for ', ${GRANTEE}, ' on the later ', ${FUTURE_OBJECTS}, ' that ', defaclrole::regrole, ' makes') as attribute,
    privilege, ${GRANTEE_NAMES} || pg_get_userbyid(defaclrole) as roles, pg_get_userbyid(defaclrole) as "actAs",
    ${byDefault.grant} as create, ${byDefault.revoke} as drop`,
  from: `schemas s join pg_default_acl on defaclnamespace = s.oid, ${privileges('defaclacl')}`,
});

// pg_identify_object and COMMENT have different words for columns, constraints and statistics.
const COMMENTS = `select to_json(found) from (
  select 'comment' as kind, concat(classoid::regclass, '/', objoid, '/', objsubid) as at, read_with as "readWith", i.type, i.identity,
    'the comment' as attribute,
    array[target || quote_literal(description)] as create, array[target || 'null'] as drop
  from (select d.*, c.oid::int8 as read_with from pg_description d
    left join pg_class c on classoid = 'pg_class'::regclass and c.oid = objoid and relkind in (${RELATION_KINDS})
    where (c.oid is null or c.oid in (select oid from relations)) and (objoid >= ${FIRST_USER_OID} or (classoid = 'pg_namespace'::regclass and objoid in (select oid from schemas)))
      and not exists(select from pg_depend where classid = classoid and objid = objoid and deptype = 'e' offset 0) offset 0) d,
    ${identified('classoid', 'objoid', 'objsubid')} i,
    format('comment on %s %s is ', regexp_replace(i.type, '^.* (column|constraint)$|^(statistics) object$', '\\1\\2'),
      case i.type when 'domain constraint' then (select format('%I on domain %s', conname, contypid::regtype) from pg_constraint where oid = objoid)
      else i.identity end) target where i.identity is not null) found`;

export function access(isMirror: boolean): string[] {
  return [
    ...securables(isMirror).flatMap(accessTo),
    COLUMN_GRANTS,
    COMMENTS,
    ...(isMirror ? [DEFAULT_GRANTS, ...WITHOUT_PRIVILEGES] : []),
  ];
}
