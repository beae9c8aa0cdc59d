import type { Context } from '../../core/model/context.ts';
import { critical, type Finding, info, warning } from '../../core/model/finding.ts';
import { NO_REMEDY, withFlag } from '../../core/model/remedy.ts';
import { isMapped } from '../../core/model/table-pair.ts';
import { isReplicated } from '../../core/model/table-state.ts';
import { stricterRules } from '../../core/schema/constraints.ts';
import { checkRenamedPartitions } from '../partition-names.ts';
import { hasFailedCopy } from './actions/restart-copy.ts';
import { COMPANION_SETS, factsOf, forwardsAll, ownFeed, returnFeeds } from './facts.ts';
import { checkForwarding } from './forwarding.ts';
import { checkAppliable, checkPreload } from './rules.ts';
import { setConflictMode } from './statements.ts';

/** What can be wrong with a pglogical link that says `replicating`, or that says `down` and no more. */
export function checkLink(context: Context): Finding[] {
  const pairs = context.pairs.filter(isMapped).filter(({ published, stored }) => published && isReplicated(stored));
  return [
    ...(['source', 'subscriber'] as const).flatMap((side) => {
      const facts = factsOf(context, side);
      return facts ? checkPreload(facts, side) : [];
    }),
    ...checkFirstCopy(context),
    ...checkForwarding(context),
    ...checkCascade(context),
    ...checkMode(context),
    ...checkOtherSets(context),
    ...pairs.flatMap((pair) => checkAppliable(context, pair)),
    ...pairs.flatMap((pair) => checkRenamedPartitions(context, pair)),
    ...pairs.flatMap((pair) =>
      stricterRules(context, pair)
        .filter(({ unique, shared }) => unique && !shared)
        .map(({ description, lift }) =>
          warning(
            'constraint-stricter',
            `Only the subscriber's ${pair.name} has ${description}. pglogical takes two rows that collide on it for one, with no error.`,
            `Run on the subscriber: ${lift.statements[0]};`,
            { table: pair.name },
          ),
        ),
    ),
  ];
}

function checkFirstCopy(context: Context): Finding[] {
  if (!hasFailedCopy(context)) return [];
  const remedy = `Deal with any other finding first. The plan's restart-copy then starts it afresh: replorch heal ${context.spec.name}`;
  return [critical('copy-stuck', 'The first copy has failed, and pglogical cannot take it up again.', remedy)];
}

/** Without forwarded origins, rows that reach the source by replication go no further. */
export function checkCascade(context: Context): Finding[] {
  const facts = factsOf(context, 'source');
  if (!facts || !context.snapshot.subscriber || forwardsAll(context)) return [];
  const back = returnFeeds(context);
  // Where every node subscribes to every other, each gets its changes at first hand.
  const ownProviders = new Set(factsOf(context, 'subscriber')?.feeds.map(({ provider }) => provider));
  const upstream = facts.feeds.filter((feed) => !back.includes(feed) && !ownProviders.has(feed.provider));
  const fed = new Set([...facts.nativelyFed, ...upstream.flatMap(({ tables }) => tables)]);
  const remedy = withFlag(
    'Unless you want that, make the link anew with pglogical.forwardOrigins set to ["all"]',
    '--forward-origins all',
  );
  const blind = upstream.find(({ tables }) => tables.length === 0);
  return [
    ...context.pairs
      .filter(({ source }) => fed.has(source.oid))
      .map(({ name: table }) =>
        warning('data-suspect', `The source's ${table} is itself replicated into, and those changes are not passed on.`, remedy, {
          table,
        }),
      ),
    ...(blind
      ? [info('data-suspect', `Changes that the source gets through its subscription ${blind.name} are not passed on.`, remedy)]
      : []),
  ];
}

function checkMode(context: Context): Finding[] {
  const [wanted, actual] = [context.spec.pglogical?.conflictResolution, factsOf(context, 'subscriber')?.mode];
  if (!wanted || !actual || wanted === actual) return [];
  const remedy = `Pause the link, and resume it once you have run on the subscriber: ${setConflictMode(context, wanted)};`;
  return [warning('unsupported', `The subscriber's conflict mode is ${actual}, and the link asks for ${wanted}.`, remedy)];
}

function checkOtherSets(context: Context): Finding[] {
  const filled = factsOf(context, 'source')?.filledSets ?? [];
  return (ownFeed(context)?.sets ?? [])
    .filter((name) => name !== context.spec.publicationName && COMPANION_SETS.includes(name) && filled.includes(name))
    .map((name) =>
      info(
        'table-not-subscribed',
        `The subscription also reads the set ${name}, whose tables this link does not check.`,
        NO_REMEDY,
      ),
    );
}
