import type { Suspicion } from './table-state.ts';

/** What is known of the rows, and so who may have them repaired. A caller that knows more or less overrides these. */
type Knowledge = Pick<Suspicion, 'level' | 'precaution' | 'leftovers'>;

/** An everyday event that is no sign of a lost DELETE. A table that several sources feed then needs no person. */
const EVERYDAY: Knowledge = { level: 'follow', precaution: 'unexplained' };
/** A change that is not known to be harmless. A verify finds out. */
const UNEXPLAINED: Knowledge = { level: 'follow', precaution: 'unexplained', leftovers: 'possible' };
/** Rows or values are known to be missing or wrong. */
const WRONG: Knowledge = { level: 'follow' };
/** Changes of every kind were not applied, so a DELETE may be among them. */
const MISSED: Knowledge = { level: 'follow', leftovers: 'possible' };
/** The source is known to have removed rows that the subscriber still has. */
const STALE: Knowledge = { level: 'follow', leftovers: 'deleted' };
/** A column never got its values, so filling it overwrites none. */
const UNFILLED: Knowledge = { level: 'additive' };

/** Every reason for which a table's rows can be suspect, by what tells of it. `%` stands for a name that the caller gives. */
export const SUSPICION_REASONS = {
  // The catalogs, against each table's fingerprint and mapping.
  'changed-and-back': [UNEXPLAINED, 'its name, a key or its replica identity was changed and changed back'],
  'new-file': [EVERYDAY, 'it was truncated or rewritten'],
  'unsent-truncate': [MISSED, 'it was truncated or rewritten, and one of the servers is too old to replicate TRUNCATE'],
  'key-changed': [{ ...UNEXPLAINED, leftovers: 'deleted' }, 'the key changed'],
  'rewritten-column': [WRONG, 'a migration rewrote the table, and a rewrite is not replicated'],
  'unknown-history': [UNFILLED, "a column's values in older rows were never replicated and cannot be derived"],
  'reused-name': [{ ...UNFILLED, precaution: 'unexplained' }, 'columns changed names, so values may have gone to the wrong one'],
  'other-column': [UNFILLED, "the subscriber had another column by this name, which took the source's values"],
  'other-table': [STALE, 'tables changed names, so rows may have gone to the wrong one'],
  'narrow-type': [WRONG, "the subscriber's type rounds or cuts values"],
  'altered-type': [EVERYDAY, 'the type % was altered, so values may have changed their meaning'],
  'replaced-function': [EVERYDAY, 'a function of a generated column was replaced'],
  'hidden-rows': [STALE, 'with no key, a column that only the subscriber has makes UPDATE and DELETE miss their rows'],
  'attached-partition': [
    { ...WRONG, precaution: 'copy' },
    'the partition % was attached, and any rows that it brought are not replicated',
  ],
  'reattached-partition': [UNEXPLAINED, 'a partition was detached and attached again'],
  'removed-partition': [UNEXPLAINED, 'a partition was detached or dropped'],
  'subscriber-altered': [EVERYDAY, 'on the subscriber, it or a partition was truncated, rewritten, altered or removed'],
  'subscriber-attached': [EVERYDAY, 'on the subscriber, the partition % was attached'],
  'subscriber-replaced': [MISSED, "the subscriber's table was dropped or replaced"],
  'earlier-rows': [STALE, "the subscriber's table holds rows from before the source's table joined the link"],
  'other-database': [{ ...MISSED, level: 'manual' }, 'a database was upgraded or replaced'],

  // The stream: how the table is published and subscribed, and where the slot and the origin stand.
  unpublished: [MISSED, 'the table was out of the publication'],
  'partly-published': [MISSED, '%'],
  republished: [UNEXPLAINED, 'the way that the table is published has changed'],
  unsubscribed: [MISSED, 'the subscription was discarding its rows'],
  resubscribed: [UNEXPLAINED, 'it left the subscription and came back'],
  'stream-moved': [UNEXPLAINED, '%'],
  restarted: [EVERYDAY, 'the % was restarted, and may have been restored'],
  'failed-over': [MISSED, 'the source failed over, and may have lost changes that the subscriber had'],
  'no-stream': [{ ...STALE, level: 'manual' }, 'changes were lost while the link had no stream'],
  'unproved-copy': [{ level: 'routine', precaution: 'copy' }, 'its first copy is not proved complete'],
  'rewritten-under-copy': [EVERYDAY, 'it was rewritten during its first copy, which may then have found no rows'],
  'merged-rows': [
    EVERYDAY,
    'a wrong value may have collided on a unique index, which apply settles by overwriting the other row',
  ],

  // The write counters.
  'subscriber-written': [EVERYDAY, 'the subscriber has counted more writes to it than the source'],

  // What the service itself has done, which each action declares.
  'skipped-transaction': [WRONG, 'a transaction was skipped'],
  'discarded-changes': [WRONG, 'its queued changes were discarded'],
  'advanced-slot': [WRONG, 'the slot was moved past its queued changes'],
  loaded: [{ ...STALE, level: 'routine', precaution: 'copy' }, 'its first copy was made while the source was written to'],
  'copy-lost-slot': [{ ...STALE, level: 'routine' }, 'its first copy lost its slot'],
  'copy-passed-over': [{ ...STALE, level: 'routine' }, 'its first copy was moved past changes that it could not apply'],
  'no-first-copy': [STALE, 'the table joined the link without a first copy'],
  'converted-column': [WRONG, 'its type changed, and a conversion is not replicated'],
  'binary-values': [WRONG, 'values were sent in binary to a column of another type'],
  'stand-ins': [WRONG, 'queued changes had columns that the source has since dropped or renamed'],
  'keyless-new-column': [STALE, 'one transaction changed rows of a table with no key both before and after adding a column'],
  'added-during-repair': [UNFILLED, 'it was added while the table was being repaired'],
  'reused-partition': [{ ...UNEXPLAINED, leftovers: 'deleted' }, 'a partition came back with the rows that it had'],
  'removed-rows': [WRONG, 'rows were removed to let the stream through'],
  'settled-collision': [WRONG, '%'],
  'restored-registry': [UNEXPLAINED, 'the registry was restored from a backup'],
  'unproved-cutover': [{ ...EVERYDAY, level: 'manual' }, 'the cutover did not prove the two sides equal'],
} as const satisfies Record<string, [Knowledge, string]>;

export type SuspicionCode = keyof typeof SUSPICION_REASONS;
