import type { Copies } from '../../core/cutover/copies.ts';
import type { Copied, DatabaseProperties, LateWrite } from '../../core/model/cutover.ts';
import type { Definition } from '../../core/model/definition.ts';
import type { Finding } from '../../core/model/finding.ts';
import type { Lsn } from '../../core/model/lsn.ts';
import type { Role } from '../../core/model/snapshot.ts';
import type { Table } from '../../core/model/structure.ts';
import type { Dumps } from './dumps.ts';

export interface MovedSequence {
  /** Empty for a sequence that no column owns. */
  table: string;
  column: string;
  sequence: string;
  from: string | null;
  to: string;
}

export interface Sequences {
  /** The privileges that are lacking, and the sequences that do not fit. With any, none must be moved. */
  obstacles: Finding[];
  /** Moves the subscriber's up to the source's. It takes the same few round trips for any number. */
  move(): Promise<MovedSequence[]>;
  /** Once the cutover of this number is decided: sets the source's far ahead, and moves the subscriber's past all that those gave out. */
  handOver(number: number): Promise<void>;
}

/** Of what a side keeps the present state. */
export interface Marked {
  tables: boolean;
  largeObjects: boolean;
}

/** What moving the writes needs of the two databases, besides what a check does. */
export interface Switchover {
  dumps: Dumps;
  readProperties(role: Role): Promise<DatabaseProperties>;
  /** Whether the subscriber's view says what the source's does, however each server prints it. */
  isSameView(wanted: Definition, existing: Definition): Promise<boolean>;
  /** Those that these tables own or use, and those in `schemas` that no table owns. Without `schemas`, all of the database. */
  findSequences(tables: { source: Table; subscriber: Table }[], schemas?: string[]): Promise<Sequences>;
  /** Makes the subscriber's copies equal to the source's. Given what an earlier call answered, it compares only what has changed since. */
  copy(copies: Copies, copied: Copied | undefined, timeoutMs: number): Promise<Copied>;
  /** The subscriber's materialized views that hold rows, each after those that it reads. */
  listFilledViews(): Promise<{ oid: number; name: string }[]>;
  refreshView(name: string, timeoutMs: number): Promise<void>;
  /** Has this side keep what `readLateWrites` compares with. */
  markSwitch(role: Role, marked: Marked, timeoutMs: number): Promise<void>;
  readLateWrites(role: Role): Promise<LateWrite[]>;
  /** Sends statements that hold nothing from catalogs as one message, and answers their last value. */
  send(role: Role, message: string, timeoutMs?: number): Promise<unknown>;
  /** How far the source has flushed its WAL. */
  flushPosition(): Promise<Lsn>;
  /** Whether the source's administrator can ask for the insert position. It takes no round trip. */
  tellsInsertPosition(): Promise<boolean>;
  /** Returns once the subscriber has applied every commit before `lsn`, though it may not have flushed them. */
  drain(lsn: Lsn, timeoutMs: number): Promise<void>;
}
