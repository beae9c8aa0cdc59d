export interface Key {
  /** The partition. */
  pk: string;
  /** Orders the items of a partition, by its bytes. */
  sk: string;
}

/** An item may be removed some time after its attribute `expiresAt`, in epoch seconds. Until then it is still read. */
export type NewItem = Key & Record<string, unknown>;
export type Item = NewItem & { formatVersion: number };

/** `lacksPrefix` holds for a missing attribute, and `is` and `below` do not. */
export type Test = { is: string | number } | { below: number } | { exists: boolean } | { lacksPrefix: string };

/** Holds if any one of its entries does. An entry holds if each attribute that it names passes its test. */
export type Condition = readonly Readonly<Record<string, Test>>[];

/** New values by attribute. Undefined removes one. */
export type Changes = Readonly<Record<string, string | number | undefined>>;

export interface Range {
  prefix?: string;
  /** The `sk` to go on from, which must be within the range. */
  after?: string | undefined;
  /** The lowest `sk`, which must have the prefix too. */
  from?: string | undefined;
  limit?: number;
  descending?: boolean;
}

/**
 * What the registry is kept in. A write is durable when it returns, and every later read sees it. Each item is given a
 * format version, and one of a newer format is refused. Errors are Failures.
 */
export interface RegistryTable {
  get(key: Key): Promise<Item | undefined>;
  /** False if the condition does not hold. */
  put(item: NewItem, condition?: Condition): Promise<boolean>;
  /** If it fails, any of them may have been written. */
  putAll(items: readonly NewItem[]): Promise<void>;
  /** The item as it now is. Undefined if there is none, or the condition does not hold. */
  update(key: Key, changes: Changes, condition: Condition): Promise<Item | undefined>;
  delete(key: Key, condition: Condition): Promise<boolean>;
  /** Every item in the range, or the first `limit`. */
  query(pk: string, range?: Range): Promise<Item[]>;
  deleteAll(keys: readonly Key[]): Promise<void>;
}
