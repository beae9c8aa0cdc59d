import * as z from 'zod';
import { DIFFERENCE_KINDS, type RowProgress } from '../../core/model/row-task.ts';
import { Batch } from './batch.ts';
import type { Comparison } from './comparison.ts';
import { type Deadline, Stall } from './deadline.ts';
import { NO_DIFFERENCE, sizeOf } from './difference.ts';
import { StreamPosition } from './fence/stream-position.ts';
import { Ledger } from './ledger.ts';
import { NullKeyRows } from './null-keys.ts';
import { ENTANGLED_GROUP } from './repair/groups.ts';
import { BucketScanner } from './scan/by-bucket.ts';
import { LookupScanner } from './scan/by-lookup.ts';
import { ordersAgree, RangeScanner } from './scan/by-range.ts';
import { withEscapedBound } from './scan/key-ranges.ts';
import type { Cursor, Scanner } from './scan/scanner.ts';
import { provedInOneScan } from './scan/whole-table.ts';
import type { Key } from './sql/keys.ts';
import type { Throttle } from './throttle.ts';

const MOST_PASSES = 5;
/** Candidates are gathered for this share of the time that is left, so that a lagging stream still has time to catch up. */
const GATHERING_SHARE = 0.25;
const LONGEST_GATHERING_MS = 5000;
const STILL_FINDING = `each of ${MOST_PASSES} passes over the table found more rows to repair, so something else may be writing to the subscriber`;

/** One slice of the work on a table: scan for candidates, settle them, move the cursor, and again. */
export class Slice {
  readonly #comparison: Comparison;
  readonly #deadline: Deadline;
  readonly #throttle: Throttle;
  readonly #stream: StreamPosition;
  readonly #scanner: Scanner;

  constructor(comparison: Comparison, deadline: Deadline, throttle: Throttle) {
    this.#comparison = comparison;
    this.#deadline = deadline;
    this.#throttle = throttle;
    this.#stream = new StreamPosition(comparison.source.session, comparison.task.slotName, deadline);
    if (!comparison.keyed) this.#scanner = new BucketScanner(comparison);
    else this.#scanner = ordersAgree(comparison) ? new RangeScanner(comparison) : new LookupScanner(comparison);
  }

  async run(previous: RowProgress | undefined): Promise<RowProgress> {
    const ledger = new Ledger(this.#comparison, previous, this.#scanner.start, await this.#snapshot());
    const { cursor } = ledger.state;
    if (cursor) ledger.state.cursor = await withEscapedBound(this.#comparison[cursor.walking], cursor);
    try {
      const rows = previous?.checkpoint ? undefined : await this.#deadline.despiteLocks(() => provedInOneScan(this.#comparison));
      if (rows !== undefined) ledger.advance(undefined, rows);
      let batchMs: number;
      do {
        const started = Date.now();
        if (ledger.state.cursor) await this.#settleNextBatch(ledger, ledger.state.cursor);
        await this.#throttle.rest(this.#deadline.at);
        const finished = ledger.state.cursor ? undefined : await this.#endPass(ledger);
        if (finished) return finished;
        batchMs = Date.now() - started;
      } while (Date.now() + batchMs / 2 < this.#deadline.at && !ledger.hasKeysWanted());
      return ledger.unfinished();
    } catch (error) {
      if (error instanceof Stall) return ledger.unfinished(error.message);
      throw error;
    }
  }

  async #settleNextBatch(ledger: Ledger, from: Cursor): Promise<void> {
    const gatherUntil = Date.now() + Math.min(LONGEST_GATHERING_MS, (this.#deadline.at - Date.now()) * GATHERING_SHARE);
    const candidates: Key[] = [];
    let cursor: Cursor | undefined = from;
    let rows = 0;
    do {
      const at: Cursor = cursor;
      const step = await this.#deadline.despiteLocks(() => this.#scanner.step(at));
      for (const key of step.candidates) candidates.push(key);
      rows += step.rows;
      cursor = step.next;
    } while (cursor && candidates.length > 0 && candidates.length < this.#scanner.batchSize() && Date.now() < gatherUntil);

    const workbench = { comparison: this.#forPass(ledger), stream: this.#stream, deadline: this.#deadline };
    const batch = new Batch(workbench, candidates, () => this.#candidatesFrom(cursor));
    try {
      if (!(await batch.settle())) return;
    } finally {
      ledger.add('repaired', batch.repaired);
    }
    ledger.add('unrepaired', batch.unrepaired);
    ledger.advance(cursor, rows);
  }

  /** A policy that counts first writes one kind of difference, and only while the table shows no other. */
  #forPass({ state: { writes, unrepaired } }: Ledger): Comparison {
    const { policy } = this.#comparison;
    if (!policy.countsFirst) return this.#comparison;
    const writable = policy.writable.filter((kind) => kind === writes && unrepaired[kind] === sizeOf(unrepaired));
    return { ...this.#comparison, policy: { ...policy, writable } };
  }

  async #candidatesFrom(from: Cursor | undefined): Promise<Key[]> {
    const limit = Date.now() + LONGEST_GATHERING_MS;
    const found: Key[][] = [];
    for (let cursor = from, count = 0; cursor && count < ENTANGLED_GROUP.rows && Date.now() < limit; ) {
      const step = await this.#scanner.step(cursor);
      found.push(step.candidates);
      count += step.candidates.length;
      cursor = step.next;
    }
    return found.flat();
  }

  async #endPass(ledger: Ledger): Promise<RowProgress | undefined> {
    const { mode, stale } = this.#comparison.task;
    const { policy } = this.#comparison;
    const deletes = policy.writable.includes('extra');
    const nullKeyRows = new NullKeyRows(this.#comparison);
    const extra = await this.#deadline.despiteLocks(() => (deletes ? nullKeyRows.deleteSome() : nullKeyRows.count()));
    if (deletes && extra > 0) {
      ledger.add('repaired', [{ difference: { ...NO_DIFFERENCE, extra } }]);
      return undefined;
    }
    // A stale row can equal one whose INSERT is still queued. Wait for apply, so that the duplicate-key error comes
    // before the table is trusted.
    if (stale && mode === 'repair') await this.#stream.catchUp();
    // Only now: a slice that stalls above comes here again, and would count them twice.
    ledger.add('unrepaired', [{ difference: { ...NO_DIFFERENCE, extra } }]);

    const { repairedInPass, unrepaired, pass, snapshot, writes } = ledger.state;
    if (policy.countsFirst && !writes) {
      const soleKind = DIFFERENCE_KINDS.find((kind) => unrepaired[kind] > 0 && unrepaired[kind] === sizeOf(unrepaired));
      if (soleKind && policy.writable.includes(soleKind)) {
        ledger.beginNextPass(this.#scanner.start, await this.#snapshot(), soleKind);
        return undefined;
      }
    }
    if (!repairedInPass || mode === 'prune') return ledger.finished();
    // An update of its key can carry a wrong row behind the cursor, and a row that was rejected may fit now that others
    // are repaired. Only a pass that repairs nothing rules both out.
    const now = await this.#snapshot();
    if (now === snapshot && sizeOf(unrepaired) === 0) return ledger.finished();
    if (pass >= MOST_PASSES) return ledger.finished(STILL_FINDING);
    ledger.beginNextPass(this.#scanner.start, now);
    return undefined;
  }

  /** Only its end, which moves whenever a later transaction ends, and the number of those still open: the whole can be long. */
  #snapshot(): Promise<string> {
    const query = `select concat(txid_snapshot_xmax(now), ':', (select count(*) from txid_snapshot_xip(now))) from txid_current_snapshot() now`;
    return this.#comparison.source.session.value(z.string(), query);
  }
}
