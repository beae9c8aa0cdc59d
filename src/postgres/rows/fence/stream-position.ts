import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { lsnValue } from '../../../core/model/lsn.ts';
import type { Session } from '../../session.ts';
import { walPosition, walWriterDelayMs } from '../../wal-positions.ts';
import { type Deadline, poll, Stall } from '../deadline.ts';

const lsn = z.string().transform(lsnValue);

const positionSchema = z.object({
  snapshot: z.string(),
  inserted: lsn,
  flushed: lsn,
  confirmed: lsn.nullable(),
  pageBytes: z.coerce.bigint(),
  segmentBytes: z.coerce.bigint(),
  walWriterDelayMs: z.number(),
});
type Position = z.infer<typeof positionSchema>;

const positionQuery = (source: Session): string => `
  select txid_current_snapshot()::text as snapshot,
    ${walPosition(source, 'insertPosition')}::text as inserted,
    ${walPosition(source, 'flushPosition')}::text as flushed,
    (select confirmed_flush_lsn::text from pg_replication_slots where slot_name = $1) as confirmed,
    current_setting('wal_block_size') as "pageBytes", pg_size_bytes(current_setting('wal_segment_size')) as "segmentBytes",
    ${walWriterDelayMs(source)} as "walWriterDelayMs"`;

const PAGE_HEADER_BYTES = 24n;
const SEGMENT_HEADER_BYTES = 40n;
/** An asynchronous commit reaches the disk within three rounds of the WAL writer. The other two are margin. */
const WAL_WRITER_ROUNDS = 5;
/** A stream that always lags by more than a slice could never be waited out within one, so a moving one gets overtime. */
const LONGEST_OVERTIME_MS = 45_000;
const STANDSTILL_MS = 1500;

/** On a fresh page the insert position lies behind the page's header, where no record ends and so no stream ever stands. */
export function endOfLastRecord(inserted: bigint, pageBytes: bigint, segmentBytes: bigint): bigint {
  if (inserted % segmentBytes === SEGMENT_HEADER_BYTES) return inserted - SEGMENT_HEADER_BYTES;
  return inserted % pageBytes === PAGE_HEADER_BYTES ? inserted - PAGE_HEADER_BYTES : inserted;
}

/** Tells from the source's slot how far the subscriber has applied. */
export class StreamPosition {
  readonly #source: Session;
  readonly #slotName: string | undefined;
  readonly #deadline: Deadline;
  #appliedSnapshot: string | undefined;

  constructor(source: Session, slotName: string | undefined, deadline: Deadline) {
    this.#source = source;
    this.#slotName = slotName;
    this.#deadline = deadline;
  }

  /** Returns once the subscriber has applied every transaction that the source shows now. With no stream, nothing is on its way. */
  async catchUp(): Promise<void> {
    if (this.#slotName === undefined) return;
    const start = await this.#read();
    if (start.snapshot === this.#appliedSnapshot) return; // No transaction has ended since the last wait.
    // An asynchronous commit shows before it is written, and without the insert position only time tells that it has been.
    const isExact = this.#source.can('insertPosition');
    if (!isExact) await sleep(WAL_WRITER_ROUNDS * start.walWriterDelayMs);
    let target = endOfLastRecord((isExact ? start : await this.#read()).inserted, start.pageBytes, start.segmentBytes);
    let quiet = { since: Date.now(), flushed: start.flushed };
    const [started, limit] = [Date.now(), this.#deadline.limit()];
    let advanced = { at: started, confirmed: start.confirmed };
    await poll(Number.POSITIVE_INFINITY, async () => {
      const askedAt = Date.now();
      const { snapshot, flushed, confirmed, walWriterDelayMs } = await this.#read();
      if (confirmed === null) throw new Stall(`the slot ${this.#slotName}, which the source does not have`);
      if (flushed !== quiet.flushed || snapshot !== start.snapshot) quiet = { since: Date.now(), flushed };
      // An idle source leaves records that are no commit (page pruning, an open transaction) unflushed, and so unsent,
      // for up to 15 s. What the WAL writer has left alone for this long holds no commit.
      if (askedAt - quiet.since > WAL_WRITER_ROUNDS * walWriterDelayMs && flushed < target) target = flushed;
      if (confirmed >= target) return true;

      if (confirmed !== advanced.confirmed) advanced = { at: askedAt, confirmed };
      const arrival = askedAt + ((askedAt - started) * Number(target - confirmed)) / Number(confirmed - (start.confirmed ?? 0n));
      const isOnItsWay = askedAt - advanced.at < STANDSTILL_MS && arrival < this.#deadline.at + LONGEST_OVERTIME_MS;
      if (askedAt >= limit && !isOnItsWay) throw new Stall("the subscriber to apply the source's latest changes");
      return false;
    });
    this.#appliedSnapshot = start.snapshot;
  }

  async #read(): Promise<Position> {
    return positionSchema.parse((await this.#source.query(positionQuery(this.#source), [this.#slotName])).rows[0]);
  }
}
