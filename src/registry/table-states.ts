// Each table's state is an item of its own, which never changes. An index names the present item of each table, and the link's
// item names the index. So a save writes the tables that have changed, then their pages of the index, and then the link's item.
// Only that last write is conditional on the lease, and nothing that came before it counts until it has succeeded.

import { randomBytes } from 'node:crypto';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import { digest } from '../core/model/digest.ts';
import { type SchemaState, schemaStateSchema, type TableState } from '../core/model/table-state.ts';
import type { Item, Key, NewItem, RegistryTable } from '../supervisor/ports/registry-table.ts';
import { bytesSchema, chunksOf, DocumentReplaced, type Documents, type StoredDocument } from './documents.ts';
import { frozen } from './frozen.ts';

const PREFIX = 'table#';
const TABLES_PER_PAGE = 256;
const MOST_TABLES_CACHED = 40_000;
/** Up to this many tables are fetched by their keys. For more, a query of all the link's is quicker. */
const MOST_FETCHED_BY_KEY = 100;
const ITEMS_AT_ONCE = 500;

/** By default each result would take a buffer of 16 KB, and most have under 1 KB. */
const ZLIB = { chunkSize: 1024 };

const tableStateSchema = schemaStateSchema.shape.tables.valueType;

/** `save` is new with every save, so a key is never used again, and whoever deletes a replaced item late harms nobody. */
const entrySchema = z.object({ digest: z.string(), save: z.string(), chunks: z.number() });
type Entry = z.infer<typeof entrySchema>;

/** By the OID of the source's table. */
const pageSchema = z.record(z.string(), entrySchema);
type Index = Map<string, Entry>;

/** A link's tables as one save left them. */
export interface StoredTables {
  /** Frozen, and shared by all who read the link. */
  states: SchemaState['tables'];
  index: Index;
  pages: StoredDocument[];
  /** Items that were there without being in the index. The save that wrote them may have died, or may be under way. */
  strays: Key[];
}

const digests = new WeakMap<TableState, string>();

export class TableStates {
  readonly #table: RegistryTable;
  readonly #documents: Documents;
  readonly #cache = new LRUCache<string, StoredTables>({
    maxSize: MOST_TABLES_CACHED,
    sizeCalculation: ({ index }) => index.size + 1,
  });
  /** After a start, a check, its lanes and the console all ask at once, and would each hold a copy of every table. */
  readonly #loading = new Map<string, Promise<StoredTables>>();

  constructor(table: RegistryTable, documents: Documents) {
    this.#table = table;
    this.#documents = documents;
  }

  /** Fetches only the tables that have changed since this process last read or saved them. */
  async read(pk: string, pages: StoredDocument[]): Promise<StoredTables> {
    const version = digest([pk, pages]);
    const cached = this.#cache.get(pk);
    if (cached && digest([pk, cached.pages]) === version) return cached;
    const loading = this.#loading.get(version) ?? this.#load(pk, pages, cached).finally(() => this.#loading.delete(version));
    this.#loading.set(version, loading);
    return loading;
  }

  /** Writes the tables that differ from `previous`, and freezes all of them. */
  async write(pk: string, states: SchemaState['tables'], previous: StoredTables | undefined): Promise<StoredTables> {
    if (previous?.states === states) return previous;
    const save = randomBytes(6).toString('hex');
    const index: Index = new Map();
    const items: NewItem[] = [];
    for (const [oid, state] of Object.entries(frozen(states))) {
      const earlier = previous?.index.get(oid);
      if (earlier?.digest === digestOf(state)) {
        index.set(oid, earlier);
        continue;
      }
      const chunks = chunksOf(deflateRawSync(JSON.stringify(state), ZLIB));
      const entry = { digest: digestOf(state), save, chunks: chunks.length };
      index.set(oid, entry);
      items.push(...keysOf(pk, oid, entry).map((key, place) => ({ ...key, data: chunks[place] })));
      if (items.length >= ITEMS_AT_ONCE) await this.#table.putAll(items.splice(0));
    }
    await this.#table.putAll(items);
    return { states, index, pages: await this.#writePages(pk, index, previous?.pages ?? []), strays: [] };
  }

  /** To be called once the link's item names `saved`. Removes what only `previous` had. */
  async commit(pk: string, saved: StoredTables, previous: StoredTables | undefined): Promise<void> {
    this.#cache.set(pk, saved);
    if (!previous || (saved === previous && previous.strays.length === 0)) return;
    const replaced = [...previous.index].flatMap(([oid, entry]) =>
      saved.index.get(oid) === entry ? [] : keysOf(pk, oid, entry),
    );
    // The strays were seen before this save succeeded, so the one that wrote them can no longer.
    await Promise.all([
      this.#table.deleteAll([...replaced, ...previous.strays.splice(0)]),
      this.#documents.discard(
        pk,
        previous.pages.filter((page) => !saved.pages.includes(page)),
      ),
    ]);
  }

  async removeAll(pk: string): Promise<void> {
    this.#cache.delete(pk);
    for await (const items of this.#everyItem(pk)) await this.#table.deleteAll(items);
  }

  async #writePages(pk: string, index: Index, previous: StoredDocument[]): Promise<StoredDocument[]> {
    const count = Math.ceil(index.size / TABLES_PER_PAGE);
    const pages = Array.from({ length: count }, (): [string, Entry][] => []);
    for (const [oid, entry] of index) pages[Number(oid) % count]?.push([oid, entry]);
    const write = (page: [string, Entry][], place: number): Promise<StoredDocument> =>
      this.#documents.write(pk, Object.fromEntries(page), { previous: previous[place], apart: true });
    return Promise.all(pages.map(write));
  }

  async #load(pk: string, pages: StoredDocument[], cached: StoredTables | undefined): Promise<StoredTables> {
    const read = await Promise.all(pages.map((page) => this.#documents.read(pk, page, pageSchema)));
    const index: Index = new Map(read.flatMap((page) => Object.entries(page)));
    const unchanged = (oid: string, entry: Entry): TableState | undefined =>
      cached?.index.get(oid)?.digest === entry.digest ? cached.states[oid] : undefined;
    const wanted = [...index].flatMap(([oid, entry]) => (unchanged(oid, entry) ? [] : keysOf(pk, oid, entry)));
    const found = await this.#fetch(pk, cached && wanted.length <= MOST_FETCHED_BY_KEY ? wanted : undefined);

    const states: SchemaState['tables'] = {};
    for (const [oid, entry] of index) {
      const keys = keysOf(pk, oid, entry);
      states[oid] =
        unchanged(oid, entry) ??
        unpack(
          keys.map(({ sk }) => found.get(sk)),
          entry,
        );
      for (const { sk } of keys) found.delete(sk);
    }
    const stored = { states: frozen(states), index, pages, strays: [...found.keys()].map((sk) => ({ pk, sk })) };
    this.#cache.set(pk, stored);
    return stored;
  }

  /** The items' data by `sk`. With no keys, that of all the link's tables. */
  async #fetch(pk: string, keys: Key[] | undefined): Promise<Map<string, Uint8Array>> {
    const found = new Map<string, Uint8Array>();
    const batches = keys ? [await Promise.all(keys.map((key) => this.#table.get(key)))] : this.#everyItem(pk);
    for await (const items of batches) for (const item of items) if (item) found.set(item.sk, bytesSchema.parse(item.data));
    return found;
  }

  async *#everyItem(pk: string): AsyncGenerator<Item[]> {
    let after: string | undefined;
    do {
      const items = await this.#table.query(pk, { prefix: PREFIX, after, limit: ITEMS_AT_ONCE });
      yield items;
      after = items[ITEMS_AT_ONCE - 1]?.sk;
    } while (after);
  }
}

function digestOf(state: TableState): string {
  const known = digests.get(state) ?? digest(state);
  digests.set(state, known);
  return known;
}

function keysOf(pk: string, oid: string, { save, chunks }: Entry): Key[] {
  return Array.from({ length: chunks }, (_, place) => ({ pk, sk: `${PREFIX}${oid}#${save}#${place}` }));
}

function unpack(chunks: (Uint8Array | undefined)[], entry: Entry): TableState {
  const present = chunks.filter((chunk) => chunk !== undefined);
  if (present.length < chunks.length) throw new DocumentReplaced(`a table's state with the digest ${entry.digest} is gone`);
  const state = tableStateSchema.parse(JSON.parse(inflateRawSync(Buffer.concat(present), ZLIB).toString()));
  digests.set(state, entry.digest);
  return state;
}
