import { identifier, literal, qualified } from '../sql/quote.ts';
/** One entry of pg_dump's table of contents: an object, or the grants or the comment of one. */
export interface DumpEntry {
  /** Its number within this dump, and those of the entries that must be restored before it. */
  id: number;
  needs: number[];
  /** The object's OID. It is 0 for grants, comments and the like, whose first need is what they are about. */
  oid: number;
  /** As `pg_restore --list` shows them, such as `FK CONSTRAINT`, `public` and `orders orders_customer_fkey`. */
  type: string;
  schema: string;
  name: string;
  owner: string;
  tablespace: string;
  accessMethod: string;
  /** Scripts, each of whole statements. They leave out the owner. */
  create: string;
  drop: string;
}

/** These say something of another entry. */
const ATTRIBUTES = ['ACL', 'COMMENT', 'SECURITY LABEL'];

/** Those that `ALTER ... OWNER TO` names as their `DROP` does, which is with a signature or an access method. */
const OWNED_AS_DROPPED = ['AGGREGATE', 'FUNCTION', 'PROCEDURE', 'OPERATOR', 'OPERATOR CLASS', 'OPERATOR FAMILY'];
const OWNED_BY_NAME = [
  ...['DATABASE', 'SCHEMA', 'TABLE', 'FOREIGN TABLE', 'VIEW', 'MATERIALIZED VIEW', 'SEQUENCE', 'TYPE', 'DOMAIN'],
  ...['COLLATION', 'CONVERSION', 'STATISTICS', 'TEXT SEARCH DICTIONARY', 'TEXT SEARCH CONFIGURATION'],
  ...['PROCEDURAL LANGUAGE', 'EVENT TRIGGER', 'FOREIGN DATA WRAPPER', 'SERVER', 'PUBLICATION'],
];

/** Their options or values can be passwords, so their SQL is never shown. */
const MAY_HOLD_SECRETS = ['USER MAPPING', 'SERVER', 'FOREIGN DATA WRAPPER', 'FOREIGN TABLE', 'DATABASE PROPERTIES'];

export function isAttributeEntry({ type }: DumpEntry): boolean {
  return ATTRIBUTES.includes(type);
}

export function mayHoldSecrets({ type }: DumpEntry): boolean {
  return MAY_HOLD_SECRETS.includes(type);
}

/** Undefined for an entry that has no owner of its own, such as an index. */
export function ownerStatement({ type, schema, name, owner, drop }: DumpEntry): string | undefined {
  if (!owner) return undefined;
  const toOwner = ` OWNER TO ${identifier(owner)};`;
  if (OWNED_AS_DROPPED.includes(type)) return drop.trim().replace(/^DROP(.*);$/s, (_, object) => `ALTER${object}${toOwner}`);
  if (!OWNED_BY_NAME.includes(type)) return undefined;
  return `ALTER ${type} ${schema ? qualified({ schema, name }) : identifier(name)}${toOwner}`;
}

/** What makes the entry, with its owner. */
export function creationScript(entry: DumpEntry): string {
  // For the schema `public`, pg_dump prints only a comment, since initdb has made it.
  const create = entry.create.replace(/^(--.*\n)+/, '');
  return `${create}\n${ownerStatement(entry) ?? ''}`.trim();
}

/**
 * The script, as a login can run it that is no superuser. That may give an object only to a role which could create it, and a dump
 * has its grants last. So the owner has that right for the length of the script.
 */
export function lendingCreate({ schema, owner }: DumpEntry, script: string): string {
  if (!schema || !owner) return script;
  const right = `create on schema ${identifier(schema)}`;
  const lend = `begin if not has_schema_privilege(${literal(owner)}, ${literal(schema)}, 'create') then
    grant ${right} to ${identifier(owner)}; set local replorch.lent = on; end if; exception when insufficient_privilege then null; end`;
  const takeBack = `begin if current_setting('replorch.lent', true) = 'on' then
    revoke ${right} from ${identifier(owner)}; set local replorch.lent = off; end if; end`;
  return `do ${literal(lend)};\n${script}\n; do ${literal(takeBack)};`;
}

/** Running one of these again adds to what is there, and drops nothing. */
export function isRepeatable({ type }: DumpEntry): boolean {
  return [...ATTRIBUTES, 'DEFAULT ACL', 'DATABASE PROPERTIES'].includes(type);
}

/** Before 15 it belongs to the first superuser, whom no other login can give anything. */
export function isPublicSchema({ type, name }: DumpEntry): boolean {
  return type === 'SCHEMA' && name === 'public';
}

/** What `--ignore CODE:OBJECT` calls it, such as `event-trigger:audit` or `acl:public.TABLE orders`. */
export function objectOf({ type, schema, name }: DumpEntry): string {
  return `${type.toLowerCase().replaceAll(' ', '-')}:${schema ? `${schema}.` : ''}${name}`;
}

const WORDS: Record<string, string> = {
  ACL: 'grants on',
  COMMENT: 'comment on',
  'SECURITY LABEL': 'security label on',
  'DEFAULT ACL': 'default privileges:',
  'DATABASE PROPERTIES': 'settings of the database',
  'FK CONSTRAINT': 'foreign key',
};

export function labelOf({ type, schema, name }: DumpEntry): string {
  return `the ${WORDS[type] ?? type.toLowerCase()} ${name}${schema ? ` in ${schema}` : ''}`;
}

/** The dump as it would be if its database were called `name`, so that two can be compared, and one restored in the other. */
export function withDatabaseName(entries: readonly DumpEntry[], name: string): DumpEntry[] {
  const database = entries.find(({ type }) => type === 'DATABASE');
  const printed = database?.drop.trim().slice('DROP DATABASE '.length, -1);
  return entries.map((entry) => {
    const isOwn = entry.type.startsWith('DATABASE');
    if (!database || !(isOwn || (isAttributeEntry(entry) && entry.needs[0] === database.id))) return entry;
    // Each statement has a line of its own, and names the database before any value.
    const lines = entry.create
      .split('\n')
      .map((line) => line.replace(` DATABASE ${printed} `, () => ` DATABASE ${identifier(name)} `));
    return { ...entry, name: isOwn ? name : `DATABASE ${name}`, create: lines.join('\n'), drop: '' };
  });
}
