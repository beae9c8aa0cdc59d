import * as z from 'zod';
import type { Copies } from '../../core/cutover/copies.ts';
import type { Copied } from '../../core/model/cutover.ts';
import type { Connections } from '../connections.ts';
import { copyLargeObjects } from './large-objects.ts';
import { OLDEST_OPEN_XID, type Sides } from './sides.ts';
import { copyTables } from './unstreamed-tables.ts';

export function copy(connections: Connections, copies: Copies, copied: Copied | undefined, timeoutMs: number): Promise<Copied> {
  const { tables, largeObjects } = copies;
  const work = async (sides: Sides): Promise<Copied> => {
    // Read first, so that what is written during the copy counts as changed next time.
    const xid = await sides.source.value(z.string(), OLDEST_OPEN_XID);
    await copyTables(sides, tables, copied);
    if (largeObjects) await copyLargeObjects(sides, copied?.largeObjects ? copied.xid : undefined);
    return { xid, tables: tables.map(({ source }) => source.version), largeObjects };
  };
  return connections.use('sourceAdmin', (source) =>
    connections.use('subscriber', (subscriber) =>
      source.withTimeout(timeoutMs, () => subscriber.withTimeout(timeoutMs, () => work({ source, subscriber }))),
    ),
  );
}
