import { STATUS_MEANING } from '../../src/client/wording/condition.ts';
import type { FindingCode } from '../../src/core/model/finding.ts';
import { capitalized, code, table } from './markdown.ts';

type Section = 'preflight' | 'structure' | 'stream' | 'data' | 'cutover';
type Entry = [section: Section, meaning: string, remedy: string];

/** What each code means in general. A real finding has its own message and remedy, which name the objects. */
export const FINDINGS: Record<FindingCode, Entry> = {
  'cannot-connect': [
    'preflight',
    "A credential is missing, a login or a replication connection failed, or the subscriber's server cannot reach the source",
    'Correct the credential, `pg_hba.conf` or the [address](spec.md#addresses). Bypass any pooler',
  ],
  'wal-level': [
    'preflight',
    "The source's `wal_level` is not `logical`, or from 19 is `minimal`",
    'Set it and restart. On RDS, set `rds.logical_replication` to 1 and reboot',
  ],
  'table-missing-on-source': [
    'preflight',
    'The spec names a table or schema that the source lacks',
    'Correct the spec. Names keep their case, and a view cannot be replicated',
  ],
  'no-replica-identity': [
    'preflight',
    'Published, the table would make `UPDATE` and `DELETE` fail **on the source**, or miss their rows on the subscriber',
    'Give it a key or [an identity](healing.md#tables-with-no-replica-identity)',
  ],
  'unlogged-table': ['preflight', 'Its changes never reach the WAL', 'Approve `set-logged`, or leave it out'],
  'target-not-empty': [
    'preflight',
    "The first copy would collide with the subscriber's rows, or double them",
    "Truncate it, set `copyData: false` if the rows are right, or [merge](merge.md) if they are another source's. " +
      'For a table that joins later, approve its repair',
  ],
  'row-security': [
    'preflight',
    'A policy would hide rows from the first copy, or stop apply',
    '`BYPASSRLS` on the source; `NO FORCE ROW LEVEL SECURITY` on the subscriber',
  ],
  'missing-privilege': ['preflight', 'A role lacks a [privilege](privileges.md)', 'Run the SQL given'],
  'no-free-slots': [
    'preflight',
    'Too few slots, WAL senders or replication origins',
    'Raise the [setting](privileges.md#server-settings), or drop an unused slot',
  ],
  'no-free-workers': ['preflight', 'The subscriber has no worker left for apply and the first copy', 'Raise the setting'],
  'name-taken': [
    'preflight',
    'The slot or subscription exists, or a publication of that name does not cover the spec',
    'Choose other names, or set `adopt`',
  ],
  'bad-row-filter': [
    'preflight',
    'The filter is not one expression that PostgreSQL allows, or uses a column outside the replica identity',
    "Correct it, or set `REPLICA IDENTITY FULL`. Comments, `$` quotes and `E''` strings are refused",
  ],
  unsupported: [
    'preflight',
    'A server is too old or a standby, or both ends are one database',
    'Upgrade, point at the primary, or change the spec. Column lists and row filters need 15 on both sides',
  ],
  loop: ['preflight', 'The link would close a [ring](merge.md#rings)', 'Delete the other link, or filter origins'],
  caution: ['preflight', 'PostgreSQL will do [something](#cautions) without warning', 'Read it once'],

  'table-missing': [
    'structure',
    'The subscriber lacks a table or a partition',
    'Approve `create-table` or `create-partition`. For a new link, set `createTables`',
  ],
  'column-missing': [
    'structure',
    'The subscriber lacks or generates a column that the source sends, or a column list names an unknown one',
    'Approve `add-column` or `drop-expression`',
  ],
  'column-extra': [
    'structure',
    'The subscriber has a column that is not sent. That does harm if it is `NOT NULL` with no default, if the table has no ' +
      'key, or if only the source generates it',
    'Unless it is `info`, give it a default, drop its `NOT NULL`, or approve `drop-column`',
  ],
  'type-mismatch': [
    'structure',
    "A column's types differ. Values may be rounded with no error, or stop the stream",
    'Unless it is `info`, approve `widen-type`, `change-type` or `alter-type`',
  ],
  'enum-label-missing': ['structure', "The subscriber's enum lacks a label", 'Approve `add-enum-labels`'],
  'constraint-stricter': [
    'structure',
    "The subscriber would refuse a row that the source accepts. A rule of the subscriber's own is `info` until it does",
    'Approve `drop-constraint`',
  ],
  'identity-mismatch': [
    'structure',
    'The two sides find a row by different columns. Only `info` for a key on a generated column',
    'Approve `change-key`',
  ],
  'inheritance-differs': [
    'structure',
    'A table inherits on one side only, or has children that the link does not carry',
    'Approve `change-inheritance`, or add the children',
  ],
  renamed: [
    'structure',
    'A table, a column or an enum label has a new name on the source',
    'Approve the rename. Adding the new name by hand would split the data over two',
  ],
  'left-out': [
    'structure',
    "A new table or column is not in the spec's list. Only `info`",
    'Add it to the list, or to `exclude` or `excludeColumns`',
  ],
  'not-excluded': [
    'structure',
    "Something excluded would leave the source, through someone else's publication or as a partition",
    'Run the SQL given, or change the pattern',
  ],
  'not-mirrored': [
    'structure',
    'The mirror has work to do, or [cannot copy](replica.md#what-is-not-copied) an object. Only `info`',
    'Supply what it names, such as a role',
  ],
  'table-not-subscribed': [
    'structure',
    'A table is out of the publication, or the subscription discards its changes. PostgreSQL raises no error for either',
    'Approve `publish-tables` or `refresh-subscription`',
  ],
  'stream-column-missing': [
    'structure',
    'Queued changes have a column that the source has since dropped or renamed',
    'Approve the plan, which ends in a repair',
  ],
  'structure-unreadable': [
    'structure',
    "A lock kept one side's structure from being read",
    'Wait for the migration, or look in `pg_locks`',
  ],

  'source-unreachable': [
    'stream',
    'The source or the store of its credential does not answer, or the source is a standby',
    'Check the server and the network. The link resumes by itself',
  ],
  'subscriber-unreachable': ['stream', 'The same for the subscriber. Retained WAL is still watched', 'The same'],
  'query-failed': [
    'stream',
    "The login works, but one of the service's queries fails, as it may on a major version that is newer than those tested",
    'Read the error. `replorch doctor` shows what works on that server',
  ],
  'credential-rejected': [
    'stream',
    'A login was refused, or a rotated one cannot replicate. The subscription keeps the one that it has',
    'Correct the secret or the role, then `replorch refresh-connection`',
  ],
  'stream-interrupted': [
    'stream',
    'The stream has just stopped, as after a restart of the source',
    'Deal with any other finding. It starts again by itself',
  ],
  'apply-error': [
    'stream',
    'The subscriber refuses a change, another process holds the slot, or the stream has not started for 12 s',
    '[Remove the cause](stalled.md#the-subscriber-refuses-a-change), or approve the way past it',
  ],
  'apply-blocked': ['stream', 'Apply has waited 30 s for a lock on the subscriber', 'End the transaction that it names'],
  'copy-stuck': [
    'stream',
    "A table's first copy has failed and not yet got further, or has not moved for 12 s",
    "Remove the cause. If none is named, check the subscriber's log, long transactions on the source, and free workers and slots",
  ],
  'row-conflict': [
    'stream',
    'A source row collides with one on the subscriber',
    '[Remove the row, or skip the transaction](stalled.md#a-row-is-in-the-way)',
  ],
  'disabled-externally': [
    'stream',
    'The subscription is disabled, and no error is known to have done that',
    'Find out who did, then `replorch resume`',
  ],
  'pause-pending': [
    'stream',
    'The link is paused, but its subscription is still enabled, as when the subscriber was down',
    'None: the next check that reaches the subscriber disables it',
  ],
  'slot-lost': [
    'stream',
    'The slot was dropped or invalidated, or the credential leads to another database or an [earlier timeline](failover.md)',
    'Correct the credential, or [resync](stalled.md#the-slot-is-gone)',
  ],
  'publication-lost': ['stream', 'The publication was dropped', 'Resync. Making it again would not bring back the changes'],
  'subscription-lost': [
    'stream',
    'The subscription is gone, or reads another slot or publication',
    'Resync, or delete the link. When adopting, correct `subscriptionName`',
  ],
  released: [
    'stream',
    'The link was [released](runbook.md#bluegreen-and-aurora-upgrades). It is `critical` until all its objects are gone',
    'Resync',
  ],
  'released-at-limit': [
    'stream',
    'The slot held more than `releaseAtBytes`, so the service [released the link](runbook.md#released)',
    'Mend what stopped the rows, and resync',
  ],
  'wal-retained': [
    'stream',
    'The slot holds more than `maxRetainedBytes` or half of `releaseAtBytes`, or is stopped within an hour of being dropped',
    '[Get rows flowing](stalled.md#the-sources-disk-is-filling)',
  ],
  'orphan-slot': [
    'stream',
    'An inactive slot belongs to no link. It is `info` until it holds more than `maxRetainedBytes`',
    'Find its owner, or drop it',
  ],
  'failover-unsafe': [
    'stream',
    "Promoting the source's standby would lose the slot",
    '[Sync the slot](failover.md), or resync after each failover',
  ],
  'action-failed': [
    'stream',
    'An action has failed. It is tried again at least once a minute',
    'Remove the cause that it quotes. After a lock timeout, look for a long transaction',
  ],

  'data-suspect': [
    'data',
    'Rows [may differ](trust.md), for the reason given',
    'Wait if a job is at work. Otherwise [verify or repair](data.md)',
  ],
  'data-differs': ['data', 'A verify found missing, extra or changed rows. It refuses a cutover', '`replorch repair`'],

  'schema-differs': [
    'cutover',
    '`pg_dump` prints an object otherwise for the subscriber, or that has a constraint or trigger of its own. Except for comments ' +
      'and settings, it refuses the cutover',
    'Run the SQL given, or set `mirror: all`',
  ],
  'left-behind': [
    'cutover',
    'A table, column, migration ledger, filtered row or slot would not arrive. It refuses the cutover',
    'Add it to the link, or `--ignore` it',
  ],
  'grants-differ': [
    'cutover',
    'The subscriber lacks a role, an owner or a grant. Only a move is refused for it',
    'Run the SQL given',
  ],
  cutover: [
    'cutover',
    'A cutover is under way, cannot begin, or is held up',
    'If critical, [see here](upgrade.md#if-something-fails)',
  ],
};

/** One table for each section. */
export function findingTables(): Record<string, string> {
  const entries = Object.entries(FINDINGS);
  const tableOf = (wanted: Section): string =>
    table(
      ['Code', 'Meaning', 'Remedy'],
      entries.flatMap(([name, [section, ...cells]]) => (section === wanted ? [[code(name), ...cells]] : [])),
    );
  return Object.fromEntries(entries.map(([, [section]]) => [section, tableOf(section)]));
}

export function statuses(): string {
  return table(
    ['Status', 'Meaning'],
    Object.entries(STATUS_MEANING).map(([status, meaning]) => [code(status), capitalized(meaning)]),
  );
}
