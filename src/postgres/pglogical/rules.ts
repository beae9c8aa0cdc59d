import type { Context } from '../../core/model/context.ts';
import { critical, type Finding } from '../../core/model/finding.ts';
import { asSuperuser } from '../../core/model/grants.ts';
import { changeSetting, editLinksFile, raiseSetting, withFlag } from '../../core/model/remedy.ts';
import type { Side } from '../../core/model/snapshot.ts';
import type { Table } from '../../core/model/structure.ts';
import { formatTableName } from '../../core/model/table-name.ts';
import { isMapped, type MappedTable, type TablePair } from '../../core/model/table-pair.ts';
import { isReplicated } from '../../core/model/table-state.ts';
import { originLimit } from '../../core/model/versions.ts';
import { stricterRules } from '../../core/schema/constraints.ts';
import { freeName, identifier, identifiers, literal, qualified } from '../../core/sql/quote.ts';
import { checkPartitionNames } from '../partition-names.ts';
import { type Facts, factsOf, otherFeeds } from './facts.ts';
import { checkForwarding } from './forwarding.ts';

const TIMESTAMP_MODES = ['last_update_wins', 'first_update_wins'];

export function checkSetUp(context: Context): Finding[] {
  const { subscriptionName } = context.spec;
  const badName = `pglogical allows no upper case in a subscription's name, as ${subscriptionName} has.`;
  return [
    ...(/[A-Z]/.test(subscriptionName)
      ? [
          critical(
            'unsupported',
            badName,
            withFlag('Choose another subscriptionName', `--subscription ${subscriptionName.toLowerCase()}`),
          ),
        ]
      : []),
    ...(['source', 'subscriber'] as const).flatMap((side) => checkSide(context, side)),
    ...checkSubscriber(context),
    ...checkConflictMode(context),
    ...checkForwarding(context),
  ];
}

export function checkPreload(facts: Facts, side: Side): Finding[] {
  if (facts.preloaded) return [];
  const remedy = `${facts.extensionVersion ? 'Add' : "Install pglogical 2's package on that server, add"} pglogical to shared_preload_libraries and restart it. On RDS, change the parameter group and reboot. To see the list: SHOW shared_preload_libraries;`;
  return [critical('unsupported', `The ${side} has not loaded pglogical.`, remedy)];
}

export function describeLockOut({ lockedOut, installed }: Facts, side: Side): [message: string, remedy: string] {
  const grant = `${installed ? '' : 'CREATE EXTENSION pglogical; '}GRANT USAGE ON SCHEMA pglogical TO ${identifiers(lockedOut)};`;
  return [
    `With a pglogical node in the ${side}'s database, DROP and TRUNCATE fail on every table there for owners with no USAGE on its schema: ${lockedOut.join(', ')}.`,
    `The grant lets them drop replication sets and, on a subscriber, read the stored passwords. If you accept that, run on the ${side}: ${grant}`,
  ];
}

function checkSide(context: Context, side: Side): Finding[] {
  const facts = factsOf(context, side);
  if (!facts) return [];
  const findings = checkPreload(facts, side);
  if (!facts.node && facts.lockedOut.length > 0) findings.push(critical('missing-privilege', ...describeLockOut(facts, side)));
  const { admin } = context.snapshot;
  if (side === 'source' && admin && !facts.node && !admin.login.superuser && !admin.actsAs.includes('rds_superuser')) {
    const remedy = withFlag(
      'Give a sourceAdminCredentialId of a superuser or, on RDS, of a member of rds_superuser',
      '--source-admin ID',
    );
    findings.push(critical('missing-privilege', `${admin.login.name} may not set pglogical up on the source.`, remedy));
  }
  return findings;
}

function checkSubscriber(context: Context): Finding[] {
  const { spec, snapshot } = context;
  const { subscriber } = snapshot;
  if (!subscriber) return [];
  const [provider, node] = [factsOf(context, 'source')?.node, factsOf(context, 'subscriber')?.node];
  const findings: Finding[] = [];
  if (!subscriber.canSubscribe) {
    const remedy = asSuperuser(subscriber);
    findings.push(critical('missing-privilege', `${subscriber.login.name} may not create a pglogical subscription.`, remedy));
  }
  // A database with a node has a manager, besides a worker for each subscription.
  const workers = node ? 1 : 2;
  if (subscriber.freeWorkers < workers) {
    const message = `The subscriber has ${Math.max(0, subscriber.freeWorkers)} free background workers, and the link needs ${workers}.`;
    findings.push(critical('no-free-workers', message, raiseSetting(subscriber, 'subscriber', 'max_worker_processes')));
  }
  if (subscriber.freeOrigins < 1) {
    const limit = originLimit(subscriber);
    findings.push(
      critical(
        'no-free-slots',
        'The subscriber can track no more replication origins.',
        raiseSetting(subscriber, 'subscriber', limit),
      ),
    );
  }
  if (node && node === provider) {
    findings.push(
      critical(
        'name-taken',
        `Both databases call their pglogical node ${node}.`,
        `Run in one of them: SELECT pglogical.drop_node(${literal(node)});`,
      ),
    );
  }
  const rival = otherFeeds(context).find((feed) => feed.provider === provider && feed.sets.includes(spec.publicationName));
  if (rival) {
    const message = `The subscription ${rival.name} already reads the replication set ${spec.publicationName}.`;
    findings.push(
      critical(
        'name-taken',
        message,
        withFlag('Adopt that subscription, or choose another publicationName', `--publication ${context.spec.publicationName}_2`),
      ),
    );
  }
  return findings;
}

function checkConflictMode(context: Context): Finding[] {
  const facts = factsOf(context, 'subscriber');
  const wanted = context.spec.pglogical?.conflictResolution;
  const [other] = otherFeeds(context);
  if (!facts || !wanted) return [];
  const findings: Finding[] = [];
  if (other && wanted !== facts.mode) {
    const message = `A database has one conflict mode, and the subscriber's is ${facts.mode}, which the subscription ${other.name} runs under.`;
    findings.push(
      critical(
        'unsupported',
        message,
        withFlag('Use another database, or give pglogical.conflictResolution that mode', `--conflict-resolution ${facts.mode}`),
      ),
    );
  }
  if (TIMESTAMP_MODES.includes(wanted) && !facts.commitTimestamps) {
    const remedy = changeSetting(context.snapshot.subscriber, 'subscriber', 'track_commit_timestamp', 'on', 'restart');
    findings.push(critical('unsupported', `${wanted} needs commit timestamps, which the subscriber does not keep.`, remedy));
  }
  return findings;
}

export function checkTable(context: Context, pair: TablePair): Finding[] {
  const { name: table, source, columnList, published } = pair;
  const generated = source.columns.find((column) => column.generated && (columnList?.includes(column.name) ?? true));
  const findings = isMapped(pair) ? [...checkTarget(context, pair), ...checkPartitionNames(context, pair)] : [];
  if (generated && !published) {
    const message = `${generated.name} of ${table} is generated, which pglogical cannot copy.`;
    findings.push(
      critical('unsupported', message, editLinksFile('Give the table a column list without it'), {
        table,
        column: generated.name,
      }),
    );
  }
  return findings;
}

function checkTarget(context: Context, pair: MappedTable): Finding[] {
  const { name: table, subscriber } = pair;
  if (pair.published && isReplicated(pair.stored)) return [];
  const findings = stricterRules(context, pair)
    .filter(({ shared, stopsStream }) => !shared && stopsStream)
    .map(({ description, column, lift }) =>
      critical(
        'constraint-stricter',
        `Only the subscriber's ${table} has ${description}. pglogical allows no stricter rule there: it can lose a copy or merge rows with no error.`,
        `Add it on the source, or run on the subscriber: ${lift.statements[0]};`,
        { table, column },
      ),
    );
  const generated = subscriber.columns.find((column) => column.generated);
  if (generated) {
    const message = `${generated.name} of the subscriber's ${table} is generated, which pglogical's apply does not compute.`;
    findings.push(
      critical(
        'unsupported',
        message,
        `Run on the subscriber: ALTER TABLE ${qualified(subscriber)} DROP COLUMN ${identifier(generated.name)};`,
        { table, column: generated.name },
      ),
    );
  }
  return [...findings, ...checkAppliable(context, pair)];
}

/** What pglogical's apply cannot work with, whether it is there from the start or comes later. */
export function checkAppliable(context: Context, pair: MappedTable): Finding[] {
  const { name: table, subscriber } = pair;
  const partitioned = partitionedTargets(context, pair).map((target) => {
    const message = `The subscriber's ${formatTableName(target)} is partitioned and the source's is not. pglogical crashes the subscriber's whole server at the first change to it.`;
    const remedy = `Give the subscriber a plain table of that name. To move this one aside, run there: ALTER TABLE ${qualified(target)} RENAME TO ${identifier(freeName(target.name, '_partitioned', () => false))};`;
    return critical('unsupported', message, remedy, { table });
  });
  const deferrable = subscriber.constraints
    .filter(({ kind, deferrable }) => deferrable && ['primary', 'unique', 'exclusion'].includes(kind))
    .map(({ name }) => {
      const message = `The subscriber's ${table} has the deferrable constraint ${name}, and pglogical cannot write to a table that has one.`;
      return critical(
        'unsupported',
        message,
        `Run on the subscriber: ALTER TABLE ${qualified(subscriber)} DROP CONSTRAINT ${identifier(name)};`,
        { table },
      );
    });
  return [...partitioned, ...deferrable, ...checkTargetIdentity(context, pair)];
}

/** Apply writes to whatever has the name of the source's table or partition, and takes it to have storage. */
function partitionedTargets({ catalogs }: Context, { source }: TablePair): Table[] {
  return catalogs.source
    .leaves(source)
    .flatMap((leaf) => catalogs.subscriber.named(leaf) ?? [])
    .filter(({ partitioning }) => partitioning);
}

export function mustStop(context: Context): string | undefined {
  const pair = context.pairs.find((each) => each.published && partitionedTargets(context, each).length > 0);
  return pair && `pglogical would crash the subscriber's server on a change to ${pair.name}, which is partitioned only there.`;
}

function checkTargetIdentity({ catalogs }: Context, { name: table, source, subscriber }: MappedTable): Finding[] {
  const unfit = catalogs.subscriber.leaves(subscriber).find(({ identity }) => identity === 'full' || identity === 'nothing');
  if (!unfit || source.identityColumns.length === 0) return [];
  const message = `The subscriber's ${formatTableName(unfit)} has REPLICA IDENTITY ${unfit.identity.toUpperCase()}, so pglogical finds no index to look its rows up by.`;
  return [
    critical('identity-mismatch', message, `Run on the subscriber: ALTER TABLE ${qualified(unfit)} REPLICA IDENTITY DEFAULT;`, {
      table,
    }),
  ];
}
