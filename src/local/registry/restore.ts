import { createReadStream, existsSync } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { afterRestore } from '../../core/data/restored-state.ts';
import { type Token, tokenSchema } from '../../core/model/token.ts';
import { registryIn } from '../../registry/open.ts';
import { Failure } from '../../supervisor/failure.ts';
import { lockDataFolder, registryFolderOf } from '../data-folder.ts';
import { unusableFolder } from '../disk-error.ts';
import { syncFolder } from '../durable-file.ts';
import { TOKENS_PARTITION } from '../tokens.ts';
import { type BackupContents, readBackup } from './backup-file.ts';
import { DiskStore } from './disk-store.ts';
import type { Store, Write } from './store.ts';
import { LocalTable, putting } from './table.ts';

const WRITTEN_AT_ONCE = 200;
const LEASE_MS = 60_000;

export interface Restored extends BackupContents {
  /** Those that the links name. A backup holds none of them. */
  credentialIds: string[];
  /** The named tokens in the backup. They work only if `keepTokens` was set. */
  tokens: Token[];
}

interface RestoreOptions {
  /** A backup cannot know which of its tokens have been revoked since, so by default none is restored. */
  keepTokens?: boolean | undefined;
}

/** Makes the data folder's registry from a backup. It is built under another name, so it is there whole or not at all. */
export async function restoreBackup(file: string, dataFolder: string, options: RestoreOptions = {}): Promise<Restored> {
  // Read through once before anything is made.
  await readBackup(createReadStream(file));
  const folder = registryFolderOf(dataFolder);
  const draft = `${folder}.restoring`;
  const discardDraft = (): Promise<void> => rm(draft, { recursive: true, force: true });
  const unlock = await lockDataFolder(dataFolder);
  try {
    if (existsSync(folder)) {
      const message = `${dataFolder} holds a registry already. Choose another --data-dir, or move ${folder} away first.`;
      throw new Failure('conflict', 'registry-exists', message);
    }
    await discardDraft();
    const store = await DiskStore.open(draft);
    const restored = await fill(store, file, options)
      .catch((error: unknown) => {
        throw store.problem ? unusableFolder(dataFolder, store.problem.cause) : error;
      })
      .finally(() => store.close());
    await rename(draft, folder);
    await syncFolder(dataFolder);
    return restored;
  } finally {
    await discardDraft().finally(unlock);
  }
}

async function fill(store: Store, file: string, { keepTokens }: RestoreOptions): Promise<Restored> {
  const writes: Write[] = [];
  const tokens: Token[] = [];
  const contents = await readBackup(createReadStream(file), async (item) => {
    if (item.pk === TOKENS_PARTITION) {
      tokens.push(tokenSchema.parse(item));
      if (!keepTokens) return;
    }
    if (writes.push(putting(item)) === WRITTEN_AT_ONCE) await store.write(writes.splice(0));
  });
  await store.write(writes);

  // To a sole process, the leases in the backup are those of one that has died.
  const { registry, fleet } = registryIn(new LocalTable(store), { soleProcess: true });
  const summaries = await fleet.all();
  for (const { name } of summaries) {
    const lease = await registry.acquire(name, Date.now() + LEASE_MS);
    if (typeof lease === 'string') throw new Error(`The link ${name} is ${lease} in the backup. Use another backup.`);
    lease.link.state = afterRestore(lease.link.state);
    const message = `Restored from a backup taken at ${contents.takenAt}.`;
    await registry.record(lease.link, { at: new Date().toISOString(), type: 'request', by: 'restore', message });
    await lease.saveAndRelease();
  }
  return { ...contents, tokens, credentialIds: [...new Set(summaries.flatMap(({ credentialIds }) => credentialIds))].sort() };
}
