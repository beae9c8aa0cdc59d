import type { LinkInput } from '../../client/shapes.ts';
import { formatLocation } from '../../client/wording/condition.ts';
import { acceptanceOf } from '../../client/wording/cutover.ts';
import { sentence } from '../../core/link/reachability.ts';
import { WHOLE_MIRROR } from '../../core/mirror/advice.ts';
import { critical, type Finding } from '../../core/model/finding.ts';
import { identifier } from '../../core/sql/quote.ts';
import { runScripts } from '../../postgres/dump/restore.ts';
import { patiently, readContents } from '../../postgres/move/contents.ts';
import { createDatabase, databaseExists, dropDatabase } from '../../postgres/move/database.ts';
import { StatementFailure } from '../../supervisor/failure.ts';
import { CommandError, EXIT } from '../exit.ts';
import { confirm } from '../terminal/prompt.ts';
import { isObstacle, judged, located, merged, stopsCopy } from './findings.ts';
import { noteOwnIdentities } from './identities.ts';
import { type Inspection, inspect } from './inspection/inspect.ts';
import { type DatabaseOutlook, type Outlook, outlookOf, outlookView } from './inspection/outlook.ts';
import { credentialsOf, ignoresOf, type Move, type Moves, placeOf, scopeOf } from './move.ts';
import type { MoveOptions } from './options.ts';
import { bringRoles } from './roles.ts';

const notMovable = ({ allDatabases }: MoveOptions): string =>
  `The ${allDatabases ? 'cluster' : 'database'} cannot be moved as it is. Nothing was changed.`;

/** What a link warns of that is no news to someone who moves a database into an empty one. */
const EXPECTED: Finding['code'][] = ['table-missing', 'no-replica-identity', 'failover-unsafe', 'left-out'];

function specOf(move: Move): LinkInput {
  const { sourceAddress, targetAddress } = move.options;
  return {
    name: move.name,
    sourceCredentialId: credentialsOf(move).source,
    subscriberCredentialId: credentialsOf(move).target,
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

/**
 * Tells what will be done and all that is in the way, `ofCluster` included. Unless it is a dry run, it then asks, and makes the roles
 * and the links.
 */
export async function beginMoves(moves: Moves, ofCluster: readonly Finding[]): Promise<void> {
  const [first] = moves;
  const { output, ends, options } = first;
  // Only the server can tell what it would refuse, so a dry run needs each database too, for a moment.
  const created = new Set<Move>();
  try {
    const [inspected, findings]: [Inspected[], Finding[]] = [[], [...ofCluster]];
    for (const move of moves) {
      const isNew = !(await databaseExists(move.ends.target));
      const refusal = isNew ? await tryToCreate(move) : undefined;
      if (isNew && !refusal) created.add(move);
      if (refusal) findings.push(refusal);
      else inspected.push(await inspectWithLink(move, isNew));
    }
    const outlook = {
      databases: inspected.map((each) => each.outlook),
      findings: merged([...findings, ...inspected.flatMap((each) => each.findings)]),
    };
    if (options.dryRun) return showDryRun(first, outlook);
    output.show(outlook, (safe) => [...outlookView(safe, options), '']);
    if (outlook.findings.some(stopsCopy)) throw new CommandError('attention', notMovable(options));
    const destination = options.allDatabases ? `${ends.target.host}:${ends.target.port}` : formatLocation(ends.target);
    await confirm(`Copy ${placeOf(first, ends.source)} to ${destination}? You will be asked again before writes move.`, options);
    first.signal.throwIfAborted();
    created.clear();
    for (const each of inspected) await makeLink(each);
  } finally {
    for (const move of created) await dropDatabase(move.ends.target);
  }
}

interface Inspected extends Inspection {
  move: Move;
  outlook: DatabaseOutlook;
}

async function inspectWithLink(move: Move, isNew: boolean): Promise<Inspected> {
  const inspection = await inspect(move, false);
  const { findings: ofLink, actions } = await move.client.dryRun(specOf(move));
  // The link would name each table of an owner whose rights are lacking.
  const lacksOwner = inspection.findings.some(({ object }) => object?.startsWith('owner:'));
  const isNews = (finding: Finding): boolean => {
    if (lacksOwner && finding.code === 'missing-privilege' && finding.table) return false;
    return isObstacle(finding) || !(EXPECTED.includes(finding.code) || finding.object === WHOLE_MIRROR);
  };
  const findings = located(move, judged(ignoresOf(move), [...inspection.findings, ...ofLink.filter(isNews)]));
  const keyless = actions.flatMap(({ kind, table }) => (kind === 'set-replica-identity' && table) || []);
  const isProviders = (finding: Finding): boolean => move.record.now.providersOwn.ignore.includes(acceptanceOf(finding) ?? '');
  return {
    ...inspection,
    move,
    findings: findings.filter((each) => !isProviders(each)),
    outlook: outlookOf(move, inspection, isNew, keyless),
  };
}

async function makeLink({ move, owners, source }: Inspected): Promise<void> {
  const { client, ends, record, cluster } = move;
  await cluster?.save({ databases: [...new Set([...cluster.now.databases, ends.source.database])] });
  await record.save(scopeOf(move));
  await noteOwnIdentities(move);
  await bringRoles(move, owners);
  // Whoever is to own something in the schema public needs the rights of the database's owner by then.
  const ownership = `ALTER DATABASE ${identifier(ends.target.database)} OWNER TO ${identifier(source.owner)}`;
  await patiently(ends.target, (session) => session.transaction(() => runScripts(session, [ownership])));
  await client.create(specOf(move));
}

export function showDryRun({ output, options }: Pick<Move, 'output' | 'options'>, outlook: Outlook): void {
  const isBlocked = outlook.findings.some(isObstacle);
  const verdict = isBlocked ? notMovable(options) : 'Nothing is in the way. Nothing was changed.';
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
