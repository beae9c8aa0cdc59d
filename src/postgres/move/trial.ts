import * as z from 'zod';
import { compareDumps } from '../../core/dump/compare.ts';
import { type DumpEntry, isAttributeEntry, isPublicSchema, isRepeatable } from '../../core/dump/entry.ts';
import { setting } from '../catalog/server.ts';
import { tryEntries } from '../dump/restore.ts';
import type { Session } from '../session.ts';

/** A table takes about this many locks, with its type, its TOAST table and that one's index. */
const LOCKS_PER_OBJECT = 4;

export interface Refusal {
  entry: DumpEntry;
  error: string;
}

export interface Trial {
  refusals: Refusal[];
  /** How many entries did not fit in the server's table of locks. */
  untried: number;
}

/** Makes what the target lacks of the source's schema, in the caller's transaction. */
export async function trySchema(session: Session, source: readonly DumpEntry[], target: readonly DumpEntry[]): Promise<Trial> {
  const differences = compareDumps(source, target, { sameOids: new Set(), differInNotNullNames: false });
  // A table that the target has in another form is for the mirror to alter, so what is built on that cannot be tried yet.
  const awaited = new Set<number>();
  const entries = differences.flatMap(({ kind, wanted, existing }) => {
    const isTable = wanted.type === 'TABLE';
    if ((kind === 'changed' && isTable) || wanted.needs.some((id) => awaited.has(id))) awaited.add(wanted.id);
    if (kind === 'missing') return awaited.has(wanted.id) ? [] : wanted;
    if (kind === 'changed' && isRepeatable(wanted)) return wanted;
    return wanted.owner === existing?.owner ? [] : { ...wanted, create: '' };
  });
  const locks = await session.value(z.number(), `select ${setting('max_locks_per_transaction')} * ${setting('max_connections')}`);
  const firstUntried = entries.filter((entry) => !isAttributeEntry(entry))[Math.floor(locks / LOCKS_PER_OBJECT)];
  const tried = firstUntried ? entries.slice(0, entries.indexOf(firstUntried)) : entries;
  const refusals = (await tryEntries(session, tried)).filter(({ entry }) => !isPublicSchema(entry));
  return { refusals, untried: entries.length - tried.length };
}
