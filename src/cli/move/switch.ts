import { isDeepStrictEqual } from 'node:util';
import { formatLocation } from '../../client/wording/condition.ts';
import type { Finding } from '../../core/model/finding.ts';
import type { JobView } from '../../core/model/job.ts';
import { parseTableName, splitTableName } from '../../core/model/table-name.ts';
import { attendCutover, cutoverUnderWay } from '../cutover/attend.ts';
import { CommandError } from '../exit.ts';
import { confirm } from '../terminal/prompt.ts';
import { findingsView } from '../views/health.ts';
import { acceptanceOf, forMove, isAccepted, isObstacle, judged } from './findings.ts';
import { heading, isLeftOut, type Move, scopeOf } from './move.ts';
import { bringRoles } from './roles.ts';
import { PATIENCE_MS } from './settle.ts';

const DIFFERENCES: Finding['code'][] = ['schema-differs', 'grants-differ'];

function wayBackOf({ options }: Move): { reverse: boolean; resyncBack: boolean; wholeDatabase: true } {
  return { reverse: Boolean(options.stay), resyncBack: options.reverse && !options.stay, wholeDatabase: true };
}

/** Throws if something is in the way. It answers what the cutover is to ignore, and stores what the closing words must name. */
async function checkReadiness(move: Move): Promise<string[]> {
  const { client, output, name, options, record } = move;
  const ofRoles = await bringRoles(move);
  const given = options.ignore ?? [];
  const { findings: found } = await client.readiness(name, { ...wayBackOf(move), ignore: given });
  const scope = scopeOf(move);
  const isByChoice = ({ code, table }: Finding): boolean =>
    code === 'left-behind' && table !== undefined && isLeftOut(scope, splitTableName(table));
  const chosen = found.filter(isByChoice).map(({ table }) => `left-behind:${table}`);
  // The link names every role that the target lacks, also those which this database has no use for.
  const isOfAllRoles = ({ message }: Finding): boolean => message.startsWith('The subscriber lacks the roles ');
  const findings = [...judged(move, ofRoles), ...found.filter((each) => !isByChoice(each) && !isOfAllRoles(each)).map(forMove)];
  output.show(
    findings.filter(({ severity }) => severity !== 'info'),
    findingsView,
  );
  if (findings.some(isObstacle))
    throw new CommandError(
      'attention',
      'Writes cannot move yet. Remove the cause or accept it, and run the same command to go on.',
    );
  const left = findings.filter((each) => isAccepted(each) || (each.severity === 'warning' && DIFFERENCES.includes(each.code)));
  const accepted = [...new Set([...chosen, ...left.map((each) => acceptanceOf(each) ?? each.code)])];
  await record.save({ accepted });
  return [...given, ...chosen];
}

/** Whether an earlier run's cutover was asked for what this run would ask, with the same findings accepted. */
export function wouldDoTheSame(move: Move, cutover: NonNullable<JobView['cutover']>): boolean {
  const { options, record } = move;
  const given = options.ignore ?? [];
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

/** Starts the cutover or takes it up, and answers its job once it is settled where writes go. */
export async function switchWrites(move: Move): Promise<JobView> {
  const { output, name, options, record, signal } = move;
  const { source, target } = heading(move);
  const earlier = await cutoverUnderWay(move.client, name);
  const ignore = earlier?.cutover?.ignore ?? (await checkReadiness(move));
  return attendCutover(move, name, {
    flags: { ...options, ignore },
    request: wayBackOf(move),
    signal,
    patienceMs: PATIENCE_MS,
    owe: (hook) => record.save({ owedHook: hook && { ...hook, back: Boolean(options.back) } }),
    whenReady: async () => {
      if (record.now.accepted.length === 0 && !ignore.some((each) => each.startsWith('data-differs')))
        output.say('The rows are equal, and pg_dump finds the schema equal too.');
      await confirm(`Move the writes from ${formatLocation(source)} to ${formatLocation(target)}?`, options);
    },
  });
}
