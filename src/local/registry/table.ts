import PQueue from 'p-queue';
import { registryFailure, versioned } from '../../registry/items.ts';
import type {
  Changes,
  Condition,
  Item,
  Key,
  NewItem,
  Range,
  RegistryTable,
  Test,
} from '../../supervisor/ports/registry-table.ts';
import { decodeItem, EVERY_ITEM, encodeItem, encodeKey, encodeRange } from './encoding.ts';
import type { Reader, Store, Write } from './store.ts';

const REMOVED_AT_ONCE = 500;

/** The registry's table within one process. */
export class LocalTable implements RegistryTable {
  readonly #store: Store;
  /** One at a time, so that nothing comes between a condition and its write. */
  readonly #writes = new PQueue({ concurrency: 1 });

  constructor(store: Store) {
    this.#store = store;
  }

  get(key: Key): Promise<Item | undefined> {
    return this.#read(async (reader) => {
      const text = await reader.get(encodeKey(key));
      return text === undefined ? undefined : decodeItem(text);
    });
  }

  put(item: NewItem, condition?: Condition): Promise<boolean> {
    return this.#inTurn(async () => {
      if (condition && !holds(condition, await this.get(item))) return false;
      await this.#store.write([putting(versioned(item))]);
      return true;
    });
  }

  async putAll(items: readonly NewItem[]): Promise<void> {
    if (items.length > 0) await this.#inTurn(() => this.#store.write(items.map(versioned).map(putting)));
  }

  update(key: Key, changes: Changes, condition: Condition): Promise<Item | undefined> {
    return this.#inTurn(async () => {
      const item = await this.get(key);
      if (!item || !holds(condition, item)) return undefined;
      await this.#store.write([putting({ ...item, ...changes })]);
      return this.get(key);
    });
  }

  delete(key: Key, condition: Condition): Promise<boolean> {
    return this.#inTurn(async () => {
      if (!holds(condition, await this.get(key))) return false;
      await this.#store.write([deleting(key)]);
      return true;
    });
  }

  query(pk: string, range: Range = {}): Promise<Item[]> {
    const options = { ...encodeRange(pk, range), limit: range.limit, reverse: range.descending };
    return this.#read(async (reader) => (await reader.values(options).all()).map(decodeItem));
  }

  async deleteAll(keys: readonly Key[]): Promise<void> {
    if (keys.length > 0) await this.#inTurn(() => this.#store.write(keys.map(deleting)));
  }

  /** Every item as it was at one moment, whatever is written meanwhile. */
  async *snapshot(): AsyncGenerator<Item> {
    for await (const text of (await this.#store.reader()).values(EVERY_ITEM)) yield decodeItem(text);
  }

  /** What DynamoDB's time to live does. */
  async removeExpired(): Promise<void> {
    const expired: Condition = [{ expiresAt: { below: Date.now() / 1000 } }];
    // Each is read again in its turn, since it may have been given more time.
    const remove = (keys: Key[]): Promise<void> =>
      this.#inTurn(async () => {
        const items = await Promise.all(keys.map((key) => this.get(key)));
        await this.#store.write(keys.filter((_, index) => holds(expired, items[index])).map(deleting));
      });
    const found: Key[] = [];
    for await (const item of this.snapshot()) {
      if (holds(expired, item)) found.push(item);
      if (found.length === REMOVED_AT_ONCE) await remove(found.splice(0));
    }
    if (found.length > 0) await remove(found);
  }

  async close(): Promise<void> {
    await this.#writes.onIdle();
    await this.#store.close();
  }

  #read<Result>(read: (reader: Reader) => Promise<Result>): Promise<Result> {
    return this.#store.reader().then(read).catch(fail);
  }

  #inTurn<Result>(write: () => Promise<Result>): Promise<Result> {
    return this.#writes.add(write, { throwOnTimeout: true }).catch(fail);
  }
}

export const putting = (item: Item): Write => ({ type: 'put', key: encodeKey(item), value: encodeItem(item) });
const deleting = (key: Key): Write => ({ type: 'del', key: encodeKey(key) });

function holds(condition: Condition, item: Item | undefined): boolean {
  return condition.some((tests) => Object.entries(tests).every(([attribute, test]) => passes(item?.[attribute], test)));
}

function passes(value: unknown, test: Test): boolean {
  if ('is' in test) return value === test.is;
  if ('below' in test) return typeof value === 'number' && value < test.below;
  if ('exists' in test) return (value !== undefined) === test.exists;
  return !(typeof value === 'string' && value.startsWith(test.lacksPrefix));
}

function fail(error: unknown): never {
  throw registryFailure(error);
}
