import { checkDumps, type DumpComparison, dueAtSwitch, leftFromSeed, undumpable } from '../../core/cutover/dump-differences.ts';
import { explainDifferences, oidsPrintedOtherwise } from '../../core/cutover/schema-differences.ts';
import { compareDumps, onlyOnSubscriber } from '../../core/dump/compare.ts';
import { type DumpEntry, lendingCreate, withDatabaseName } from '../../core/dump/entry.ts';
import { withoutMaintain } from '../../core/dump/releases.ts';
import { planRestorations, type Restoration } from '../../core/dump/remainder.ts';
import { DumpScope, isOurs } from '../../core/dump/scope.ts';
import { withoutProvider } from '../../core/dump/without-provider.ts';
import type { Context } from '../../core/model/context.ts';
import type { CutoverRequest } from '../../core/model/cutover.ts';
import type { Definition } from '../../core/model/definition.ts';
import type { Graphs } from '../../core/model/definition-graph.ts';
import type { Finding } from '../../core/model/finding.ts';
import type { Role, Side } from '../../core/model/snapshot.ts';
import { publicationsOf } from '../../core/model/spec.ts';
import type { Cutover } from '../../core/model/state.ts';
import { majorVersion, supports } from '../../core/model/versions.ts';
import { findingOf } from '../../core/schema/difference.ts';
import type { LinkConnections } from '../connections.ts';
import { asSetback } from './run.ts';

/** Dumps both sides with one pg_dump, and works out how each difference could be removed. A side that cannot be dumped gives a finding. */
async function planFromDumps(
  { databases: { switchover }, services }: LinkConnections,
  { context, graphs, sameViews }: Compared,
  request: CutoverRequest | Cutover,
): Promise<(Pick<DumpComparison, 'scope' | 'restorations'> & { stale: DumpEntry[] }) | Finding> {
  const { source, subscriber } = context.snapshot;
  const major = Math.max(...[source, subscriber].map((server) => majorVersion(server ?? { version: 0 })));
  const bothHaveMaintain = supports(source, 'maintainPrivilege') && supports(subscriber, 'maintainPrivilege');
  const read = (side: Side, role: Role): Promise<DumpEntry[] | Finding> =>
    switchover.dumps.read(role, major).then(
      (entries) => withDatabaseName(bothHaveMaintain ? entries : entries.map(withoutMaintain), subscriber?.database ?? ''),
      (error: unknown) => undumpable(side, asSetback(error).message),
    );
  const ofSource = read('source', 'sourceAdmin');
  // Where memory is fixed, pg_dump's counts too, so only one runs at a time.
  if (services.memoryMegabytes !== undefined) await ofSource;
  const [theirs, ours] = await Promise.all([ofSource, read('subscriber', 'subscriber')]);
  if (!Array.isArray(theirs)) return theirs;
  if (!Array.isArray(ours)) return ours;

  const wholeDatabase = request.wholeDatabase ?? false;
  const movable = withoutProvider(theirs, source?.hosting, (role) => graphs.subscriber.roles.has(role));
  const scope = new DumpScope(context, movable, publicationsOf(context.spec), wholeDatabase);
  const differences = compareDumps(scope.entries, ours, {
    sameOids: oidsPrintedOtherwise(context, graphs, sameViews),
    differInNotNullNames: supports(source, 'notNullConstraints') !== supports(subscriber, 'notNullConstraints'),
  });
  const ownPublications = 'step' in request && request.wayBack ? [request.wayBack.publicationName] : [];
  const extra = context.spec.seeded && wholeDatabase ? onlyOnSubscriber(theirs, ours) : [];
  return {
    scope,
    restorations: planRestorations(context, graphs, scope, differences, wholeDatabase),
    stale: extra.filter((entry) => !isOurs(entry, ownPublications)),
  };
}

/** Both sides as the link sees them. */
export interface Compared {
  context: Context;
  graphs: Graphs;
  /** The source's views that the subscriber has too, although it prints them differently. */
  sameViews: ReadonlySet<Definition>;
}

export interface SchemaJudgement {
  findings: Finding[];
  /** Scripts for the new primary, just before it is opened. Each can be run again. */
  atSwitch: string[];
}

/** Has pg_dump say how the subscriber's schema differs, and tries what the cutover would make from the source's dump. */
export async function judgeSchema(
  connections: LinkConnections,
  compared: Compared,
  request: CutoverRequest | Cutover,
): Promise<SchemaJudgement> {
  const { context, graphs, sameViews } = compared;
  const wholeDatabase = request.wholeDatabase ?? false;
  const explained = explainDifferences(context, graphs, sameViews, wholeDatabase);
  const plan = await planFromDumps(connections, compared, request);
  if (!('scope' in plan)) return { findings: [...explained.flatMap((each) => findingOf(context, each)), plan], atSwitch: [] };

  // A move has no service to ask why the mirror could not make something, so that is tried too, for the server's error.
  // A foreign key reads both of its tables, so it is not tried before it is made.
  const isRestored = 'step' in request;
  const tried = plan.restorations.filter(
    ({ when, script, wanted }) =>
      script !== '' && (when === 'never' ? wholeDatabase : isRestored || wanted.type !== 'FK CONSTRAINT'),
  );
  const outcomes = await connections.databases.switchover.dumps.run(
    tried.map((each) => runnable(context, each)),
    'rollback',
  );
  const errors = new Map(
    tried.flatMap((each, place) => (outcomes[place] === undefined ? [] : [[each, outcomes[place]] as const])),
  );
  const comparison = { ...plan, errors, isRestored };
  const findings = [...checkDumps(context, comparison, explained, wholeDatabase), ...plan.stale.map(leftFromSeed)];
  return { findings, atSwitch: dueAtSwitch(comparison).map((each) => runnable(context, each)) };
}

/** Makes what the mirror has no rule for. What the server refuses is left for `judgeSchema` to name. */
export async function restoreRemainder(connections: LinkConnections, compared: Compared, cutover: Cutover): Promise<void> {
  const plan = await planFromDumps(connections, compared, cutover);
  const due = 'scope' in plan ? plan.restorations.filter(({ when }) => when === 'beforehand') : [];
  await connections.databases.switchover.dumps.run(
    due.map((each) => runnable(compared.context, each)),
    'commit',
  );
}

function runnable({ snapshot }: Context, { wanted, script }: Restoration): string {
  return snapshot.subscriber?.login.superuser ? script : lendingCreate(wanted, script);
}
