import { describeKey, rowConflicts } from '../data/row-conflicts.ts';
import { type Context, isEstablished, isOwnDatabase } from '../model/context.ts';
import { critical, type Finding, warning } from '../model/finding.ts';
import { approve, OLDEST_TRANSACTIONS } from '../model/remedy.ts';
import { kindOfError, mayQuoteRow, type ServerError } from '../model/server-error.ts';
import type { Subscription } from '../model/snapshot.ts';
import type { Refusal } from '../model/stalled-transaction.ts';
import { isApplyRetried, isBoundToFail, isCopyRetried, isCopyStuck, isFailing, START_PATIENCE_MS } from '../model/stream.ts';
import { formatTableName } from '../model/table-name.ts';
import { sentence } from './reachability.ts';
import { slotHolder } from './slot-holder.ts';

const BLOCKED_LIMIT_SECONDS = 30;
const RESUMES_BEFORE_ERROR = 3;
const TABLES_NAMED = 5;

/** Are rows flowing and, if not, what kind of stop is it? */
export function checkStream(context: Context): Finding[] {
  const { state, snapshot } = context;
  const subscription = isOwnDatabase(context, 'subscriber') ? snapshot.subscriber?.subscription : undefined;
  if (!subscription || !isEstablished(context) || state.paused || state.resync || state.gap) return [];
  return [...checkStop(context), ...checkBlocked(context, subscription), ...checkCopy(context)];
}

/** The server's own error for the change that the stream is stalled on. */
export function checkRefusal(context: Context): Finding[] {
  const { stalled } = context.snapshot;
  const relation = stalled?.refusal && stalled.relations[stalled.refusal.relation];
  if (!stalled?.refusal || !relation || rowConflicts(context).length > 0) return [];
  const { operation, key, column } = stalled.refusal;
  const table = context.state.tables[relation.oid]?.name ?? formatTableName(relation);
  const row = Object.keys(key).length > 0 ? ` of the row ${describeKey(key)}` : '';
  const text = `The subscriber refuses the ${operation.toUpperCase()}${row} in ${formatTableName(relation)}, in transaction ${stalled.xid} at ${stalled.lsn}: ${quoteRefusal(context, stalled.refusal)}`;
  const remedy = `Remove the cause on the subscriber, and the link resumes by itself. Or: ${approve(context, 'way past it')}`;

  return [critical('apply-error', text, remedy, { table, column, lsn: stalled.lsn, key })];
}

/** The server's words, or else their kind and a sentence that says where to find them. */
function quote({ spec, showsValues }: Context, error: ServerError): [words: string, further: string] {
  if (showsValues || !mayQuoteRow(error)) return [error.message, ''];
  return [kindOfError(error), ` \`replorch health ${spec.name} --values\` shows an operator the server's words.`];
}

/** A function can put a value anywhere in an error, even in a name that a statement of its own fails to find. */
function quoteRefusal(context: Context, refusal: Pick<Refusal, 'message' | 'sqlState' | 'functions'>): string {
  const wordedBy = refusal.functions?.length ? 'function' : undefined;
  const [words, further] = quote(context, { ...refusal, wordedBy });
  return further ? `${words} (SQLSTATE ${refusal.sqlState}).${further}` : `${sentence(words)} (SQLSTATE ${refusal.sqlState})`;
}

function checkStop(context: Context): Finding[] {
  const { state, now, spec, snapshot } = context;
  const { stop, troubleSince, resumes } = state.stream;
  const lsn = snapshot.stalled?.lsn;
  if (stop?.by === 'person' || stop?.by === 'unknown') {
    const cause =
      stop.by === 'person'
        ? 'no error is known to have done that'
        : 'a crash of the subscriber has wiped the record of whether an error did that';
    const message = `The subscription ${spec.subscriptionName} is disabled, and ${cause}. Nothing is healed unasked, and WAL piles up on the source.`;
    return [critical('disabled-externally', message, `Unless someone meant it to be, run: replorch resume ${spec.name}`)];
  }
  const holder = slotHolder(context);
  if (holder) {
    const message = `The subscription is not streaming: the source's process ${holder} holds its slot.`;
    const remedy = `Stop whatever else reads the slot, and run on the source: SELECT pg_terminate_backend(${holder});`;
    return [critical('apply-error', message, remedy)];
  }
  const remedy = `Deal with any other finding first. If there is none, the error is in the subscriber's log. Then run: replorch resume ${spec.name}`;
  if (troubleSince === undefined && isApplyRetried(context)) {
    const message = 'Apply has failed on a transaction, and the present try has yet to get past it.';
    return isBoundToFail(context)
      ? [critical('apply-error', message, remedy)]
      : [warning('stream-interrupted', message, 'None yet: the try may succeed.')];
  }
  if (
    troubleSince === undefined ||
    state.phase === 'provisioning' ||
    snapshot.copyRefusal ||
    (snapshot.stalled?.refusal && rowConflicts(context).length === 0)
  )
    return [];
  if (stop && isFailing(context) && (resumes?.count ?? 0) >= RESUMES_BEFORE_ERROR)
    return [critical('apply-error', 'An error disables the subscription again each time that it is resumed.', remedy, { lsn })];
  if (!stop && now - troubleSince > START_PATIENCE_MS)
    return [
      critical('apply-error', `The subscription is enabled but not streaming: ${whyNotStreaming(context)}`, remedy, { lsn }),
    ];
  const message = stop?.by === 'error' ? 'An error has disabled the subscription.' : 'The subscription is not streaming.';
  return [
    warning('stream-interrupted', message, 'None yet: it is started again by itself, once any other finding is dealt with.'),
  ];
}

/** The end of a sentence. */
function whyNotStreaming(context: Context): string {
  const { stalled, streamError } = context.snapshot;
  if (streamError) {
    const [words, further] = quote(context, streamError);
    return `the source cannot read the stream either (${words}).${further}`;
  }
  if (!stalled) return 'it fails, cannot log in to the source, or finds no free worker.';
  const tables = [...new Set(stalled.relations.map(formatTableName))].slice(0, TABLES_NAMED).join(', ');
  return `it does not get past transaction ${stalled.xid} at ${stalled.lsn}, which changes ${tables}.`;
}

function checkBlocked({ state, now }: Context, { blocked }: Subscription): Finding[] {
  const seconds = blocked?.seconds ?? (now - (state.stream.blockedSince ?? now)) / 1000;
  if (!blocked || seconds < BLOCKED_LIMIT_SECONDS) return [];
  const lock = blocked.table ? `a lock on ${blocked.table}` : 'a lock';
  const message = `Apply has waited ${Math.round(seconds)} s for ${lock} that the subscriber's process ${blocked.byPids.join(', ')} holds.`;
  return [
    critical(
      'apply-blocked',
      message,
      `End that transaction, if need be with SELECT pg_terminate_backend(${blocked.byPids[0] ?? 'pid'});`,
    ),
  ];
}

function checkCopy(context: Context): Finding[] {
  const { spec, state, pairs } = context;
  const { copyRefusal } = context.snapshot;
  if (copyRefusal) {
    const { table, key } = copyRefusal;
    const row = Object.keys(key).length > 0 ? `the row ${describeKey(key)}` : 'a row';
    const text = `The first copy of ${table} fails, because the subscriber refuses ${row}: ${quoteRefusal(context, copyRefusal)}`;
    return [
      critical(
        'copy-stuck',
        text,
        `Remove the cause on the subscriber, and the copy starts again by itself: replorch wait ${spec.name}`,
        { table, key },
      ),
    ];
  }
  const { stop, copyFailures } = state.stream;
  const [isStuck, isRetried] = [isCopyStuck(context), isCopyRetried(context)];
  if (!(isStuck || isRetried) || stop?.by === 'person') return [];
  const remedy = `Look for an error in the subscriber's log, a lack of free workers or slots, or a long transaction on the source: ${OLDEST_TRANSACTIONS}`;
  const uncopied = pairs.filter(({ syncState }) => syncState === 'waiting' || syncState === 'copying');
  const failed = isRetried ? uncopied.filter(({ subscriber }) => copyFailures?.tables.includes(subscriber?.oid ?? 0)) : [];
  const what = failed.length > 0 ? 'was ended by an error, and no new try has got further yet' : 'is not moving';
  return (failed.length > 0 ? failed : uncopied).map(({ name: table }) =>
    critical('copy-stuck', `The first copy of ${table} ${what}.`, remedy, { table }),
  );
}
