import PQueue from 'p-queue';
import { digest } from '../core/model/digest.ts';
import type { LinkSummary } from '../core/model/link.ts';
import { describeError } from '../core/model/redact.ts';
import { checkLink } from '../supervisor/check.ts';
import { workLane } from '../supervisor/jobs/lane.ts';
import type { WorkQueue } from '../supervisor/ports/work-queue.ts';
import type { Services } from '../supervisor/services.ts';

/** Each takes a connection on two servers, which many links may share. */
const CHECKS_AT_ONCE = 24;
/** A check of a silent server waits for seconds and does little else. These have their own queue, and hold up no others. */
const UNREACHABLE_AT_ONCE = 64;
/** Checks are spread out so that each has about this long to itself, as far as the interval allows. */
const SPACING_MS = 100;
/** Several times what a full check takes for each table. */
const REST_MS_PER_TABLE = 1;
const LANES_AT_ONCE = 6;
/** Long enough for an approved table rewrite. */
const CHECK_LIMIT_MS = 15 * 60_000;
/** After this a lane gives its place to other links' jobs. */
const LANE_LIMIT_MS = 2 * 60_000;

/** What EventBridge and SQS are on AWS: a timer, and queues in this process. */
export class Scheduler implements WorkQueue {
  readonly #dispatches = new PQueue();
  readonly #checks = new PQueue({ concurrency: CHECKS_AT_ONCE });
  readonly #unreachable = new PQueue({ concurrency: UNREACHABLE_AT_ONCE });
  readonly #lanes = new PQueue({ concurrency: LANES_AT_ONCE });
  readonly #underWay = new Set<string>();
  /** Lanes that were asked for while under way. One may have been just ending, and the next check can be far off. */
  readonly #again = new Set<string>();
  readonly #due = new Set<NodeJS.Timeout>();
  readonly #stopping = new AbortController();
  #services: Services | undefined;
  #timer: NodeJS.Timeout | undefined;

  start(services: Services, intervalSeconds: number): void {
    this.#services = services;
    this.#lanes.concurrency = Math.max(LANES_AT_ONCE, services.jobLanes);
    const intervalMs = intervalSeconds * 1000;
    const dispatch = (): void => this.#submit(this.#dispatches, 'dispatch', () => this.#dispatch(services, intervalMs));
    this.#timer = setInterval(dispatch, intervalMs);
    dispatch();
  }

  async check(name: string): Promise<void> {
    this.#check(this.#checks, name);
  }

  async work(name: string, lane: number): Promise<void> {
    const what = `lane ${lane} of ${name}`;
    if (this.#underWay.has(what)) this.#again.add(what);
    this.#submit(this.#lanes, what, (services) =>
      workLane(services, name, lane, Date.now() + LANE_LIMIT_MS, this.#stopping.signal),
    );
  }

  /** Starts nothing more, and waits for what is running. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    clearInterval(this.#timer);
    for (const timer of this.#due) clearTimeout(timer);
    const queues = [this.#dispatches, this.#checks, this.#unreachable, this.#lanes];
    for (const queue of queues) queue.clear();
    await Promise.all(queues.map((queue) => queue.onIdle()));
  }

  async #dispatch({ fleet, clock }: Services, intervalMs: number): Promise<void> {
    const links = await fleet.all();
    if (this.#stopping.signal.aborted) return;
    const windowMs = Math.min(intervalMs, (links.length - 1) * SPACING_MS);
    for (const link of links.filter((each) => !isResting(each, clock()))) {
      const timer = setTimeout(() => {
        this.#due.delete(timer);
        this.#check(isUnreachable(link) ? this.#unreachable : this.#checks, link.name);
      }, phaseOf(link) * windowMs);
      this.#due.add(timer);
    }
  }

  #check(queue: PQueue, name: string): void {
    this.#submit(queue, `check of ${name}`, (services) => checkLink(services, name, Date.now() + CHECK_LIMIT_MS));
  }

  #submit(queue: PQueue, what: string, task: (services: Services) => Promise<unknown>): void {
    const services = this.#services;
    if (!services || this.#stopping.signal.aborted || this.#underWay.has(what)) return;
    this.#underWay.add(what);
    queue
      .add(() => task(services))
      .catch((error) => services.log.error(`the ${what} failed`, { error: describeError(error) }))
      .finally(() => {
        this.#underWay.delete(what);
        if (this.#again.delete(what)) this.#submit(queue, what, task);
      });
  }
}

/** From 0 to 1. It goes by the name, so that a link's checks stay an interval apart while other links come and go. */
function phaseOf({ name }: LinkSummary): number {
  return Number.parseInt(digest(name).slice(0, 8), 16) / 2 ** 32;
}

/** While tables are being copied, every check is a full one. Those of a large link would otherwise leave no time for the copy. */
function isResting({ status, checkedAt, tableCount }: LinkSummary, now: number): boolean {
  return status === 'copying' && now - Date.parse(checkedAt) < tableCount * REST_MS_PER_TABLE;
}

function isUnreachable({ findingCodes }: LinkSummary): boolean {
  return findingCodes.includes('source-unreachable') || findingCodes.includes('subscriber-unreachable');
}
