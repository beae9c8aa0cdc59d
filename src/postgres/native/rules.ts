import { copiesAtOnce } from '../../core/link/set-up.ts';
import { type Context, isEstablished } from '../../core/model/context.ts';
import { critical, type Finding } from '../../core/model/finding.ts';
import { asSuperuser, grantOwnersRights } from '../../core/model/grants.ts';
import { changeSetting, editLinksFile, raiseSetting, shellWord, withFlag } from '../../core/model/remedy.ts';
import type { TablePair } from '../../core/model/table-pair.ts';
import { originLimit, supports } from '../../core/model/versions.ts';
import { identifier, qualified } from '../../core/sql/quote.ts';
import { checkRenamedPartitions } from '../partition-names.ts';
import { checkOldTable, checkPartitionKeys, checkTruncateIsWithheld, sentInParts } from './old-servers.ts';

export function checkSetUp(context: Context): Finding[] {
  const { subscriber } = context.snapshot;
  if (!subscriber) return [];
  const { login, freeWorkers, freeOrigins, copyWorkerLimit } = subscriber;
  const role = identifier(login.name);
  const copies = copiesAtOnce(context);
  const findings = checkTruncateIsWithheld(context);
  if (!subscriber.canSubscribe) {
    const remedy = supports(subscriber, 'createSubscriptionRole')
      ? `Run on the subscriber: GRANT pg_create_subscription TO ${role};`
      : asSuperuser(subscriber);
    findings.push(critical('missing-privilege', `${login.name} may not create a subscription.`, remedy));
  }
  if (!login.canCreate && supports(subscriber, 'createSubscriptionRole')) {
    const remedy = `Run on the subscriber: GRANT CREATE ON DATABASE ${identifier(subscriber.database)} TO ${role};`;
    findings.push(
      critical(
        'missing-privilege',
        `${login.name} lacks CREATE on the subscriber's database, which a subscription needs.`,
        remedy,
      ),
    );
  }
  // With a worker for apply and none for copying, tables wait for ever and no error is counted.
  const workers = 1 + Math.min(1, copies);
  if (freeWorkers < workers) {
    const remedy = raiseSetting(subscriber, 'subscriber', 'max_logical_replication_workers', 'max_worker_processes');
    findings.push(
      critical(
        'no-free-workers',
        `The subscriber has ${Math.max(0, freeWorkers)} free replication workers, and the link needs ${workers}.`,
        remedy,
      ),
    );
  }
  if (copies > 0 && copyWorkerLimit < 1) {
    findings.push(
      critical(
        'no-free-workers',
        'The subscriber may copy no table.',
        changeSetting(subscriber, 'subscriber', 'max_sync_workers_per_subscription', '2', 'reload'),
      ),
    );
  }
  if (freeOrigins < 1 + copies) {
    const remedy = raiseSetting(subscriber, 'subscriber', originLimit(subscriber));
    findings.push(
      critical(
        'no-free-slots',
        `The subscriber can track ${Math.max(0, freeOrigins)} more replication origins, and the link needs ${1 + copies}.`,
        remedy,
      ),
    );
  }
  return findings;
}

export function checkTable(context: Context, pair: TablePair): Finding[] {
  const { source, subscriber } = context.snapshot;
  const { name: table, selection, published, subscriber: target } = pair;
  const findings = checkOldTable(context, pair);
  const isPartial = pair.columnList || selection?.where || published?.hasColumnList || published?.rowFilter;
  // An older subscriber accepts them, and then copies every row and column regardless.
  if (isPartial && [source, subscriber].some((server) => server && !supports(server, 'publicationFilters'))) {
    const excludes = pair.columnList !== selection?.columns;
    const need = excludes ? `Excluding columns of ${table} takes a column list` : `${table} has a column list or a row filter`;
    const remedy = excludes
      ? withFlag('Upgrade, or exclude the whole table', `--exclude ${shellWord(table)}`)
      : editLinksFile('Upgrade, or list the whole table');
    findings.push(critical('unsupported', `${need}, which needs PostgreSQL 15 or later on both sides.`, remedy, { table }));
  }
  const generated = pair.source.columns.find(({ name, generated }) => generated && selection?.columns?.includes(name));
  if (generated && !supports(source, 'publishedGeneratedColumns')) {
    const message = `${generated.name} of ${table} is generated, and before PostgreSQL 18 such a column cannot be published.`;
    findings.push(
      critical('unsupported', message, editLinksFile('Take it out of the column list'), { table, column: generated.name }),
    );
  }
  if (!target || !subscriber) return findings;

  const { login } = subscriber;
  if (!target.owned) {
    const remedy = `Run on the subscriber: ${grantOwnersRights(subscriber, target.owner)}`;
    findings.push(
      critical(
        'missing-privilege',
        `${login.name} lacks the rights of ${target.owner}, who owns the subscriber's ${table}.`,
        remedy,
        { table },
      ),
    );
  }
  const appliesAsOtherOwner = subscriber.ownersApply && target.owner !== login.name;
  if (target.rowsHidden || (appliesAsOtherOwner && target.rowSecurity && target.forceRowSecurity)) {
    const remedy = `Run on the subscriber: ALTER TABLE ${qualified(target)} NO FORCE ROW LEVEL SECURITY;`;
    findings.push(
      critical('row-security', `Row-level security on the subscriber's ${table} would stop apply.`, remedy, { table }),
    );
  }
  return findings;
}

export function checkLink(context: Context): Finding[] {
  const inParts = sentInParts(context).filter(({ syncState, published }) => syncState === 'ready' && !published?.incomplete);
  return [
    ...checkOwners(context),
    ...(isEstablished(context) ? checkTruncateIsWithheld(context) : []),
    ...inParts.flatMap((pair) => [...checkRenamedPartitions(context, pair), ...checkPartitionKeys(context, pair)]),
  ];
}

/** From 16 on apply becomes each table's owner. A table that a rotation's clone has made is one that it cannot. */
function checkOwners({ snapshot, pairs }: Context): Finding[] {
  const { owner, cannotBecome } = snapshot.subscriber?.subscription ?? {};
  return pairs.flatMap(({ name: table, subscriber: target }) => {
    if (!owner || !target || !cannotBecome?.includes(target.owner)) return [];
    const message = `${owner} owns the subscription, and may not become ${target.owner}, who owns the subscriber's ${table}. Apply stops at its first change.`;
    const remedy = `Run on the subscriber: ALTER TABLE ${qualified(target)} OWNER TO ${identifier(owner)};`;
    return critical('missing-privilege', message, remedy, { table });
  });
}
