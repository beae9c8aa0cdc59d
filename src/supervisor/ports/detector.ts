import type { Finding } from '../../core/model/finding.ts';
import type { Link } from '../../core/model/link.ts';
import type { Side } from '../../core/model/snapshot.ts';
import type { LinkSpec } from '../../core/model/spec.ts';
import type { Status } from '../../core/model/status.ts';

export interface SickLink {
  spec: LinkSpec;
  status: Status;
  findings: readonly Finding[];
  /** When rows were first seen not to flow, in epoch milliseconds. */
  since: number;
  /** The host, port and database of each side, where they are known. */
  locations: Link['locations'];
  subscriptionOid?: number | undefined;
}

/** Knows what the catalogs do not, such as the text of an apply error. What it says is shown, and never causes an action. */
export interface Detector {
  readonly name: string;
  /** Its answers never hold a row's values. Any other detector is asked only for a live answer to a role that may repair. */
  readonly quotesNoRows?: boolean;
  /** The error behind a stall, if it can find one. Of several answers, the earliest detector's is shown. */
  explain(link: SickLink, signal: AbortSignal): Promise<string | undefined>;
}

/** One or more lines of a server's log. */
export interface LogChunk {
  /** Tells apart the servers that share a log, whose process ids overlap. */
  stream: string;
  text: string;
}

export interface LogQuery {
  /** In epoch milliseconds. */
  from: number;
  to: number;
  /** Lines without these words, or from a client's session if `background`, may be left out. */
  only: 'background' | string[];
}

/** Where the log detector gets a server's log from. */
export interface LogSource {
  readonly name: string;
  /** Oldest first. Empty if it has no log of that side. */
  read(link: SickLink, side: Side, query: LogQuery, signal: AbortSignal): Promise<LogChunk[]>;
}
