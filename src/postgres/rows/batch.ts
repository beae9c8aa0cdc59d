import { safeMessage } from '../../core/model/server-error.ts';
import type { Comparison } from './comparison.ts';
import { type Deadline, Stall } from './deadline.ts';
import { type Difference, differenceOf, only, repairablePart, sizeOf } from './difference.ts';
import { judge, needsFence, passFence, readAgain, type Verdict } from './fence/fence.ts';
import { judgeHotRows } from './fence/hot-rows.ts';
import type { StreamPosition } from './fence/stream-position.ts';
import { outlastWritersOrStall, UNFINISHED_WRITER } from './fence/writers.ts';
import { OBSTACLES } from './obstacles.ts';
import { untangle } from './repair/blockers.ts';
import { ENTANGLED_GROUP, inGroups, USUAL_GROUP } from './repair/groups.ts';
import { isCollision, type Outcome, type RowToRepair, repairRows } from './repair/repair-rows.ts';
import { type RowPair, readBothSides } from './row-versions.ts';
import type { Key } from './sql/keys.ts';

/** A difference that survived the fence. */
export interface Confirmed {
  /** Absent for rows with a NULL in the key. */
  pair?: RowPair;
  difference: Difference;
  /** Why it could not be repaired. */
  obstacle?: string;
}

/** What all batches of a slice share. */
export interface Workbench {
  comparison: Comparison;
  stream: StreamPosition;
  deadline: Deadline;
}

interface OpenKey {
  /** Fences through which the row did not hold still. */
  moves: number;
  /** Writes that were rejected, or after which it differed as much as before. */
  failures: number;
  /** It must be written together with the other entangled keys. */
  entangled: boolean;
  /** It was drawn in from elsewhere in the table, where the scan counts it if it stays wrong. */
  guest: boolean;
  evict?: boolean;
  written?: Confirmed;
  lastSize?: number;
  obstacle?: string;
}

const MOVES_UNTIL_HOT = 3;
const MOST_MOVES = 8;
const MOST_FAILURES = 3;

/** Takes a batch of candidate keys through the fence, round after round, until each is proved equal or different. */
export class Batch {
  /** Written, and then seen to be equal. These stand even if the batch stalls. */
  readonly repaired: Confirmed[] = [];
  readonly unrepaired: Confirmed[] = [];
  readonly #open = new Map<Key, OpenKey>();
  readonly #comparison: Comparison;
  readonly #stream: StreamPosition;
  readonly #deadline: Deadline;
  readonly #candidatesAhead: () => Promise<Key[]>;
  #held = false;
  #cutShort = false;
  /** A write was made without the proof that xmax gives, so a commit that the source does not show yet may be under it. */
  #wroteBlind = false;

  constructor({ comparison, stream, deadline }: Workbench, keys: Key[], candidatesAhead: () => Promise<Key[]>) {
    this.#comparison = comparison;
    this.#stream = stream;
    this.#deadline = deadline;
    this.#candidatesAhead = candidatesAhead;
    for (const key of keys) this.#open.set(key, { moves: 0, failures: 0, entangled: false, guest: false });
  }

  /** Returns false if it stopped for lack of time. It has then repaired some rows, and the next scan finds the rest. */
  async settle(): Promise<boolean> {
    while (this.#open.size > 0) {
      const differing = await this.#deadline.despiteLocks(() => this.#closeEqual());
      if (differing.length === 0) break;
      if (this.#cutShort && this.repaired.length > 0) return false;
      if (this.#held && Date.now() >= this.#deadline.at) throw new Stall(UNFINISHED_WRITER);
      await this.#deadline.despiteLocks(async () => this.#write(await this.#confirm(differing)));
    }
    return true;
  }

  async #closeEqual(): Promise<RowPair[]> {
    if (this.#wroteBlind) await outlastWritersOrStall(this.#comparison.source, this.#deadline);
    this.#wroteBlind = false;
    const pairs = await readBothSides(this.#comparison, [...this.#open.keys()]);
    for (const pair of pairs) if (!needsFence(this.#comparison, pair)) this.#record(pair.key, 'equal');
    return pairs.filter(({ key }) => this.#open.has(key));
  }

  /** Closes the keys that need no write, and returns the rest. */
  async #confirm(differing: RowPair[]): Promise<RowToRepair[]> {
    const comparison = this.#comparison;
    const pairs = differing.filter(({ key }) => this.#open.has(key));
    if (comparison.task.mode === 'prune') return this.#withKnown(pairs, (pair) => differenceOf(comparison, pair));

    const isHot = ({ key }: RowPair): boolean => (this.#open.get(key)?.moves ?? 0) >= MOVES_UNTIL_HOT;
    const [hot, calm] = [pairs.filter(isHot), pairs.filter((pair) => !isHot(pair))];
    const hotKeys = hot.map(({ key }) => key);
    const verdicts = await judgeHotRows(comparison, this.#stream, this.#deadline, hotKeys);
    const toRepair = this.#withKnown(hot, ({ key }) => verdicts.get(key));

    // The first round does not wait long for the source's writers, since most rows do not depend on them.
    const writersLimit = this.#held ? this.#deadline.at : 0;
    this.#held = false;
    const fenced = calm.length > 0 ? await passFence(comparison, this.#stream, calm, writersLimit) : [];
    // A write has its own read, under the lock. For a keyless table that one does not scan, so it needs this one too.
    const goesOn = ({ first }: RowToRepair): boolean => comparison.keyed && this.#mayWrite(first);
    const watched = fenced.filter((row) => !goesOn(row));
    const ready = fenced.filter(goesOn);
    for (const [place, now] of (await readAgain(comparison, watched)).entries()) {
      const row = watched[place];
      if (!row) continue;
      const verdict = judge(comparison, row, now);
      if (verdict !== 'differs') this.#record(now.key, verdict);
      else if (this.#mayWrite(now)) ready.push(row);
      else this.#giveUp(now, differenceOf(comparison, now));
    }
    return this.#unlessPaired([...toRepair, ...ready]);
  }

  /** A row that was changed since the pass that counted shows as a difference of the kind that this pass does not write. */
  #unlessPaired(rows: RowToRepair[]): RowToRepair[] {
    const comparison = this.#comparison;
    const isOfOtherKind = ({ difference }: Confirmed): boolean => sizeOf(only(comparison.policy.writable, difference)) === 0;
    if (!comparison.policy.countsFirst || !this.unrepaired.some(isOfOtherKind)) return rows;
    for (const { first } of rows) this.#giveUp(first, differenceOf(comparison, first), OBSTACLES.unpaired);
    return [];
  }

  #withKnown(pairs: RowPair[], differenceAt: (pair: RowPair) => Difference | undefined): RowToRepair[] {
    return pairs.flatMap((first): RowToRepair[] => {
      const known = differenceAt(first);
      const busy = !this.#comparison.keyed || (this.#open.get(first.key)?.moves ?? 0) >= MOST_MOVES;
      if (!known || sizeOf(known) === 0) this.#record(first.key, 'equal');
      else if (busy) this.#giveUp(first, known, OBSTACLES.tooBusy);
      else if (!this.#mayWrite(first, known)) this.#giveUp(first, known);
      else return [{ first, writers: 'unknown', known }];
      return [];
    });
  }

  #mayWrite(pair: RowPair, difference: Difference = differenceOf(this.#comparison, pair)): boolean {
    return (
      sizeOf(repairablePart(this.#comparison, pair, difference)) > 0 && (this.#open.get(pair.key)?.failures ?? 0) < MOST_FAILURES
    );
  }

  async #write(toRepair: RowToRepair[]): Promise<void> {
    const stateOf = ({ first }: RowToRepair): OpenKey | undefined => this.#open.get(first.key);
    // Deletions last: if the subscriber cannot store the source's keys, the first insert stops the repair before them.
    const ordered = toRepair.toSorted((one, other) => Math.sign(other.first.source.length) - Math.sign(one.first.source.length));
    const entangled = ordered.filter((row) => stateOf(row)?.entangled).map((row) => ({ ...row, evict: stateOf(row)?.evict }));
    const others = ordered.filter((row) => !stateOf(row)?.entangled);
    const firstOf = ({ first }: RowToRepair): RowPair => first;
    const blocked: Key[] = [];
    const groups = [...inGroups(others, USUAL_GROUP, firstOf), ...inGroups(entangled, ENTANGLED_GROUP, firstOf)];
    // Starting again costs a keyless table several scans.
    const limit = this.#comparison.keyed && !this.#cutShort ? this.#deadline.limit() : Number.POSITIVE_INFINITY;
    for (const group of groups) {
      if (Date.now() > limit) {
        this.#cutShort = true;
        break;
      }
      const lastTry = group.some((row) => stateOf(row)?.failures === MOST_FAILURES - 1);
      const outcomes = await this.#deadline.despiteLocks(() => repairRows(this.#comparison, group, lastTry));
      for (const outcome of outcomes) this.#recordWrite(outcome);
      for (const { pair, rejection } of outcomes) if (rejection && isCollision(rejection) && !lastTry) blocked.push(pair.key);
      const blind = !this.#comparison.source.facts.showsVersions || group.some(({ known }) => known);
      this.#wroteBlind ||= blind && this.#comparison.task.mode !== 'prune';
    }
    if (blocked.length > 0) await this.#entangle(blocked);
  }

  async #entangle(blocked: Key[]): Promise<void> {
    const { companions, evictions } = await untangle(this.#comparison, blocked, this.#candidatesAhead);
    for (const key of evictions) {
      if (!this.#open.has(key)) this.#open.set(key, { moves: 0, failures: 0, guest: true, entangled: true, evict: true });
    }
    for (const key of [...blocked, ...companions]) {
      this.#open.set(key, { moves: 0, failures: 0, guest: true, ...this.#open.get(key), entangled: true });
    }
  }

  #recordWrite({ pair, verdict, rejection }: Outcome): void {
    this.#record(pair.key, verdict);
    const state = this.#open.get(pair.key);
    if (!state || verdict !== 'differs') return;
    if (rejection) {
      state.failures++;
      state.obstacle = `the subscriber rejects some rows: ${safeMessage(rejection)}`;
      return;
    }
    if (state.evict) this.#open.delete(pair.key);
    const difference = repairablePart(this.#comparison, pair, differenceOf(this.#comparison, pair));
    // A second write covers a race with the first. If it is needed again, writing does not help.
    if (sizeOf(difference) >= (state.lastSize ?? Number.POSITIVE_INFINITY)) state.failures += MOST_FAILURES;
    state.lastSize = sizeOf(difference);
    state.written ??= { pair, difference };
    state.obstacle = OBSTACLES.notKept;
  }

  #record(key: Key, verdict: Verdict): void {
    const state = this.#open.get(key);
    if (!state) return;
    if (verdict === 'moving') state.moves++;
    if (verdict === 'held') this.#held = true;
    if (verdict !== 'equal') return;
    this.#open.delete(key);
    if (state.written) this.repaired.push(state.written);
  }

  #giveUp(pair: RowPair, difference: Difference, reason?: string): void {
    const state = this.#open.get(pair.key);
    this.#open.delete(pair.key);
    if (!state || state.guest) return;
    const onlyUnrepairableLeft = sizeOf(repairablePart(this.#comparison, pair, difference)) === 0;
    // A row of which only some columns could be filled counts once, as still differing.
    const isPartlyFilled = this.#comparison.keyed && difference.changed > 0;
    if (onlyUnrepairableLeft && state.written && !isPartlyFilled) this.repaired.push(state.written);
    this.unrepaired.push({ pair, difference, obstacle: onlyUnrepairableLeft ? undefined : (reason ?? state.obstacle) });
  }
}
