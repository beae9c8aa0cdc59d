import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { EVERY_SCHEMA } from '../../core/model/spec.ts';
import { replaceFile } from '../../local/durable-file.ts';
import { owedHookSchema } from '../cutover/hooks.ts';
import { CommandError } from '../exit.ts';

const clauses = z.record(z.string(), z.string()).default({});

/** What a move must remember besides its link. It holds no password, and none of the user's commands, which may hold one. */
const recordSchema = z.object({
  schemas: z.array(z.string()).default([EVERY_SCHEMA]),
  exclude: z.array(z.string()).default([]),
  /** What the source's provider keeps for itself: patterns that are excluded, and findings that are accepted without --ignore. */
  providersOwn: z.object({ exclude: z.array(z.string()), ignore: z.array(z.string()) }).default({ exclude: [], ignore: [] }),
  rolesCreated: z.array(z.string()).default([]),
  /** The login roles that were created without the password that they have on the other side. */
  rolesWithoutPassword: z.array(z.string()).default([]),
  /** By name, the replica identities other than DEFAULT that tables had before the link came to them. */
  ownIdentities: clauses,
  /** The tables that the link has given a replica identity, and those of them that have been found on both sides. */
  identitiesSet: z.array(z.string()).default([]),
  identitiesFound: z.array(z.string()).default([]),
  /** By their OIDs on each side, the identities that those tables and their partitions had before. */
  identitiesToRestore: z.object({ source: clauses, target: clauses }).prefault({}),
  /** What the last switch was allowed to leave behind or to leave different. */
  accepted: z.array(z.string()).default([]),
  owedHook: owedHookSchema.extend({ back: z.boolean() }).optional(),
  /** Where writes go, for a clean-up that has deleted the link. */
  primary: z.enum(['source', 'target']).default('source'),
  /** The link is deleted or about to be, and the rest of the clean-up may be still to do. */
  isCleaningUp: z.boolean().default(false),
});

/** What a move of a whole cluster remembers besides that of each database. */
const clusterSchema = z.object({
  /** Those that have a link, or are about to. The first one's fence decides the switch. */
  databases: z.array(z.string()).default([]),
  /** Those that --ignore has left behind. */
  leftBehind: z.array(z.string()).default([]),
});

/** A file of the move's folder, which is replaced whole at each change. */
class Stored<Fields> {
  now: Fields;
  readonly #file: string;

  constructor(file: string, now: Fields) {
    this.#file = file;
    this.now = now;
  }

  /** The same fields, for a look at another database that is to store nothing. */
  copy(): Stored<Fields> {
    return new Stored(this.#file, this.now);
  }

  async save(changes: Partial<Fields>): Promise<void> {
    this.now = { ...this.now, ...changes };
    await replaceFile(this.#file, JSON.stringify(this.now));
  }
}

async function open<Fields>(file: string, schema: z.ZodType<Fields>, remedy: string): Promise<Stored<Fields>> {
  try {
    return new Stored(file, schema.parse(existsSync(file) ? JSON.parse(await readFile(file, 'utf8')) : {}));
  } catch {
    throw new CommandError('failed', `${file} cannot be read. ${remedy}`);
  }
}

export type MoveRecord = Stored<z.infer<typeof recordSchema>>;
export type ClusterRecord = Stored<z.infer<typeof clusterSchema>>;

export function openMoveRecord(folder: string, name: string): Promise<MoveRecord> {
  const remedy = 'Restore it, or delete it: the move then goes on, but forgets --schema, --exclude and a command that it owes.';
  return open(join(folder, `${name}.json`), recordSchema, remedy);
}

export function openClusterRecord(folder: string): Promise<ClusterRecord> {
  return open(join(folder, 'cluster.json'), clusterSchema, 'Restore it, or write {"databases": [...]} in it, with their names.');
}
