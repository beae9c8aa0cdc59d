/** As DynamoDB counts it: each attribute's name and value, and a few bytes for a map or a list and each of its entries. */
function sizeOf(item = {}) {
  const sizeOfValue = ({ S, N, B, M, L }) => {
    if (M) return 3 + Object.keys(M).length + sizeOf(M);
    if (L) return L.reduce((sum, each) => sum + 1 + sizeOfValue(each), 3);
    return N ? Math.ceil(N.length / 2) + 1 : Buffer.byteLength(S ?? B ?? '?', B ? 'base64' : 'utf8');
  };
  return Object.entries(item).reduce((sum, [name, value]) => sum + name.length + sizeOfValue(value), 0);
}

const unitsOf = (bytes, unitBytes) => Math.max(1, Math.ceil(bytes / unitBytes));

/** Counts what a Cloud's callers use, by DynamoDB's rules: a write is billed for the larger of the old and the new item. */
export class Meter {
  #calls = [];
  #sizes = new Map();

  constructor(cloud) {
    cloud.intercept = async (call, answer) => {
      const answered = await answer();
      this.#calls.push({ operation: call.operation, at: Date.now(), ...this.#unitsOf(call, answered.body) });
      return answered;
    };
  }

  /** The calls since the last time, each with its `readUnits`, its `writeUnits` and its partition key `pk`. */
  take() {
    return this.#calls.splice(0);
  }

  #unitsOf({ operation, input }, body) {
    if (operation === 'GetItem') return { pk: input.Key.pk.S, readUnits: unitsOf(sizeOf(body.Item), 4096) };
    if (operation === 'Query') {
      const bytes = (body.Items ?? []).reduce((sum, item) => sum + sizeOf(item), 0);
      return { pk: input.ExpressionAttributeValues[':pk'].S, readUnits: unitsOf(bytes, 4096) };
    }
    if (operation === 'PutItem')
      return { pk: input.Item.pk.S, bytes: sizeOf(input.Item), writeUnits: this.#write(input.Item, input.Item) };
    if (operation === 'UpdateItem' || operation === 'DeleteItem')
      return { pk: input.Key.pk.S, writeUnits: this.#write(input.Key, body.Attributes) };
    if (operation !== 'BatchWriteItem') return {};
    const keys = Object.values(input.RequestItems)[0].map(({ DeleteRequest }) => DeleteRequest.Key);
    return { pk: keys[0].pk.S, writeUnits: keys.reduce((sum, key) => sum + this.#write(key, undefined), 0) };
  }

  #write({ pk, sk }, item) {
    const [key, bytes] = [`${pk.S} ${sk.S}`, sizeOf(item)];
    const units = unitsOf(Math.max(bytes, this.#sizes.get(key) ?? 0), 1024);
    this.#sizes.set(key, bytes);
    return units;
  }
}

export const totalOf = (calls, field) => calls.reduce((sum, call) => sum + (call[field] ?? 0), 0);

/** The most units that one partition key has taken within one second. */
export function peakOf(calls, field) {
  let peak = 0;
  for (const pk of new Set(calls.map((call) => call.pk))) {
    const own = calls.filter((call) => call.pk === pk && call[field]);
    let [first, units] = [0, 0];
    for (const call of own) {
      units += call[field];
      while (own[first].at <= call.at - 1000) units -= own[first++][field];
      peak = Math.max(peak, units);
    }
  }
  return peak;
}
