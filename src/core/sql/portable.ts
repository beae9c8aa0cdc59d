// SQL that every supported version takes, in place of functions that only later ones have. An argument is an SQL expression.

const IS_PARTITION = '(select relispartition from pg_class where oid = inhrelid)';

/** A FROM item with the column `relid`: a table or an index, and its partitions at every level. It takes no lock. */
export const partitionTree = (oid: string): string => `lateral (with recursive below(relid) as (select (${oid})::oid
  union all select unnest(array(select inhrelid from pg_inherits where inhparent = relid and ${IS_PARTITION})) from below)
  select relid from below)`;

/** A FROM item with the columns `relid` and `place`: the table itself in place 1, and then the tables that it is a partition of. */
export const partitionAncestors = (
  oid: string,
): string => `lateral (with recursive above(relid, place) as (select (${oid})::oid, 1
  union all select (select inhparent from pg_inherits where inhrelid = relid and ${IS_PARTITION}), place + 1 from above where relid is not null)
  select relid, place from above where relid is not null)`;

/** The topmost table that this is a partition of, or else the table itself. */
export const partitionRoot = (oid: string): string =>
  `(select relid from ${partitionAncestors(oid)} up order by place desc limit 1)`;

/** A collation's name as it prints under the pinned search_path. NULL for none. */
export const collationName = (oid: string): string => `(
  select concat(nullif(named.collnamespace, 'pg_catalog'::regnamespace::oid)::regnamespace::text || '.', quote_ident(named.collname))
  from pg_collation named where named.oid = ${oid})`;

/** A transaction's ID without its epoch, as rows hold it. */
const asXid = (id: string): string => `(${id} % 4294967296)::text::xid`;

export const OWN_XID = asXid('txid_current()');
/** No transaction from this ID on had ended when the statement began. */
export const NEXT_XID = asXid('txid_snapshot_xmax(txid_current_snapshot())');

/** A numeric as text, without the zeros that end its fraction. */
export const withoutTrailingZeros = (number: string): string =>
  `regexp_replace((${number})::text, '[.]0+$|([.][0-9]*[1-9])0+$', '\\1')`;

/** The first bits of the MD5 of a text or a bytea, as a bigint. */
export const md5Bits = (value: string, bits: 52 | 64): string => `('x' || left(md5(${value}), ${bits / 4}))::bit(${bits})::int8`;
