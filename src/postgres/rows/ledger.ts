import { DIFFERENCE_KINDS, type DifferenceKind, NO_ROWS, type RowCounts, type RowProgress } from '../../core/model/row-task.ts';
import type { Confirmed } from './batch.ts';
import { type Checkpoint, loadCheckpoint, storedCheckpoint } from './checkpoint.ts';
import type { Comparison } from './comparison.ts';
import { countedPart, type Difference, NO_DIFFERENCE, sizeOf, sum } from './difference.ts';
import { OBSTACLES } from './obstacles.ts';
import type { RowPair } from './row-versions.ts';
import { sampleOf } from './samples.ts';
import type { Cursor } from './scan/scanner.ts';

const MOST_SAMPLES = 10;
const NEARLY_DONE = 0.99;

interface Sample {
  key: RowCounts['sampleKeys'][number];
  kind: DifferenceKind | null;
}

/** What has been established about a table, and the RowProgress that carries it from slice to slice. */
export class Ledger {
  readonly state: Checkpoint;
  readonly #comparison: Comparison;
  /** By the key as JSON, since a later pass finds a row again. */
  readonly #samples: Map<string, Sample>;
  /** What was reported last. An ANALYZE between two slices changes the estimate of the rows, and progress must not go back. */
  readonly #fraction: number;
  #rows: number;

  constructor(comparison: Comparison, previous: RowProgress | undefined, start: Cursor, snapshot: string) {
    const stored = loadCheckpoint(previous);
    const resumable = stored && (stored.cursor === null || stored.cursor.method === start.method);
    this.state = resumable ? stored : { ...freshPass(start, snapshot), pass: 1, repaired: stored?.repaired ?? NO_DIFFERENCE };
    this.#comparison = comparison;
    this.#rows = resumable ? (previous?.counts.rows ?? 0) : 0;
    this.#fraction = resumable ? (previous?.fraction ?? 0) : 0;
    const { sampleKeys, sampleKinds } = previous?.counts ?? NO_ROWS;
    this.#samples = new Map(sampleKeys.map((key, place) => [JSON.stringify(key), { key, kind: sampleKinds?.[place] ?? null }]));
  }

  hasKeysWanted(): boolean {
    return this.#samples.size >= (this.#comparison.task.keysWanted ?? Number.POSITIVE_INFINITY);
  }

  advance(cursor: Cursor | undefined, rows: number): void {
    this.state.cursor = cursor ?? null;
    if (this.state.pass === 1) this.#rows += rows;
  }

  beginNextPass(start: Cursor, snapshot: string, writes?: Checkpoint['writes']): void {
    Object.assign(this.state, freshPass(start, snapshot), { pass: this.state.pass + 1, writes });
  }

  add(kind: 'repaired' | 'unrepaired', found: Confirmed[]): void {
    for (const { pair, difference, obstacle } of found) {
      if (sizeOf(difference) === 0) continue;
      this.state[kind] = sum(this.state[kind], difference);
      this.state.repairedInPass ||= kind === 'repaired';
      this.state.obstacle ??= obstacle ?? null;
      const hasRoom = this.#comparison.task.keysWanted !== undefined || this.#samples.size < MOST_SAMPLES;
      if (pair && hasRoom) this.#addSample(pair, countedPart(this.#comparison, difference));
    }
  }

  unfinished(waitingFor?: string): RowProgress {
    const { cursor, pass } = this.state;
    const scanned = pass === 1 && cursor ? this.#rows / Math.max(1, this.#comparison.source.facts.estimatedRows) : 1;
    const fraction = Math.min(NEARLY_DONE, Math.max(this.#fraction, scanned));
    const progress = { counts: this.#counts(), fraction, done: false, equal: false };
    return { ...progress, checkpoint: storedCheckpoint(this.state), ...(waitingFor && { waitingFor }) };
  }

  /** `suspicion` is a reason why the rows are not proved equal even if nothing is known to differ. */
  finished(suspicion?: string): RowProgress {
    const left = countedPart(this.#comparison, this.state.unrepaired);
    const equal = sizeOf(left) === 0 && !suspicion;
    const reasons = equal ? [] : [this.state.obstacle ?? suspicion, ...this.#reasonsForKeeping(left)];
    const obstacle = [...new Set(reasons)].filter(Boolean).join('; ');
    if (equal && sizeOf(this.state.repaired) === 0) this.#samples.clear(); // They are of rows whose change is ignored.
    return { counts: this.#counts(), fraction: 1, done: true, equal, ...(obstacle && { obstacle }) };
  }

  #reasonsForKeeping(left: Difference): string[] {
    const { task, policy } = this.#comparison;
    const { missing, extra } = this.state.unrepaired;
    const reasons: string[] = [];
    if (task.mode === 'repair' && !task.mayDelete && left.extra > 0) reasons.push(OBSTACLES.extraKept);
    if (task.mode === 'repair' && policy.countsFirst && missing > 0 && extra > 0) reasons.push(OBSTACLES.unpaired);
    if (policy.onlyNulls && left.changed > 0 && !this.state.obstacle) reasons.push(OBSTACLES.valuesKept);
    return reasons;
  }

  #counts(): RowCounts {
    const { repaired, unrepaired } = this.state;
    const found = sum(repaired, countedPart(this.#comparison, unrepaired));
    const samples = [...this.#samples.values()];
    const sampleKeys = samples.map(({ key }) => key);
    const sampleKinds = samples.length > 0 && { sampleKinds: samples.map(({ kind }) => kind) };
    return { rows: this.#rows, ...found, repaired: sizeOf(repaired), sampleKeys, ...sampleKinds };
  }

  #addSample(pair: RowPair, counted: Difference): void {
    const kind = DIFFERENCE_KINDS.find((each) => counted[each] > 0);
    const key = kind && sampleOf(this.#comparison, pair);
    if (kind && key) this.#samples.set(JSON.stringify(key), { key, kind });
  }
}

function freshPass(cursor: Cursor, snapshot: string): Omit<Checkpoint, 'pass' | 'repaired'> {
  return { cursor, snapshot, repairedInPass: false, unrepaired: NO_DIFFERENCE, obstacle: null };
}
