import { actsAtOnce, type Copies } from '../../core/cutover/copies.ts';
import { withFindings } from '../../core/cutover/steps.ts';
import { warning } from '../../core/model/finding.ts';
import { safeMessage } from '../../core/model/server-error.ts';
import { isMapped } from '../../core/model/table-pair.ts';
import { fence } from '../../core/sql/fence.ts';
import type { LinkConnections } from '../connections.ts';
import { DatabaseFailure } from '../failure.ts';
import { assertObserved } from '../inspect.ts';
import { observe } from '../observe.ts';
import type { Sequences } from '../ports/switchover.ts';
import { asSetback, type CutoverRun, findCopies } from './run.ts';

// What is left of the pause once the cutover is decided. Each part can be run again, and none that fails keeps writes standing still.

/** What the pause brings over besides the stream. */
export interface Unstreamed {
  sequences: Sequences;
  copies: Copies;
}

const COPYING_MS = 5000;

/** The subscription stops first, since an engine may go on sending the source's sequences. A call that did not run the pause has no `unstreamed`. */
export async function openSubscriber(run: CutoverRun, connections: LinkConnections, unstreamed?: Unstreamed): Promise<void> {
  const { send } = connections.databases.switchover;
  for (const statement of connections.engine.dialect.disable(run.link).statements) {
    await send('subscriber', statement).catch((error: unknown) => {
      // A subscription that someone has dropped must not keep writes standing still.
      if (!(error instanceof DatabaseFailure) || error.transient) throw error;
    });
  }
  const failures = await runParts(run, connections, unstreamed).catch((error: unknown) => [asSetback(error)]);
  await send('subscriber', fence.open(run.cutover.number));
  if (failures.length === 0) run.cutover = { ...run.cutover, atSwitch: undefined };
}

/** Does what had to be left out before the subscriber was opened. What the servers refuse again is left to a person. */
export async function completeSwitch(run: CutoverRun, connections: LinkConnections): Promise<void> {
  const findings = (await runParts(run, connections)).map(({ what, error, remedy }) =>
    warning('cutover', `At the switch, ${what}: ${safeMessage(error)}.`, remedy),
  );
  run.cutover = withFindings({ ...run.cutover, atSwitch: undefined }, findings);
}

interface Refusal {
  what: string;
  error: Error;
  remedy: string;
}

/** Throws only if a server cannot be reached. */
async function runParts(run: CutoverRun, connections: LinkConnections, given?: Unstreamed): Promise<Refusal[]> {
  const { atSwitch, number } = run.cutover;
  if (!atSwitch) return [];
  const { switchover } = connections.databases;
  const refusals: Refusal[] = [];
  const attempt = (work: Promise<unknown>, what: string, remedy: string): Promise<unknown> =>
    work.catch((error: unknown) => {
      if (error instanceof DatabaseFailure && error.transient && !error.timedOut) throw error;
      refusals.push({ what, error: asSetback(error), remedy });
    });
  for (const script of atSwitch)
    await attempt(switchover.send('subscriber', script), 'a statement failed', `Run on the new primary: ${script}`);
  const { sequences, copies } = given ?? (await findUnstreamed(connections));
  await attempt(
    sequences.handOver(number),
    "the old primary's sequences could not be set ahead",
    'See to it that no client fetches an id from the old primary.',
  );
  const tables = copies.tables.filter(({ source }) => actsAtOnce(source));
  if (tables.length > 0) {
    const copying = switchover.copy({ tables, largeObjects: false }, undefined, COPYING_MS);
    await attempt(
      copying,
      "pg_cron's jobs could not be copied",
      'Schedule them on the new primary. Run on the old one: TABLE cron.job;',
    );
  }
  return refusals;
}

async function findUnstreamed(connections: LinkConnections): Promise<Unstreamed> {
  const context = await observe(connections);
  assertObserved(context);
  const sequences = await connections.databases.switchover.findSequences(context.pairs.filter(isMapped));
  return { sequences, copies: await findCopies(connections, context) };
}
