import { readIdentitiesOf, readUnusualIdentities } from '../../postgres/move/replica-identities.ts';
import { DatabaseFailure } from '../../supervisor/failure.ts';
import { heading, type Move } from './move.ts';

// The link gives a replica identity to each table that has none, and the mirror copies that. The clean-up takes both back.

/** Comes before the link gets to work on a primary's tables. */
export async function noteOwnIdentities(move: Move): Promise<void> {
  const { record, options } = move;
  const ours = record.now.identitiesToRestore[options.back ? 'target' : 'source'];
  const tables = (await readUnusualIdentities(heading(move).source)).filter(({ oid }) => !(oid in ours));
  await record.save({ ownIdentities: Object.fromEntries(tables.map(({ table, clause }) => [table, clause])) });
}

/** The link's events tell which tables it has altered. They expire, and a table can be renamed, so its OIDs are kept. */
export async function noteIdentitiesSet(move: Move): Promise<void> {
  const { record, ends } = move;
  const { identitiesFound } = record.now;
  const identitiesSet = [...new Set([...record.now.identitiesSet, ...(await tablesGivenIdentity(move))])];
  const tables = identitiesSet.filter((table) => !identitiesFound.includes(table));
  if (tables.length === 0) return;
  const toRestore = structuredClone(record.now.identitiesToRestore);
  const found = new Set(tables);
  for (const end of ['source', 'target'] as const) {
    const identities = await readIdentitiesOf(ends[end], tables).catch((error: unknown) => {
      if (error instanceof DatabaseFailure) return [];
      throw error;
    });
    for (const { oid, table } of identities) toRestore[end][oid] ??= record.now.ownIdentities[table] ?? 'DEFAULT';
    // The target may have yet to get it, so it is looked for again.
    for (const table of tables) if (!identities.some((each) => each.table === table)) found.delete(table);
  }
  await record.save({ identitiesToRestore: toRestore, identitiesSet, identitiesFound: [...identitiesFound, ...found] });
}

async function tablesGivenIdentity({ client, name }: Move): Promise<string[]> {
  const tables = new Set<string>();
  let cursor: string | undefined;
  do {
    const page = await client.events(name, { cursor });
    for (const { action } of page.events) if (action?.kind === 'set-replica-identity' && action.table) tables.add(action.table);
    cursor = page.nextCursor;
  } while (cursor);
  return [...tables];
}
