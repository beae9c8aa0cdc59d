import type { Leftover } from '../link/tear-down.ts';
import type { Context } from '../model/context.ts';
import { critical, type Finding, info, warning } from '../model/finding.ts';
import type { Link } from '../model/link.ts';
import type { Proposal } from '../model/proposal.ts';
import { type Report, unchecked } from '../model/status.ts';
import { isMapped, nameTables } from '../model/table-pair.ts';
import { DROP_FENCE, FENCE_SCHEMA, fenceTables, OPEN_FENCE, READ_FENCE } from '../sql/fence.ts';
import { identifier, literal } from '../sql/quote.ts';

/** Says where a cutover stands, and what to do if it is held up. */
export function checkCutover({ spec, state: { cutover } }: Pick<Context, 'spec' | 'state'>): Finding[] {
  if (!cutover) return [];
  const { step, setback, jobId } = cutover;
  const follow = `To follow it: replorch job ${spec.name} ${jobId} --wait`;
  if (setback && step === 'switching') {
    const message = `A cutover was cut off in its pause, and neither side may be taking writes: ${setback.message}.`;
    const remedy = `It ends by itself once both servers answer. Or run on the source: ${READ_FENCE} If that says just "closed", run on the subscriber: ${OPEN_FENCE}`;
    return [{ ...critical('cutover', message, remedy), stopsWrites: true }];
  }
  if (setback && step === 'finishing')
    return [
      warning(
        'cutover',
        `Writes have moved to the subscriber, but the old stream cannot be taken down: ${setback.message}.`,
        follow,
      ),
    ];
  if (setback && cutover.outcome) {
    const remedy = `None: each check tries again. To see the fence, run on each side: ${READ_FENCE}`;
    return [
      (step === 'undoing' ? warning : info)('cutover', `A cutover has yet to be cleaned up after: ${setback.message}.`, remedy),
    ];
  }
  return [info('cutover', `A cutover is under way, at the step ${step}.`, follow)];
}

/** A link that is cut over has no stream, so nothing is observed. */
export function cutOverReport(link: Link, now: number): Report {
  return { ...unchecked(now), status: 'cut-over', findings: checkCutover(link) };
}

/** The old primary gets the new one's later tables, and must refuse writes to those too. */
export function fenceNewTables({ state, pairs, catalogs }: Context): Proposal[] {
  const catalog = catalogs.subscriber;
  if (!state.fenced || !catalog.structure.schemas.includes(FENCE_SCHEMA)) return [];
  const open = pairs
    .filter(isMapped)
    .filter(({ subscriber }) => catalog.withPartitions(subscriber).some(({ fenced }) => fenced === null));
  if (open.length === 0) return [];
  return [
    {
      kind: 'fence-tables',
      cause: 'requested',
      reason: `The old primary is to take no writes, and ${nameTables(open)} has no fence there yet.`,
      hazards: [],
      work: {
        role: 'subscriber',
        statements: [fenceTables(open.map(({ subscriber }) => subscriber.oid))],
        outsideTransaction: true,
      },
      optional: true,
    },
  ];
}

/** What cutovers leave when a link is deleted. A closed fence stays, or a forgotten client could write to the old primary. */
export function cutoverLeftovers({ state: { fenced, phase, cutover } }: Link): Leftover[] {
  const oldPrimary = phase === 'cut-over' ? 'source' : 'subscriber';
  const sides = (['source', 'subscriber'] as const).filter((side) => cutover || (fenced && side === oldPrimary));
  const leftovers = sides.map((side): Leftover => ({ side, kind: 'fence', name: FENCE_SCHEMA, sql: DROP_FENCE }));
  if (!cutover?.wayBack?.isBegun) return leftovers;
  const { subscriptionName, slotName, publicationName } = cutover.wayBack;
  const subscription = `subscription ${identifier(subscriptionName)}`;
  return [
    {
      side: 'source',
      kind: 'subscription',
      name: subscriptionName,
      sql: `alter ${subscription} set (slot_name = none); drop ${subscription};`,
    },
    { side: 'subscriber', kind: 'slot', name: slotName, sql: `select pg_drop_replication_slot(${literal(slotName)});` },
    { side: 'subscriber', kind: 'publication', name: publicationName, sql: `drop publication ${identifier(publicationName)};` },
    ...leftovers,
  ];
}
