import { undumpable } from '../../../core/cutover/dump-differences.ts';
import {
  creationScript,
  type DumpEntry,
  isAttributeEntry,
  labelOf,
  mayHoldSecrets,
  objectOf,
  ownerStatement,
  withDatabaseName,
} from '../../../core/dump/entry.ts';
import { withoutProvider } from '../../../core/dump/without-provider.ts';
import { sentence } from '../../../core/link/reachability.ts';
import { critical, type Finding, warning } from '../../../core/model/finding.ts';
import { hidePasswords } from '../../../core/model/redact.ts';
import { NO_REMEDY, shellWord } from '../../../core/model/remedy.ts';
import { listsSchema } from '../../../core/model/spec.ts';
import { formatTableName } from '../../../core/model/table-name.ts';
import { FENCE_TRIGGER } from '../../../core/sql/fence.ts';
import { dumpSchema } from '../../../postgres/dump/pg-dump.ts';
import { type Contents, patiently } from '../../../postgres/move/contents.ts';
import { type Refusal, trySchema } from '../../../postgres/move/trial.ts';
import { DatabaseFailure } from '../../../supervisor/failure.ts';
import { type End, heading, ignoresOf, isLeftOut, type Scope, type Subject, scopeOf } from '../move.ts';
import { makeRoles, readWantedRoles } from '../roles.ts';
import { checkTargetOwners } from './rights.ts';

const LONGEST_REMEDY = 2000;

export interface Trial {
  /** The roles that the target lacks and will get, and those that own something. */
  roles: string[];
  owners: string[];
  findings: Finding[];
}

/** Makes the roles and the schema on the target as pg_dump prints them, and says what it refuses. */
export async function tryOnTarget(
  move: Subject,
  source: Contents,
  target: Contents,
  ending: 'commit' | 'rollback',
): Promise<Trial> {
  const ends = heading(move);
  const findings: Finding[] = [];
  const dump = (end: End, { unreadable }: Contents): Promise<DumpEntry[]> =>
    dumpSchema(ends[end], Math.max(source.version, target.version), unreadable).catch((error: unknown) => {
      if (!(error instanceof DatabaseFailure)) throw error;
      findings.push(undumpable(end === 'source' ? 'source' : 'subscriber', error.message));
      return [];
    });
  const [theirs, ours] = await Promise.all([dump('source', source), dump('target', target)]);
  const movable = withoutProvider(withDatabaseName(theirs, ends.target.database), source.provider, (role) =>
    target.roles.includes(role),
  );
  const entries = inScope(move.name, scopeOf(move), movable);
  const owners = [...new Set(entries.filter((entry) => ownerStatement(entry)).map(({ owner }) => owner))];
  const wanted = await readWantedRoles(move, owners);

  const roles = await patiently(ends.target, (session) =>
    session.transaction(async () => {
      const made = await makeRoles(session, wanted, move.record.now.rolesWithoutPassword);
      findings.push(...made.findings);
      // An old primary has the schema from before the latest migrations, which must be followed and cannot just be added.
      if (target.hasFence) return made.created;
      const tableOwners = entries.filter(({ type }) => type === 'TABLE').map(({ owner }) => owner);
      const outOfReach = await checkTargetOwners(session, tableOwners);
      // What such a role owns is tried as the login's, so that its one finding is not repeated for each object.
      const tried = entries.map((entry) => (outOfReach.has(entry.owner) ? { ...entry, owner: '' } : entry));
      const { refusals, untried } = await trySchema(
        session,
        tried.filter(({ type, owner }) => type !== 'DEFAULT ACL' || owner),
        ours,
      );
      findings.push(...outOfReach.values(), ...describeRefusals(refusals, ignoresOf(move)), ...describeUntried(untried));
      return made.created;
    }, ending),
  );
  return { roles, owners, findings };
}

/** Less what the move itself has made on the source, what is left out, and what is built on that. */
function inScope(name: string, scope: Scope, entries: readonly DumpEntry[]): DumpEntry[] {
  const isOurs = (entry: DumpEntry): boolean =>
    (entry.type === 'PUBLICATION' && entry.name.startsWith(name)) ||
    (entry.type === 'TRIGGER' && entry.name.endsWith(` ${FENCE_TRIGGER}`));
  const isUnwanted = (entry: DumpEntry): boolean => {
    if (entry.type === 'TABLE') return isLeftOut(scope, entry);
    const schema = entry.type === 'SCHEMA' ? entry.name : entry.schema;
    return schema !== '' && schema !== 'pg_catalog' && !listsSchema(scope, schema);
  };
  const byId = new Map(entries.map((entry) => [entry.id, entry]));
  const left = new Set<number>();
  // A table that is wanted must come whole, so a key of its that refers to one which is left out is tried, and named.
  const isOfWantedTable = (entry: DumpEntry): boolean =>
    entry.type === 'TABLE' ||
    (!entry.type.startsWith('PUBLICATION') &&
      entry.needs.some(
        (id) => byId.get(id)?.type === 'TABLE' && !left.has(id) && entry.name.startsWith(`${byId.get(id)?.name} `),
      ));
  return entries.filter((entry) => {
    const isLeft = isOurs(entry) || isUnwanted(entry) || (entry.needs.some((id) => left.has(id)) && !isOfWantedTable(entry));
    if (isLeft) left.add(entry.id);
    return !isLeft;
  });
}

/** What fails only for want of another object is counted with that one, until that is accepted. */
function describeRefusals(refusals: readonly Refusal[], accepted: readonly string[]): Finding[] {
  const causes = new Map<number, { finding: Finding; followers: number }>();
  for (const refusal of refusals) {
    const { entry } = refusal;
    const isUnsettled = ({ code, object }: Finding): boolean =>
      !accepted.includes(code) && !accepted.includes(`${code}:${object}`);
    const cause = entry.needs
      .flatMap((id) => causes.get(id) ?? [])
      .find(({ finding }) => isAttributeEntry(entry) || isUnsettled(finding));
    if (cause) cause.followers++;
    causes.set(entry.id, cause ?? { finding: describeRefusal(refusal), followers: 0 });
  }
  return [...new Set(causes.values())].map(({ finding, followers }) =>
    followers > 0 ? { ...finding, message: `${finding.message} For want of it, ${followers} more failed.` } : finding,
  );
}

function describeRefusal({ entry, error }: Refusal): Finding {
  const isOwner = entry.create === '';
  const message = `The target refuses ${isOwner ? 'the owner of ' : ''}${labelOf(entry)}: ${sentence(error)}`;
  const object = objectOf(entry);
  // A link cannot go on without one of its tables.
  if (entry.type === 'TABLE' && !isOwner) {
    const table = formatTableName(entry);
    return critical('unsupported', message, `Remove the cause, or leave the table behind: --exclude ${shellWord(table)}`, {
      table,
      object,
    });
  }
  const sql = hidePasswords(creationScript(entry));
  const remedy =
    mayHoldSecrets(entry) || sql.length > LONGEST_REMEDY
      ? 'Remove the cause, or make it on the target yourself. To see its SQL: pg_dump --schema-only --create'
      : `Remove the cause, or have a role that may run on the target: ${sql}`;
  return critical(isOwner || entry.type.endsWith('ACL') ? 'grants-differ' : 'schema-differs', message, remedy, { object });
}

function describeUntried(count: number): Finding[] {
  const message = `The last ${count} entries of the schema were not tried, since one transaction cannot lock that many. What the target refuses of them is told after the copy.`;
  return count > 0 ? [warning('caution', message, NO_REMEDY)] : [];
}
