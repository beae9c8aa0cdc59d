import type { FleetEvent, LinkEvent } from '../../core/model/event.ts';
import type { Link, LinkSummary } from '../../core/model/link.ts';
import type { WorkingState } from '../../core/model/state.ts';
import { Failure } from '../failure.ts';

export class LeaseLost extends Failure {
  constructor(name: string) {
    super('conflict', 'lease-lost', `Another check has taken over ${name}. Try again.`);
  }
}

/** The lease was lost before it was ever held, so nothing was left half done. */
export class Outrun extends LeaseLost {}

export interface PageRequest {
  limit: number;
  cursor?: string | undefined;
}

export interface EventsRequest extends PageRequest {
  /** Older events are left out. In epoch milliseconds. */
  since?: number | undefined;
}

export interface Page<Item> {
  items: Item[];
  nextCursor?: string | undefined;
}

/** The right to change one link. Each method throws `LeaseLost` once another has taken it over. */
export interface Lease {
  readonly link: Link;
  /** With `until`, the lease ends then, unless it is saved again. */
  save(until?: number): Promise<void>;
  saveAndRelease(): Promise<void>;
  /** Lets go without storing anything. It does not throw: the lease ends by itself. */
  release(): Promise<void>;
  /** Forgets the link, with its events and jobs. */
  remove(): Promise<void>;
}

/** A link without what it knows of its tables, which is most of its size. */
export type BriefLink = Pick<Link, 'id' | 'locations'> & { state: WorkingState };

export interface Registry {
  /** False if the name is taken. */
  create(link: Link): Promise<boolean>;
  get(name: string): Promise<Link | undefined>;
  getBrief(name: string): Promise<BriefLink | undefined>;
  /** By name. */
  list(page: PageRequest): Promise<Page<LinkSummary>>;
  /**
   * The lease ends by itself at `until`, in epoch milliseconds. With `lazily`, the link is only read now, and the lease is
   * taken by its first write. That throws `Outrun` if another has taken the lease or stored the link in the meantime.
   */
  acquire(name: string, until: number, options?: { lazily?: boolean }): Promise<Lease | 'busy' | 'missing'>;
  /** Recording an event again under the same time and key replaces it. */
  record(link: Link, event: LinkEvent, key?: string): Promise<void>;
  /** Newest first. */
  events(link: Pick<Link, 'id'>, page: EventsRequest): Promise<Page<LinkEvent>>;
  /** Those of every link that exists, newest first. */
  fleetEvents(page: EventsRequest): Promise<Page<FleetEvent>>;
}
