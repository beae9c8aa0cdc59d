import type { Side } from '../../core/model/snapshot.ts';
import type { EndpointOf } from '../../supervisor/ports/row-worker.ts';
import { Session } from '../session.ts';

const SESSION = { applicationName: 'replorch rows', statementTimeoutMs: 60_000 };
/** With row_security off, a policy that would hide rows is an error. One core of each server is all that a job takes. */
const SETTINGS = `set row_security = off; set max_parallel_workers_per_gather = 0; set work_mem = '16MB';
  reset enable_seqscan; reset enable_bitmapscan`;

/** A session on each side. Logging in and filling its catalog caches takes several times as long as verifying a small table. */
export class RowSessions {
  readonly #endpointOf: EndpointOf;
  #opened: readonly [source: Promise<Session>, subscriber: Promise<Session>] | undefined;

  constructor(endpointOf: EndpointOf) {
    this.#endpointOf = endpointOf;
  }

  async use<Result>(work: (source: Session, subscriber: Session) => Promise<Result>): Promise<Result> {
    try {
      this.#opened ??= [this.#open('source'), this.#open('subscriber')];
      const [source, subscriber] = await Promise.all(this.#opened);
      await Promise.all([
        source.script(`${SETTINGS}; set default_transaction_read_only = on`),
        // A subscriber's database is often read-only by default, to keep applications from writing to it.
        subscriber.script(`${SETTINGS}; set default_transaction_read_only = off`),
      ]);
      return await work(source, subscriber);
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  async close(): Promise<void> {
    const opened = this.#opened ?? [];
    this.#opened = undefined;
    await Promise.allSettled(opened.map(async (session) => (await session).close()));
  }

  async #open(side: Side): Promise<Session> {
    return Session.open(await this.#endpointOf(side), SESSION);
  }
}
