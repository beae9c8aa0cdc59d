import type { LinkSpec } from '../core/model/spec.ts';
import type { Credentials } from './credentials.ts';
import type { Fleet } from './fleet.ts';
import type { Detector } from './ports/detector.ts';
import type { Engine } from './ports/engine.ts';
import type { JobStore } from './ports/job-store.ts';
import type { Logger, Monitor } from './ports/monitor.ts';
import type { Registry } from './ports/registry.ts';
import type { EndpointOf, RowWorker } from './ports/row-worker.ts';
import type { WorkQueue } from './ports/work-queue.ts';

/** Everything that the use cases need. An entry point builds one. */
export interface Services {
  registry: Registry;
  fleet: Fleet;
  jobs: JobStore;
  credentials: Credentials;
  /** By the name that specs use. */
  engines: Record<string, Engine>;
  openRowWorker(endpointOf: EndpointOf): RowWorker;
  queue: WorkQueue;
  monitor: Monitor;
  detectors: Detector[];
  log: Logger;
  /** The time that links are judged by, in epoch milliseconds. Deadlines and leases go by the machine's own. */
  clock(): number;
  /** The hosts that a link's spec may name: see `isHostAllowed`. */
  allowedHosts: readonly string[];
  /** How many tables of one link may be verified or repaired at once. */
  jobLanes: number;
  /** The memory that one check may take, where that is fixed, as on Lambda. */
  memoryMegabytes?: number | undefined;
  /** Reports may quote a row's values. Only for a rehearsal, whose rows are its user's own and which keeps nothing. */
  showsValues?: boolean;
}

/** One call of a use case. */
export interface Call {
  /** Who is calling, for the events. */
  by: string;
  /** When the call must have ended, in epoch milliseconds. A lease taken for it ends then too. */
  deadline: number;
  /** The direction in which the caller saw the link. No lease is given if a cutover has turned it round since. */
  from?: LinkSpec['direction'];
}
