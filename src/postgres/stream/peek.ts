import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import type { Context } from '../../core/model/context.ts';
import type { Lsn } from '../../core/model/lsn.ts';
import { supports } from '../../core/model/versions.ts';
import { DatabaseFailure } from '../../supervisor/failure.ts';
import { UnreadableStream } from '../../supervisor/ports/engine.ts';
import type { Session } from '../session.ts';
import type { StreamProtocol } from './events.ts';
import { type Change, changeReader, type Transaction, unappliedTransactions } from './transactions.ts';

/** The server stops at the first commit after this many messages, however far that is. */
const MESSAGES_ASKED = 5000;
const MOST_CHANGES = 20_000;
const MOST_BYTES = 8 * 2 ** 20;
/** 13 and 14 also send the transactions that publish nothing, and those can fill a batch. */
const MOST_BATCHES = 20;
/** A transaction that is read whole comes in batches of about this size. */
const BATCH = { bytes: 2 * 2 ** 20, firstMessages: 10, mostMessages: 5000 };
/** The part of a call's time that reading the stream leaves for all else. */
export const LEFT_FOR_THE_REST_MS = 8000;

// Past the limits only the outline crosses the wire: no values, and of the changes only each relation's first.
const messagesQuery = (reader: string): string => `
  select case when is_change and not fits then substr(data, 1, $3) else data end as data, fits
  from (
    select data, place, chr(get_byte(data, 0)) in ('I', 'U', 'D') as is_change,
      place <= ${MOST_CHANGES} and sum(length(data)) over so_far <= ${MOST_BYTES} as fits,
      lag(chr(get_byte(data, 0))) over so_far = 'R' as is_first
    from ${reader}($1, null, ${MESSAGES_ASKED}, variadic $2) with ordinality message(lsn, xid, data, place)
    window so_far as (order by place)) messages
  where fits or is_first or not is_change order by place`;

const messageSchema = z.object({ data: z.instanceof(Buffer) });
const outlineSchema = messageSchema.extend({ fits: z.boolean() });

/** The first unapplied transactions, as far as they fit in memory. */
export async function peek(session: Session, protocol: StreamProtocol, context: Context, applied: Lsn): Promise<Transaction[]> {
  const { slot, reader, isCopy } = await openSlot(session, context, applied);
  for (let batch = 0; batch < (isCopy ? MOST_BATCHES : 1); batch++) {
    const messages = await session
      .rows(outlineSchema, messagesQuery(reader), [slot, protocol.options(context), protocol.changeHeaderBytes])
      .catch(blameStream);
    const transactions = unappliedTransactions(
      messages.map(({ data }) => protocol.decode(data)),
      applied,
      messages.filter(({ fits }) => fits).length,
    );
    if (transactions.length > 0 || messages.length < MESSAGES_ASKED) return transactions;
  }
  return [];
}

/** Hands over all of one transaction's changes, in terms of the link's tables, and keeps none. */
export async function readInBatches(
  session: Session,
  protocol: StreamProtocol,
  context: Context,
  applied: Lsn,
  { lsn, endLsn }: Transaction,
  take: (changes: Change[]) => Promise<void>,
): Promise<void> {
  const { slot, reader } = await openSlot(session, context, applied);
  const [changesOf, translate] = [changeReader(), protocol.translator?.(context)];
  let isWithin = false;
  const wantedOf = ({ data }: z.infer<typeof messageSchema>): Change[] => {
    const event = protocol.decode(data);
    if (event.kind === 'begin') isWithin = event.lsn === lsn;
    const changes = changesOf(event);
    return isWithin ? changes : [];
  };
  await session.transaction(async () => {
    const cursor = `declare messages no scroll cursor for select data from ${reader}($1, $2, null, variadic $3)`;
    await session.query(cursor, [slot, endLsn, protocol.options(context)]);
    for (let count = BATCH.firstMessages; ; ) {
      const messages = await session.rows(messageSchema, `fetch ${count} from messages`);
      if (messages.length === 0) return;
      const changes = messages.flatMap(wantedOf);
      await take(translate ? changes.flatMap(translate) : changes);
      const bytes = messages.reduce((sum, { data }) => sum + data.length, 0);
      count = Math.min(Math.ceil((count * BATCH.bytes) / bytes), 2 * count, BATCH.mostMessages);
    }
  }, 'rollback');
}

/**
 * The stream is read from a temporary copy of the slot, which goes with the session. Where no copy can be made, the slot itself
 * is peeked. Either way it does not move.
 */
async function openSlot(
  session: Session,
  { spec, snapshot }: Context,
  applied: Lsn,
): Promise<{ slot: string; reader: string; isCopy: boolean }> {
  const mayCopy = supports(session, 'slotCopies') && (snapshot.source?.freeSlots ?? 0) > 0;
  const copy = mayCopy ? await copySlot(session, spec.slotName, applied) : undefined;
  // SQL_ASCII may hold any bytes, and a conversion to UTF-8 would refuse them.
  if (snapshot.source?.encoding === 'SQL_ASCII') await session.script("set client_encoding = 'SQL_ASCII'");
  return copy
    ? { slot: copy, reader: 'pg_logical_slot_get_binary_changes', isCopy: true }
    : { slot: spec.slotName, reader: 'pg_logical_slot_peek_binary_changes', isCopy: false };
}

/** RDS opens the slot functions one by one. If it is the plugin that is refused, peeking the slot itself says so again. */
async function copySlot(session: Session, original: string, applied: Lsn): Promise<string | undefined> {
  const copy = `replorch_peek_${randomBytes(6).toString('hex')}`;
  const skipApplied =
    'select pg_replication_slot_advance(slot_name, $2) from pg_replication_slots where slot_name = $1 and confirmed_flush_lsn < $2';
  try {
    await session.query('select pg_copy_logical_replication_slot($1, $2, true)', [original, copy]);
    await session.query(skipApplied, [copy, applied]);
    return copy;
  } catch (error) {
    if (error instanceof DatabaseFailure && error.unavailable) return undefined;
    throw error;
  }
}

function blameStream(error: unknown): never {
  throw error instanceof DatabaseFailure && !error.transient ? new UnreadableStream(error.message, error.sqlState) : error;
}
