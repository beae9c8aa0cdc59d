import { forecastCopies } from '../../core/cutover/copies.ts';
import { undumpable } from '../../core/cutover/dump-differences.ts';
import { checkFenceBypass, otherConsumer } from '../../core/cutover/left-behind.ts';
import {
  creationScript,
  type DumpEntry,
  isAttributeEntry,
  labelOf,
  mayHoldSecrets,
  objectOf,
  withDatabaseName,
} from '../../core/dump/entry.ts';
import { sentence } from '../../core/link/reachability.ts';
import { critical, type Finding, warning } from '../../core/model/finding.ts';
import { grantReplicaRole } from '../../core/model/grants.ts';
import { hidePasswords } from '../../core/model/redact.ts';
import { enableLogicalWal, NO_REMEDY, shellWord } from '../../core/model/remedy.ts';
import { listsSchema } from '../../core/model/spec.ts';
import { formatTableName } from '../../core/model/table-name.ts';
import { DROP_FENCE, FENCE_TRIGGER } from '../../core/sql/fence.ts';
import { identifier } from '../../core/sql/quote.ts';
import { readProperties } from '../../postgres/cutover/properties.ts';
import { dumpSchema } from '../../postgres/dump/pg-dump.ts';
import { runScripts } from '../../postgres/dump/restore.ts';
import { type Contents, patiently, readContents } from '../../postgres/move/contents.ts';
import { readNeededRoles } from '../../postgres/move/roles.ts';
import { type Refusal, trySchema } from '../../postgres/move/trial.ts';
import type { Session } from '../../postgres/session.ts';
import { DatabaseFailure } from '../../supervisor/failure.ts';
import { heading, isLeftOut, type Move, type Scope, scopeOf } from './move.ts';
import { makeRoles } from './roles.ts';

const LONGEST_REMEDY = 2000;

export interface Inspection {
  source: Contents;
  target: Contents;
  /** The roles that the target lacks and will get, and those that own something. */
  roles: string[];
  owners: string[];
  findings: Finding[];
}

type Subject = Pick<Move, 'name' | 'ends' | 'options' | 'record'>;

/** Asks both servers what is in the way. All that it tries on the target is rolled back. */
export async function inspect(move: Subject, isBegun: boolean): Promise<Inspection> {
  const ends = heading(move);
  const [source, target] = await Promise.all([readContents(ends.source), readContents(ends.target)]);
  const findings = [
    ...checkLocale(source, target, ends.target.database),
    ...(await checkSource(move, source)),
    ...(isBegun ? [] : [...checkUnused(move, source, target), ...checkWayBack(move, source, target)]),
  ];
  const dump = (end: 'source' | 'target'): Promise<DumpEntry[]> =>
    dumpSchema(ends[end], Math.max(source.version, target.version), { source, target }[end].unreadable).catch(
      (error: unknown) => {
        if (!(error instanceof DatabaseFailure)) throw error;
        findings.push(undumpable(end === 'source' ? 'source' : 'subscriber', error.message));
        return [];
      },
    );
  const [theirs, ours] = await Promise.all([dump('source'), dump('target')]);
  const entries = inScope(move.name, scopeOf(move), withDatabaseName(theirs, ends.target.database));
  const owners = [...new Set(entries.map(({ owner }) => owner))].filter(Boolean);
  const roles = await patiently(ends.source, (session) => readNeededRoles(session, owners));

  const created = await patiently(ends.target, (session) =>
    session.transaction(async () => {
      const made = await makeRoles(session, { roles, owners }, move.record.now.rolesWithoutPassword);
      findings.push(...made.findings, ...(await checkReplicaRole(session, entries, ends.target.username)));
      // An old primary has the schema from before the latest migrations, which must be followed and cannot just be added.
      if (target.hasFence) return made.created;
      const { refusals, untried } = await trySchema(session, entries, ours);
      findings.push(...describeRefusals(refusals, move.options.ignore ?? []), ...describeUntried(untried));
      return made.created;
    }, 'rollback'),
  );
  return { source, target, roles: created, owners, findings };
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

/** It has the name under which the cutover would find the same, so that one --ignore serves both. */
function checkLocale(source: Contents, target: Contents, database: string): Finding[] {
  if (source.locale === target.locale) return [];
  const message = `The target has another encoding or locale, so text could sort or compare differently. The source has ${source.locale}, and the target ${target.locale}.`;
  const remedy = `The move creates the database as it should be, once you have run on the target's server: DROP DATABASE ${identifier(database)};`;
  return [critical('schema-differs', message, remedy, { object: `database:${database}` })];
}

/** What the cutover would say of the source, once the rows have been copied. */
async function checkSource(move: Subject, { slots }: Contents): Promise<Finding[]> {
  const properties = await patiently(heading(move).source, readProperties);
  const scope = scopeOf(move);
  const copied = properties.unstreamed.filter((table) => (table.extension === null ? !isLeftOut(scope, table) : table.bytes > 0));
  return [
    ...slots.filter((slot) => !slot.startsWith(move.name)).map(otherConsumer),
    ...checkFenceBypass(properties),
    ...forecastCopies(copied, properties),
  ];
}

function checkUnused({ options }: Subject, source: Contents, target: Contents): Finding[] {
  const fenced = Object.entries({ source, target }).flatMap(([end, { hasFence }]) => (hasFence ? end : []));
  const findings = fenced.map((end) =>
    critical(
      'name-taken',
      `The ${end} has the fence of another move or cutover, so its writes may have moved elsewhere.`,
      `If it is to take writes, clean that move up, and run there: ${DROP_FENCE}`,
    ),
  );
  if (target.largeObjects === 0 || options.seeded) return findings;
  const message = "The target has large objects, which the source's would overwrite.";
  return [
    ...findings,
    critical(
      'target-not-empty',
      message,
      'Name a database that is empty or does not exist yet. If this one is an older copy of the source, add: --seeded',
    ),
  ];
}

function checkWayBack({ options }: Subject, source: Contents, target: Contents): Finding[] {
  if (!options.reverse) return [];
  const [tell, flag] = options.stay ? [critical, '--stay'] : [warning, '--back'];
  const findings: Finding[] = [];
  if (target.walLevel !== 'logical')
    findings.push(
      tell(
        'wal-level',
        `The target's wal_level is ${target.walLevel}, and ${flag} needs logical.`,
        enableLogicalWal(undefined, 'target'),
      ),
    );
  for (const trigger of options.stay ? source.eagerTriggers : []) {
    const message = `With --stay, the source's trigger ${trigger} would fire a second time for each row that comes back.`;
    findings.push(critical('unsupported', message, 'Leave out --stay. You can still go back with --back.'));
  }
  if (!source.maySubscribe)
    findings.push(
      tell(
        'missing-privilege',
        `The source's login may not create a subscription there, which ${flag} needs.`,
        'For that, log in as a superuser, or from PostgreSQL 16 on as a member of pg_create_subscription.',
      ),
    );
  return findings;
}

/** Rows are repaired and copied with triggers off, so without this right the target gets no trigger, rule or foreign key. */
async function checkReplicaRole(session: Session, entries: readonly DumpEntry[], login: string): Promise<Finding[]> {
  if (!entries.some(({ type }) => ['FK CONSTRAINT', 'TRIGGER', 'RULE'].includes(type))) return [];
  const [error] = await runScripts(session, [
    'set local session_replication_role = replica; set local session_replication_role = origin',
  ]);
  if (error === undefined) return [];
  const grant = grantReplicaRole({ version: session.version, hosting: session.capabilities.hosting, login: { name: login } });
  const message = `${login} could not keep the target's triggers and foreign keys from firing for rows that it copies: ${sentence(error)}`;
  return [critical('missing-privilege', message, `Have a superuser run on the target: ${grant}`)];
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
