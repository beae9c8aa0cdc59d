import { formatLocation } from '../../client/wording/condition.ts';
import type { Leftover } from '../../core/link/tear-down.ts';
import { isBeforePause, type LateWrite } from '../../core/model/cutover.ts';
import { splitTableName } from '../../core/model/table-name.ts';
import { DROP_FENCE } from '../../core/sql/fence.ts';
import { qualified } from '../../core/sql/quote.ts';
import { writtenSinceSwitch } from '../../postgres/cutover/late-writes.ts';
import { patiently } from '../../postgres/move/contents.ts';
import { dropOpenFence, fenceRemoval } from '../../postgres/move/old-primary.ts';
import { restoreIdentities } from '../../postgres/move/replica-identities.ts';
import { DatabaseFailure } from '../../supervisor/failure.ts';
import { cutoverUnderWay } from '../cutover/attend.ts';
import { CommandError } from '../exit.ts';
import { confirm } from '../terminal/prompt.ts';
import { hanging } from '../terminal/style.ts';
import { sqlView } from '../views/plan.ts';
import { noteIdentitiesSet } from './identities.ts';
import { type End, type Move, type Moves, otherEnd, primaryOf } from './move.ts';
import { isReleased } from './settle.ts';

const ENDS = ['source', 'target'] as const;

/** Something that is still there, or may be, with the SQL that removes it. */
interface Remainder {
  end: End;
  message: string;
  sql: string;
}

/** Ends the links, takes back what they altered, and says what is left. An earlier clean-up has deleted those that are not `linked`. */
export async function cleanUp(moves: Moves, linked: readonly string[]): Promise<void> {
  const [{ output, options }] = moves;
  const silent: End[][] = [];
  for (const move of moves) silent.push(await silentEnds(move));
  await confirm('End the move? Neither side will get the rows of the other any more, and --back will not be possible.', options);
  // A cutover that was cut off in its pause goes by the first link's, so that one goes last.
  const results: Cleaned[] = [];
  for (const [place, move] of [...moves.entries()].reverse())
    results.unshift(await cleanDatabase(move, silent[place] ?? [], linked.includes(move.name)));
  const unseen = results.some(({ isOldSilent }) => isOldSilent)
    ? ['The old primary does not answer, so what was written there after the switch is not known.']
    : [];
  const result = { written: results.flatMap(({ written }) => written), leftovers: results.flatMap(({ leftovers }) => leftovers) };
  output.result(result, (safe) => [
    'The move is forgotten. Tables and rows stay.',
    ...(safe.written.length > 0 ? ['The primary lacks what was written on the old one after the switch:'] : []),
    ...safe.written.map(({ message }) => hanging('  ! ', 4, message)),
    ...unseen,
    ...safe.leftovers.flatMap(({ message, sql }) => [hanging('', 0, message), ...sqlView(sql)]),
  ]);
  for (const { record } of moves) await record.save({ isCleaningUp: false });
}

interface Cleaned {
  written: LateWrite[];
  leftovers: Remainder[];
  isOldSilent: boolean;
}

async function cleanDatabase(move: Move, silent: End[], hasLink: boolean): Promise<Cleaned> {
  const { ends, options, record } = move;
  const left = hasLink ? await deleteLink(move, silent) : [];
  const old = otherEnd(record.now.primary);
  const written = silent.includes(old) ? [] : await writtenSinceSwitch(ends[old]);

  const refused: Remainder[] = [];
  for (const end of ENDS.filter((each) => !silent.includes(each))) {
    for (const { sql, error } of await restoreIdentities(ends[end], record.now.identitiesToRestore[end]))
      refused.push({
        end,
        sql,
        message: `A replica identity could not be set back on the ${end} (${error}). To do that, run there:`,
      });
    const sql = await fenceRemoval(ends[end]);
    const message = `The ${end} keeps its fence, so that a forgotten client cannot write to it. To remove it, run there:`;
    if (sql) left.push({ end, message, sql });
  }
  left.push(...refused, ...silent.flatMap((end) => remaindersOn(move, end)));
  const prefix = options.allDatabases ? `In ${ends.source.database}: ` : '';
  const named = <Item extends { message: string }>(item: Item): Item => ({ ...item, message: prefix + item.message });
  return { written: written.map(named), leftovers: left.map(named), isOldSilent: silent.includes(old) };
}

async function silentEnds({ ends, options }: Move): Promise<End[]> {
  const silent: End[] = [];
  for (const end of ENDS) {
    try {
      await patiently(ends[end], async () => undefined);
    } catch (error) {
      if (!(error instanceof DatabaseFailure)) throw error;
      const cause = `The ${end}, ${formatLocation(ends[end])}, does not answer: ${error.message}. Nothing was changed.`;
      if (!options.force)
        throw new CommandError('failed', `${cause} If it is gone for good, add --force to clean the other side.`);
      if (silent.length > 0) throw new CommandError('failed', `${cause} Nor does the other side, so there is nothing to clean.`);
      silent.push(end);
    }
  }
  return silent;
}

async function deleteLink(move: Move, silent: End[]): Promise<Remainder[]> {
  const { client, name, options, record } = move;
  const job = await cutoverUnderWay(client, name);
  if (job?.cutover && isBeforePause(job.cutover)) await client.cancelJob(name, job.jobId);
  const link = await client.get(name);
  const hasNoStream = link.status === 'cut-over' || (await isReleased(move));
  await noteIdentitiesSet(move);
  await record.save({ isCleaningUp: true, primary: await primaryOf(move) });
  const { leftovers } = await client.delete(name, { force: options.force });
  const endOf = ({ side }: Leftover): End => ((side === 'source') === (link.direction === 'reversed') ? 'target' : 'source');
  const fenced = leftovers.filter(({ kind }) => kind === 'fence').map(endOf);
  for (const end of fenced.filter((each) => !silent.includes(each))) await dropOpenFence(move.ends[end]);
  return leftovers
    .filter((each) => each.kind !== 'fence' && !(hasNoStream && silent.includes(endOf(each))))
    .map((each) => ({
      end: endOf(each),
      message: `The ${each.kind} ${each.name} may be left on the ${endOf(each)}. To remove it, run there:`,
      sql: each.sql,
    }));
}

/** What a side that does not answer may have, besides the link's own objects. */
function remaindersOn({ record }: Move, end: End): Remainder[] {
  const { identitiesSet, ownIdentities } = record.now;
  const sql = identitiesSet.map(
    (table) => `ALTER TABLE ONLY ${qualified(splitTableName(table))} REPLICA IDENTITY ${ownIdentities[table] ?? 'DEFAULT'};`,
  );
  return [
    { end, message: `The ${end} does not answer, and may have a fence left. To remove it, run there:`, sql: DROP_FENCE },
    ...(sql.length > 0 ? [{ end, message: 'To set its replica identities back, run there:', sql: sql.join('\n') }] : []),
  ];
}
