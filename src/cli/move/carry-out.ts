import { formatLocation } from '../../client/wording/condition.ts';
import type { Ends } from '../../postgres/move/contents.ts';
import { readFence } from '../../postgres/move/old-primary.ts';
import type { Several } from '../cutover/attend.ts';
import { CommandError } from '../exit.ts';
import type { Output } from '../terminal/output.ts';
import { checkLateWrites } from './back.ts';
import { beginMoves, showDryRun } from './begin.ts';
import { cleanUp } from './clean-up.ts';
import { judged, located, merged } from './findings.ts';
import type { Folder } from './folder.ts';
import { checkServers, copyWithoutData, surveyCluster, unlinkedDatabase } from './inspection/cluster.ts';
import { inspect } from './inspection/inspect.ts';
import { type Outlook, outlookOf } from './inspection/outlook.ts';
import { heading, ignoresOf, type Move, primaryOf, type Run } from './move.ts';
import type { MoveOptions } from './options.ts';
import { finishEarlierRun, goOn } from './steps.ts';

const several = <Item>([first, ...others]: readonly Item[]): Several<Item> | undefined => first && [first, ...others];

/** `known` are the databases of earlier runs, and `add` gives the move of any database. */
export async function carryOut(run: Run, known: readonly Move[], add: (database: string) => Promise<Move>): Promise<void> {
  const { client, ends, options } = run;
  const names = (await client.listAll()).map(({ name }) => name);
  const linked = several(known.filter(({ name, record }) => names.includes(name) || record.now.isCleaningUp));
  if (options.cleanUp && linked) return cleanUp(linked, names);
  if (known.some(({ record }) => record.now.isCleaningUp))
    throw new CommandError('usage', 'This move is half cleaned up. Add --clean-up to finish that.');
  if (!linked && (options.back || options.cleanUp)) throw unknownMove(ends, options);

  const earlier = linked && (await finishEarlierRun(linked));
  const isAhead = !linked || (!options.back && (await primaryOf(linked[0])) === 'source');
  const begun = isAhead ? await beginOthers(run, linked ?? [], add) : [];
  const moves = several([...(linked ?? []), ...begun]);
  if (moves && !options.dryRun) await goOn(moves, earlier);
}

/** Begins the databases that have no link yet. */
async function beginOthers(run: Run, linked: readonly Move[], add: (database: string) => Promise<Move>): Promise<Move[]> {
  const { cluster, ends, options } = run;
  if (!cluster) {
    const moves = linked.length > 0 ? undefined : several([await add(ends.source.database)]);
    if (moves) await beginMoves(moves, []);
    return moves ?? [];
  }
  const survey = await surveyCluster(
    run,
    cluster,
    linked.map((move) => move.ends.source.database),
  );
  // The switch needs a fence to decide it, also in a cluster that has no data at all.
  const unlinked = linked.length + survey.unlinked.length > 0 ? survey.unlinked : survey.withoutData.splice(0, 1);
  const opened: Move[] = [];
  for (const database of unlinked) opened.push(await add(database));
  const moves = several(opened);
  if (!moves && linked.length > 0) return [];
  if (!moves)
    throw new CommandError(
      'attention',
      `There is no database to move. ${survey.findings.map(({ message }) => message).join(' ')}`,
    );
  const ofServers = judged(options.ignore ?? [], [...survey.findings, ...(await checkServers(run, survey.source, moves.length))]);
  await beginMoves(moves, [...ofServers, ...(await copyWithoutData(moves[0], survey.withoutData, 'rollback'))]);
  if (!options.dryRun) await cluster.save({ leftBehind: survey.leftBehind });
  return moves;
}

/** A service would go on with the links at once, so none is started. */
export async function dryRunAgain(
  output: Output,
  ends: Ends,
  options: MoveOptions,
  { subjects, cluster }: Folder,
): Promise<void> {
  const decider = subjects[0]?.ends ?? ends;
  const [source, target] = await Promise.all([readFence(decider.source), readFence(decider.target)]);
  const primary = source === 'closed' && target !== 'closed' ? 'target' : 'source';
  if (primary === (options.back ? 'source' : 'target'))
    return output.result({ primary }, () => [`Writes go to the ${primary} already.`]);
  const outlook: Outlook = { databases: [], findings: [] };
  for (const subject of subjects) {
    const inspection = await inspect(subject, true);
    const findings = [...inspection.findings, ...(await checkLateWrites(heading(subject).target))];
    outlook.databases.push(outlookOf(subject, inspection));
    outlook.findings.push(...located(subject, judged(ignoresOf(subject), findings)));
  }
  const survey = cluster && (await surveyCluster({ ends, options }, cluster, cluster.now.databases));
  const unlinked = survey?.unlinked.map((name) => unlinkedDatabase({ ends, options }, name)) ?? [];
  showDryRun(
    { output, options },
    { ...outlook, findings: merged([...outlook.findings, ...(survey?.findings ?? []), ...unlinked]) },
  );
}

export function unknownMove({ source, target }: Ends, { allDatabases }: MoveOptions): CommandError {
  const remedy = `Give the two URLs in the order, and with the --data-dir${allDatabases ? '' : ' and any --all-databases'}, that the move was begun with.`;
  const what = allDatabases ? 'of a whole cluster ' : '';
  return new CommandError(
    'usage',
    `No move ${what}from ${formatLocation(source)} to ${formatLocation(target)} is known. ${remedy}`,
  );
}
