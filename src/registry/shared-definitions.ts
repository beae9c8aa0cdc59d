import { LRUCache } from 'lru-cache';
import { type MirrorState, mirrorStateSchema } from '../core/model/mirror-state.ts';
import { isSame } from '../core/model/same.ts';
import type { Documents, StoredDocument } from './documents.ts';

const MOST_LINKS_CACHED = 2000;

type Shared = MirrorState['shared'];

/** A mirror has an entry for every definition that both sides have. Those are stored apart, since few saves change any. */
export class SharedDefinitions {
  readonly #documents: Documents;
  /** By partition. */
  readonly #cache = new LRUCache<string, { hash: string; shared: Shared }>({ max: MOST_LINKS_CACHED });

  constructor(documents: Documents) {
    this.#documents = documents;
  }

  /** It answers `previous` itself if nothing has changed. */
  async write(pk: string, shared: Shared, previous: StoredDocument | undefined): Promise<StoredDocument> {
    if (previous && isSame(this.#cached(pk, previous), shared)) return previous;
    const document = await this.#documents.writeUncached(pk, shared);
    this.#cache.set(pk, { hash: document.hash, shared: Object.freeze(shared) });
    return document;
  }

  async read(pk: string, document: StoredDocument): Promise<Shared> {
    const shared =
      this.#cached(pk, document) ?? (await this.#documents.readUncached(pk, document, mirrorStateSchema.shape.shared));
    this.#cache.set(pk, { hash: document.hash, shared: Object.freeze(shared) });
    return shared;
  }

  forget(pk: string): void {
    this.#cache.delete(pk);
  }

  #cached(pk: string, { hash }: StoredDocument): Shared | undefined {
    const cached = this.#cache.get(pk);
    return cached?.hash === hash ? cached.shared : undefined;
  }
}
