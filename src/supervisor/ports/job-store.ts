import type { Job, OrderedJob, TableWork } from '../../core/model/job.ts';

/** The right to work on one share of a link's tables. */
export interface LaneLease {
  /** Moves its end. False if another has taken it over. */
  extend(until: number): Promise<boolean>;
  release(): Promise<void>;
}

export interface JobStore {
  put(linkId: string, job: OrderedJob): Promise<void>;
  get(linkId: string, jobId: string): Promise<Job | undefined>;
  /** Without its tables' work, which is most of what a large job takes to read. */
  getOrder(linkId: string, jobId: string): Promise<OrderedJob | undefined>;
  /** The ids of the newest jobs, newest first. */
  recent(linkId: string, limit: number): Promise<string[]>;
  saveWork(linkId: string, jobId: string, work: TableWork): Promise<void>;
  acquireLane(linkId: string, lane: number, until: number): Promise<LaneLease | undefined>;
}
