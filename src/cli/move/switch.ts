import { isDeepStrictEqual } from 'node:util';
import { formatLocation } from '../../client/wording/condition.ts';
import { acceptanceOf } from '../../client/wording/cutover.ts';
import { LONGEST_HOLD_SECONDS } from '../../core/model/cutover.ts';
import type { Finding } from '../../core/model/finding.ts';
import type { JobView } from '../../core/model/job.ts';
import { parseTableName, splitTableName } from '../../core/model/table-name.ts';
import { DatabaseFailure } from '../../supervisor/failure.ts';
import { type Attended, attendCutover, cutoverUnderWay, type Several } from '../cutover/attend.ts';
import { CommandError } from '../exit.ts';
import { confirm } from '../terminal/prompt.ts';
import { findingsView } from '../views/health.ts';
import { forMove, isObstacle, judged, located, merged } from './findings.ts';
import { copyWithoutData, surveyCluster, unlinkedDatabase } from './inspection/cluster.ts';
import { heading, ignoresOf, isLeftOut, type Move, type Moves, placeOf, scopeOf } from './move.ts';
import { bringRoles } from './roles.ts';
import { PATIENCE_MS } from './settle.ts';

const DIFFERENCES: Finding['code'][] = ['schema-differs', 'grants-differ'];

function wayBackOf({ options }: Move): { reverse: boolean; resyncBack: boolean; wholeDatabase: true } {
  return { reverse: Boolean(options.stay), resyncBack: options.reverse && !options.stay, wholeDatabase: true };
}

/** It answers the findings, and what the cutover is to ignore. It stores what the closing words must name. */
async function checkReadiness(move: Move): Promise<{ findings: Finding[]; ignore: string[] }> {
  const { client, name, record } = move;
  const ofRoles = await bringRoles(move);
  const given = ignoresOf(move);
  const { findings: found } = await client.readiness(name, { ...wayBackOf(move), ignore: given });
  const scope = scopeOf(move);
  const isByChoice = ({ code, table }: Finding): boolean =>
    code === 'left-behind' && table !== undefined && isLeftOut(scope, splitTableName(table));
  const chosen = found.filter(isByChoice).map(({ table }) => `left-behind:${table}`);
  const findings = [...judged(given, ofRoles), ...found.filter((each) => !isByChoice(each)).map(forMove)];
  const left = findings.filter((each) => each.accepted || (each.severity === 'warning' && DIFFERENCES.includes(each.code)));
  await record.save({ accepted: [...new Set([...chosen, ...left.map((each) => acceptanceOf(each) ?? each.code)])] });
  return { findings: located(move, findings), ignore: [...given, ...chosen] };
}

/** What no link of the cluster covers. With `copies`, it also copies the databases that have only a schema. */
async function checkCluster(moves: Moves, copies: boolean): Promise<Finding[]> {
  const [first] = moves;
  if (!first.cluster) return [];
  const linked = moves.map(({ ends }) => ends.source.database);
  const { unlinked, withoutData, leftBehind, findings } = await surveyCluster(first, first.cluster, linked);
  await first.cluster.save({ leftBehind });
  const ofSchemas = copies ? await copyWithoutData(first, withoutData, 'commit') : [];
  return [...findings, ...unlinked.map((name) => unlinkedDatabase(first, name)), ...ofSchemas];
}

/** Roles and databases are in no stream, and the person who is asked may take long to answer. So they get a last look. */
async function isStillReady(moves: Moves): Promise<boolean> {
  const [first] = moves;
  try {
    const findings = [...judged(ignoresOf(first), await bringRoles(first)), ...(await checkCluster(moves, false))];
    first.output.show(findings.filter(isObstacle), findingsView);
    return !findings.some(isObstacle);
  } catch (error) {
    if (!(error instanceof DatabaseFailure)) throw error;
    first.output.show(error.message, (safe) => [`A server has refused or not answered: ${safe}`]);
    return false;
  }
}

/** Whether an earlier run's cutover was asked for what this run would ask, with the same findings accepted. */
export function wouldDoTheSame(move: Move, cutover: NonNullable<JobView['cutover']>): boolean {
  const { options, record } = move;
  const given = ignoresOf(move);
  const scope = scopeOf(move);
  const isByChoice = (entry: string): boolean => {
    const table = entry.startsWith('left-behind:') && parseTableName(entry.slice('left-behind:'.length));
    return Boolean(table && isLeftOut(scope, table));
  };
  const { reverse, resyncBack, wholeDatabase, maxPauseSeconds, ignore } = cutover;
  return (
    isDeepStrictEqual(
      { reverse, resyncBack, wholeDatabase, maxPauseSeconds },
      { ...wayBackOf(move), maxPauseSeconds: options.maxPause },
    ) &&
    isDeepStrictEqual(scope, { schemas: record.now.schemas, exclude: record.now.exclude }) &&
    given.every((entry) => ignore.includes(entry)) &&
    ignore.every((entry) => given.includes(entry) || isByChoice(entry))
  );
}

/** Starts the cutovers or takes them up, and answers as one job once it is settled where writes go. */
export async function switchWrites(moves: Moves): Promise<JobView> {
  const [first, ...others] = moves;
  const { client, output, options, record, signal } = first;
  const findings: Finding[] = [];
  const attended = async (move: Move): Promise<Attended> => {
    const [earlier, { direction }] = await Promise.all([cutoverUnderWay(client, move.name), client.get(move.name)]);
    const readiness = earlier?.cutover ? { ignore: earlier.cutover.ignore, findings: [] } : await checkReadiness(move);
    findings.push(...readiness.findings);
    // One database may wait for days while another is compared.
    const request = {
      ...wayBackOf(move),
      ignore: readiness.ignore,
      from: direction ?? 'forward',
      holdSeconds: LONGEST_HOLD_SECONDS,
    };
    return { name: move.name, request };
  };
  const links: Several<Attended> = [await attended(first)];
  for (const move of others) links.push(await attended(move));
  findings.push(...(await checkCluster(moves, true)));
  output.show(merged(findings.filter(({ severity }) => severity !== 'info')), findingsView);
  if (findings.some(isObstacle))
    throw new CommandError(
      'attention',
      'Writes cannot move yet. Remove the cause or accept it, and run the same command to go on.',
    );

  const { source, target } = heading(first);
  return attendCutover(first, links, {
    flags: options,
    signal,
    patienceMs: PATIENCE_MS,
    owe: (hook) => record.save({ owedHook: hook && { ...hook, back: Boolean(options.back) } }),
    whenReady: async () => {
      if (
        moves.every((move) => move.record.now.accepted.length === 0) &&
        !options.ignore?.some((each) => each.startsWith('data-differs'))
      )
        output.say('The rows are equal, and pg_dump finds the schema equal too.');
      const destination = options.allDatabases ? `${target.host}:${target.port}` : formatLocation(target);
      await confirm(`Move the writes from ${placeOf(first, source)} to ${destination}?`, options);
    },
    mayPause: () => isStillReady(moves),
  });
}
