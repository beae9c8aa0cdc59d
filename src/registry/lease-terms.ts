import type { Condition } from '../supervisor/ports/registry-table.ts';
import { shortId } from './items.ts';

/** Covers the difference between two holders' clocks, and the write that ends a call. */
const GRACE_MS = 5000;
const RELEASE_AGAIN_MS = 1000;

export interface LeaseAttributes {
  leaseHolder: string;
  leaseUntil: number;
}

/** Says when a lease may be taken. TTL deletes "within a few days", so a lease compares the time itself. */
export class LeaseTerms {
  readonly #process = shortId();
  readonly #soleProcess: boolean;

  /** With `soleProcess`, the caller knows that no other process uses the table, so any other's lease is a dead one's. */
  constructor(soleProcess: boolean) {
    this.#soleProcess = soleProcess;
  }

  offer(until: number): LeaseAttributes {
    return { leaseHolder: `${this.#process}/${shortId()}`, leaseUntil: until + GRACE_MS };
  }

  /** What `free` asks of the table, for an item that has been read. */
  isFree({ leaseHolder, leaseUntil }: { leaseHolder?: string | undefined; leaseUntil: number }): boolean {
    return leaseUntil < Date.now() || (this.#soleProcess && !leaseHolder?.startsWith(this.#process));
  }

  /** It also holds for the holder itself, because the SDK repeats a request whose answer was lost. */
  free(offer: LeaseAttributes): Condition {
    const ofDeadProcess = { leaseUntil: { exists: true }, leaseHolder: { lacksPrefix: this.#process } };
    return [{ leaseUntil: { below: Date.now() } }, ...heldBy(offer), ...(this.#soleProcess ? [ofDeadProcess] : [])];
  }

  /**
   * Never throws, since a lease ends by itself. A sole process lives on and takes long leases, so it keeps trying: a link
   * would otherwise go unchecked for many minutes after a full disk has room again.
   */
  async letGo(offer: LeaseAttributes, release: () => Promise<unknown>): Promise<void> {
    await release().catch(() => {
      if (this.#soleProcess && Date.now() < offer.leaseUntil)
        setTimeout(() => this.letGo(offer, release), RELEASE_AGAIN_MS).unref();
    });
  }
}

/** Holds while nobody has taken the lease or stored the item since it was `seen`, and from then on for the one who did. */
export function unchangedOrHeldBy(seen: { revision: string; leaseUntil: number }, offer: LeaseAttributes): Condition {
  return [{ revision: { is: seen.revision }, leaseUntil: { is: seen.leaseUntil } }, ...heldBy(offer)];
}

export function heldBy({ leaseHolder }: LeaseAttributes): Condition {
  return [{ leaseHolder: { is: leaseHolder } }];
}
