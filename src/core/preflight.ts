import { checkCautions } from './link/cautions.ts';
import { checkFailover } from './link/failover.ts';
import { omittedBy } from './link/publication-options.ts';
import { checkReachability, refusalFor } from './link/reachability.ts';
import { checkSetUp } from './link/set-up.ts';
import { adviseOnWalLimit } from './link/wal-limit.ts';
import { adviseOnMirror } from './mirror/advice.ts';
import { type Context, isOwnDatabase, selectionsOf, slotOf } from './model/context.ts';
import { digest } from './model/digest.ts';
import { credentialIdOf } from './model/direction.ts';
import { critical, type Finding } from './model/finding.ts';
import { gateOf } from './model/gate.ts';
import { runsUnasked } from './model/policy.ts';
import { correctCredential, withFlag } from './model/remedy.ts';
import type { LinkSpec } from './model/spec.ts';
import { publicationsOf } from './model/spec.ts';
import { columnNamed, sameNames } from './model/structure.ts';
import type { TablePair } from './model/table-pair.ts';
import { findingOf, proposalsOf } from './schema/difference.ts';
import { literal } from './sql/quote.ts';
import { findDifferences } from './tables/differences.ts';
import { checkExclusions } from './tables/left-out.ts';
import { checkMissingOnSource, checkTableReadiness } from './tables/readiness.ts';
import { setReplicaIdentities } from './tables/source-writes.ts';

/** Everything that stands against a new link. The critical findings refuse it. */
export function preflight(context: Context): Finding[] {
  const common = [
    ...checkAccess(context),
    ...checkMissingOnSource(context),
    ...checkFailover(context),
    ...checkCautions(context),
    ...adviseOnMirror(context),
    ...adviseOnWalLimit(context),
    ...checkForeignPublication(context, context.pairs),
    ...(context.dialect.advise?.(context) ?? []),
  ];
  if (context.spec.adopt)
    return [...common, ...checkAdoption(context), ...context.pairs.flatMap((pair) => checkExclusions(context, pair))];
  return [...common, ...checkSetUp(context), ...checkReadiness(context), ...checkFit(context)];
}

/** The same for a change to a link. What was wrong with it before is no reason to refuse. */
export function preflightChange(context: Context, before: LinkSpec, joining: string[]): Finding[] {
  const pairs = context.pairs.filter(({ stored }) => joining.includes(stored.listedAs));
  const changed = { ...context, pairs };
  const wasListed = (name: string): boolean => selectionsOf(before).has(name);
  const missing = checkMissingOnSource({
    ...context,
    spec: { ...context.spec, schemas: context.spec.schemas?.filter((name) => !before.schemas?.includes(name)) },
  });
  const hasSameExclusions =
    digest([before.exclude, before.excludeColumns]) === digest([context.spec.exclude, context.spec.excludeColumns]);
  // A source that is another database is let through: pointing the link at it is the step before a resync.
  // So is another subscriber, once the link is released.
  const elsewhere = context.snapshot.subscriber && !isOwnDatabase(context, 'subscriber') && !context.state.release;
  return [
    ...checkAccess(context),
    ...(elsewhere
      ? [
          critical(
            'cannot-connect',
            'The subscriber credential leads to another database.',
            correctCredential(
              'Give it the address of the database that has the subscription',
              credentialIdOf(context.spec, 'subscriber'),
            ),
          ),
        ]
      : []),
    ...missing.filter(({ table }) => table === undefined || !wasListed(table)),
    ...checkForeignPublication(context, pairs),
    ...checkReadiness(changed),
    ...checkFit(changed),
    ...checkCautions(changed),
    ...(before.mirror === context.spec.mirror ? [] : adviseOnMirror(context)),
    ...(hasSameExclusions
      ? []
      : context.pairs.filter((pair) => !pair.leaving && !pairs.includes(pair)).flatMap((pair) => checkExclusions(context, pair))),
    ...(context.dialect.advise?.(changed) ?? []),
    ...pairs.flatMap((pair) => checkWidenedList(context, pair)),
  ];
}

function checkAccess(context: Context): Finding[] {
  const unread = checkReachability(context).filter(({ code }) => code === 'structure-unreadable');
  return [
    ...context.snapshot.outages.map(refusalFor),
    ...unread.map((finding): Finding => ({ ...finding, severity: 'critical' })),
  ];
}

/** A replica identity that the link will set by itself is no reason to refuse. */
function checkReadiness(context: Context): Finding[] {
  const tables = context.spec.setReplicaIdentity ? setReplicaIdentities(context).map(({ table }) => table) : [];
  return checkTableReadiness(context).map((finding) =>
    finding.code === 'no-replica-identity' && !finding.column && tables.includes(finding.table)
      ? { ...finding, severity: 'warning', remedy: 'None: the link gives it one first.' }
      : finding,
  );
}

/** A difference that the link will remove by itself is only a warning. */
function checkFit(context: Context): Finding[] {
  const gate = gateOf(context);
  // What a stalled stream needs is no reason to refuse a change to its link.
  const differences = findDifferences(context).filter(({ kind }) => kind !== 'queued-column');
  return differences.flatMap((difference) => {
    const [fix] = proposalsOf([difference]);
    const isRemedied = fix?.unblocks && runsUnasked(gate(fix).level, context.spec);
    return findingOf(context, difference).map((finding): Finding => {
      const staysCritical = !isRemedied || finding.code === 'table-missing';
      return finding.severity === 'critical' && !staysCritical ? { ...finding, severity: 'warning' } : finding;
    });
  });
}

function checkWidenedList({ spec }: Context, { name: table, source, subscriber, published, columnList }: TablePair): Finding[] {
  if (!published || !subscriber || spec.autoHeal) return [];
  const wanted = columnList ?? source.columns.filter(({ generated }) => !generated).map(({ name }) => name);
  return wanted
    .filter((column) => !published.columns.includes(column) && !columnNamed(subscriber, column))
    .map((column) =>
      critical(
        'column-missing',
        `The subscriber's ${table} has no column ${column}.`,
        withFlag('Add it there first, or turn autoHeal on', '--auto-heal'),
        { table, column },
      ),
    );
}

/** A publication that is not ours is used as it is, so it must already be what the spec asks for. */
function checkForeignPublication({ spec, state, snapshot }: Context, pairs: TablePair[]): Finding[] {
  const publication = snapshot.source?.publication;
  if (!publication || state.owns.publication) return [];
  const remedy = spec.adopt
    ? `Alter the publication, or make the spec match it. To see what it has: SELECT * FROM pg_publication_tables WHERE pubname = ${literal(spec.publicationName)};`
    : withFlag(
        'Alter the publication, make the spec match it, or choose another publicationName',
        `--publication ${spec.publicationName}_2`,
      );
  const refuse = (fault: string, table?: string): Finding =>
    critical('name-taken', `The publication ${spec.publicationName} exists and ${fault}.`, remedy, { table });
  const tables = pairs.flatMap(({ name, source, published, selection }) => {
    if (!published) return refuse(`does not have ${name}`, name);
    // Naming a table of an adopted link says nothing about its columns or rows.
    if (!selection || (spec.adopt && !selection.columns && !selection.where)) return [];
    const wanted =
      selection.columns ??
      (published.hasColumnList
        ? source.columns.filter(({ generated }) => !generated).map((column) => column.name)
        : published.columns);
    if (!sameNames(wanted, published.columns)) return refuse(`has other columns of ${name}`, name);
    return Boolean(selection.where) === Boolean(published.rowFilter) ? [] : refuse(`has another row filter for ${name}`, name);
  });
  return [
    ...tables,
    ...(!sameNames(publication.omits, omittedBy(spec)) && !spec.adopt
      ? [
          refuse(
            publication.omits.length > 0
              ? `leaves out ${publication.omits.join(', ')}`
              : 'sends TRUNCATE, which would empty a merged table',
          ),
        ]
      : []),
  ];
}

/** A link that is broken can be adopted, since healing it is the point. One that is not there cannot. */
function checkAdoption(context: Context): Finding[] {
  const { spec, snapshot } = context;
  const { source, subscriber } = snapshot;
  const subscription = subscriber?.subscription;
  const findings: Finding[] = [];
  if (subscriber && !subscription) {
    findings.push(
      critical(
        'subscription-lost',
        `The subscriber has no subscription ${spec.subscriptionName} to adopt.`,
        'Leave adopt off to create it, or give its subscriptionName. To list them, run on the subscriber: SELECT subname FROM pg_subscription;',
      ),
    );
  }
  if (subscription && (subscription.slotName !== spec.slotName || !sameNames(subscription.publications, publicationsOf(spec)))) {
    const message = `The subscription reads ${subscription.publications.join(', ')} through the slot ${subscription.slotName ?? 'NONE'}.`;
    findings.push(
      critical(
        'unsupported',
        message,
        'Leave publicationName, otherPublications and slotName out, or give those that the subscriber shows: SELECT subname, subslotname, subpublications FROM pg_subscription;',
      ),
    );
  }
  if (spec.otherPublications?.length && (source?.publication?.isMixed || !context.dialect.traits.readsSeveral)) {
    const fault = source?.publication?.isMixed
      ? 'they differ in what they publish, and a link judges all its tables alike'
      : 'with this engine a link has one';
    const remedy = 'Give each a subscription of its own. To compare them, run on the source: SELECT * FROM pg_publication;';
    findings.push(critical('unsupported', `The subscription reads ${publicationsOf(spec).join(', ')}, but ${fault}.`, remedy));
  }
  if (source && subscription && !source.publication && !slotOf(context)) {
    const message = `The source has neither the publication ${spec.publicationName} nor the slot ${spec.slotName}.`;
    findings.push(
      critical(
        'publication-lost',
        message,
        correctCredential(
          'Point the source credential at the database that the subscription reads from',
          spec.sourceCredentialId,
        ),
      ),
    );
  }
  const owner = snapshot.neighbours?.find(({ slotName }) => slotName === spec.slotName);
  if (owner)
    findings.push(
      critical(
        'name-taken',
        `The link ${owner.name} already supervises the slot ${spec.slotName}.`,
        `Use that link, or delete it first: replorch delete ${owner.name}`,
      ),
    );
  return findings;
}
