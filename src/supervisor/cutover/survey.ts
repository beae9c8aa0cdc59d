import { checkProof, checkReadiness, checkRunning, type Survey, withAccepted } from '../../core/cutover/readiness.ts';
import { checkRoles, viewsInQuestion } from '../../core/cutover/schema-differences.ts';
import { linkBack, wayBackOf } from '../../core/cutover/turn.ts';
import { asWayBack, checkOrigin, checkReversible } from '../../core/cutover/way-back.ts';
import { refusalFor } from '../../core/link/reachability.ts';
import { type Context, isFullyObserved } from '../../core/model/context.ts';
import type { CutoverRequest } from '../../core/model/cutover.ts';
import type { Definition } from '../../core/model/definition.ts';
import { DefinitionGraph, type Graphs } from '../../core/model/definition-graph.ts';
import { critical, type Finding } from '../../core/model/finding.ts';
import { OLDEST_TRANSACTIONS } from '../../core/model/remedy.ts';
import type { Cutover, WayBack } from '../../core/model/state.ts';
import { isMapped } from '../../core/model/table-pair.ts';
import { preflight } from '../../core/preflight.ts';
import { decide } from '../../core/reconcile.ts';
import { type LinkConnections, withConnections } from '../connections.ts';
import { Failure } from '../failure.ts';
import { observe } from '../observe.ts';
import type { Sequences } from '../ports/switchover.ts';
import { type Compared, judgeSchema, restoreRemainder } from './restore.ts';

const MOST_NAMES_TRIED = 9;
/** A migration between two reads of the catalogs spoils them. */
const MOST_READS = 4;

export interface Ready {
  survey: Survey;
  sequences: Sequences;
  wayBack: WayBack;
  judged: NonNullable<Cutover['judged']>;
}

/** `ready` is absent if something could not be read. The findings then say what. */
export interface Assessment {
  findings: Finding[];
  ready?: Ready;
}

/** Finds out whether the link could be cut over now. Given a cutover that is about to pause, it also asks for its proofs. */
export async function assess(
  connections: LinkConnections,
  request: CutoverRequest | Cutover,
  deadline: number,
): Promise<Assessment> {
  if ('step' in request && request.step === 'preparing') await restore(connections, request);
  for (let reads = 1; ; reads++) {
    const assessment = await assessOnce(connections, request, deadline);
    const isSpoiled = assessment.findings.every(({ code }) => code === 'structure-unreadable');
    if (assessment.ready || !isSpoiled || reads === MOST_READS) return assessment;
  }
}

/** The restore comes first, so that both sides are judged as they are after it. What it cannot read now is tried again. */
async function restore(connections: LinkConnections, cutover: Cutover): Promise<void> {
  if (connections.link.spec.mirror !== 'all') return;
  const context = await observe(connections);
  const graphs = await readGraphs(connections, context);
  if (graphs) await restoreRemainder(connections, await compared(connections, context, graphs), cutover);
}

async function readGraphs({ databases }: LinkConnections, context: Context): Promise<Graphs | undefined> {
  if (!isFullyObserved(context)) return undefined;
  const [source, subscriber] = await Promise.all([
    databases.readDefinitions('source', true),
    databases.readDefinitions('subscriber', true),
  ]);
  return source && subscriber && { source: DefinitionGraph.of(source), subscriber: DefinitionGraph.of(subscriber) };
}

async function assessOnce(
  connections: LinkConnections,
  request: CutoverRequest | Cutover,
  deadline: number,
): Promise<Assessment> {
  const { databases, link } = connections;
  const cutover = 'step' in request ? request : undefined;
  const { context, report } = decide(await observe(connections));
  const running = checkRunning(context, report);
  const unreadable = (...findings: Finding[]): Assessment => {
    const message = "The catalogs could not be read, as behind a migration's lock.";
    const locked = critical(
      'structure-unreadable',
      message,
      `Try again. If that lasts, run on each side: ${OLDEST_TRANSACTIONS}`,
    );
    return { findings: findings.length > 0 ? findings : [locked] };
  };
  if (!isFullyObserved(context)) return context.snapshot.outages.length > 0 ? unreadable(...running) : unreadable();
  const graphs = await readGraphs(connections, context);
  if (!graphs) return unreadable();
  const irreversible = request.reverse ? checkReversible(context, graphs, request) : [];

  const isNew = request.reverse && irreversible.length === 0 && !cutover?.wayBack?.isBegun;
  const { back, wayBack, refusals } = await observeWayBack(connections, cutover?.wayBack, isNew, deadline);
  if (!isFullyObserved(back)) return unreadable(...asWayBack(back, back.snapshot.outages.map(refusalFor)));
  const { switchover } = databases;
  const [theirs, ours] = await Promise.all([switchover.readProperties('sourceAdmin'), switchover.readProperties('subscriber')]);
  const sequences = await switchover.findSequences(context.pairs.filter(isMapped));
  const version = await readDumpVersions(connections);
  // Whoever has said to proceed may have paused the clients, and the dumps of a large schema take long.
  const schema =
    cutover?.judged?.version === version
      ? { findings: [], atSwitch: cutover.judged.atSwitch }
      : await judgeSchema(connections, await compared(connections, context, graphs), request);
  const survey = { linkId: link.id, context, back, graphs, properties: { source: theirs, subscriber: ours } };
  const lacking = isNew ? checkOrigin(back, theirs, request) : [];
  const proof = cutover?.step === 'ready' ? checkProof(survey, cutover) : [];
  const findings = [
    ...running,
    ...irreversible,
    ...checkReadiness(survey, request),
    ...schema.findings,
    // A move brings the roles that it needs by itself.
    ...(request.wholeDatabase ? [] : checkRoles(context, graphs)),
    ...sequences.obstacles,
    ...refusals,
    ...lacking,
    ...proof,
  ];
  return {
    findings: withAccepted(findings, request),
    ready: { survey, sequences, wayBack, judged: { version, atSwitch: schema.atSwitch } },
  };
}

export async function readDumpVersions({ databases: { switchover } }: LinkConnections): Promise<string> {
  return (await Promise.all([switchover.dumps.version('sourceAdmin'), switchover.dumps.version('subscriber')])).join(' ');
}

async function compared({ databases: { switchover } }: LinkConnections, context: Context, graphs: Graphs): Promise<Compared> {
  const sameViews = new Set<Definition>();
  for (const { wanted, existing } of viewsInQuestion(context, graphs))
    if (await switchover.isSameView(wanted, existing)) sameViews.add(wanted);
  return { context, graphs, sameViews };
}

async function observeWayBack(
  { services, link }: LinkConnections,
  chosen: WayBack | undefined,
  isNew: boolean,
  deadline: number,
): Promise<{ back: Context; wayBack: WayBack; refusals: Finding[] }> {
  for (let serial = 1; ; serial++) {
    const wayBack = chosen ?? wayBackOf(link, serial);
    const found = await withConnections(services, linkBack(link, wayBack, services.clock()), deadline, async (connections) => {
      const back = await observe(connections);
      if (isNew && back.snapshot.source?.publication && serial < MOST_NAMES_TRIED) return undefined;
      const findings =
        isNew && isFullyObserved(back) ? [...preflight(back), ...(await connections.databases.preflight(back))] : [];
      return { back, wayBack, refusals: isNew ? asWayBack(back, findings) : [] };
    });
    if (found) return found;
  }
}

/** Throws the findings if any refuses the cutover. */
export function assertReady({ findings, ready }: Assessment): Ready {
  const [first, ...others] = findings.filter(({ severity }) => severity === 'critical');
  if (ready && !first) return ready;
  const more = others.length > 0 ? ` There are ${others.length} more: see findings.` : '';
  throw new Failure('refused', 'not-ready', `The link is not ready to be cut over. ${first?.message}${more}`, findings);
}
