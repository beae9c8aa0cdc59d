import { acceptWith } from '../../../core/cutover/left-behind.ts';
import { critical, type Finding, info, warning } from '../../../core/model/finding.ts';
import { isProvidersOwn } from '../../../core/model/providers-own.ts';
import { NO_REMEDY, raiseSetting } from '../../../core/model/remedy.ts';
import { identifier } from '../../../core/sql/quote.ts';
import { type Cluster, holdsData, readCluster } from '../../../postgres/move/cluster.ts';
import { readContents } from '../../../postgres/move/contents.ts';
import { judged, listed, located } from '../findings.ts';
import { heading, ignoresOf, inDatabase, linkNameOf, type Subject } from '../move.ts';
import type { ClusterRecord } from '../record.ts';
import { leaveProvidersOwn } from './provider.ts';
import { tryOnTarget } from './trial.ts';

/** Every cluster has these. They need a link, with its slot and its worker, only if they hold data. */
const STOCK_DATABASES = ['postgres', 'template1'];

/** These say where a server is and how it is reached, so they are meant to differ. */
const OF_THE_PLACE =
  /^(port|listen_addresses|unix_socket_|data_directory|.*_file$|cluster_name|ssl|primary_|recovery_|.*_command$|.*_library$|log_directory)/;
const MAY_BE_SECRET = /key|password|secret|token|conninfo/;

type Outset = Pick<Subject, 'ends' | 'options'>;

/** The primary's databases, by what becomes of each. */
export interface ClusterSurvey {
  source: Cluster;
  /** Those that need a link and have none. */
  unlinked: string[];
  /** Those that have only a schema to copy. */
  withoutData: string[];
  leftBehind: string[];
  findings: Finding[];
}

const objectOf = (database: string): string => `database:${database}`;

export async function surveyCluster(run: Outset, record: ClusterRecord, linked: readonly string[]): Promise<ClusterSurvey> {
  const source = await readCluster(heading(run).source);
  const survey: ClusterSurvey = { source, unlinked: [], withoutData: [], leftBehind: [], findings: [] };
  const providers: string[] = [];
  for (const { name, allowsConnections, mayConnect } of source.databases.filter((each) => !linked.includes(each.name))) {
    const unreachable = (cause: string, sql: string): number =>
      survey.findings.push(
        critical(
          'left-behind',
          `The database ${name} would stay behind: ${cause}.`,
          `Run on the source: ${sql} Or ${acceptWith('left-behind', objectOf(name))}`,
          { object: objectOf(name) },
        ),
      );
    if (isProvidersOwn(source.hosting, 'database', name)) providers.push(name);
    else if (record.now.leftBehind.includes(name) || run.options.ignore?.includes(`left-behind:${objectOf(name)}`))
      survey.leftBehind.push(name);
    else if (!allowsConnections)
      unreachable('it allows no connections', `ALTER DATABASE ${identifier(name)} ALLOW_CONNECTIONS true;`);
    else if (!mayConnect)
      unreachable(
        `${source.login.name} may not connect to it`,
        `GRANT CONNECT ON DATABASE ${identifier(name)} TO ${identifier(source.login.name)};`,
      );
    else if (STOCK_DATABASES.includes(name) && !(await holdsData({ ...heading(run).source, database: name })))
      survey.withoutData.push(name);
    else survey.unlinked.push(name);
  }
  if (providers.length > 0)
    survey.findings.push(info('left-behind', `The provider's own databases are left behind: ${listed(providers)}.`, NO_REMEDY));
  if (survey.leftBehind.length > 0)
    survey.findings.push(
      info('left-behind', `These databases are left behind, as you asked: ${listed(survey.leftBehind)}.`, NO_REMEDY),
    );
  return survey;
}

/** For a database that has appeared since the copy began. */
export function unlinkedDatabase({ options }: Outset, name: string): Finding {
  const advice = options.back ? 'Move it by itself, with a move of its own' : 'Run the same command again, which copies it too';
  const message = `The database ${name} has appeared, or got its first table, since the copy began. It would stay behind.`;
  return critical('left-behind', message, `${advice}, or ${acceptWith('left-behind', objectOf(name))}`, {
    object: objectOf(name),
  });
}

/** Gives the other server's copy of each what it lacks, or with `rollback` only tries that. `first` has the record of the roles. */
export async function copyWithoutData(
  first: Subject,
  databases: readonly string[],
  ending: 'commit' | 'rollback',
): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const database of databases) {
    const ends = inDatabase(first.ends, database);
    const subject = { ...first, ends, name: linkNameOf(ends), record: first.record.copy() };
    const [source, target] = await Promise.all([readContents(heading(subject).source), readContents(heading(subject).target)]);
    leaveProvidersOwn(subject, source, target);
    findings.push(...located(subject, judged(ignoresOf(subject), (await tryOnTarget(subject, source, target, ending)).findings)));
  }
  return findings;
}

/** What no database carries, and whether the two servers have room for `links` more. */
export async function checkServers(run: Outset, source: Cluster, links: number): Promise<Finding[]> {
  const target = await readCluster(heading(run).target);
  return [...checkRoom(source, target, links), ...checkTablespaces(source), ...checkSettings(source, target)];
}

/** Each link takes one of each for good, and a table's first copy one more. */
function checkRoom(source: Cluster, target: Cluster, links: number): Finding[] {
  const needs: [Cluster, string, number, string[]][] = [
    [source, 'source', source.freeSlots, ['max_replication_slots']],
    [source, 'source', source.freeSenders, ['max_wal_senders']],
    [target, 'target', target.freeWorkers, ['max_logical_replication_workers', 'max_worker_processes']],
    [target, 'target', target.freeOrigins, [target.originSetting]],
  ];
  return needs
    .filter(([, , free]) => free <= links)
    .map(([server, side, free, settings]) =>
      critical(
        'no-free-slots',
        `${links} databases need room for ${links + 1} more under the ${side}'s ${settings.join(' and ')}, and there is room for ${free}.`,
        raiseSetting(server, side, ...settings),
        { object: `server:${settings[0]}` },
      ),
    );
}

function checkTablespaces({ tablespaces }: Cluster): Finding[] {
  const message = `Tablespaces do not move: ${listed(tablespaces)}. What they hold is made in the target's default tablespace.`;
  const remedy = 'If you need them, create them on the target, and use ALTER TABLE ... SET TABLESPACE there.';
  return tablespaces.length > 0 ? [warning('left-behind', message, remedy, { object: 'server:tablespaces' })] : [];
}

/** A default that a new release has changed is not among them. */
function checkSettings(source: Cluster, target: Cluster): Finding[] {
  const theirs = new Map(target.settings.map((setting) => [setting.name, setting]));
  const differing = source.settings.flatMap(({ name, value, isSet }) => {
    const other = theirs.get(name);
    if (OF_THE_PLACE.test(name) || !(isSet || other?.isSet) || other?.value === value) return [];
    if (!other) return isSet && name.includes('.') ? `${name} (the target lacks it)` : [];
    return MAY_BE_SECRET.test(name) ? name : `${name} (${value} and ${other.value})`;
  });
  const message = `The servers' own settings do not move, and these differ between the source and the target: ${differing.join(', ')}.`;
  const remedy = 'Set on the target those that the application needs. Compare the two pg_hba.conf too.';
  return differing.length > 0 ? [warning('left-behind', message, remedy, { object: 'server:settings' })] : [];
}
