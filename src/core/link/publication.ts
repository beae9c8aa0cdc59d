import type { Level } from '../model/action.ts';
import { type Cause, strongestCause } from '../model/cause.ts';
import { type Context, isEstablished } from '../model/context.ts';
import { type Effect, onLink, onRows, onTable } from '../model/effect.ts';
import { critical, type Finding, warning } from '../model/finding.ts';
import { loss, sideEffect } from '../model/hazard.ts';
import type { Proposal } from '../model/proposal.ts';
import { approve } from '../model/remedy.ts';
import { type NewSuspicion, suspectRows } from '../model/suspicion.ts';
import { formatTableName } from '../model/table-name.ts';
import {
  awaitsCopy,
  awaitsPublishing,
  hasOtherExclusions,
  holdsForeignRows,
  isMapped,
  isUncopyable,
  joiningCause,
  mappedColumns,
  nameTables,
  skipsCopy,
  type TablePair,
} from '../model/table-pair.ts';
import { isReplicated } from '../model/table-state.ts';
import { isTooNarrow } from '../schema/change-type.ts';
import { hasIdentityMismatch } from '../schema/keys.ts';
import { missingColumns } from '../schema/new-columns.ts';
import { disclosures } from '../tables/left-out.ts';
import { withoutFirstCopy } from '../tables/phase.ts';
import { tableObstacles } from '../tables/readiness.ts';
import { publishedAsAsked } from '../tables/source-table.ts';
import { hasLostRoot } from './publication-options.ts';
import { checkSetUp } from './set-up.ts';

export const REPLACES_ROWS =
  "The subscriber's table holds rows. It is repaired rather than copied, which removes those that the source lacks.";

/** Goes with `admitRows` where the approval has shown that the subscriber's own rows go too. */
export function replacingRows(pair: TablePair): Effect[] {
  return [...admitRows(pair, 'routine', 'deleted'), onTable(pair, { ownRows: undefined })];
}

/** Why the subscription cannot take this table on yet. Publishing it before then would stall every other table. */
export function joiningObstacle(context: Context, pair: TablePair): string | undefined {
  if (!isMapped(pair) || formatTableName(pair.subscriber) !== pair.name) return `the subscriber to have ${pair.name}`;
  if (pair.syncState === 'ready' && pair.published)
    return tableObstacles(context, pair).length > 0 ? `the findings on ${pair.name} to be dealt with` : undefined;
  // A new subscription copies all its tables or none.
  if (isUncopyable(context, pair) && !pair.published && !isEstablished(context)) return 'the subscription to be made';
  if (missingColumns(pair).length > 0) return `the subscriber's ${pair.name} to have every column`;
  const isUnlike = hasIdentityMismatch(pair) || mappedColumns(pair).some((column) => isTooNarrow(context.state, column));
  if (pair.stored.phase === 'rejoining' && isUnlike) return `the subscriber's ${pair.name} to have the source's key and types`;
  if (awaitsCopy(pair) && !context.snapshot.nonEmpty) return `the subscriber's ${pair.name} to be readable`;
  return tableObstacles(context, pair).length > 0 ? `the findings on ${pair.name} to be dealt with` : undefined;
}

/** Has a repair fetch the table's rows, in place of a first copy. */
export function admitRows(pair: TablePair, level: Level, leftovers: NewSuspicion['leftovers']): Effect[] {
  return [...withoutFirstCopy(pair), ...onRows(suspectRows(pair.source.oid, 'no-first-copy', { level, leftovers }))];
}

/** Goes before a table starts to be replicated on our say-so. */
export function claimFirstRows(context: Context, pair: TablePair): Effect[] {
  return context.dialect.traits.copiesNeedProof
    ? [onTable(pair, { firstRows: skipsCopy(context, pair) ? 'given' : 'copied' })]
    : [];
}

export function createPublication(context: Context): Proposal[] {
  const { spec, state, snapshot, dialect } = context;
  if (snapshot.source?.publication || (isEstablished(context) && state.resync?.stage !== 'build')) return [];
  const pairs = context.pairs.filter(
    (pair) =>
      !pair.leaving &&
      (state.resync ? isReplicated(pair.stored) && tableObstacles(context, pair).length === 0 : !isUncopyable(context, pair)),
  );
  const obstacle = state.resync ? undefined : pairs.map((pair) => joiningObstacle(context, pair)).find(Boolean);
  return [
    {
      kind: 'create-publication',
      cause: 'requested',
      reason: `The link needs the publication ${spec.publicationName}, for ${nameTables(pairs)}.`,
      hazards: [],
      work: dialect.publish(context, pairs),
      waitingFor: checkSetUp(context).length > 0 ? 'the findings to be dealt with' : obstacle,
      before: [
        onLink({ owns: { ...state.owns, publication: state.owns.publication || !spec.adopt } }),
        ...pairs.flatMap(publishedAsAsked),
        ...context.pairs.flatMap((pair) => (isUncopyable(context, pair) ? onTable(pair, { admitted: true }) : [])),
      ],
    },
  ];
}

/** Tables go in one by one, each after its own preflight: FOR TABLES IN SCHEMA would publish a keyless one the moment it is made. */
export function publishTables(context: Context): Proposal[] {
  const { state, snapshot, dialect } = context;
  if (!snapshot.source?.publication || state.gap || hasLostRoot(context)) return [];
  const awaiting = context.pairs.filter((pair) => awaitsPublishing(context, pair));
  // A column list that is only there for excludeColumns takes in a new column as readily as no list would.
  const hasNewColumn = (pair: TablePair): boolean =>
    !pair.selection?.columns && pair.columnList !== undefined && hasOtherExclusions(pair);
  const causeOf = (pair: TablePair): Cause =>
    state.owns.publication
      ? strongestCause(joiningCause(context, pair), hasNewColumn(pair) ? 'source-added' : 'judgement')
      : 'judgement';
  const obstacles = new Map(awaiting.map((pair) => [pair, joiningObstacle(context, pair)]));
  // A table that waits, or takes an approval, must not hold up the others.
  const groups = new Map<string, { cause: Cause; pairs: TablePair[] }>();
  for (const pair of awaiting) {
    const cause = disclosures(context, pair).length > 0 ? 'judgement' : causeOf(pair);
    const key = `${cause} ${Boolean(obstacles.get(pair))}`;
    const group = groups.get(key) ?? { cause, pairs: [] };
    group.pairs.push(pair);
    groups.set(key, group);
  }
  return [...groups.values()].map(({ cause, pairs }) => ({
    kind: 'publish-tables',
    cause,
    table: pairs.length === 1 ? pairs[0]?.name : undefined,
    reason: `The publication does not have ${nameTables(pairs)} as the link asks.`,
    hazards: [
      ...(state.owns.publication
        ? []
        : [sideEffect('The publication is not ours, and its other subscribers get these tables too.')]),
      ...(pairs.some((pair) => holdsForeignRows(context, pair)) ? [loss('deletes-rows', 'subscriber', REPLACES_ROWS)] : []),
      ...pairs.flatMap((pair) => disclosures(context, pair)),
    ],
    work: dialect.publish(context, pairs),
    waitingFor: pairs.map((pair) => obstacles.get(pair)).find(Boolean),
    before: pairs.flatMap((pair) => [
      ...claimFirstRows(context, pair),
      // A job that began before the table left must not answer for the time in between.
      ...(pair.published ? [] : onRows(suspectRows(pair.source.oid, 'unpublished'))),
    ]),
    ifApproved: pairs.flatMap((pair) => [
      ...(holdsForeignRows(context, pair) ? replacingRows(pair) : []),
      onTable(pair, { admitted: true }),
    ]),
    after: pairs.flatMap(publishedAsAsked),
  }));
}

export function unpublishTables(context: Context): Proposal[] {
  const pairs = context.pairs.filter(({ leaving, published }) => leaving && published);
  if (pairs.length === 0) return [];
  const work = context.dialect.unpublish(
    context,
    pairs.map(({ source }) => source),
  );
  const hazards = [sideEffect("The subscriber's rows stay, and are no longer kept up.")];
  return [
    { kind: 'unpublish-tables', cause: 'requested', reason: `The link no longer asks for ${nameTables(pairs)}.`, hazards, work },
  ];
}

/** Does the stream carry every table, and all of its changes? None of these faults raises an error anywhere. */
export function checkCoverage(context: Context): Finding[] {
  const { source, subscriber } = context.snapshot;
  if (!isEstablished(context) || !source?.publication || !subscriber?.subscription) return [];
  const findings = context.pairs.filter(isMapped).flatMap((pair) => {
    const { name: table, published, syncState, joining } = pair;
    // One that someone has just added is on its way, and the status says `copying`.
    if (joining && syncState !== 'ready' && !context.state.paused) return [];
    if (pair.stored.phase === 'detached') {
      const message = `${table} is out of the stream until the changes that are queued for it have been discarded.`;
      return [warning('table-not-subscribed', message, 'None: it comes back by itself, and is then repaired.', { table })];
    }
    if (!published) {
      return [
        critical(
          'table-not-subscribed',
          `${table} is not in the publication, so its changes are not sent.`,
          approve(context, 'publish-tables'),
          { table },
        ),
      ];
    }
    if (!syncState) {
      const message = `${table} is published, but the subscription does not list it and discards its changes.`;
      return [critical('table-not-subscribed', message, approve(context, 'refresh-subscription'), { table })];
    }
    const message = published.incomplete
      ? `Not every change to ${table} is sent: ${published.incomplete}.`
      : `${table} is not published with the columns and the row filter that the link asks for.`;
    return awaitsPublishing(context, pair)
      ? [
          warning('table-not-subscribed', message, `Change the link to match. Or: ${approve(context, 'publish-tables')}`, {
            table,
          }),
        ]
      : [];
  });
  return findings;
}
