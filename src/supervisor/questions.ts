import { mayLoad } from '../core/link/load.ts';
import type { Context } from '../core/model/context.ts';
import type { Definitions } from '../core/model/definition.ts';
import { isElsewhere } from '../core/model/link.ts';
import { safeMessage } from '../core/model/server-error.ts';
import type { Answers, Neighbour, Side, SourceState } from '../core/model/snapshot.ts';
import { type LinkSpec, mirrors } from '../core/model/spec.ts';
import { awaitsCopy, awaitsPublishing, isCopiedByQuery } from '../core/model/table-pair.ts';
import { mayBeBuilding, needsDefinitions, needsPeek, needsTrialCopy } from '../core/plan.ts';
import type { LinkConnections } from './connections.ts';
import { DatabaseFailure, TooBusy } from './failure.ts';
import { attempt } from './outages.ts';
import { UnreadableStream } from './ports/engine.ts';
import { findSharedTables } from './shared-tables.ts';

/** For a context that has only some of the link's tables. */
interface OtherTables {
  /** Set if they needed the definitions last time. */
  definitions: Answers['definitions'];
  /** The stream can name any table. */
  wholeLink(answers: Answers): Context;
}

/** Asks the questions that cost more, and only where the snapshot calls for them. An admin login that fails joins its outages. */
export async function askFurther(connections: LinkConnections, context: Context, others?: OtherTables): Promise<Answers> {
  const answers: Answers = {};
  // Some questions are asked because of the answer to an earlier one.
  const soFar = (): Context => ({ ...context, snapshot: { ...context.snapshot, ...answers } });
  const { databases, link } = connections;
  const { snapshot, pairs, state } = context;
  const { source } = snapshot;
  const unknown = (error: unknown): undefined => unanswered(connections, error);

  const isTearingDown = state.phase === 'deleting' || state.release === 'dropping';
  const needsCurrentNeighbours = link.report.status === 'provisioning' || isTearingDown;
  if (
    source &&
    (needsCurrentNeighbours || source.slots.some((slot) => slot.activePid === null && slot.name !== link.spec.slotName))
  )
    answers.neighbours = await neighbours(connections, source, needsCurrentNeighbours);

  if (source && !isTearingDown && !state.release) {
    if (source.publication ? pairs.some((pair) => awaitsPublishing(context, pair)) : !state.gap || state.resync)
      answers.admin = await attempt(connections, snapshot.outages, 'sourceAdmin', () => databases.observeAdmin());
    const uncopied = pairs.flatMap((pair) => (pair.subscriber && awaitsCopy(pair) ? [pair.subscriber] : []));
    answers.nonEmpty = uncopied.length === 0 ? [] : await databases.nonEmpty(uncopied).catch(unknown);
    if (mayLoad(context)) answers.sizes = await databases.readSizes(pairs.map((pair) => pair.source)).catch(unknown);
    const queried = pairs.flatMap((pair) => (isCopiedByQuery(context, pair) ? [pair.source] : []));
    if (queried.length > 0) answers.uncopyable = await databases.uncopyable(queried).catch(unknown);
    if (others?.definitions || needsDefinitions(soFar())) {
      answers.definitions = others?.definitions ?? (await askForDefinitions(connections, context.spec));
      if (mayBeBuilding(soFar())) answers.builds = await databases.readBuilds().catch(unknown);
    }
    if (needsTrialCopy(soFar())) answers.copyRefusal = await databases.tryCopies(soFar()).catch(unknown);
    if (needsPeek(soFar()))
      answers.stalled = await databases.readStalled(others?.wholeLink(answers) ?? soFar()).catch((error: unknown) => {
        if (error instanceof UnreadableStream) answers.streamError = { message: error.message, sqlState: error.sqlState };
        return unknown(error);
      });
  }
  return { ...answers, fedBySiblings: await findSharedTables(connections, soFar()) };
}

export async function askForDefinitions(connections: LinkConnections, spec: LinkSpec): Promise<Answers['definitions']> {
  const read = (side: Side): Promise<Definitions | undefined> =>
    connections.databases.readDefinitions(side, mirrors(spec)).catch((error: unknown) => unanswered(connections, error));
  const [source, subscriber] = await Promise.all([read('source'), read('subscriber')]);
  return source && subscriber && { source, subscriber };
}

/** A check goes on without the answer. */
function unanswered({ services, link }: LinkConnections, error: unknown): undefined {
  if (!(error instanceof DatabaseFailure) || error instanceof TooBusy) throw error;
  services.log.error('a further question to a server failed', { link: link.spec.name, error: safeMessage(error) });
}

async function neighbours({ services, link }: LinkConnections, source: SourceState, current: boolean): Promise<Neighbour[]> {
  const summaries = await (current ? services.fleet.all() : services.fleet.recent());
  // One server can have several addresses. A link that reads it by another has its slot here, and that is not our own.
  const slots = source.slots.map(({ name }) => name).filter((name) => !(link.state.owns.slot && name === link.spec.slotName));
  return summaries.flatMap(({ name, sourceIdentity, slotName, publicationName, source: location }) =>
    name !== link.spec.name &&
    sourceIdentity?.startsWith(`${source.cluster}/`) &&
    (!isElsewhere(location, link.locations.source) || slots.includes(slotName))
      ? [{ name, sourceIdentity, slotName, publicationName }]
      : [],
  );
}
