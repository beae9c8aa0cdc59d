// pg_identify_object prints a type as its version's grammar spells it: `json` is `pg_catalog.json` before 17. An identity must
// be the same on both sides, so those that hold types are put together here, from the catalogs.

const KEYWORD_TYPES =
  '{bool,int2,int4,int8,float4,float8,numeric,bpchar,varchar,bit,varbit,time,timetz,timestamp,timestamptz,interval}';

const typeName = (oid: string): string => `(
  select case when named.oid = any('${KEYWORD_TYPES}'::regtype[]::oid[]) then format_type(named.oid, null)
    else format('%s.%I', named.typnamespace::regnamespace, named.typname) end || case when named.oid <> given.oid then '[]' else '' end
  from pg_type given join pg_type named on named.oid = coalesce((select oid from pg_type where oid = given.typelem and typarray = given.oid), given.oid)
  where given.oid = ${oid})`;

/** For the row `own` of each catalog. */
const IDENTITIES: Record<string, string> = {
  pg_proc: `format('%s.%I(%s)', own.pronamespace::regnamespace, own.proname, (
    select string_agg(${typeName('argument.oid')}, ',' order by place) from unnest(own.proargtypes) with ordinality argument(oid, place)))`,
  pg_operator: `format('%s.%s(%s,%s)', own.oprnamespace::regnamespace, own.oprname,
    coalesce(${typeName('own.oprleft')}, 'NONE'), coalesce(${typeName('own.oprright')}, 'NONE'))`,
  pg_cast: `format('(%s AS %s)', ${typeName('own.castsource')}, ${typeName('own.casttarget')})`,
};

/** A FROM item like pg_identify_object. `catalogs` are those that the object may be in, where that is known. */
export function identified(classOid: string, oid: string, attnum: string, catalogs = Object.keys(IDENTITIES)): string {
  const own = catalogs
    .filter((catalog) => catalog in IDENTITIES)
    .map(
      (catalog) =>
        `case when ${classOid} = '${catalog}'::regclass then (select ${IDENTITIES[catalog]} from ${catalog} own where own.oid = ${oid}) end`,
    );
  const printed = `pg_identify_object(${classOid}, ${oid}, ${attnum})`;
  if (own.length === 0) return printed;
  return `lateral (select type, schema, name, coalesce(${own}, identity) as identity from ${printed} offset 0)`;
}
