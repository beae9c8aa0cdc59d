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
export type Remembered = z.infer<typeof recordSchema>;

export class MoveRecord {
  now: Remembered;
  readonly #file: string;

  private constructor(file: string, now: Remembered) {
    this.#file = file;
    this.now = now;
  }

  static async open(folder: string): Promise<MoveRecord> {
    const file = join(folder, 'move.json');
    try {
      return new MoveRecord(file, recordSchema.parse(existsSync(file) ? JSON.parse(await readFile(file, 'utf8')) : {}));
    } catch {
      const remedy =
        'Restore it, or delete it: the move then goes on, but forgets --schema, --exclude and a command that it owes.';
      throw new CommandError('failed', `${file} cannot be read. ${remedy}`);
    }
  }

  async save(changes: Partial<Remembered>): Promise<void> {
    this.now = { ...this.now, ...changes };
    await replaceFile(this.#file, JSON.stringify(this.now));
  }
}
