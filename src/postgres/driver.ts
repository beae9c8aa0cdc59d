import type { Context } from '../core/model/context.ts';
import type { Dialect } from '../core/model/dialect.ts';
import type { Finding } from '../core/model/finding.ts';
import type { Lsn } from '../core/model/lsn.ts';
import type { Publication, PublishedTable, Role, Side, SubscriberState } from '../core/model/snapshot.ts';
import type { LinkSpec } from '../core/model/spec.ts';
import type { Versioned } from '../core/model/versions.ts';
import type { Connections } from './connections.ts';
import type { Probe, Subject } from './doctor/probe.ts';
import type { Secrets } from './operations.ts';
import type { Session } from './session.ts';
import type { StreamProtocol } from './stream/events.ts';

/** What differs between engines. Everything else in this folder serves them all. */
export interface Driver {
  dialect: Dialect;
  protocol: StreamProtocol;
  /** Why this engine cannot be used on a server of this version, if it cannot. */
  refusesVersion?(server: Versioned): string | undefined;
  /** With it, a version of all the catalogs that the structure and the published tables are read from. */
  readPublication(session: Session, spec: LinkSpec): Promise<{ publication: Publication | undefined; catalogVersion: string }>;
  /** Read first, at every observation, as the snapshot's `details`. */
  readSourceDetails?(session: Session, spec: LinkSpec): Promise<unknown>;
  /** Leaves out the tables with the OIDs that are `known`. */
  readPublished(session: Session, spec: LinkSpec, known: number[]): Promise<PublishedTable[]>;
  readSubscriber(session: Session, spec: LinkSpec): Promise<Omit<SubscriberState, 'structure' | 'catalogVersion'>>;
  /** Where the last transaction that the subscriber applied ends. */
  readApplied(session: Session, context: Context): Promise<Lsn>;
  /** A query for a position before which every commit has been applied, and who is to ask it. It must not lag. */
  appliedPosition(spec: LinkSpec): { role: Role; query: (session: Session) => string };
  /** The connection strings that its statements have placeholders for. */
  secrets(connections: Connections): Promise<Secrets>;
  /** This engine's part of `Databases.preflight`. */
  preflight(connections: Connections, context: Context, canReplicate: boolean): Promise<Finding[]>;
  /** This engine's part of what `replorch doctor` tries. */
  probes(subject: Subject, side: Side): Probe[];
  /** Throws if the subscriber cannot use the source credential. */
  probeFromSubscriber(connections: Connections, context: Context): Promise<void>;
}
