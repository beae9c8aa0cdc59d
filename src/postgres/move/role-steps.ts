import { identifier, literal } from '../../core/sql/quote.ts';
import type { ServerRole } from './roles.ts';

/** These hold a list that is stored with its quotes, and would become one name if it were quoted again. */
const LIST_SETTINGS = ['search_path', 'temp_tablespaces', 'session_preload_libraries', 'local_preload_libraries'];

/** One statement about a role. */
export interface RoleStep {
  role: string;
  /** What it gives the role, such as `CREATEDB` or `the setting work_mem`. Empty for the role itself. */
  part: string;
  sql: string;
  /** A password or a setting's value is not to be shown. */
  isSecret?: boolean;
}

type Membership = ServerRole['memberships'][number];

export const nameOfSetting = (text: string): string => text.slice(0, text.indexOf('='));

export function grantOf(member: string, { role, admin, inherit, set }: Membership, hasOptions: boolean): string {
  const options = hasOptions && inherit !== null ? [`INHERIT ${inherit}`, `SET ${set}`] : [];
  const all = [...(admin ? ['ADMIN OPTION'] : []), ...options];
  return `GRANT ${identifier(role)} TO ${identifier(member)}${all.length > 0 ? ` WITH ${all.join(', ')}` : ''};`;
}

/** `alter` is the statement up to its SET, and `text` the setting as `name=value`. */
export function settingOf(alter: string, text: string): string {
  const [name, value] = [nameOfSetting(text), text.slice(text.indexOf('=') + 1)];
  // Set for the transaction alone, the list is taken over as it is.
  return LIST_SETTINGS.includes(name.toLowerCase())
    ? `SELECT pg_catalog.set_config(${literal(name)}, ${literal(value)}, true); ${alter} SET ${identifier(name)} FROM CURRENT; RESET ${identifier(name)};`
    : `${alter} SET ${identifier(name)} = ${literal(value)};`;
}

/** What a role lacks of its settings and its comment. */
export function settingSteps(theirs: ServerRole, ours: ServerRole): RoleStep[] {
  const { name: role, comment } = theirs;
  const settings = theirs.settings
    .filter((text) => !ours.settings.includes(text))
    .map((text) => ({
      role,
      part: `the setting ${nameOfSetting(text)}`,
      sql: settingOf(`ALTER ROLE ${identifier(role)}`, text),
      isSecret: true,
    }));
  if (comment === null || comment === ours.comment) return settings;
  return [...settings, { role, part: 'its comment', sql: `COMMENT ON ROLE ${identifier(role)} IS ${literal(comment)};` }];
}

/** What it lacks of its attributes and its password. */
export function loginSteps(theirs: ServerRole, ours: ServerRole): RoleStep[] {
  const { name: role, password } = theirs;
  const alter = `ALTER ROLE ${identifier(role)}`;
  const steps = theirs.attributes
    .filter((part) => !ours.attributes.includes(part))
    .map((part) => ({ role, part, sql: `${alter} ${part};` }));
  // A person has set it anew there, since the server takes no MD5 password.
  const wasRenewed = password?.startsWith('md5') && ours.password?.startsWith('SCRAM');
  if (!password || password === ours.password || wasRenewed) return steps;
  return [...steps, { role, part: 'its password', sql: `${alter} PASSWORD ${literal(password)};`, isSecret: true }];
}

/** What takes from a role what the source's no longer has. Only memberships in `moved` roles are the source's to decide. */
export function removalSteps(theirs: ServerRole, ours: ServerRole, moved: ReadonlySet<string>): RoleStep[] {
  const { name: role } = theirs;
  const alter = `ALTER ROLE ${identifier(role)}`;
  const attributes = ours.attributes.filter((each) => !theirs.attributes.includes(each)).map(opposite);
  const settings = ours.settings.map(nameOfSetting).filter((name) => !theirs.settings.map(nameOfSetting).includes(name));
  const memberships = ours.memberships.filter(
    (each) => moved.has(each.role) && !theirs.memberships.some((kept) => kept.role === each.role),
  );
  return [
    ...attributes.map((part) => ({ role, part, sql: `${alter} ${part};` })),
    ...settings.map((name) => ({ role, part: `the default of ${name}`, sql: `${alter} RESET ${identifier(name)};` })),
    ...memberships.map((each) => ({
      role,
      part: `the end of its membership in ${each.role}`,
      sql: `REVOKE ${identifier(each.role)} FROM ${identifier(role)};`,
    })),
  ];
}

function opposite(attribute: string): string {
  if (attribute.startsWith('CONNECTION LIMIT')) return 'CONNECTION LIMIT -1';
  if (attribute.startsWith('VALID UNTIL')) return "VALID UNTIL 'infinity'";
  return attribute === 'NOINHERIT' ? 'INHERIT' : `NO${attribute}`;
}
