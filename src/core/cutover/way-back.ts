import type { Context } from '../model/context.ts';
import type { CutoverRequest, DatabaseProperties } from '../model/cutover.ts';
import type { Graphs } from '../model/definition-graph.ts';
import { makesOwnSlot } from '../model/dialect.ts';
import { critical, type Finding, warning } from '../model/finding.ts';
import { type Grantee, grantOriginFunctions, grantReplicaRole } from '../model/grants.ts';
import { isShared } from '../model/table-pair.ts';
import { checkPartialTables } from './left-behind.ts';

/** A cutover of the whole database is a `move`, whose way back streams only with that flag. */
const WITHOUT_STAY = 'Leave out `--stay`';

/** Why this link cannot turn round, whatever the servers allow. */
export function checkReversible(context: Context, { source }: Graphs, request: CutoverRequest): Finding[] {
  const { spec, pairs, catalogs } = context;
  const remedy = request.wholeDatabase ? `${WITHOUT_STAY}.` : 'Go without one by adding: --no-reverse';
  const refuse = (reason: string, table?: string): Finding =>
    critical('unsupported', `There can be no way back: ${reason}.`, remedy, { table });
  if (makesOwnSlot(context))
    return [
      refuse(`a ${spec.engine} subscription makes its slot only as it starts, so it would either miss writes or send rows back`),
    ];
  const shared = pairs.find((pair) => isShared(context, pair));
  const [partial] = checkPartialTables(context);
  const tables = new Set(pairs.flatMap((pair) => catalogs.source.withPartitions(pair.source).map(({ oid }) => oid)));
  const firing = source.all.filter((each) => each.kind === 'other' && each.reason && tables.has(source.root(each).oid ?? 0));
  return [
    ...(shared ? [refuse(`other sources write to ${shared.name} too, and their rows would come back`, shared.name)] : []),
    ...(partial
      ? [refuse("the link leaves out rows or columns, and a repair would then remove the old primary's", partial.table)]
      : []),
    ...firing.map(({ label }) => refuse(`the source has ${label}, which would fire a second time for each row that comes back`)),
  ];
}

/** Preflight's findings for the other direction. They name each side by what it would be there, so each says which that is. */
export function asWayBack(back: Context, findings: readonly Finding[]): Finding[] {
  const server = back.snapshot.subscriber;
  const cannotRepair = (grantee: Grantee): Finding =>
    warning(
      'missing-privilege',
      `On the way back, ${grantee.login.name} could not repair the source's rows: the fence would refuse that.`,
      `Run on the source: ${grantReplicaRole(grantee)}`,
    );
  // The two directions never run at the same time, so they are no ring.
  const refusals = findings.filter(({ severity, code }) => severity === 'critical' && code !== 'loop');
  return [
    ...refusals.map((finding) => ({
      ...finding,
      message: `The way back, with the new primary as its source and the old one as its subscriber, cannot be set up. ${finding.message}`,
      remedy: `With the new primary as the source, and the old one as the subscriber: ${finding.remedy}`,
    })),
    ...(!server || server.bypassesTriggers || refusals.length > 0 ? [] : [cannotRepair(server)]),
  ];
}

export function checkOrigin(
  { snapshot }: Context,
  { mayAdvanceOrigins }: DatabaseProperties,
  request: CutoverRequest,
): Finding[] {
  if (mayAdvanceOrigins || !snapshot.subscriber) return [];
  const role = snapshot.subscriber.login.name;
  const goWithout = request.wholeDatabase ? WITHOUT_STAY : 'Go without one by adding `--no-reverse`';
  const remedy = `${goWithout}, or run on the source: ${grantOriginFunctions(snapshot.subscriber, ['pg_replication_origin_advance(text, pg_lsn)'])}`;
  return [critical('missing-privilege', `${role} may not tell the way back's subscription where to start.`, remedy)];
}
