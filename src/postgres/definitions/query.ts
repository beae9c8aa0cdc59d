import type { DefinitionFlag, DefinitionKind } from '../../core/model/definition.ts';
import type { Versioned } from '../../core/model/versions.ts';
import { FENCE_SCHEMA } from '../../core/sql/fence.ts';
import { collationName } from '../../core/sql/portable.ts';
import { allColumns } from '../../core/sql/versioned.ts';
import { stillExists } from '../catalog/dropped.ts';
import { FIRST_USER_OID } from '../catalog/structure.ts';
import { RELATION_KINDS } from '../catalog/table-versions.ts';
import { identified } from './identity.ts';

/** A catalog, the OID of a row in it and, for a column, its number: as pg_depend names an object. */
type Address = [catalog: string, oid: string, attnum?: string];

interface Listing {
  kind: DefinitionKind;
  of: Address;
  /** A select list of the fields of `rowSchema`. It may use `i`, which has the object's type, schema, name and identity. */
  fields: string;
  from: string;
  where?: string;
}

export const address = (...[catalog, oid, attnum = '0']: Address): string => `concat('${catalog}/', ${oid}, '/', ${attnum})`;

/**
 * A query for the definitions of one kind. One that reads `relations` finds the column `read_with` there, and so says which
 * relation each row is read with. Any other finds the NULL outside.
 */
export function listing({ kind, of, fields, from, where = 'true' }: Listing): string {
  const [catalog, oid, attnum = '0'] = of;
  return `select to_json(found) from (select null::int8 as read_with) outside, lateral (
    select '${kind}' as kind, ${address(...of)} as at, read_with as "readWith", i.type, i.schema, i.name as "ownName", i.identity, ${fields}
    from ${from}, ${identified(`'${catalog}'::regclass`, oid, attnum, [catalog])} i where ${where}) found`;
}

/** Made by a user: neither built in, nor part of an extension or of another object. OFFSET keeps it one probe of an index. */
export const isUsers = (catalog: string, oid: string): string => `${oid} >= ${FIRST_USER_OID} and not exists(
  select from pg_depend where classid = '${catalog}'::regclass and objid = ${oid} and objsubid = 0 and deptype in ('e', 'i') offset 0)`;

export const inUsersSchema = (namespace: string): string => `${namespace} in (select oid from schemas)`;

/** The names of those flags whose condition holds. */
export const flags = (conditions: Partial<Record<DefinitionFlag, string>>): string =>
  `array_remove(array[${Object.entries(conditions).map(([flag, holds]) => `case when ${holds} then '${flag}' end`)}], null) as flags`;

/** `name = value`, for those of the values that are not NULL. */
export const options = (values: Record<string, string>): string =>
  `concat_ws(', ', ${Object.entries(values).map(([name, value]) => `'${name} = ' || ${value}`)})`;

/** An array of `name=value` as a list to give to SET or WITH, and as one to give to RESET. */
export const optionList = (array: string, prefix = ''): string =>
  `(select string_agg(format('${prefix}%I = %L', option_name, option_value), ', ') from pg_options_to_table(${array}))`;
export const optionNames = (array: string, prefix = ''): string =>
  `(select string_agg(format('${prefix}%I', option_name), ', ') from pg_options_to_table(${array}))`;

/** The COLLATE clause, where the collation is not the type's own. */
export const collateClause = (collation: string, type: string): string =>
  `(select ' collate ' || ${collationName(collation)} from pg_type own where own.oid = ${type} and own.typcollation <> ${collation})`;

/** What the listings share. `isWanted` is a condition on the row `c` of pg_class. */
export const shared = (server: Versioned, isWanted: string): string => `
  schemas as (select oid, nspname, nspowner, nspacl from pg_namespace where nspname !~ '^pg_' and nspname not in ('information_schema', '${FENCE_SCHEMA}')),
  relations as (
    select c.oid, c.oid::int8 as read_with, c.oid::regclass::text as quoted, relname, relkind, relpersistence, relowner, relacl, reloptions, reltoastrelid,
      reloftype, relreplident, relrowsecurity, relforcerowsecurity, relispopulated, relispartition, relhassubclass
    from pg_class c where ${isWanted} and relkind in (${RELATION_KINDS}) and ${inUsersSchema('relnamespace')} and c.oid >= ${FIRST_USER_OID}
      and (relkind not in ('r', 'p', 'S') or ${stillExists('c.oid')})
      and not exists(select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e' offset 0)),
  routines as (select ${allColumns(server, 'p')} from pg_proc p where ${inUsersSchema('pronamespace')} and ${isUsers('pg_proc', 'p.oid')}),
  types as (
    select ${allColumns(server, 't')} from pg_type t where ${inUsersSchema('typnamespace')} and typisdefined and ${isUsers('pg_type', 't.oid')})`;

/** `a` is a column of the relation `r`. */
export const COLUMNS = 'relations r join pg_attribute a on a.attrelid = r.oid and a.attnum > 0 and not a.attisdropped';
