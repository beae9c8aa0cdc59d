// A link's tables are stored in pages, which never change once written. A save writes the pages whose tables have changed, and
// then the link's item, which names them. Only that last write is conditional on the lease, and nothing that came before it counts
// until it has succeeded.
//
// Tables' states are much alike, so a page compresses to a few kilobytes. An item for each table would take a write unit for each,
// and 10,000 of them would use up a DynamoDB partition for ten seconds.

import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import { digest } from '../core/model/digest.ts';
import { isSame } from '../core/model/same.ts';
import { type SchemaState, schemaStateSchema } from '../core/model/table-state.ts';
import { type Documents, documentSchema } from './documents.ts';
import { frozen } from './frozen.ts';

const TABLES_PER_PAGE = 128;
const MOST_TABLES_CACHED = 40_000;

/** By the OID of the source's table. */
type States = SchemaState['tables'];

/** All pages of a large link together take as many write units as one partition key allows in a second, so they go under several. */
const SHARDS = 4;

export const pageDocumentSchema = z.intersection(documentSchema, z.object({ shard: z.number().optional() }));
type PageDocument = z.infer<typeof pageDocumentSchema>;

const shardOf = (pk: string, shard = 0): string => (shard === 0 ? pk : `${pk}#${shard}`);

/** Every partition that can hold items of a link, its own first. */
export const shardsOf = (pk: string): string[] => Array.from({ length: SHARDS }, (_, shard) => shardOf(pk, shard));

interface Page {
  document: PageDocument;
  oids: string[];
}

/** A link's tables as one save left them. */
export interface StoredTables {
  /** Frozen, and shared by all who read the link. */
  states: States;
  pages: Page[];
}

export const documentsOf = ({ pages }: StoredTables): PageDocument[] => pages.map(({ document }) => document);

export class TableStates {
  readonly #documents: Documents;
  readonly #cache = new LRUCache<string, StoredTables>({
    maxSize: MOST_TABLES_CACHED,
    sizeCalculation: ({ pages }) => pages.reduce((sum, { oids }) => sum + oids.length, 1),
  });
  /** After a start, a check, its lanes and the console all ask at once, and would each hold a copy of every table. */
  readonly #loading = new Map<string, Promise<StoredTables>>();

  constructor(documents: Documents) {
    this.#documents = documents;
  }

  /** Fetches only the pages that have changed since this process last read or saved them. */
  async read(pk: string, documents: PageDocument[]): Promise<StoredTables> {
    const cached = this.#cache.get(pk);
    if (cached && isSame(documentsOf(cached), documents)) return cached;
    const version = digest([pk, documents]);
    const loading = this.#loading.get(version) ?? this.#load(pk, documents, cached).finally(() => this.#loading.delete(version));
    this.#loading.set(version, loading);
    return loading;
  }

  /** Writes the pages that differ from `previous`, and freezes all the tables. */
  async write(pk: string, states: States, previous: StoredTables | undefined): Promise<StoredTables> {
    if (previous?.states === states) return previous;
    frozen(states);
    const writePage = async (oids: string[], place: number): Promise<Page> => {
      const earlier = previous?.pages[place];
      if (earlier && isSame(earlier.oids, oids) && oids.every((oid) => isSame(previous?.states[oid], states[oid])))
        return earlier;
      const page = Object.fromEntries(oids.map((oid) => [oid, states[oid]]));
      const shard = place % SHARDS;
      return { oids, document: { ...(await this.#documents.writeUncached(shardOf(pk, shard), page)), shard } };
    };
    const layout = layOut(states, previous);
    const pages = await Promise.all(layout.flatMap((oids, place) => (oids.length > 0 ? writePage(oids, place) : [])));
    return { states, pages };
  }

  /** To be called once the link's item names `saved`, or none. Removes the pages that only `previous` had. */
  async commit(pk: string, saved: StoredTables | undefined, previous: StoredTables | undefined): Promise<void> {
    if (saved) this.#cache.set(pk, saved);
    else this.forget(pk);
    if (!previous || saved === previous) return;
    const replaced = previous.pages.filter((page) => !saved?.pages.includes(page));
    const documents = replaced.map(({ document }) => document);
    const inShard = (place: number): PageDocument[] => documents.filter(({ shard = 0 }) => shard === place);
    await Promise.all(shardsOf(pk).map((shard, place) => this.#documents.discard(shard, inShard(place))));
  }

  forget(pk: string): void {
    this.#cache.delete(pk);
  }

  async #load(pk: string, documents: PageDocument[], cached: StoredTables | undefined): Promise<StoredTables> {
    const known = new Map(cached?.pages.map((page) => [page.document.hash, page.oids]));
    const states: States = {};
    const readPage = async (document: PageDocument): Promise<Page> => {
      const oids = known.get(document.hash);
      const page = oids
        ? Object.fromEntries(oids.map((oid) => [oid, cached?.states[oid]]))
        : await this.#documents.readUncached(shardOf(pk, document.shard), document, schemaStateSchema.shape.tables);
      for (const [oid, state] of Object.entries(page)) {
        // A check is quickest to tell that a table has not changed if it is the same object as before.
        const kept = isSame(cached?.states[oid], state) ? cached?.states[oid] : state;
        if (kept) states[oid] = kept;
      }
      return { document, oids: Object.keys(page) };
    };
    const pages = await Promise.all(documents.map(readPage));
    const stored = { states: frozen(states), pages };
    this.#cache.set(pk, stored);
    return stored;
  }
}

/** The OIDs on each page. A table stays on its page, so that one which comes or goes changes no other page. */
function layOut(states: States, previous: StoredTables | undefined): string[][] {
  const pages = previous?.pages.map(({ oids }) => oids.filter((oid) => oid in states)) ?? [];
  for (const oid of Object.keys(states)) {
    if (previous && oid in previous.states) continue;
    const last = pages.at(-1);
    if (last && last.length < TABLES_PER_PAGE) last.push(oid);
    else pages.push([oid]);
  }
  return pages;
}
