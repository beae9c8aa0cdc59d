import type { Context } from '../model/context.ts';
import type { CutoverRequest, DatabaseProperties } from '../model/cutover.ts';
import type { Graphs } from '../model/definition-graph.ts';
import { critical, type Finding, info, warning, worstFirst } from '../model/finding.ts';
import { asSuperuser, grantOwnersRights } from '../model/grants.ts';
import { NO_REMEDY } from '../model/remedy.ts';
import type { Side } from '../model/snapshot.ts';
import type { Cutover } from '../model/state.ts';
import type { Report } from '../model/status.ts';
import { formatTableName } from '../model/table-name.ts';
import { nameTables } from '../model/table-pair.ts';
import { DROP_FENCE, fenceComment } from '../sql/fence.ts';
import { identifier, qualified } from '../sql/quote.ts';
import { checkExtensionTables, checkScheduledJobs, forecastCopies, isFenceable, planCopies } from './copies.ts';
import { checkFenceBypass, checkLeftBehind, oidsStay, otherConsumer } from './left-behind.ts';

const MOST_FINDINGS = 500;

/** All that a cutover's readiness goes by. `back` is the other direction, and so shows the source as its admin login sees it. */
export interface Survey {
  linkId: string;
  context: Context;
  back: Context;
  graphs: Graphs;
  properties: Record<Side, DatabaseProperties>;
}

/** Does the link itself run? Suspect rows are no obstacle, since the cutover verifies them. */
export function checkRunning({ spec, state, pairs }: Context, { status, findings }: Report): Finding[] {
  const faults = findings.filter(({ severity }) => severity === 'critical');
  const uncopied = pairs.filter(({ syncState, published, leaving }) => syncState !== 'ready' || !published || leaving);
  const isRunning = !['provisioning', 'stalled'].includes(status) && uncopied.length === 0;
  if (state.paused) return [...faults, critical('cutover', 'The link is paused.', `Resume it: replorch resume ${spec.name}`)];
  if (isRunning) return faults;
  const message = uncopied.length > 0 ? `The link is not yet streaming ${nameTables(uncopied)}.` : `The link is ${status}.`;
  return [...faults, critical('cutover', message, `Wait until it is healthy: replorch wait ${spec.name}`)];
}

export function checkReadiness(survey: Survey, request: CutoverRequest): Finding[] {
  const { context, graphs, properties } = survey;
  const { tables, largeObjects, obstacles } = planCopies(context, properties);
  const copied = tables.map(({ source }) => source);
  const settled = new Set([...copied.map(formatTableName), ...obstacles.map(({ table }) => table)]);
  return [
    ...checkFenceable(survey, request),
    ...checkFenceBypass(properties.source),
    ...checkForeignSequences(properties.source),
    ...checkOtherStreams(survey),
    ...checkLeftBehind(context, graphs.source, settled),
    ...properties.source.withOids.filter((table) => context.catalogs.subscriber.named(table)).map(oidsStay),
    ...obstacles,
    ...checkExtensionTables(context, properties.source),
    ...checkScheduledJobs(copied),
    ...forecastCopies(copied, largeObjects ? properties.source : { ...properties.source, largeObjects: 0 }),
    ...checkWritable(survey),
    ...adviseOnRows(survey),
  ];
}

/** These pass with time. Their remedies name a command that needs the service, which `move` does not have. */
const PASSING: Finding['code'][] = ['cutover', 'data-suspect'];

/** With what the request accepts turned into notes, and remedies that fit whoever asks. */
export function withAccepted(findings: readonly Finding[], { ignore, wholeDatabase }: CutoverRequest): Finding[] {
  const entries = new Set(ignore);
  const judged = findings.map((finding): Finding => {
    const { code, table, object, message } = finding;
    const isAccepted = entries.has(code) || [table, object].some((name) => name && entries.has(`${code}:${name}`));
    if (isAccepted)
      return { ...finding, severity: 'info', message: `${message} This is accepted.`, remedy: NO_REMEDY, accepted: true };
    return wholeDatabase && PASSING.includes(code) ? { ...finding, remedy: 'Run the same command again.' } : finding;
  });
  return worstFirst(judged).slice(0, MOST_FINDINGS);
}

function checkFenceable({ linkId, context, back, properties }: Survey, { wholeDatabase }: CutoverRequest): Finding[] {
  return [['source', back] as const, ['subscriber', context] as const].flatMap(([side, { snapshot, pairs }]): Finding[] => {
    const server = snapshot.subscriber;
    if (!server) return [];
    const { login, database } = server;
    const comment = properties[side].fence;
    if (comment !== null && comment !== fenceComment(linkId)) {
      const message = `The ${side} has a schema replorch that is not this link's. It may be the fence of an earlier cutover.`;
      return [critical('name-taken', message, `If no write is to be kept out of that database, run there: ${DROP_FENCE}`)];
    }
    const role = identifier(login.name);
    const owners = new Set(pairs.flatMap(({ subscriber }) => (subscriber && !subscriber.owned ? subscriber.owner : [])));
    const grants = [
      ...(login.canCreate || comment !== null ? [] : [`GRANT CREATE ON DATABASE ${identifier(database)} TO ${role};`]),
      ...[...owners].map((owner) => grantOwnersRights(server, owner)),
    ];
    // A move has one login for each side.
    const instead = side === 'source' && !wholeDatabase ? 'Give a sourceAdminCredentialId that owns the tables, or run' : 'Run';
    // On RDS it is an ordinary role, whose rights rds_superuser lacks.
    const remedy =
      owners.has('postgres') && !server.hosting ? asSuperuser(server) : `${instead} on the ${side}: ${grants.join(' ')}`;
    return grants.length > 0
      ? [critical('missing-privilege', `${login.name} may not put the fence on the ${side}.`, remedy)]
      : [];
  });
}

function checkForeignSequences({ foreignSequences }: DatabaseProperties): Finding[] {
  if (foreignSequences.length === 0) return [];
  const message = `The source's administrator may not set ${foreignSequences.length} sequences, so the old primary could hand out their numbers again.`;
  return [warning('missing-privilege', message, `Grant that login UPDATE on: ${foreignSequences.join(', ')}`)];
}

function checkWritable({ context: { snapshot }, properties }: Survey): Finding[] {
  if (!properties.subscriber.isReadOnly) return [];
  const remedy = `Run on the subscriber: ALTER DATABASE ${identifier(snapshot.subscriber?.database ?? '')} SET default_transaction_read_only = off;`;
  return [critical('unsupported', "The subscriber's transactions are read-only by default, so it would take no write.", remedy)];
}

/** Apply passes the fence. */
function checkOtherStreams({ context: { spec, snapshot, pairs, catalogs }, back, properties }: Survey): Finding[] {
  const { fedByOthers = [], looseFeeds = [] } = back.snapshot.subscriber ?? {};
  const others = properties.source.subscribed.filter(({ subscription }) => subscription !== back.spec.subscriptionName);
  const written = new Set([...others.map(({ oid }) => oid), ...(looseFeeds.length > 0 ? fedByOthers : [])]);
  const fed = pairs.filter(
    ({ source }) =>
      looseFeeds.some(({ blind }) => blind) || catalogs.source.withPartitions(source).some(({ oid }) => written.has(oid)),
  );
  const readers = snapshot.source?.slots.filter(
    ({ name, database, managed }) => database === snapshot.source?.database && !managed && name !== spec.slotName,
  );
  const message = `A subscription on the source writes to ${nameTables(fed)}. The fence does not stop it, so its rows would be lost.`;
  return [
    ...(fed.length > 0
      ? [critical('unsupported', message, 'Drop it first. To find it, run on the source: SELECT subname FROM pg_subscription;')]
      : []),
    ...(readers ?? []).map(({ name }) => otherConsumer(name)),
  ];
}

function adviseOnRows({ context: { spec, pairs }, graphs }: Survey): Finding[] {
  const unproved = pairs.filter(({ stored }) => stored.data.verifiedAt === undefined);
  const unanalyzed = pairs.filter(({ source, subscriber }) => subscriber?.truncated && !source.truncated);
  const refreshes = graphs.subscriber.all.flatMap(({ kind, create }) => (kind === 'population' ? create : []));
  const advice: [number, string, string][] = [
    [
      unproved.length,
      `The rows of ${nameTables(unproved)} have not been compared yet. The cutover does that before the pause.`,
      NO_REMEDY,
    ],
    [
      unanalyzed.length,
      `The subscriber's planner has no statistics of ${nameTables(unanalyzed)}.`,
      `Run on the subscriber: ANALYZE ${unanalyzed.map(({ source }) => qualified(source)).join(', ')};`,
    ],
    [
      spec.mirror === 'all' ? 0 : refreshes.length,
      "The subscriber's materialized views are as old as their last refresh there.",
      `Run on the subscriber: ${refreshes.join('; ')};`,
    ],
  ];
  return advice.flatMap(([count, message, remedy]) => (count > 0 ? info('caution', message, remedy) : []));
}

/** What must hold just before the pause: each table is proved and fenced, and the way back has it. */
export function checkProof({ context, back, properties }: Survey, cutover: Cutover): Finding[] {
  const isFenced = ({ catalogs }: Context, side: Side, name: string): boolean => {
    const table = catalogs[side].named(name);
    return table !== undefined && [table, ...catalogs[side].partitions(table)].every(({ fenced }) => fenced);
  };
  const returning = new Set(
    back.pairs.flatMap(({ name, published, syncState }) => (published && syncState === 'ready' ? name : [])),
  );
  const remedy = `Try again once the link is healthy: replorch cutover ${context.spec.name}`;
  const unfenced = (side: Side, table: string): Finding =>
    critical('cutover', `On the ${side}, the fence's trigger on ${table} is missing or disabled.`, remedy, { table });
  const ofCopies = planCopies(context, properties).tables.flatMap((copy) =>
    (['source', 'subscriber'] as const)
      .filter((side) => isFenceable(copy[side]) && !copy[side].fenced)
      .map((side) => unfenced(side, formatTableName(copy.source))),
  );
  const ofStream = context.pairs.flatMap(({ name: table, stored: { data } }) => {
    const [suspicion] = data.suspicions;
    if (suspicion && !data.difference)
      return critical('data-suspect', `Rows of ${table} may differ: ${suspicion.reason}.`, remedy, { table });
    const isProved = Math.max(data.verifiedAt ?? 0, data.difference?.at ?? 0) >= cutover.number;
    if (!isProved || (cutover.reverse && (!returning.has(table) || back.state.gap)))
      return critical('cutover', `${table} has joined the link or changed since the cutover began.`, remedy, { table });
    const open = (['source', 'subscriber'] as const).find((side) => !isFenced(context, side, table));
    return open ? unfenced(open, table) : [];
  });
  return [...ofStream, ...ofCopies];
}
