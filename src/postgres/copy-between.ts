import { pipeline } from 'node:stream/promises';
import { from as copyFrom, to as copyTo } from 'pg-copy-streams';
import type { Session } from './session.ts';

/** Streams what `read`, a COPY TO STDOUT, prints into `write`, a COPY FROM STDIN. It answers the number of rows. A failure ends both sessions. */
export async function copyBetween(source: Session, read: string, subscriber: Session, write: string): Promise<number> {
  const sink = copyFrom(write);
  await source.withClient((reader) =>
    subscriber.withClient((writer) => pipeline(reader.query(copyTo(read)), writer.query(sink))),
  );
  return sink.rowCount;
}
