import type { Role } from '../core/model/snapshot.ts';
import { DatabaseFailure, TooBusy } from '../supervisor/failure.ts';
import { afterWaiting } from '../supervisor/patience.ts';
import type { Access } from '../supervisor/ports/engine.ts';
import type { Driver } from './driver.ts';
import { Session, type SessionOptions } from './session.ts';
import { unfitVersion } from './unfit-version.ts';

/** Left for the caller to store what it has and answer. */
const WRAP_UP_MS = 1500;

/** One session for each role, opened when first needed and all ended by the deadline. */
export class Connections {
  readonly access: Access;
  /** Tells this link's sessions from any other's in pg_stat_activity. */
  readonly applicationName: string;
  readonly #driver: Pick<Driver, 'refusesVersion'>;
  readonly #byRole = new Map<Role, Promise<Session>>();
  readonly #open = new Set<Session>();
  readonly #timer: NodeJS.Timeout;
  readonly #stopCounting: () => void;
  #hasWaited = false;
  #wasTooBusy = false;
  #closed = false;

  constructor(access: Access, driver: Pick<Driver, 'refusesVersion'>) {
    this.#driver = driver;
    this.access = access;
    this.applicationName = `replorch:${access.linkId}`;
    // Unless the servers had half of the time, running out of it says nothing about them.
    this.#stopCounting = afterWaiting(this.remainingMs / 2, () => {
      this.#hasWaited = true;
    });
    this.#timer = setTimeout(() => {
      this.#wasTooBusy = !this.#hasWaited;
      return this.close();
    }, this.remainingMs);
  }

  get remainingMs(): number {
    return this.access.deadline - WRAP_UP_MS - Date.now();
  }

  /** A server that could not be reached is not waited for again. A refused login may be tried with a newer secret. */
  async use<Result>(role: Role, work: (session: Session) => Promise<Result>): Promise<Result> {
    const opening = this.#byRole.get(role) ?? this.#connect(role, {});
    this.#byRole.set(role, opening);
    const session = await opening.catch((error: unknown) => {
      if (error instanceof DatabaseFailure && error.loginRejected) this.#byRole.delete(role);
      return this.#fail(error);
    });
    return work(session).catch((error: unknown) => this.#fail(error));
  }

  /** A session of its own, for work that leaves state behind. */
  async apart<Result>(role: Role, options: SessionOptions, work: (session: Session) => Promise<Result>): Promise<Result> {
    const session = await this.#connect(role, options);
    try {
      return await work(session);
    } finally {
      this.#open.delete(session);
      await session.close();
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.#stopCounting();
    const sessions = [...this.#open];
    this.#open.clear();
    await Promise.all(sessions.map((session) => session.close()));
  }

  #fail(error: unknown): never {
    throw this.#wasTooBusy && error instanceof DatabaseFailure ? new TooBusy() : error;
  }

  async #connect(role: Role, options: SessionOptions): Promise<Session> {
    const outOfTime = new DatabaseFailure('the call ran out of time');
    if (this.#closed) throw outOfTime;
    const session = await Session.open(await this.access.endpoint(role), { applicationName: this.applicationName, ...options });
    const refusal = this.#closed ? outOfTime : unfitVersion(session, role === 'subscriber' ? role : 'source', this.#driver);
    if (!refusal) {
      this.#open.add(session);
      return session;
    }
    await session.close();
    throw refusal;
  }
}
