import type { Link } from '../../core/model/link.ts';
import type { Status } from '../../core/model/status.ts';

/** Tells people and metrics what ticks conclude. An error from it is logged and never fails a tick. */
export interface Monitor {
  /** After every tick. `link.report` is its conclusion. */
  checked(link: Link): Promise<void>;
  /** Once for each change of status, and for a release by `releaseAtBytes`, which may leave a paused link's status as it was. */
  statusChanged(link: Link, from: Status): Promise<void>;
}

/** Messages and fields must hold no password. */
export interface Logger {
  info(message: string, fields?: Record<string, unknown>): void;
  error(message: string, fields?: Record<string, unknown>): void;
}
