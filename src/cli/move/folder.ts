import type { Ends } from '../../postgres/move/contents.ts';
import { inDatabase, linkNameOf, type Subject } from './move.ts';
import type { MoveOptions } from './options.ts';
import { type ClusterRecord, openClusterRecord, openMoveRecord } from './record.ts';

/** What gives a run its databases. */
export interface Folder {
  cluster: ClusterRecord | undefined;
  /** Those that an earlier run has begun, or the one that the URLs name. */
  subjects: Subject[];
  open(database: string): Promise<Subject>;
}

export async function openFolder(path: string, ends: Ends, options: MoveOptions): Promise<Folder> {
  const open = async (database: string): Promise<Subject> => {
    const own = options.allDatabases ? inDatabase(ends, database) : ends;
    const name = linkNameOf(own);
    return { name, ends: own, options, record: await openMoveRecord(path, options.allDatabases ? name : 'move') };
  };
  const cluster = options.allDatabases ? await openClusterRecord(path) : undefined;
  return { cluster, subjects: await Promise.all((cluster?.now.databases ?? [ends.source.database]).map(open)), open };
}
