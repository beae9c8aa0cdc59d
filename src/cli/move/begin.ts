import type { LinkInput } from '../../client/shapes.ts';
import { formatLocation } from '../../client/wording/condition.ts';
import { sentence } from '../../core/link/reachability.ts';
import { critical, type Finding } from '../../core/model/finding.ts';
import { identifier } from '../../core/sql/quote.ts';
import { runScripts } from '../../postgres/dump/restore.ts';
import { patiently, readContents } from '../../postgres/move/contents.ts';
import { createDatabase, databaseExists, dropDatabase } from '../../postgres/move/database.ts';
import { StatementFailure } from '../../supervisor/failure.ts';
import { CommandError, EXIT } from '../exit.ts';
import { confirm } from '../terminal/prompt.ts';
import { findingsView } from '../views/health.ts';
import { isObstacle, judged, stopsCopy } from './findings.ts';
import { noteOwnIdentities } from './identities.ts';
import { inspect } from './inspect.ts';
import { CREDENTIALS, type Move, scopeOf } from './move.ts';
import { type Outlook, outlookView } from './outlook.ts';
import { bringRoles } from './roles.ts';

const NOT_MOVABLE = 'The database cannot be moved as it is. Nothing was changed.';
/** What a link warns of that is no news to someone who moves a database into an empty one. */
const EXPECTED: Finding['code'][] = ['table-missing', 'no-replica-identity', 'failover-unsafe', 'left-out'];

function specOf(move: Move): LinkInput {
  const { sourceAddress, targetAddress } = move.options;
  return {
    name: move.name,
    ...CREDENTIALS,
    ...scopeOf(move),
    mirror: 'all',
    createTables: true,
    setReplicaIdentity: true,
    ...(move.options.seeded && { seeded: true }),
    verifyMaxLoad: move.options.maxLoad,
    autoHeal: true,
    healPolicy: 'follow',
    source: sourceAddress && { hostFromSubscriber: sourceAddress.host, portFromSubscriber: sourceAddress.port },
    subscriberFromSource: targetAddress,
  };
}

/** Tells what will be done and all that is in the way. Unless it is a dry run, it then asks, and makes the roles and the link. */
export async function beginMove(move: Move): Promise<void> {
  const { client, output, ends, options, record } = move;
  const isNew = !(await databaseExists(ends.target));
  // Only the server can tell what it would refuse, so a dry run needs the database too, for a moment.
  const refusal = isNew ? await tryToCreate(move) : undefined;
  if (refusal) return refuse(move, refusal);
  let isKept = !isNew;
  try {
    const { owners, ...inspection } = await inspect(move, false);
    const { findings: ofLink, actions } = await client.dryRun(specOf(move));
    const isNews = (finding: Finding): boolean =>
      isObstacle(finding) || !(EXPECTED.includes(finding.code) || finding.remedy.includes('--mirror '));
    const findings = judged(move, [...inspection.findings, ...ofLink.filter(isNews)]);
    const keyless = actions.flatMap(({ kind, table }) => (kind === 'set-replica-identity' && table) || []);
    const outlook = { ...inspection, findings, keyless, scope: scopeOf(move), createsDatabase: isNew };
    if (options.dryRun) return showDryRun(move, outlook);
    output.show(outlook, (safe) => [...outlookView(safe, options), '']);
    if (findings.some(stopsCopy)) throw new CommandError('attention', NOT_MOVABLE);
    const question = `Copy ${formatLocation(ends.source)} to ${formatLocation(ends.target)}? You will be asked again before writes move.`;
    await confirm(question, options);
    move.signal.throwIfAborted();

    isKept = true;
    await record.save(scopeOf(move));
    await noteOwnIdentities(move);
    await bringRoles(move, owners);
    // Whoever is to own something in the schema public needs the rights of the database's owner by then.
    const ownership = `ALTER DATABASE ${identifier(ends.target.database)} OWNER TO ${identifier(inspection.source.owner)}`;
    await patiently(ends.target, (session) => session.transaction(() => runScripts(session, [ownership])));
    await client.create(specOf(move));
  } finally {
    if (!isKept) await dropDatabase(ends.target);
  }
}

export function showDryRun({ output, options }: Pick<Move, 'output' | 'options'>, outlook: Outlook): void {
  const isBlocked = outlook.findings.some(isObstacle);
  const verdict = isBlocked ? NOT_MOVABLE : 'Nothing is in the way. Nothing was changed.';
  output.result(outlook, (safe) => [...outlookView(safe, options), '', verdict]);
  if (isBlocked) process.exitCode = EXIT.attention;
}

async function tryToCreate({ ends }: Move): Promise<Finding | undefined> {
  const { locale } = await readContents(ends.source);
  const { database } = ends.target;
  try {
    await createDatabase(ends.target, locale);
    return undefined;
  } catch (error) {
    if (!(error instanceof StatementFailure)) throw error;
    const remedy = `Remove the cause, or have a role that may run on the target's server: CREATE DATABASE ${identifier(database)} OWNER ${identifier(ends.target.username)} TEMPLATE template0 ${locale};`;
    const message = `The target has no database ${database}, and refuses to create it: ${sentence(error.message)}`;
    return critical('unsupported', message, remedy, { object: `database:${database}` });
  }
}

function refuse({ output, options }: Move, finding: Finding): void {
  if (!options.dryRun) {
    output.show([finding], findingsView);
    throw new CommandError('attention', NOT_MOVABLE);
  }
  output.result({ findings: [finding] }, ({ findings }) => [...findingsView(findings), '', NOT_MOVABLE]);
  process.exitCode = EXIT.attention;
}
