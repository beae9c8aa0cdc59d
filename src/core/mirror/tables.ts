import { type Context, isAppliedThrough } from '../model/context.ts';
import { type Definition, is } from '../model/definition.ts';
import { onTable } from '../model/effect.ts';
import { loss } from '../model/hazard.ts';
import { mirrorsUnasked } from '../model/policy.ts';
import { onSubscriber, type Proposal } from '../model/proposal.ts';
import { formatTableName } from '../model/table-name.ts';
import { nameTables } from '../model/table-pair.ts';
import { STREAM_TO_REACH_IT } from '../model/waits.ts';
import { BRIEF_LOCK, createSchemas } from '../schema/alter-table.ts';
import { isMirrored } from '../schema/dependents.ts';
import type { Difference } from '../schema/difference.ts';
import { moveTable } from '../schema/rename-tables.ts';
import { qualified } from '../sql/quote.ts';
import { analyze } from '../sql/versioned.ts';
import { blocked, fixedBy } from './differences.ts';
import type { Scope } from './scope.ts';
import { type ChangeSql, drop, inBackground } from './statements.ts';

// What the mirror does to whole tables, beyond what the stream needs.

/** Each ANALYZE is followed by a full check. On 10 it is one transaction, whose locks must fit into a server's default lock table. */
const TABLES_PER_ANALYZE = 1000;

/** Under `all`, a table that the source has dropped goes once its last changes are through. */
export function dropTables(context: Context, scope: Scope): Difference[] {
  const { spec, state, snapshot, catalogs } = context;
  const result: Difference[] = [];
  const isArchive = snapshot.source?.publication?.omits.some((each) => each === 'delete' || each === 'truncate');
  for (const { subscriberOid, dropped, isOnlyCopy } of spec.mirror === 'all' && !isArchive ? state.unpublishedTables : []) {
    const existing = scope.subscriber.relation(subscriberOid);
    if (
      !dropped ||
      !existing ||
      snapshot.subscriber?.fedByOthers.includes(subscriberOid) ||
      catalogs.subscriber.table(subscriberOid)?.partitionOf
    )
      continue;
    // A table that has its name now will take it over, unless that has one of its own here.
    const successor = scope.source.namesake(existing);
    const isMappedElsewhere = context.pairs.some(({ source, subscriber, stored }) =>
      source.oid === successor?.oid ? subscriber !== undefined : (successor?.oid ?? 0) in stored.partitions,
    );
    if (successor?.kind === 'table' && !isMappedElsewhere && !is(successor, 'unlogged')) continue;
    const partitions = scope.subscriber.dependents(existing).filter(({ kind }) => kind === 'table');
    const sql = dropTable(context, scope, existing, partitions);
    if ('blocker' in sql) {
      result.push(blocked({ action: 'drop', existing }, sql.blocker));
      continue;
    }
    const fix: Proposal = {
      kind: 'drop-table',
      cause: 'definition',
      object: 'table',
      reason: `The source no longer has ${existing.label}.`,
      hazards: [loss('drops-object', isOnlyCopy ? 'subscriber' : 'source', 'Its rows on the subscriber are lost for good.')],
      work: { ...sql.work, approvalKey: subscriberOid },
      waitingFor: isAppliedThrough(context, dropped) ? sql.waitingFor : STREAM_TO_REACH_IT,
      optional: true,
    };
    result.push(fixedBy(fix));
  }
  return result;
}

/** A foreign key to it holds nothing that could be lost. It goes at once, or it would refuse the source's next TRUNCATE. */
export function dropOrphanedKeys(context: Context, { subscriber }: Scope): Proposal[] {
  const tables = context.state.unpublishedTables.flatMap(({ subscriberOid }) => subscriber.relation(subscriberOid) ?? []);
  const keys = tables
    .flatMap((table) => subscriber.parts(table))
    .filter((each) => is(each, 'foreign') && isMirrored(context, each));
  return keys.map((key) => ({
    kind: 'drop-object',
    cause: 'definition',
    object: key.kind,
    reason: `The link no longer has the table of ${key.label}, which would refuse a TRUNCATE of the one that it refers to.`,
    hazards: [BRIEF_LOCK],
    work: onSubscriber(...key.drop),
    optional: true,
  }));
}

/** Its partitions go with it. An inheritance child must go first, or stop inheriting. */
function dropTable(context: Context, scope: Scope, existing: Definition, children: Definition[]): ChangeSql {
  const partitions = children.filter((each) => is(each, 'inherited'));
  const planned = partitions.map((each) =>
    dropTable(
      context,
      scope,
      each,
      scope.subscriber.dependents(each).filter(({ kind }) => kind === 'table'),
    ),
  );
  const all = [...planned, drop(context, scope, existing, partitions)];
  const works = all.flatMap((sql) => ('work' in sql ? sql : []));
  const statements = works.flatMap(({ work }) => work.statements);
  return (
    all.find((sql) => 'blocker' in sql) ?? {
      work: onSubscriber(...statements),
      waitingFor: works.find((sql) => sql.waitingFor)?.waitingFor,
    }
  );
}

/** Rows go by the root's name, so the stream never needs this. Where they go by a partition's, the engine renames it. */
export function renamePartitions(context: Context): Proposal[] {
  const { spec, catalogs } = context;
  return (spec.mirror === 'all' && !context.snapshot.source?.sendsPartitions ? context.pairs : []).flatMap((pair) =>
    Object.entries(pair.stored.partitions).flatMap(([oid, subscriberOid]) => {
      const [wanted, existing] = [catalogs.source.table(Number(oid)), catalogs.subscriber.table(subscriberOid)];
      if (!wanted || !existing || qualified(wanted) === qualified(existing)) return [];
      const holder = catalogs.subscriber.named(wanted);
      const isSibling = holder && Object.values(pair.stored.partitions).includes(holder.oid);
      const aside = isSibling ? moveTable(holder, { ...holder, name: `replorch_${holder.oid}` }) : [];
      return {
        kind: 'rename-object',
        cause: 'definition',
        table: pair.name,
        object: 'table',
        reason: `On the source, the partition ${formatTableName(existing)} is called ${formatTableName(wanted)}.`,
        hazards: [BRIEF_LOCK],
        work: onSubscriber(...createSchemas(context, [wanted]), ...aside, ...moveTable(existing, wanted)),
        waitingFor: holder && !isSibling ? 'the table that has this name to be dropped' : undefined,
        optional: true,
      };
    }),
  );
}

/** Autovacuum would get to it late, and never to a partitioned table. An index on an expression has statistics of its own. */
export function analyzeTables(context: Context, others: readonly Proposal[]): Proposal[] {
  const isComing = ({ cause }: Proposal): boolean =>
    cause === 'approved' || (cause === 'definition' && mirrorsUnasked(context.spec));
  const awaitsIndex = new Set(others.flatMap((each) => (each.object === 'index' && isComing(each) ? [each.table] : [])));
  const due = context.pairs.filter(({ stored, leaving }) => !stored.analyzed && !leaving);
  const ready = due.filter(
    ({ name, syncState, stored }) => syncState === 'ready' && stored.data.suspicions.length === 0 && !awaitsIndex.has(name),
  );
  const pairs = (ready.length > 0 ? ready : due).slice(0, TABLES_PER_ANALYZE);
  if (pairs.length === 0) return [];
  // One for every few tables that have arrived would slow down the copy of the rest.
  const isEarly =
    ready.length < TABLES_PER_ANALYZE && due.some(({ stored, syncState }) => stored.phase === 'copying' && syncState !== 'ready');
  const build = context.snapshot.builds?.pids.length ? 'a build to end' : undefined;
  return [
    {
      kind: 'analyze',
      cause: 'definition',
      object: 'statistics',
      reason: `The subscriber's planner needs statistics of ${nameTables(pairs)}.`,
      hazards: [],
      work: inBackground(
        analyze(
          context.snapshot.subscriber,
          pairs.map(({ source, subscriber }) => qualified(subscriber ?? source)),
        ),
      ),
      waitingFor: ready.length === 0 || isEarly ? 'the first copy and the indexes' : build,
      optional: true,
      after: pairs.map((pair) => onTable(pair, { analyzed: true })),
    },
  ];
}

/** The stream comes first: a change that it needs cannot get its lock while an index is built. The build starts again afterwards. */
export function cancelBuilds({ state, snapshot }: Context): Proposal[] {
  const pids = snapshot.builds?.pids ?? [];
  const victim = state.failures.find(({ unblocks, transient, side }) => unblocks && transient && side === 'subscriber');
  if (pids.length === 0 || !victim) return [];
  return [
    {
      kind: 'cancel-build',
      cause: 'requested',
      reason: `${victim.kind} could not get its lock while the mirror was building.`,
      hazards: [],
      work: onSubscriber(`select ${pids.map((pid) => `pg_cancel_backend(${pid})`).join(', ')}`),
    },
  ];
}
